"""Which streams a message may feed, told without any memory, and then what it gives each one.

So one shuffle, by stream, lies between the source and the learner, and Flink keeps the order.
"""

from collections.abc import Iterator
from contextlib import suppress

from streamphi.core.values import Event
from streamphi.flink.moving import SeededValues, Seeds
from streamphi.settings import Settings
from streamphi.settings.inputs import TOPIC_PART, Bins, Input, Side
from streamphi.wire import fields
from streamphi.wire.decoder import LONGEST_TOPIC, Decoder
from streamphi.wire.edits import Edits
from streamphi.wire.fields import LazyMessage
from streamphi.wire.lasting import Found
from streamphi.wire.remembered import Change, RememberedValues
from streamphi.wire.rules import Rule
from streamphi.wire.skips import Skip, Skips
from streamphi.wire.topics import MAX_LEVELS, has_wildcard, matches

Message = tuple[str, bytes, bool, float | None]  # Topic, payload, retained and arrival.

_ELSEWHERE = "elsewhere"  # A part of a message that another stream reads. It is never counted.
# What every stream that gets a message would say of it. The first one counts these.
_OF_THE_WHOLE = {
    *("undecodable", "invalid_json", "too_deep", "too_large", "empty", "retained", "bad_quality"),
    *("bad_sparkplug", "no_birth", "no_metrics", "birth", "death", "stale_death", "historical"),
}


class Refused(ValueError):
    """The job can't be run correctly. Its one line says why."""


def check(settings: Settings) -> None:
    """Raises `Refused` for an input whose messages can't be dealt out without memory."""
    for index, given in enumerate(settings.inputs):
        if reason := next(_objections(given), None):
            raise Refused(f"inputs[{index}] can't run on Flink: {reason}")


def _objections(given: Input) -> Iterator[str]:
    named = fields.placeholders(given.stream)
    by_payload = not all(map(TOPIC_PART.fullmatch, named))
    if "value" in named:
        yield "messages go to their stream before {value} is read, so name the field in stream"
    if given.format == "sparkplug" and named:
        yield "a birth must reach each stream that needs its aliases, so give stream a fixed name"
    if given.rebirth:
        yield "the job can't ask a node for its births, so leave out rebirth"
    for name, side in given.side.items():
        if not isinstance(side, Side):
            continue
        remembers = side.bins.hysteresis if isinstance(side.bins, Bins) else side.bins
        if side.topic is None and remembers and by_payload:
            yield f"the streams of one topic would share the bins of side.{name}: give plain edges"
        if side.topic is not None:
            example = "/".join("x" if "{" in level else level for level in side.topic.split("/"))
            if by_payload or None in _readers(given, side.topic, example):
                yield (
                    f"the topic of side.{name} doesn't tell which streams need its messages: "
                    "give stream a fixed name, or only topic levels that the side's topic has too"
                )


def _readers(given: Input, side_topic: str, topic: str) -> Iterator[str | None]:
    """For each of the input's filters, the stream that reads this side message, if it is known."""
    for topic_filter in given.topic:
        levels = topic_filter.replace("#", "/".join("+" * MAX_LEVELS)).split("/")
        for level, actual in zip(side_topic.split("/"), topic.split("/"), strict=False):
            if part := TOPIC_PART.fullmatch(level[1:-1] if "{" in level else ""):
                with suppress(IndexError):
                    levels[int(part[1])] = actual
        try:
            name = fields.template(given.stream)(LazyMessage("/".join(levels), b"", False, None, 1))
        except Skip:
            name = "+"
        yield None if has_wildcard(name) else name


class StreamMemory(RememberedValues):
    """What the inputs remember for one stream."""

    edits: Edits | None = None  # The names of its entries under this run's config.

    def lend_to(self, user: RememberedValues) -> None:
        """The other reads and writes these entries from now on."""
        user._entries, user._kept, user._agenda = self._entries, self._kept, self._agenda
        user.changes()

    def items(self) -> list[Change]:
        return [*self._entries.items(), *self._kept.items()]

    def redo(self, changes: list[Change]) -> None:
        for name, stored in changes:
            self._set(name, stored)


