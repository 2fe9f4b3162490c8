"""What is normal for a series, and whether its latest reading is.

Each sign has a range: all that it has been while the series was normal, narrowed a little each
week. A sign goes too far when it passes its range by a margin, which is a share of that range. So
noise, skew and bursts need no model, and a reading that wanders takes its range along.

A shift or a drift could take a range along too, in small steps. So the quick mean also goes too
far when it is at a new extreme and many standard deviations from its centre. A slower drift is
measured from where the series last was steady, and a gap's excess counts its recent small steps.

Every limit is wider where more readings share the allowance for false alerts, where the range
rests on little evidence, and after recent alerts.
"""

import math

from streamphi.core.kit.compiling import Item, helper
from streamphi.core.readings.profiles import SETTLING, state_of, week_offset
from streamphi.core.readings.state import (
    DAY,
    DRIFT,
    HOUR,
    QUICK,
    SIGNS,
    SLOW,
    STATE,
    STEP,
    STUCK,
    VALUE,
    WEEK,
    WEEK_SECONDS,
)

FEWEST_LEARNT = 50  # Readings, before a series is judged.
FEWEST_CHANGES = 6  # Until a series has changed so often, only its value is judged.
FEWEST_DAYS, FEWEST_DAYS_FOR_WEEK = 2, 9
FORMING = 10  # Readings that the smoothed signs need, before their ranges begin.
QUICK_RATE, SLOW_RATE, GAP_RATE = 0.14, 0.076, 0.58
RATES = (1.0, QUICK_RATE, SLOW_RATE, GAP_RATE, GAP_RATE, GAP_RATE, 1.0)  # By sign.
TAMING = 0.44  # Ranges beyond its range. No other sign sees more of a value.
MARGINS = (0.0193, 0.047, 0.033, 0.039, 0.035, 0.1, 0.113)  # By sign, before any widening.
LEAST_MARGIN = 0.002  # Of the value's range, for a sign that has hardly varied.
GRAINS = 2.5  # A value may always pass its range by so many of its smallest steps,
CONSTANT_MARGIN = 0.02  # or by this share, if it never changed.
NOISE_INTERVALS = 8  # Plain noise should take so long to take one sign past its margin.
BY_RARITY, BY_CROWD, LONE_BY_CROWD, BY_WANDERING, MOST_BY_WANDERING = 0.83, 1.7, 0.22, 56.0, 100.0
USUAL_OWED = 2.7  # With so many alerts owed, the margins are doubled.
SHIFT, STILL_SHIFTED = 4.0, 2.9  # Standard deviations of the quick mean.
SLOWLY_SHIFTED, SOMEWHAT_SHIFTED = 3.3, 1.5  # Of the slow and the quick: together, a shift goes on.
SHIFT_READINGS = 3
STEADY = 1.5  # A steady series has at most so many times the variance that its steps explain.
FEWEST_STEADY, STEADY_FOR = 500, 4  # Readings; and how many times as long it should then stay.
DRIFTED, STILL_DRIFTED = 3.0, 2.1  # Standard deviations of the steady values.
CREEP_KEPT = 0.97  # At each reading.
SHIFT_BY_RARITY, SHIFT_BY_CROWD, SHIFT_BY_WANDERING, SHIFT_BY_SLOWNESS = 1.1, 0.9, 44.0, 0.16
STILL_OUT = 0.47  # Of a margin: an episode goes on while a sign is further out.
STUCK_TIMES, STUCK_READINGS, STUCK_CHANGES = 3, 20, 20
FADING = 0.025  # Of a range, in a week or a longer interval.
NEARLY = 1 << 15  # In place of a reason: not too far, but not yet normal.
_LEVELS = (1 << QUICK) | (1 << SLOW)


@helper
def _is_off(series: Item, sign: int, deviations: float) -> bool:
    """Whether a mean is so many standard deviations from its centre."""
    off = series.signs[sign] - series.centres[sign]
    return bool(off * off > deviations * deviations * series.variances[sign])


