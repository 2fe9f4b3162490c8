"""Decides when to grow a machine, and whether it replaces the stream's learnt machine.

A new machine is counted on the retained events. If the other candidates have counted earlier ones
too, it is charged for those what the active map was. So all Costs are for the same events.
"""

import numpy as np

from streamphi.core.symbols.engine.alphabet import Alphabet
from streamphi.core.symbols.engine.columns import Columns
from streamphi.core.symbols.growing.fitting import data_bits
from streamphi.core.symbols.growing.installing import Retained, install, recount
from streamphi.core.symbols.growing.search import Search
from streamphi.core.values import Stored

FIRST_GROWTH, FEWEST_EVENTS = 1024, 64  # When the first is due, and the fewest for a forced one.
# Of the active map's Cost: worth a harder look, the same where that map is small, worth counting.
_HOPEFUL, _CONTENTED, _KEPT = 1.1, 0.99, 1.01
# The wait for the next growth, in retained events: after a clear gain, a small one, and a loss.
_SOON, _LATER, _MUCH_LATER = 0.4, 1.2, 3.0
_MOST_MARKS = 64  # Past this, every other one goes.
_CLEAR_GAIN = 0.999
_LEAST_WAIT = 6000  # Events. Even a short text takes as long as learning several hundred.


class Growing(Stored):
    """Positions count learnt events. `marks` has the active map's Cost at the latest selections."""

    due: int = FIRST_GROWTH
    grown_at: int = 0
    marks: list[tuple[int, float]] = []


class Grower:
    def __init__(self, columns: Columns, alphabet: Alphabet, growing: Growing) -> None:
        self._columns, self._engine, self._alphabet = columns, columns.engine, alphabet
        self._growing = growing

    def restart(self, since: int) -> None:
        """The source has changed, and the counts begin afresh there."""
        growing = self._growing
        growing.due, growing.marks = min(growing.due, growing.grown_at + 2 * _LEAST_WAIT), []
        if self._columns.learnt:
            recount(self._columns, Retained(self._engine, since))

    def mark(self, cost_bits: float, counted_from: int, aged: float) -> None:
        """Note the active map's Cost at a selection. The counts have aged so since the last."""
        marks = [(at, cost * aged) for at, cost in self._growing.marks or [(counted_from, 0.0)]]
        gone = sum(at <= self._engine.past.oldest for at, _ in marks)
        now = int(self._engine.head["learnt"]), cost_bits
        marks = marks[max(gone - 1, 0) :: 1 + (len(marks) - gone > _MOST_MARKS)]
        self._growing.marks = [*marks, now]

    def is_due(self, forced: bool) -> bool:
        due = FEWEST_EVENTS if forced else self._growing.due
        return "machines" in self._engine.settings.candidates and self._engine.head["learnt"] >= due

    def grow(self, counted_from: int, old_data_bits: float, contented: bool, forced: bool) -> bool:
        """Call after `mark`, with the learnt machine's data bits. Gives whether it was replaced.

        A `contented` stream has a small map of another kind, so only a clear gain is worth work.
        """
        growing, settings = self._growing, self._engine.settings
        retained = Retained(self._engine, counted_from)
        positions, costs = np.transpose(growing.marks)
        missed = float(np.interp(retained.since, positions, costs))
        # The Cost to beat, were every retained event to count as one.
        bar = (growing.marks[-1][1] - missed) * retained.count / max(retained.weights.sum(), 1)

        search = Search(retained.text, retained.width, settings.penalty)
        old_moves = retained.moves_of(self._columns.learnt) if self._columns.learnt else None
        to_beat = _KEPT * bar if old_moves is None else search.offer(old_moves).cost_bits
        is_quick, hopeful = search.look(), _CONTENTED if contented else _HOPEFUL
        is_hopeful = is_quick and search.best.cost_bits < hopeful * bar
        if forced or (is_hopeful and retained.count > _LEAST_WAIT):
            search.look_harder()
            if search.best.cost_bits < _KEPT * bar:
                search.look_hardest()
        cost = search.best.cost_bits
        is_worthy = cost < _KEPT * bar and search.best.states > 1
        wait = _SOON if cost < _CLEAR_GAIN * min(bar, to_beat) else _LATER
        growing.grown_at = int(self._engine.head["learnt"])
        wait = retained.count * (wait if is_worthy and is_hopeful else _MUCH_LATER)
        growing.due = growing.grown_at + max(int(wait), min(_LEAST_WAIT, 4 * retained.count))
        if cost >= to_beat - settings.switch_margin_bits or not (is_worthy or self._columns.learnt):
            return False

        if missed and old_moves is not None:  # What the old machine paid has no penalty in it.
            counts = retained.counts(retained.path_of(old_moves), len(old_moves))
            paid = data_bits(counts) + retained.unsettled_bits(counts)
            missed = min(missed, max(old_data_bits - paid, 0.0))
        install(self._columns, self._alphabet, retained, search.best, missed)
        return True
