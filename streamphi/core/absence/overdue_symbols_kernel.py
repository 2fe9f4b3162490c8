"""Finds the regular symbols that have stopped while the others go on.

Waits are measured in activity: seconds, but of a lull in the whole stream only the first few. So an
empty house makes no sensor late, and a burst of many events counts only for the time it took.

A burst is also no evidence that a symbol is regular. Weighting each gap by its length leaves the
gaps between bursts: were these at random, their mean would be `squares / (2 * total)`.
"""

import math
from typing import Annotated, NamedTuple

from streamphi.core.kit import tables
from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout
from streamphi.core.kit.tables import Table
from streamphi.core.rows.excused import is_excused
from streamphi.core.rows.layout import NO_SYMBOL
from streamphi.core.symbols.engine.counting import UNSEEN

WEEK = 604_800.0
LULL = 8.0  # Times the stream's mean gap. Of gaps at random, 1 in 3,000 is longer.
MEAN_OF = 1000.0  # Gaps, which in a home are several days'.
REGULAR = 12.0  # Gaps between bursts, before a symbol is watched.
FIRST_WAIT = 3600.0  # Seconds at most, so that a new sensor is watched within hours.
SHORTEST_WAIT = 2.0  # Seconds. Anything shorter can be the network.
ALLOWANCE = 1.25  # Times its longest gap, before a symbol can be late.
HIGHEST_LEVEL = 0.01  # However rare the symbol, a gap that is more common is no alert.
MEMORY = 4  # Intervals or weeks, whichever is longer. Then a symbol's sums are halved.
CAUTION = 1.25  # Each alert that is owed makes every limit so many times longer.
MOST_OWED = 8.0  # No alert is raised beyond this, so that none can flood.
SYMBOLS_PER_ROW = 4  # How many are looked at for each event, on average.
DONE, NEW, BACK = -1, -2, -3  # Why `follow` stopped.

SYMBOL = layout(
    seen="<f8",  # The activity at its last event,
    time="<f8",  # and the time, or NaN.
    total="<f8",  # Of its gaps,
    squares="<f8",  # of their squares,
    longest="<f8",  # and the longest.
    excused="<f8",  # The activity from which its next alert is an incident, and teaches nothing.
    known="<i8",
    late="<i8",
    unwatched="<i8",
)
HEAD = layout(
    interval="<f8",
    warm_up="<i8",
    now="<f8",  # NaN while nobody is listening.
    gaps="<f8",
    mean_gap="<f8",
    activity="<f8",
    elapsed="<f8",  # Seconds of listening,
    active="<f8",  # and the activity in them. Both fade.
    owed="<f8",  # Each alert adds one, and each interval takes one away.
    symbols="<i8",  # One more than the highest code.
    unchecked="<i8",  # Rows since the symbols were looked at.
    row="<i8",  # Where `follow` stopped.
)


class RhythmTables(NamedTuple):
    head: Annotated[Array, Table(HEAD, blank={"now": math.nan})]
    symbols: Annotated[Array, Table(SYMBOL, by=tables.SYMBOL)]


@helper
def _is_regular(symbol: Item) -> bool:
    return bool(2 * symbol.total**2 > REGULAR * symbol.squares and not symbol.unwatched)


@helper
def _pass(head: Item, gap: float, frozen: bool) -> None:
    active = min(gap, LULL * head.mean_gap) if head.gaps else gap
    head.activity += active
    head.owed = max(head.owed - gap / head.interval, 0.0)
    if not frozen:
        head.gaps = min(head.gaps + 1, MEAN_OF)
        head.mean_gap += (gap - head.mean_gap) / head.gaps
        head.elapsed += gap
        head.active += active
        if head.elapsed > MEMORY * max(head.interval, WEEK):
            head.elapsed, head.active = head.elapsed / 2, head.active / 2


@helper
def _learn(head: Item, symbol: Item) -> None:
    gap, pace = head.activity - symbol.seen, head.active / max(head.elapsed, SHORTEST_WAIT)
    if not symbol.total:  # The wait for its first event counts, or one burst would look regular.
        gap = min(gap, FIRST_WAIT * pace)
    if gap <= 0:
        return
    memory = MEMORY * max(head.interval, WEEK) * pace
    if symbol.late:
        again, symbol.excused = head.activity < symbol.excused, head.activity + memory / 2
        if not again:
            return
    symbol.total += gap
    symbol.squares += gap * gap
    symbol.longest = max(symbol.longest, gap)
    if symbol.total > memory and symbol.total**2 > 2 * REGULAR * symbol.squares:
        symbol.total, symbol.squares = symbol.total / 2, symbol.squares / 2
        symbol.longest = min(symbol.longest, math.sqrt(symbol.squares))


@helper
def _latest(head: Item, symbols: Array) -> int:
    """The code of the symbol that is furthest past its limit, or -1.

    The regular symbols share one false alarm an interval. A limit allows for how few gaps it rests
    on: after n of them, a wait of w times their sum has the chance (1 + w) ** -n.
    """
    regular = 0
    for code in range(head.symbols):
        regular += _is_regular(symbols[code])
    latest, furthest, caution = -1, 1.0, CAUTION**head.owed
    for code in range(head.symbols):
        symbol = symbols[code]
        wait = (head.activity - symbol.seen) / caution
        least = max(ALLOWANCE * symbol.longest, SHORTEST_WAIT)
        if wait > least and not symbol.late and _is_regular(symbol):
            mean = symbol.squares / (2 * symbol.total)
            each_interval = head.interval * head.active / head.elapsed / mean
            level = min(1 / (regular * each_interval), HIGHEST_LEVEL)
            limit = symbol.total * math.expm1(-math.log(level) * mean / symbol.total)
            if wait / max(limit, least) > furthest:
                latest, furthest = code, wait / max(limit, least)
    return latest


@kernel
def follow(t: RhythmTables, rows: Array, start: int, frozen: bool, excused: Array) -> int:
    """Take in the rows from `start`, until they are DONE or the one at `row` needs the caller.

    It stops before a NEW symbol, which the caller makes `known`. It stops after a late one that is
    BACK, and after a row that makes one late, whose code it then gives.
    """
    head, symbols = t.head[0], t.symbols
    for at in range(start, len(rows)):
        row, head.row = rows[at], at
        code, gap = row.symbol, row.now - head.now
        is_symbol = code != UNSEEN and code != NO_SYMBOL
        if is_symbol and not symbols[code].known:
            return NEW
        time = row.now + row.origin
        if gap > 0:
            _pass(head, gap, frozen or is_excused(excused, time - gap, time))
        if not gap < 0:
            head.now = row.now
        head.unchecked += 1
        if is_symbol:
            symbol = symbols[code]
            if not (frozen or is_excused(excused, symbol.time + row.origin, time)):
                _learn(head, symbol)
            symbol.seen, symbol.time = head.activity, row.now
            if symbol.late:
                symbol.late = 0
                return BACK
        may_alert = gap > 0 and row.seq > head.warm_up and head.owed + 1 <= MOST_OWED
        if may_alert and head.unchecked * SYMBOLS_PER_ROW >= head.symbols:
            head.unchecked = 0
            late = _latest(head, symbols)
            if late >= 0:
                symbols[late].late = 1
                head.owed += not is_excused(excused, time, time)
                return late
    return DONE
