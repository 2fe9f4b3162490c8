"""The tables of a stream's open keys, and the steps that kernels and Python both take on them.

The watched keys and the resting ones are each a ring, from the longest idle to the latest.
"""

from math import inf, isnan, nan
from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, Item, shared
from streamphi.core.kit.tables import KEY, Table, layout
from streamphi.core.rows.layout import BLANK, NO_KEY

REST_SECONDS = 30 * 86_400.0  # An alert about a key that has gone should not stand for longer.
PATIENCE = 2  # Times the longest pause that a key has come back from.
# Tables are closed up once this share of their rows is in use. Small ones are left, lest a few
# keys that come and go keep reshaping them, unless they are what remains of large ones.
SPARSE, LARGE = 1 / 8, 512
FREE, WATCHED, RESTING = range(3)
WATCHED_RING, RESTING_RING = BLANK, NO_KEY  # No key has these slots, so each anchors a ring.

HEAD = layout(
    timeout="<f8",  # NaN for "auto".
    most="<i8",
    open="<i8",
    free="<i8",  # The first of a list of free slots, or 0.
    turns="<i8",
    era="<i8",  # Each interruption starts a new one. A gap is known only within one.
    evicted="<i8",
    expired="<i8",
    longest_pause="<f8",
    draining="<i8",  # Whether the tables were closed up, and have not grown since.
)
SLOT = layout(
    touched="<f8",  # The clock's `listened` at the key's last event,
    time="<f8",  # and that event's own time.
    era="<i8",
    turn="<i8",  # When it joined its ring or was freed. The links are made anew from this.
    status="<i4",
    older="<i4",
    newer="<i4",
)


class KeyTables(NamedTuple):
    head: Annotated[Array, Table(HEAD)]
    slots: Annotated[Array, Table(SLOT, by=KEY, blank={"time": nan})]


@shared
def _leave(head: Item, slots: Array, slot: int, status: int) -> None:
    key = slots[slot]
    if key.status != FREE:
        slots[key.older].newer, slots[key.newer].older = key.newer, key.older
    head.turns += 1
    key.status, key.turn = status, head.turns


@shared
def join(head: Item, slots: Array, slot: int, status: int) -> None:
    """Make a key the latest of the watched or the resting ones."""
    _leave(head, slots, slot, status)
    ring = WATCHED_RING if status == WATCHED else RESTING_RING
    slots[slot].older, slots[slot].newer = slots[ring].older, ring
    slots[slots[ring].older].newer = slot
    slots[ring].older = slot


@shared
def close(head: Item, slots: Array, slot: int) -> None:
    _leave(head, slots, slot, FREE)
    slots[slot].newer, head.free = head.free, slot
    head.open -= 1


@shared
def idle_limit(head: Item) -> float:
    """The seconds after which an idle key expires, or rests."""
    auto = max(REST_SECONDS, PATIENCE * head.longest_pause)
    return float(auto if isnan(head.timeout) else head.timeout)


@shared
def idle_at(head: Item, slots: Array) -> float:
    """The clock's `listened` at which the next key will have been idle for too long."""
    oldest = slots[WATCHED_RING].newer
    return inf if oldest == WATCHED_RING else float(slots[oldest].touched + idle_limit(head))


@shared
def is_sparse(head: Item, length: int) -> bool:
    return bool(head.open + 2 <= SPARSE * length and (length >= LARGE or head.draining != 0))
