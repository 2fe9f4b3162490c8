"""Decides when to compare Costs, and switches the active map.

Selection falls due by event count, so a replay switches exactly where the live run did. It comes
often at first, and later at intervals that keep its share of the work constant.
"""

from collections.abc import Callable

import numpy as np
from msgspec import field

from streamphi.core.kit.compiling import Array
from streamphi.core.map_report import Candidate
from streamphi.core.symbols.engine.active import DISCOUNT
from streamphi.core.symbols.engine.alphabet import Alphabet
from streamphi.core.symbols.engine.columns import Columns
from streamphi.core.symbols.engine.contexts import counted
from streamphi.core.symbols.engine.counting import AT_START, CAP, UNSEEN
from streamphi.core.symbols.engine.pruning import scale_counts
from streamphi.core.symbols.engine.recoding import recode
from streamphi.core.symbols.engine.state import MERGED, SINCE_MACHINE, TREE
from streamphi.core.symbols.engine.trie import (
    ACTIVE,
    CELLS,
    NODES,
    ROOT,
    RUN,
    SINCE,
    START,
    with_room,
)
from streamphi.core.symbols.growing.grower import Grower, Growing
from streamphi.core.symbols.selection.change import CHECK_EVERY, changed_since
from streamphi.core.symbols.selection.cost import TIE
from streamphi.core.symbols.selection.machines import pour
from streamphi.core.symbols.selection.survey import (
    Comparison,
    Rival,
    Shape,
    active_shape,
    inner_nodes,
)
from streamphi.core.values import Outcome, Stored, Switch

# Events between selections: the fewest that can tell maps apart, and the most that a stream with
# few contexts waits, where a selection is a small share of the work.
FIRST_INTERVAL, STEADY_INTERVAL = 16, 4096
_DOUBLING_UNTIL = 125  # Events. A daemon may start thousands of streams at once.
_SMALL_MAP = 16  # States.
_RESTS = 4  # A larger one waits so many times what a selection costs.


class Progress(Stored):
    """Positions count learnt events."""

    name: str = "order-0"
    family: int = ROOT
    states: int = 1
    cost_bits: float = 0.0
    select_at: int = FIRST_INTERVAL
    check_at: int = 2 * CHECK_EVERY
    counted_from: int = 0
    switches: int = 0
    selections: int = 0
    changes: int = 0
    growing: Growing = field(default_factory=Growing)

    def note(self, chosen: Candidate, switched: bool) -> None:
        self.name, self.states, self.cost_bits = chosen.name, chosen.states, chosen.cost_bits
        self.selections += 1
        self.switches += switched


def least_cost(candidates: list[Candidate], margin_bits: float) -> int:
    """The first candidate within the margin of the least Cost.

    So the active map goes first, and after it the maps that are easier to read.
    """
    enough = min(candidate.cost_bits for candidate in candidates) + margin_bits + TIE
    return next(i for i, candidate in enumerate(candidates) if candidate.cost_bits <= enough)


def select_into(
    outcome: Outcome | None, select: Callable[[], Switch | None], timer: Callable[[], float] | None
) -> None:
    """Run a selection, and note its switch and, given a timer, how long it took."""
    started = timer() if timer else 0.0
    switch = select()
    if outcome and switch:
        outcome.switches.append(switch)
    if outcome and timer:
        outcome.selection_seconds.append(timer() - started)


