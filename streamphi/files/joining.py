"""Several files' rows or messages as those of one, so that an input sees a single history."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec

from streamphi.files import timestamps
from streamphi.files.columns import Table, find
from streamphi.files.formats import Content, Empty, Rows
from streamphi.files.recordings import Recorded
from streamphi.files.source import FileError, Row, Source

Reader = Callable[[Source], Content]
_NAMED_FILES = 4


def joined(first: Source, read: Reader) -> Content:
    """The content of all the files in the history that `first` begins."""
    history = first.history
    if len(history.members) == 1:
        return read(first)
    names = history.account.files
    shown = names if len(names) <= _NAMED_FILES else [*names[:2], "…", names[-1]]
    first.notes.append(f"read {len(names):,} files as one history: {', '.join(shown)}")
    contents = _contents(first, read)
    if (opening := next(contents, None)) is None:
        raise FileError("has only empty files")
    _, _, content = opening
    if isinstance(content, Rows):
        rows = _rows(first, content, chain([opening], contents))
        return replace(content, table=replace(content.table, rows=rows))
    return _by_arrival(_messages(first, chain([opening], contents)))


_Part = tuple[int, Source, Content]  # A file's place in the history, the file, and what it holds.


def _contents(first: Source, read: Reader) -> Iterator[_Part]:
    """Each file that holds anything. It stays open until the next is asked for."""
    history = first.history
    with history.blaming(0), suppress(Empty):
        yield 0, first, read(first)
    for index in range(1, len(history.members)):
        with history.blaming(index), history.source(index) as source, suppress(Empty):
            yield index, source, read(source)


def _rows(first: Source, model: Rows, parts: Iterator[_Part]) -> Iterator[Row]:
    for index, source, content in parts:
        with first.history.blaming(index):
            if not isinstance(content, Rows) or content.kind != model.kind:
                raise _unlike(content, model.kind)
            renamed = _renamings(content.table, model.table)
            for line, row in content.table.rows:
                for own, usual in renamed:
                    row[usual] = row.pop(own, None)
                yield source.lines_before + line, row


def _renamings(table: Table, model: Table) -> list[tuple[str, str]]:
    """The columns that a file spells unlike the first. Refuses it if it lacks one that is read."""
    pairs = []
    for name in model.names:
        place = table.names.index(name) if name in table.names else find(name, table.names)
        if place is not None:
            pairs.append((table.names[place], name))
        elif name in model.wanted and not table.sampled:
            raise FileError(f"has no column {name!r}, which the file before it has")
    return [(own, usual) for own, usual in pairs if own != usual]


def _unlike(content: Content, usual: str) -> FileError:
    kind = content.kind if isinstance(content, Rows) else "MQTT messages"
    return FileError(f"holds {kind}, and the file before it {usual}: name only files of one kind")


def _messages(first: Source, parts: Iterator[_Part]) -> Iterator[Recorded]:
    for index, source, content in parts:
        with first.history.blaming(index):
            if isinstance(content, Rows):
                raise _unlike(content, "MQTT messages")
            yield from (each._replace(line=source.lines_before + each.line) for each in content)


def _by_arrival(messages: Iterator[Recorded]) -> Iterator[Recorded]:
    def row(message: Recorded) -> dict[str, Any]:
        return {"time": message.arrival, "message": message}

    for _, each in timestamps.spooled(((m.line, row(m)) for m in messages), "time"):
        yield msgspec.convert(each["message"], Recorded)
