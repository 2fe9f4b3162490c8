"""From open files to their events: what each kind of content adds to the user's options."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from streamphi.core.options import ModelSettings
from streamphi.files import decoding, homeassistant
from streamphi.files.columns import ReadOptions, Table
from streamphi.files.endings import with_ends
from streamphi.files.formats import Content, Format, Rows
from streamphi.files.inputs import feeding
from streamphi.files.joining import joined
from streamphi.files.recorded_bins import RecordedBins
from streamphi.files.recordings import Listening, Recorded
from streamphi.files.rows import RowEvents
from streamphi.files.source import FileError, Source
from streamphi.settings import Settings
from streamphi.stream.passing import Numbered

_READ_BY_INPUTS = "is read by the config's inputs: set bins, mask, regex, readings and due there"


class EventReader:
    """Iterates over a stream's events, each with its line. What gives none is counted in `source`.

    `recording` has the messages of a recording for which no stream was named, and is else None.
    """

    def __init__(
        self, source: Source, options: ReadOptions, settings: Settings, stream: str
    ) -> None:
        self._source = source
        self._options = options
        self._settings = settings
        self._stream = stream
        self._timed = options.time is not None
        self._ends_cases = options.end_cases
        self.bins = RecordedBins(stream)  # What the config's inputs choose for recorded messages.
        self.listening = Listening()
        self.recording: Iterable[Recorded] | None = None
        self._events = self._open(joined(source, self._content))

    def __iter__(self) -> Iterator[Numbered]:
        return with_ends(self._events) if self._ends_cases else iter(self._events)

    @property
    def model(self) -> ModelSettings:
        """The stream's settings. Times that the user named inform predictions, by default."""
        model = self._settings.for_stream(self._stream)
        if self._timed and "time" not in model.model_fields_set:
            model = model.model_copy(update={"time": "event"})
        return model.model_copy(update={"marked_ends": True}) if self._ends_cases else model

    def _content(self, source: Source) -> Content:
        readers = [self._options, *feeding(self._settings, self._stream)]
        by_line = any(getattr(each, step) for each in readers for step in ("regex", "mask"))
        return Format(source, self._options, by_line, self.model.mode == "control").content()

    def _open(self, content: Content) -> Iterable[Numbered]:
        match content:
            case Rows("an XES log", table):
                return self._from_xes(table)
            case Rows("Home Assistant's history", table):
                return self._from_history(table)
            case Rows("sessions", table):
                self._ends_cases = True
                return self._from_table(table, replace(self._options, key="case"))
            case Rows(_, table):
                return self._from_table(table, self._options)
        options = self._options
        if options.bins or options.mask or options.regex or options.readings or options.due:
            raise FileError(_READ_BY_INPUTS)
        self.recording = None if options.stream else content
        return self._decoded(self.listening.to(content))

    def _from_xes(self, table: Table) -> Iterable[Numbered]:
        options = self._options
        time = options.time or ("time" if "time" in table.names else None)
        self._timed = time is not None
        # A log lists one case after another.
        options = replace(options, key=options.key or "case", time=time, sort=self._timed)
        order = ", in order of time" if self._timed else ""
        self._source.notes.append(f"read as an XES log with {options.key} as the key{order}")
        return self._from_table(table, options)

    def _from_history(self, table: Table) -> Iterable[Numbered]:
        source = self._source
        source.notes.append("read as Home Assistant history, in order of time")
        table, options = homeassistant.history(source, table, self._options)
        filters = homeassistant.statestream_filters(self._settings.inputs)
        if self._options.symbol or self._options.readings or not (filters and options.stream):
            return self._from_table(table, options)
        if options.bins or options.mask or options.regex:
            raise FileError(_READ_BY_INPUTS)
        options = replace(options, symbol="state", key="entity_id")
        plain = self._settings.model_copy(update={"inputs": ()})
        states = RowEvents(source, table, options, plain, self._stream, self.model)
        return self._decoded(homeassistant.as_statestream(states, filters))

    def _from_table(self, table: Table, options: ReadOptions) -> Iterable[Numbered]:
        return RowEvents(self._source, table, options, self._settings, self._stream, self.model)

    def _decoded(self, messages: Iterable[Recorded]) -> Iterator[Numbered]:
        found = decoding.events(self._source, messages, self._settings, self.bins)
        return decoding.of_stream(self._source, found, self._stream)
