"""A stream's recent past, in a few kilobytes however long it runs."""

import struct
from array import array

from msgspec import Struct, field

from streamphi.core.values import Events, Outcome, Stored, Switch

RECENT_EVENTS = 48
RECENT_SWITCHES = 64
CURVE_POINTS = 128

# The rate's window spans at least this long and this many events, so it suits slow streams too.
_RATE_SECONDS = 30.0
_RATE_EVENTS = 20
_POINT = struct.Struct("4d")


class Seen(Struct, omit_defaults=True, gc=False):
    """One recent event."""

    symbol: str | None
    surprise_bits: float
    key: str | None = None
    action: str | None = None
    reward: float | None = None


class CurvePoint(Struct):
    """Mean bits per scored event over the stretch that ends with event `seq`."""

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


class StreamHistory(Stored):
    """The latest events and switches, the rate, and the log loss since this history began.

    The curve's points each cover the same number of events. When there are too many,
    neighbours merge in pairs.

    >>> from streamphi import Event
    >>> history = StreamHistory()
    >>> bits = [1.0, 3.0]
    >>> history.record([Event("a"), Event("b")], Outcome(bits, bits, bits, bits), 0.0)
    >>> [(point.seq, point.log_loss_bits) for point in history.curve(seq=10)]
    [(9, 1.0), (10, 3.0)]
    """

    events: int = 0
    recent: list[Seen] = []
    switches: list[Switch] = []
    width: int = 1  # Events to a point of the curve.
    sums: bytes = b""  # For each finished point, its three sums of bits and its scored events.
    open: list[float] = field(default_factory=lambda: [0.0] * 4)
    marks: list[tuple[float, int]] = []  # The rate's window: (time, events by then).

    def record(self, events: Events, outcome: Outcome, now: float | None = None) -> None:
        """Note what learning `events` gave. `now` is in Unix seconds; a replay has none."""
        latest = zip(events[-RECENT_EVENTS:], outcome.surprise_bits[-RECENT_EVENTS:], strict=True)
        self.recent += [Seen(e.symbol, bits, e.key, e.action, e.reward) for e, bits in latest]
        sums, columns = self.open, (outcome.loss_bits, outcome.active_bits, outcome.baseline_bits)
        for loss, active, baseline in zip(*columns, strict=True):
            if loss is not None:
                sums[:] = sums[0] + loss, sums[1] + active, sums[2] + baseline, sums[3] + 1
            self.events += 1
            if self.events % self.width == 0:
                self._finish_point()
        del self.recent[:-RECENT_EVENTS]
        if outcome.switches:
            self.switches = (self.switches + outcome.switches)[-RECENT_SWITCHES:]
        if now is not None:
            self._mark(now)

    def curve(self, seq: int) -> list[CurvePoint]:
        """The log loss, oldest first, given that the last event recorded was number `seq`."""
        first, points = seq - self.events, [*_POINT.iter_unpack(self.sums)]
        # A point of only a few events would make the curve's end jump about.
        points += [tuple(self.open)] * (self.events % self.width > self.width // 2)
        return [
            CurvePoint(min(first + number * self.width, seq), *(bits / scored for bits in sums))
            for number, (*sums, scored) in enumerate(points, 1)
            if scored
        ]

    def count_all_as_scored(self) -> None:
        """Migrate from format 2, whose points had only their three sums."""
        points = struct.iter_unpack("3d", self.sums)
        self.sums = b"".join(_POINT.pack(*sums, self.width) for sums in points)
        self.open.append(self.events % self.width)

    def rate(self) -> Rate | None:
        """The events of late, or None before a second message has come."""
        if not self.marks:
            return None
        since, before = self.marks[0]
        return Rate(self.events - before, since) if self.events > before else None

    def _finish_point(self) -> None:
        self.sums += _POINT.pack(*self.open)
        self.open[:] = [0.0] * 4
        if len(self.sums) == _POINT.size * CURVE_POINTS:
            sums = array("d", self.sums)
            pairs = (
                sums[i + j] + sums[i + j + 4] for i in range(0, len(sums), 8) for j in range(4)
            )
            self.sums = array("d", pairs).tobytes()
            self.width *= 2

    def _mark(self, now: float) -> None:
        marks = self.marks
        if not marks or (
            now - marks[-1][0] >= _RATE_SECONDS and self.events - marks[-1][1] >= _RATE_EVENTS
        ):
            self.marks = [*marks[-1:], (now, self.events)]
