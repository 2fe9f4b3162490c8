"""Changes to the whole table of slots: growing it, pruning it, and spelling its slots out.

A slot that is spelt out is sixteen lanes: its symbols, newest first, and then its check. Snapshots
hold that form.
"""

import numpy as np

from streamphi.core.kit.compiling import Array, kernel
from streamphi.core.kit.hashing import mix
from streamphi.core.kit.lanes import LANES, count_bits, equal_lanes
from streamphi.core.symbols.engine.slots import DEPTH, FILLED, HAS_ROOM, place_of
from streamphi.core.symbols.engine.state import SLOT, Blend


def spelt_out(blend: Blend) -> tuple[Array, Array]:
    """The places of the used slots, and each of them spelt out."""
    places = blend.slots["held"].nonzero()[0]
    used = blend.slots.view(np.int64).take(places).view(SLOT)
    lanes = blend.long_slots.take(np.maximum(-used["held"], 0), axis=0)
    pairs = lanes.view(np.int32)
    pairs[:, 0] |= np.maximum(used["held"], 0)
    pairs[:, -1] = used["check"].view(np.int32)
    return places, lanes


def shortened(lanes: Array) -> tuple[Array, Array]:
    """Slots that were spelt out, as the table holds them; and the rows of the long ones."""
    pairs, slots = lanes.view(np.int32), np.empty(len(lanes), SLOT)
    long = np.flatnonzero(lanes[:, 2] | (lanes[:, 1] >= HAS_ROOM))
    slots["check"], slots["held"] = pairs[:, -1].view(np.uint32), pairs[:, 0]
    slots["held"][long] = np.arange(-1, -1 - len(long), -1)
    rows = np.zeros((len(long) + 1, LANES), np.uint16)
    lanes.take(long, axis=0, out=rows[1:], mode="clip")
    return slots, rows


@kernel
def _enter(source: Array, table: Array) -> None:
    for slot in source:
        if slot.held:
            table[place_of(table, slot.check)] = slot


def table_of(slots: Array, size: int) -> Array:
    """A table of that size, with those of these slots that are used."""
    table = np.zeros(size, SLOT)
    _enter(slots, table)
    return table


@kernel
def _worth(lanes: Array, worth: Array) -> None:
    for i in range(len(lanes)):
        # Ties go by the newest symbol and the check together, so no slot wins every time.
        check = lanes[i, DEPTH] | np.int64(lanes[i, DEPTH + 1]) << 16
        luck = mix(check, lanes[i, 0]) >> 40 & 0xFFFFFF
        worth[i] = (count_bits(FILLED & ~equal_lanes(lanes, i * LANES, 0)) << 24) + luck


def fullest(lanes: Array, count: int) -> Array:
    """At most `count` of these spelt-out slots: those that have seen the most."""
    worth = np.zeros(len(lanes) + 1, np.int32)
    _worth(lanes, worth)
    return np.compress(worth[:-1] > np.sort(worth)[-min(count, len(lanes)) - 1], lanes, axis=0)