@helper
def follow_signs(series: Item, level: float, symbol: int, judged: bool) -> int:
    """Work out the signs for a new value, less the origin. Returns a bit for each that is known."""
    signs, tamed, width = series.signs, level, series.highs[VALUE] - series.lows[VALUE]
    if judged and width:
        slack = TAMING * width
        tamed = min(max(level, series.lows[VALUE] - slack), series.highs[VALUE] + slack)
    share = 1 / (series.learnt + 1)
    signs[VALUE], signs[STEP], series.tamed = level, tamed - series.tamed, tamed
    signs[QUICK] += (tamed - signs[QUICK]) * max(QUICK_RATE, share)
    signs[SLOW] += (tamed - signs[SLOW]) * max(SLOW_RATE, share)
    is_far = _is_off(series, QUICK, STILL_SHIFTED)
    series.shifted = min(series.shifted + 1, SHIFT_READINGS) if is_far else 0
    known = (1 << VALUE) | _LEVELS | (1 << STEP)

    half_hour = max(series.minute, 0) // 30 % 48
    days = series.days[half_hour]
    if series.minute >= 0 and days:
        off = tamed - series.day[half_hour]
        signs[DAY] += (off - signs[DAY]) * GAP_RATE
        signs[WEEK] += (off - week_offset(series, series.minute) - signs[WEEK]) * GAP_RATE
        known |= (days >= FEWEST_DAYS) << DAY | (days >= FEWEST_DAYS_FOR_WEEK) << WEEK
    state = state_of(series, symbol) if symbol and series.settled >= SETTLING else -1
    if state >= 0 and series.state_counts[state] > 2 * SETTLING:
        signs[STATE] += (tamed - series.state_levels[state] - signs[STATE]) * GAP_RATE
        known |= (series.state_counts[state] >= FEWEST_LEARNT) << STATE
    return known if series.changes >= FEWEST_CHANGES else 1 << VALUE


@helper
def _excess(series: Item, sign: int) -> float:
    """How far a sign is outside its range. The slow mean counts only while the quick one agrees."""
    now, also = series.signs[sign], series.signs[QUICK if sign == SLOW else sign]
    return float(max(min(now, also) - series.highs[sign], series.lows[sign] - max(now, also)))


@helper
def _drift(series: Item) -> float:
    """How many deviations both means are from where the series was steady, or 0 if it wasn't."""
    if series.steady < FEWEST_STEADY or series.learnt >= STEADY_FOR * series.steady:
        return 0.0
    quick, slow = series.signs[QUICK], series.signs[SLOW]
    nearer = min(abs(quick - series.steady_centre), abs(slow - series.steady_centre))
    return float(nearer / series.steady_deviation)


@helper
def _least_margin(series: Item, sign: int, chances: float) -> float:
    """How far plain noise would take a sign past its range, in so many more readings."""
    rate = RATES[sign]
    variance = series.step_squares * (1.0 if sign == STEP else rate / (2 - rate) / 2)
    seen = math.sqrt(2 * math.log(series.learnt * rate + 1))
    furthest, noise = math.sqrt(2 * math.log(series.learnt + chances)), math.sqrt(variance)
    end = series.highs[sign] if series.signs[sign] > series.highs[sign] else series.lows[sign]
    by_noise = noise * furthest - min(noise * seen, abs(end - series.centres[sign]))
    if sign in (VALUE, STEP):
        return float(max(by_noise, GRAINS * series.grain or CONSTANT_MARGIN * abs(series.origin)))
    return float(max(by_noise, LEAST_MARGIN * (series.highs[VALUE] - series.lows[VALUE])))


