"""The four criteria of Section 6, on a retained sequence of events.

With U[y][s, s'] = c(s, y, s') / c(s) on the map's FSM closure, `ocost` codes the one state path
that happened, and `icost` sums over all paths with the forward algorithm. In control mode every
count is also per action.
"""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, kernel
from streamphi.core.symbols.engine.counting import Window
from streamphi.core.symbols.engine.trie import START
from streamphi.core.symbols.selection.cost import cubic_bits, state_penalties
from streamphi.core.symbols.selection.maps import Map, Since, State

# A map whose closure has more transitions is not ranked by icost or ocost, as Python lists them.
MAX_EDGES = 50_000
Kind = tuple[int, ...]  # One distinct row.


class Episodes(NamedTuple):
    """Events with each key's run together. Event t is `kinds[ids[t]]`, and column 0 is y."""

    kinds: list[Kind]
    ids: Array
    starts: Array
    order: Array  # Where each event stood in the window, oldest first.
    action: int | None  # The column that every count is conditioned on.


def episodes(
    window: Window, end: int, count: int, columns: list[int], action: int | None = None
) -> Episodes:
    """The last `count` events before `end`. Columns other than those named read as zero."""
    at = np.arange(end - count, end) % len(window.rows)
    rows = np.zeros((count, window.rows.shape[1]), np.uint16)
    rows[:, columns] = window.rows[at][:, columns]
    first = np.arange(count) - window.moments["back"][at]
    first = np.where(first < 0, np.arange(count), first)
    while (first != first[first]).any():
        first = first[first]
    order = np.argsort(first, kind="stable")
    known: dict[Kind, int] = {}
    ids = np.array(
        [known.setdefault(tuple(row), len(known)) for row in rows[order].tolist()], np.int64
    )
    return Episodes(list(known), ids, first[order] == order, order, action)


def path(phi: Map, data: Episodes) -> list[tuple[State, int, State]]:
    """For each event: the state before, its kind, and the state after."""
    seen: dict[tuple[State, int], tuple[State, int, State]] = {}
    steps, state, first = [], phi.start, phi.start
    for kind, starts in zip(data.ids.tolist(), data.starts.tolist(), strict=True):
        asked = (first if starts else state, kind)
        step = seen.get(asked) or seen.setdefault(
            asked, (*asked, phi.step(asked[0], data.kinds[kind]))
        )
        steps.append(step)
        state = step[2]
    return steps


class Fit(NamedTuple):
    data_bits: float
    penalty_bits: float
    states: int


def fit(phi: Map, data: Episodes, criterion: str, penalty: str) -> Fit:
    """A map's Cost on these events. Without side values, all criteria give the same."""
    width = len(data.kinds[0])
    given = [0 if data.action is None else kind[data.action] for kind in data.kinds]
    coded = {"conditional": {0}, "cost": set(range(width))}.get(criterion, {0, *phi.columns})
    outcome = [
        tuple(code if c in coded and c != data.action else 0 for c, code in enumerate(kind))
        for kind in data.kinds
    ]
    steps = path(phi, data)
    counts: dict[tuple[State, int], Counter[Kind]] = defaultdict(Counter)
    for (state, kind, _), count in Counter(steps).items():
        counts[phi.source(state), given[kind]][outcome[kind]] += count

    if criterion in ("conditional", "cost"):
        bits = sum(
            c * math.log2(n / c)
            for row in counts.values()
            for n in [row.total()]
            for c in row.values()
        )
    else:
        bits = _hidden_bits(phi, data, counts, steps, given, criterion)
    states = len({state for state, _ in counts if not _only_at_start(phi, state)})
    events, outcomes = len(steps), len(set(outcome))
    if penalty == "cubic":
        return Fit(bits, float(cubic_bits(states, events, outcomes)), states)
    penalties = state_penalties(penalty, events, outcomes)
    return Fit(bits, float(sum(penalties[len(row)] for row in counts.values())), states)


def _only_at_start(phi: Map, state: State) -> bool:
    return state == phi.start if isinstance(phi, Since) else START in state


def _hidden_bits(
    phi: Map,
    data: Episodes,
    counts: dict[tuple[State, int], Counter[Kind]],
    steps: list[tuple[State, int, State]],
    given: list[int],
    criterion: str,
) -> float:
    index, states, actions = {phi.start: 0}, [phi.start], sorted(set(given))
    u: dict[tuple[int, int, int, int], float] = defaultdict(float)  # By y, action, s and s'.
    for at, state in enumerate(states):  # Grows as states are found.
        for action in actions:
            row = counts.get((phi.source(state), action), Counter())
            total = row.total()
            for outcome, count in row.items():
                event = [action if c == data.action else code for c, code in enumerate(outcome)]
                to = index.setdefault(after := phi.step(state, event), len(states))
                if to == len(states):
                    states.append(after)
                u[outcome[0], action, at, to] += count / total
        if len(u) > MAX_EDGES:
            return math.inf
    if criterion == "ocost":
        return -sum(
            count * math.log2(u[data.kinds[kind][0], given[kind], index[before], index[after]])
            for (before, kind, after), count in Counter(steps).items()
        )
    edges = sorted(u)
    table = np.array(edges, np.int64)
    groups = table[:, 0] << 16 | table[:, 1]
    wanted = np.array([kind[0] << 16 | a for kind, a in zip(data.kinds, given, strict=True)])
    spans = np.stack([np.searchsorted(groups, wanted, side) for side in ("left", "right")], axis=1)
    weights = np.array([u[edge] for edge in edges])
    return _forward(table, weights, spans[data.ids], data.starts, np.zeros((2, len(states))))


@kernel
def _forward(edges: Array, weights: Array, spans: Array, starts: Array, beliefs: Array) -> float:
    """Minus log2 of the sum over state paths. Event t may take the edges in `spans[t]`."""
    bits = 0.0
    for t in range(len(starts)):
        old, new = beliefs[t & 1], beliefs[~t & 1]
        for state in range(len(old)):
            old[state] = (state == 0) if starts[t] else old[state]
            new[state] = 0
        total = 0.0
        for e in range(spans[t, 0], spans[t, 1]):
            new[edges[e, 3]] += old[edges[e, 2]] * weights[e]
            total += old[edges[e, 2]] * weights[e]
        if not total:
            return np.inf
        for state in range(len(new)):
            new[state] /= total
        bits -= math.log2(total)
    return bits
