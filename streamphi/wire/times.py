"""Times as devices and exports write them, as Unix seconds."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal, cast

from dateutil import parser

Order = Literal["dmy", "mdy", "ymd"]

# Later than any real event, and earlier than most times that were read in the wrong unit.
LATEST = datetime(2200, 1, 1, tzinfo=UTC).timestamp()
LONGEST = 80  # Characters. The general parser is slow on long text.
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)([0-2]\d[0-5]\d[0-5]\d)")
NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
SIX_DIGIT_DATE = re.compile(r"\[?(\d\d)(\d\d)(\d\d)(?=[ T_-]\d)")  # As in 081109 203615.
_WEB_LOG = re.compile(r"(?<=/\d{4}):(?=\d\d:)")
# Seconds by which events may be out of order. A longer step back may be the end of summer time.
_CLOCK_SKEW = 600.0
_NO_DATE = datetime(4, 1, 1)  # Fills in a missing date, in a leap year that is then refused.
# Each count's steps in a second, and the seconds from its epoch to 1970.
_COUNTS = {
    "s": (1, 0),
    "ms": (10**3, 0),
    "us": (10**6, 0),
    "ns": (10**9, 0),
    "ticks": (10**7, 62_135_596_800),  # .NET's, from the year 1.
    "filetime": (10**7, 11_644_473_600),  # Windows' and OPC UA's, from 1601.
}
_CENTURY = (946_684_800, 4_102_444_800)  # 2000 to 2100, in which no two counts look alike.
_SERIAL_ZERO = datetime(1899, 12, 30)  # The day that spreadsheets number 0.
_YEAR_CODES = re.compile("%[YyGcx]")


class UnclearOrder(ValueError):
    """A date such as 01/02/2024 can be read day first or month first."""


def number(text: str) -> float | None:
    """The number that the text spells, with a decimal point or comma, or None."""
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def date_order(text: str) -> Order | None:
    """The order that an all-number date gives away, if it does.

    >>> [date_order(d) for d in ("13/02/2024", "02/13/2024", "01.02.2024", "01/02/2024")]
    ['dmy', 'mdy', 'dmy', None]
    """
    if match := NUMERIC_DATE.search(text):
        if match[2] == "." or int(match[1]) > 12:
            return "dmy"
        if int(match[3]) > 12:
            return "mdy"
    return None


def unix_time(
    value: object, zone: tzinfo, near: float | None = None, order: Order | None = None
) -> float:
    """Read a time, or raise ValueError. A time without a zone is in `zone`.

    The size of a number tells seconds from milli-, micro- and nanoseconds, and from .NET's and
    Windows' ticks. `near` is a time known to be close, which
    settles the hour that comes twice when summer time ends.

    >>> {unix_time(t, UTC) for t in (1770000000000, "2026-02-02T03:40+01:00", "2 Feb 2026 2:40")}
    {1770000000.0}
    """
    if (type(value) is int or type(value) is float) and _CENTURY[0] <= value < _CENTURY[1]:
        return float(value)  # Unix seconds, as most are.
    if type(value) is int and 10**13 < value < 10**14:
        value = str(value)  # It may spell a date, as 20260213201500 does.
    if isinstance(value, str) and len(value) <= LONGEST:
        text = value.strip()
        if (count := number(text)) is None:
            return moment_time(_moment(text, zone, order), zone, near)
        if compact := _COMPACT.fullmatch(text):
            return moment_time(datetime.fromisoformat("T".join(compact.groups())), zone, near)
        value = count
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e20:
        raise ValueError("not a time")
    for steps, before in (_COUNTS["ticks"], _COUNTS["filetime"]):
        if _CENTURY[0] <= (time := (value - before * steps) / steps) < _CENTURY[1]:
            return time
    # 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973. The finer units follow suit.
    per_second = 1 if value < 1e11 else 1e3 if value < 1e14 else 1e6 if value < 1e17 else 1e9
    return plausible(value / per_second)


def formatted_time(value: object, form: str, zone: tzinfo, near: float | None) -> float:
    """Read a time as a `time_format` says. A pattern with no year takes the one nearest `near`.

    >>> formatted_time("Dec 31 23:00", "%b %d %H:%M", UTC, near=1767225700) - 1767225600
    -3600.0
    """
    if form in ("dmy", "mdy", "ymd"):
        return unix_time(value, zone, near, cast("Order", form))
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("not a time")
    if len(text := str(value).strip()) > LONGEST:
        raise ValueError("not a time")
    if "%" in form:
        return _by_pattern(text, form, zone, near)
    if (count := number(text)) is None:
        raise ValueError("not a number")
    if form == "excel":
        return moment_time(_SERIAL_ZERO + timedelta(seconds=round(count * 86_400, 2)), zone, near)
    steps, before = _COUNTS[form]
    return plausible(((int(text) if text.isdecimal() else count) - before * steps) / steps)


def lacks_year(form: str) -> bool:
    return "%" in form and not _YEAR_CODES.search(form)


def _by_pattern(text: str, form: str, zone: tzinfo, near: float | None) -> float:
    if "%Z" in form:  # strptime knows only the machine's zone, and drops even that.
        for name in ("UTC", "GMT", *_zone_offsets(zone)):
            with suppress(ValueError):
                named = UTC if name in ("UTC", "GMT") else timezone(_zone_offsets(zone)[name])
                return _by_pattern(text, form.replace("%Z", name), named, near)
        raise ValueError("the zone is not the configured one")
    if not lacks_year(form):
        return moment_time(datetime.strptime(text, form), zone, near)
    if near is None or not re.search("%[dj]", form):
        raise ValueError("no date")
    year, found = datetime.fromtimestamp(near, UTC).year, []
    for candidate in (year - 1, year, year + 1):
        with suppress(ValueError):
            moment = datetime.strptime(f"{candidate} {text}", f"%Y {form}")
            found.append(moment_time(moment, zone, near))
    return min(found, key=lambda time: abs(time - near))


def _zone_offsets(zone: tzinfo) -> dict[str, timedelta]:
    """The zone's abbreviations, for winter and for summer."""
    seasons = [datetime(2024, month, 1, tzinfo=zone) for month in (1, 7)]
    return {day.tzname() or "": day.utcoffset() or timedelta() for day in seasons}


