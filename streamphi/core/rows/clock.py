"""A stream's time, as told by its events. The core reads no clock of its own.

Arrival times are trusted. A producer's times are not, since one of them may be wrong:

- While they keep step with the arrivals, one that doesn't is replaced by what its arrival says.
- Otherwise only their order can tell. An event from the past counts as happening now, and an
  unusually long gap is in doubt until the next event shows whether it passed.
- Either way, `LASTING` times in a row that agree with each other set the clock. No time passes.
- A key that begins in the past runs on its own time for as long as no other event comes between.
  That is how a file reads whose cases follow one another.

All times here are Unix seconds, and NaN is a time that isn't known.
"""

from math import isnan, nan
from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, Item, helper, shared
from streamphi.core.kit.tables import Table, layout

EARLIEST, LATEST = -6.2e10, 2.5e11  # The calendar ends just beyond these.
LASTING = 5  # Strays seldom come so many in a row, and few events are mistimed meanwhile.
SLACK_SECONDS = 5.0  # What the network may add to an event's journey.
STEADY_SECONDS = 6 * SLACK_SECONDS  # History that is sent quickly can't keep step for so long.
LONG_GAP = 8  # Times the mean gap. Of gaps at random, 1 in 3,000 is longer.
MEAN_OF = 64  # Gaps. Enough that a burst doesn't make every pause a long one.
WILD_SECONDS = 5 * 365 * 86_400.0  # No stream pauses for so long, but clocks do reset to 1970.

CLOCK = layout(
    by_event="<i8",  # Whether the settings ask for the producers' times.
    now="<f8",  # In the producers' time where the stream uses that, and else in arrival time.
    origin="<f8",  # By how much the clock has been set, in all.
    offset="<f8",  # The producers' time less the arrival time.
    has_arrivals="<i8",
    interrupted="<i8",
    highest="<f8",  # Of `now`, since listening began. Time passes only beyond it.
    listened="<f8",  # Seconds that have passed while someone was listening.
    # The order of the producers' times:
    believed="<f8",  # The latest event's time that was believed.
    given="<f8",  # The last event's time, believed or not.
    mean_gap="<f8",
    gaps="<i8",
    doubted="<f8",  # The end of a long gap that no other event has vouched for.
    left="<f8",  # Where the clock stood before it was set back,
    set_back="<f8",  # and by how much.
    apart="<i8",  # The slot of the key that runs on its own time: 0 for none, BLANK once it ended.
    odd_time="<f8",  # The latest of the times in a row that agree, but not with the clock,
    odd_times="<i8",  # and how many they are.
    # How those times keep step with the arrivals:
    anchor="<f8",  # An offset,
    anchored_at="<f8",  # and the arrival that first showed it.
    steady="<i8",  # Whether the anchor has held for `STEADY_SECONDS`.
    misses="<i8",  # Times in a row that were off the anchor.
    odd_offset="<f8",
    odd_offsets="<i8",
)
TIMING = layout(  # What the clock makes of an event.
    now="<f8",  # The stream's time at the event.
    stamp="<f8",  # The event's own time, or `now` if that can't be right.
    jump="<f8",  # The clock is to be set by this much, before it goes on to `now`.
    in_doubt="<i8",  # `stamp` ends a long gap, which the clock has yet to follow.
    apart="<i8",  # The event's key is at `stamp`, behind the stream.
)
_UNKNOWN = dict.fromkeys(("now", "highest", "believed", "given", "doubted", "left", "anchor"), nan)


class ClockTables(NamedTuple):
    clock: Annotated[Array, Table(CLOCK, blank=_UNKNOWN)]
    before: Annotated[Array, Table(CLOCK, stored=False)]  # To take a judgement back.
    timing: Annotated[Array, Table(TIMING, stored=False)]


@helper
def judge(c: Item, t: Item, time: float, arrival: float, new_key: bool) -> None:
    """Work out an event's timing `t`. If a key runs apart, the event must be that key's."""
    trusts_producer = c.by_event or (isnan(arrival) and not c.has_arrivals)
    if not c.by_event and time == arrival:  # As in a file's row.
        arrival, trusts_producer, c.has_arrivals = nan, True, 1
    t.now = t.stamp = nan
    t.jump, t.in_doubt, t.apart = 0.0, 0, 0
    if not (trusts_producer and EARLIEST < time < LATEST):
        _by_arrival(c, t, arrival)
        return
    repeated, c.given = time == c.given, time
    if not isnan(arrival):
        c.has_arrivals = 1
        _against_arrival(c, t, time, arrival, repeated)
    elif c.now == c.believed and c.now != 0 and 0 <= time - c.now <= SLACK_SECONDS:
        _follow(c, t, time, arrival)
    if isnan(t.now):
        votes = not (repeated or c.apart != 0)
        _against_order(c, t, time, arrival, votes, new_key or c.apart != 0)


