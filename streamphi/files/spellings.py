"""Works out from its first rows how a column spells its times. In doubt it refuses the file."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from itertools import chain, islice
from statistics import median_low
from typing import Any

import msgspec

from streamphi.files.source import FileError, Row, Source
from streamphi.wire import times

SAMPLE = 200  # Rows that show the spelling and order of times, even if a few of them are odd.
YEARS = range(1900, 2200)
_LOOK_AHEAD = 100_000  # Rows that may pass before a date shows whether the day comes first.
_LOOK_AHEAD_BYTES = 300 * _LOOK_AHEAD  # Those rows are held meanwhile; 300 bytes is a wide one.
_SERIALS = range(25_569, 73_051)  # The days from 1970 to 2100, as spreadsheets number them.
# Counts from 1900, 1904, 1980 or 2000, and dates written as digits, all land outside these years.
_UNIX_YEARS = range(2000, 2050)
_DAY = 86_400
_STEP_BACK = 31 * _DAY  # Between rows without a year. A longer one is a step into the next year.
_UNIX_SECONDS = re.compile(r"1[0-9]{9}(?:\.[0-9]{1,9})?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0\d|1[0-2])[0-3]\d")
_COMPACT_TIME = re.compile(_COMPACT_DATE.pattern + r"[0-2]\d[0-5]\d[0-5]\d")
_SYSLOG = re.compile(r"([A-Z][a-z]{2} )?[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d(\.\d{1,6})?")

TimeParser = Callable[[Any, float | None], float]
"""Takes a cell, and the time of the row before it. Gives Unix seconds."""


@dataclass(frozen=True)
class Spelling:
    """What the user said of the times. `form` is a `time_format`, and `year` the first row's."""

    zone: tzinfo
    form: str | None = None
    year: int | None = None


def parser_for(
    source: Source, rows: Iterator[Row], spelling: Spelling
) -> tuple[TimeParser, Iterator[Row]]:
    """What reads these rows' times, and all the rows again."""
    zone, form = spelling.zone, spelling.form
    if form is None:
        form, rows = _settled(source, rows)
    if form is None:
        return lambda value, near: times.unix_time(_as_seconds(value), zone, near), rows
    if "%" in form and not re.search("%[YyGcx]", form):
        return _yearless(source, form, spelling), rows
    return lambda value, near: times.formatted_time(value, form, zone, near), rows


def _as_seconds(value: Any) -> Any:
    """Unix seconds as a number, which is quicker to read than their text. Anything else stays."""
    return float(value) if type(value) is str and _UNIX_SECONDS.fullmatch(value) else value


def shows_date_order(rows: Iterator[Row]) -> tuple[bool, Iterator[Row]]:
    """Whether one of the first rows has a `time` such as 13/02/2024, and all the rows again."""
    head = list(islice(rows, SAMPLE))
    shown = any(times.date_order(str(row.get("time"))[: times.LONGEST]) for _, row in head)
    return shown, chain(head, rows)


def _settled(source: Source, rows: Iterator[Row]) -> tuple[str | None, Iterator[Row]]:
    """The format that the first times call for, and all the rows again."""
    head = list(islice(rows, SAMPLE))
    given = [(line, str(e["time"])) for line, e in head if e.get("time") is not None]
    numbers = [(n, line, text) for line, text in given if (n := times.number(text)) is not None]
    if len(numbers) > len(given) / 2:
        if all(_COMPACT_DATE.fullmatch(text) for _, text in given):
            return "%Y%m%d", chain(head, rows)
        _check_count(source, numbers)
    syslog = [match for _, text in given if (match := _SYSLOG.fullmatch(text))]
    if len(syslog) > len(given) / 2:
        weekday, fraction = map(bool, syslog[0].groups())
        return "%a " * weekday + "%b %d %H:%M:%S" + ".%f" * fraction, chain(head, rows)
    if any(times.NUMERIC_DATE.search(text) for _, text in given):
        return _date_order(source, chain(head, rows))
    return None, chain(head, rows)


