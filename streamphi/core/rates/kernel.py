"""Finds floods and drops, of each symbol and of the whole stream.

Each series has two leaky buckets, which are Page's CUSUM test for a rate. Events fill the flood's
bucket, and it leaks at twice the hour's highest usual rate. Time fills the drop's bucket, at half
the lowest usual rate, and events empty it. So a great change is found soon and a lesser one later.

Real events come in bursts. A bucket's limit therefore lies above the fullest that it has been.
"""

import math
from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout
from streamphi.core.kit.tables import SYMBOL, Table
from streamphi.core.rates.weeks import (
    DAY_HOURS,
    HOUR,
    NONE,
    WEEK_HOURS,
    grade_of,
    learn_hour,
    set_range,
)
from streamphi.core.rows.excused import excused_seconds, is_excused
from streamphi.core.rows.layout import NO_SYMBOL, WEEK_MINUTES

STREAM = NO_SYMBOL  # The series of all events. The others go by their symbols' codes.
FAR = 2.0  # Times the usual rate, or that part of it. A lesser change fills no bucket.
LEAST_LEAK = 6 / HOUR  # Events a second. Anything slower is no flood, however rare the symbol.
LEAST_DEPTH = 20.0  # Events. Chance alone fills a bucket so far once in many millions of events.
DEPTH_SECONDS = 120.0  # Of usual traffic, so that a busy stream's hiccup is no alert.
LONG_GAPS = 3  # More than so many make a drop. A single one is for `silence` or `overdue` to judge.
CLOSE, CLUMP_EVENTS = 0.05, 200.0  # Of the usual gap, within a clump; and the events remembered.
MARGIN = 1.5  # Times the depth, or the bucket's peak if that is more.
BORROWED = 0.5  # Of the highest peak of any symbol, for a symbol that has too few events to tell.
FEW_EVENTS = 200
PEAK_INTERVALS = 4.0  # A peak's half-life.
CAUTION = 1.15  # Each alert that is owed makes every limit so many times higher.
FIRST_DAY = 2.0  # So does not having heard this hour of the day, until a day has passed.
CALM_SECONDS, CALM_EVENTS = 300.0, 5.0  # A flood is over when it has missed both.
STOPPED_SECONDS = 3 * HOUR  # A drop is over when nothing comes for so long: that is an absence.
FIRST_LOOK, FIRST_ALERT = 60.0, 240.0  # Seconds of listening.
LEAST_HEARD = 600.0  # Seconds, of an hour that is learnt.
EPOCH_MINUTE = 3 * 24 * 60  # Unix time began on a Thursday.
WIDEST_ZONE = 14 * 60  # Minutes from UTC.
DONE, DUE, CHANGED = range(3)  # Why `follow` stopped.
CALM, FULL, STANDING, OVER = range(4)  # A bucket's states. The caller moves FULL and OVER on.

HEAD = layout(
    interval="<f8",
    warm_up="<i8",
    now="<f8",  # NaN while nobody is listening.
    zone="<f8",  # The seconds from UTC to local time.
    hour="<i8",  # Local hours since the Monday before 1970.
    heard=("<f4", WEEK_HOURS),  # The seconds that taught something, when each hour last passed,
    heard_now="<f8",  # and in the present hour.
    listened="<f8",  # All such seconds.
    look="<i8",  # Goes up when the usual rates are to be looked up again.
    next_look="<f8",  # Of `listened`. Until an hour has been learnt, they are the rates so far.
    events="<i8",
    owed="<f8",  # Each alert adds one, and each interval takes one away.
    caution="<f8",
    peak="<f8",  # The highest of any symbol's flood.
    row="<i8",  # Where `follow` stopped.
)
SERIES = layout(
    usual=("u1", WEEK_HOURS),
    shift=("i1", WEEK_HOURS),
    latest="u1",  # The hour of the week that was learnt last.
    shifted="i1",  # By how much a lasting change has moved this hour's usual grade.
    hour="<i4",
    look="<i8",
    count="<f8",  # In that hour.
    events="<f8",
    time="<f8",  # Of its last event.
    clumped="<f4",  # The share of recent events that came right after the one before.
    low="<f4",
    middle="<f4",
    high="<f4",
)
BUCKET = layout(
    level="<f8",
    depth="<f4",
    fullest="<f4",  # Since it was last empty, as a share of the depth.
    peak="<f4",  # The fullest of earlier times. It fades.
    state="<i4",
    began="<f8",  # When it was last empty,
    count="<i8",  # the series' events since,
    usual="<f8",  # how many would have been usual,
    events="<i8",  # and the stream's events before.
    leak="<f8",  # Of a standing flood.
    until="<f8",  # When a standing bucket is calm again, unless more events come.
    incident="<i8",  # The caller's number for what a standing bucket is part of.
)


