"""A file's rows and columns, and the options with which the user named some of those."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Literal

from streamphi.files.source import FileError, Row
from streamphi.settings.inputs import Bins, template_parts


@dataclass(frozen=True)
class ReadOptions:
    """How the user asked for a file to be read. `symbol`, `time`, `key`, `id` and `due` are each
    a column or a template such as `{room}:{state}`. The named groups of `regex` are columns too.
    """

    symbol: str | None = None
    time: str | None = None
    key: str | None = None
    id: str | None = None
    side: Sequence[str] = ()
    where: Sequence[tuple[str, str]] = ()
    regex: str | None = None
    mask: bool = False
    bins: Bins | Literal["auto"] | None = None
    stream: str | None = None
    format: str | None = None
    time_format: str | None = None
    year: int | None = None
    sort: bool = False
    readings: Sequence[str] = ()
    due: str | None = None
    end_cases: bool = False
    sheet: str | None = None

    @property
    def columns(self) -> list[str]:
        """All the columns that the options name."""
        templates = filter(None, (self.symbol, self.time, self.key, self.id, self.due))
        named = [name for template in templates for name in named_in(template)]
        return [*named, *self.side, *self.readings, *(column for column, _ in self.where)]


@dataclass(frozen=True)
class Table:
    """A file's rows, each with its values by column."""

    names: list[str]
    rows: Iterator[Row]
    symbol: str  # The column that holds the symbol, unless the user or an input names another.
    sampled: bool = False  # Whether `names` are those of the first rows, and later ones may differ.
    aliases: Mapping[str, str] = field(default_factory=dict)
    own_sides: list[str] | None = None  # For rows that are event objects: their first side fields.
    decimal_mark: str | None = None  # What the file's dialect makes of a comma in a number.
    made: frozenset[str] = frozenset()  # Columns that were added to the file's own.
    wanted: set[str] = field(default_factory=set)  # The names that later files must have too.

    def has(self, column: str) -> bool:
        name = self.aliases.get(column, column)
        return name in self.made or find(name, self.names) is not None

    def want(self, columns: Iterable[str]) -> None:
        places = (find(self.aliases.get(column, column), self.names) for column in columns)
        self.wanted.update(self.names[place] for place in places if place is not None)

    def getter(self, column: str) -> Callable[[dict[str, Any]], Any]:
        """A function that takes the column's value from a row. An empty cell is None."""
        if column in self.made:
            return itemgetter(column)
        name = self.aliases.get(column, column)
        if (index := find(name, self.names)) is not None:
            name = self.names[index]
        if name == "symbol" and self.own_sides is not None:
            return lambda row: row.get(name)  # Its spaces count, as they do in a message.

        def get(row: dict[str, Any]) -> Any:
            value = row[name] if name in row else _nested(row, name)
            # An export may pad its text with spaces or NULs.
            return (value.rstrip("\0").strip() or None) if type(value) is str else value

        return get


def _nested(row: Any, path: str) -> Any:
    """`a.b` is the field b of the object a. A side value may also stand in `side`."""
    if isinstance(side := row.get("side"), dict) and path in side:
        return side[path]
    for name in path.split("."):
        row = row.get(name) if isinstance(row, dict) else None
    return row


def folded(name: str) -> str:
    """A column's name without what differs from one export to the next.

    >>> folded(" Last-Changed ") == folded("last_changed") == folded("lastChanged")
    True
    """
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def pieces(template: str) -> list[tuple[str, str | None]]:
    """A column's name or a template, as pairs of plain text and the column that follows it."""
    try:
        return template_parts(template) if "{" in template else [("", template)]
    except ValueError:
        raise FileError(f"can't be read with {template!r}, which has an unmatched brace") from None


def named_in(template: str) -> list[str]:
    """The columns that a name or a template draws on."""
    return [name for _, name in pieces(template) if name]


def find(column: str, names: Sequence[str]) -> int | None:
    """Where the column is among the names: spelt exactly so, or else nearly."""
    places = [i for i, name in enumerate(names) if name == column]
    places = places or [i for i, name in enumerate(names) if folded(name) == folded(column)]
    if len(places) > 1:
        raise FileError(f"has {len(places)} columns called {column!r}: rename all but one")
    return places[0] if places else None


def lacking(column: str, names: Sequence[str]) -> FileError:
    """The error for a column that the file doesn't have."""
    listed = ", ".join(name[:40] for name in names[:20] if name)
    hint = ""
    if column == "symbol" and find("observation", names) is not None:
        hint = '. For control mode add --set mode=control --set \'actions=["left", "right"]\''
    elif column == "symbol":
        hint = (
            ". Name one with --symbol, or a column of numbers with --reading, "
            "or give --format lines if each line is a symbol"
        )
    return FileError(f"has no column {column!r}; it has {listed or 'none'}{hint}")
