"""When the clocks of a time zone change, as kernels read it."""

from datetime import UTC, datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from streamphi.core.kit.compiling import Array, helper

SEASON = 13 * 604_800  # Seconds. Changes are looked up for one season at a time,
PROBE = 604_800  # at so many seconds apart. No zone changes twice within them.
EARLIEST, LATEST = 0, 2**35  # Unix seconds. Outside them no change is looked for.
NO_CHANGES = np.zeros((0, 2))


class ClockChanges:
    """The changes near some times: for each, when it is and the seconds that clocks go forward.

    >>> ClockChanges(ZoneInfo("Europe/Paris")).near(1.7e9, 1.7e9).tolist()
    [[1698541200.0, -3600.0], [1711846800.0, 3600.0]]
    """

    def __init__(self, zone: ZoneInfo | None) -> None:
        self._zone, self._changes = zone, NO_CHANGES
        self._from = self._until = 0.0

    def near(self, first: float, last: float) -> Array:
        """At least those from a season before `first` until a season after `last`."""
        if (first < self._from or last >= self._until) and EARLIEST <= first <= last < LATEST:
            start, stop = int(first // SEASON), int(last // SEASON) + 1
            seasons = range(start - 1, stop + 1)
            changes = [each for season in seasons for each in _changes_in(season, self._zone)]
            self._changes = np.array(changes, float).reshape(-1, 2)
            self._from, self._until = start * SEASON, stop * SEASON
        return self._changes


def _offset(time: int, zone: ZoneInfo | None) -> float:
    local = datetime.fromtimestamp(max(time, 0), zone).replace(tzinfo=UTC)
    return local.timestamp() - max(time, 0)


@lru_cache(maxsize=256)
def _changes_in(season: int, zone: ZoneInfo | None) -> list[tuple[int, float]]:
    changes = []
    for before in range(season * SEASON, (season + 1) * SEASON, PROBE):
        after, old = before + PROBE, _offset(before, zone)
        if shift := _offset(after, zone) - old:
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (
                    (middle, after) if _offset(middle, zone) == old else (before, middle)
                )
            changes.append((after, shift))
    return changes


@helper
def forward(changes: Array, start: float, end: float) -> float:
    """The seconds by which clocks go forward after `start` and by `end`."""
    seconds = 0.0
    for at in range(len(changes)):
        if start < changes[at, 0] <= end:
            seconds += changes[at, 1]
    return seconds
