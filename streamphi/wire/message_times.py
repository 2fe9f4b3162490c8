"""The time in a device's message. It is right or refused, and its arrival is the evidence."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import cast

from streamphi.wire import times
from streamphi.wire.skips import Skip

_DAY = 86_400
_YEAR = 365 * _DAY
_Y2K = datetime(2000, 1, 1, tzinfo=UTC).timestamp()
_BEFORE_NTP = datetime(2090, 1, 1, tzinfo=UTC).timestamp()  # Seconds since 1900 land after this.
_BEHIND = 8 * _YEAR  # Older than a backlog, and nearer than the next epoch: GPS's, ten years off.
_FULL_YEAR = re.compile(r"(?<![\d.,+])(?:19|2\d)\d\d")


def message_time(
    value: object, zone: tzinfo, arrival: float | None, form: str | None
) -> float | None:
    """Unix seconds, or the skip `bad_time` or `suspect_time`. `form` is a `time_format`.

    A device whose clock is not yet set gets the arrival time.
    """
    try:
        if form is None:
            time = _unaided(value, zone, arrival)
        else:
            time = times.formatted_time(value, form, zone, arrival)
    except (ValueError, OverflowError):
        raise Skip("bad_time") from None
    # Until it finds a time server, a device counts from 1970, and a clock chip from 2000.
    if time < _YEAR or (form is None and -_DAY < time - _Y2K < 30 * _DAY):
        return arrival
    if form is None and _suspect(value, time, arrival):
        raise Skip("suspect_time")
    return time


def _unaided(value: object, zone: tzinfo, arrival: float | None) -> float:
    if type(value) is str and value[4:5] == "-":  # The commonest text, and the quickest to read.
        with suppress(ValueError):
            return times.moment_time(datetime.fromisoformat(value), zone, arrival)
    date = times.NUMERIC_DATE.search(value[: times.LONGEST]) if isinstance(value, str) else None
    if not date or date[2] == ".":
        return times.unix_time(value, zone, arrival)
    readings = set()
    for order in ("dmy", "mdy", "ymd")[: 3 if len(date[4]) == 2 else 2]:
        with suppress(ValueError):
            readings.add(times.unix_time(value, zone, arrival, cast("times.Order", order)))
    if len(readings) > 1 and arrival is not None:
        readings = {time for time in readings if abs(time - arrival) <= _DAY}
    if len(readings) != 1:
        raise times.UnclearOrder("which comes first?")
    return readings.pop()


def _suspect(value: object, time: float, arrival: float | None) -> bool:
    """A date that spells out its year may be old. A count may well have another epoch or unit."""
    if arrival is not None and arrival >= _Y2K and abs(time - arrival) <= _YEAR:
        return False
    spelt = isinstance(value, str) and times.number(value.strip()) is None
    dated = spelt and bool(_FULL_YEAR.search(str(value)))
    if arrival is None or arrival < _Y2K:
        return not dated and not _Y2K <= time < _BEFORE_NTP
    return time > arrival + _YEAR or (not dated and time < arrival - _BEHIND)
