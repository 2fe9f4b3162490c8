"""The kernel that counts, for each symbol, how often a target followed it and how soon.

An event opens a question: will the target come to this key within its span? While that is open,
the symbol opens no other there, so a burst counts once. Whether a question is opened depends only
on the past, so each is a fair trial. A key's questions are a linked list in one pool.
"""

import math

from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout
from streamphi.core.symbols.engine.counting import UNSEEN

MOST_OPEN = 128  # Questions of one key. Each event walks them, so further symbols wait for room.

HEAD = layout(
    span="<f8",
    onset="<f8",
    timed="<i8",
    clock_set="<f8",  # Seconds in all. Times are kept without them.
    free="<i8",  # The first unused question. Question 0 ends every list.
)
KEY = layout(
    events="<f8",
    quiet="<i8",  # Whether the target came, and its onset is not known to have passed,
    came="<f8",  # and when, or NaN.
    first="<i8",
)
QUESTION = layout(asked="<f8", slot="<i4", symbol="<i4", next="<i4")  # An unused one has symbol 0.
COUNT = layout(asked="<i8", followed="<i8", waited="<f8")


@helper
def _settle(
    head: Item, key: Item, pool: Array, counts: Array, row: Item, hit: bool, frozen: bool
) -> int:
    """Close the questions that this event settles. Returns how many more its symbol may open."""
    at = row.time - head.clock_set if head.timed else key.events
    room, earlier, n = MOST_OPEN, 0, key.first
    while n:
        question = pool[n]
        following, wait = question.next, at - question.asked
        if hit and not frozen:
            count = counts[question.symbol]
            if wait <= head.span:
                count.followed += 1
                count.waited += max(wait, 0.0)
            elif math.isnan(wait):
                count.asked -= 1
        # The next event is one further on, but may come at the same time.
        if hit or row.ends or wait + (1 - head.timed) > head.span:
            if earlier:
                pool[earlier].next = following
            else:
                key.first = following
            question.symbol, question.next, head.free = 0, head.free, n
        else:
            room, earlier = 0 if question.symbol == row.symbol else room - 1, n
        n = following
    return room


@kernel
def count_followers(
    heads: Array,
    keys: Array,
    pool: Array,
    counts: Array,
    rows: Array,
    hits: Array,
    start: int,
    frozen: bool,
) -> int:
    """Take the rows of STEP from `start` on. Returns the first that lacks room, or their number."""
    head = heads[0]
    for i in range(start, len(rows)):
        row, hit = rows[i], hits[i] != 0
        known = row.symbol != UNSEEN and not frozen
        if row.slot >= len(keys) or (known and (row.symbol >= len(counts) or not head.free)):
            return i
        key, time = keys[row.slot], row.time - head.clock_set
        key.events += 1
        room = _settle(head, key, pool, counts, row, hit, frozen)
        if hit or (key.quiet and math.isnan(key.came)):
            key.quiet, key.came = head.onset > 0, time
        if time - key.came >= head.onset:
            key.quiet = 0
        if row.ends:
            key.events, key.quiet, key.came = 0, 0, 0
        elif known and room > 0 and not key.quiet and not (head.timed and math.isnan(time)):
            n = head.free
            question = pool[n]
            head.free, question.next, key.first = question.next, key.first, n
            question.asked = time if head.timed else key.events
            question.slot, question.symbol = row.slot, row.symbol
            counts[row.symbol].asked += 1
    return len(rows)
