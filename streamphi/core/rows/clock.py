"""A stream's time, as told by its events. The core reads no clock of its own.

Arrival times are trusted. A producer's times are not, since one of them may be wrong:

- While they keep step with the arrivals, one that doesn't is replaced by what its arrival says.
- Otherwise only their order can tell. An event from the past counts as happening now, and an
  unusually long gap is in doubt until the next event shows whether it passed.
- Either way, `LASTING` times in a row that agree with each other set the clock. No time passes.
- A key that begins in the past runs on its own time for as long as no other event comes between.
  That is how a file reads whose cases follow one another.
"""

from collections.abc import Container

from msgspec import Struct

from streamphi.core.values import Event

EARLIEST, LATEST = -6.2e10, 2.5e11  # The calendar ends just beyond these.
LASTING = 5  # Strays seldom come so many in a row, and few events are mistimed meanwhile.
SLACK_SECONDS = 5.0  # What the network may add to an event's journey.
STEADY_SECONDS = 6 * SLACK_SECONDS  # History that is sent quickly can't keep step for so long.
LONG_GAP = 8  # Times the mean gap. Of gaps at random, 1 in 3,000 is longer.
MEAN_OF = 64  # Gaps. Enough that a burst doesn't make every pause a long one.
WILD_SECONDS = 5 * 365 * 86_400.0  # No stream pauses for so long, but clocks do reset to 1970.


class Timing(Struct, gc=False):
    """What the clock makes of an event."""

    now: float  # The stream's time at the event.
    stamp: float  # The event's own time, or `now` if that can't be right.
    jump: float = 0.0  # The clock was set by this much, before going on to `now`.
    in_doubt: bool = False  # `stamp` ends a long gap, which the clock has yet to follow.
    apart: bool = False  # The event's key is at `stamp`, behind the stream.


class Dissent(Struct):
    """The latest of the values in a row that disagree with the clock and agree with each other."""

    value: float = 0.0
    count: int = 0

    def lasts(self, value: float, tolerance: float) -> bool:
        agrees = self.count and abs(value - self.value) <= tolerance
        self.value, self.count = value, self.count + 1 if agrees else 1
        return self.count >= LASTING


