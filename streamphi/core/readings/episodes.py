"""Episodes: a series is abnormal from a reading that goes too far until it is calm, or accepted.

Nothing is learnt as normal during an episode. A brief one then widens the ranges a little, so that
a recurring spike becomes usual and one glitch does no harm. A lasting one teaches nothing, until
the change has stood for long or come often: then it is accepted.
"""

from math import isnan, log

from streamphi.core.kit.compiling import Item, helper
from streamphi.core.readings.normal import (
    FEWEST_LEARNT,
    NEARLY,
    follow_signs,
    learn_normal,
    reasons_against,
)
from streamphi.core.readings.profiles import (
    MOST_COUNTED,
    forget_profiles,
    learn_state,
    learn_times,
)
from streamphi.core.readings.state import (
    DAY,
    DAY_SECONDS,
    HOUR,
    HUGE,
    QUICK,
    SIGNS,
    SLOW,
    STATE,
    STEP,
    VALUE,
    WEEK,
    WEEK_SECONDS,
)

CALM = 13  # Normal readings in a row that end an episode.
CALM_BY_TIME = 30  # A missing pattern looks normal wherever it crosses the flat line.
LASTING = 48  # Readings. A shorter episode is brief.
STANDING_INTERVALS = 3  # A change is accepted after so many, or after a day if that is sooner.
EACH_EPISODE = 0.08  # Of that time, besides its own length.
MEMORY = 4  # Intervals, in which past episodes fade.
WIDENING = 1.0  # Ranges at most, after a brief episode.
NEARLY_BACK = 0.15  # Of the usual distance in an episode.
UNTIMED_SECONDS = 180.0  # What a reading counts for without times, in an interval of a week.
FAR = 100.0  # Ranges. An episode that went further is not added to the old normal.
MOST_MOVES = 2  # Away and back is one fault. Were both levels kept, the next would hide between.
LONGEST_RUN = 1 << 28


@helper
def _start_over(series: Item, value: float) -> None:
    """Forget what was normal, and measure from this value."""
    series.origin, series.learnt = value, 0
    series.tamed = series.grain = series.changes = series.steady = 0
    series.run = series.last_run = series.longest_run = 0
    for sign in range(SIGNS):
        series.signs[sign] = series.centres[sign] = 0.0
    forget_profiles(series)


@helper
def _forget_signs(series: Item) -> None:
    """The smoothed signs would remember a fault for long after it."""
    for sign in range(QUICK, SIGNS):
        series.signs[sign] = series.centres[sign]


@helper
def _widen(series: Item, ranges: float) -> None:
    """Stretch each range towards the episode's extremes, by so many times its width at most."""
    width = series.highs[VALUE] - series.lows[VALUE]
    for sign in range(SIGNS):
        low, high = series.lows[sign], series.highs[sign]
        most = ranges * (width if sign == STEP else high - low) if width else HUGE
        series.lows[sign] = min(low, max(low - most, series.least[sign]))
        series.highs[sign] = max(high, min(high + most, series.most[sign]))


@helper
def _settle(series: Item, stays: bool) -> None:
    """Learn the next readings unjudged. If the series `stays`, its two levels count alike."""
    series.accepted, series.grace, series.steady = True, FEWEST_LEARNT, 0
    for sign in range(SLOW + 1 if stays else 0):
        half_way = (series.signs[QUICK] - series.centres[sign]) / 2
        series.centres[sign] += half_way
        series.variances[sign] += half_way * half_way


@helper
def _accept(series: Item, is_over: bool) -> None:
    """A level that is far from the old one replaces it. If it keeps moving, both are normal."""
    low, high, level = series.lows[VALUE], series.highs[VALUE], series.signs[VALUE]
    width = high - low
    away = not is_over and max(level - high, low - level) > width
    far = series.most[VALUE] - series.least[VALUE] > FAR * width
    replaces = series.moves < MOST_MOVES if away else far and not is_over
    series.moves = min(series.moves + 1, MOST_MOVES) if replaces else 0
    series.stood = 0.0
    _settle(series, not is_over)
    if replaces:
        series.learnt = 0
        return
    _widen(series, HUGE)
    if is_over:
        for sign in (QUICK, SLOW):  # They saw only tamed values.
            series.lows[sign], series.highs[sign] = series.lows[VALUE], series.highs[VALUE]
    for sign in range(DAY, STATE + 1):
        series.signs[sign] = 0.0
    series.longest_run = max(series.longest_run, series.run, series.last_run)
    forget_profiles(series)


