"""The kernel that keeps each key's traits: 16 bits for each thing that is known of it.

A trait is 0 while it is unknown. Below `NUMBER` it is a category. From there on it is a number, as
its distance from the stream's mean in standard deviations, so that no bins have to be set.
"""

import math
from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout, shared
from streamphi.core.kit.hashing import mix
from streamphi.core.kit.tables import KEY, Table
from streamphi.core.rows.layout import NO_KEY, NO_SYMBOL

NUMBER, STEPS, PER_DEVIATION = 0x8000, 1024, 128
# The first traits. The last three are only of keys that end: the log of its age, which steps it
# has had once and which more often, and whether its last step was a repeat.
LAST, AGE, STEPS_SO_FAR, REPEAT, OWN_TRAITS = range(5)
# A side field has two traits: its very value, and the log of its size. A reading has four: its
# value, its recent level, how far that is from where the key began, and its trend.
SIDE_TRAITS, READING_TRAITS = 2, 4
QUICK, SLOW = 1 / 6, 1 / 24  # The weights of a new value in the recent level, and in an older one.
FIRST_VALUES = 16  # Their mean is where a key began.
MEMORY = 50_000.0  # Values. What was learnt of a size is worth keeping, so the scale moves slowly.
OUTLIERS_FROM, FURTHEST = 30, 20.0  # After so many values, none counts as more deviations away.
LARGEST = 1e100  # The square of anything larger would spoil the variance for good.
CATEGORY, SIZE = -2, -1

MOMENTS = layout(count="<f8", mean="<f8", variance="<f8")
CASE = layout(began="<f8", once="<i8", twice="<i8")  # A bit for each symbol's code, modulo 63.
COUNT, RECENT, OLDER, START, LEVEL_PARTS = range(5)  # What a key keeps of a reading.


class AttributeTables(NamedTuple):
    moments: Annotated[Array, Table(MOMENTS, length=0)]  # [trait]
    cases: Annotated[Array, Table(CASE, by=KEY, blank={"began": math.nan})]
    traits: Annotated[Array, Table("<u2", by=KEY)]  # [slot, trait]
    levels: Annotated[Array, Table("<f8", by=KEY)]  # [slot, reading, part]


@shared
def deviations(trait: int) -> float:
    return (trait - NUMBER - (STEPS - 1) / 2) / PER_DEVIATION


@helper
def _number(moments: Item, value: float, frozen: bool) -> int:
    if not frozen:
        if moments.count > OUTLIERS_FROM and moments.variance > 0:
            furthest = FURTHEST * math.sqrt(moments.variance)
            value = min(max(value, moments.mean - furthest), moments.mean + furthest)
        moments.count = min(moments.count + 1, MEMORY)
        step = value - moments.mean
        moments.mean += step / moments.count
        moments.variance += (step * (value - moments.mean) - moments.variance) / moments.count
    if not moments.variance > 0:
        return 0
    place = STEPS / 2 + PER_DEVIATION * (value - moments.mean) / math.sqrt(moments.variance)
    return NUMBER + int(min(max(place, 0.0), STEPS - 1.0))


@helper
def _note_case(t: AttributeTables, row: Item, frozen: bool) -> None:
    case, traits = t.cases[row.slot], t.traits[row.slot]
    if row.opens:
        case.began, case.once, case.twice = row.time, 0, 0
    if row.time > case.began:
        traits[AGE] = _number(t.moments[AGE], math.log1p(row.time - case.began), frozen)
    if row.symbol != NO_SYMBOL:
        bit = 1 << row.symbol % 63
        traits[REPEAT] = 1 + (case.once & bit != 0) + (case.twice & bit != 0)
        case.twice |= case.once & bit
        case.once |= bit
        traits[STEPS_SO_FAR] = 1 + (mix(case.once, case.twice) >> 40 & 0xFFFFFF) % (NUMBER - 1)


@helper
def _note_reading(
    t: AttributeTables, slot: int, reading: int, first: int, value: float, frozen: bool
) -> None:
    level = t.levels[slot, reading]
    level[COUNT] += 1
    level[RECENT] += (value - level[RECENT]) * max(QUICK, 1 / level[COUNT])
    level[OLDER] += (value - level[OLDER]) * max(SLOW, 1 / level[COUNT])
    if level[COUNT] <= FIRST_VALUES:
        level[START] += (value - level[START]) / level[COUNT]
    recent = level[RECENT] + 0.0
    numbers = (value, recent, recent - level[START], recent - level[OLDER])
    for k in range(READING_TRAITS):
        t.traits[slot, first + k] = _number(t.moments[first + k], numbers[k], frozen)


@kernel
def note_traits(
    t: AttributeTables,
    rows: Array,
    places: Array,
    values: Array,
    cases: bool,
    frozen: bool,
    out: Array,
) -> None:
    """Take in some events, and fill `out` with the traits of each one's key after it.

    `values` has a row for each row of `places`, which is a trait and what the values are: a
    CATEGORY, a SIZE, or else the reading with that number. A NaN leaves the trait as it is.
    """
    for at in range(len(rows)):
        row, traits = rows[at], t.traits[rows[at].slot]
        if row.opens:
            for trait in range(len(traits)):
                traits[trait] = 0
            for level in t.levels[row.slot]:
                for part in range(LEVEL_PARTS):
                    level[part] = 0.0
        if row.symbol != NO_SYMBOL or not traits[LAST]:
            traits[LAST] = 1 + row.symbol % (NUMBER - 1)
        if cases and row.slot != NO_KEY:
            _note_case(t, row, frozen)
        for given in range(len(places)):
            trait, kind, value = places[given, 0], places[given, 1], values[given, at]
            if not abs(value) < LARGEST:
                continue
            if kind == CATEGORY:
                traits[trait], traits[trait + 1] = int(value), 0
            elif kind == SIZE:
                size = math.copysign(math.log1p(abs(value)), value)
                traits[trait] = _number(t.moments[trait], size, frozen)
            else:
                _note_reading(t, row.slot, kind, trait, value, frozen)
        for trait in range(len(traits)):
            out[at, trait] = traits[trait]
