"""A table's rows as messages for the inputs, in order of time and with their times read.

Times are read here and not by the input, since a whole column shows how it is spelt.
"""

from collections.abc import Iterator
from datetime import UTC
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from streamphi.core.options import ModelSettings
from streamphi.files import decoding, timestamps
from streamphi.files.columns import ReadOptions, Table, lacking
from streamphi.files.inputs import (
    PLAIN,
    ROWS,
    column_of,
    columns_in,
    columns_read,
    groups_of,
    inputs_for,
    path_of,
    template_of,
)
from streamphi.files.numbers import number_key, with_numbers
from streamphi.files.plain_rows import Getter, event_objects
from streamphi.files.recorded_bins import RecordedBins
from streamphi.files.recordings import Recorded
from streamphi.files.source import FileError, Row, Source
from streamphi.files.spellings import Spelling, shows_date_order
from streamphi.settings import Settings
from streamphi.settings.inputs import Input
from streamphi.stream.passing import Numbered
from streamphi.wire.decoder import Decoder, event_format
from streamphi.wire.skips import Skip
from streamphi.wire.times import number

_OWN_FIELDS = ("id", "key", "side", "time", "readings", "due", "end")
_BAD_TIME = "unreadable time"  # A field that lets the input decide what becomes of such a row.
_DUE = "due time"  # A field that hands the input a due time that has been read.
_LARGEST_HELD = 2**16  # Bytes of a row's values. Hundreds are held while their times are settled.
_NOTED_BINS = 5