@helper
def reasons_against(head: Item, series: Item, known: int) -> int:
    """A bit for each reason why the series is abnormal now, or NEARLY, or 0."""
    stuck = series.run > STUCK_TIMES * series.longest_run + STUCK_READINGS
    reasons, outside = (stuck and series.changes >= STUCK_CHANGES) << STUCK, 0
    for sign in range(SIGNS):
        now = series.signs[sign]
        outside |= ((now > series.highs[sign]) | (now < series.lows[sign])) << sign
    outside &= known
    if not (outside or series.length):
        return int(reasons)

    # The readings that share one false alert, were all series like this one.
    sharing = head.series * (head.interval / series.gap if series.gap else 1 / head.rate)
    rarity, crowd = math.log1p(sharing / series.learnt), math.log(head.series)
    caution = 1 + (head.owed / USUAL_OWED) ** 2
    # This is small for noise. For a random walk it stays large, however long that goes on.
    wandering = series.variances[VALUE] / (series.step_squares * series.learnt + 1e-300)
    for sign in range(SIGNS):
        if not outside >> sign & 1:
            continue
        margin = MARGINS[sign] * (series.highs[sign] - series.lows[sign])
        margin *= (1 + BY_RARITY * rarity + BY_CROWD * crowd) * caution
        if sign in (VALUE, STEP):  # They rest on a lone reading.
            margin *= 1 + LONE_BY_CROWD * crowd
        if sign != STEP:  # Steps don't wander.
            margin *= min(1 + BY_WANDERING * wandering, MOST_BY_WANDERING)
        margin = max(margin, _least_margin(series, sign, NOISE_INTERVALS * sharing))
        excess = _excess(series, sign)
        if DAY <= sign <= STATE:
            excess += series.crept[sign - DAY]
        if excess > STILL_OUT * margin or (DAY <= sign <= STATE and series.reasons >> sign & 1):
            reasons |= 1 << sign if excess > margin else NEARLY

    drift = _drift(series)
    if outside >> SLOW & 1 and drift > DRIFTED * math.sqrt(caution):
        reasons |= 1 << DRIFT
    elif series.reasons >> DRIFT & 1 and drift > STILL_DRIFTED:
        reasons |= NEARLY

    slowness = series.variances[SLOW] / (series.variances[VALUE] + 1e-300)
    doubt = 1 + SHIFT_BY_WANDERING * wandering + SHIFT_BY_SLOWNESS * slowness
    limit = math.sqrt((SHIFT**2 + SHIFT_BY_RARITY * rarity + SHIFT_BY_CROWD * crowd) * caution)
    at_extreme = outside >> QUICK & 1 and series.shifted >= SHIFT_READINGS
    if at_extreme and _is_off(series, QUICK, limit * doubt):
        reasons |= 1 << QUICK
    elif series.reasons & _LEVELS:
        slowly = _is_off(series, SLOW, SLOWLY_SHIFTED) and _is_off(series, QUICK, SOMEWHAT_SHIFTED)
        reasons |= NEARLY * (slowly or _is_off(series, QUICK, STILL_SHIFTED * doubt))
    return int(reasons)


@helper
def learn_normal(series: Item, seconds: float, interval: float) -> None:
    """Take the present signs as normal. `seconds` have passed since the last reading."""
    series.learnt += 1
    share, step = 1 / series.learnt, abs(series.signs[STEP])
    for sign in range(SIGNS):
        now = series.signs[sign]
        off = now - series.centres[sign]
        series.centres[sign] += off * share
        if sign <= SLOW:
            series.variances[sign] = (1 - share) * (series.variances[sign] + share * off * off)
        if series.learnt < (2 if sign == VALUE else FORMING):
            series.lows[sign] = series.highs[sign] = now
        if DAY <= sign <= STATE:
            grown = max(now - series.highs[sign], series.lows[sign] - now, 0.0)
            crept = series.crept[sign - DAY] * CREEP_KEPT + grown
            series.crept[sign - DAY] = crept if crept > 1e-30 else 0.0
        series.lows[sign] = min(series.lows[sign], now)
        series.highs[sign] = max(series.highs[sign], now)
    series.step_squares += (step * step - series.step_squares) * share
    if series.variances[VALUE] < STEADY * series.step_squares / 2:
        series.steady, series.steady_centre = series.learnt, series.centres[VALUE]
        series.steady_deviation = math.sqrt(series.variances[VALUE])
    if step:
        series.grain = min(series.grain or step, step)
        series.changes = min(series.changes + 1, STUCK_CHANGES)
        series.longest_run = max(series.longest_run, series.last_run)

    series.unfaded += FADING * min(seconds, HOUR) / max(interval, WEEK_SECONDS)
    if series.unfaded > 1e-3:  # Less would be lost in rounding.
        for sign in range(SIGNS):
            series.lows[sign] += (series.centres[sign] - series.lows[sign]) * series.unfaded
            series.highs[sign] += (series.centres[sign] - series.highs[sign]) * series.unfaded
        series.unfaded = 0
