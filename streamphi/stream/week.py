"""A stream's counts for each hour of the last week, by the wall clock."""

import struct

from streamphi.core.values import Stored

EVENTS, RIGHT, WRONG = "events", "warnings right", "warnings wrong"
"""What is counted, besides each kind of alert. A warning counts as right or wrong when it ends."""
DAY_HOURS, WEEK_HOURS = 24, 168

_HOUR = struct.Struct("<iq")  # An hour since 1970, and its count.


class Week(Stored):
    """Only hours that had something take room.

    >>> week = Week()
    >>> for hour in (0, 100, 199, 200):
    ...     week.add(EVENTS, 2, now=hour * 3600)
    >>> week.sums(DAY_HOURS, now=200 * 3600), week.sums(WEEK_HOURS, now=200 * 3600)
    ({'events': 4}, {'events': 6})
    """

    hour: int = 0
    present: dict[str, int] = {}  # That hour's counts.
    past: dict[str, bytes] = {}

    def add(self, name: str, count: int, now: float) -> None:
        if (hour := int(now // 3600)) != self.hour:
            self._begin(hour)
        self.present[name] = self.present.get(name, 0) + count

    def sums(self, hours: int, now: float) -> dict[str, int]:
        """The counts of so many hours, of which the present one is the last. Zeros are left out."""
        first = int(now // 3600) - hours + 1
        sums = {name: sum(n for _, n in self._since(name, first)) for name in self._names()}
        return {name: count for name, count in sums.items() if count}

    def _names(self) -> list[str]:
        return [*(self.past | self.present)]

    def _since(self, name: str, first: int) -> list[tuple[int, int]]:
        hours = [*_HOUR.iter_unpack(self.past.get(name, b""))]
        hours.append((self.hour, self.present.get(name, 0)))
        return [(hour, count) for hour, count in hours if hour >= first and count]

    def _begin(self, hour: int) -> None:
        kept = {name: self._since(name, hour - WEEK_HOURS)[-WEEK_HOURS:] for name in self._names()}
        self.past = {
            name: b"".join(_HOUR.pack(*each) for each in hours)
            for name, hours in kept.items()
            if hours
        }
        self.hour, self.present = hour, {}

    @property
    def memory_bytes(self) -> int:
        return sum(map(len, self.past.values()))
