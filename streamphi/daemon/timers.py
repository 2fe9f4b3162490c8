"""When each stream that is awake next has work to do without an event."""

import heapq
import math
from collections.abc import Iterator


class Timers:
    """A heap, so that streams with nothing due cost nothing.

    >>> timers = Timers()
    >>> for name, due in [("a", 5), ("b", 3), ("c", 9)]:
    ...     timers.set(name, due)
    >>> list(timers.take(until=6)), timers.first
    (['b', 'a'], 9)
    """

    def __init__(self) -> None:
        self._due: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []
        self.stepped_back = False  # The wall clock has, so a stored due time may be too late.

    @property
    def first(self) -> float:
        heap = self._heap
        while heap and self._due.get(heap[0][1]) != heap[0][0]:
            heapq.heappop(heap)
        return heap[0][0] if heap else math.inf

    def set(self, name: str, due: float) -> None:
        """A timer that is too early stays. Whoever takes it finds nothing to do, and resets it."""
        if due < self._due.get(name, math.inf):
            self._due[name] = due
            heapq.heappush(self._heap, (due, name))
            if len(self._heap) > 2 * len(self._due):
                self._heap = sorted((time, each) for each, time in self._due.items())

    def step_back(self) -> None:
        """Make every timer due, since the wall clock has stepped back."""
        self.stepped_back = True
        for name in list(self._due):
            self.set(name, 0.0)

    def cancel(self, name: str) -> None:
        self._due.pop(name, None)

    def take(self, until: float) -> Iterator[str]:
        while self.first <= until:
            name = heapq.heappop(self._heap)[1]
            del self._due[name]
            yield name