class _OneStreamsRule(Rule):
    """Leaves alone the parts of a message that name another stream than `reader`."""

    reader: str | None = None
    first = True

    def streams(self, message: LazyMessage) -> list[str | None]:
        if self.input.format == "sparkplug":
            return [self._named_stream(message)]
        if self._lines:
            self._lines.start()
        try:
            return [self._stream_of(part) for part in self._split(message)]
        except Skip:
            return [self._named_stream(message)] if self.input.alive else []

    def _stream_of(self, part: LazyMessage) -> str | None:
        try:
            return self._named_stream(self._lines.matched(part) if self._lines else part)
        except Skip:
            return self._named_stream(part) if self.input.alive else None

    def _named_stream(self, part: LazyMessage) -> str | None:
        try:
            return self._drafts.stream(part)[0]
        except Skip:
            return None

    def _take(self, message: LazyMessage, found: Found, skips: Skips) -> None:
        name = self._stream_of(message)
        if name == self.reader or (name is None and self.first):
            super()._take(message, found, skips)
        else:
            skips.append(_ELSEWHERE)


class Router(Decoder):
    """The daemon's decoder in two halves: `streams` before the shuffle, and `read` after it."""

    def __init__(self, settings: Settings, seeds: Seeds | None = None) -> None:
        memory = SeededValues(settings.limits.remembered, seeds) if seeds else None
        super().__init__(settings, memory)
        self._own = {
            rule: _OneStreamsRule(rule.input, self.memory, self._format, self._max_length)
            for rule in self._rules
        }
        self._sparkplug.rules = [self._own[rule] for rule in self._sparkplug.rules]
        self._rules = [*self._own.values()]
        self._side_topics = [
            (rule.input, given.topic, side.filter)
            for rule in self._rules
            for given, side in zip(_side_topics(rule.input), rule.side_topics, strict=True)
        ]

    def streams(self, topic: str, payload: bytes) -> list[str]:
        """Each stream to which the message may give an event, or something to remember."""
        if len(topic) > LONGEST_TOPIC:  # `read` refuses it, and the cache must not hold it.
            return []
        route = self._route(topic)
        if route.stream:
            return [route.stream[0]]
        if len(payload) > self._max_bytes and not route.audience:
            return []
        message = LazyMessage(topic, payload, False, None, self._max_nesting)
        rules = self._sparkplug.rules if route.audience else route.rules
        names = [n for r in rules if isinstance(r, _OneStreamsRule) for n in r.streams(message)]
        for given, side_topic, side_filter in self._side_topics if route.sides else ():
            if side_topic and matches(side_filter, topic):
                names += _readers(given, side_topic, topic)
        return [name for name in dict.fromkeys(names) if name]

    def read(
        self, stream: str | None, memory: StreamMemory, message: Message, first: bool
    ) -> tuple[list[Event], list[str], list[Change]]:
        """The stream's events, the skips that it counts, and what changed in its memory.

        `first` is true for one of the streams that get a message.
        """
        memory.lend_to(self.memory)
        if memory.edits is None:
            feeding = [rule for rule in self._rules if stream and rule.may_feed(stream)]
            memory.edits = Edits(feeding, self.memory, self._make_rule)
        self._edits = memory.edits
        for named, names in memory.edits.names.items():
            named.names = names
        for rule in self._own.values():
            rule.reader, rule.first = stream, first
        decoded = self.decode(*message)
        events = [event for name, batch in decoded.batches if name == stream for event in batch]
        skips = [s for s in decoded.skips if s != _ELSEWHERE and (first or s not in _OF_THE_WHOLE)]
        return events, skips, decoded.remembered

    def release_for(self, memory: StreamMemory, until: float) -> tuple[list[Event], list[Change]]:
        """The events of a stream's values that have lasted by `until`, and the memory's changes."""
        memory.lend_to(self.memory)
        decoded = self.release(until)
        return [event for _, batch in decoded.batches for event in batch], decoded.remembered


def _side_topics(given: Input) -> list[Side]:
    return [side for side in given.side.values() if isinstance(side, Side) and side.topic]
