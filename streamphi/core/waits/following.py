"""The kernels that change a curve. Between events, each open key's target is asked at ticks."""

import math

from streamphi.core.kit.compiling import Array, Item, helper, kernel, widened
from streamphi.core.waits.contexts import TICKS, find_rows, note, place_of
from streamphi.core.waits.hazard import is_informed
from streamphi.core.waits.questions import (
    THIN_PENDING,
    TOLD,
    answer,
    is_kept,
    judge,
    keep_late,
    keep_pending,
    probe_edge,
    release,
    settle,
    sweep,
)
from streamphi.core.waits.state import (
    BASE,
    CLOSED,
    COUNTED_HIT,
    END,
    HIT,
    IS_QUIET,
    NEXT,
    TARGET,
    TICK,
    UNTRIED,
    Arrays,
)

# What the steps are: events; a time until which nothing came; keys to close; keys whose questions
# can't be settled fairly; and keys to ask again after an interruption.
EVENTS, PASS, CLOSE, CUT, RESUME = range(5)
MOST_ROWS = 50_000  # About 10 MB.
SHORTEST_TICK = 0.01  # Seconds. It bounds the work for a horizon of milliseconds.
# In a long silence a tick waits for a share of it, which grows with the number of keys.
LEAST_SHARE, SHARE_PER_KEY = 1 / 32, 1 / 4096
# Questions that overlap share their answer. In a silence four do, and those of a burst are worth
# little more together: at a power of 1, nothing more.
WORTH, BURST_POWER = 1 / TICKS, 0.75
PROBABILITIES = 5  # The first of their columns in the trace.


@helper
def _play(c: Arrays, node: int) -> None:
    left, right = c.ticks[2 * node], c.ticks[2 * node + 1]
    c.ticks[node] = left if c.slots[left].tick <= c.slots[right].tick else right


@helper
def _set_tick(c: Arrays, slot: int, time: float) -> None:
    c.slots[slot].tick, node = time, (len(c.slots) + slot) // 2
    while node:
        _play(c, node)
        node //= 2


@kernel
def index(c: Arrays, rows: bool) -> None:
    """Fill the tournament of ticks, and if `rows` the empty table."""
    for slot in range(len(c.slots)):
        c.ticks[len(c.slots) + slot] = slot
    for node in range(len(c.slots) - 1, 0, -1):
        _play(c, node)
    for row in range(BASE + 1, c.head[0].rows if rows else 0):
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
            _set_tick(c, slots[number], key.tick + by)


@helper
def open_key(key: Item, at: float) -> None:
    key.last = key.asked = at
    key.heat, key.busy, key.known, key.run, key.progress = 0.0, 0.0, 0, 0, 0
    key.time = key.hit = key.hit_time = key.stretch = math.nan
    key.symbols[0] = key.symbols[1] = key.symbols[2] = 0


@helper
def position(c: Arrays, key: Item, time: float) -> float:
    """Where a key's event lies. One of unknown time counts as coming with the one before."""
    if not c.head[0].timed:
        return float(key.last + 1) if key.events else 0.0
    if not key.events:
        return 0.0 if math.isnan(time) else time
    return time if time > key.last else float(key.last)


@helper
def quiet_for(c: Arrays, key: Item, time: float) -> float:
    """How long the aftermath of the key's last hit still lasts. Positive only while it does."""
    return float(key.hit_time + c.head[0].onset - time)


@helper
def told(c: Arrays, question: int, horizon: int, quiet: float) -> float:
    """A horizon's probability, unless the key is `quiet` for some more seconds.

    The curve learns from every hit, since the signs of a repeat are also those of a first one.
    In an aftermath it therefore speaks of hits that don't count.
    """
    if not quiet > 0:
        return float(c.inputs[question, horizon, TOLD])
    return 0.0 if c.head[0].timed and quiet >= c.horizons[horizon].span else math.nan


