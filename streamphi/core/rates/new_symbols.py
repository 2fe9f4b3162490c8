"""The `new_symbol` alert, which holds the symbols that first came within a few minutes."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, doubled
from streamphi.core.kit.packing import Section
from streamphi.core.kit.tables import SYMBOL, Table, new, resized
from streamphi.core.rates import words
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.layout import EVENTS, NO_SYMBOL, PASS, RESUME, STOP
from streamphi.core.stage import Setup, Stage
from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.values import Alert, Stored

# A fault or a release brings several new symbols, so they are gathered for this long. The alert
# then stands for long enough that a scrape or a person sees it.
GATHER_SECONDS, STAND_SECONDS = 120.0, 300.0
UNTIMED_EVENTS = 50  # In place of either, while the time is unknown.
MOST_LISTED = 100  # Symbols in an alert. Its `count` has them all.
MOST_UNCODED = 1024
_NAME_BYTES = 160


class Saved(Stored):
    gathered: list[str] = []
    count: int = 0
    due: float = math.inf
    due_seq: int = 0  # If not 0, the event after which it is due.
    uncoded: list[str] = []
    listening: bool = False


class SeenTables(NamedTuple):
    seen: Annotated[Array, Table("u1", by=SYMBOL)]


class NewSymbols(Stage[SeenTables]):
    """`_uncoded` has the latest new symbols that got no code, in a frozen or a full stream."""

    section = "new_symbols"
    waits_for_time = True
    groups = (("new_symbol", ""),)

    def __init__(self, setup: Setup) -> None:
        settings, self._book = setup.settings, setup.book
        self.active = "new_symbol" in settings.alerts and settings.mode == "predict"
        self.tables, self._saved = new(SeenTables), Saved()
        if self.section in setup.snapshot:
            section = Section(setup.snapshot, self.section, self.version)
            stored = section.tables(SeenTables), section.values(Saved)
            if self.active:
                self.tables, self._saved = stored
        if self.active and not self._saved.listening:  # What the model knows is not new.
            codes = max(setup.model.codes, NO_SYMBOL + 1)
            self.tables = resized(self.tables, SYMBOL, doubled(SYMBOL.first_length, codes))
            self.tables.seen[:codes], self._saved.listening = 1, True
        self._warm_up, self.due = settings.warm_up, self._saved.due
        self._uncoded = dict.fromkeys(self._saved.uncoded)
        self._standing = setup.book.standing("new_symbol")

    def values(self) -> Saved:
        self._saved.due, self._saved.uncoded = self.due, list(self._uncoded)
        return self._saved

    def take(self, rows: Rows) -> None:
        row = rows.first
        if rows.kind == EVENTS:
            self._take_events(rows)
        elif rows.kind == PASS:
            self._pass(row.seq - 1, row.time)
        elif rows.kind in (STOP, RESUME) and self.wants_to_resume:
            self._wait(row.seq, row.time)

    @property
    def wants_to_resume(self) -> bool:
        return bool(self._saved.count or self._standing)

    def _take_events(self, rows: Rows) -> None:
        seen, first = self.tables.seen, rows.first.seq
        if rows.count == 1:
            code = rows.first.symbol
            fresh = [0] if code == UNSEEN or not seen[code] else []
        else:
            codes = rows.table["symbol"]
            fresh = np.flatnonzero(
                (codes == UNSEEN) | ~seen.take(codes, mode="clip").view(bool)
            ).tolist()
        done = 0
        for at in fresh:
            if self._is_new(rows.at(at, "symbol"), symbol := rows.symbols[at] or ""):
                self._catch_up(rows, done, at + 1, through=False)
                self._gather(symbol, first + at, rows.at(at, "now"))
                done = at
        self._catch_up(rows, done, rows.count, through=True)

    def _catch_up(self, rows: Rows, start: int, stop: int, through: bool) -> None:
        """Tell what falls due before each of these rows, and `through` the last if so asked."""
        first, saved = rows.first.seq, self._saved
        while saved.due_seq and saved.due_seq < first + stop - 1 + through:
            self._tell(saved.due_seq, math.nan, between=False)
        while self.due <= rows.at(stop - 1, "now"):
            at = start + int(np.argmax(rows.table["now"][start:stop] >= self.due))
            self._tell(first + at - 1, self.due, between=True)

    def _pass(self, seq: int, time: float) -> None:
        while self.due <= time:
            self._tell(seq, self.due, between=True)

    def _is_new(self, code: int, symbol: str) -> bool:
        if code != UNSEEN:
            if self.tables.seen[code]:
                return False
            self.tables.seen[code] = 1
        told = self._uncoded.pop(symbol, False) is None
        if code == UNSEEN:
            self._uncoded[symbol] = None
            if len(self._uncoded) > MOST_UNCODED:
                del self._uncoded[next(iter(self._uncoded))]
        return not told

    def _gather(self, symbol: str, seq: int, time: float) -> None:
        saved = self._saved
        if seq > self._warm_up:
            saved.count += 1
            if saved.count <= MOST_LISTED:
                saved.gathered.append(symbol)
            if saved.count == 1:
                self._wait(seq, time)

    def _wait(self, seq: int, time: float) -> None:
        saved, self.due = self._saved, math.inf
        saved.due_seq = seq + UNTIMED_EVENTS if math.isnan(time) else 0
        if not saved.due_seq:
            self.due = time + (GATHER_SECONDS if saved.count else STAND_SECONDS)

    def _tell(self, seq: int, time: float, between: bool) -> None:
        """Raise the alert for the gathered symbols. If there are none, clear those that stand."""
        saved = self._saved
        alert = Alert(kind="new_symbol", state="cleared", seq=seq, time=time)
        self.due, saved.due_seq = math.inf, 0
        if saved.count:
            alert.state, alert.symbols, alert.count = "raised", saved.gathered, saved.count
            alert.message = f"never seen before: {words.listed(saved.gathered, saved.count)}"
            saved.gathered, saved.count = [], 0
            self._wait(seq, time)
        self._book.add(alert, between=between)

    def sizes(self) -> tuple[int, int]:
        names = len(self._uncoded) + len(self._saved.gathered)
        return 0, self.tables.seen.nbytes + _NAME_BYTES * names
