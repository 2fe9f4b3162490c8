"""A stream's mutes: periods in which some of its alerts are not published.

A period is met by the wall clock or by the stream's own, which is `offset` seconds ahead of it.
An alert that still stands when its mute ends is published then, so a mute hides no lasting fault.
A fault that becomes the new normal stands no longer, so its `new_normal` alert stands in its place.
"""

import math
from collections.abc import Iterable

from msgspec import field
from msgspec.structs import replace

from streamphi.core.values import Alert, Stored

MOST_MUTES = 1000  # Years of weekends and holidays, planned ahead.
_MEMORY_SECONDS = 90 * 86_400  # A silence that began before a mute is judged only when it ends.
MOST_NEWS = 100  # Held `new_normal` alerts. Any further ones are only in the history.
_MUTE_BYTES, _HELD_BYTES, _NEWS_BYTES = 400, 100, 800


class Mute(Stored, kw_only=True):
    """A period, and which alerts it holds back. Without `kind` or `key` it holds back any."""

    mute_id: str = ""
    start: float = field(name="from")
    until: float
    kind: str | None = None
    key: str | None = None
    note: str | None = None
    excuses: bool = False  # Whether the period teaches nothing about silence or rates.

    def matches(self, alert: Alert) -> bool:
        return self.kind in (None, alert.kind) and self.key in (None, alert.key)

    def end(self, now: float, offset: float) -> float | None:
        """When it ends by the wall clock, or None unless it is in force."""
        ends = (self.until - by for by in (0.0, offset) if self.start <= now + by < self.until)
        return max(ends, default=None)


class Mutes(Stored):
    """The mutes, and the standing alerts that they hold back.

    >>> mutes = Mutes()
    >>> mutes.add(Mute(start=10, until=20, kind="silence"), now=0)
    >>> alert = Alert(kind="silence", state="raised", seq=1, alert_id="1-a")
    >>> mutes.hold(alert, now=15, offset=0, stands=True), mutes.due
    (True, 20.0)
    >>> mutes.any_ended(now=20, offset=0), mutes.release([alert], now=20, offset=0) == [alert]
    (True, True)
    """

    made: int = 0
    all: dict[str, Mute] = {}
    held: dict[str, None] = {}  # Alerts' ids.
    holding: dict[str, float] = {}  # The mutes that hold them, with their ends by the wall clock.
    news: list[Alert] = []  # The held `new_normal` alerts, of which the learner knows nothing.

    def add(self, mute: Mute, now: float) -> None:
        """Raises ValueError if there are too many."""
        full = len(self.all) >= MOST_MUTES
        oldest = now if full else now - _MEMORY_SECONDS
        kept = {name: m for name, m in self.all.items() if m.until > oldest or name in self.holding}
        if len(kept) >= MOST_MUTES:
            raise ValueError(f"a stream keeps {MOST_MUTES:,} mutes at most")
        self.made += 1
        name = str(self.made)
        self.all = kept | {name: replace(mute, mute_id=name)}

    def remove(self, mute_id: str, now: float) -> None:
        """The part of its period that is over stays excused. Raises ValueError if it is unknown."""
        if (mute := self.all.pop(mute_id, None)) is None:
            raise ValueError("the stream has no mute with that mute_id")
        if mute.start < now < mute.until:
            self.all[mute_id] = replace(mute, until=now)

    def listed(self, now: float) -> list[Mute]:
        """Those that are in force or still to come, the earliest first."""
        left = (m for name, m in self.all.items() if m.until > now or name in self.holding)
        return sorted(left, key=lambda mute: mute.start)

    def excused(self) -> list[tuple[float, float]]:
        return [(mute.start, mute.until) for mute in self.all.values() if mute.excuses]

    def hold(self, alert: Alert, now: float, offset: float, *, stands: bool) -> bool:
        """Says whether a raised alert is muted. If it `stands`, it is kept for `release`.

        A backlog may bring an alert after the period in which it fell due, and that is muted too.
        """
        if not self.all:
            return False
        then = now if alert.time is None else alert.time
        return self._hold(alert, now, offset, stands) or self._hold(alert, then, 0.0, stands)

    def _hold(self, alert: Alert, now: float, offset: float, stands: bool) -> bool:
        for mute in self.all.values():
            if mute.matches(alert) and (end := mute.end(now, offset)) is not None:
                if stands:
                    self.held[alert.alert_id or ""] = None
                    self.holding[mute.mute_id] = end
                return True
        return False

    def clear(self, alert_ids: list[str]) -> list[str]:
        """Forget these alerts, and give those of them that had been published."""
        published = [each for each in alert_ids if each not in self.held]
        for each in alert_ids:
            self.held.pop(each, None)
        if not self.held:
            self.holding.clear()
        return published

    @property
    def due(self) -> float:
        return min(self.holding.values(), default=math.inf)

    def any_ended(self, now: float, offset: float) -> bool:
        """Whether a mute that holds an alert is no longer in force."""
        for name in self.holding:
            if name not in self.all or (end := self.all[name].end(now, offset)) is None:
                return True
            self.holding[name] = end
        return False

    def release(self, standing: Iterable[Alert], now: float, offset: float) -> list[Alert]:
        """Give up the held alerts that no mute covers any longer."""
        held, self.held, self.holding = self.held, {}, {}
        mine = (alert for alert in (*standing, *self.news) if alert.alert_id in held)
        return [alert for alert in mine if not self._hold(alert, now, offset, True)]

    @property
    def memory_bytes(self) -> int:
        held_bytes = _HELD_BYTES * len(self.held) + _NEWS_BYTES * len(self.news)
        return _MUTE_BYTES * len(self.all) + held_bytes
