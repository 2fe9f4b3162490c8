"""The alert for a stream that has been silent for too long. `silence_kernel` says how long."""

import math
from typing import Literal

from streamphi.core.absence.silence_kernel import LEAST_GAPS, WEEK, SilenceTables, follow
from streamphi.core.absence.zones import NO_CHANGES, ClockChanges
from streamphi.core.kit.compiling import direct
from streamphi.core.kit.packing import require
from streamphi.core.kit.tables import records
from streamphi.core.options import seconds
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.excused import NO_EDGES, Excused
from streamphi.core.rows.layout import BLANK_ROW, EVENTS, PASS, RESUME, STOP
from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Alert


class Silence(Stage[SilenceTables]):
    section = "silence"
    waits_for_time = needs_time = True
    groups = (("silence", ""),)

    def __init__(self, setup: Setup) -> None:
        settings, self._book = setup.settings, setup.book
        self.active = "silence" in settings.alerts
        t = self.stored_tables(setup.snapshot, SilenceTables)
        head = self._head = records(t.head)[0]
        require(t.cells.view("<f8").min() >= 0 and -1 <= head.minute <= WEEK / 60, "gaps")
        head.interval = seconds(settings.false_alarm_interval)
        head.least_gaps = max(settings.warm_up, LEAST_GAPS)
        head.standing = self.active and head.standing and bool(setup.book.standing("silence"))
        self._follow = direct(follow, t, BLANK_ROW, 0, False, NO_EDGES, NO_CHANGES)
        self._excused, self._changes = Excused(setup.excused), ClockChanges(settings.zone)
        if not self.active:
            self._stop()
        self.adopt(t)

    def adopt(self, tables: SilenceTables) -> None:
        time = self._head.since + self._head.origin
        self.tables, changes = tables, self._changes.near(time, time)
        self.due = self._follow(tables, BLANK_ROW, 1, False, NO_EDGES, changes)

    def take(self, rows: Rows) -> None:
        head, row = self._head, rows.first
        if rows.kind == EVENTS:
            self._take_events(rows)
        elif rows.kind == PASS:
            self._tell("raised", row.seq - 1, self.due, head.since)
            head.standing, self.due = True, math.inf
        elif rows.kind == STOP:
            self._stop()
        elif rows.kind == RESUME:
            if head.minute >= 0 and not math.isnan(head.stopped_at):
                head.minute = (head.minute + (row.time - head.stopped_at) / 60) % (WEEK / 60)
            head.since, head.whole, head.stopped_at = row.time, False, math.nan
            head.origin = row.origin
            self.adopt(self.tables)

    def _take_events(self, rows: Rows) -> None:
        head, start, row = self._head, 0, rows.first
        first = last = row.now + row.origin
        if rows.count > 1:
            last = max(first, rows.at(-1, "now") + row.origin)
        given = rows.frozen, self._excused.edges(), self._changes.near(first, last)
        while math.isnan(due := self._follow(self.tables, rows.table, start, *given)):
            start, seq = head.row + 1, rows.first.seq + head.row
            if not self._book.standing("silence"):
                self._tell("raised", seq - 1, head.fell_due, head.began)
            self._tell("cleared", seq, rows.at(head.row, "now"), head.began)
            head.row = 0
        self.due = due

    def _tell(
        self, state: Literal["raised", "cleared"], seq: int, time: float, began: float
    ) -> None:
        """Either time is NaN if it isn't known."""
        silent = None if math.isnan(time - began) else time - began
        alert = Alert(kind="silence", state=state, seq=seq, time=time, silent_seconds=silent)
        self._book.add(alert, between=state == "raised")

    def _stop(self) -> None:
        if not math.isnan(self._head.since):
            self._head.stopped_at = self._head.since
        self._head.since, self.due = math.nan, math.inf

    @property
    def wants_to_resume(self) -> bool:
        return bool(self.tables.cells["trials"][0] >= self._head.least_gaps)
