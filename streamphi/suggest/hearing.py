"""A bounded sample of what each topic carries."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamphi.settings import Settings
from streamphi.settings.inputs import NO_READING
from streamphi.suggest.brands import Path, announced, brand_of
from streamphi.wire.payloads import JSON_OPENERS, json_of, scalar_text, text_of
from streamphi.wire.remembered import RememberedValues
from streamphi.wire.skips import Skip
from streamphi.wire.sparkplug import SparkplugReader
from streamphi.wire.sparkplug_topics import NAMESPACE
from streamphi.wire.topics import Topics, publishable

Value = str | tuple[str, ...]  # One value as an input would spell it, or a list of them.

FEW_VALUES = 32  # A field with more is no state. PackML has 18.
# Topics sampled: in all, with the same first and last level, and alike but for their numbers.
# The last two keep one large fleet from crowding out the rest. Its wildcard covers the others.
_TOPICS, _OF_A_KIND, _OF_A_SHAPE = 3000, 300, 60
_ROWS = 400  # Messages of a topic: enough to see a key's values recur.
_FIELDS = 64  # Of a topic. A Zigbee thermostat has about 40.
_CELLS = 300_000  # Values kept in all, some 50 MiB. Then only new values, up to as many again.
_DEPTH, _ITEMS = 5, 50  # Levels of a document, and items of a list, that are looked at.
_CODES = 8  # Of a list of plain values: enough to see that it changes.
_TEXT = 200  # Characters of a name or a value.
_EXAMPLES = 200  # Names kept for each reason to leave something out.
_NUMBERED = re.compile(r"[^/]*\d[^/]*")


class Source(NamedTuple):
    """A topic's messages, the items of one list in them, or one Sparkplug metric."""

    topic: str
    each: Path | None = None
    metric: str = ""


@dataclass
class Sample:
    """`columns[path][row]` is a field's value in the message that arrived at `times[row]`."""

    times: list[float | None] = field(default_factory=list)
    columns: dict[Path, dict[int, Value]] = field(default_factory=dict)
    retained: bool = False
    seen: dict[Path, set[Value]] = field(default_factory=dict)


class LeftOut:
    """Names of what gives no input, by reason."""

    def __init__(self) -> None:
        self.names: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, reason: str, name: str) -> None:
        if len(self.names[reason]) < _EXAMPLES:
            self.names[reason][name[:_TEXT]] = None


