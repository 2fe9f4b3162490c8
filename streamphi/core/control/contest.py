"""Finds the maps that compete in control mode (Section 7), and their Costs over the window."""

from itertools import cycle
from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.map_report import Candidate
from streamphi.core.options import ModelSettings
from streamphi.core.symbols.engine.counting import UNSEEN, Window, lens_record
from streamphi.core.symbols.selection import criteria
from streamphi.core.symbols.selection.maps import Tree
from streamphi.core.symbols.selection.naming import digest, short_name
from streamphi.core.symbols.selection.windowed import window_trees

# A step's row. Criteria predict column 0, the reward's code. Maps read its copy, REWARD.
OUTCOME, OBSERVATION, ACTION, REWARD = COLUMNS = range(4)
LENSES = (
    (OBSERVATION,),
    (ACTION,),
    (OBSERVATION, ACTION),
    (REWARD, ACTION),
    (OBSERVATION, ACTION, REWARD),
)
ONE_STATE, LAST_OBSERVATION = Tree((OBSERVATION,), []), Tree((OBSERVATION,), [()])


class Contest(NamedTuple):
    rivals: list[tuple[Candidate, Tree]]  # The active map comes first.
    dynamics: Tree  # The least-Cost tree for the observation and the reward together.


def name_of(tree: Tree) -> str:
    if tree in (ONE_STATE, LAST_OBSERVATION):
        return f"order-{len(tree.inner)}"
    return short_name("tree", digest((tree.columns, tuple(sorted(tree.inner)))))


def recoded(tree: Tree, table: Array) -> Tree:
    """The tree with its observations' new codes, less the contexts of those that have none."""
    contexts = (
        tuple(
            int(table[code]) if column == OBSERVATION else code
            for code, column in zip(context, cycle(tree.columns))
        )
        for context in tree.inner
    )
    return Tree(tree.columns, [context for context in contexts if UNSEEN not in context])


def contest(window: Window, end: int, count: int, active: Tree, settings: ModelSettings) -> Contest:
    """Each lens's least-Cost tree for the rewards, and for all that is seen, given the action."""
    if not count:
        return Contest([(Candidate(name_of(active), "tree", 1, 0.0, 0.0, 0.0), active)], ONE_STATE)
    rows = window.rows[np.arange(end - count, end) % len(window.rows)].astype(np.int64)
    lenses = np.concatenate([lens_record(0, columns, settings.max_depth) for columns in LENSES])
    found = []
    # Codes have 16 bits, so shifts pack several into one number.
    for coded in (rows[:, OUTCOME], rows[:, OUTCOME] << 16 | rows[:, OBSERVATION]):
        kinds, outcomes = np.unique(rows[:, ACTION] << 32 | coded, return_inverse=True)
        trees = window_trees(lenses, window, end, outcomes, settings.penalty, kinds >> 32)
        found.append(
            [
                (cost, Tree(columns, inner) if inner else ONE_STATE)
                for (cost, inner), columns in zip(trees, LENSES, strict=True)
            ]
        )
    dynamics = min(found[1], key=lambda pair: pair[0])[1]
    listed = [active, ONE_STATE, LAST_OBSERVATION, *(tree for _, tree in found[0]), dynamics]
    data = criteria.episodes(window, end, count, list(COLUMNS), ACTION)
    rivals = []
    for name, tree in {name_of(tree): tree for tree in listed}.items():
        bits, penalty, states = criteria.fit(tree, data, settings.criterion, settings.penalty)
        rivals.append(
            (Candidate(name, "tree", max(states, 1), bits + penalty, bits, penalty), tree)
        )
    return Contest(rivals, dynamics)