class RateTables(NamedTuple):
    head: Annotated[Array, Table(HEAD, blank={"now": math.nan, "next_look": FIRST_LOOK})]
    series: Annotated[Array, Table(SERIES, by=SYMBOL, blank={"time": math.nan})]
    floods: Annotated[Array, Table(BUCKET, by=SYMBOL)]
    drops: Annotated[Array, Table(BUCKET, by=SYMBOL)]


@helper
def _hour_of(head: Item, time: float) -> int:
    local: float = time + head.zone + 60.0 * EPOCH_MINUTE
    return math.floor(local / HOUR)


@helper
def _turn_hour(head: Item, row: Item, gap: float, excused: Array) -> None:
    """Go on to the row's hour. `gap` is the time before the row in which someone listened."""
    time = row.now + row.origin
    minutes = row.minute - math.floor(time / 60) - EPOCH_MINUTE
    minutes = (minutes + WIDEST_ZONE) % WEEK_MINUTES - WIDEST_ZONE
    if minutes % 15 == 0 and minutes <= WIDEST_ZONE:  # Else the event came late.
        head.zone = 60.0 * minutes
    hour = _hour_of(head, time)
    for at in range(max(min(head.hour, hour), hour - WEEK_HOURS), hour + 1):
        began = at * HOUR - head.zone - 60.0 * EPOCH_MINUTE
        start, end = max(began, time - gap), min(began + HOUR, time)
        heard = end - start - excused_seconds(excused, start, end) if end > start else 0.0
        head.listened += heard
        head.heard[at % WEEK_HOURS] = heard = heard + head.heard_now * (at == head.hour)
        if at == hour:
            head.heard_now = heard
    passed = max(hour - head.hour, 0) * HOUR / head.interval
    head.owed = max(head.owed - passed, 0.0)
    head.caution = CAUTION**head.owed
    head.peak *= 0.5 ** (passed / PEAK_INTERVALS)
    head.hour = hour
    head.look += 1


@helper
def _look(head: Item, series: Item, flood: Item, drop: Item) -> None:
    """Learn the hours since the series' last event, and look up what is usual now."""
    if series.hour != head.hour:
        for at in range(max(series.hour, head.hour - WEEK_HOURS + 1), head.hour):
            hour, count = at % WEEK_HOURS, series.count * (at == series.hour)
            as_ever = not (count or series.shift[hour]) and series.usual[hour] == NONE
            if head.heard[hour] >= LEAST_HEARD and not as_ever:
                grade = grade_of(count * HOUR / head.heard[hour]) if count else NONE
                learn_hour(series, hour, grade)
        if flood.peak or drop.peak:
            passed = max(head.hour - series.hour, 0) * HOUR / head.interval
            fading = 0.5 ** (passed / PEAK_INTERVALS)
            flood.peak *= fading
            drop.peak *= fading
        series.hour, series.count = head.hour, 0.0
    series.look = head.look
    if series.usual[series.latest]:
        set_range(series, head.hour, head.listened / HOUR)
    elif head.heard_now >= FIRST_LOOK and flood.state == drop.state == CALM:
        series.low = series.middle = series.high = series.count / head.heard_now
    # What one hour has over its neighbours may all come at once, as a nightly job does.
    at_once = (series.high - FAR * series.low) * HOUR
    flood.depth = LEAST_DEPTH + max(series.high * DEPTH_SECONDS, at_once)
    # Events that come in clumps leave longer gaps by chance.
    clump = 1 / max(1 - series.clumped, 1 / CLUMP_EVENTS)
    drop.depth = clump * LEAST_DEPTH / 2 + series.low * DEPTH_SECONDS