class Hearing:
    """What was heard of a broker. It takes any message, and never raises."""

    def __init__(self, settings: Settings) -> None:
        self.messages = 0
        self.samples: dict[Source, Sample] = {}
        self.diagnostic: set[tuple[str, Path]] = set()
        self.left_out = LeftOut()
        self.unsampled = 0  # Messages on topics for which there was no room.
        self.own_events = False  # Whether anything came in streamphi's own format.
        self.topics = Topics(settings.mqtt.prefix)
        self._limits = settings.limits
        self._counts: Counter[object] = Counter()
        self._cells = 0
        self._births = RememberedValues(2 * _TOPICS)
        self._sparkplug = SparkplugReader(self._births, settings.limits.payload_bytes)

    def hear(self, topic: str, payload: bytes, retained: bool, arrival: float | None) -> None:
        if self.topics.is_own(topic):
            return
        self.messages += 1
        if topic.startswith(self.topics.events("")):
            self.own_events = True
        elif not _fits_a_filter(topic):
            self.left_out.add("a topic that no filter can name", topic)
        elif len(payload) > self._limits.payload_bytes:
            self.left_out.add("larger than limits.payload_bytes", topic)
        elif topic.startswith(f"{NAMESPACE}/"):
            self._read_sparkplug(topic, payload, retained, arrival)
        else:
            self._read(topic, payload, retained, None if retained else arrival)

    def _read(self, topic: str, payload: bytes, retained: bool, arrival: float | None) -> None:
        if skip := brand_of(topic).skip:
            self.left_out.add(skip, topic)
        try:
            text = text_of(payload)
            document = json_of(text, self._limits.nesting) if text[0] in JSON_OPENERS else text
        except Skip as problem:
            if not skip and problem.reason != "empty":
                self.left_out.add("neither text nor valid JSON", topic)
            return
        for sensor in announced(topic, document):
            if sensor.diagnostic:
                if len(self.diagnostic) < _CELLS // 10:
                    self.diagnostic.add((sensor.topic[:_TEXT], sensor.path))
            elif _fits_a_filter(sensor.topic) and not brand_of(sensor.topic).skip:
                sample = self._sample(Source(sensor.topic), retained=True)
                if sample and sensor.path not in sample.columns:
                    self._keep(sample, {sensor.path: sensor.value[:_TEXT]}, None)
        if not skip:
            self._note(Source(topic), document, retained, arrival)

    def _read_sparkplug(
        self, topic: str, payload: bytes, retained: bool, arrival: float | None
    ) -> None:
        try:
            report = self._sparkplug.read(topic, payload, retained)
        except Skip:
            self.left_out.add("Sparkplug with no metrics to read, such as a command", topic)
            return
        finally:
            self._births.changes()  # Nothing stores them.
        if "no_birth" in report.skips:
            self.left_out.add("Sparkplug aliases: ask for a rebirth while suggest listens", topic)
        start = retained or report.sender.kind == "BIRTH"
        for metric in report.metrics:
            if not metric.historical and len(metric.name) <= _TEXT:
                source = Source(report.sender.data_topic, metric=metric.name)
                self._note(source, {"value": metric.value}, start, None if start else arrival)

    def _note(self, source: Source, document: Any, retained: bool, arrival: float | None) -> None:
        if (sample := self._sample(source, retained)) is None:
            self.unsampled += 1
            return
        sample.retained |= retained
        row: dict[Path, Value] = {}
        for path, value in _leaves(document, ()):
            if not isinstance(value, list):
                if (text := scalar_text(value)) and text not in NO_READING:
                    row[path] = text[:_TEXT]
            elif all(isinstance(item, str | int) for item in value):
                row[path] = tuple(scalar_text(item)[:_TEXT] for item in value[:_CODES])
            elif source.each is None and not source.metric:
                for item in value[:_ITEMS]:
                    if isinstance(item, dict):
                        self._note(source._replace(each=path), item, retained, arrival)
        self._keep(sample, row, arrival)

    def _sample(self, source: Source, retained: bool) -> Sample | None:
        if source not in self.samples:
            shape = _NUMBERED.sub("+", source.topic) + source.metric
            kind = (shape.partition("/")[0], shape.rpartition("/")[2], shape.count("/"))
            quotas = {None: _TOPICS, kind: _OF_A_KIND, shape: _OF_A_SHAPE}
            # Retained messages come first, so they leave room for the topics that are alive.
            share = 0.75 if retained else 1
            if any(self._counts[group] >= share * most for group, most in quotas.items()):
                return None
            self._counts.update(quotas.keys())
            self.samples[source] = Sample()
        return self.samples[source]

    def _keep(self, sample: Sample, row: dict[Path, Value], arrival: float | None) -> None:
        """A full sample still takes a message that shows a rare value of a state."""
        news = False
        for path, value in row.items():
            if path in sample.seen or len(sample.seen) < _FIELDS:
                seen = sample.seen.setdefault(path, set())
                if value not in seen and len(seen) <= FEW_VALUES and self._cells < 2 * _CELLS:
                    seen.add(value)
                    news = True
        if news or (len(sample.times) < _ROWS and self._cells < _CELLS):
            for path in row.keys() & sample.seen.keys():
                sample.columns.setdefault(path, {})[len(sample.times)] = row[path]
            sample.times.append(arrival)
            self._cells += min(len(row), _FIELDS) + 1


def _fits_a_filter(topic: str) -> bool:
    return len(topic) <= _TEXT and topic.isprintable() and publishable(topic)


def _leaves(document: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if not isinstance(document, dict):
        finite = isinstance(document, float) and math.isfinite(document)
        if finite or isinstance(document, str | int | list):
            yield path, document
    elif len(path) < _DEPTH:
        for name, value in document.items():
            if len(name) <= _TEXT:
                yield from _leaves(value, (*path, name))
