"""A series' usual rate in each hour of the week. A series is one symbol's events, or all.

An hour's count is kept as a grade, which rises by `DOUBLING` as the count doubles. Grade 0 stands
for an hour that has yet to be heard. An hour that was far from its usual grade is not learnt. Its
`shift` is noted, and is learnt only when it comes again: a week later, or on three days running.
"""

import math

import numpy as np

from streamphi.core.kit.compiling import Item, helper

HOUR, DAY_HOURS, WEEK_HOURS = 3600.0, 24, 168
DOUBLING = 8  # So a byte holds any count, to within 5%.
COUNTS = np.maximum(2 ** ((np.arange(256) - 1) / DOUBLING) - 1, 0)  # By grade.
NONE = 1  # The grade of an hour without events.
FEW = 30  # The grade of a dozen events. Below that, chance alone often doubles a count.


@helper
def grade_of(count: float) -> int:
    return min(int(DOUBLING * math.log2(1 + count) + 1.5), 255)


@helper
def _source(series: Item, hour: int) -> int:
    """The hour that says most about this one: itself, the same on an earlier day, or the latest."""
    for days in range(7):
        at = (hour - days * DAY_HOURS) % WEEK_HOURS
        if series.usual[at]:
            return at
    return int(series.latest)


@helper
def _daily_shift(series: Item, hour: int) -> int:
    """The shift that this hour had on both of the last two days, or 0."""
    one = series.shift[(hour - DAY_HOURS) % WEEK_HOURS] + 0
    two = series.shift[(hour - 2 * DAY_HOURS) % WEEK_HOURS] + 0
    return int(max(min(one, two), 0) + min(max(one, two), 0))


@helper
def learn_hour(series: Item, hour: int, grade: int) -> None:
    source = _source(series, hour)
    usual = series.usual[source] + 0
    shift = grade - usual
    if not usual or abs(shift) <= DOUBLING or max(grade, usual) < FEW:
        shift = 0
        if usual and source == hour:
            grade = (usual + grade + (grade > usual)) // 2
    elif shift * _daily_shift(series, hour) <= 0 or grade == NONE:  # An outage may last for days.
        if shift * series.shift[source] > 0 and (source - hour) % DAY_HOURS == 0:
            shift = 0
        else:
            grade = usual
    series.usual[hour], series.shift[hour] = grade, max(min(shift, 127), -127)
    series.latest = hour


@helper
def set_range(series: Item, hour: int, hours_heard: float) -> None:
    """Set the series' `low`, `middle` and `high` rates a second. Habits shift by an hour or so."""
    low, high, series.shifted = 255, 0, 0
    for beside in range(hour - 1, hour + 2):
        at = beside % WEEK_HOURS
        source = _source(series, at)
        usual, shift = series.usual[source] + 0, _daily_shift(series, at)
        # Of an hour that was heard only once, nobody knows whether it was odd. But the shift of
        # the hour that has just passed may be that of an incident which goes on.
        once = hours_heard < 2 * (WEEK_HOURS if source == at else DAY_HOURS)
        if once and not shift and beside >= hour:
            shift = series.shift[source] * ((source - at) % DAY_HOURS == 0)
        if shift:
            series.shifted = shift
        shifted = max(min(usual + shift, 255), 0)
        low, high = min(low, usual, shifted), max(high, usual, shifted)
        if beside == hour:
            series.middle = COUNTS[usual] / HOUR
    if (_source(series, hour) - hour) % DAY_HOURS:  # It may be like any hour so far.
        for at in range(WEEK_HOURS):
            low, high = min(low, series.usual[at] or low), max(high, series.usual[at])
    series.low, series.high = COUNTS[low] / HOUR, COUNTS[high] / HOUR
