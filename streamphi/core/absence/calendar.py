"""The half hours of the local week in which a stream is closed, as a shop is at weekends.

A half hour gains a point when it passes in an unusual silence, and loses one when it doesn't. So a
holiday closes nothing, and one visit on a Sunday opens nothing. Until it has first passed, it is
like the same half hour of the day before. Times here are seconds from a Monday, 00:00.
"""

from streamphi.core.kit.compiling import Array, Item, helper

SLOT, DAY_SLOTS, SLOTS = 1800.0, 48, 336
UNKNOWN, SURELY_OPEN, OPEN, CLOSED, SURELY_CLOSED = range(5)
# The share of the latest closed half hours that had an event after all. With more, the stream keeps
# no calendar: in a home, last week's trip says little of this week.
MOST_BROKEN, REMEMBERED = 0.05, 200


@helper
def note(head: Item, points: Array, start: float, end: float, unusual: bool) -> None:
    """Take in the gap between two events. `head.broken` is as `MOST_BROKEN` says."""
    first = int(start / SLOT)
    for slot in range(first, min(int(end / SLOT), first + SLOTS)):
        before, step = points[slot % SLOTS] or OPEN, 1 if unusual and slot > first else -1
        if before >= CLOSED:
            head.closed = min(head.closed + 1, REMEMBERED)
            head.broken += ((slot == first) - head.broken) / head.closed
        points[slot % SLOTS] = min(max(before + step, SURELY_OPEN), SURELY_CLOSED)


@helper
def _is_closed(points: Array, slot: int) -> bool:
    for days in range(7):
        known = points[(slot - days * DAY_SLOTS) % SLOTS]
        if known != UNKNOWN:
            return bool(known >= CLOSED)
    return False


@helper
def opening(points: Array, time: float) -> float:
    """If the stream is closed at this time or about to be, the end of its first open half hour.

    Otherwise 0, as also if it never opens.
    """
    first = int(time / SLOT)
    closed = False
    for slot in range(first, first + SLOTS):
        if _is_closed(points, slot):
            closed = True
        elif slot > first:
            return (slot + 1) * SLOT if closed else 0.0
    return 0.0
