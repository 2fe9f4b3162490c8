"""Excused periods, such as a holiday or planned maintenance, as kernels read them."""

import math

import numpy as np

from streamphi.core.kit.compiling import Array, shared

NO_EDGES = np.zeros(0)


class Excused:
    """A view of a list of periods that someone else keeps up to date, sorted by their starts.

    >>> Excused([(1.0, 5.0), (2.0, 3.0), (8.0, 9.0)]).edges().tolist()
    [1.0, 5.0, 8.0, 9.0]
    """

    def __init__(self, periods: list[tuple[float, float]]) -> None:
        self._periods = periods
        self._known: list[tuple[float, float]] = []
        self._edges = NO_EDGES

    def edges(self) -> Array:
        """Starts and ends in turn, in Unix seconds, with overlapping periods made one."""
        if self._periods != self._known:
            edges: list[float] = []
            for start, end in self._periods:
                if edges and start <= edges[-1]:
                    edges[-1] = max(edges[-1], end)
                elif start < end:
                    edges += [start, end]
            self._known, self._edges = list(self._periods), np.array(edges, float)
        return self._edges


@shared
def _periods_over(edges: Array, time: float) -> int:
    """How many periods have ended by this time."""
    low, high = 0, len(edges) // 2
    while low < high:
        middle = (low + high) // 2
        if edges[2 * middle + 1] <= time:
            low = middle + 1
        else:
            high = middle
    return low


@shared
def seconds_to_excused(edges: Array, time: float) -> float:
    """How long after this time a period begins. Negative within one, and infinite if none does."""
    first = 2 * _periods_over(edges, time)
    return float(edges[first] - time) if first < len(edges) else math.inf


@shared
def excused_seconds(edges: Array, start: float, end: float) -> float:
    """How much of the time from `start` to `end` is excused."""
    low, seconds = _periods_over(edges, start), 0.0
    while 2 * low < len(edges) and edges[2 * low] < end:
        seconds += min(edges[2 * low + 1], end) - max(edges[2 * low], start)
        low += 1
    return seconds


@shared
def is_excused(edges: Array, start: float, end: float) -> bool:
    """Whether any of that time is excused. A moment counts as a millisecond, and NaN as none."""
    return len(edges) > 0 and start <= end and excused_seconds(edges, start, end + 0.001) > 0
