"""What a curve knows of a key, and the contexts that it makes of that."""

import math

import numpy as np

from streamphi.core.kit.compiling import Array, Item, helper, shared, widened
from streamphi.core.kit.hashing import scatter
from streamphi.core.rows.layout import NO_SYMBOL, WEEK_MINUTES
from streamphi.core.waits import state as kind
from streamphi.core.waits.state import LATELY, RECENT, SIDES, TARGET, TRAITS, Arrays
from streamphi.core.waits.traits import odds_of

TICKS = 4  # Per horizon, so a warning in a silence is at most a quarter of it late.
HEAT_SCALES = 3  # Heat fades over this many horizons, so that it tells of the last few.
LONGEST_RUN = 32  # Longer runs are alike.
OLDEST = 64  # In ticks. Symbols that came longer ago are alike.
PAST_ONE = 1.0001  # Ticks fall on the edges of bins, and rounding should not pick the side.
NEVER = 127  # In place of a bin.
_DOUBLINGS = np.array([max(n.bit_length() - 1, 0) for n in range(OLDEST + 2)])  # Whole log2.


@helper
def context(of: int, small: int, codes: int) -> int:
    """Its kind, a number below 128 and up to three codes, packed so that they can be read back."""
    return (of - 256) << 55 | (small & 127) << 48 | codes


@shared
def kind_of(packed: Item) -> Item:
    """The kind of a context, or of each in an array."""
    return (packed >> 55) + 256


@helper
def wait_bin(ticks: float) -> int:
    """Three bins for each two doublings."""
    return min(int(1.5 * math.log2(PAST_ONE + ticks)), NEVER - 1) if ticks > 0 else 0


@helper
def heat_at(key: Item, at: float, scale: float) -> float:
    if key.heat == 0 or at == key.last:
        return float(key.heat)
    return float(key.heat * math.exp((key.last - at) / (HEAT_SCALES * scale)))


@helper
def note(c: Arrays, row: Item, at: float, mark: int, sides: Array, traits: Array) -> None:
    """Take in a key's event. `mark` is twice its pattern's progress, plus 1 for a target symbol."""
    slot, key, symbol = row.slot, c.slots[row.slot], row.symbol & 0xFFFF
    unbroken = key.events > 0 and not key.untimed and not math.isnan(row.time)
    key.gap = int(math.log2(1 + at - key.last)) if unbroken and c.head[0].timed else -1
    key.heat = heat_at(key, at, c.head[0].scale) + (mark & 1)
    key.time = at if c.head[0].timed else key.time if math.isnan(row.time) else row.time
    if mark & 1:
        key.hit, key.hit_time = at, at if c.head[0].timed else row.time
    if key.progress != mark >> 1:
        key.progress, key.progressed = mark >> 1, at
    key.last, key.state, key.untimed = at, row.state, math.isnan(row.time)
    key.events = min(key.events + 1, 1 << 30)
    for field in range(min(len(sides), c.sides.shape[1])):
        c.sides[slot, field] = sides[field]
    for trait in range(c.traits.shape[1]):
        c.traits[slot, trait] = traits[trait] if trait < len(traits) else 0
    if symbol == NO_SYMBOL:
        return
    key.run = min(key.run + 1, LONGEST_RUN) if key.symbols[0] == symbol else 1
    key.symbols[2], key.symbols[1], key.symbols[0] = key.symbols[1], key.symbols[0], symbol
    place = 0
    while place < key.known and key.recent[place] != symbol:
        place += 1
    key.known = min(max(widened(key.known), place + 1), RECENT)
    for later in range(min(place, RECENT - 1), 0, -1):
        key.recent[later], key.came[later] = key.recent[later - 1], key.came[later - 1]
    key.recent[0], key.came[0] = symbol, at


