"""Finds the right event at the wrong hour: a symbol in a part of the day that it has kept out of.

A visit is an hour in which a symbol came, however often. So a burst counts once.
"""

import math
from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout
from streamphi.core.kit.tables import SYMBOL, Table
from streamphi.core.rows.layout import NO_SYMBOL

HOURS = 24
VISIT = 3  # An odd visit counts 1. So what comes at the same odd hour three times is a habit.
MOST = 250  # Of one hour. Then all are halved, so that an hour which was given up is odd again.
LEAST_VISITS = 20  # After fewer, an hour that is new is no surprise.
LEAST_DAYS = 7  # Since a symbol first came. Fewer may not have held a weekend.
MOST_OWED = 8.0  # Alerts in a row. Each interval then allows one more.
REST_SECONDS = 3 * 3600.0  # After an alert. Whoever is up at night sets off many symbols.

HEAD = layout(
    evidence="<f8",  # Visits that the empty hours would have had, if all hours were alike.
    interval="<f8",
    warm_up="<i8",
    paid_at="<f8",  # When no alert will be owed any longer.
    alerted_at="<f8",
    first="<i4",  # The empty hours around the event that `next_odd` found.
    last="<i4",
)
HABIT = layout(
    visits=("u1", HOURS),
    since="<i4",  # The day of its first visit, from 1.
    latest="<i4",  # The hour of the week of its latest, from 1.
)


class HourTables(NamedTuple):
    head: Annotated[Array, Table(HEAD, blank={"paid_at": -math.inf, "alerted_at": -math.inf})]
    habits: Annotated[Array, Table(HABIT, by=SYMBOL)]


@helper
def _empty_hours(habit: Item, hour: int, step: int) -> int:
    """How many hours in a row beside this one have had no visit."""
    count = 0
    while count < HOURS - 1 and habit.visits[(hour + step * (count + 1)) % HOURS] < VISIT:
        count += 1
    return count


@helper
def _is_odd(head: Item, habit: Item, hour: int) -> bool:
    before, after = _empty_hours(habit, hour, -1), _empty_hours(habit, hour, 1)
    head.first, head.last = (hour - before) % HOURS, (hour + after) % HOURS
    visits = 0
    for each in range(HOURS):
        visits += habit.visits[each]
    # Habits shift, so the emptiness counts only as far as it reaches on both sides.
    reach = min(before, after)
    lacking = visits / VISIT * (2 * reach + 1) / HOURS
    return bool(reach and visits >= LEAST_VISITS * VISIT and lacking >= head.evidence)


@kernel
def next_odd(t: HourTables, rows: Array, start: int, frozen: bool) -> int:
    """Take in the rows from `start` through the first at an odd hour. Gives that row, or -1."""
    head = t.head[0]
    for at in range(start, len(rows)):
        row = rows[at]
        if row.minute < 0 or not NO_SYMBOL < row.symbol < len(t.habits) or math.isnan(row.time):
            continue
        habit, hour = t.habits[row.symbol], row.minute // 60
        if habit.latest == hour + 1:
            continue
        day = int(row.time // 86_400) + 1
        habit.latest, habit.since, hour = hour + 1, habit.since or day, hour % HOURS
        owed = max(head.paid_at - row.now, 0.0) / head.interval
        judges = day - habit.since >= LEAST_DAYS and row.seq > head.warm_up
        odd = judges and habit.visits[hour] < VISIT and _is_odd(head, habit, hour)
        if not frozen:
            habit.visits[hour] += 1 if odd else VISIT
            for each in range(HOURS if habit.visits[hour] >= MOST else 0):
                habit.visits[each] //= 2
        rested = row.now - head.alerted_at >= min(REST_SECONDS, head.interval)
        if odd and rested and owed + 1 <= MOST_OWED:
            head.paid_at = row.now + (owed + 1) * head.interval
            head.alerted_at = row.now
            return at
    return -1
