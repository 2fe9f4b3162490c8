"""The alert for an event that the model found unusual, or that came at the wrong hour."""

import math

from streamphi.core.kit.compiling import direct
from streamphi.core.kit.packing import Section
from streamphi.core.kit.tables import new, records
from streamphi.core.options import seconds
from streamphi.core.rows.batch import ALL, Rows
from streamphi.core.rows.layout import BLANK_ROW, EVENTS, PASS
from streamphi.core.stage import Setup, Stage
from streamphi.core.unusual.hours import HourTables, next_odd
from streamphi.core.values import Alert, Stored

# Either, without another unusual event, clears the alert. So the few events that a fault throws out
# are one incident, and on a slow stream it stands long enough for a scrape or a person to see it.
CALM_EVENTS, CALM_SECONDS = 10, 300.0
# Empty hours are no chance if they lack this share of ln(1 / false_alarm_rate) visits. It is less
# than 1 because few events are the first of their hour, and few of those come at an empty one.
EVIDENCE = 0.5


class Saved(Stored):
    calm_at: float = math.inf


class Unusual(Stage[HourTables]):
    """Every unusual event is raised, so that each one's id is told. One clearing ends them all."""

    section = "unusual"
    groups = (("unusual", ""),)

    def __init__(self, setup: Setup) -> None:
        settings, self._book, self._model = setup.settings, setup.book, setup.model
        self.active = "unusual" in settings.alerts
        self.tables, self._standing = new(HourTables), setup.book.standing("unusual")
        if self.section in setup.snapshot:
            section = Section(setup.snapshot, self.section, self.version)
            stored = section.tables(HourTables), section.values(Saved).calm_at
            if self.active:  # While it is off, it would miss the changes of codes.
                self.tables, self.due = stored
        head = self._head = records(self.tables.head)[0]
        head.interval, head.warm_up = seconds(settings.false_alarm_interval), settings.warm_up
        head.evidence = EVIDENCE * -math.log(settings.false_alarm_rate)
        self._next_odd = direct(next_odd, self.tables, BLANK_ROW, 0, False)
        self._knows_hours = settings.mode == "predict"

    def values(self) -> Saved:
        return Saved(self.due)

    def take(self, rows: Rows) -> None:
        if rows.kind == PASS:
            self._clear(rows.first.seq - 1, self.due, between=True)
        elif rows.kind == EVENTS:
            timed = self._knows_hours and (rows.count > 1 or rows.first.minute >= 0)
            odd = self._at_odd_hours(rows) if timed else {}
            if odd or rows.expected or self._standing:
                # Nothing happens except while an alert stands.
                starts = [0] * bool(self._standing) + [*(rows.expected or ()), *odd]
                spans = (range(at, min(at + CALM_EVENTS + 1, rows.count)) for at in starts)
                for at in sorted(set[int]().union(*spans)):
                    self._take_event(rows, at, odd.get(at))

    def _at_odd_hours(self, rows: Rows) -> dict[int, str]:
        """By row, the message for each event that came at the wrong hour."""
        odd, at = {}, -1
        while (at := self._next_odd(self.tables, rows.table, at + 1, rows.frozen)) >= 0:
            hours = self._head.first, self._head.last
            odd[at] = _message(rows.symbols[at] or "", rows.at(at, "minute"), *hours)
        return odd

    def _take_event(self, rows: Rows, at: int, wrong_hour: str | None) -> None:
        seq, time, now = rows.first.seq + at, rows.at(at, "time"), rows.at(at, "now")
        if time >= self.due and rows.heard_by == ALL:
            self._clear(seq - 1, self.due, between=True)
        expected = rows.expected.get(at) if rows.expected else None
        if wrong_hour or expected is not None:
            alert = Alert(
                kind="unusual",
                state="raised",
                seq=seq,
                time=now,
                key=rows.keys[at],
                id=rows.id_at(at),
                symbol=rows.symbols[at],
                surprise_bits=rows.at(at, "surprise_bits"),
                expected=expected or {},
                message=wrong_hour,
            )
            self._model.scores["unusual"] += expected is None  # The model counted the others.
            self.due = math.inf if math.isnan(now) else now + CALM_SECONDS
            self._book.add(alert)
        elif self._standing and seq >= self._standing[None][-1].seq + CALM_EVENTS:
            self._clear(seq, None, between=False)

    def _clear(self, seq: int, time: float | None, between: bool) -> None:
        self.due = math.inf
        self._book.add(Alert(kind="unusual", state="cleared", seq=seq, time=time), between=between)


def _message(symbol: str, minute: int, first: int, last: int) -> str:
    """`first` and `last` are the hours of the day between which the symbol doesn't come.

    >>> _message("front door", 270, 23, 6)
    'front door came at 04:30, and does not usually come between 23:00 and 07:00'
    """
    came = f"{symbol} came at {minute // 60 % 24:02}:{minute % 60:02}"
    return f"{came}, and does not usually come between {first:02}:00 and {(last + 1) % 24:02}:00"
