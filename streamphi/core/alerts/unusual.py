"""The alert for an event that the model found unusual."""

import math

from msgspec import Struct

from streamphi.core.observers.observer import Now, Observer, Step, loaded
from streamphi.core.options import ModelSettings
from streamphi.core.values import Alert, Snapshot

# Either, without another unusual event, clears the alert. So the few events that a fault throws out
# are one alert, and on a slow stream it stands long enough for a scrape or a person to see it.
CALM_EVENTS, CALM_SECONDS = 10, 300.0


class Saved(Struct):
    standing: Alert | None = None
    calm_at: float = math.inf


class Unusual(Observer):
    """Every unusual event is raised, so that each one's id is told. One clearing ends them all."""

    section = "observer.unusual"
    needs_every_event = False

    def __init__(self, settings: ModelSettings, snapshot: Snapshot | None) -> None:
        self.active = "unusual" in settings.alerts
        saved = loaded(snapshot if self.active else None, self.section, Saved)
        self.standing, self.due = saved.standing, saved.calm_at

    def saved(self) -> Saved:
        return Saved(self.standing, self.due)

    def event(self, step: Step, now: Now) -> None:
        unusual = step.expected is not None
        if self.standing and now.seq - unusual >= self.standing.seq + CALM_EVENTS:
            self._clear(self.standing.seq + CALM_EVENTS, None, now)
        if unusual:
            self.standing = Alert(
                kind="unusual",
                state="raised",
                seq=now.seq,
                time=now.time,
                key=step.key,
                id=step.id,
                symbol=step.symbol,
                surprise_bits=step.surprise_bits,
                expected=step.expected,
            )
            self.due = math.inf if now.time is None else now.time + CALM_SECONDS
            now.alerts.append(self.standing)

    def rows_wanted(self, count: int, unusual: list[int]) -> list[int]:
        """Nothing happens except while an alert stands."""
        starts = [0] * bool(self.standing) + unusual
        return sorted(
            {at for first in starts for at in range(first, min(first + CALM_EVENTS + 1, count))}
        )

    def time_passed(self, time: float, now: Now) -> None:
        self._clear(now.seq, time, now)

    def _clear(self, seq: int, time: float | None, now: Now) -> None:
        self.standing, self.due = None, math.inf
        now.alerts.append(Alert(kind="unusual", state="cleared", seq=seq, time=time))

    def clock_set(self, seconds: float) -> None:
        self.due += seconds

    def raised(self) -> list[Alert]:
        return [self.standing] if self.standing else []
