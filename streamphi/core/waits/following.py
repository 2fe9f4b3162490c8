"""The kernels that change a curve. Between events, each open key's target is asked at ticks."""

import math

from streamphi.core.kit.compiling import Array, Item, helper, kernel, widened
from streamphi.core.kit.tournament import play_all, set_tick
from streamphi.core.rows.layout import BLANK, CLOSE, EVENTS, PASS, PEEK, READ, RESUME, STOP
from streamphi.core.waits.asking import ask, open_key, position
from streamphi.core.waits.contexts import TICKS, note, place_of
from streamphi.core.waits.hazard import is_informed
from streamphi.core.waits.quantiles import read
from streamphi.core.waits.questions import answer, release, settle, sweep
from streamphi.core.waits.state import (
    BASE,
    CLOSED,
    END,
    EPISODE,
    IS_QUIET,
    NEXT,
    TARGET,
    TICK,
    UNTRIED,
    Arrays,
)

MOST_ROWS = 50_000  # About 10 MB.
LATE_PER_SWEEP, MOST_SWEPT = 256, 4  # At each event. Many open waits would else be heard of late.
SHORTEST_TICK = 0.01  # Seconds. It bounds the work for a horizon of milliseconds.
# In a long silence a tick waits for a share of it, which grows with the number of keys.
LEAST_SHARE, SHARE_PER_KEY = 1 / 32, 1 / 4096


@kernel
def index(c: Arrays) -> None:
    """Fill the tournament of ticks, and the empty table."""
    play_all(c.ticks, c.slots)
    for row in range(BASE + 1, c.head[0].rows):
        c.table[place_of(c, c.contexts[row])] = row


@kernel
def shift(c: Arrays, slots: Array, seconds: Array) -> None:
    """Move all the times of some keys, each by its own amount."""
    for number in range(len(slots)):
        key, by = c.slots[slots[number]], seconds[number]
        key.time += by
        key.hit_time += by
        if c.head[0].timed:
            key.last, key.asked, key.hit = key.last + by, key.asked + by, key.hit + by
            key.stretch, key.progressed = key.stretch + by, key.progressed + by
            for place in range(key.known):
                key.came[place] += by
            for first in (c.cursors[slots[number], -1], key.late):
                question = first
                while question:
                    c.questions[question].asked += by
                    c.questions[question].answered += by
                    question = c.questions[question].next
            set_tick(c.ticks, c.slots, slots[number], key.tick + by)


@helper
def _take_event(c: Arrays, row: Item, at: float, mark: int) -> int:
    """Answer the key's questions if this is what they await. Gives the trace's flags."""
    head, key, flags = c.head[0], c.slots[row.slot], CLOSED * row.ends
    if not math.isnan(row.time):
        head.now = row.now
        if row.minute >= 0:
            head.week = row.minute - math.floor((row.time + row.origin) / 60)
    hit = head.awaits == TARGET and mark & 1 != 0
    goes_on = head.of_pattern == 2 and key.progress > 0
    if hit and not (goes_on or (at if head.timed else row.time) - key.hit_time < head.onset):
        flags |= EPISODE
    if hit or head.awaits == NEXT or (head.awaits == END and row.ends != 0):
        answer(c, row.slot, at)
    return int(flags)


