"""A file's times: reading them, and putting rows in their order."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice, pairwise

import msgspec

from streamphi.files.source import FileError, Row, Source
from streamphi.files.spellings import SAMPLE, Spelling, parser_for
from streamphi.wire import times


def timed(source: Source, rows: Iterator[Row], spelling: Spelling) -> Iterator[Row]:
    """The rows with their times as Unix seconds, or None where a row has none."""
    read, rows = parser_for(source, rows, spelling)
    last = example = None
    untimed = 0
    for line, event in rows:
        if (value := event["time"]) is None:
            untimed += 1
            yield line, event
            continue
        try:
            event["time"] = last = read(value, last)
        except times.UnclearOrder:
            raise _unclear(line, value) from None
        except (ValueError, OverflowError):
            source.skip("bad_time", line)
            example = example or (line, value)
        else:
            yield line, event
    if example and last is None:
        raise FileError(
            f"has no time that can be read: line {example[0]} has {str(example[1])[:40]!r}. "
            "A time needs its date; for a rare spelling give --time-format, such as '%d%m%y %H%M'"
        )
    if untimed and last is None:
        raise FileError("has no times: the column is empty")
    if untimed:
        source.notes.append(f"{untimed:,} rows have no time, and were learnt without one")


def own_times(source: Source, rows: Iterator[Row], spelling: Spelling) -> Iterator[Row]:
    """JSON events with their own `time` read as a column's is. A bad one counts as it does live."""
    read, rows = parser_for(source, rows, spelling)
    last = None
    for line, event in rows:
        if (value := event.get("time")) is not None:
            try:
                event["time"] = last = read(value, last)
            except times.UnclearOrder:
                raise _unclear(line, value) from None
            except (ValueError, OverflowError):
                event["time"] = "unreadable"  # Or the next step might find it in another order.
        yield line, event


def oldest_first(source: Source, rows: Iterator[Row], always: bool) -> Iterator[Row]:
    """The rows sorted by time, if asked or if the file starts with the newest. Else as they are."""
    head = list(islice(rows, SAMPLE))
    steps = [b - a for a, b in pairwise(e["time"] for _, e in head if e["time"] is not None)]
    backwards = sum(step < 0 for step in steps) > 1 and max(steps) <= 0
    if backwards:
        source.notes.append("the newest row comes first, so the rows were sorted by time")
    return _sorted(chain(head, rows), backwards) if always or backwards else chain(head, rows)


def _sorted(rows: Iterable[Row], backwards: bool) -> Iterator[Row]:
    """Sorted in a temporary database, which spills to disk. Rows of one time keep their order."""
    try:
        with closing(sqlite3.connect("")) as spool:
            spool.execute("CREATE TABLE rows (time, line, event)")
            spool.executemany("INSERT INTO rows VALUES (?, ?, ?)", _placed(rows))
            ties = "DESC" if backwards else "ASC"
            for line, event in spool.execute(
                f"SELECT line, event FROM rows ORDER BY time, rowid {ties}"
            ):
                yield line, msgspec.json.decode(event)
    except sqlite3.Error as error:
        raise FileError(f"could not be sorted in the temporary folder: {error}") from None


def _placed(rows: Iterable[Row]) -> Iterator[tuple[float | None, int, bytes]]:
    """A row without a time stays beside the one before it."""
    time = None
    for line, event in rows:
        time = time if event["time"] is None else event["time"]
        yield time, line, msgspec.json.encode(event)


def _unclear(line: int, value: object) -> FileError:
    return FileError(
        f"has the time {value!r} on line {line}, and no date that shows whether the day or the "
        "month comes first: give --time-format dmy or --time-format mdy"
    )