@helper
def _ask(c: Arrays, slot: int, at: float, time: float, keep: bool, chains: Array) -> None:
    head, key, question = c.head[0], c.slots[slot], 0
    key.busy, key.asked = 1 + key.busy * math.exp(-abs(at - key.asked) / head.scale), at
    head.offered += 1
    if keep and is_kept(head.offered, head.pending // THIN_PENDING):
        if head.free:
            question, head.free = head.free, c.questions[head.free].next
        else:
            question, head.questions = head.questions, head.questions + 1
    asked = c.questions[question]
    asked.asked, asked.answered = at, math.inf
    asked.next, asked.late_in, asked.counted = 0, -1, 0
    asked.worth = WORTH * min((TICKS + 1) / key.busy, 1.0) ** BURST_POWER
    asked.probe = 0 if head.horizons else probe_edge(c, head.offered)
    find_rows(c, slot, at, time, question, question > 0)
    judge(c, question, chains)
    quiet = quiet_for(c, key, time)
    for horizon in range(head.horizons):
        c.chances[slot, horizon] = told(c, question, horizon, quiet)
        if quiet > 0:
            c.inputs[question, horizon, TOLD] = math.nan  # It is not scored.
    if question and head.horizons:
        keep_pending(c, slot, question)
    elif question:
        keep_late(c, slot, question)


@kernel
def follow(
    c: Arrays,
    what: int,
    steps: Array,
    start: int,
    marks: Array,
    sides: Array,
    chains: Array,
    frozen: bool,
) -> int:
    """Take steps from `start` on until room runs out, and give the first that is not done."""
    head, number = c.head[0], start
    ticking = head.timed and head.horizons > 0
    while number < len(steps):
        step = steps[number]
        if (
            head.rows + c.rows.shape[1] > min(len(c.contexts), MOST_ROWS)
            or (head.questions == len(c.questions) and not head.free)
            or head.traced == len(c.trace)
            or step.slot >= len(c.slots)
        ):
            break
        slot, time, flags = widened(c.ticks[1]), step.time, 0
        if what <= PASS and c.slots[slot].tick <= time:
            time, flags = c.slots[slot].tick, TICK
        elif what == PASS:
            head.now = time
            return len(steps)
        else:
            slot = step.slot
        key, event = c.slots[slot], what == EVENTS and not flags
        at = time if head.timed else key.last
        due, cut, asks = at, math.nan, True
        if what in (CLOSE, CUT):
            due, cut, asks = -math.inf, -math.inf if math.isnan(at) else at, False
            flags = CLOSED if what == CLOSE else 0
        elif event:
            at = position(c, key, time)
            if not key.events:
                open_key(key, at)
                head.keys += 1
            if not math.isnan(time):
                head.now = step.now
                head.week = step.minute - math.floor(time / 60) if step.minute >= 0 else head.week
            mark = marks[number] if head.awaits == TARGET else 1
            if head.awaits == TARGET and mark & 1:
                soon = (at if head.timed else time) - key.hit_time < head.onset
                flags = HIT if soon else HIT | COUNTED_HIT
            if flags & HIT or head.awaits == NEXT or (head.awaits == END and step.ends):
                answer(c, slot, at)
            note(c, step, slot, at, mark, sides[number])
            # Another event may yet come at this very time.
            due = at - abs(at) * 2e-16 - 1e-300 if head.timed else at
            if step.ends:
                due, cut, asks, flags = math.inf, math.inf, False, flags | CLOSED

        settle(c, slot, due, cut, frozen)
        release(c, slot, cut, frozen)
        if event and not frozen and (time == step.now or not head.timed):
            sweep(c, time)
        tick = key.tick
        if asks and (slot or head.awaits != END):
            known = not (head.timed and math.isnan(time))
            _ask(c, slot, at, at if head.timed else key.time, known and what != RESUME, chains)
            if ticking and known:
                share = min(max(head.keys * SHARE_PER_KEY, LEAST_SHARE), 1.0)
                tick = at + max(c.horizons[0].span / TICKS, (at - key.last) * share, SHORTEST_TICK)
        if flags & CLOSED:
            key.events, tick, head.keys = 0, math.inf, head.keys - 1
            for horizon in range(head.horizons):
                c.chances[slot, horizon] = math.nan
        if tick != key.tick:
            _set_tick(c, slot, tick)

        if head.horizons and what != CUT:
            if (at if head.timed else time) - key.hit_time < head.onset:
                flags |= IS_QUIET
            if c.horizons[0].chained and not is_informed(c, c.horizons[0].edge):
                flags |= UNTRIED
            row = c.trace[head.traced]
            row[0], row[1], row[2], row[3], row[4] = slot, at, time, number, flags
            for horizon in range(head.horizons):
                row[PROBABILITIES + horizon] = c.chances[slot, horizon]
            head.traced += 1
        number += not flags & TICK
    return number
