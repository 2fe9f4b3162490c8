"""From an open file to its events: telling the format, then the steps that it needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from streamphi.files import (
    decoding,
    homeassistant,
    objects,
    readings,
    recordings,
    shapes,
    tables,
    timestamps,
    xes,
)
from streamphi.files.columns import Columns, Getter, built, folded, lacking, named_in
from streamphi.files.recorded_bins import RecordedBins
from streamphi.files.recordings import Recorded
from streamphi.files.source import FileError, Row, Source
from streamphi.files.spellings import Spelling
from streamphi.files.tables import Header
from streamphi.settings import Settings
from streamphi.settings.inputs import Bins
from streamphi.stream.passing import Numbered
from streamphi.wire.decoder import event_format
from streamphi.wire.payloads import JSON_OPENERS
from streamphi.wire.skips import Skip

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    ".xes": "xes",
}
# Rows and events are held by the thousand, so each must be small.
_LONGEST_VALUE = 1000  # Characters, unless limits.symbol_length allows more. Any time is shorter.
_MAX_SIDES = 256  # Eight times the side fields that a stream uses by default.


@dataclass(frozen=True)
class ReadOptions:
    """How the user asked for the file to be read."""

    columns: Columns
    stream: str | None = None
    format: str | None = None
    time_format: str | None = None
    sort: bool = False
    bins: Bins | Literal["auto"] | None = None
    year: int | None = None


class EventReader:
    """Iterates over a file's events, each with its line. What gives none is counted in `source`."""

    def __init__(
        self, source: Source, options: ReadOptions, settings: Settings, stream: str
    ) -> None:
        self._source = source
        self._options = options
        self._settings = settings
        self._model = settings.for_stream(stream)
        self._format = event_format(self._model, settings.limits.symbol_length)
        self.timed = options.columns.time is not None  # Whether times should inform predictions.
        self.bins = RecordedBins(stream)  # What the config's inputs choose for recorded messages.
        self._events = self._open()

    def __iter__(self) -> Iterator[Numbered]:
        return self._events

    def _open(self) -> Iterator[Numbered]:
        source, columns = self._source, self._options.columns
        kind = self._options.format or _FORMATS.get(source.suffix)
        first = next((text.strip() for text in source.head if text.strip()), "")
        if not first:
            unreadable = source.skip_lines(routine=False)
            raise FileError(f"has no events; {unreadable[0]}" if unreadable else "is empty")
        by_line = bool(columns.regex or columns.mask)
        if kind == "xes" or (not self._options.format and shapes.is_xml(source)):
            if kind == "xes" or xes.is_log(source):
                return self._from_xes()
            if not by_line:
                raise shapes.other_xml()
            kind = "lines"
        if kind in (None, "jsonl") and first[0] in "{[":
            shapes.refuse_indented_json(source)
            objects.join_document(source)
            kind = "jsonl" if objects.mostly_json(source) else kind
        if kind == "jsonl":
            if columns.symbol is None and any(map(recordings.is_message, objects.sample(source))):
                return self._decoded(recordings.messages(source))
            return self._from_objects()
        if kind is None and by_line and not self._has_header():
            kind = "lines"  # A log's lines may well have as many commas each.
        if kind != "lines":
            if header := tables.header_with(source, homeassistant.COLUMNS):
                return self._from_history(header)
            if kind is None and not self._has_header():
                shapes.refuse_yaml(source)
                shapes.refuse_log(source)
            if table := self._table(certain=kind == "csv" or columns.any_named):
                header, columns = table
                return self._from_rows(tables.rows(source, header, columns), columns)
            if first[0] in JSON_OPENERS and objects.mostly_json(source):
                return self._from_objects()
        return self._from_lines()

    def _has_header(self) -> bool:
        """Whether a line names the symbol's columns, among others."""
        columns = self._options.columns
        wanted = named_in(columns.symbol or "symbol")
        header = None if columns.symbol_is_groups else tables.header_with(self._source, wanted)
        return header is not None and (len(header.names) > 1 or _is_first(self._source, header))

    def _from_lines(self) -> Iterator[Numbered]:
        source, columns = self._source, self._options.columns
        if columns.any_named and not columns.regex:
            raise FileError(
                "has no columns to name when each line is one symbol: --regex can make some"
            )

        def getter(column: str) -> Getter:
            if column != "line":
                raise lacking(column, ["line"])
            return lambda text: text

        build = replace(columns, symbol=columns.symbol or "line").builder(getter)
        lines = ((n, text.strip()) for n, text in enumerate(source.lines, 1) if not text.isspace())
        return self._from_rows(built(source, lines, build), columns)

    def _from_objects(self) -> Iterator[Numbered]:
        source, options = self._source, self._options
        rows = objects.rows(source, options.columns)
        needed = self._format.needs_time or any(target.timed for target in self._model.targets)
        # An event's own time is no reason to refuse a file, unless something depends on it.
        wanted = needed or options.time_format or objects.shows_date_order(source)
        if wanted and options.columns.time is None:
            rows = timestamps.own_times(source, self._small(rows), self._spelling)
        return self._from_rows(rows, options.columns)

    def _from_xes(self) -> Iterator[Numbered]:
        rows, columns = xes.rows(self._source, self._options.columns)
        self.timed = columns.time is not None
        order = ", in order of time" if self.timed else ""
        self._source.notes.append(f"read as an XES log with {columns.key} as the key{order}")
        if self.timed:  # A log lists one case after another.
            rows = self._timed(self._small(rows), sort=True)
        return self._built(rows, self.timed)

    @property
    def _spelling(self) -> Spelling:
        return Spelling(self._format.zone, self._options.time_format, self._options.year)

    def _table(self, certain: bool) -> tuple[Header, Columns] | None:
        """The header, and the columns with the symbol's filled in. None for plain lines."""
        source, columns = self._source, self._options.columns
        defaults = ["observation", "symbol"] if columns.control else ["symbol"]
        for symbol in [columns.symbol] if columns.symbol else defaults:
            header = tables.header_with(source, named_in(symbol))
            # Among plain lines, one further down may just happen to be the word "symbol".
            if header and (certain or len(header.names) > 1 or _is_first(source, header)):
                return header, replace(columns, symbol=symbol)
        header = tables.likely_header(source) or (tables.single_column(source) if certain else None)
        if header is None:
            return None
        names = [name for name in header.names if name]
        is_time = columns.time and [*map(folded, names)] == [folded(columns.time)]
        only = names[0] if len(names) == 1 and not is_time else defaults[0]
        return header, replace(columns, symbol=columns.symbol or only)

    def _from_history(self, header: Header) -> Iterator[Numbered]:
        source, options = self._source, self._options
        source.notes.append("read as Home Assistant history, in order of time")
        entities: set[str] = set()
        rows = self._small(tables.rows(source, header, homeassistant.columns_for(options.columns)))
        rows = self._timed(
            homeassistant.readings(source, rows, options.columns, entities), sort=True
        )
        if options.columns.symbol is None:
            filters = homeassistant.statestream_filters(self._settings.inputs)
            if filters and options.stream:
                return self._decoded(homeassistant.as_statestream(rows, filters))
            # Sorting reads every row before it gives the first, so `entities` is complete.
            rows = ((n, e | {"symbol": e["state"]} if len(entities) == 1 else e) for n, e in rows)
        return self._built(rows, timed=True)

    def _from_rows(self, rows: Iterator[Row], columns: Columns) -> Iterator[Numbered]:
        if columns.time:
            rows = self._timed(self._small(rows), self._options.sort)
        return self._built(rows, timed=columns.time is not None)

    def _small(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Without the rows that are too large to be events, before any step holds on to them."""
        longest = max(self._format.max_length, _LONGEST_VALUE)
        for line, fields in rows:
            try:
                _check_size(fields, longest)
            except Skip as skip:
                self._source.skip(skip.reason, line)
            else:
                yield line, fields

    def _timed(self, rows: Iterator[Row], sort: bool) -> Iterator[Row]:
        rows = timestamps.timed(self._source, rows, self._spelling)
        yield from timestamps.oldest_first(self._source, rows, always=sort)

    def _built(self, rows: Iterable[Row], timed: bool) -> Iterator[Numbered]:
        form = self._format
        if bins := self._options.bins:
            rows = readings.binned(self._source, self._small(iter(rows)), bins)
        for line, fields in rows:
            time = fields.pop("time") if timed else None
            try:
                if fields["symbol"] is None:
                    raise Skip("empty")
                event = form.event(fields, None)
                if event.side and len(event.side) > _MAX_SIDES:
                    raise Skip("too_many_values")
            except Skip as skip:
                self._source.skip(skip.reason, line)
                continue
            if timed:
                event.time = event.arrival = time
            yield line, event

    def _decoded(self, messages: Iterable[Recorded]) -> Iterator[Numbered]:
        wanted = self._options.stream
        if wanted is None:
            raise FileError("holds MQTT messages: name the stream to learn with --stream")
        if self._options.bins or self._options.columns.mask or self._options.columns.regex:
            raise FileError("is read by the config's inputs: set bins, mask and regex there")
        source = self._source
        for line, event in decoding.events(source, messages, self._settings, wanted, self.bins):
            if event.side and len(event.side) > _MAX_SIDES:
                source.skip("too_many_values", line)
            else:
                yield line, event


def _check_size(fields: dict[str, Any], longest: int) -> None:
    for name, value in fields.items():
        parts = [value]
        if name == "side" and type(value) is dict:
            if len(value) > _MAX_SIDES:
                raise Skip("too_many_values")
            parts = [*value, *value.values()]
        for part in parts:
            if type(part) is str:
                if len(part) > longest:
                    raise Skip("too_long")
            elif isinstance(part, list | dict):
                raise Skip("bad_time" if name == "time" else "not_scalar")


def _is_first(source: Source, header: Header) -> bool:
    return not "".join(source.head[: header.line - 1]).strip()
