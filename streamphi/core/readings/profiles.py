"""A series' usual levels: by the time of the hour, the day and the week, and by its key's state.

A state is the key's last symbol. Levels are relative to the series' origin. The day and the week
learn from the mean of each half hour, so they learn as fast at any rate of sampling.
"""

import numpy as np

from streamphi.core.kit.compiling import Item, helper, shared
from streamphi.core.readings.levels import clipped
from streamphi.core.readings.state import STATES

DAY_RATE, WEEK_RATE, HOUR_RATE, STATE_RATE = 0.2, 0.3, 0.05, 0.02
SETTLING = 5  # Readings after a change of state, which may still be on their way to its level.
MOST_COUNTED = 250


@helper
def forget_profiles(series: Item) -> None:
    series.half_hour_sum = series.half_hour_count = series.off_profile = 0
    for n in range(48):
        series.day[n] = series.days[n] = 0
    for n in range(168):
        series.week[n] = 0
    for n in range(STATES):
        series.state_symbols[n] = series.state_counts[n] = 0


@shared
def week_offset(series: Item, minute: int) -> float:
    return float(np.uint32(series.week[minute // 60 % 168] << 16).view(np.float32))


@helper
def turn_to(series: Item, minute: int) -> None:
    """Move on to a minute of the week, and learn from the half hour that this ends."""
    series.minute, ended = minute, series.half_hour
    if minute < 0 or minute // 30 == ended:
        return
    if series.half_hour_count:
        of_day = ended % 48
        off = series.half_hour_sum / series.half_hour_count - series.day[of_day]
        if series.days[of_day]:
            offset = week_offset(series, ended * 30)
            offset += (off - offset) * WEEK_RATE
            series.week[ended // 2] = (np.float32(offset).view(np.uint32) + 0x8000) >> 16
        series.days[of_day] = min(series.days[of_day] + 1, MOST_COUNTED)
        series.day[of_day] += off * max(DAY_RATE, 1 / series.days[of_day])
    series.half_hour = minute // 30
    series.half_hour_sum = series.half_hour_count = 0


@helper
def day_level(series: Item, minute: int, otherwise: float) -> float:
    """The level at a minute of the week, on the line between the nearest half hours' middles."""
    own, before = minute // 30 % 48, (minute + 47 * 30 + 15) // 30 % 48
    after, share = (before + 1) % 48, (minute + 15) % 30 / 30
    if series.days[before] and series.days[after]:
        return float(series.day[before] * (1 - share) + series.day[after] * share)
    return float(series.day[own]) if series.days[own] else otherwise


@helper
def hour_offset(series: Item, minute: int) -> float:
    return float(series.hour[minute // 5 % 12])


@helper
def learn_times(series: Item, level: float) -> None:
    if series.minute >= 0:
        series.half_hour_sum += level
        series.half_hour_count += 1
        off = series.origin + level - series.means[1] - hour_offset(series, series.minute)
        series.hour[series.minute // 5 % 12] += clipped(off, 2 * series.scale) * HOUR_RATE


@helper
def state_of(series: Item, symbol: int) -> int:
    """Where the series keeps its levels for a symbol, or -1."""
    for n in range(STATES):
        if series.state_symbols[n] == symbol and series.state_counts[n]:
            return n
    return -1


@helper
def learn_state(series: Item, level: float, before: int, symbol: int) -> None:
    """`before` was the key's last symbol until this reading's event, and `symbol` is now."""
    earlier, state = state_of(series, before), state_of(series, symbol)
    if earlier >= 0:
        rate = max(STATE_RATE, 1 / series.state_counts[earlier])
        series.state_nexts[earlier] += (level - series.state_nexts[earlier]) * rate
    if state < 0:  # It takes the place of the rarest, once that has lost its count.
        for n in range(STATES):
            if state < 0 or series.state_counts[n] < series.state_counts[state]:
                state = n
        if series.state_counts[state]:
            series.state_counts[state] -= 1
            return
        series.state_symbols[state], series.state_nexts[state] = symbol, level
    count = series.state_counts[state] = min(series.state_counts[state] + 1, MOST_COUNTED)
    if series.settled >= SETTLING or count <= SETTLING:
        rate = max(STATE_RATE, 1 / max(count - SETTLING, 1))
        series.state_levels[state] += (level - series.state_levels[state]) * rate
