"""From an open file to its events: telling the format, and calling the reader for it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from streamphi.core.options import ModelSettings
from streamphi.files import decoding, homeassistant, objects, recordings, shapes, tables, xes
from streamphi.files.columns import ReadOptions, Table, folded, named_in
from streamphi.files.endings import with_ends
from streamphi.files.inputs import feeding, groups_of
from streamphi.files.recorded_bins import RecordedBins
from streamphi.files.recordings import Recorded
from streamphi.files.rows import RowEvents
from streamphi.files.source import FileError, Source
from streamphi.files.tables import Header
from streamphi.settings import Settings
from streamphi.stream.passing import Numbered
from streamphi.wire.payloads import JSON_OPENERS

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    ".xes": "xes",
}


class EventReader:
    """Iterates over a file's events, each with its line. What gives none is counted in `source`."""

    def __init__(
        self, source: Source, options: ReadOptions, settings: Settings, stream: str
    ) -> None:
        self._source = source
        self._options = options
        self._settings = settings
        self._stream = stream
        self._timed = options.time is not None
        self._control = self.model.mode == "control"
        self.bins = RecordedBins(stream)  # What the config's inputs choose for recorded messages.
        self._events = self._open()

    def __iter__(self) -> Iterator[Numbered]:
        return with_ends(self._events) if self._options.end_cases else iter(self._events)

    @property
    def model(self) -> ModelSettings:
        """The stream's settings. Times that the user named inform predictions, by default."""
        model = self._settings.for_stream(self._stream)
        if self._timed and "time" not in model.model_fields_set:
            model = model.model_copy(update={"time": "event"})
        return model.model_copy(update={"marked_ends": True}) if self._options.end_cases else model

    def _open(self) -> Iterable[Numbered]:
        source, options = self._source, self._options
        kind = options.format or _FORMATS.get(source.suffix)
        first = next((text.strip() for text in source.head if text.strip()), "")
        if not first:
            unreadable = source.skip_lines(routine=False)
            raise FileError(f"has no events; {unreadable[0]}" if unreadable else "is empty")
        readers = feeding(self._settings, self._stream)
        by_line = options.regex or options.mask or any(r.regex or r.mask for r in readers)
        if kind == "xes" or (not options.format and shapes.is_xml(source)):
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
            if options.symbol is None and any(map(recordings.is_message, objects.sample(source))):
                return self._decoded(recordings.messages(source))
            return self._from_table(objects.table(source, options.symbol, self._control), options)
        if kind is None and by_line and not self._has_header():
            kind = "lines"  # A log's lines may well have as many commas each.
        if kind != "lines":
            if header := tables.header_with(source, homeassistant.COLUMNS):
                return self._from_history(header)
            if kind is None and not self._has_header():
                shapes.refuse_yaml(source)
                shapes.refuse_log(source)
            if table := self._table(kind == "csv" or bool(options.columns) or self._control):
                return self._from_table(table, options)
            if first[0] in JSON_OPENERS and objects.mostly_json(source):
                return self._from_table(objects.table(source, None, self._control), options)
        if options.columns and not by_line:
            raise FileError(
                "has no columns to name when each line is one symbol: --regex can make some"
            )
        lines = ((n, {"line": text}) for n, text in enumerate(source.lines, 1) if text.strip())
        return self._from_table(Table(["line"], lines, symbol="line"), options)

    def _has_header(self) -> bool:
        """Whether a line names the symbol's columns, among others."""
        options = self._options
        named = named_in(options.symbol) if options.symbol else options.readings
        wanted = named or ["symbol"]
        if not {*groups_of(options.regex)}.isdisjoint(named):
            return False
        header = tables.header_with(self._source, wanted)
        return header is not None and (len(header.names) > 1 or _is_first(self._source, header))

    def _table(self, certain: bool) -> Table | None:
        """The file as CSV, or None for plain lines."""
        source, options = self._source, self._options
        defaults = ["observation", "symbol"] if self._control else ["symbol"]
        for symbol in [options.symbol] if options.symbol else defaults:
            header = tables.header_with(source, named_in(symbol))
            # Among plain lines, one further down may just happen to be the word "symbol".
            if header and (certain or len(header.names) > 1 or _is_first(source, header)):
                return tables.table(source, header, symbol, self._control)
        if options.readings and (header := tables.header_with(source, options.readings)):
            return tables.table(source, header, defaults[0], self._control)
        header = tables.likely_header(source) or (tables.single_column(source) if certain else None)
        if header is None:
            return None
        names = [name for name in header.names if name]
        is_time = options.time and [*map(folded, names)] == [folded(options.time)]
        symbol = names[0] if len(names) == 1 and not is_time else defaults[0]
        return tables.table(source, header, symbol, self._control)

    def _from_xes(self) -> Iterable[Numbered]:
        table, options = xes.table(self._source, bool(self._options.symbol)), self._options
        time = options.time or ("time" if "time" in table.names else None)
        self._timed = time is not None
        # A log lists one case after another.
        options = replace(options, key=options.key or "case", time=time, sort=self._timed)
        order = ", in order of time" if self._timed else ""
        self._source.notes.append(f"read as an XES log with {options.key} as the key{order}")
        return self._from_table(table, options)

    def _from_history(self, header: Header) -> Iterable[Numbered]:
        source = self._source
        source.notes.append("read as Home Assistant history, in order of time")
        table = tables.table(source, header, "state", control=False)
        table, options = homeassistant.history(source, table, self._options)
        filters = homeassistant.statestream_filters(self._settings.inputs)
        if self._options.symbol or not (filters and options.stream):
            return self._from_table(table, options)
        options = replace(options, symbol="state", key="entity_id")
        plain = self._settings.model_copy(update={"inputs": ()})
        states = RowEvents(source, table, options, plain, self._stream, self.model)
        return self._decoded(homeassistant.as_statestream(states, filters))

    def _from_table(self, table: Table, options: ReadOptions) -> Iterable[Numbered]:
        return RowEvents(self._source, table, options, self._settings, self._stream, self.model)

    def _decoded(self, messages: Iterable[Recorded]) -> Iterator[Numbered]:
        options = self._options
        if options.stream is None:
            raise FileError("holds MQTT messages: name the stream to learn with --stream")
        if options.bins or options.mask or options.regex or options.readings or options.due:
            raise FileError(
                "is read by the config's inputs: set bins, mask, regex, readings and due there"
            )
        yield from decoding.events(self._source, messages, self._settings, self._stream, self.bins)


def _is_first(source: Source, header: Header) -> bool:
    return not "".join(source.head[: header.line - 1]).strip()
