"""JSON Lines. Each line is an event or a batch as on the wire, or an object with named fields."""

import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

from streamphi.files.columns import Table, find
from streamphi.files.source import MAX_LINE, FileError, Source
from streamphi.wire.payloads import json_of
from streamphi.wire.skips import Skip

_MAX_NESTING = 100  # Deeper than real exports, and far from Python's recursion limit.
# An empty list or object takes 30 times its text in memory. The longest line of events has fewer.
_MAX_BRACKETS = MAX_LINE // len('{"symbol":1},')
_MAX_NAMES = 1000  # Field names searched for a near spelling. An exact one is always found.
_SAMPLED_PER_LINE = 100  # Items: enough to show the fields, where one line holds the whole file.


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


def _head_batches(source: Source) -> list[list[Any]]:
    found = []
    for text in source.head:
        with suppress(Skip):
            found.append(_batch(text)[:_SAMPLED_PER_LINE])
    return found


def table(source: Source, symbol: str | None, control: bool) -> Table:
    """The file's objects as rows. `symbol` is the column that the user named."""
    examples = [item for item in sample(source) if isinstance(item, dict)]
    names = [*dict.fromkeys(name for item in examples for name in item)][:_MAX_NAMES]
    default = names[0] if len(names) == 1 and names != ["readings"] else "symbol"
    if control and find("observation", names) is not None:
        default = "observation"
    bare = symbol or default  # The column of a value that is no object.
    rows = ((n, item if type(item) is dict else {bare: item}) for n, item in items(source))
    sides = (item["side"] for item in examples if type(item.get("side")) is dict)
    own_sides = [*dict.fromkeys(name for side in sides for name in side)][:_MAX_NAMES]
    return Table(names, rows, default, sampled=True, own_sides=own_sides)