class EventClock(Struct):
    """`now` is in the producers' time where the stream uses that, and else in arrival time."""

    now: float | None = None
    offset: float = 0.0  # The producers' time less the arrival time.
    has_arrivals: bool = False
    interrupted: bool = False
    highest: float | None = None  # Of `now`, since listening began. Time passes only beyond it.
    listened: float = 0.0  # Seconds that have passed while someone was listening.

    believed: float | None = None  # The latest event's time that was believed.
    given: float | None = None  # The last event's time, believed or not.
    mean_gap: float = 0.0
    gaps: int = 0
    doubted: float | None = None  # The end of a long gap that no other event has vouched for.
    left: float | None = None  # Where the clock stood before it was set back,
    set_back: float = 0.0  # and by how much.
    apart: str | None = None  # The key that runs on its own time.
    times: Dissent | None = None

    anchor: tuple[float, float] | None = None  # An offset, and the arrival that first showed it.
    steady: bool = False  # Whether the anchor has held for `STEADY_SECONDS`.
    misses: int = 0  # Times in a row that were off the anchor.
    offsets: Dissent | None = None

    @property
    def known(self) -> float | None:
        """The present time, unless nobody was listening lately."""
        return None if self.interrupted else self.now

    def read(self, event: Event, by_event: bool, open_keys: Container[str]) -> Timing | None:
        """Judge when an event happened, or give None if that isn't known. Then call `move`."""
        time, arrival = event.time, event.arrival
        trusts_producer = by_event or (arrival is None and not self.has_arrivals)
        if not by_event and time is not None and time == arrival:  # As in a file's row.
            arrival, trusts_producer, self.has_arrivals = None, True, True
        apart, self.apart = self.apart, None
        if time is None or not trusts_producer or not EARLIEST < time < LATEST:
            return None if arrival is None else self._by_arrival(arrival, by_event)
        repeated, self.given = time == self.given, time
        if arrival is not None:
            self.has_arrivals = True
            if timing := self._against_arrival(time, arrival, repeated):
                return timing
        elif self.now == self.believed and self.now and 0 <= time - self.now <= SLACK_SECONDS:
            return self._follow(time, None)  # The commonest case, without the checks below.
        goes_on = apart is not None and apart == event.key
        if goes_on or (event.key is not None and event.key not in open_keys):
            self.apart = event.key
        timing = self._against_order(time, arrival, votes=not (repeated or goes_on))
        if not timing.apart:
            self.apart = None
        return timing

    def _by_arrival(self, arrival: float, by_event: bool) -> Timing | None:
        now, jump = arrival + self.offset, 0.0
        if not EARLIEST < now < LATEST:
            return None
        if self.now is not None and not self.interrupted:
            was_producers = not (self.has_arrivals or by_event) and self.given is not None
            if was_producers or now < self.now - SLACK_SECONDS:
                jump = now - self.now
        self.has_arrivals = True
        if not by_event or self.believed is None:
            self.believed = now
        return Timing(now, now, jump)

    def _against_arrival(self, time: float, arrival: float, repeated: bool) -> Timing | None:
        """None unless the producer's times have been keeping step with the arrivals."""
        offset = time - arrival
        if self.anchor and abs(offset - self.anchor[0]) <= SLACK_SECONDS:
            self.misses, self.offsets = 0, None
            self.steady = self.steady or arrival - self.anchor[1] >= STEADY_SECONDS
            late = self.believed is not None and 0 < self.believed - time <= 2 * SLACK_SECONDS
            return self._follow(time, arrival) if self.steady and not late else None
        expected = arrival + self.offset
        if not repeated:
            self.misses += 1
            self.offsets = self.offsets or Dissent()
            if self.offsets.lasts(offset, SLACK_SECONDS) and self.steady:
                self.anchor, self.misses, self.offsets = (offset, arrival), 0, None
                return self._set(time, arrival, expected)
            # Strays may precede a lasting jump, so it gets room to show itself.
            if self.anchor is None or self.misses >= 2 * LASTING:
                self.anchor, self.misses, self.steady = (offset, arrival), 0, False
        return Timing(expected, expected) if self.steady and EARLIEST < expected < LATEST else None

    def _against_order(self, time: float, arrival: float | None, votes: bool) -> Timing:
        if self.believed is None or self.now is None:
            return self._follow(time, arrival)
        now = max(self.now, self.believed)
        if arrival is not None:
            now = min(max(now, arrival + self.offset), LATEST)
        wild = abs(time - now) > WILD_SECONDS
        if wild and 0 <= time - self.believed < WILD_SECONDS:  # The arrivals had run far ahead.
            return self._set(time, arrival, now)
        if wild or time < self.believed:
            self.times = self.times or Dissent()
            if votes and self.times.lasts(time, abs(time - now) / 2):
                self.left, self.set_back = now if time < now else None, now - time
                return self._set(time, arrival, now)
            if wild:
                return Timing(now, now)
            return Timing(now, time, apart=self.apart is not None and not self.interrupted)
        long = max(LONG_GAP * self.mean_gap, SLACK_SECONDS)
        if time - now <= long or self.interrupted or self.gaps < LASTING:
            return self._follow(time, arrival)
        left = self.left
        if left is not None and now < left and left - long <= time <= now + self.set_back + long:
            self.left = None  # Those were only late, and the stream goes on where it was.
            return self._set(time, arrival, now)
        if self.doubted is not None and self.vouches(time):
            return self._follow(time, arrival)
        self.doubted = time
        return Timing(now, time, in_doubt=True)

    def vouches(self, time: float) -> bool:
        """Whether this next time leaves the gap in doubt standing, by not coming back from it."""
        assert self.doubted is not None and self.now is not None
        return abs(time - self.now) >= (self.doubted - self.now) / 2

    def believe(self, time: float, arrival: float | None) -> None:
        if self.believed is not None and time > self.believed and not self.interrupted:
            self.gaps = gaps = self.gaps + 1
            step = time - self.believed - self.mean_gap
            self.mean_gap += step / (gaps if gaps < MEAN_OF else MEAN_OF)
        self.believed, self.doubted, self.times = time, None, None
        if arrival is not None:
            self.offset = time - arrival

    def _follow(self, time: float, arrival: float | None) -> Timing:
        self.believe(time, arrival)
        return Timing(time, time)

    def _set(self, time: float, arrival: float | None, instead_of: float) -> Timing:
        self.believed = None
        self.believe(time, arrival)
        return Timing(time, time, jump=time - instead_of)

    def shift(self, seconds: float) -> None:
        if self.now is not None and self.highest is not None:
            self.now, self.highest = self.now + seconds, self.highest + seconds

    def runs_on(self, timing: Timing | None, until_listened: float) -> bool:
        """Move to this timing if that is all there is to it, and `listened` stays below a limit."""
        if timing is None or self.interrupted or self.highest is None:
            return timing is None and self.interrupted
        now, passing = timing.now, timing.now - self.highest
        if timing.jump or timing.in_doubt or timing.apart or passing < 0:
            return False
        if self.listened + passing >= until_listened:
            return False
        self.now, self.highest, self.listened = now, now, self.listened + passing
        return True

    def move(self, now: float) -> bool:
        """Go to `now`. Says whether that ends an interruption, or starts the clock."""
        self.now = now
        if self.believed is None:
            self.believed = now
        if self.interrupted or self.highest is None:
            self.highest, self.interrupted = now, False
            return True
        if now > self.highest:
            self.listened, self.highest = self.listened + (now - self.highest), now
        return False
