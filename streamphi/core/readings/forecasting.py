"""Forecasts of a series: p50 from a contest of three rivals, and p10 and p90 from recent errors.

The rivals are a regression on the change to come, the last value, and the running median. Each
weighs by a high power of its recent accuracy in this series, so the best soon has nearly all.
"""

from streamphi.core.kit.compiling import Item, helper
from streamphi.core.readings.levels import clipped
from streamphi.core.readings.profiles import day_level, hour_offset, state_of, week_offset
from streamphi.core.readings.regression import estimate, is_wanted, refit
from streamphi.core.readings.state import INPUTS, RIVALS, WEEK_SECONDS

FEWEST_SCORED = 5  # Forecasts, before one is published.
CONTEST_RATE, ERROR_RATE, PROFILE_RATE = 0.02, 0.1, 0.2
FIRST_WIDTH = 1.6  # Mean errors from p50 to p90, as for normal noise.
WIDTH_RATE, TAIL = 0.09, 0.1
LARGEST_INPUT = 1000.0
TINY = 1e-30


@helper
def follow_profile(series: Item) -> None:
    """Bring up to date how far the series runs above or below its level for the time."""
    if series.minute >= 0 and series.learnt:
        level = series.recent[0] - series.origin
        off = level - day_level(series, series.minute, level) - week_offset(series, series.minute)
        off = clipped(off, 4 * series.reach)
        series.off_profile += (off - series.off_profile) * PROFILE_RATE


@helper
def _describe(series: Item, symbol: int, seconds: float, inputs: Item) -> None:
    """The regression's inputs, for so many seconds ahead. Most are a level less the last value."""
    last, near = series.recent[0], 2 * series.deviation
    level = last - series.origin
    for n in range(3):
        inputs[n] = series.means[n] - last
    inputs[3], inputs[4] = series.recent[1] - last, series.recent[2] - last
    inputs[5] = series.median - last
    inputs[6] = clipped(series.median - last, near)
    inputs[7] = clipped(series.means[0] - last, near)
    for n in range(8, INPUTS):
        inputs[n] = 0.0
    if series.minute >= 0:
        now = series.minute
        then = now + int(seconds % WEEK_SECONDS / 60 + 0.5)
        coming = day_level(series, then, level)
        inputs[8], inputs[9] = coming - level, coming - day_level(series, now, coming)
        inputs[10], inputs[11] = week_offset(series, then), week_offset(series, now)
        inputs[12], inputs[13] = hour_offset(series, then), hour_offset(series, now)
        inputs[14] = series.off_profile
    state = state_of(series, symbol) if symbol else -1
    if state >= 0:
        inputs[15] = series.state_nexts[state] - level


@helper
def ask(series: Item, symbol: int, seconds: float, fit: Item, outlook: Item, asked: Item) -> None:
    """Forecast so many seconds ahead, and keep in `asked` what is needed to learn from that."""
    last, inputs = series.recent[0], asked.inputs
    asked.scale = max(series.scale, series.reach / LARGEST_INPUT, TINY)
    _describe(series, symbol, seconds, inputs)
    per_step = 1 / asked.scale
    for n in range(INPUTS):
        inputs[n] = clipped(inputs[n] * per_step, LARGEST_INPUT)
    asked.rivals[0] = last + estimate(fit, inputs) * asked.scale
    asked.rivals[1], asked.rivals[2] = last, series.median

    best = min(outlook.errors[0], outlook.errors[1], outlook.errors[2]) + TINY
    change = total = 0.0
    for n in range(RIVALS):
        weight = (best / (outlook.errors[n] + TINY)) ** 16
        change += weight * (asked.rivals[n] - last)
        total += weight
    asked.median, asked.error = last + change / total, outlook.error
    outlook.forecast[0] = asked.median - (FIRST_WIDTH + outlook.below) * outlook.error
    outlook.forecast[1] = asked.median
    outlook.forecast[2] = asked.median + (FIRST_WIDTH + outlook.above) * outlook.error


@helper
def _widened(width: float, miss: float, error: float) -> float:
    """A step towards the width beyond which TAIL of the misses lie."""
    beyond = miss > (FIRST_WIDTH + width) * error
    return max(width + WIDTH_RATE * (beyond - TAIL), -FIRST_WIDTH)


@helper
def _followed(mean: float, size: float, rate: float) -> float:
    mean += (size - mean) * rate
    return mean if mean > TINY else 0.0


@helper
def answer(fit: Item, outlook: Item, asked: Item, value: float, effort: float) -> None:
    """Score a forecast by the value that came. `effort` is the share of such to refit on."""
    outlook.scored += 1
    share, miss = 1 / outlook.scored, value - asked.median
    for n in range(RIVALS):
        size = abs(value - asked.rivals[n])
        outlook.errors[n] = _followed(outlook.errors[n], size, max(CONTEST_RATE, share))
    if asked.error:
        outlook.below = _widened(outlook.below, -miss, asked.error)
        outlook.above = _widened(outlook.above, miss, asked.error)
    outlook.error = _followed(outlook.error, abs(miss), max(ERROR_RATE, share))
    if asked.scale > 2 * TINY and is_wanted(fit, effort):
        refit(fit, asked.inputs, (value - asked.rivals[1]) / asked.scale)
