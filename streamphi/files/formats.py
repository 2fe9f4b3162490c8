"""What a file holds: telling its format, and calling the reader for that."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from streamphi.files import (
    homeassistant,
    logs,
    objects,
    parquet,
    recordings,
    session_lines,
    shapes,
    tables,
    workbooks,
    xes,
)
from streamphi.files.columns import ReadOptions, Table, folded, named_in
from streamphi.files.inputs import groups_of
from streamphi.files.recordings import Recorded
from streamphi.files.source import FileError, Source
from streamphi.files.tables import Header
from streamphi.files.unpacking import ZIP
from streamphi.wire.payloads import JSON_OPENERS

Kind = Literal["a table", "JSON", "lines", "sessions", "an XES log", "Home Assistant's history"]

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    ".xes": "xes",
}
_UNREAD = {  # By their first bytes, the formats that would otherwise be taken for bad text.
    rb"\xd0\xcf\x11\xe0": "an old or protected workbook: save it as .xlsx without a password",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard: unpack it, or pipe it in from zstdcat",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": "an archive, but no .zip: unpack it first",
    rb"ARROW1\0": "an Arrow file: save it as Parquet",
    rb"SQLite format 3\0": "an SQLite database: export a table as CSV",
    rb"ElfFile\0": "a Windows event log: save it as CSV in the Event Viewer",
}


class Empty(FileError):
    """The file has nothing in it, which is no fault where others have."""


@dataclass(frozen=True)
class Rows:
    kind: Kind
    table: Table


Content = Rows | Iterator[Recorded]


class Format:
    """The reader of one file. `by_line` says whether a regex or a mask will read its text."""

    def __init__(self, source: Source, options: ReadOptions, by_line: bool, control: bool) -> None:
        self._source = source
        self._options = options
        self._by_line = by_line
        self._control = control

    def content(self) -> Content:
        source, options = self._source, self._options
        kind = options.format or _FORMATS.get(source.suffix)
        for magic, what in _UNREAD.items():
            if re.match(magic, source.start):
                raise FileError(f"is {what}")
        if source.start.startswith(ZIP):
            wanted = options.columns or ["symbol"]
            source.read_from(workbooks.lines(source, options.sheet, wanted))
            return self._from_text("csv")
        if options.sheet is not None:
            raise FileError("is no workbook, so it has no --sheet")
        if source.start.startswith(parquet.MAGIC + b"\x15"):
            return Rows("a table", parquet.table(source, self._default_symbols[0]))
        if kind == "xes" or (not options.format and xes.is_log(source)):
            return Rows("an XES log", xes.table(source, bool(options.symbol)))
        source.is_log = kind in (None, "lines") and (self._by_line or source.suffix == ".log")
        return self._from_text(kind)

    def _from_text(self, kind: str | None) -> Content:
        source, options = self._source, self._options
        first = next((text.strip() for text in source.head if text.strip()), "")
        if not first:
            unreadable = source.skip_lines(routine=False)
            raise Empty(f"has no events; {unreadable[0]}" if unreadable else "is empty")
        if kind == "sessions":
            return Rows("sessions", session_lines.table(source))
        if not options.format and shapes.is_xml(source):
            if not self._by_line:
                raise shapes.other_xml()
            kind = "lines"
        if kind in (None, "jsonl") and first[0] in "{[":
            shapes.refuse_indented_json(source)
            objects.join_document(source)
            kind = "jsonl" if objects.mostly_json(source) else kind
        if kind == "jsonl":
            if options.symbol is None and any(map(recordings.is_message, objects.sample(source))):
                return recordings.messages(source)
            return Rows("JSON", objects.table(source, options.symbol, self._control))
        if kind is None and self._by_line and not self._has_header():
            kind = "lines"  # A log's lines may well have as many commas each.
        if kind != "lines" and (rows := self._with_columns(kind, first)):
            return rows
        return Rows("lines", self._lines())

    def _with_columns(self, kind: str | None, first: str) -> Rows | None:
        source, options = self._source, self._options
        if header := tables.header_with(source, homeassistant.COLUMNS):
            table = tables.table(source, header, "state", control=False)
            return Rows("Home Assistant's history", table)
        if not self._has_header():
            if kind is None:
                shapes.refuse_yaml(source)
                shapes.refuse_log(source)
            if not (options.columns or options.format or self._by_line):
                session_lines.refuse(source)
        if found := self._table(kind == "csv" or bool(options.columns) or self._control):
            return Rows("a table", found)
        if first[0] in JSON_OPENERS and objects.mostly_json(source):
            return Rows("JSON", objects.table(source, None, self._control))
        return None

    def _lines(self) -> Table:
        source, options = self._source, self._options
        if options.columns and not self._by_line:
            raise FileError(
                "has no columns to name when each line is one symbol: --regex can make some"
            )
        if self._by_line and options.format is None:
            return Table(["line"], logs.records(source), symbol="line")
        lines = ((n, {"line": text}) for n, text in enumerate(source.lines, 1) if text.strip())
        return Table(["line"], lines, symbol="line")

    @property
    def _default_symbols(self) -> list[str]:
        return ["observation", "symbol"] if self._control else ["symbol"]

    def _has_header(self) -> bool:
        """Whether a line names the symbol's columns, among others."""
        options = self._options
        named = named_in(options.symbol) if options.symbol else options.readings
        if not {*groups_of(options.regex)}.isdisjoint(named):
            return False
        header = tables.header_with(self._source, named or ["symbol"])
        return header is not None and (len(header.names) > 1 or self._is_first(header))

    def _table(self, certain: bool) -> Table | None:
        """The file as CSV, or None for plain lines."""
        source, options, defaults = self._source, self._options, self._default_symbols
        for symbol in [options.symbol] if options.symbol else defaults:
            header = tables.header_with(source, named_in(symbol))
            # Among plain lines, one further down may just happen to be the word "symbol".
            if header and (certain or len(header.names) > 1 or self._is_first(header)):
                return tables.table(source, header, symbol, self._control)
        for columns in (options.readings, options.columns):
            named = [name for name in columns if not tables.is_unnamed(name)]
            header = tables.header_with(source, named) if named else None
            if header and (len(header.names) > 1 or columns is options.readings):
                return tables.table(source, header, defaults[0], self._control)
        header = tables.likely_header(source) or (tables.single_column(source) if certain else None)
        if header is None:
            return None
        names = [name for name in header.names if name]
        is_time = options.time and [*map(folded, names)] == [folded(options.time)]
        symbol = names[0] if len(names) == 1 and not is_time else defaults[0]
        return tables.table(source, header, symbol, self._control)

    def _is_first(self, header: Header) -> bool:
        return not "".join(self._source.head[: header.line - 1]).strip()
