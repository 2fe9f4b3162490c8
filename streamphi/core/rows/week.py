"""Where a time lies in the local week."""

from datetime import datetime
from zoneinfo import ZoneInfo

_STEADY_SECONDS = 900  # Zones change their offset only at a whole quarter of an hour.


class LocalWeek:
    """It asks the calendar only once for each quarter of an hour.

    >>> week = LocalWeek(ZoneInfo("Asia/Kathmandu"))
    >>> divmod(week.minute(1_700_000_000), 24 * 60)  # Wednesday, 03:58.
    (2, 238)
    """

    def __init__(self, zone: ZoneInfo | None) -> None:
        self._zone = zone
        self._start = self._end = 0.0
        self._minute = 0

    def minute(self, time: float) -> int:
        """From Monday 00:00."""
        if not self._start <= time < self._end:
            self._start = time // _STEADY_SECONDS * _STEADY_SECONDS
            self._end = self._start + _STEADY_SECONDS
            local = datetime.fromtimestamp(self._start, self._zone)
            self._minute = (24 * local.weekday() + local.hour) * 60 + local.minute
        return (self._minute + int(time - self._start) // 60) % (7 * 24 * 60)
