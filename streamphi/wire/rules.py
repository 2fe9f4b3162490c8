"""One `[[inputs]]` table at work. The steps run in the order that `docs/inputs.md` lists them."""

from collections.abc import Callable, Iterator
from typing import Any

from streamphi.core.options import seconds
from streamphi.core.values import Event
from streamphi.settings.inputs import TOPIC_PART, Bins, Input, Side, template_parts
from streamphi.wire import fields
from streamphi.wire.bits import set_bits
from streamphi.wire.fields import LazyMessage, Picker
from streamphi.wire.held import HeldReadings, Sample
from streamphi.wire.masks import mask
from streamphi.wire.message_times import MessageTimes
from streamphi.wire.naming import SideField, SideTopic, ValueNamer
from streamphi.wire.numbers import reading
from streamphi.wire.others import OtherMessages
from streamphi.wire.payloads import EventFormat, needs_no_symbol
from streamphi.wire.readings import ReadingFields
from streamphi.wire.remembered import RememberedValues, entry_name
from streamphi.wire.scalars import scalar_text
from streamphi.wire.skips import Skip, Skips
from streamphi.wire.splitting import Each, Lines

_SOURCES = ("key", "id", "time", "due", "action", "reward")
MAX_RAISED = 10_000  # Codes in one list of active alarms, which is stored whole at each change.
MAX_OUTCOMES = 50_000  # Events and skips, after which the rest of a message's parts are refused.