class Selector:
    def __init__(self, columns: Columns, alphabet: Alphabet, progress: Progress) -> None:
        self.columns, self.engine, self.alphabet = columns, columns.engine, alphabet
        self.progress = progress
        self.grower = Grower(columns, alphabet, progress.growing)
        families = [lens.family for lens in columns.lenses]
        if self.progress.family in families:
            self.engine.head["lens"] = families.index(self.progress.family)
        self.deposed = self.progress.family not in families or not self._still_competes()
        if self.deposed:
            self._install(Shape(TREE))
            self.progress.name = "order-0"

    def _still_competes(self) -> bool:
        """Whether the settings, which may have changed, allow the active map."""
        s, head, allowed = self.engine.state, self.engine.head, self.engine.settings.candidates
        nodes = s.trie.nodes[: s.trie.used[NODES]]
        depths = nodes["depth"][nodes["split"] > 0]
        if head["kind"] != TREE or self.columns.lenses[head["lens"]].is_machine:
            fits = "machines" in allowed
        else:
            fits = "trees" in allowed or not len(depths)
        return fits and not (depths >= s.lenses["depth"][head["lens"]]).any()

    @property
    def due(self) -> int:
        watching = self.engine.settings.forget == "auto"
        return (
            min(self.progress.select_at, self.progress.check_at)
            if watching
            else self.progress.select_at
        )

    def survey(self) -> Comparison:
        return Comparison(self.columns, self.alphabet, self.progress.name)

    def cost_now(self) -> float:
        """The active map's Cost, in the units that the counts have now."""
        cost = self.survey().counted_active.candidate.cost_bits
        return cost * float(self.engine.head["unit"])

    def selection_is_due(self) -> bool:
        """Looks for a change of source first, if it is time to. One makes a selection due."""
        progress, learnt = self.progress, int(self.engine.head["learnt"])
        if self.engine.settings.forget == "auto" and learnt >= progress.check_at:
            fresh, wait = changed_since(self.engine, learnt - progress.counted_from)
            progress.check_at = learnt + wait
            if fresh:
                self._count_afresh(fresh)
                return True
        return learnt >= progress.select_at

    def select(self, forced: bool = False) -> Switch | None:
        """`forced` also grows a machine that is not yet due."""
        engine, progress, settings = self.engine, self.progress, self.engine.settings
        aged = engine.settle()
        for lens in self.columns.lenses:
            lens.missed_bits *= aged
        comparison = self.survey()
        rivals = [
            comparison.active(),
            *(rival for rival in comparison.rivals() if not rival.memorises),
        ]
        active = rivals[0]
        self.grower.mark(comparison.counted_active.candidate.cost_bits, progress.counted_from, aged)
        if self.grower.is_due(forced):
            paid = comparison.learnt.candidate.data_bits if comparison.learnt else 0.0
            contented = active.candidate.states <= _SMALL_MAP and not self._is_learnt(active)
            if self.grower.grow(progress.counted_from, paid, contented, forced):
                rivals = self._with_new_machine(rivals)
        winner = rivals[
            least_cost([each.candidate for each in rivals], settings.switch_margin_bits)
        ]
        chosen = winner.candidate
        if winner is not active:
            self._install(winner.shape)
        switched = winner is not active and (
            chosen.name != progress.name or not self._is_learnt(winner)
        )
        progress.note(chosen, switched)
        progress.select_at = int(engine.head["learnt"]) + self._interval(comparison.by_sequence)
        return Switch(int(engine.head["events"]), chosen.name, chosen.states) if switched else None

    def _is_learnt(self, rival: Rival) -> bool:
        return self.columns.lenses[rival.shape.lens].learnt

    def _with_new_machine(self, rivals: list[Rival]) -> list[Rival]:
        """The rivals with the learnt machine as it is now. It goes first if the old one was."""
        others, comparison = [each for each in rivals if not self._is_learnt(each)], self.survey()
        new = comparison.learnt
        if not new or new.memorises or new.candidate.states < 2:
            return others
        new = comparison.ranked(new)
        return [new, *others] if self._is_learnt(rivals[0]) else [*others, new]

    def _interval(self, by_sequence: bool) -> int:
        """The events until the next selection. `work` is what one costs, with its report."""
        s, half_life = self.engine.state, self.engine.settings.forget
        work = int(s.trie.used[NODES] + s.trie.used[CELLS]) // 2  # In events learnt.
        if by_sequence:
            work += len(s.window.rows)
        counted = int(self.engine.head["learnt"]) - self.progress.counted_from
        # Costs shift once the events have grown by a quarter. Past the first few thousand, a half
        # will do: a stream with many contexts would spend a fifth of its time on selections.
        costly = min(work, counted) > STEADY_INTERVAL
        interval = min(counted // (2 if costly else 4), max(STEADY_INTERVAL, _RESTS * work))
        if counted < _DOUBLING_UNTIL:
            interval = min(counted, _DOUBLING_UNTIL - counted)
        if not isinstance(half_life, str):
            # Four selections a half-life follow the ageing counts, unless they would take most of
            # the time. Each also resets the unit, which must not grow past 2 ** 100.
            interval = int(min(interval, max(half_life / 4, work // 16), half_life * 100))
        return max(interval, FIRST_INTERVAL)

    def recode(self, column: int, table: Array) -> None:
        """Follow an alphabet that forgot some texts. If the active map needs one, it is deposed."""
        engine, head = self.engine, self.engine.head
        recode(engine, column, table)
        if column == 0:
            head["marker"] = table[head["marker"]]
        if head["marker"] == UNSEEN:
            self._install(Shape(TREE))
            self.progress.name, self.progress.select_at = "order-0", int(head["learnt"])
        self._fill_states(active_shape(engine.state.trie, head))

    def _install(self, shape: Shape) -> None:
        head, trie = self.engine.head, self.engine.state.trie
        self.progress.family = self.columns.lenses[shape.lens].family
        inner = inner_nodes(trie, shape, self.progress.family)
        nodes = trie.nodes[: trie.used[NODES]]
        nodes["split"], nodes["label"] = 0, 0
        nodes["split"][inner] = 1
        if shape.leaves is not None:
            nodes["label"][shape.leaves] = shape.labels
        head["kind"], head["lens"], head["marker"], head["cap"] = (
            shape.kind,
            shape.lens,
            shape.marker,
            shape.cap,
        )
        self._fill_states(shape)

    def _fill_states(self, shape: Shape) -> None:
        """Give the active machine's states their counts, from those of finer states."""
        trie = self.engine.state.trie
        scale_counts(trie, 0.0, ACTIVE)
        if shape.kind == TREE:
            return
        nodes = trie.nodes[: trie.used[NODES]]
        if shape.kind == MERGED:
            sources = np.flatnonzero(nodes["label"])
            states = nodes["label"][sources].astype(np.int64)
        else:
            sources = np.flatnonzero(
                nodes["parent"] == (SINCE if shape.kind == SINCE_MACHINE else RUN)
            )
            symbols, lags = np.divmod(nodes["token"][sources].astype(np.int64), CAP)
            states = symbols * CAP + np.minimum(lags, shape.cap - 1)
        signs = np.ones(len(sources))
        if shape.kind == SINCE_MACHINE:  # The capped state has the root's counts less the others'.
            own = (symbols == START) | (symbols == shape.marker) & (lags < shape.cap)
            lags[symbols == START] = AT_START
            count = int(own.sum())
            sources = np.concatenate([sources[own], [ROOT], sources[own]])
            states = np.concatenate([lags[own], np.full(count + 1, shape.cap)])
            signs = np.repeat([1.0, -1.0], [count + 1, count])
        trie = with_room(trie, len(sources), int(nodes["cells"][sources].sum()), 0)
        self.engine.state = self.engine.state._replace(trie=trie)
        pour(trie, sources, states, signs)

    def _count_afresh(self, count: int) -> None:
        """Forget all counts but those of the last `count` events. The blend keeps its own."""
        s, end = self.engine.state, int(self.engine.head["learnt"])
        scale_counts(s.trie, 0.0, 0)
        s.head["discount"] = DISCOUNT
        symbols = s.window.rows[np.arange(end - count, end) % len(s.window.rows), 0]
        self.engine.state = s._replace(trie=counted(s.trie, s.lenses, s.window, end, symbols))
        self._fill_states(active_shape(self.engine.state.trie, self.engine.head))
        for lens in self.columns.lenses:
            lens.missed_bits = 0.0
        self.grower.restart(end - count)
        self.progress.counted_from = end - count
        self.progress.changes += 1
