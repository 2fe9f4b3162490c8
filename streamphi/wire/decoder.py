"""The decoder, which turns messages into events. Whatever gives none is a skip, not an error."""

import math
from collections.abc import Iterable
from datetime import UTC
from functools import lru_cache, partial
from zoneinfo import ZoneInfo

from msgspec import Struct

from streamphi.core.options import ModelSettings
from streamphi.core.values import BareEvents, Event
from streamphi.settings import Settings
from streamphi.wire.edits import Edits
from streamphi.wire.fields import LazyMessage
from streamphi.wire.lasting import Found, release_due
from streamphi.wire.merging import merged
from streamphi.wire.naming import SideTopic
from streamphi.wire.payloads import EventFormat, content_of, text_of
from streamphi.wire.remembered import Change, RememberedValues
from streamphi.wire.rules import Rule
from streamphi.wire.skips import Skip, Skips
from streamphi.wire.sparkplug import SparkplugReader
from streamphi.wire.sparkplug_inputs import (
    PAYLOAD_OPENERS,
    Audience,
    SparkplugInputs,
    deliveries,
    told,
    unread_reason,
)
from streamphi.wire.symbols import note_fed
from streamphi.wire.topics import Topics, disjoint, excludes, matches, publishable

_CACHED = 16_384  # Routes and formats kept at hand: a large site's topics, in a few MiB.
LONGEST_TOPIC = 1024  # Characters. MQTT allows 64 times that, which the caches shouldn't hold.
# What an input says of another one's message.
_FOR_ANOTHER_INPUT = ("missing_field", "filtered", "no_match", "other_message")


Batches = list[tuple[str, list[Event] | BareEvents]]


class Decoded(Struct, gc=False):
    """What one message gave. Each batch is a stream's events, and gets one prediction.

    `remembered` must be stored in the same transaction as the events, and given to `recall` at the
    next start. None deletes an entry. `rebirth` is where to ask a Sparkplug node for its births.
    """

    batches: Batches
    skips: list[str]
    remembered: list[Change]
    rebirth: str | None = None


_HISTORICAL = Decoded([], ["historical"], [])  # What a metric gives that no input takes.


class _Route(Struct, frozen=True):
    """The readers of a topic. `skip` says why it has none, and `unread` why none reads protobuf."""

    rules: tuple[Rule, ...] = ()
    sides: tuple[SideTopic, ...] = ()
    stream: tuple[str, EventFormat] | None = None
    skip: str = ""
    audience: Audience | None = None
    unread: str = ""


def _refused(skip: Skip) -> Decoded:
    return Decoded([], Skips.of(skip), [])


def event_format(settings: ModelSettings, max_length: int) -> EventFormat:
    """How the events of a stream with these settings are read."""
    zone = ZoneInfo(settings.timezone) if settings.timezone else UTC
    return EventFormat(max_length, zone, settings.mode == "control", settings.time == "event")


