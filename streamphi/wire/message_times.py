"""The time in a device's message, which is either right or refused."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from time import time as now

from streamphi.wire import times
from streamphi.wire.fields import LazyMessage
from streamphi.wire.skips import Skip

_DAY = 86_400
_YEAR = 365 * _DAY
_Y2K = datetime(2000, 1, 1, tzinfo=UTC).timestamp()
_BEFORE_NTP = datetime(2090, 1, 1, tzinfo=UTC).timestamp()  # Seconds since 1900 land after this.
_BEHIND = 8 * _YEAR  # Older than a backlog, and nearer than the next epoch: GPS's, ten years off.
_BACKLOG = 25 * _DAY  # With a day's slack, less than lies between 02/03 and 03/02.
_FULL_YEAR = re.compile(r"(?<![\d.,+])(?:19|2\d)\d\d")


class MessageTimes:
    """The reader of one input's times. `form` is its `time_format`.

    When the message was read settles what a time leaves open: the year, and the order of day and
    month. In a backlog, the time before it settles the hour that comes twice in autumn.
    """

    def __init__(self, form: str | None) -> None:
        self._form = form
        self._yearless = form is not None and times.lacks_year(form)
        self._previous = 0.0
        self._last: tuple[tuple[object, ...], float | None] = (), None  # Several steps ask for it.

    def read(self, value: object, zone: tzinfo, message: LazyMessage) -> float | None:
        """Unix seconds, or a `Skip`. None for a device whose clock is not yet set."""
        asked = value, zone, message.arrival, message.read_at
        if asked != self._last[0]:
            self._last = asked, self._read(value, zone, message)
        return self._last[1]

    def _read(self, value: object, zone: tzinfo, message: LazyMessage) -> float | None:
        form = self._form
        near = message.read_at
        if message.arrival is None:
            near = self._near_in_the_past(near)
        try:
            if form is None:
                time = _unaided(value, zone, near, message)
            else:
                time = times.formatted_time(value, form, zone, near)
        except (ValueError, OverflowError):
            raise Skip("bad_time") from None
        # Until it finds a time server, a device counts from 1970, and a clock chip from 2000.
        if time < _YEAR or (form is None and -_DAY < time - _Y2K < 30 * _DAY):
            return None
        if form is None and _suspect(value, time, message.read_at):
            raise Skip("suspect_time")
        self._previous = time
        return time

    def _near_in_the_past(self, read_at: float | None) -> float | None:
        """A time near that of a message in a backlog, or in a recording without arrivals."""
        if read_at is not None and 0 <= read_at - self._previous < _BACKLOG:
            return self._previous
        if not self._yearless:
            return read_at or self._previous or None
        if read_at is None and self._previous:
            return self._previous
        return (read_at or now()) + _DAY - _YEAR / 2  # The middle of the year that ends tomorrow.

    def due(self, value: object, zone: tzinfo, message: LazyMessage) -> object:
        """A due time in Unix seconds if `time_format` describes it, and else as it is written."""
        if self._form is not None:
            with suppress(ValueError, OverflowError):
                return times.formatted_time(value, self._form, zone, message.read_at)
        return value


def _unaided(value: object, zone: tzinfo, near: float | None, message: LazyMessage) -> float:
    """A time that no `time_format` describes."""
    if type(value) is str and value[4:5] == "-":  # The commonest text, and the quickest to read.
        with suppress(ValueError):
            return times.moment_time(datetime.fromisoformat(value), zone, near)
    if not (orders := _possible_orders(value[: times.LONGEST] if isinstance(value, str) else "")):
        return times.unix_time(value, zone, near)
    readings = set()
    for order in orders:
        with suppress(ValueError):
            readings.add(times.unix_time(value, zone, near, order))
    if len(readings) > 1 and message.read_at is not None:
        oldest = _BACKLOG if message.arrival is None else _DAY
        readings = {time for time in readings if -_DAY <= message.read_at - time <= oldest}
    if len(readings) != 1:
        raise times.UnclearOrder("which comes first?")
    return readings.pop()


def _possible_orders(text: str) -> tuple[times.Order, ...]:
    """The orders in which a date of numbers may be meant. None for text that leaves no doubt."""
    if (date := times.NUMERIC_DATE.search(text)) and date[2] != ".":
        return ("dmy", "mdy", "ymd") if len(date[4]) == 2 else ("dmy", "mdy")
    return ("dmy", "mdy", "ymd") if times.SIX_DIGIT_DATE.match(text) else ()


def _suspect(value: object, time: float, now: float | None) -> bool:
    """Whether a time is years off. Only a date that spells out its year may be that old."""
    if now is not None and now >= _Y2K and abs(time - now) <= _YEAR:
        return False
    spelt = isinstance(value, str) and times.number(value.strip()) is None
    dated = spelt and bool(_FULL_YEAR.search(str(value)))
    if now is None or now < _Y2K:
        return not dated and not _Y2K <= time < _BEFORE_NTP
    return time > now + _YEAR or (not dated and time < now - _BEHIND)
