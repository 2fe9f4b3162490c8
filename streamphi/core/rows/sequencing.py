"""The kernel that gives events their times and their keys' slots, for as long as nothing else does.

What calls for rows of another kind, such as a key that has been idle for too long, is left to
`sequencer.py`.
"""

from math import isnan, nan

from streamphi.core.kit.compiling import Array, Item, helper, kernel
from streamphi.core.rows import key_lists as lists
from streamphi.core.rows.clock import ClockTables, judge, known, move
from streamphi.core.rows.key_lists import WATCHED, KeyTables
from streamphi.core.rows.layout import BLANK, NO_KEY, WEEK_MINUTES

# Why the kernel stopped: the batch ends here; a key that ran apart has to rejoin the stream; the
# row's time lies outside the calendar's span; or something must happen before the row.
DONE, APART, NEW_SPAN, ARRIVING = range(4)


@helper
def _runs_on(clock: Item, timing: Item, k: KeyTables, until: float) -> bool:
    """Whether time only passes up to an event, and no stage has to hear of that first."""
    if isnan(timing.now):
        return bool(clock.interrupted)
    if timing.jump or timing.in_doubt or clock.interrupted or isnan(clock.highest):
        return False
    if timing.apart:
        return bool(timing.stamp - clock.origin < until)
    listened = clock.listened + max(timing.now - clock.highest, 0.0)
    return bool(timing.now - clock.origin < until and listened < lists.idle_at(k.head[0], k.slots))


@helper
def _touch(k: KeyTables, slot: int, listened: float) -> int:
    """Make a key the latest, or give a new one a slot. Returns its slot."""
    head = k.head[0]
    if slot == BLANK:
        slot = head.free
        head.free = k.slots[slot].newer
        head.open += 1
        k.slots[slot].time = nan
    else:
        head.longest_pause = max(head.longest_pause, listened - k.slots[slot].touched)
    k.slots[slot].touched = listened
    lists.join(head, k.slots, slot, WATCHED)
    return slot


@kernel
def sequence(
    c: ClockTables,
    k: KeyTables,
    rows: Array,
    start: int,
    arrived: bool,
    span: tuple[float, float, int],
    until: float,
    one_keyed: bool,
) -> tuple[int, int]:
    """Fill in the rows from `start`. Returns how many are done, and why no more are.

    With `arrived`, all that was to happen before the first row has. `span` is a `steady_span`.
    No row is at or after the time `until`, and with `one_keyed` none follows the first that has a
    key and a time.
    """
    clock, timing, head = c.clock[0], c.timing[0], k.head[0]
    for at in range(start, len(rows)):
        row = rows[at]
        slot = rows[row.first].open_in + 0
        if at or not arrived:
            if clock.apart and (clock.apart != slot or slot == BLANK or isnan(row.given)):
                return at, APART
            c.before[0] = clock
            judge(clock, timing, row.given, row.arrival, slot == BLANK)
            if timing.stamp < span[0] or timing.stamp >= span[1]:
                c.clock[0] = c.before[0]
                return at, NEW_SPAN
            has_room = slot != BLANK or (head.free and head.open < head.most)
            if not (has_room and _runs_on(clock, timing, k, until)):
                if at:  # It is judged again as the first of the next batch.
                    c.clock[0] = c.before[0]
                return at, ARRIVING
            if not isnan(timing.now):
                move(clock, timing.now)

        row.opens, row.ends = slot == BLANK, row.ends != 0 and slot != NO_KEY
        if slot != NO_KEY:
            slot = _touch(k, slot, clock.listened)
        key, stamp = k.slots[slot], timing.stamp
        # A producer's own times give true gaps even across an interruption.
        unbroken = key.era == head.era or (clock.by_event and not isnan(row.given))
        row.gap = stamp - key.time if unbroken and stamp >= key.time else -1.0
        key.time, key.era = stamp, head.era
        row.slot, row.origin, row.minute = slot, clock.origin, -1
        row.now = (stamp if timing.in_doubt else known(clock)) - clock.origin
        row.time = stamp - clock.origin if timing.apart else row.now
        if not isnan(stamp):
            row.minute = (span[2] + int(stamp - span[0]) // 60) % WEEK_MINUTES

        starts_rounds = one_keyed and slot != NO_KEY and not isnan(stamp)
        if row.ends:
            lists.close(head, k.slots, slot)
            slot = BLANK
        rows[row.first].open_in, clock.apart = slot, slot * timing.apart
        if timing.in_doubt or starts_rounds or lists.is_sparse(head, len(k.slots)):
            return at + 1, DONE
    return len(rows), DONE