def moment_time(moment: datetime, zone: tzinfo, near: float | None) -> float:
    """The Unix time of a date and time that may lack a zone."""
    if moment.year < 1900:
        raise ValueError("no date")
    if moment.tzinfo is not None:
        return plausible(moment.timestamp())
    time = moment.replace(tzinfo=zone).timestamp()
    if near is not None and time < near - _CLOCK_SKEW:
        time = max(time, moment.replace(tzinfo=zone, fold=1).timestamp())
    return plausible(time)


def plausible(time: float) -> float:
    """The time, unless it is centuries off: one such would wreck a stream's clock."""
    if abs(time) >= LATEST:
        raise ValueError("too far off")
    return time


def _moment(text: str, zone: tzinfo, order: Order | None) -> datetime:
    if date := SIX_DIGIT_DATE.match(text):
        if order is None:
            raise UnclearOrder("year first or last?")
        text = f"{_iso_date(date[1], date[2], date[3], order)} {text[date.end() + 1 :]}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    if date := NUMERIC_DATE.search(text):
        order = order or date_order(text)
        if order is None and int(date[1]) != int(date[3]):
            raise UnclearOrder("day first or month first?")
        text = text.replace(date[0], _iso_date(date[1], date[3], date[4], order))
    # dateutil reads GMT+1 as POSIX does, an hour behind. Browsers and people mean an hour ahead.
    text = re.sub(r"(?:GMT|UTC)(?=[+-])|^\[|\]$", "", _WEB_LOG.sub(" ", text))
    text = re.sub(r"([+-]\d\d:?\d\d) ?\([A-Za-z ]+\)$", r"\1", text)
    text = re.sub(r"\(([A-Z]+)\)$", r"\1", text)

    def named_zone(name: str | None, offset: int | None) -> tzinfo | int | None:
        if name is None or offset is not None:
            return offset
        if name not in (offsets := _zone_offsets(zone)):
            raise ValueError(f"the zone {name} is not the configured one")
        return timezone(offsets[name], name)

    try:
        moment: datetime = parser.parse(text, default=_NO_DATE, tzinfos=named_zone)
        if moment.day == 1:  # It may have been filled in.
            other = parser.parse(text, default=_NO_DATE.replace(month=2, day=2), tzinfos=named_zone)
            if other != moment:
                raise ValueError("no whole date")
    except (parser.ParserError, ArithmeticError):
        raise ValueError("not a time") from None
    name = moment.tzname()
    in_force = (moment.replace(tzinfo=zone, fold=fold).tzname() for fold in (0, 1))
    if moment.utcoffset() and name in _zone_offsets(zone) and name not in in_force:
        raise ValueError(f"{name} is not in force then, and may stand for the zone's other time")
    return moment


def _iso_date(first: str, second: str, third: str, order: Order | None) -> str:
    year, month, day = {"ymd": (first, second, third), "mdy": (third, first, second)}.get(
        order or "dmy", (third, second, first)
    )
    if len(year) <= 2:
        year = str(datetime.strptime(year.zfill(2), "%y").year)
    return datetime(int(year), int(month), int(day)).date().isoformat()
