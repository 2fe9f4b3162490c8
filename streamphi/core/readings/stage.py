"""The stage for readings: it numbers their names, runs the kernel, and tells what that finds."""

import math
from collections.abc import Iterator

import numpy as np

from streamphi.core.kit.compiling import Array, Item, direct
from streamphi.core.kit.packing import Section, pack, stored_columns
from streamphi.core.kit.tables import KEY, new, records, resized
from streamphi.core.options import seconds
from streamphi.core.readings import kernel, messages, room
from streamphi.core.readings.kernel import LINE_HEAD, UNKNOWN
from streamphi.core.readings.state import STATE, ReadingTables
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.layout import BLANK_ROW, CLOSE, EVENTS, PEEK, READ
from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Alert, Prediction, Reading, Stored

_NO_NUMBERS, _NO_LINES = np.zeros(0, np.int64), np.zeros((0, 1))
_MOST_ROWS_READ = 64  # In one call of the kernel.
_POOL_GROWTH = 8  # It grows by one part in so many, as a series is large.


class _Saved(Stored):
    begun: bool = False
    names: list[str] = []


class Readings(Stage[ReadingTables]):
    """It has no tables until its stream has a reading, so that other streams pay nothing."""

    section = "readings"
    needs_readings = predicts = True

    def __init__(self, setup: Setup) -> None:
        self._settings, self._model, self._keys = setup.settings, setup.model, setup.keys
        self._book, self._standing = setup.book, setup.book.standing("reading")
        self._names: list[str] = []
        self._columns: tuple[list[str], list[str], Array] = [], [], _NO_NUMBERS
        self._alerts = "reading" in setup.settings.alerts
        if self._alerts:
            self.groups = (("reading", ""),)
        if self.section in setup.snapshot:
            section = Section(setup.snapshot, self.section, self.version)
            saved = section.values(_Saved)
            if saved.begun:
                self._names, stored = saved.names, section.tables(ReadingTables)
                room.check(stored, len(self._names))
                self._begin(stored)
            section.finish()

    def _begin(self, t: ReadingTables) -> None:
        settings, horizons = self._settings, dict.fromkeys(self._settings.reading_horizons)
        self._spans = [(span, LINE_HEAD + 3 * n) for n, span in enumerate(["next", *horizons])]
        self.adopt(room.with_horizons(t, list(map(seconds, horizons))))
        head = self._head
        head.interval = max(seconds(settings.false_alarm_interval), 1.0)
        head.rate, head.warm_up = settings.false_alarm_rate, settings.warm_up
        head.most_names = settings.max_readings
        if self._alerts:  # They may have been off until now.
            for slot in np.flatnonzero(t.keys["abnormal"][: self._keys.length]).tolist():
                t.keys["abnormal"][slot] = self._keys.names[slot] in self._standing
        head.standing = int(np.count_nonzero(t.keys["abnormal"]))
        example = (BLANK_ROW, _NO_NUMBERS, _NO_LINES, _NO_LINES, 0, 0, False)
        self._follow = direct(kernel.follow, t, *example)
        self._read = direct(kernel.read_key, t, 0, _NO_LINES)
        self._close = direct(kernel.close_key, t, 0)

    def adopt(self, tables: ReadingTables) -> None:
        self.tables, self._head = tables, records(tables.head)[0]

    @property
    def has_any(self) -> bool:
        """Whether the stream has had a reading."""
        return bool(self.tables and self._head.begun)

    @property
    def skipped(self) -> int:
        """How many readings were left out because `max_readings` names were in use."""
        return int(self._head.skipped) if self.has_any else 0

    def saved(self) -> bytes:
        if not self.has_any:
            return pack(self.version, _Saved(), {})
        self._head.row = self._head.lines = 0
        return pack(self.version, _Saved(True, self._names), stored_columns(self.tables))

    def keep_keys(self, slots: Array, length: int) -> None:
        super().keep_keys(slots, length)
        if self.has_any:
            self.adopt(room.closed_up(self.tables))

    def take(self, rows: Rows) -> None:
        if not self.tables:
            self._begin(resized(new(ReadingTables), KEY, self._keys.length))
        if rows.kind == EVENTS:
            self._take_events(rows)
        elif rows.kind in (READ, PEEK) and rows.predictions:
            lines = self._lines(1)
            self._read(self.tables, rows.first.slot, lines)
            self._publish(lines, rows.predictions)
        elif rows.kind == CLOSE:
            row, rests = rows.first, rows.why == "idle" and self._settings.key_timeout == "auto"
            if not rests:
                self._end_key(row.slot, rows.keys[0], row.seq, row.now, True)

    # Events

    def _take_events(self, rows: Rows) -> None:
        given, at, named, why = rows.readings(), 0, -1, kernel.NEW_NAME
        while True:
            if why == kernel.NEW_NAME:
                names, numbers = self._numbered(list(given))
                values = np.array([given[name] for name in names], float).reshape(-1, rows.count)
                lines = self._lines(rows.count) if rows.predictions else _NO_LINES
            t = self.tables
            why = self._follow(t, rows.table, numbers, values, lines, at, named, rows.frozen)
            if rows.predictions:
                self._publish(lines, rows.predictions)
            if why == kernel.DONE:
                return
            at = self._head.row
            if why == kernel.NEW_NAME:
                self._admit([name for name in names if math.isfinite(given[name][at])])
                named = at
            elif why == kernel.POOL_FULL:
                self.adopt(room.with_pool(t, len(t.series) + 1 + len(t.series) // _POOL_GROWTH))
            elif why == kernel.TURNED:
                self._tell(rows, at)
                at += 1

    def _numbered(self, given: list[str]) -> tuple[list[str], Array]:
        """Names in the order of their numbers, and those numbers."""
        if given != self._columns[0]:
            known = {name: number for number, name in enumerate(self._names)}
            pairs = sorted((known.get(name, UNKNOWN), name) for name in given)
            numbers = np.array([number for number, _ in pairs], np.int64)
            self._columns = given, [name for _, name in pairs], numbers
        return self._columns[1:]

    def _admit(self, given: list[str]) -> None:
        """Number an event's new names. Past the limit they replace names that no key uses."""
        names, spans = self._names, len(self._spans)
        idle = (n for n, name in enumerate(names) if not self.tables.users[n] and name not in given)
        for name in sorted({*given} - {*names}):
            if len(names) < self._head.most_names:
                names.append(name)
                self.adopt(room.with_names(self.tables, len(names)))
            elif (number := next(idle, None)) is not None:
                names[number] = name
                self.tables.regressions[number * spans : (number + 1) * spans] = 0
        self._columns = [], [], _NO_NUMBERS

    # Predictions

    def _lines(self, rows: int) -> Array:
        length = len(self.tables.users) * min(rows, _MOST_ROWS_READ)
        return np.empty((length, LINE_HEAD + 3 * len(self._spans)))

    def _publish(self, lines: Array, predictions: list[Prediction]) -> None:
        for line in lines[: self._head.lines].tolist():
            reading: Reading = {"value": line[2], "abnormal": bool(line[3])}
            for span, at in self._spans:
                reading[span] = None if math.isnan(line[at]) else line[at : at + 3]
            prediction = predictions[int(line[0])]
            if prediction.readings is None:
                prediction.readings = {}
            prediction.readings[self._names[int(line[1])]] = reading

    # Alerts

    def _series_of(self, slot: int) -> Iterator[tuple[str, Item]]:
        at = self.tables.keys["first"].item(slot)
        while at:
            series = records(self.tables.series[at : at + 1])[0]
            yield self._names[series.name], series
            at = series.next

    def _tell(self, rows: Rows, at: int) -> None:
        """Raise or clear the alert of a row's key."""
        slot, key = rows.at(at, "slot"), rows.keys[at]
        seq, time = rows.first.seq + at, rows.at(at, "now")
        every = dict(self._series_of(slot))
        abnormal = {name: series for name, series in every.items() if series.length}
        if not abnormal:
            changed = {name: series for name, series in every.items() if series.accepted}
            alert = Alert(kind="reading", state="cleared", seq=seq, time=time, key=key)
            if changed:
                alert.readings, alert.message = list(changed), messages.accepted(changed)
            for series in changed.values():
                series.accepted = False
            if key in self._standing:
                self._book.add(alert)
        elif self._alerts and key not in self._standing:
            alert = Alert(kind="reading", state="raised", seq=seq, time=time, key=key)
            by_state = any(series.reasons >> STATE & 1 for series in abnormal.values())
            symbol = self._model.name(self.tables.keys["symbol"].item(slot)) if by_state else None
            alert.id, alert.readings = rows.id_at(at), list(abnormal)
            alert.message = messages.raised(abnormal, symbol)
            self._book.add(alert)
        if rows.at(at, "ends"):
            self._end_key(slot, key, seq, time, False)

    def _end_key(self, slot: int, key: str | None, seq: int, time: float, between: bool) -> None:
        self._close(self.tables, slot)
        if key in self._standing:
            self._book.end(self._standing[key][0], seq, time, between=between)
