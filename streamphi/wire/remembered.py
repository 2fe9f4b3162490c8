"""What the inputs remember between messages, and so across restarts."""

from collections import OrderedDict
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import msgspec

Change = tuple[str, bytes | None]


_KEPT = "kept:"
_FEWEST_KEPT = 100_000  # A small limits.remembered must not starve what can't be forgotten.


def entry_name(*parts: object) -> str:
    """A short name for an entry, whatever the length of the topic among its parts."""
    return blake2b(msgspec.json.encode(parts, order="sorted"), digest_size=12).hexdigest()


def kept_name(*parts: object) -> str:
    """A name for an entry that never gives way to others. So is any name that starts with it."""
    return _KEPT + entry_name(*parts)


def is_kept(name: str) -> bool:
    return name.startswith(_KEPT)


class RememberedValues:
    """Named JSON values, at most `size` of them: the one unused for longest gives way.

    Entries with a `kept_name` are apart from those. Whoever adds one asks `full` first.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[str, bytes] = OrderedDict()
        self._kept: dict[str, bytes] = {}
        self._changes: list[Change] = []
        self.evicted = 0

    def __len__(self) -> int:
        return len(self._entries) + len(self._kept)

    @property
    def full(self) -> bool:
        return len(self._kept) >= max(self._size, _FEWEST_KEPT)

    def get(self, name: str) -> Any:
        if (stored := self._entries.get(name)) is not None:
            self._entries.move_to_end(name)
        elif (stored := self._kept.get(name)) is None:
            return None
        return msgspec.json.decode(stored)

    def put(self, name: str, value: object) -> bool:
        """Remember the value, and say whether it is a new one."""
        stored = msgspec.json.encode(value)
        entries = self._holding(name)
        changed = entries.pop(name, None) != stored
        entries[name] = stored
        if changed:
            self._changes.append((name, stored))
            self._trim()
        return changed

    def forget(self, name: str) -> None:
        if self._holding(name).pop(name, None) is not None:
            self._changes.append((name, None))

    def recall(self, items: Iterable[Change]) -> None:
        for name, stored in items:
            if stored is not None:
                self._holding(name)[name] = stored
        self._trim()

    def kept(self) -> Iterable[Change]:
        return self._kept.items()

    def changes(self) -> list[Change]:
        """What has changed since the last call, in order. None stands for a deletion."""
        changes, self._changes = self._changes, []
        return changes

    def _holding(self, name: str) -> dict[str, bytes]:
        return self._kept if name.startswith(_KEPT) else self._entries

    def _trim(self) -> None:
        while len(self._entries) > self._size:
            self.forget(next(iter(self._entries)))
            self.evicted += 1
