"""Which columns the user named, and how a row's values become an event object."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import regex

from streamphi.files.source import FileError, Row, Source
from streamphi.settings.inputs import template_parts
from streamphi.wire.masks import mask
from streamphi.wire.payloads import scalar_text
from streamphi.wire.skips import Skip
from streamphi.wire.splitting import SEARCH_SECONDS

Getter = Callable[[Any], Any]
"""Takes one column's value from a row."""


@dataclass(frozen=True)
class Columns:
    """The columns to use. `symbol` and `key` may be templates such as `{room}:{state}`."""

    symbol: str | None = None
    time: str | None = None
    key: str | None = None
    id: str | None = None
    side: Sequence[str] = ()
    where: Sequence[tuple[str, str]] = ()
    control: bool = False
    kept: Sequence[str] = ()  # Further columns, for a later step, under their own names.
    regex: str | None = None  # Its named groups are further columns.
    mask: bool = False

    @property
    def any_named(self) -> bool:
        return any((self.symbol, self.time, self.key, self.id, self.side, self.where, self.control))

    @property
    def groups(self) -> list[str]:
        return [*regex.compile(self.regex).groupindex] if self.regex else []

    @property
    def symbol_is_groups(self) -> bool:
        """Whether the symbol draws on the regex, and so doesn't say which column that searches."""
        return bool(self.symbol) and not {*self.groups}.isdisjoint(named_in(self.symbol or ""))

    def builder(self, getter: Callable[[str], Getter], line: str = "line") -> Getter:
        """A function from a row to its event. `getter` finds a column, or raises `FileError`.

        The regex searches the symbol's column or, if the symbol is made of groups, `line`.
        """
        if self.regex is None:
            return self._plain_builder(getter)
        pattern, groups = regex.compile(self.regex), self.groups
        searched, symbol = line, self.symbol
        if not self.symbol_is_groups:
            searched = self.symbol or line
            symbol = next((name for name in ("value", "symbol") if name in groups), searched)
        text_of = _filled(searched, getter)

        def group_or_column(name: str) -> Getter:
            if name in groups:
                return lambda pair: (pair[1][name] or "").strip() or None
            try:
                get = getter(name)
            except FileError as error:
                raise FileError(f"{error}; --regex names {', '.join(groups) or 'none'}") from None
            return lambda pair: get(pair[0])

        build = replace(self, symbol=symbol)._plain_builder(group_or_column)
        return lambda row: build((row, _search(pattern, text_of(row))))

    def _plain_builder(self, getter: Callable[[str], Getter]) -> Getter:
        named = {"symbol": self.symbol, "time": self.time, "key": self.key, "id": self.id}
        named |= {column: column for column in self.kept}
        if self.control:
            named |= {"action": "action", "reward": "reward"}
        fields = {name: _filled(column, getter) for name, column in named.items() if column}
        if self.mask:
            fields["symbol"] = _masked(fields["symbol"])
        sides = {column: getter(column) for column in self.side}
        wanted: dict[str, set[str]] = {}
        for column, value in self.where:
            wanted.setdefault(column, set()).add(value)
        tests = [(getter(column), values) for column, values in wanted.items()]
        if len(fields) == 1 and not sides and not tests:
            symbol = fields["symbol"]
            return lambda row: {"symbol": symbol(row)}

        def build(row: Any) -> dict[str, Any]:
            for get, values in tests:
                if (found := get(row)) is None or scalar_text(found) not in values:
                    raise Skip("filtered")
            event = {name: get(row) for name, get in fields.items()}
            if sides:
                event["side"] = {name: get(row) for name, get in sides.items()}
            return event

        return build


def built(source: Source, rows: Iterable[tuple[int, Any]], build: Getter) -> Iterator[Row]:
    """Each row's event. A row that gives none is counted."""
    for line, row in rows:
        try:
            yield line, build(row)
        except Skip as skip:
            source.skip(skip.reason, line)


def _search(pattern: "regex.Pattern[str]", text: object) -> "regex.Match[str]":
    if text is None:
        raise Skip("empty")
    try:
        match = pattern.search(scalar_text(text), timeout=SEARCH_SECONDS)
    except (TimeoutError, MemoryError):
        raise FileError(
            f"takes --regex over {SEARCH_SECONDS} s on one line: start it with ^, "
            "and put no repeat inside another"
        ) from None
    if match is None:
        raise Skip("no_match")
    return match


def _masked(get: Getter) -> Getter:
    return lambda row: None if (line := get(row)) is None else mask(scalar_text(line))


def trimmed(value: Any) -> Any:
    """Text without the spaces round it, or the NULs that pad it. None if nothing is left."""
    return (value.rstrip("\0").strip() or None) if type(value) is str else value


def folded(name: str) -> str:
    """A column's name without what differs from one export to the next.

    >>> folded(" Last-Changed ") == folded("last_changed") == folded("lastChanged")
    True
    """
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def named_in(column: str) -> list[str]:
    """The columns that a name or a template draws on."""
    return [name for _, name in _parts(column) if name]


def find(column: str, names: Sequence[str]) -> int | None:
    """Where the column is among the names: spelt exactly so, or else nearly."""
    places = [i for i, name in enumerate(names) if name == column]
    places = places or [i for i, name in enumerate(names) if folded(name) == folded(column)]
    if len(places) > 1:
        raise FileError(f"has {len(places)} columns called {column!r}: rename all but one")
    return places[0] if places else None


def line_column(names: Sequence[str]) -> str:
    """The column that a regex searches, where the symbol doesn't say."""
    usual = (name for name in ("line", "message", "symbol") if find(name, names) is not None)
    return next(usual, names[0] if len(names) == 1 else "line")


def lacking(column: str, names: Sequence[str]) -> FileError:
    """The error for a column that the file doesn't have."""
    listed = ", ".join(name[:40] for name in names[:20] if name)
    hint = ""
    if column == "symbol" and find("observation", names) is not None:
        hint = '. For control mode add --set mode=control --set \'actions=["left", "right"]\''
    elif column == "symbol":
        hint = ". Name one with --symbol, or give --format lines if each line is a symbol"
    return FileError(f"has no column {column!r}; it has {listed or 'none'}{hint}")


def _parts(column: str) -> list[tuple[str, str | None]]:
    try:
        return template_parts(column) if "{" in column else [("", column)]
    except ValueError:
        raise FileError(f"can't be read with {column!r}, which has an unmatched brace") from None


def _filled(column: str, getter: Callable[[str], Getter]) -> Getter:
    parts = [(text, getter(name) if name else None) for text, name in _parts(column)]
    if len(parts) == 1 and not parts[0][0] and parts[0][1]:
        return parts[0][1]

    def fill(row: Any) -> str | None:
        values = [get(row) if get else "" for _, get in parts]
        if None in values:
            return None
        return "".join(text + scalar_text(v) for (text, _), v in zip(parts, values, strict=True))

    return fill
