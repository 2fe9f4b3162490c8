"""The alert for an event that the model found unusual."""

import math

from streamphi.core.rows.batch import ALL, Rows
from streamphi.core.rows.layout import EVENTS, PASS
from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Alert, Stored

# Either, without another unusual event, clears the alert. So the few events that a fault throws out
# are one incident, and on a slow stream it stands long enough for a scrape or a person to see it.
CALM_EVENTS, CALM_SECONDS = 10, 300.0


class Saved(Stored):
    calm_at: float = math.inf


class Unusual(Stage[tuple[()]]):
    """Every unusual event is raised, so that each one's id is told. One clearing ends them all."""

    section = "unusual"
    groups = (("unusual", ""),)

    def __init__(self, setup: Setup) -> None:
        saved = self.stored_values(setup.snapshot, Saved)
        self.active = "unusual" in setup.settings.alerts
        self._book, self._standing = setup.book, setup.book.standing("unusual")
        self.due = saved.calm_at if self.active else math.inf

    def values(self) -> Saved:
        return Saved(self.due)

    def take(self, rows: Rows) -> None:
        if rows.kind == PASS:
            self._clear(rows.first.seq - 1, rows.first.time, between=True)
        elif (rows.expected or self._standing) and rows.kind == EVENTS:
            # Nothing happens except while an alert stands.
            starts = [0] * bool(self._standing) + [*(rows.expected or ())]
            spans = (range(at, min(at + CALM_EVENTS + 1, rows.count)) for at in starts)
            for at in sorted(set[int]().union(*spans)):
                self._take_event(rows, at)

    def _take_event(self, rows: Rows, at: int) -> None:
        seq, time, now = rows.first.seq + at, rows.at(at, "time"), rows.at(at, "now")
        if time >= self.due and rows.heard_by == ALL:
            self._clear(seq - 1, time, between=True)
        if rows.expected and at in rows.expected:
            alert = Alert(
                kind="unusual",
                state="raised",
                seq=seq,
                time=now,
                key=rows.keys[at],
                id=rows.id_at(at),
                symbol=rows.symbols[at],
                surprise_bits=rows.at(at, "surprise_bits"),
                expected=rows.expected[at],
            )
            self.due = math.inf if math.isnan(now) else now + CALM_SECONDS
            self._book.add(alert)
        elif self._standing and seq >= self._standing[None][-1].seq + CALM_EVENTS:
            self._clear(seq, None, between=False)

    def _clear(self, seq: int, time: float | None, between: bool) -> None:
        self.due = math.inf
        self._book.add(Alert(kind="unusual", state="cleared", seq=seq, time=time), between=between)
