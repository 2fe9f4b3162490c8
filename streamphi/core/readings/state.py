"""What the stage for readings knows. A series is one key's values under one name.

A key's series are a linked list in a pool, in the order of their names' numbers. Row 0 of the pool
stays blank, so it ends each list. A series has an outlook for its next value, and one for each
horizon. A name has a regression for each of those, which all keys share.
"""

from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, layout
from streamphi.core.kit.lanes import LANES
from streamphi.core.kit.tables import KEY, POOL, Axis, Table

HOUR, DAY_SECONDS, WEEK_SECONDS = 3600.0, 86_400.0, 604_800.0
HUGE = 1e18  # A value beyond this is abnormal, and teaches nothing.
INPUTS = LANES  # Of a regression.
RIVALS = 3  # The regression, the last value and the running median.
STATES = 4  # Symbols after which a series has a level of its own.
PENDING = 5  # Forecasts for one horizon that wait to be scored.

# The signs that are watched in a series: its value; its quick and slow means; its smoothed gaps to
# the level for the time of day, for the time of the week and for the key's last symbol; and its
# last step. Being STUCK and a DRIFT are further reasons for an alert.
VALUE, QUICK, SLOW, DAY, WEEK, STATE, STEP, STUCK, DRIFT = range(9)
SIGNS = 7

SERIES = layout(
    name="<i4",
    next="<i4",
    # Where it is now: levels.py.
    readings="<i8",
    value="<f8",  # As it was given.
    time="<f8",
    missed="<i8",  # Its key's events since then.
    gap="<f8",  # The usual seconds between its readings, or 0.
    recent=("<f8", 3),  # Its last values, the latest first.
    means=("<f8", 3),  # Running ones, the quickest first.
    median="<f8",
    deviation="<f8",  # The usual distance from the median.
    scale="<f8",  # The mean size of a step,
    reach="<f8",  # and the size of the largest lately.
    # Its levels by the time and by the key's last symbol, less `origin`: profiles.py.
    origin="<f8",
    half_hour_sum="<f8",
    half_hour_count="<i4",
    half_hour="<i2",  # Of the week.
    minute="<i2",  # Of the week, at its last reading, or -1.
    day=("<f4", 48),
    days=("<u1", 48),  # How many went into each.
    week=("<u2", 168),  # By the hour, over the day's: the upper halves of 32-bit floats.
    hour=("<f4", 12),  # By five minutes, over a running mean.
    off_profile="<f4",  # The smoothed gap to the week's level.
    state_symbols=("<u2", STATES),
    state_counts=("<u2", STATES),
    state_levels=("<f4", STATES),
    state_nexts=("<f4", STATES),  # The mean of the reading that comes next.
    last_symbol="<u2",  # The key's, at its last reading,
    settled="<u2",  # and the readings since that changed.
    # What is normal for it, less `origin`: normal.py.
    learnt="<i8",
    tamed="<f8",  # The last value, held near the usual range.
    signs=("<f8", SIGNS),
    centres=("<f8", SIGNS),  # The means of the signs,
    lows=("<f4", SIGNS),  # and their ranges.
    highs=("<f4", SIGNS),
    crept=("<f4", 3),  # How far the ranges of DAY, WEEK and STATE have lately grown.
    variances=("<f8", 3),  # Of VALUE, QUICK and SLOW.
    step_squares="<f8",  # Their mean.
    steady="<i8",  # `learnt` when it last looked like plain noise, or 0,
    steady_centre="<f8",  # and its mean
    steady_deviation="<f4",  # and standard deviation then.
    grain="<f4",  # The smallest step, or 0.
    unfaded="<f4",  # The share by which the ranges have yet to narrow.
    changes="<i4",
    run="<i4",  # Readings that equalled the one before, in a row,
    last_run="<i4",  # until the last change,
    longest_run="<i4",  # and at most.
    shifted="<i4",  # Readings in a row after which the quick mean was far from its centre.
    grace="<i4",  # Readings to learn before it is judged again.
    # Its episode, which lasts while it is abnormal: episodes.py.
    length="<i4",  # In readings, or 0 while it is normal.
    stood="<f8",  # In this episode and recent ones. At 1 the change is accepted.
    excursion="<f4",  # The mean logarithm of its distance from its centre.
    least=("<f4", SIGNS),
    most=("<f4", SIGNS),
    calm="<u1",  # Normal readings in a row.
    reasons="<u2",  # A bit for each sign that went too far.
    moves="<u1",  # How many accepted changes in a row have lately replaced all that was normal.
    accepted="<u1",  # Whether one was accepted under the alert that stands.
)
OUTLOOK = layout(
    forecast=("<f8", 3),  # p10, p50 and p90.
    errors=("<f8", RIVALS),  # The recent mean of each rival's,
    error="<f8",  # and of p50's.
    below="<f4",  # How far p10 and p90 lie from p50, in such errors, over a first guess.
    above="<f4",
    scored="<i8",
    asked="<f8",  # The time of the latest question.
)
# A forecast that waits for its value.
QUESTION = layout(
    due="<f8",
    rivals=("<f8", RIVALS),
    median="<f8",
    error="<f4",
    scale="<f4",
    inputs=("<f4", INPUTS),
    open="<i4",
)
REGRESSION = layout(
    weights=("<f8", INPUTS),
    doubt=("<f8", (INPUTS, INPUTS)),  # The covariance of the weights.
    gains=("<f8", INPUTS),  # Scratch.
    offered="<i8",
    examples="<i8",  # Those of them that it learnt from.
)
HEAD = layout(
    interval="<f8",  # From the settings: `false_alarm_interval`,
    rate="<f8",  # `false_alarm_rate`,
    warm_up="<i8",
    most_names="<i8",  # and `max_readings`.
    begun="<i8",  # Whether there has been a reading.
    now="<f8",
    owed="<f8",  # Each alert that has ended adds up to one, and it fades.
    standing="<i8",  # Keys whose readings are abnormal.
    skipped="<i8",  # Readings whose names had no room.
    names="<i8",  # Those that have a series.
    series="<i8",
    highest="<i4",  # The last row of the pool that was ever taken,
    free="<i4",  # and the first of those that were given back.
    given="<i8",  # Readings in the present event.
    row="<i8",  # Where the kernel stopped,
    lines="<i8",  # and how many lines it had written.
)
KEY_READINGS = layout(first="<i4", symbol="<u2", abnormal="<u2")

NAME, FIT = Axis("name", 1), Axis("regression", 1)
OUTLOOKS, QUESTIONS = Axis("outlook", 1, about_keys=True), Axis("question", 1, about_keys=True)


class ReadingTables(NamedTuple):
    """With H horizons, series n has 1 + H outlooks and 1 + H * PENDING questions, in a row."""

    head: Annotated[Array, Table(HEAD, refers={"highest": POOL, "free": POOL})]
    horizons: Annotated[Array, Table("<f8", length=0)]  # In seconds.
    keys: Annotated[Array, Table(KEY_READINGS, by=KEY, refers={"first": POOL}, codes=("symbol",))]
    series: Annotated[
        Array,
        Table(
            SERIES,
            by=POOL,
            refers={"next": POOL, "name": NAME},
            codes=("state_symbols", "last_symbol"),
        ),
    ]
    outlooks: Annotated[Array, Table(OUTLOOK, by=OUTLOOKS)]
    questions: Annotated[Array, Table(QUESTION, by=QUESTIONS)]
    users: Annotated[Array, Table("<i8", by=NAME)]  # How many series have each name.
    regressions: Annotated[Array, Table(REGRESSION, by=FIT)]
