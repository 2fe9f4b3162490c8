"""From a message's value to its symbol's events. The steps run as `docs/inputs.md` lists them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from streamphi.core.options import seconds
from streamphi.core.values import Event
from streamphi.settings.inputs import TOPIC_PART, Bins, Input
from streamphi.wire import fields
from streamphi.wire.bits import set_bits
from streamphi.wire.comparing import EarlierValues
from streamphi.wire.drafts import Drafts, Fields
from streamphi.wire.fields import LazyMessage
from streamphi.wire.gate import Gate, Moment
from streamphi.wire.held import HeldReadings, Sample
from streamphi.wire.lasting import Found
from streamphi.wire.masks import mask
from streamphi.wire.naming import ValueNamer
from streamphi.wire.numbers import comparable
from streamphi.wire.payloads import EventFormat, needs_no_symbol
from streamphi.wire.remembered import RememberedValues, name_at_hand
from streamphi.wire.scalars import scalar_text
from streamphi.wire.skips import Skip
from streamphi.wire.sources import Source, Sources

MAX_RAISED = 10_000  # Codes in one list of active alarms, which is stored whole at each change.


class SymbolSteps:
    """The steps that give one input's symbols. Its automatic bins are named after `bins_name`."""

    def __init__(
        self,
        given: Input,
        memory: RememberedValues,
        formats: Callable[[str], EventFormat],
        max_length: int,
    ) -> None:
        self._input = given
        self._memory = memory
        self._formats = formats
        self._max_length = max_length
        self.namer = ValueNamer(given, memory, wanted=given.only)
        self.drafts = Drafts(given, memory, formats, max_length)
        self.sources = Sources(given)
        self.earlier = EarlierValues(memory, "")
        self.gate = Gate(given, memory, self.earlier)
        self.bins_name = ""
        self._symbol = fields.template(given.symbol)
        self._around_value = fields.around_value(given.symbol)
        self._reads_value = _reads_value(given)
        self._reads_line = bool(given.regex or given.mask)
        self._auto = given.bins == "auto"
        self._has_margin = isinstance(given.bins, Bins) and given.bins.hysteresis > 0
        self._has_state = given.changes_only or given.counter or self.gate.waits
        self.compares = bool(self._has_state or given.bins or seconds(given.debounce))

    def take(self, message: LazyMessage, found: Found, skips: list[str]) -> None:
        """Add the message's events to `found`, and to `skips` whatever gives none."""
        try:
            items = self._items(message, found)
        except Skip as skip:
            skip.note(skips)
            return
        for item in items:
            try:
                if reason := self._take_item(message, item, found, skips):
                    skips.append(reason)
            except Skip as skip:
                skip.note(skips)

    def moment(self, message: LazyMessage, source: Source, own: Fields) -> Moment:
        """When the message was sent, or a `Skip` if that was before its source's last one."""
        time = self.drafts.time(message, own)
        if time is not None:
            self.earlier.check_order(time, message.arrival, source)
        return Moment(time, message.arrival, message.read_at, message.retained)

    def _is_late(self, message: LazyMessage, source: Source, own: Fields) -> bool:
        try:
            self.moment(message, source, own)
        except Skip:
            return True
        return False

    def _items(self, message: LazyMessage, found: Found) -> list[Any]:
        """The raw values in the message that may each become an event."""
        given = self._input
        if not self._reads_value:
            if type(content := message.content) is str and content in self.namer.ignored:
                raise Skip("ignored")
            return [None]
        raw = message.line if self._reads_line else self.namer.pick(message)
        if given.mask:
            raw = mask(scalar_text(raw))
        if given.bits:
            raw = self._set_bits(raw)
        if given.newly_raised:
            return self._newly_raised(message, raw, found)
        if type(raw) is list and (given.field is None or given.bits):
            if not raw:
                raise Skip("ignored" if given.bits else "empty")
            return raw
        return [raw]

    def _set_bits(self, raw: Any) -> list[str]:
        word = "NaN" if raw != raw else comparable(scalar_text(raw))
        if word != "0" and word in self.namer.ignored:  # A word of 0 must clear the alarms.
            raise Skip("ignored")
        return set_bits(word, self._input.bits)

    def _newly_raised(self, message: LazyMessage, raw: Any, found: Found) -> list[Any]:
        field = self._input.field
        if type(raw) is not list:
            raw = [scalar_text(raw)]
        if len(raw) > MAX_RAISED:
            raise Skip("too_large", field, f"{MAX_RAISED} codes")
        codes = [scalar_text(code) for code in raw if code is not None]
        if any(len(code) > self._max_length for code in codes):
            raise Skip("too_long", field, f"limits.symbol_length = {self._max_length}")
        active = {comparable(code): code for code in codes}
        source = self.sources(message)
        moment = self.moment(message, source, {})
        before = dict.fromkeys(map(comparable, self.earlier.swap_raised([*active], source)))
        for code in before if self.gate.waits else ():
            name = self.namer.renamed(code)
            self.gate.follow_code(name, source, moment, found, active=code in active)
        if new := [code for compared, code in active.items() if compared not in before]:
            return new
        raise Skip("retained" if message.retained else "unchanged")

    def _take_item(self, message: LazyMessage, item: Any, found: Found, skips: list[str]) -> str:
        """As `Gate.take`, from a raw value."""
        given = self._input
        own: Fields = {}
        if type(item) is dict and given.field is None:  # It is streamphi's own event object.
            own = {**item}
            item = own.get("symbol", own.get("observation"))
            if item is None and needs_no_symbol(own):
                return self._take_without_symbol(message, own, found, skips)
            if "symbol" not in own and "observation" not in own:
                raise Skip("missing_field", "symbol")
        source = self.sources(message, own.get("key")) if self.compares else ()
        message.value = value = ""
        number = 0.0
        try:
            if given.bins or given.counter:
                number = self.namer.number(item)
            elif self._reads_value:
                value = self.namer.mapped(item)
        except Skip as skip:
            skip.blame(given.field)
            raise
        moment = self.moment(message, source, own) if self._has_state else None
        if given.counter:
            number = self.earlier.rise(number, source)
        if self._auto:
            return self._take_unbinned(message, number, source, own, found, skips)
        if given.bins or given.counter:
            late = self._has_margin and not self._has_state and self._is_late(message, source, own)
            value = self.namer.label(number, None if late else source)
        message.value = value
        if self.gate.is_open and not message.retained:
            found.append(self._draft(message, own, skips))
            return ""
        moment = moment or Moment(None, message.arrival, message.read_at, message.retained)
        if not value and self._has_state:
            value = scalar_text(self._symbol(message))
        draft = partial(self._draft, message, own, skips)
        return self.gate.take(value, source, moment, draft, found)

    def _draft(self, message: LazyMessage, own: Fields, skips: list[str]) -> tuple[str, Event]:
        stream, form = self.drafts.stream(message)
        symbol = form.symbol(self._symbol(message))
        return stream, self.drafts.event(symbol, message, form, own, skips)

    def _take_without_symbol(
        self, message: LazyMessage, own: Fields, found: Found, skips: list[str]
    ) -> str:
        if message.retained:
            return "retained"
        stream, form = self.drafts.stream(message)
        found.append((stream, self.drafts.event(None, message, form, own, skips)))
        return ""

    def _take_unbinned(
        self,
        message: LazyMessage,
        number: float,
        source: Source,
        own: Fields,
        found: Found,
        skips: list[str],
    ) -> str:
        """Under automatic bins: the events of this number and of those that waited for bins."""
        stream, form = self.drafts.stream(message)
        around = [form.text(piece(message)) for piece in self._around_value]
        draft = None if message.retained else self.drafts.event("", message, form, own, skips)
        # Keys share a model, so they share their bins, whatever their topics.
        metric = message.origin.removeprefix(message.topic)
        pool = (f"+{metric}", stream, around) if self._input.key else None
        held = HeldReadings(self._memory, self.bins_name)
        bins, samples = held.take(
            (message.origin, stream, around), Sample(number, source, draft), pool
        )
        named = self._named(bins, samples, stream, around, message.read_at, skips)
        if len(samples) > 1:
            self._enter_late(stream, [event for _, event in named if event is not draft])
        found += named
        return ""

    def release_all(self) -> Iterator[tuple[str, list[Event]]]:
        """Each stream's events from the numbers that wait for bins, as no more will come."""
        held = HeldReadings(self._memory, self.bins_name)
        for entry in held.waiting():
            state = self._memory.get(entry)
            _, stream, around = state["source"]
            named = self._named(*held.release(entry, state), stream, around, None, [])
            if events := [event for own_stream, event in named if own_stream == stream]:
                self._enter_late(stream, events)
                yield stream, events
            yield from ((other, [event]) for other, event in named if other != stream)

    def _named(
        self,
        bins: Bins,
        samples: list[Sample],
        stream: str,
        around: list[str],
        read_at: float | None,
        skips: list[str],
    ) -> Found:
        """The samples' events, each with its bin's name among the pieces of its symbol."""

        def named(event: Event | None, value: str) -> tuple[str, Event]:
            assert event is not None  # A retained value has none, and passes no gate.
            event.symbol = self._formats(stream).symbol(value.join(around))
            return stream, event

        names = bins.names
        found: Found = []
        for number, source, event in samples:
            value = names[self.namer.bin(bins, number, source)]
            times = (event.time, event.arrival) if event else (None, None)
            moment = Moment(*times, read_at, retained=event is None)
            try:
                if reason := self.gate.take(
                    value, source, moment, partial(named, event, value), found
                ):
                    skips.append(reason)
            except Skip as skip:
                skip.note(skips)
        return found

    def _enter_late(self, stream: str, events: list[Event]) -> None:
        """In a stream that has begun, held events lose their times, which would set it back."""
        if not note_fed(self._memory, stream):
            for event in events:
                event.time = event.arrival = None


def note_fed(memory: RememberedValues, stream: str) -> bool:
    """Remember that the stream has had an event, and say whether that is its first."""
    return memory.put(name_at_hand("fed", stream), True)


def _reads_value(given: Input) -> bool:
    """Whether the input needs one value. If not, templates alone make its events."""
    in_symbol = fields.placeholders(given.symbol)
    named = in_symbol | fields.placeholders(given.stream) | fields.placeholders(given.key or "")
    # A symbol that comes from the topic alone never changes, so the payload must show the change.
    compared = given.changes_only or given.lasts != "0s"
    watched = compared and all(map(TOPIC_PART.fullmatch, in_symbol))
    uses = (given.field, given.map, given.bins, given.only, given.newly_raised, given.counter)
    return "value" in named or any(uses) or watched or bool(given.bits)