@helper
def _empty(head: Item, bucket: Item, now: float, learns: bool) -> None:
    if learns:
        bucket.peak = max(bucket.peak, bucket.fullest)
    bucket.level = bucket.fullest = bucket.usual = 0.0
    bucket.count = 0
    bucket.began, bucket.events = now, head.events


@helper
def _fill(head: Item, bucket: Item, level: float, peak: float, judges: bool) -> None:
    bucket.level = level
    bucket.count += 1
    bucket.fullest = max(bucket.fullest, level / bucket.depth)
    least = FIRST_DAY if head.listened < DAY_HOURS * HOUR else 1.0
    if judges and level > bucket.depth * MARGIN * max(peak, least) * head.caution:
        bucket.state = FULL


@helper
def _count(t: RateTables, code: int, now: float, gap: float, learns: bool, judges: bool) -> bool:
    """Take in an event of one series. Says whether the caller has a bucket to move on."""
    head, series, flood, drop = t.head[0], t.series[code], t.floods[code], t.drops[code]
    if series.look != head.look:
        _look(head, series, flood, drop)
    series.count += learns
    series.events += learns
    series.time = now
    if not (series.high or series.usual[series.latest] or head.listened >= FIRST_ALERT):
        return False

    if gap > 0:
        flood.usual += gap * series.middle
        drop.usual += gap * series.middle
    if flood.state == STANDING:
        flood.count += 1
        step = 1 / max(flood.leak, FAR * series.high)
        flood.until = min(flood.until + step, now + max(CALM_SECONDS, CALM_EVENTS * step))
    else:
        if learns:
            close = gap * series.middle < CLOSE
            series.clumped += (close - series.clumped) / min(series.events, CLUMP_EVENTS)
        level = flood.level - gap * max(FAR * series.high, LEAST_LEAK)
        if not level > 0:
            level = 0.0
            if learns and code != STREAM:
                head.peak = max(head.peak, flood.fullest)
            _empty(head, flood, now, learns)
        borrowed = BORROWED * head.peak if series.events - flood.count < FEW_EVENTS else 0.0
        _fill(head, flood, level + 1, max(flood.peak, borrowed), judges)

    level = drop.level - 1
    if gap > 0:
        level += min(gap * series.low / FAR, drop.depth * MARGIN * max(drop.peak, 1) / LONG_GAPS)
    if drop.state == STANDING:
        drop.count += 1
        drop.level, drop.until = min(level, drop.depth), now + STOPPED_SECONDS
        drop.state = STANDING if level > 0 else OVER
    elif level > 0:
        _fill(head, drop, level, drop.peak, judges)
    else:
        _empty(head, drop, now, learns)
    return bool(flood.state == FULL or drop.state == FULL or drop.state == OVER)


@kernel
def follow(t: RateTables, rows: Array, start: int, frozen: bool, excused: Array, due: float) -> int:
    """Take in the rows from `start`, until they are DONE or the one at `row` needs the caller.

    It stops before a row at or after the time `due`, and after one that CHANGED a bucket's state.
    """
    head = t.head[0]
    for at in range(start, len(rows)):
        row = rows[at]
        now = row.now
        if row.time != now:  # Its time is unknown, or its key's is behind the stream's.
            continue
        if now >= due:
            head.row = at
            return DUE
        time = now + row.origin
        gap = now - head.now if now > head.now and not frozen else 0.0
        learns = not (frozen or is_excused(excused, time, time))
        if _hour_of(head, time) != head.hour:
            _turn_hour(head, row, gap, excused)
        else:
            heard = gap - excused_seconds(excused, time - gap, time)
            head.heard_now += heard
            head.listened += heard
        if head.listened >= head.next_look:
            head.next_look = 2 * head.listened if head.listened < HOUR else math.inf
            head.look += 1
        if not now < head.now:
            head.now = now

        judges = row.seq > head.warm_up and head.listened >= FIRST_ALERT
        code, changed = row.symbol + 0, False
        code = code if code < len(t.series) else STREAM
        while True:
            waited = max(head.now - t.series[code].time, 0.0)
            changed |= _count(t, code, head.now, waited, learns, judges)
            if code == STREAM:
                break
            code = STREAM
        head.events += 1
        if changed:
            head.row = at
            return CHANGED
    return DONE