@helper
def _context_at(c: Arrays, slot: int, at: float, quiet: int, minute: int, column: int) -> int:
    """The context for one column of a question's rows, or 0 where it has none."""
    head, key, of = c.head[0], c.slots[slot], column - RECENT
    last, target, per_tick = widened(key.symbols[0]), head.awaits == TARGET, TICKS / head.scale
    second, third = widened(key.symbols[1]) << 16, widened(key.symbols[2]) << 32
    hour, waited = minute // 60 % 24, min(quiet, 1)
    small, codes = quiet, last
    if of < 0:
        # A sign means little once the target has followed it.
        age, followed = (at - key.came[column]) * per_tick, key.hit >= key.came[column]
        small = 2 * _DOUBLINGS[int(PAST_ONE + min(max(age, 0.0), OLDEST))] + followed
        of, codes = LATELY, widened(key.recent[column])
    elif of >= SIDES:
        small, codes = 0, last | widened(c.sides[slot, of - SIDES]) << 16
    elif of == kind.LAST_TWO:
        codes = last | second
    elif of == kind.LAST_THREE:
        small, codes = waited, last | second | third
    elif of == kind.STATE:
        codes = widened(key.state)
    elif of == kind.RUN:
        codes = last | _DOUBLINGS[2 * min(max(key.run, 1), LONGEST_RUN)] << 16
    elif of == kind.GAP:
        small, codes = waited, last | (widened(key.gap) + 1) << 16
    elif of == kind.HOUR:
        small, codes = hour, 0
    elif of == kind.HOUR_LAST:
        small, codes = hour, last | waited << 16
    elif of in (kind.HEAT, kind.HEAT_LAST):
        small = int(2 * math.log2(1 + 4 * heat_at(key, at, head.scale))) if key.heat else 0
        codes = waited if of == kind.HEAT else last
    elif of == kind.WEEKDAY:
        small, codes = minute // (12 * 60), 0
    elif of == kind.COUNT:
        if target and head.timed:
            return 0  # Of a key that never ends, it only says when a thing happened.
        small = wait_bin(float(key.events))
    elif of == kind.HOURS_QUIET:
        codes = hour // 3
    elif of != kind.LAST and not target:
        return 0
    elif of == kind.QUIET:
        codes = 0
    elif of in (kind.SINCE, kind.SINCE_LAST):
        small = NEVER if math.isnan(key.hit) else wait_bin((at - key.hit) * per_tick)
        codes = 0 if of == kind.SINCE else last
    elif of == kind.PROGRESS:
        if not head.of_pattern:
            return 0
        codes = widened(key.progress)
        small = wait_bin((at - key.progressed) * per_tick) if codes and head.timed else 0
    return context(of, small, codes)


@helper
def place_of(c: Arrays, wanted: int) -> int:
    """Where in the table a context is, or would go."""
    mask = len(c.table) - 1
    place = scatter(wanted ^ wanted >> 29) >> 32 & mask
    while c.table[place] and c.contexts[c.table[place]] != wanted:
        place = (place + 1) & mask
    return place


@helper
def find_rows(c: Arrays, slot: int, at: float, time: float, question: int, create: bool) -> None:
    """Fill in a question's rows and traits."""
    head = c.head[0]
    quiet = wait_bin((at - c.slots[slot].last) * TICKS / head.scale)
    minute = 0
    if not math.isnan(time):
        minute = (math.floor((time + head.origin) / 60) + head.week) % WEEK_MINUTES
    recent = widened(c.slots[slot].known)
    for column in range(0 if head.awaits == TARGET else RECENT, c.rows.shape[1]):
        wanted = row = 0
        if not recent <= column < RECENT:
            wanted = _context_at(c, slot, at, quiet, minute, column)
        if wanted:
            place = place_of(c, wanted)
            if create and not c.table[place]:
                c.table[place], c.contexts[head.rows] = head.rows, wanted
                head.rows += 1
            row = widened(c.table[place])
        c.rows[question, column] = row
    for trait in range(c.traits.shape[1]):
        c.asked_traits[question, trait] = c.traits[slot, trait]


@helper
def weigh_traits(c: Arrays, question: int) -> None:
    for horizon in range(len(c.horizons)):
        odds, _ = odds_of(c.trait_weights[horizon], c.asked_traits[question])
        c.inputs[question, horizon, TRAITS] = odds