class Decoder:
    """The reader of all messages, in the order that they came. `subscriptions` never overlap.

    A `patient` one reads a file, where a slow regex holds up no other stream.
    """

    def __init__(
        self, settings: Settings, memory: RememberedValues | None = None, *, patient: bool = False
    ) -> None:
        self._settings = settings
        self._max_bytes = settings.limits.payload_bytes
        self._max_nesting = settings.limits.nesting
        self._max_length = settings.limits.symbol_length
        self._topics = Topics(settings.mqtt.prefix)
        self._route = lru_cache(_CACHED)(self._find_route)
        self._format = lru_cache(_CACHED)(self._find_format)
        self.memory = RememberedValues(settings.limits.remembered) if memory is None else memory
        self._make_rule = partial(
            Rule,
            memory=self.memory,
            formats=self._format,
            max_length=self._max_length,
            patient=patient,
        )
        self._rules = [*map(self._make_rule, settings.inputs)]
        self._edits = Edits(self._rules, self.memory, self._make_rule)
        self._holds_readings = any(given.bins == "auto" for given in settings.inputs)
        self._merges = any(given.readings or given.alive for given in settings.inputs)
        self._sides = [side for rule in self._rules for side in rule.side_topics]
        filters = [topic for given in settings.inputs for topic in given.topic]
        filters += [side.filter for side in self._sides]
        self._sparkplug = SparkplugInputs(self._rules)
        self._reader = SparkplugReader(self.memory, self._max_bytes)
        filters += self._sparkplug.filters
        self.subscriptions = disjoint(filters or [self._topics.all_events])

    def recall(self, items: Iterable[Change]) -> None:
        """Load what earlier runs remembered, oldest first."""
        self.memory.recall(items)
        self._edits = Edits(self._rules, self.memory, self._make_rule)

    def may_feed(self, stream: str) -> bool:
        """Whether any message could give this stream an event."""
        return not self._rules or any(rule.may_feed(stream) for rule in self._rules)

    def release(self, until: float, since: float = -math.inf) -> Decoded:
        """The events of the values that have lasted by `until`, which `memory.next_due` tells.

        No message that arrived before then may be still to come. Listening began at `since`.
        """
        batches: Batches = [(name, [e]) for name, e in release_due(self.memory, until, since)]
        return Decoded(batches, [], self.memory.changes())

    def decode(
        self,
        topic: str,
        payload: bytes,
        retained: bool,
        arrival: float | None,
        read_at: float | None = None,
    ) -> Decoded:
        """What a message gives. One from a backlog has no `arrival`, only the time `read_at`.

        First come the events of any values that had lasted when it arrived.
        """
        if arrival is not None and arrival >= self.memory.next_due:
            earlier = self.release(arrival)
            decoded = self.decode(topic, payload, retained, arrival, read_at)
            decoded.batches[:0] = earlier.batches
            decoded.remembered[:0] = earlier.remembered
            return decoded
        if (edits := self._edits).pending:
            left_over = edits.carry_out()
            changes = self.memory.changes()
            pending, edits.pending = edits.pending, False
            decoded = self.decode(topic, payload, retained, arrival, read_at)
            edits.pending = pending
            decoded.batches[:0] = left_over
            decoded.remembered[:0] = changes
            return decoded
        if len(topic) > LONGEST_TOPIC:
            return _refused(Skip("too_long", limit=f"{LONGEST_TOPIC} characters of a topic"))
        route = self._route(topic)
        if route.skip:
            return Decoded([], [route.skip], [])
        if route.audience:
            message = LazyMessage(topic, payload, retained, arrival, self._max_nesting, read_at)
            return self._apply_to_metrics(route.audience, message)
        if route.unread and payload.startswith(PAYLOAD_OPENERS):
            return Decoded([], [route.unread], [])
        if len(payload) > self._max_bytes:
            return _refused(Skip("too_large", limit=f"limits.payload_bytes = {self._max_bytes}"))
        if route.stream is None:
            return self._apply(
                route, LazyMessage(topic, payload, retained, arrival, self._max_nesting, read_at)
            )

        stream, form = route.stream
        try:
            if retained:
                text_of(payload)  # An empty one only clears the retained message.
                raise Skip("retained")
            document = content_of(payload, self._max_nesting)
        except Skip as skip:
            return _refused(skip)
        if type(document) is str and 0 < len(document) <= self._max_length and document.isascii():
            return Decoded([(stream, [Event(document, arrival=arrival)])], [], [])
        skips = Skips()
        events = form.events(document, arrival, skips)
        return Decoded([(stream, events)] if events else [], skips, [])

    def _apply(self, route: _Route, message: LazyMessage) -> Decoded:
        if len(route.rules) == 1 and not route.sides:
            found, skips = route.rules[0].apply(message)
        else:
            found, skips = self._apply_several(route, message)
        if self._holds_readings:
            for stream in {stream for stream, _ in found}:
                note_fed(self.memory, stream)
        return Decoded(self._batches(found) if found else [], skips, self.memory.changes())

    def _apply_several(self, route: _Route, message: LazyMessage) -> tuple[Found, Skips]:
        skips = Skips()
        used = False
        for side in route.sides:  # First, so that an event in the same message sees the new value.
            try:
                side.note(message)
                used = True
            except Skip as skip:
                if skip.reason not in skips:
                    skip.note(skips)

        found: Found = []
        taken: dict[tuple[str | None, ...], Rule] = {}
        for rule in route.rules:
            own, own_skips = rule.apply(message)
            for stream, event in own:
                # Inputs that overlap may both read one value. A batch's own repeats are real.
                what = (stream, rule.input.field, event.symbol, event.key, *(event.readings or ()))
                if taken.setdefault(what, rule) is rule:
                    found.append((stream, event))
            if own_skips:
                counted = {*skips}
                skips += [reason for reason in own_skips if reason not in counted]
                skips.keep(own_skips.causes)

        if len(route.rules) + len(route.sides) > 1:
            # That a message is meant for one input is no skip in the eyes of the others.
            telling = [reason for reason in skips if reason not in _FOR_ANOTHER_INPUT]
            skips[:] = telling if telling or found or used else [min(skips)]
        return found, skips

    def _apply_to_metrics(self, audience: Audience, message: LazyMessage) -> Decoded:
        try:
            report = self._reader.read(message.topic, message.payload, message.retained)
        except Skip as skip:
            return Decoded([], Skips.of(skip), self.memory.changes())
        found: Found = []
        skips = Skips()
        remembered = self.memory.changes()
        for rules, metric in deliveries(report, audience, message):
            decoded = self._apply(_Route(rules), metric) if rules else _HISTORICAL
            found += [(stream, event) for stream, events in decoded.batches for event in events]
            skips += decoded.skips
            if isinstance(decoded.skips, Skips):
                skips.keep(decoded.skips.causes)
            remembered += decoded.remembered
        # In a backlog, the birth may be on its way.
        asks = report.lacks_birth and message.arrival is not None and not message.retained
        skips[:] = told(report, skips, bool(found))
        return Decoded(
            self._batches(found), skips, remembered, audience.rebirth_topic if asks else None
        )

    def _batches(self, found: Found) -> Batches:
        if len(found) == 1:
            return [(found[0][0], [found[0][1]])]
        events: dict[str, list[Event]] = {}
        for stream, event in found:
            events.setdefault(stream, []).append(event)
        return [(stream, merged(own) if self._merges else own) for stream, own in events.items()]

    def _find_route(self, topic: str) -> _Route:
        if not self._rules and topic.startswith(events := self._topics.events("")):
            stream = topic.removeprefix(events)
            try:
                return _Route(stream=(stream, self._format(stream)))
            except Skip as skip:
                return _Route(skip=skip.reason)
        if self._topics.is_own(topic):
            return _Route(skip="own_output")
        if audience := self._sparkplug.audience(topic):
            return _Route(audience=audience)
        heard = [r for r in self._rules if any(matches(f, topic) for f in r.input.topic)]
        rules = [r for r in heard if not any(excludes(f, topic) for f in r.input.exclude)]
        sides = [side for side in self._sides if matches(side.filter, topic)]
        of_text = [rule for rule in rules if rule.input.format == "text"]
        if of_text or sides:
            return _Route(tuple(of_text), tuple(sides), unread=unread_reason(topic, of_text))
        if rules:
            return _Route(skip="no_metrics")
        return _Route(skip="excluded" if heard else "no_input")

    def _find_format(self, stream: str) -> EventFormat:
        if len(stream) > self._max_length or not publishable(stream):
            raise Skip("bad_stream")
        return event_format(self._settings.for_stream(stream), self._max_length)