class Rule:
    """The reader of one input's messages. `formats` gives a stream's event format.

    `names` set its last values and its automatic bins apart from those of other inputs. They are
    the `first_names`, which follow from its settings, unless it has taken over an earlier input's.
    """

    def __init__(
        self,
        given: Input,
        memory: RememberedValues,
        formats: Callable[[str], EventFormat],
        max_length: int,
        patient: bool = False,
    ) -> None:
        self.input = given
        self._memory = memory
        self._formats = formats
        self._max_length = max_length
        self._namer = ValueNamer(given, memory, wanted=given.only)
        self._each = Each(given.each) if given.each else None
        self._lines = Lines(given, patient) if given.regex or given.mask else None
        self._where = [(fields.field(path), {*wanted}) for path, wanted in given.where.items()]
        self._times = MessageTimes(given.time_format)
        self._only = {*given.only}
        self._debounce = seconds(given.debounce)
        self._stream = fields.template(given.stream)
        self._symbol = fields.template(given.symbol)
        self._readings = ReadingFields(given) if given.readings else None
        sources = {name: getattr(given, name) for name in _SOURCES}
        self._sources = {name: fields.template(text) for name, text in sources.items() if text}
        self._sides = {name: self._side(side) for name, side in given.side.items()}
        self.side_topics = [side for side in self._sides.values() if isinstance(side, SideTopic)]
        self._reads_value = _reads_value(given)
        self._compares = bool(given.bins or given.changes_only or self._debounce)
        self.remembers = self._compares or given.newly_raised
        self._in_parts = bool(given.each or given.regex or given.format != "text")
        self._around_value = fields.around_value(given.symbol)
        self.names = self.first_names = self._name_entries()
        self._others = OtherMessages(given, memory, self.names[0])

    def _name_entries(self) -> tuple[str, str]:
        """Stored entries are found by these digests, so what goes into them must not change."""
        given, value = self.input, self._namer.meaning
        templates = (given.symbol, given.stream, given.key or "")
        last = entry_name(value, given.topic, given.where, given.only, given.debounce, templates)
        if self._in_parts or given.mask or given.bits:
            steps = (given.format, given.each, given.regex, given.mask, [*given.bits.items()])
            last = entry_name(last, steps)
        return last, entry_name((value, given.each, given.regex, given.where, templates))

    def may_feed(self, stream: str) -> bool:
        parts = template_parts(self.input.stream)
        # Only the ends are compared: a pattern with many wildcards could take very long.
        if all(name is None for _, name in parts):
            return stream == "".join(text for text, _ in parts)
        return stream.startswith(parts[0][0]) and stream.endswith(
            "" if parts[-1][1] else parts[-1][0]
        )

    def apply(self, message: LazyMessage, skips: list[str]) -> list[tuple[str, Event]]:
        """The message's events, each with its stream. Whatever gives none adds to `skips`."""
        own_skips = Skips()
        events = self._all_events(message, own_skips)
        skips += self._others.reword(message, own_skips, bool(events))
        if own_skips and isinstance(skips, Skips):
            skips.keep(own_skips.causes)
        return events

    def _all_events(self, message: LazyMessage, skips: list[str]) -> list[tuple[str, Event]]:
        if not (self._each or self._lines):
            return self._events(message, skips)
        try:
            parts = self._split(message)
        except Skip as skip:
            skip.note(skips)
            return []
        if self._lines:
            self._lines.start()
        events: list[tuple[str, Event]] = []
        for part in parts:
            if len(events) + len(skips) < MAX_OUTCOMES:
                events += self._events(part, skips)
            else:
                Skip("too_large", limit=f"{MAX_OUTCOMES} events and skips").note(skips)
        return events

    def _split(self, message: LazyMessage) -> list[LazyMessage]:
        """The messages, at most `MAX_PARTS`, that each pass the other steps on their own."""
        return self._each(message) if self._each else [message]

    def _events(self, message: LazyMessage, skips: list[str]) -> list[tuple[str, Event]]:
        try:
            if self._lines:
                message = self._lines.matched(message)
            self._check_where(message)
        except Skip as skip:
            skip.note(skips)
            return []
        if self._readings is None:
            return self._symbol_events(message, skips)
        symbol_skips = Skips()
        events = self._symbol_events(message, symbol_skips) if self.input.symbol else []
        try:
            stream = scalar_text(self._stream(message))
            form = self._formats(stream)
            readings = self._readings(message, form, skips)
            if message.retained:
                raise Skip("retained")
            if not events:
                events = [(stream, self._completed(None, message, form, {}, skips))]
            events[-1][1].readings = readings
        except Skip as skip:
            if not events:
                skip.note(skips)
        return events

    def _symbol_events(self, message: LazyMessage, skips: list[str]) -> list[tuple[str, Event]]:
        try:
            items = self._items(message)
        except Skip as skip:
            skip.note(skips)
            return []
        events = []
        for item in items:
            try:
                if self.input.bins == "auto":
                    events += self._binned(message, item, skips)
                else:
                    events.append(self._event(message, item, skips))
            except Skip as skip:
                skip.note(skips)
        return events

    def _check_where(self, message: LazyMessage) -> None:
        for pick, wanted in self._where:
            found = fields.optional(pick, message)
            held = found if type(found) is list else [found]
            if not any(isinstance(v, str | int | float) and scalar_text(v) in wanted for v in held):
                raise Skip("filtered")

    def _items(self, message: LazyMessage) -> list[Any]:
        """The raw values in the message that may each become an event."""
        content = message.content
        if not self._reads_value:
            if type(content) is str and content in self._namer.ignored:
                raise Skip("ignored")
            return [None]
        raw = message.line if self._lines else self._namer.pick(message)
        if self.input.mask:
            raw = mask(scalar_text(raw))
        if self.input.bits:
            raw = self._set_bits(raw)
        if self.input.newly_raised:
            return self._newly_raised(message, raw)
        if (self.input.field is None or self.input.bits) and type(raw) is list:
            if not raw:
                raise Skip("ignored" if self.input.bits else "empty")
            return raw
        return [raw]

    def _set_bits(self, raw: Any) -> list[str]:
        word = "NaN" if raw != raw else scalar_text(raw)
        if word != "0" and word in self._namer.ignored:  # A word of 0 must clear the alarms.
            raise Skip("ignored")
        return set_bits(word, self.input.bits)

    def _newly_raised(self, message: LazyMessage, raw: Any) -> list[Any]:
        if type(raw) is not list:
            raw = [scalar_text(raw)]
        if len(raw) > MAX_RAISED:
            raise Skip("too_large", self.input.field, f"{MAX_RAISED} codes")
        active = dict.fromkeys(scalar_text(code) for code in raw if code is not None)
        if any(len(code) > self._max_length for code in active):
            raise Skip("too_long", self.input.field, f"limits.symbol_length = {self._max_length}")
        message.value = ""
        entry = entry_name("raised", self.names[0], self._source(message))
        before = {*(self._memory.get(entry) or ())}
        self._memory.put(entry, sorted(active))
        if new := [code for code in active if code not in before]:
            return new
        raise Skip("retained" if message.retained else "unchanged")

    def _event(self, message: LazyMessage, item: Any, skips: list[str]) -> tuple[str, Event]:
        item, others = self._unpacked(item)
        message.value = ""
        if item is None and needs_no_symbol(others) and not message.retained:
            stream = scalar_text(self._stream(message))
            return stream, self._completed(None, message, self._formats(stream), others, skips)
        source = self._source(message, others.get("key")) if self._compares else None
        if self._reads_value:
            try:
                message.value = self._namer.name(item, source)
            except Skip as skip:
                skip.blame(self.input.field)
                raise
        if self.input.changes_only:
            value = message.value or scalar_text(self._symbol(message))
            if not self._changed(value, source) and not message.retained:
                raise Skip("unchanged")
        if message.retained:
            raise Skip("retained")
        if self._only and message.value not in self._only:
            raise Skip("filtered")

        stream = scalar_text(self._stream(message))
        form = self._formats(stream)
        event = self._completed(form.symbol(self._symbol(message)), message, form, others, skips)
        if self._debounce:
            self._skip_bounce(event, source)
        return stream, event

    def _binned(self, message: LazyMessage, item: Any, skips: list[str]) -> list[tuple[str, Event]]:
        """Under automatic bins: the events of this reading and of those that waited for bins."""
        item, others = self._unpacked(item)
        message.value = ""
        try:
            number = reading(self._namer.mapped(item))
        except Skip as skip:
            skip.blame(self.input.field)
            raise
        stream = scalar_text(self._stream(message))
        form = self._formats(stream)
        around = [form.text(piece(message)) for piece in self._around_value]
        source = self._source(message, others.get("key"))
        draft = None if message.retained else self._completed("", message, form, others, skips)
        # Keys share a model, so they share their bins, whatever their topics.
        metric = message.origin.removeprefix(message.topic)
        pool = (f"+{metric}", stream, around) if self.input.key else None
        held = HeldReadings(self._memory, self.names[1])
        sample = Sample(number, source, draft)
        bins, samples = held.take((message.origin, stream, around), sample, pool)
        events = self._named(bins, samples, stream, around, skips)
        if len(samples) > 1:
            self._enter_late(stream, [e for e in events if e is not samples[-1].event])
        return [(stream, event) for event in events]

    def release_all(self) -> Iterator[tuple[str, list[Event]]]:
        """Each stream's events from the readings that wait for bins, as no more will come."""
        held = HeldReadings(self._memory, self.names[1])
        for entry in held.waiting():
            state = self._memory.get(entry)
            _, stream, around = state["source"]
            if events := self._named(*held.release(entry, state), stream, around, []):
                self._enter_late(stream, events)
                yield stream, events

    def _named(
        self, bins: Bins, samples: list[Sample], stream: str, around: list[str], skips: list[str]
    ) -> list[Event]:
        """The samples' events, each with its bin's name among the pieces of its symbol."""
        names = bins.names
        events = []
        for number, source, event in samples:
            try:
                value = names[self._namer.bin(bins, number, source)]
                changed = not self.input.changes_only or self._changed(value, source)
                if event is None or not changed:
                    raise Skip("retained" if event is None else "unchanged")
                event.symbol = self._formats(stream).symbol(value.join(around))
                if self._debounce:
                    self._skip_bounce(event, source)
                events.append(event)
            except Skip as skip:
                skip.note(skips)
        return events

    def _enter_late(self, stream: str, events: list[Event]) -> None:
        """In a stream that has begun, held events lose their times, which would set it back."""
        if not self.note_fed(stream):
            for event in events:
                event.time = event.arrival = None

    def note_fed(self, stream: str) -> bool:
        """Remember that the stream has had an event, and say whether that is its first."""
        return self._memory.put(entry_name("fed", stream), True)

    def _unpacked(self, item: Any) -> tuple[Any, dict[str, Any]]:
        """The raw value and, if it is in streamphi's own event object, that object's fields."""
        if type(item) is not dict or self.input.field is not None:
            return item, {}
        if needs_no_symbol(item) and item.get("symbol") is None:
            return None, {**item}
        if "symbol" not in item and "observation" not in item:
            raise Skip("missing_field", "symbol")
        return item["symbol" if "symbol" in item else "observation"], {**item}

    def _changed(self, value: str, source: object) -> bool:
        return self._memory.put(entry_name("last", self.names[0], source), entry_name(value))

    def _completed(
        self,
        symbol: str | None,
        message: LazyMessage,
        form: EventFormat,
        others: dict[str, Any],
        skips: list[str],
    ) -> Event:
        event = Event(symbol, arrival=message.arrival)
        for name, pick in self._sources.items():
            others[name] = fields.optional(pick, message)
        if self._sides:
            others["side"] = {name: fields.optional(s, message) for name, s in self._sides.items()}
        if self.input.time and (time := others.pop("time")) is not None:
            try:
                event.time = self._times.read(time, form.zone, message)
            except Skip as skip:
                if form.needs_time:  # Otherwise nothing depends on it, and the event stands.
                    skip.blame(self.input.time)
                    raise
        if self.input.due and others["due"] is not None:
            others["due"] = self._times.due(others["due"], form.zone, message)
        form.complete(event, others, skips)
        return event

    def _source(self, message: LazyMessage, key: object = None) -> object:
        """Whose reading this is: the topic's or, where several share a topic, the key's.

        The parts of messages are also told apart by whatever else their symbols name.
        """
        if pick := self._sources.get("key"):
            key = fields.optional(pick, message)
        parts = [message.origin, fields.optional(self._stream, message), key]
        if self._in_parts and len(self._around_value) > 1:
            parts += [fields.optional(piece, message) for piece in self._around_value]
        return [None if part is None else scalar_text(part) for part in parts]

    def _skip_bounce(self, event: Event, source: object) -> None:
        """Apply `debounce`. Each symbol has its own timer, so that no alarm hides another."""
        time = event.arrival if event.time is None else event.time
        if time is None:
            return  # In a backlog, real repeats arrive as close together as bounces.
        entry = entry_name("bounce", self.names[0], (source, event.symbol))
        last = self._memory.get(entry)
        if last is not None and 0 <= time - last < self._debounce:
            raise Skip("bounce")
        self._memory.put(entry, time)

    def _side(self, side: Side | str) -> Picker:
        if isinstance(side, str):
            return fields.template(side)
        # Keys share a side value's automatic bins too, where its message tells their stream.
        told = side.topic is None or not fields.placeholders(self.input.stream)
        stream = self._stream if self.input.key and told else None
        if side.topic is None:
            return SideField(side, self._memory, stream)
        return SideTopic(side, self._memory, stream, self._max_length)


def _reads_value(given: Input) -> bool:
    """Whether the input needs one value. If not, templates alone make its events."""
    in_symbol = fields.placeholders(given.symbol)
    named = in_symbol | fields.placeholders(given.stream) | fields.placeholders(given.key or "")
    # A symbol that comes from the topic alone never changes, so the payload must show the change.
    watched = given.changes_only and all(map(TOPIC_PART.fullmatch, in_symbol))
    uses = (given.field, given.map, given.bins, given.only, given.newly_raised, watched)
    return "value" in named or any(uses) or bool(given.bits)