@helper
def _step(
    c: Arrays,
    kind: int,
    slot: int,
    at: float,
    time: float,
    flags: int,
    chains: Array,
    excused: Array,
    frozen: bool,
) -> None:
    """Settle a key's questions up to the position `at`, and ask the next. A tick is a PASS."""
    head, key = c.head[0], c.slots[slot]
    due, cut = at, math.nan
    if kind in (CLOSE, STOP):
        due, cut = -math.inf, -math.inf if math.isnan(at) else at
    elif flags & CLOSED:
        due = cut = math.inf
    elif kind == EVENTS and head.timed:  # Another event may yet come at this very time.
        due = at - abs(at) * 2e-16 - 1e-300
    settle(c, slot, due, cut, frozen)
    release(c, slot, cut, excused, frozen)
    if kind == EVENTS and not frozen and (time == head.now or not head.timed):
        for _ in range(min(1 + head.late // LATE_PER_SWEEP, MOST_SWEPT)):
            sweep(c, time, excused)
    tick = key.tick
    if math.isnan(cut) and (slot or head.awaits != END):
        known = not (head.timed and math.isnan(time))
        ask(c, slot, at, at if head.timed else key.time, known and kind != RESUME, chains)
        if known and head.timed and head.horizons:
            share = min(max(head.keys * SHARE_PER_KEY, LEAST_SHARE), 1.0)
            tick = at + max(c.horizons[0].span / TICKS, (at - key.last) * share, SHORTEST_TICK)
    if flags & CLOSED:
        key.events, tick, head.keys = 0, math.inf, head.keys - 1
        for horizon in range(head.horizons):
            c.chances[slot, horizon] = math.nan
    if tick != key.tick:
        set_tick(c.ticks, c.slots, slot, tick)


@helper
def _trace(c: Arrays, slot: int, seq: int, at: float, time: float, flags: int) -> None:
    head = c.head[0]
    if (at if head.timed else time) - c.slots[slot].hit_time < head.onset:
        flags |= IS_QUIET
    if c.horizons[0].chained and not is_informed(c, c.horizons[0].edge):
        flags |= UNTRIED
    for horizon in range(head.horizons):
        row = c.trace[horizon, head.traced]
        row.slot, row.seq, row.position, row.time, row.flags = slot, seq, at, time, flags
        row.probability = c.chances[slot, horizon]
    head.traced += 1


@kernel
def follow(
    c: Arrays,
    kind: int,
    rows: Array,
    number: int,
    marks: Array,
    sides: Array,
    traits: Array,
    chains: Array,
    excused: Array,
    frozen: bool,
    out: Array,
    depth: int,
) -> int:
    """Take the rows from `number` on until room runs out, and give the first that is not done.

    If `out` has rows, each gets a reading of the curve after its row, to this `depth`.
    """
    head = c.head[0]
    while number < len(rows):
        row, chain = rows[number], chains[min(number, len(chains) - 1)]
        slot, time, does, flags = widened(row.slot), row.time, kind, CLOSED * (kind == CLOSE)
        if kind < READ:
            if (
                head.rows + c.rows.shape[1] > min(len(c.contexts), MOST_ROWS)
                or (head.questions == len(c.questions) and not head.free)
                or head.traced == c.trace.shape[1]
            ):
                break
            head.origin, next_to_tick = row.origin, widened(c.ticks[1])
            if kind <= PASS and c.slots[next_to_tick].tick <= time:
                slot, time, does, flags = next_to_tick, c.slots[next_to_tick].tick, PASS, TICK
            elif kind == PASS:
                head.now = time
                return len(rows)
        key = c.slots[slot]
        at = time if head.timed else key.last
        if does in (EVENTS, PEEK):
            at, mark = position(c, key, time), marks[number] if head.awaits == TARGET else 1
            if not key.events:
                open_key(key, at)
                head.keys += does == EVENTS
            if does == EVENTS:
                flags = _take_event(c, row, at, mark)
            side_codes = sides[:, min(number, sides.shape[1] - 1)]
            note(c, row, at, mark, side_codes, traits[min(number, len(traits) - 1)])
        if kind < READ:
            _step(c, does, slot, at, time, flags, chain, excused, frozen)
            if head.horizons and kind != STOP:
                _trace(c, slot, row.seq - (does == PASS), at, time, flags)
        if does != PASS:
            if len(out):
                at = at if kind == PEEK else key.asked
                read(c, BLANK if flags & CLOSED else slot, at, depth, chain, out[number])
            number += 1
    return number
