"""A stream's recent past, in a few kilobytes however long it runs."""

import struct
from array import array

from msgspec import Struct, field

from streamphi.core.values import Event, Events, Outcome, Switch

RECENT_EVENTS = 48
RECENT_SWITCHES = 64
CURVE_POINTS = 128

# The rate's window spans at least this long and this many events, so it suits slow streams too.
_RATE_SECONDS = 30.0
_RATE_EVENTS = 20
_POINT = struct.Struct("3d")


class Seen(Struct, omit_defaults=True, gc=False):
    """One recent event."""

    symbol: str
    surprise_bits: float
    key: str | None = None
    action: str | None = None
    reward: float | None = None


class CurvePoint(Struct):
    """Mean bits per event over the stretch that ends with event `seq`."""

    seq: int
    log_loss_bits: float
    active_bits: float
    baseline_bits: float


class Rate(Struct, array_like=True, gc=False):
    """So many events have come since that time."""

    events: int
    since: float

    def per_second(self, now: float) -> float:
        return self.events / max(now - self.since, 1.0)


class StreamHistory(Struct):
    """The latest events and switches, the rate, and the log loss since this history began.

    The curve's points each cover the same number of events. When there are too many,
    neighbours merge in pairs.

    >>> history = StreamHistory()
    >>> history.record([Event("a"), Event("b")], Outcome([1.0, 3.0], [1.0, 3.0], [2.0, 2.0]), 0.0)
    >>> [(point.seq, point.log_loss_bits) for point in history.curve(seq=10)]
    [(9, 1.0), (10, 3.0)]
    """

    events: int = 0
    recent: list[Seen] = []
    switches: list[Switch] = []
    width: int = 1  # Events to a point of the curve.
    sums: bytes = b""  # Three packed sums for each finished point.
    open: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    marks: list[tuple[float, int]] = []  # The rate's window: (time, events by then).

    def record(self, events: Events, outcome: Outcome, now: float | None = None) -> None:
        """Note what learning `events` gave. `now` is in Unix seconds; a replay has none."""
        if len(events) == 1:
            self._record_one(events[0], outcome)
        else:
            self._record_many(events, outcome)
        del self.recent[:-RECENT_EVENTS]
        if outcome.switches:
            self.switches = (self.switches + outcome.switches)[-RECENT_SWITCHES:]
        if now is not None:
            self._mark(now)

    def _record_one(self, event: Event, outcome: Outcome) -> None:
        """Most messages hold one event, which takes a third of the time this way."""
        bits, sums = outcome.surprise_bits[0], self.open
        self.recent.append(Seen(event.symbol, bits, event.key, event.action, event.reward))
        sums[0] += bits
        sums[1] += outcome.active_bits[0]
        sums[2] += outcome.baseline_bits[0]
        self.events += 1
        if self.events % self.width == 0:
            self._finish_point()

    def _record_many(self, events: Events, outcome: Outcome) -> None:
        surprise, count, start = outcome.surprise_bits, len(events), 0
        latest = zip(events[-RECENT_EVENTS:], surprise[-RECENT_EVENTS:], strict=True)
        self.recent += [Seen(e.symbol, bits, e.key, e.action, e.reward) for e, bits in latest]
        while start < count:
            end = min(count, start + self.width - self.events % self.width)
            for at, bits in enumerate((surprise, outcome.active_bits, outcome.baseline_bits)):
                self.open[at] += sum(bits[start:end])
            self.events += end - start
            start = end
            if self.events % self.width == 0:
                self._finish_point()

    def curve(self, seq: int) -> list[CurvePoint]:
        """The log loss, oldest first, given that the last event recorded was number `seq`."""
        sums, width, first = array("d", self.sums), self.width, seq - self.events
        points = [
            CurvePoint(first + (i // 3 + 1) * width, *(bits / width for bits in sums[i : i + 3]))
            for i in range(0, len(sums), 3)
        ]
        # A point of only a few events would make the curve's end jump about.
        if (rest := self.events % width) > width // 2:
            points.append(CurvePoint(seq, *(bits / rest for bits in self.open)))
        return points

    def rate(self) -> Rate | None:
        """The events of late, or None before a second message has come."""
        if not self.marks:
            return None
        since, before = self.marks[0]
        return Rate(self.events - before, since) if self.events > before else None

    def _finish_point(self) -> None:
        self.sums += _POINT.pack(*self.open)
        self.open = [0.0, 0.0, 0.0]
        if len(self.sums) == _POINT.size * CURVE_POINTS:
            sums = array("d", self.sums)
            pairs = (
                sums[i + j] + sums[i + j + 3] for i in range(0, len(sums), 6) for j in range(3)
            )
            self.sums = array("d", pairs).tobytes()
            self.width *= 2

    def _mark(self, now: float) -> None:
        marks = self.marks
        if not marks or (
            now - marks[-1][0] >= _RATE_SECONDS and self.events - marks[-1][1] >= _RATE_EVENTS
        ):
            self.marks = [*marks[-1:], (now, self.events)]
