"""What a `reading` alert says: each value, and what is usual for it."""

import math

from streamphi.core.kit.compiling import Item
from streamphi.core.readings.profiles import week_offset
from streamphi.core.readings.state import DAY, DRIFT, QUICK, SLOW, STATE, STEP, STUCK, VALUE, WEEK

_MOST_NAMED = 4
_WHEN = {DAY: "at this time of day", WEEK: "at this time of the week"}


def numbers(low: float, high: float, *values: float) -> list[str]:
    """A range's ends and some values, with the digits that tell the ends apart.

    >>> numbers(58.123, 62.456, 120.04), numbers(2388.01, 2388.13, 1e308)
    (['58.12', '62.46', '120.04'], ['2388.01', '2388.13', '1e+308'])
    """
    width = high - low or max(map(abs, (high, *values))) / 1000
    places = max(2 - math.floor(math.log10(width)), 0) if width > 0 else 0
    return [f"{round(each, places) + 0.0:.12g}" for each in (low, high, *values)]


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _complaint(series: Item, symbol: str | None) -> str:
    """Why a series is abnormal, by the plainest of its reasons."""
    order = (VALUE, STUCK, STATE, DAY, WEEK, QUICK, SLOW, DRIFT, STEP)
    sign = next((each for each in order if series.reasons >> each & 1), VALUE)
    if sign in (STATE, DAY, WEEK):
        level = series.origin + _level(series, sign)
        low, high, value = numbers(
            level + series.lows[sign], level + series.highs[sign], series.value
        )
        return f"is {value}, and usually {_span(low, high)} {_WHEN.get(sign) or f'after {symbol}'}"
    if sign == DRIFT:
        centre, spread = series.origin + series.steady_centre, 2.5 * series.steady_deviation
        low, high, value = numbers(centre - spread, centre + spread, series.value)
        return f"has drifted to {value}, and used to be {_span(low, high)}"
    shown = sign if sign in (QUICK, SLOW) else VALUE
    ends = (series.origin + series.lows[shown], series.origin + series.highs[shown])
    low, high, value, mean = numbers(*ends, series.value, series.origin + series.signs[shown])
    usual = _span(low, high)
    if sign == STUCK:
        return f"has been stuck at {value} for {series.run + 1:,} readings, and is usually {usual}"
    if sign in (QUICK, SLOW):
        return f"is {value} and has lately averaged {mean}, where it usually averages {usual}"
    if sign == STEP:
        return f"jumped to {value}, more suddenly than before, and is usually {usual}"
    return f"is {value}, and usually {usual}"


def _level(series: Item, sign: int) -> float:
    """The level from which a sign measures its gap."""
    if sign == STATE:
        return float(series.state_levels[list(series.state_symbols).index(series.last_symbol)])
    week = week_offset(series, series.minute) if sign == WEEK else 0.0
    return float(series.day[series.minute // 30 % 48] + week)


def _listed(sentences: list[str]) -> str:
    more = len(sentences) - _MOST_NAMED
    return "; ".join(sentences[:_MOST_NAMED]) + (f"; and {more} more." if more > 0 else ".")


def raised(abnormal: dict[str, Item], symbol: str | None) -> str:
    """The message for some abnormal series, by name. `symbol` is their key's last."""
    return _listed([f"{name} {_complaint(series, symbol)}" for name, series in abnormal.items()])


def accepted(changed: dict[str, Item]) -> str:
    """The notice that these series' changes count as normal from now on."""
    values = [f"{name} is {series.value:.6g}" for name, series in changed.items()]
    return f"The change has lasted, and is now the new normal: {_listed(values)}"
