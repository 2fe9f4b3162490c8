"""A stream's open keys: each has a slot for its history, and their number is bounded.

With `key_timeout = "auto"` an idle key only rests: nothing watches it, but it keeps its history
until a new key needs the room. So a slow case is never split in two.
"""

import math
from collections import OrderedDict
from itertools import islice

from msgspec import Struct

from streamphi.core.model import BLANK, NO_KEY
from streamphi.core.options import seconds

REST_SECONDS = 30 * 86_400.0  # An alert about a key that has gone should not stand for longer.
PATIENCE = 2  # Times the longest pause that a key has come back from.
KEY_BYTES, FREE_SLOT_BYTES = 260, 40  # Without the key's text, as measured by tracemalloc.


class KeyState(Struct, gc=False):
    """`touched` is the clock's `listened` at the key's last event, and `time` that event's."""

    slot: int
    touched: float = 0.0
    time: float | None = None
    era: int = 0  # Each interruption starts a new one. A gap is known only within one.


class Saved(Struct):
    """The columns run from the longest idle key to the latest."""

    names: list[str] = []
    slots: list[int] = []
    touched: list[float] = []
    times: list[float | None] = []
    eras: list[int] = []
    resting: int = 0  # The first so many.
    unkeyed: KeyState | None = None
    free: list[int] = []
    evicted: int = 0
    expired: int = 0
    era: int = 0
    longest_pause: float = 0.0


def _text_bytes(key: str) -> int:
    """Python keeps other text at about two bytes a letter, and once it is saved also as UTF-8."""
    return len(key) if key.isascii() else 4 * len(key)


class Keys:
    """`resting` and then `watched` run from the longest idle key to the latest."""

    def __init__(self, timeout: str, saved: Saved) -> None:
        self.unkeyed, self.free, self.era = saved.unkeyed or KeyState(NO_KEY), saved.free, saved.era
        self.evicted, self.expired = saved.evicted, saved.expired
        self.timeout = None if timeout == "auto" else seconds(timeout)
        self.longest_pause = saved.longest_pause
        states = map(KeyState, saved.slots, saved.touched, saved.times, saved.eras)
        pairs = zip(saved.names, states, strict=True)
        self.resting = OrderedDict(islice(pairs, saved.resting if self.timeout is None else 0))
        self.watched = OrderedDict(pairs)
        self._text_bytes = sum(map(_text_bytes, saved.names))
        self.safe_until = -math.inf  # No key is idle while `listened` is below this.

    def saved(self) -> Saved:
        states = [*self.resting.values(), *self.watched.values()]
        return Saved(
            names=[*self.resting, *self.watched],
            slots=[state.slot for state in states],
            touched=[state.touched for state in states],
            times=[state.time for state in states],
            eras=[state.era for state in states],
            resting=len(self.resting),
            unkeyed=self.unkeyed,
            free=self.free,
            evicted=self.evicted,
            expired=self.expired,
            era=self.era,
            longest_pause=self.longest_pause,
        )

    def __len__(self) -> int:
        return len(self.watched) + len(self.resting)

    def __contains__(self, key: object) -> bool:
        return key in self.watched or key in self.resting

    @property
    def memory_bytes(self) -> int:
        return KEY_BYTES * len(self) + self._text_bytes + FREE_SLOT_BYTES * len(self.free)

    def slot(self, key: str | None) -> int:
        if key is None:
            return NO_KEY
        state = self.watched.get(key) or self.resting.get(key)
        return state.slot if state else BLANK

    def touch(self, key: str, listened: float) -> KeyState | None:
        """Make a key the latest, if it is open."""
        if state := self.watched.get(key):
            self.watched.move_to_end(key)
        elif state := self.resting.pop(key, None):
            self.watched[key] = state
        else:
            return None
        if listened - state.touched > self.longest_pause:
            self.longest_pause = listened - state.touched
        state.touched = listened
        return state

    def open(self, key: str, listened: float) -> KeyState:
        slot = self.free.pop() if self.free else BLANK + 1 + len(self)
        state = self.watched[key] = KeyState(slot, listened)
        self._text_bytes += _text_bytes(key)
        return state

    def close(self, key: str) -> None:
        self.free.append((self.watched.pop(key, None) or self.resting.pop(key)).slot)
        self._text_bytes -= _text_bytes(key)

    def compact(self) -> None:
        """A dict keeps the room of what was taken out of it."""
        self.resting, self.watched = OrderedDict(self.resting), OrderedDict(self.watched)

    @property
    def idle_limit(self) -> float:
        """The seconds after which an idle key expires, or rests."""
        if self.timeout is None:
            return max(REST_SECONDS, PATIENCE * self.longest_pause)
        return self.timeout

    @property
    def idle_at(self) -> float:
        """The clock's `listened` at which the next key will have been idle for too long."""
        for state in self.watched.values():
            return state.touched + self.idle_limit
        return math.inf

    def retire_idle(self, listened: float) -> list[tuple[str, int]]:
        """Expire or rest the keys that have been idle for too long. Gives them with their slots."""
        idle = []
        while self.idle_at <= listened:
            key, state = next(iter(self.watched.items()))
            idle.append((key, state.slot))
            if self.timeout is None:
                self.resting[key] = self.watched.pop(key)
            else:
                self.expired += 1
                self.close(key)
        self.safe_until = min(self.idle_at, listened + self.idle_limit)
        return idle