@helper
def _note(series: Item) -> bool:
    """Add a reading to the episode. Returns whether a lasting one has gone nearly all the way back.

    A machine seldom returns to just where it was, and its alert should not outlive its fault.
    """
    for sign in range(SIGNS):
        if not series.length:
            series.least[sign] = series.most[sign] = series.centres[sign]
        if abs(series.value) <= HUGE:
            series.least[sign] = min(series.least[sign], series.signs[sign])
            series.most[sign] = max(series.most[sign], series.signs[sign])
    series.crept[0] = series.crept[1] = series.crept[2] = 0
    series.length = min(series.length + 1, LONGEST_RUN)
    width = series.highs[VALUE] - series.lows[VALUE]
    distance = log(abs(series.signs[VALUE] - series.centres[VALUE]) + width / 100 + 1e-30)
    series.excursion += (distance - series.excursion) / series.length
    went_far = series.length >= LASTING and series.excursion > log(width + 1e-30)
    return bool(went_far and distance < series.excursion + log(NEARLY_BACK))


@helper
def _go_on(series: Item, reasons: int, seconds: float, interval: float, frozen: bool) -> None:
    """Take a reading into the episode, which it may begin or end."""
    is_back = _note(series) and not frozen
    series.reasons |= reasons & ~NEARLY
    if is_back and not series.calm:
        _forget_signs(series)
    series.calm = 0 if reasons and not is_back else series.calm + 1
    lasting, by_time = series.length >= LASTING, not series.reasons & ~(1 << DAY | 1 << WEEK)
    is_over = series.calm >= (CALM_BY_TIME if lasting and by_time else CALM)
    if lasting:
        series.half_hour_sum = series.half_hour_count = 0
    if not frozen:
        patience = min(STANDING_INTERVALS * interval, DAY_SECONDS)
        series.stood += min(seconds, HOUR) / patience + EACH_EPISODE * is_over
        width = series.highs[VALUE] - series.lows[VALUE]
        is_glitch = series.most[VALUE] - series.least[VALUE] > FAR * width > 0
        if lasting and series.stood >= 1 and abs(series.value) <= HUGE:
            _accept(series, is_over)
            series.length = series.reasons = 0
            return
        if is_over and reasons & ~NEARLY:
            _settle(series, True)
        elif is_over and not lasting and (series.stood >= 1 or not is_glitch):
            _widen(series, WIDENING)
    if is_over:
        if lasting:
            _forget_signs(series)
        series.length = series.reasons = 0


@helper
def judge(
    head: Item, series: Item, row: Item, key: Item, gap: float, wild: bool, frozen: bool
) -> None:
    """Judge the series' new `value`, and learn it if it is normal. `key` has the state before."""
    value, symbol = series.value, row.symbol or key.symbol
    seconds, interval = max(gap, 0.0), head.interval
    if isnan(gap):
        seconds, interval = UNTIMED_SECONDS, WEEK_SECONDS
    warm = series.learnt >= FEWEST_LEARNT and row.seq > head.warm_up and not series.grace
    judged, huge = bool(warm or series.length), abs(value) > HUGE
    if not judged and (wild or huge or frozen):
        return
    if not series.learnt:
        _start_over(series, value)
    level = min(max(value, -HUGE), HUGE) - series.origin
    if level == series.signs[VALUE]:
        series.run = min(series.run + 1, LONGEST_RUN)
    else:
        series.last_run, series.run = series.run, 0
    series.settled = min(series.settled + 1, MOST_COUNTED) if symbol == series.last_symbol else 0
    series.last_symbol = symbol

    known = follow_signs(series, level, symbol, judged)
    reasons = reasons_against(head, series, known) if judged else 0
    if reasons & ~NEARLY or series.length:
        _go_on(series, reasons, seconds, interval, frozen)
        if 0 < series.length < LASTING and not (frozen or huge):
            learn_times(series, series.tamed)
    elif not frozen:
        series.grace = max(series.grace - 1, 0)
        series.stood /= 1 + seconds / (MEMORY * interval)
        if series.moves and series.learnt * (series.gap or seconds) > MEMORY * interval:
            series.moves = 0
        learn_normal(series, seconds, interval)
        learn_times(series, series.tamed)
        if symbol:
            learn_state(series, series.tamed, key.symbol, symbol)
