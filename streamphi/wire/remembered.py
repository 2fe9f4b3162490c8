"""What the inputs remember between messages, and so across restarts."""

import heapq
import math
from collections import OrderedDict
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import msgspec

Change = tuple[str, bytes | None]


_KEPT = "kept:"
_TIMED = f"{_KEPT}due."
_AT_HAND = 16_384  # Names: those of a large site's sources, in a few MiB.
_FEWEST_KEPT = 100_000  # A small limits.remembered must not starve what can't be forgotten.


def entry_name(*parts: object) -> str:
    """A short name for an entry, whatever the length of the topic among its parts."""
    return blake2b(msgspec.json.encode(parts, order="sorted"), digest_size=12).hexdigest()


name_at_hand = lru_cache(_AT_HAND)(entry_name)
"""`entry_name` for parts that can be hashed, are short, and come again and again."""


def kept_name(*parts: object) -> str:
    """A name for an entry that never gives way to others. So is any name that starts with it."""
    return _KEPT + entry_name(*parts)


def is_kept(name: str) -> bool:
    return name.startswith(_KEPT)


def timed_name(name: str) -> str:
    """A name for a kept entry whose value is an object with the time at which it is `due`."""
    return _TIMED + name


def is_timed(name: str) -> bool:
    return name.startswith(_TIMED)


class Agenda:
    """The timed entries, by when they are due."""

    def __init__(self) -> None:
        self._dues: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []  # It may hold some that have gone or moved.
        self.first = (math.inf, "")

    def note(self, name: str, stored: bytes | None) -> None:
        dues = self._dues
        if value := stored and msgspec.json.decode(stored):
            dues[name] = value["due"]
            heapq.heappush(self._heap, (dues[name], name))
        else:
            dues.pop(name, None)
        if len(self._heap) > 2 * len(dues):
            self._heap = sorted((due, each) for each, due in dues.items())
        heap = self._heap
        while heap and dues.get(heap[0][1]) != heap[0][0]:
            heapq.heappop(heap)
        self.first = heap[0] if heap else (math.inf, "")


class RememberedValues:
    """Named JSON values, at most `size` of them: the one unused for longest gives way.

    Entries with a `kept_name` are apart from those. Whoever adds one asks `full` first.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[str, bytes] = OrderedDict()
        self._kept: dict[str, bytes] = {}
        self._agenda = Agenda()
        self._changes: list[Change] = []
        self.evicted = 0

    def __len__(self) -> int:
        return len(self._entries) + len(self._kept)

    @property
    def full(self) -> bool:
        return len(self._kept) >= max(self._size, _FEWEST_KEPT)

    @property
    def next_due(self) -> float:
        """The earliest time at which a timed entry is due, or infinity."""
        return self._agenda.first[0]

    @property
    def first_due(self) -> str:
        """The name of that entry."""
        return self._agenda.first[1]

    def get(self, name: str) -> Any:
        if (stored := self._entries.get(name)) is not None:
            self._entries.move_to_end(name)
        elif (stored := self._kept.get(name)) is None:
            return None
        return msgspec.json.decode(stored)

    def put(self, name: str, value: object) -> bool:
        """Remember the value, and say whether it is a new one."""
        stored = msgspec.json.encode(value)
        if self._entries.get(name) == stored:
            self._entries.move_to_end(name)
            return False
        if self._kept.get(name) == stored:
            return False
        self._set(name, stored)
        self._changes.append((name, stored))
        if len(self._entries) > self._size:
            self._trim()
        return True

    def forget(self, name: str) -> None:
        if name in self._holding(name):
            self._set(name, None)
            self._changes.append((name, None))

    def recall(self, items: Iterable[Change]) -> None:
        for name, stored in items:
            if stored is not None:
                self._set(name, stored)
        self._trim()

    def kept(self) -> Iterable[Change]:
        return self._kept.items()

    def changes(self) -> list[Change]:
        """What has changed since the last call, in order. None stands for a deletion."""
        changes, self._changes = self._changes, []
        return changes

    def _set(self, name: str, stored: bytes | None) -> None:
        entries = self._holding(name)
        entries.pop(name, None)
        if stored is not None:
            entries[name] = stored
        if entries is self._kept and is_timed(name):
            self._agenda.note(name, stored)

    def _holding(self, name: str) -> dict[str, bytes]:
        return self._kept if name.startswith(_KEPT) else self._entries

    def _trim(self) -> None:
        while len(self._entries) > self._size:
            self.forget(next(iter(self._entries)))
            self.evicted += 1