def _date_order(source: Source, rows: Iterator[Row]) -> tuple[str | None, Iterator[Row]]:
    """One order holds for the whole column, so the first dates that show it decide."""
    head: list[Row] = []
    order, size, years = None, 0, _ShortYears()
    for line, row in islice(rows, SAMPLE + _LOOK_AHEAD):
        head.append((line, row))
        size += len(msgspec.json.encode(row))
        text = str(row.get("time"))
        order = order or times.date_order(text)
        years.add(line, text)
        if (order and years.known and len(head) >= SAMPLE) or size > _LOOK_AHEAD_BYTES:
            break
    years.check(source)
    return order, chain(head, rows)


class _ShortYears:
    """Tells whether dates such as 19/04/11 have their year last: days change more often."""

    def __init__(self) -> None:
        self._firsts: set[str] = set()
        self._lasts: set[str] = set()
        self._example: tuple[int, str] | None = None
        self._is_last = False

    @property
    def known(self) -> bool:
        return self._is_last or len(self._firsts) != len(self._lasts)

    def add(self, line: int, text: str) -> None:
        if date := times.NUMERIC_DATE.search(text):
            either = len(date[1]) == len(date[4]) == 2 and int(date[3]) <= 12 and int(date[4]) <= 31
            self._is_last |= not either
            self._firsts.add(date[1] + date[3] * (int(date[1]) <= 12))  # It may be the month.
            self._lasts.add(date[4])
            self._example = self._example or (line, date[0])

    def check(self, source: Source) -> None:
        if self._example and not self._is_last and len(self._lasts) >= len(self._firsts):
            line, date = self._example
            raise unclear_year(date, source.place(line))


def unclear_year(date: str, place: str) -> FileError:
    return FileError(
        f"has the date {date} on {place}, whose year may come first or last: "
        "give --time-format ymd, dmy or mdy"
    )


def _check_count(source: Source, numbers: list[tuple[float, int, str]]) -> None:
    """Refuses, or warns of, times that are plain numbers and make no sense as Unix time."""
    number, line, text = median_low(numbers)
    has = f"has the time {text[:40]} on {source.place(line)}"
    if all(_SERIALS.start <= n < _SERIALS.stop for n, _, _ in numbers):
        raise FileError(
            f"{has}, which may be a spreadsheet's date or a count of seconds: "
            "give --time-format excel or s"
        )
    try:
        time = times.unix_time(text, UTC)
    except ValueError:
        return
    year = datetime.fromtimestamp(time, UTC).year
    if year in _UNIX_YEARS or _COMPACT_TIME.fullmatch(text):
        return
    if time != number or year >= _UNIX_YEARS.stop:
        raise FileError(
            f"{has}, which as Unix time is in {year}, so it may have another epoch or unit: "
            "give --time-format s, ms, us, ns or a pattern such as %Y%m%d%H%M"
        )
    # A simulation counts from 0, and an old log may be that old.
    (source.notes if year == 1970 else source.warnings).append(
        f"the times were taken as seconds since 1970, which puts them in {year}: "
        "give --time-format s to confirm that, or another"
    )


def _yearless(source: Source, form: str, spelling: Spelling) -> TimeParser:
    """A parser of times without a year. Each gets the first that keeps it near the row above."""
    if not re.search("%[dj]", form):
        raise FileError("can't be read with that --time-format: a time needs its date")

    def in_years(value: Any, years: range, near: float | None) -> Iterator[tuple[int, float]]:
        for year in years:
            with suppress(ValueError):
                text = f"{year} {str(value).strip()}"
                yield year, times.formatted_time(text, f"%Y {form}", spelling.zone, near)

    def first(value: Any) -> float:
        now = datetime.now(UTC)
        if spelling.year:
            return max(in_years(value, range(spelling.year, spelling.year + 1), None))[1]
        found = in_years(value, range(now.year - 4, now.year + 2), None)  # One is a leap year.
        year, time = max(each for each in found if each[1] < now.timestamp() + _DAY)
        source.notes.append(f"the times have no year, so {year} was taken: --year gives another")
        return time

    def read(value: Any, near: float | None) -> float:
        if near is None:
            return first(value)
        year = datetime.fromtimestamp(near - _STEP_BACK, spelling.zone).year
        for _, time in in_years(value, range(year, year + 2), near):
            if time >= near - _STEP_BACK:
                if time - near > 366 * _DAY - _STEP_BACK:
                    break  # Only 29 February can be so far ahead: the year is not a leap year.
                return time
        raise ValueError("no such date")

    return read
