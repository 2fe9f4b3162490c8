"""Where a time lies in the local week."""

from datetime import datetime
from zoneinfo import ZoneInfo

from streamphi.core.rows.layout import WEEK_MINUTES

# No zone changes its offset twice in the first, and each does so at a whole quarter of an hour.
_SPANS = (4 * 86_400.0, 900.0)


def minute_of_week(time: float, zone: ZoneInfo | None) -> int:
    """The minutes since Monday 00:00.

    >>> divmod(minute_of_week(1_700_000_000, ZoneInfo("Asia/Kathmandu")), 24 * 60)
    (2, 238)
    """
    local = datetime.fromtimestamp(time, zone)
    return (24 * local.weekday() + local.hour) * 60 + local.minute


def steady_span(time: float, zone: ZoneInfo | None) -> tuple[float, float, int]:
    """A span around a time in which the clocks don't change: its start, end and first minute.

    >>> spans = (steady_span(time, ZoneInfo("Europe/Paris")) for time in (1.7e9, 1698541200))
    >>> [end - start for start, end, _ in spans]
    [345600.0, 900.0]
    """
    for length in _SPANS:
        start = time // length * length
        first, last = (minute_of_week(start + each, zone) for each in (0, length - 60))
        if (last - first) % WEEK_MINUTES == length // 60 - 1:
            break
    return start, start + length, first
