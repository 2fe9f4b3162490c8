"""Where a time lies in the local week."""

from datetime import datetime
from zoneinfo import ZoneInfo


def minute_of_week(time: float, zone: ZoneInfo | None) -> int:
    """The minutes since Monday 00:00.

    >>> divmod(minute_of_week(1_700_000_000, ZoneInfo("Asia/Kathmandu")), 24 * 60)
    (2, 238)
    """
    local = datetime.fromtimestamp(time, zone)
    return (24 * local.weekday() + local.hour) * 60 + local.minute
