"""The alert for a regular symbol that has stopped. `overdue_symbols_kernel` says when it has."""

import math
import re

from streamphi.core.absence.overdue_symbols_kernel import BACK, DONE, NEW, RhythmTables, follow
from streamphi.core.kit.compiling import direct
from streamphi.core.kit.tables import new, records
from streamphi.core.options import seconds
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.excused import NO_EDGES, Excused
from streamphi.core.rows.layout import BLANK_ROW, EVENTS, RESUME, STOP
from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Alert

MOST_STANDING = 32  # A symbol may have gone for good, so beyond these the oldest alert is cleared.
# A range of a number, as bins spell it: <71, 71..82 or >=82. A reading needn't come back to one.
_RANGE = re.compile(r"(?:<|>=)-?\d[\d.e+-]*(?![\d>])|\d\.\.-?\d")


class OverdueSymbols(Stage[RhythmTables]):
    section = "overdue_symbols"
    waits_for_time = needs_time = True
    groups = (("overdue", "symbol"),)

    def __init__(self, setup: Setup) -> None:
        settings, stored = setup.settings, self.stored_tables(setup.snapshot, RhythmTables)
        self.active = "overdue" in settings.alerts and settings.mode == "predict"
        self._model, self._book = setup.model, setup.book
        self._standing = setup.book.standing("overdue", "symbol")
        # While it is off, it would miss events and the changes of their codes.
        t = stored if self.active else new(RhythmTables)
        head = self._head = records(t.head)[0]
        head.interval, head.warm_up = seconds(settings.false_alarm_interval), settings.warm_up
        self._follow = direct(follow, t, BLANK_ROW, 0, False, NO_EDGES)
        self._excused = Excused(setup.excused)
        self.adopt(t)

    def adopt(self, tables: RhythmTables) -> None:
        self.tables, self._head.symbols = tables, min(self._head.symbols, len(tables.symbols))

    def take(self, rows: Rows) -> None:
        head, at, excused = self._head, 0, self._excused.edges()
        if rows.kind in (STOP, RESUME):
            head.now = rows.first.time
        while rows.kind == EVENTS:
            if (found := self._follow(self.tables, rows.table, at, rows.frozen, excused)) == DONE:
                head.row = 0
                return
            at = head.row
            seq, time, name = rows.first.seq + at, rows.at(at, "now"), rows.symbols[at] or ""
            if found == NEW:
                code = rows.at(at, "symbol")
                head.symbols = max(head.symbols, code + 1)
                # Its alert may stand from before it lost its last code.
                late, unwatched = name in self._standing, bool(_RANGE.search(name))
                self.tables.symbols[code] = (0, math.nan, 0, 0, 0, 0, 1, late, unwatched)
                continue
            if found != BACK:
                self._raise(found, seq, time)
            elif name in self._standing:
                self._book.end(self._standing[name][0], seq, time)
            at += 1

    def _raise(self, code: int, seq: int, time: float) -> None:
        if _RANGE.search(name := self._model.name(code)):  # Format 2 stored it as watched.
            self.tables.symbols["unwatched"][code] = True
            return
        if len(self._standing) >= MOST_STANDING:
            self._book.end(next(iter(self._standing.values()))[0], seq, time)
        silent = time - float(self.tables.symbols["time"][code])
        alert = Alert(kind="overdue", state="raised", seq=seq, time=time)
        alert.symbol = name
        alert.silent_seconds = None if math.isnan(silent) else silent
        self._book.add(alert)