@helper
def _by_arrival(c: Item, t: Item, arrival: float) -> None:
    now = arrival + c.offset
    if not EARLIEST < now < LATEST:
        return
    if not (isnan(c.now) or c.interrupted):
        was_producers = not (c.has_arrivals or c.by_event or isnan(c.given))
        if was_producers or now < c.now - SLACK_SECONDS:
            t.jump = now - c.now
    c.has_arrivals = 1
    if not c.by_event or isnan(c.believed):
        c.believed = now
    t.now = t.stamp = now


@helper
def _against_arrival(c: Item, t: Item, time: float, arrival: float, repeated: bool) -> None:
    """Leaves the timing unknown, unless the producer's times have kept step with the arrivals."""
    offset, expected = time - arrival, arrival + c.offset
    if abs(offset - c.anchor) <= SLACK_SECONDS:
        c.misses = c.odd_offsets = 0
        c.steady |= arrival - c.anchored_at >= STEADY_SECONDS
        if c.steady and not 0 < c.believed - time <= 2 * SLACK_SECONDS:
            _follow(c, t, time, arrival)
        return
    if not repeated:
        c.misses += 1
        c.odd_offsets = 1 + c.odd_offsets * (abs(offset - c.odd_offset) <= SLACK_SECONDS)
        c.odd_offset = offset
        if c.odd_offsets >= LASTING and c.steady:
            c.anchor, c.anchored_at = offset, arrival
            c.misses = c.odd_offsets = 0
            _set(c, t, time, arrival, expected)
            return
        # Strays may precede a lasting jump, so it gets room to show itself.
        if isnan(c.anchor) or c.misses >= 2 * LASTING:
            c.anchor, c.anchored_at = offset, arrival
            c.misses = c.steady = 0
    if c.steady and EARLIEST < expected < LATEST:
        t.now = t.stamp = expected


@helper
def _against_order(
    c: Item, t: Item, time: float, arrival: float, votes: bool, may_be_apart: bool
) -> None:
    if isnan(c.believed) or isnan(c.now):
        _follow(c, t, time, arrival)
        return
    now = max(c.now, c.believed)
    if not isnan(arrival):
        now = min(max(now, arrival + c.offset), LATEST)
    wild, long = abs(time - now) > WILD_SECONDS, max(LONG_GAP * c.mean_gap, SLACK_SECONDS)
    t.now, t.stamp = now, now if wild else time
    if wild and 0 <= time - c.believed < WILD_SECONDS:  # The arrivals had run far ahead.
        _set(c, t, time, arrival, now)
    elif wild or time < c.believed:
        if votes:
            c.odd_times = 1 + c.odd_times * (abs(time - c.odd_time) <= abs(time - now) / 2)
            c.odd_time = time
        if votes and c.odd_times >= LASTING:
            c.left, c.set_back = now if time < now else nan, now - time
            _set(c, t, time, arrival, now)
        else:
            t.apart = may_be_apart and not (wild or c.interrupted != 0)
    elif time - now <= long or c.interrupted or c.gaps < LASTING:
        _follow(c, t, time, arrival)
    elif now < c.left and c.left - long <= time <= now + c.set_back + long:
        c.left = nan  # Those were only late, and the stream goes on where it was.
        _set(c, t, time, arrival, now)
    elif vouches(c, time):
        _follow(c, t, time, arrival)
    else:
        c.doubted, t.in_doubt = time, 1


@helper
def _follow(c: Item, t: Item, time: float, arrival: float) -> None:
    believe(c, time, arrival)
    t.now = t.stamp = time


@helper
def _set(c: Item, t: Item, time: float, arrival: float, instead_of: float) -> None:
    c.believed, t.jump = nan, time - instead_of
    _follow(c, t, time, arrival)


@shared
def vouches(c: Item, time: float) -> bool:
    """Whether this next time leaves a gap in doubt standing, by not coming back from it."""
    return bool(abs(time - c.now) >= (c.doubted - c.now) / 2)


@shared
def believe(c: Item, time: float, arrival: float) -> None:
    if time > c.believed and not c.interrupted:
        c.gaps += 1
        c.mean_gap += (time - c.believed - c.mean_gap) / min(c.gaps, MEAN_OF)
    c.believed, c.doubted, c.odd_times = time, nan, 0
    if not isnan(arrival):
        c.offset = time - arrival


@shared
def move(c: Item, now: float) -> bool:
    """Go to `now`. Says whether that ends an interruption, or starts the clock."""
    c.now = now
    if isnan(c.believed):
        c.believed = now
    if c.interrupted or isnan(c.highest):
        c.highest, c.interrupted = now, 0
        return True
    if now > c.highest:
        c.listened += now - c.highest
        c.highest = now
    return False


@shared
def known(c: Item) -> float:
    """The present time, or NaN if nobody was listening lately."""
    return nan if c.interrupted else float(c.now)
