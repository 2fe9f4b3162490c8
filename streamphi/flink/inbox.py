"""The inbox, where a busy stream's messages wait for a moment, to be learnt together.

Many events at once cost far less than one at a time. A quiet stream's message never waits.
Waiting messages are in Flink's state, so a checkpoint may fall at any point.
"""

import math
from collections.abc import Iterable
from typing import Protocol

WAIT_SECONDS = 0.2  # By the wall clock. A stream is busy if its messages come closer than this.
_MOST_MESSAGES = 512


class State(Protocol):
    """The current key's list, as Flink's `ListState` offers it."""

    def get(self) -> Iterable[bytes] | None: ...
    def add(self, value: bytes) -> None: ...
    def update(self, values: list[bytes]) -> None: ...
    def clear(self) -> None: ...


class Inbox:
    """One stream's waiting messages. Use it only while that stream is the current key."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._waiting = [*(state.get() or ())]
        self._busy_until = -math.inf

    def __len__(self) -> int:
        return len(self._waiting)

    def offer(self, message: bytes, now: float) -> list[bytes]:
        """The messages to learn now, or none if this one waits. Then `empty` must follow."""
        waiting = self._waiting
        busy = waiting or now < self._busy_until
        if busy and len(waiting) < _MOST_MESSAGES:
            self._state.add(message)
            waiting.append(message)
            return []
        return [*self.empty(now), message]

    def empty(self, now: float) -> list[bytes]:
        """Take out all the messages, in order."""
        taken, self._waiting = self._waiting, []
        self._busy_until = now + WAIT_SECONDS
        if taken:
            self._state.clear()
        return taken
