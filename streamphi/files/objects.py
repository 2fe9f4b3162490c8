"""JSON Lines. Each line is an event or a batch as on the wire, or an object with named fields."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from streamphi.files.columns import Columns, Getter, find, lacking, line_column, trimmed
from streamphi.files.source import MAX_LINE, FileError, Row, Source
from streamphi.wire.payloads import json_of
from streamphi.wire.skips import Skip
from streamphi.wire.times import LONGEST, date_order

_MAX_NESTING = 100  # Deeper than real exports, and far from Python's recursion limit.
# An empty list or object takes 30 times its text in memory. The longest line of events has fewer.
_MAX_BRACKETS = MAX_LINE // len('{"symbol":1},')
_MAX_NAMES = 1000  # Field names searched for a near spelling. An exact one is always found.
_SAMPLED_PER_LINE = 100  # Items: enough to show the fields, where one line holds the whole file.
_OWN_FIELDS = ("id", "key", "side", "time")


def items(source: Source) -> Iterator[tuple[int, Any]]:
    """Each line's JSON or, if that is a batch, each of its items. One line is held at a time."""
    for line, text in enumerate(source.lines, 1):
        if not text.isspace():
            try:
                yield from zip(repeat(line), _batch(text))
            except Skip as skip:
                source.skip(skip.reason, line)


def _batch(text: str) -> list[Any]:
    if len(text) > _MAX_BRACKETS and text.count("[") + text.count("{") > _MAX_BRACKETS:
        raise Skip("too_many_values")
    document = json_of(text, _MAX_NESTING)
    return document if isinstance(document, list) else [document]


def join_document(source: Source) -> None:
    """If the file is one JSON array over many lines, make it one line: a batch."""
    first = next(text.strip() for text in source.head if not text.isspace())
    if first.startswith("[") and first.endswith(("[", "{", ",")):
        whole = io.StringIO()
        for text in source.lines:
            if whole.write(text) and whole.tell() > MAX_LINE:
                raise FileError("is one large JSON array: make it JSON Lines with jq -c '.[]'")
        source.head = [whole.getvalue()]
        source.lines = chain(source.head)


def mostly_json(source: Source) -> bool:
    return 2 * len(_head_batches(source)) > sum(not text.isspace() for text in source.head)


def sample(source: Source) -> list[Any]:
    """The items on the first lines."""
    return [item for batch in _head_batches(source) for item in batch]


def shows_date_order(source: Source) -> bool:
    """Whether an event on the first lines has a `time` such as 13/02/2024."""
    spelt = (item.get("time") for item in sample(source) if isinstance(item, dict))
    return any(type(time) is str and date_order(time[:LONGEST]) for time in spelt)


def _head_batches(source: Source) -> list[list[Any]]:
    found = []
    for text in source.head:
        with suppress(Skip):
            found.append(_batch(text)[:_SAMPLED_PER_LINE])
    return found


def rows(source: Source, columns: Columns) -> Iterator[Row]:
    """The file's events. An object in the event format keeps its own fields, such as `key`."""
    examples = [item for item in sample(source) if isinstance(item, dict)]
    names = [*dict.fromkeys(name for item in examples for name in item)][:_MAX_NAMES]
    unseen: set[str] = set()

    def getter(column: str) -> Getter:
        index = find(column, names)
        name = column if index is None else names[index]
        unseen.add(column)

        def get(item: dict[str, Any]) -> Any:
            found = item[name] if name in item else _nested(item, name)
            if found is not None:
                unseen.discard(column)
            return found if column == "symbol" else trimmed(found)

        return get

    if columns.symbol is None:
        control = columns.control and find("observation", names) is not None
        default = "observation" if control else names[0] if len(names) == 1 else "symbol"
        if names and find(default, names) is None:
            raise lacking(default, names)
        columns = replace(columns, symbol=default)
    own_fields = _OWN_FIELDS if columns.symbol in ("symbol", "observation") else ()
    build = columns.builder(getter, line_column(names))

    def read() -> Iterator[Row]:
        for line, item in items(source):
            given = item if isinstance(item, dict) else {columns.symbol or "": item}
            try:
                event = build(given)
            except Skip as skip:
                source.skip(skip.reason, line)
                continue
            yield line, {n: trimmed(given[n]) for n in own_fields if n in given} | event
        # A field may first appear on any line, so only now is it known to be missing.
        if unseen and names and "filtered" not in source.skipped:
            raise lacking(min(unseen), names)

    return read()


def _nested(item: Any, path: str) -> Any:
    """`a.b` is the field b of the object a. A side value may also stand in `side`."""
    if isinstance(side := item.get("side"), dict) and path in side:
        return side[path]
    for name in path.split("."):
        item = item.get(name) if isinstance(item, dict) else None
    return item
