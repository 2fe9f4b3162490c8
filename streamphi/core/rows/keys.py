"""A stream's open keys: each has a slot, which is its row in every table of keys.

With `key_timeout = "auto"` an idle key only rests: nothing watches it, but it keeps its history
until a new key needs the room. So a slow case is never split in two.
"""

import math

import numpy as np

from streamphi.core.kit.compiling import Array, doubled
from streamphi.core.kit.packing import Section, pack, require, stored_columns
from streamphi.core.kit.tables import Holder, new, records
from streamphi.core.options import ModelSettings, seconds
from streamphi.core.rows import key_lists as lists
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.key_lists import (
    FREE,
    RESTING,
    RESTING_RING,
    WATCHED,
    WATCHED_RING,
    KeyTables,
)
from streamphi.core.rows.layout import BLANK, NO_KEY
from streamphi.core.values import Snapshot

SECTION, VERSION = "keys", 1
KEY_BYTES = 130  # A name's place in the dict and the list, as measured by tracemalloc.


def _bytes(key: str) -> int:
    """Python keeps other text at about two bytes a letter, and once it is saved also as UTF-8."""
    return KEY_BYTES + (len(key) if key.isascii() else 4 * len(key))


class Keys(Holder[KeyTables]):
    """`slots` has each open key's slot. `names` is the reverse, as every stage has heard it."""

    def __init__(self, settings: ModelSettings, snapshot: Snapshot) -> None:
        tables, slots = new(KeyTables), dict[str, int]()
        if SECTION in snapshot:
            section = Section(snapshot, SECTION, VERSION)
            tables, slots = section.tables(KeyTables), section.values(dict[str, int])
            status = tables.slots["status"]
            require(len(status) == doubled(2, len(status)) and not status[:2].any(), "keys")
            require(sorted(slots.values()) == np.flatnonzero(status).tolist(), "keys")
            if settings.key_timeout != "auto":
                resting = status == RESTING
                status[resting] = WATCHED
                tables.slots["turn"][resting] -= tables.head["turns"]
        self.slots = dict[str | None, int]([(None, NO_KEY), *slots.items()])
        self._name_bytes = sum(map(_bytes, slots))
        self.names: list[str | None] = []
        self.unnamed: list[tuple[str, int]] = []
        self.adopt(tables)
        self._name_all()
        auto = settings.key_timeout == "auto"
        self.head.timeout = math.nan if auto else seconds(settings.key_timeout)
        self.head.most, self.head.open = settings.max_keys, len(slots)

    def saved(self) -> bytes:
        named = {key: slot for key, slot in self.slots.items() if key is not None}
        return pack(VERSION, named, stored_columns(self.tables))

    def adopt(self, tables: KeyTables) -> None:
        """Makes every list anew, so that no link is ever taken on trust."""
        self.tables, self.length = tables, len(tables.slots)
        self.head, self.rows = records(tables.head)[0], records(tables.slots)
        self.names += [None] * (self.length - len(self.names))
        newer, older = tables.slots["newer"], tables.slots["older"]
        for anchor, status in ((WATCHED_RING, WATCHED), (RESTING_RING, RESTING)):
            ring = np.concatenate([[anchor], self._in_order(status), [anchor]])
            newer[ring[:-1]], older[ring[1:]] = ring[1:], ring[:-1]
        free = self._in_order(FREE)[::-1]
        newer[free[:-1]], newer[free[-1:]] = free[1:], 0
        self.head.free = int(free[0]) if len(free) else 0

    def _in_order(self, status: int) -> Array:
        """The slots with this status, by their turns. Of those never used, the lowest is last."""
        table = self.tables.slots
        slots = np.flatnonzero(table["status"][BLANK + 1 :] == status)[::-1] + BLANK + 1
        return slots[np.argsort(table["turn"][slots], kind="stable")]

    def _name_all(self) -> None:
        self.names[:] = [None] * self.length
        for key, slot in self.slots.items():
            self.names[slot] = key

    def __len__(self) -> int:
        return int(self.head.open)

    def slot(self, key: str | None) -> int:
        return self.slots.get(key, BLANK)

    def rests(self, slot: int) -> bool:
        return bool(self.rows[slot].status == RESTING)

    def oldest(self, ring: int) -> int | None:
        slot: int = self.rows[ring].newer
        return None if slot == ring else slot

    def open_keys(self) -> dict[str, int]:
        """The keys and their slots, from the longest idle to the latest."""
        names = {slot: key for key, slot in self.slots.items() if key is not None}
        slots = np.concatenate([self._in_order(RESTING), self._in_order(WATCHED)])
        return {names[slot]: slot for slot in slots.tolist()}

    def follow(self, rows: Rows) -> None:
        """Note the keys that the kernel opened and closed in some rows."""
        opened, ended = rows.where("opens"), rows.where("ends")
        for row, ends in sorted([(row, 0) for row in opened] + [(row, 1) for row in ended]):
            key = rows.keys[row] or ""
            if ends:
                self._forget(key)
            else:
                slot = self.slots[key] = rows.at(row, "slot")
                self.unnamed.append((key, slot))
                self._name_bytes += _bytes(key)

    def name_opened(self) -> None:
        """Every stage has now heard of the keys that opened."""
        for key, slot in self.unnamed:
            self.names[slot] = key
        self.unnamed.clear()

    def mend(self, unlearnt: bool) -> None:
        """Go on after a fault. A key whose first event the model missed is closed again."""
        for key, slot in self.unnamed if unlearnt else ():
            if self.slots.get(key) == slot:
                self.close(key)
        self.name_opened()

    def close(self, key: str) -> None:
        lists.close(self.head, self.rows, self.slots[key])
        self._forget(key)

    def _forget(self, key: str) -> None:
        del self.slots[key]
        self._name_bytes -= _bytes(key)

    def closed_up(self) -> tuple[Array, int]:
        """The slots that are in use, and a length that leaves them some room."""
        slots = np.concatenate([[NO_KEY, BLANK], np.flatnonzero(self.tables.slots["status"])])
        return slots, min(doubled(2, len(slots) * 3 // 2), self.length)

    def keep_keys(self, slots: Array, length: int) -> None:
        super().keep_keys(slots, length)
        self.slots = {
            self.names[old]: slot for slot, old in enumerate(slots.tolist()) if old > BLANK
        }
        self.slots[None], self.head.draining = NO_KEY, True
        self._name_all()

    def sizes(self) -> tuple[int, int]:
        return self.tables.slots.nbytes + self._name_bytes, 0
