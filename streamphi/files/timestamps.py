"""A file's times: reading them, and putting rows in their order."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

import msgspec

from streamphi.files.source import FileError, Row, Source
from streamphi.files.spellings import SAMPLE, Spelling, TimeParser, parser_for, unclear_year
from streamphi.files.spools import database
from streamphi.wire import times


def timed(source: Source, rows: Iterator[Row], spelling: Spelling, required: bool) -> Iterator[Row]:
    """The rows with their `time` as Unix seconds or None. A bad one is marked `unreadable`."""
    read, rows = parser_for(source, rows, spelling)
    last = example = None
    line = 0
    for line, row in rows:
        if (value := row["time"]) is not None:
            try:
                row["time"] = last = read(value, last)
            except times.UnclearOrder:
                raise _unclear(value, source.place(line)) from None
            except (ValueError, OverflowError):
                row |= {"time": None, "unreadable": "?"}
                example = example or (source.place(line), value)
        yield line, row
    if required and example and last is None:
        raise FileError(
            f"has no time that can be read: {example[0]} has {str(example[1])[:40]!r}. "
            "A time needs its date; for a rare spelling give --time-format, such as '%d%m%y %H%M'"
        )
    if required and line and last is None:
        raise FileError("has no times: the column is empty")


def with_dues(source: Source, rows: Iterator[Row], spelling: Spelling) -> Iterator[Row]:
    """The rows with their `due` as Unix seconds or None. It may be spelt unlike their times."""
    dues: Iterator[Row] = ((line, {"time": row["due"], "row": row}) for line, row in rows)
    read, dues = parser_for(source, dues, spelling)
    unread, example = 0, ""
    for line, each in dues:
        value, row = each["time"], each["row"]
        try:
            row["due"] = None if value is None else _due(value, read, spelling)
        except times.UnclearOrder:
            raise _unclear(value, source.place(line)) from None
        except (ValueError, OverflowError):
            row["due"] = None
            unread += 1
            example = example or f"{source.place(line)} has {str(value)[:40]!r}"
        yield line, row
    if unread:
        source.warnings.append(f"{unread:,} due times can't be read, and were left out: {example}")


def _due(value: object, read: TimeParser, spelling: Spelling) -> float:
    try:
        return read(value, None)
    except ValueError:  # A due date often lacks the clock that the events' format has.
        return times.unix_time(value, spelling.zone)


def _unclear(value: object, place: str) -> FileError:
    if times.SIX_DIGIT_DATE.match(str(value)):
        return unclear_year(str(value), place)
    return FileError(
        f"has the time {value!r} on {place}, and no date that shows whether the "
        "day or the month comes first: give --time-format dmy or --time-format mdy"
    )


def oldest_first(source: Source, rows: Iterator[Row], always: bool) -> Iterator[Row]:
    """The rows sorted by time, if asked or if the file starts with the newest. Else as they are."""
    head = list(islice(rows, SAMPLE))
    steps = [b - a for a, b in pairwise(e["time"] for _, e in head if e["time"] is not None)]
    backwards = sum(step < 0 for step in steps) > 1 and max(steps) <= 0
    if backwards:
        source.notes.append("the newest row comes first, so the rows were sorted by time")
    rows = chain(head, rows)
    return spooled(rows, "time", backwards) if always or backwards else rows


def spooled(rows: Iterable[Row], by: str = "", backwards: bool = False) -> Iterator[Row]:
    """The rows, once all are in a temporary database that spills to disk, sorted `by` a value.

    Rows of one value keep their order, and a row without it stays beside the one before.
    """

    def placed() -> Iterator[tuple[float | None, int, bytes]]:
        place = None
        for line, row in rows:
            if by and row[by] is not None:
                place = row[by]
            yield place, line, msgspec.json.encode(row)

    with database("sorted") as spool:
        spool.execute("CREATE TABLE rows (place, line, row)")
        spool.executemany("INSERT INTO rows VALUES (?, ?, ?)", placed())
        ties = "DESC" if backwards else "ASC"
        for line, row in spool.execute(f"SELECT line, row FROM rows ORDER BY place, rowid {ties}"):
            yield line, msgspec.json.decode(row)
