"""A bounded sample of what each topic carries."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from streamphi.settings import Settings
from streamphi.settings.inputs import NO_READING
from streamphi.suggest.announcements import Announced, announced, discovery_prefix
from streamphi.suggest.brands import FRIGATE, Brand, base_shown, brand_of
from streamphi.suggest.left_out import LeftOut
from streamphi.suggest.samples import FEW_VALUES, Path, Sample, Source, Value
from streamphi.wire.payloads import JSON_OPENERS, json_of, text_of
from streamphi.wire.remembered import RememberedValues
from streamphi.wire.scalars import scalar_text
from streamphi.wire.skips import Skip
from streamphi.wire.sparkplug import SparkplugReader
from streamphi.wire.sparkplug_topics import NAMESPACE
from streamphi.wire.topics import Topics, publishable

UNSAMPLED = "not looked at, for lack of room; the wildcards take those that are like the rest"
# Topics sampled: in all, with the same first and last level, and alike but for their numbers.
# The last two keep one large fleet from crowding out the rest. Its wildcard covers the others.
_TOPICS, _OF_A_KIND, _OF_A_SHAPE = 3000, 300, 60
_ROWS = 400  # Messages of a topic: enough to see a key's values recur.
_FIELDS = 64  # Of a topic. A Zigbee thermostat has about 40.
_CELLS = 300_000  # Values kept in all, some 50 MiB. Then only new values, up to as many again.
_DEPTH, _ITEMS = 5, 50  # Levels of a document, and items of a list, that are looked at.
_CODES = 8  # Of a list of plain values: enough to see that it changes.
_TEXT = 200  # Characters of a name or a value.
_ANNOUNCED = 20_000  # Fields. A home of 200 Zigbee devices announces some 3,000.
_NUMBERED = re.compile(r"[^/]*\d[^/]*")


class Hearing:
    """What was heard of a broker. It takes any message, and never raises."""

    def __init__(self, settings: Settings) -> None:
        self.messages = 0
        self.samples: dict[Source, Sample] = {}
        self.announced: dict[Source, dict[Path | None, Announced]] = {}
        self.discovery_prefix: str | None = None  # Set once Home Assistant shows itself.
        self.left_out = LeftOut()
        self.own_events = False  # Whether anything came in streamphi's own format.
        self.topics = Topics(settings.mqtt.prefix)
        self._limits = settings.limits
        self._counts: Counter[object] = Counter()
        self._cells = 0
        self._announcements = 0
        self._bases: set[tuple[str, str]] = set()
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

    def brand_of(self, topic: str) -> Brand:
        """Whose topic it is, by all that has been heard so far."""
        return brand_of(topic, self._bases)

    def _read(self, topic: str, payload: bytes, retained: bool, arrival: float | None) -> None:
        brand = self.brand_of(topic)
        if skip := brand.skip:
            self.left_out.add(skip, topic)
        try:
            text = text_of(payload)
            document = json_of(text, self._limits.nesting) if text[0] in JSON_OPENERS else text
        except Skip as problem:
            if not skip and problem.reason != "empty":
                self.left_out.add("neither text nor valid JSON", topic)
            return
        if (base := base_shown(topic, document)) and len(self._bases) < _TOPICS:
            self._bases.add(base)
            brand = self.brand_of(topic)
        self.discovery_prefix = discovery_prefix(topic, brand, document, self.discovery_prefix)
        for announcement in announced(topic, brand, document):
            self._note_announcement(announcement)
        if brand.name == FRIGATE and isinstance(document, dict):
            document["before"] = None  # Its many fields would crowd out those of `after`.
        if not skip:
            self._note(Source(topic), document, retained, arrival)

    def _note_announcement(self, new: Announced) -> None:
        topic = new.source.topic
        if self._announcements >= _ANNOUNCED or not _fits_a_filter(topic):
            return
        if self.brand_of(topic).skip or self.topics.is_own(topic):
            return
        fields = self.announced.setdefault(new.source, {})
        old = fields.get(new.path)
        self._announcements += old is None
        if old is None or new.skip or (new.example and not (old.example or old.skip)):
            fields[new.path] = new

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
            self.left_out.add(UNSAMPLED, shape_of(source.topic))
            return
        sample.retained |= retained
        row: dict[Path, Value] = {}
        for path, value in _leaves(document, ()):
            if isinstance(value, list) and not all(isinstance(item, str | int) for item in value):
                items = [item for item in value[:_ITEMS] if isinstance(item, dict)]
                if items and source.each is None and not source.metric:
                    for item in items:
                        self._note(source._replace(each=path), item, retained, arrival)
                    continue
                value = None
            if not self._has_column(sample, path):
                self.left_out.add("no room to look at so many fields", source.topic, ".".join(path))
            elif isinstance(value, list):
                row[path] = tuple(scalar_text(item)[:_TEXT] for item in value[:_CODES])
            elif value is not None and (text := scalar_text(value)) and text not in NO_READING:
                row[path] = text[:_TEXT]
        self._keep(sample, row, arrival)

    def _has_column(self, sample: Sample, path: Path) -> bool:
        if path not in sample.columns and len(sample.columns) < _FIELDS:
            sample.columns[path] = {}
            sample.seen[path] = set()
        return path in sample.columns

    def _sample(self, source: Source, retained: bool) -> Sample | None:
        if source not in self.samples:
            shape = shape_of(source.topic) + source.metric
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
            seen = sample.seen[path]
            if value not in seen and len(seen) <= FEW_VALUES and self._cells < 2 * _CELLS:
                seen.add(value)
                news = True
        if not news and (len(sample.times) >= _ROWS or self._cells >= _CELLS):
            sample.broken = True
            return
        for path, value in row.items():
            sample.columns[path][len(sample.times)] = value
        sample.times.append(arrival)
        sample.unbroken += not sample.broken
        self._cells += len(row) + 1


def shape_of(topic: str) -> str:
    """The filter for topics that are alike but for their numbers.

    >>> shape_of("fleet/truck7/state")
    'fleet/+/state'
    """
    return _NUMBERED.sub("+", topic)


def _fits_a_filter(topic: str) -> bool:
    return len(topic) <= _TEXT and topic.isprintable() and publishable(topic)


def _leaves(document: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    """Each field with its value, which is None where there is none to read."""
    if isinstance(document, dict) and document and len(path) < _DEPTH:
        for name, value in document.items():
            if len(name) <= _TEXT:
                yield from _leaves(value, (*path, name))
    else:
        finite = isinstance(document, float) and math.isfinite(document)
        yield path, document if finite or isinstance(document, str | int | list) else None
