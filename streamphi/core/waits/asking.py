"""Where a key stands on a curve, and asking the curve a question about it."""

import math

from streamphi.core.kit.compiling import Array, Item, helper
from streamphi.core.kit.hashing import mix
from streamphi.core.rows.layout import BLANK
from streamphi.core.waits.contexts import TICKS, find_rows, weigh_traits
from streamphi.core.waits.hazard import SETTLED_FROM
from streamphi.core.waits.questions import (
    THIN_PENDING,
    TOLD,
    is_kept,
    judge,
    keep_late,
    keep_pending,
    probe_edge,
)
from streamphi.core.waits.state import Arrays

# Questions that overlap share their answer. In a silence four do, and those of a burst are worth
# little more together: at a power of 1, nothing more.
WORTH, BURST_POWER = 1 / TICKS, 0.75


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
def ask(c: Arrays, slot: int, at: float, time: float, keep: bool, chains: Array) -> None:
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
    asked.next, asked.late_in, asked.counted, asked.partly = 0, BLANK, 0, 0.0
    asked.worth = WORTH * min((TICKS + 1) / key.busy, 1.0) ** BURST_POWER
    find_rows(c, slot, at, time, question, question > 0)
    asked.probe = -1
    # Every wait is counted, but a regression that has settled is tried on fewer.
    skipping = (1 << min(head.offered // SETTLED_FROM, 3)) - 1
    if head.horizons or mix(head.offered, 0) >> 40 & skipping == 0:
        asked.probe = 0 if head.horizons else probe_edge(c, head.offered)
    if asked.probe >= 0:
        weigh_traits(c, question)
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