class RowEvents:
    """Iterates over the events of a table's rows. `model` has the settings of their stream."""

    def __init__(
        self,
        source: Source,
        table: Table,
        options: ReadOptions,
        settings: Settings,
        stream: str,
        model: ModelSettings,
    ) -> None:
        self._source = source
        self._table = table
        self._options = options
        self._base = Settings(model=model, limits=settings.limits)
        self._model = model
        self._merges = len(source.history.members) > 1  # Several files are sorted into one.
        inputs = inputs_for(source, table, options, settings, stream)
        self._stream = ROWS if inputs[0].stream == ROWS else stream
        self._own_format = table.own_sides is not None and any(
            given.field in ('"symbol"', '"observation"') for given in inputs
        )
        self._inputs = [self._with_defaults(given) for given in inputs]
        self._groups = groups_of(inputs[0].regex)
        self._columns = {name for given in self._inputs for name in columns_read(given)}
        table.want(self._columns)
        needed = self._columns & {*options.columns, table.symbol, "action", "reward"}
        if self._own_format and table.has("readings"):
            needed.discard(table.symbol)
        # The columns that must exist, and that no row has had so far.
        self._unseen = {name: table.getter(name) for name in needed if not table.has(name)}
        if not table.sampled or table.symbol in self._unseen:
            self._refuse_unseen()
        if options.due and not inputs[0].time and not self._own_format:
            raise FileError("has no times to compare with --due: name their column with --time")
        self._read_numbers()

    def _read_numbers(self) -> None:
        """Have the inputs take their readings from columns whose cells were read as numbers."""
        paths = {path for given in self._inputs for path in given.readings.values()}
        columns = {path: column_of(path) for path in sorted(paths)}
        own = {path: name for path, name in columns.items() if name and name not in self._groups}
        if not own or (self._inputs[0].each and not self._groups):
            return
        self._table = with_numbers(self._source, self._table, own.values())
        made = {path: path_of(number_key(column)) for path, column in own.items()}
        for place, given in enumerate(self._inputs):
            readings = {name: made.get(path, path) for name, path in given.readings.items()}
            self._inputs[place] = given.model_copy(update={"readings": readings})
        self._columns = {name for given in self._inputs for name in columns_read(given)}

    def __iter__(self) -> Iterator[Numbered]:
        first, account = self._inputs[0], self._source.history.account
        if first.readings:
            account.renamed = dict.fromkeys(("null", "missing_field", "empty"), "no_reading")
        else:
            account.renamed = {"null": "empty", "missing_field": "empty"}
        # The items of a list have times of their own, which the input reads.
        has_time = bool(first.time) and not (first.each and first.field not in self._groups)
        if self._options.sort and not has_time:
            raise FileError("has no times to go by: --sort needs --time COL")
        own = {name: name for name in _OWN_FIELDS} | {"symbol": self._table.symbol}
        plain = event_objects(self._inputs, self._table, own if self._own_format else {})
        rows = self._made(plain or self._projection())
        if timed := has_time or self._own_format:
            timed, rows = self._needs_times(rows)
        if timed:
            rows = self._small(rows)
            rows = self._timed(
                rows if plain else self._beside_times(rows), ordered=has_time or self._merges
            )
        read = self._direct if plain else self._decoded
        lacks_symbol = bool(self._options.symbol and first.readings)
        for numbered in read(rows, timed):
            lacks_symbol = lacks_symbol and numbered[1].symbol is None
            if timed:
                event = numbered[1]
                event.time = event.arrival
                if not has_time:  # An event object's own time says nothing of its arrival.
                    event.arrival = None
            yield numbered
        if lacks_symbol:
            self._source.warnings.append(f"no row has a symbol in {self._options.symbol}")
        if "filtered" not in self._source.skipped:
            self._refuse_unseen()

    def _decoded(self, rows: Iterator[Row], timed: bool) -> Iterator[Numbered]:
        """The events that the inputs make of the rows. A row's time is passed as its arrival."""
        source, inputs = self._source, self._inputs
        if timed:
            unread = {"time": template_of(_BAD_TIME), "time_format": None}
            unread["due"] = inputs[0].due and template_of(_DUE)
            inputs = [given.model_copy(update=unread) for given in inputs]
        bins = RecordedBins(self._stream)
        settings = self._base.model_copy(update={"inputs": tuple(inputs)})
        messages = self._messages(rows, timed)
        found = decoding.events(source, messages, settings, bins)
        yield from decoding.of_stream(source, found, self._stream)
        for chosen in bins.chosen()[:_NOTED_BINS]:
            edges = ", ".join(f"{edge:.15g}" for edge in chosen.edges)
            margin = f"{chosen.hysteresis:g}"
            source.notes.append(f"bins = {{ edges = [{edges}], hysteresis = {margin} }}")

    def _direct(self, rows: Iterator[Row], timed: bool) -> Iterator[Numbered]:
        """As `_decoded`, for rows that are event objects already."""
        event_of = event_format(self._model, self._base.limits.symbol_length).event
        faults: list[str] = []  # Of a part of an event, which is learnt without that.
        for line, row in rows:
            arrival = None
            if timed:
                arrival = row["time"]
                row["time"] = row.get("unreadable")
            try:
                event = event_of(row, arrival, faults)
                if event.symbol is None and not (event.readings or event.due or event.end):
                    raise Skip("no_reading")
                if event.side and len(event.side) > decoding.MAX_SIDES:
                    raise Skip("too_many_values")
            except Skip as skip:
                self._source.skip(skip.reason, line)
            else:
                yield line, event
            while faults:
                self._source.skip(faults.pop(), line)

    def _made(self, make: Getter) -> Iterator[Row]:
        """What `make` makes of each row. A row of which it makes None counts as filtered."""
        for line, row in self._table.rows:
            if self._unseen:
                self._unseen = {name: get for name, get in self._unseen.items() if get(row) is None}
            if (values := make(row)) is None:
                self._source.skip("filtered", line)
            else:
                yield line, values

    def _with_defaults(self, given: Input) -> Input:
        """The input with the columns that count even where nobody names them."""
        names = ["action", "reward"] if self._model.mode == "control" else []
        changes: dict[str, Any] = {}
        if self._own_format and (given.regex or given.mask):
            names += ["id", "key"]
            sides = {name: template_of(name) for name in self._table.own_sides or ()}
            changes["side"] = given.side or sides
        elif self._own_format:
            changes["field"] = None  # The input then reads the whole event object.
        changes |= {name: getattr(given, name) or template_of(name) for name in names}
        return given.model_copy(update=changes)

    def _refuse_unseen(self) -> None:
        if self._unseen and self._table.names:
            raise lacking(min(self._unseen), [*self._table.names, *self._groups])

    def _projection(self) -> Getter:
        """A function that keeps a row's columns that are read, named as the inputs name them."""
        table = self._table
        names = self._columns | ({table.symbol, *_OWN_FIELDS} if self._own_format else set())
        getters = [(name, table.getter(name)) for name in names]
        # A condition such as score > `0.8` compares numbers, and a table's cells are text.
        conditions = [path for given in self._inputs for path in given.where if "`" in path]
        compared = names & {name for path in conditions for name in columns_in(path)}

        def projected(row: dict[str, Any]) -> dict[str, Any]:
            values = {name: get(row) for name, get in getters}
            for name in compared:
                if type(cell := values[name]) is str and (figure := number(cell)) is not None:
                    values[name] = figure
            return values

        return projected

    @property
    def _has_times(self) -> bool:
        return bool(self._inputs[0].time) or self._table.has("time")

    def _needs_times(self, rows: Iterator[Row]) -> tuple[bool, Iterator[Row]]:
        """Whether to read the times, and the rows again. Times that nobody uses refuse no file."""
        options, model = self._options, self._model
        asked = any((options.time, options.time_format, options.sort, options.due))
        asked = asked or (self._merges and self._has_times)
        if asked or model.time != "none" or any(target.in_seconds for target in model.targets):
            return True, rows
        if not self._own_format:
            return False, rows
        is_log = self._inputs[0].field is not None  # The input then passes over the object's time.
        return (True, rows) if is_log else shows_date_order(self._small(rows))

    def _small(self, rows: Iterator[Row]) -> Iterator[Row]:
        """The rows that are small enough to be held. A log's line may have any message's size."""
        is_log = any(given.regex or given.mask for given in self._inputs)
        encode = msgspec.json.Encoder().encode
        largest = self._base.limits.payload_bytes if is_log else _LARGEST_HELD
        for line, values in rows:
            if len(encode(values)) > largest:
                self._source.skip("too_long", line)
            else:
                yield line, values

    def _beside_times(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Each row as its `time` and `due`, as those are written, and its `values`."""
        first = self._inputs[0]
        time_of = self._time_reader(first.time or "{time}")
        due_of = self._time_reader(first.due) if first.due else lambda _: None
        for line, row in rows:
            yield line, {"time": time_of(row), "due": due_of(row), "values": row}

    def _timed(self, rows: Iterator[Row], ordered: bool) -> Iterator[Row]:
        """The rows with their `time` in Unix seconds and, if `ordered`, the oldest first."""
        source, options = self._source, self._options
        zone = ZoneInfo(self._model.timezone) if self._model.timezone else UTC
        spelling = Spelling(zone, self._inputs[0].time_format, options.year)
        rows = timestamps.timed(source, rows, spelling, required=bool(options.time))
        if self._inputs[0].due:
            rows = timestamps.with_dues(source, rows, spelling)
        return (
            timestamps.oldest_first(source, rows, options.sort or self._merges) if ordered else rows
        )

    def _time_reader(self, template: str) -> Getter:
        """A function that finds a row's time, as it is written."""
        column = template.strip('{"}')
        if column in {*self._columns, "time"} - {*self._groups}:
            return lambda values: values.get(column)
        first = self._inputs[0]
        searching = {name: getattr(first, name) for name in ("each", "regex", "field")}
        finder = PLAIN.model_copy(update={"symbol": template} | (searching if first.regex else {}))
        decoder = Decoder(Settings(inputs=(finder,), limits=self._base.limits), patient=True)

        def found(values: dict[str, Any]) -> str | None:
            batches = decoder.decode(ROWS, msgspec.json.encode(values), False, None).batches
            return batches[0][1][0].symbol if batches else None

        return found

    def _messages(self, rows: Iterator[Row], timed: bool) -> Iterator[Recorded]:
        for line, row in rows:
            if "slow_regex" in self._source.skipped:  # Each such row would take as long.
                raise FileError(
                    "takes the regex too long on one line: start it with ^, "
                    "and put no repeat inside another"
                )
            values = row
            if timed:
                values = row["values"]
                values[_BAD_TIME] = row.get("unreadable")
                values[_DUE] = row["due"]
            arrival = row["time"] if timed else None
            yield Recorded(line, ROWS, msgspec.json.encode(values), False, arrival)
