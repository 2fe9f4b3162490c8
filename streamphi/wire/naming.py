"""From a device's raw value to its name, and side values from fields and other topics."""

import math
from bisect import bisect_right
from collections.abc import Iterable

from streamphi.settings.inputs import Bins, Reading, Side
from streamphi.wire import fields
from streamphi.wire.fields import LazyMessage, Picker
from streamphi.wire.held import HeldReadings, Sample
from streamphi.wire.numbers import comparable, numbers_among, plain_number
from streamphi.wire.numbers import reading as number_of
from streamphi.wire.remembered import RememberedValues, entry_name, name_at_hand
from streamphi.wire.scalars import scalar_text, shortened
from streamphi.wire.skips import Skip


class ValueNamer:
    """The steps that name a value: `ignore`, `map` and `bins`, in that order."""

    def __init__(
        self, reading: Reading, memory: RememberedValues, wanted: Iterable[str] = ()
    ) -> None:
        self.pick = fields.field(reading.field, inherit=False) if reading.field else _content
        self._map = {comparable(value): name for value, name in reading.map.items()} | reading.map
        self.ignored = {*map(comparable, reading.ignore)} - {*self._map, *map(comparable, wanted)}
        self._ignored_numbers = numbers_among(self.ignored)
        self._bins = reading.bins if isinstance(reading.bins, Bins) else None
        self._labels = self._bins.names if self._bins else ()
        self._memory = memory
        # Entries are named by what they mean, so that editing other settings leaves them valid.
        edges = self._bins.edges if self._bins else reading.bins or ()
        self.meaning = entry_name(reading.field, reading.map, edges, self._labels)
        self._held = HeldReadings(memory, self.meaning) if reading.bins == "auto" else None

    def name(self, raw: object, source: object, pool: object = None) -> str:
        """The value's name. Each `source` has its own last bin, and each `pool` automatic bins."""
        if self._bins:
            return self.label(self.number(raw), source)
        if self._held:  # A side value, which is absent until there are bins.
            number = self.number(raw)
            bins, _ = self._held.take(source, Sample(number), pool)
            return bins.names[self.bin(bins, number, source)]
        return self.mapped(raw)

    def number(self, raw: object) -> float:
        """The value as a number, after `ignore` and `map`."""
        number = math.nan if self._map else plain_number(raw)
        if not math.isfinite(number):
            number = number_of(text := self.mapped(raw))
            if self._map and text in self._map.values():
                return number
        if number in self._ignored_numbers:  # It may have had a unit.
            raise Skip("ignored")
        return number

    def label(self, number: float, source: object) -> str:
        """The name of a number that has passed `ignore` and `map`."""
        if self._bins:
            return self._labels[self.bin(self._bins, number, source)]
        return scalar_text(number)

    def mapped(self, raw: object) -> str:
        """The value as text, after `ignore` and `map`."""
        # A PLC pads its strings with NULs.
        text = (raw if type(raw) is str else "NaN" if raw != raw else scalar_text(raw)).rstrip("\0")
        if comparable(text) in self.ignored:
            raise Skip("ignored")
        if self._map:
            text = self.renamed(text)
        if not text:
            raise Skip("empty")
        return text

    def renamed(self, text: str) -> str:
        return self._map.get(text if text in self._map else comparable(text), text)

    def bin(self, bins: Bins, number: float, source: object) -> int:
        """The index of the number's bin, after hysteresis if it has a source."""
        edges, margin = bins.edges, bins.hysteresis
        index = bisect_right(edges, number)
        if margin and source is not None:
            own_edges = () if self._bins else ((*edges,),)  # Fixed ones are part of `meaning`.
            entry = name_at_hand("bin", self.meaning, margin, source, *own_edges)
            if (last := self._memory.get(entry)) is not None:
                # Move only as far as the value has cleared an edge by the margin.
                lowest = bisect_right(edges, number - margin)
                highest = bisect_right(edges, number + margin)
                index = min(max(last, lowest), highest)
            if index != last:
                self._memory.put(entry, index)
        return index


class SideField:
    """A side value from the event's own message. A `stream`'s topics share its automatic bins."""

    def __init__(self, side: Side, memory: RememberedValues, stream: Picker | None) -> None:
        self._namer = ValueNamer(side, memory)
        self._stream = stream if side.bins == "auto" else None
        self._topic = side.topic

    def __call__(self, message: LazyMessage) -> str | None:
        try:
            return self._read(message, message.topic)
        except Skip:
            return None

    def _read(self, message: LazyMessage, topic: str) -> str:
        pool = ("side", [self._topic, self._stream(message)]) if self._stream else None
        return self._namer.name(self._namer.pick(message), ("side", topic), pool)


class SideTopic(SideField):
    """A side value that is another topic's latest."""

    def __init__(
        self, side: Side, memory: RememberedValues, stream: Picker | None, max_length: int
    ) -> None:
        super().__init__(side, memory, stream)
        assert side.topic is not None
        self._levels = side.topic.split("/")
        self._own_topic = fields.template(side.topic)
        self._memory = memory
        self._max_length = max_length
        self.filter = "/".join("+" if "{" in level else level for level in self._levels)

    def __call__(self, message: LazyMessage) -> str | None:
        latest: str | None = self._memory.get(self._entry(self._own_topic(message)))
        return latest

    def note(self, message: LazyMessage) -> None:
        """Take in a message on the side topic. A cleared or unavailable reading ends the last."""
        levels = zip(self._levels, [*message.topic.split("/"), ""], strict=False)
        topic = "/".join(actual if "{" in level else level for level, actual in levels)
        try:
            value = self._read(message, topic)
        except Skip as skip:
            if skip.reason in ("empty", "ignored"):
                self._memory.forget(self._entry(topic))
            raise
        self._memory.put(self._entry(topic), shortened(value, self._max_length))

    def _entry(self, topic: str) -> str:
        return name_at_hand("side", self._namer.meaning, topic)


def _content(message: LazyMessage) -> object:
    return message.content
