"""The kernel that counts, for each symbol, how often a target followed it and how soon.

An event opens a question: will the target come to this key within its span? While that is open,
the symbol opens no other there, so a burst counts once. Whether a question is opened depends only
on the past, so each is a fair trial. A key's questions are a linked list in one pool.
"""

import math
from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout
from streamphi.core.kit.tables import KEY, POOL, SYMBOL, Table
from streamphi.core.rows.layout import NO_SYMBOL
from streamphi.core.symbols.engine.counting import UNSEEN

MOST_OPEN = 128  # Questions of one key. Each event walks them, so further symbols wait for room.

HEAD = layout(
    span="<f8",
    onset="<f8",
    timed="<i8",
    free="<i8",  # The first unused question. Question 0 ends every list.
)
SLOT = layout(
    events="<f8",
    quiet="<i8",  # Whether the target came, and its onset is not known to have passed,
    came="<f8",  # and when, or NaN.
    first="<i8",
)
QUESTION = layout(asked="<f8", slot="<i4", symbol="<i4", next="<i4")  # An unused one has symbol 0.
COUNT = layout(asked="<i8", followed="<i8", waited="<f8")


class TallyTables(NamedTuple):
    head: Annotated[Array, Table(HEAD, stored=False)]
    keys: Annotated[Array, Table(SLOT, by=KEY)]
    open: Annotated[Array, Table(QUESTION, by=POOL, refers={"slot": KEY, "symbol": SYMBOL})]
    counts: Annotated[Array, Table(COUNT, by=SYMBOL)]


@helper
def _settle(t: TallyTables, row: Item, hit: bool, ends: bool, frozen: bool) -> int:
    """Close the questions that this event settles. Returns how many more its symbol may open."""
    head, key, pool, counts = t.head[0], t.keys[row.slot], t.open, t.counts
    at = row.time if head.timed else key.events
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
        if hit or ends or wait + (1 - head.timed) > head.span:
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
    t: TallyTables, rows: Array, marks: Array, start: int, closing: bool, frozen: bool
) -> int:
    """Take the rows from `start` on. Returns the first that lacks room, or their number."""
    head, pool = t.head[0], t.open
    for i in range(start, len(rows)):
        row, hit = rows[i], not closing and marks[i] & 1 != 0
        known = row.symbol != UNSEEN and row.symbol != NO_SYMBOL and not frozen
        ends = closing or row.ends != 0
        if known and not (ends or head.free):
            return i
        key, time = t.keys[row.slot], row.time
        key.events += 1
        room = _settle(t, row, hit, ends, frozen)
        if hit or (key.quiet and math.isnan(key.came)):
            key.quiet, key.came = head.onset > 0, time
        if time - key.came >= head.onset:
            key.quiet = 0
        if ends:
            key.events, key.quiet, key.came = 0, 0, 0
        elif known and room > 0 and not key.quiet and not (head.timed and math.isnan(time)):
            n = head.free
            question = pool[n]
            head.free, question.next, key.first = question.next, key.first, n
            question.asked = time if head.timed else key.events
            question.slot, question.symbol = row.slot, row.symbol
            t.counts[row.symbol].asked += 1
    return len(rows)
