"""A file's times: reading them, and putting rows in their order."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice, pairwise

import msgspec

from streamphi.files.source import FileError, Row, Source
from streamphi.files.spellings import SAMPLE, Spelling, parser_for
from streamphi.wire import times


def timed(source: Source, rows: Iterator[Row], spelling: Spelling, required: bool) -> Iterator[Row]:
    """The rows with their `time` as Unix seconds or None. A bad one is marked `unreadable`."""
    read, rows = parser_for(source, rows, spelling)
    last = example = None
    for line, row in rows:
        if (value := row["time"]) is not None:
            try:
                row["time"] = last = read(value, last)
            except times.UnclearOrder:
                raise FileError(
                    f"has the time {value!r} on line {line}, and no date that shows whether the "
                    "day or the month comes first: give --time-format dmy or --time-format mdy"
                ) from None
            except (ValueError, OverflowError):
                row |= {"time": None, "unreadable": "?"}
                example = example or (line, value)
        yield line, row
    if required and example and last is None:
        raise FileError(
            f"has no time that can be read: line {example[0]} has {str(example[1])[:40]!r}. "
            "A time needs its date; for a rare spelling give --time-format, such as '%d%m%y %H%M'"
        )
    if required and last is None:
        raise FileError("has no times: the column is empty")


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

    try:
        with closing(sqlite3.connect("")) as spool:
            spool.execute("CREATE TABLE rows (place, line, row)")
            spool.executemany("INSERT INTO rows VALUES (?, ?, ?)", placed())
            ties = "DESC" if backwards else "ASC"
            query = f"SELECT line, row FROM rows ORDER BY place, rowid {ties}"
            for line, row in spool.execute(query):
                yield line, msgspec.json.decode(row)
    except sqlite3.Error as error:
        raise FileError(f"could not be sorted in the temporary folder: {error}") from None
