"""Where a series is now: its last values, its running means and median, and the size of its steps.

These follow every reading, normal or not. A step far beyond all recent ones is wild: the levels
begin again from it, so that neither a glitch nor a new level drags the old ones along.
"""

from streamphi.core.kit.compiling import Item, helper

WILD = 30.0  # Times the largest recent step.
MEAN_RATES = (0.5, 0.2, 0.01)
SCALE_RATE, DEVIATION_RATE, MEDIAN_RATE, GAP_RATE = 0.01, 0.05, 0.15, 0.1
REACH_KEPT = 0.9999  # At each step.


@helper
def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@helper
def is_wild(series: Item, value: float) -> bool:
    return bool(abs(value - series.recent[0]) > WILD * series.reach or not series.readings)


@helper
def follow_gap(series: Item, gap: float) -> None:
    if gap > 0 and series.gap:
        series.gap += (min(gap, 2 * series.gap) - series.gap) * GAP_RATE
    elif gap > 0:
        series.gap = gap


@helper
def begin_again(series: Item, value: float) -> None:
    """Take a wild value. The reach grows, so that steps like it soon count as usual."""
    if series.readings:
        series.reach = 4 * series.reach or abs(value - series.recent[0]) / (2 * WILD)
    series.readings += 1
    series.median = value
    for n in range(3):
        series.recent[n] = series.means[n] = value


@helper
def follow_levels(series: Item, value: float) -> None:
    step, share = abs(value - series.recent[0]), 1 / series.readings
    series.readings += 1
    series.scale += (step - series.scale) * max(SCALE_RATE, share)
    if step:
        series.reach = max(series.reach * REACH_KEPT, step)
    off = value - series.median
    counted = min(abs(off), 3 * series.deviation + series.scale / 10)
    series.deviation += (counted - series.deviation) * max(DEVIATION_RATE, share)
    series.median += clipped(off / 2, series.deviation * MEDIAN_RATE)
    for n in range(3):
        series.means[n] += (value - series.means[n]) * max(MEAN_RATES[n], share)
    series.recent[2], series.recent[1] = series.recent[1], series.recent[0]
    series.recent[0] = value
