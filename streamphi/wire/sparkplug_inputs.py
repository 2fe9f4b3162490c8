"""Inputs with `format = "sparkplug"`: which of them a message concerns, and what each gets."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from streamphi.wire.fields import LazyMessage
from streamphi.wire.rules import Rule
from streamphi.wire.sparkplug import Metric, Report
from streamphi.wire.sparkplug_topics import (
    CERTIFICATES,
    NAMESPACE,
    Address,
    address,
    birth_and_death_filters,
)
from streamphi.wire.topics import excludes, matches, publishable

ONLINE = "$online"  # Our own metric: false at a death, and true at the next sign of life.
# A payload opens with its timestamp, a metric or its seq. No text starts with these bytes.
PAYLOAD_OPENERS = (b"\x08", b"\x12", b"\x18")


class Audience(Struct, frozen=True):
    """The inputs that get a topic's metrics, and where to ask for a birth if one of them may."""

    rules: tuple[Rule, ...]
    of_node: tuple[Rule, ...]  # Those that get the metrics of the sender's node.
    rebirth_topic: str | None = None


class SparkplugInputs:
    """A config's Sparkplug inputs. `filters` are the births and deaths that they need."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = [rule for rule in rules if rule.input.format == "sparkplug"]
        given = [topic for rule in self.rules for topic in rule.input.topic]
        self.filters = [extra for topic in given for extra in birth_and_death_filters(topic)]

    def audience(self, topic: str) -> Audience | None:
        """None for a topic that needn't be read. A birth may be needed though no input gets it."""
        if not self.rules or (sender := address(topic)) is None:
            return None
        rules = self._taking(sender, topic.removeprefix(CERTIFICATES))
        if not rules and not any(matches(f, topic) for f in self.filters):
            return None
        asks = any(rule.input.rebirth for rule in rules) and publishable(sender.command_topic)
        of_node = self._taking(sender.of_node, sender.of_node.data_topic)
        return Audience(rules, of_node, sender.command_topic if asks else None)

    def _taking(self, sender: Address, topic: str) -> tuple[Rule, ...]:
        return tuple(
            rule
            for rule in self.rules
            if any(matches(f, topic) or matches(f, sender.data_topic) for f in rule.input.topic)
            and not any(excludes(f, sender.data_topic) for f in rule.input.exclude)
        )


def unread_reason(topic: str, rules: Iterable[Rule]) -> str:
    """The skip for protobuf that only inputs of text hear. It is a fault if one is aimed at it."""
    if not topic.startswith(f"{NAMESPACE}/"):
        return ""
    if address(topic) is None:
        return "no_metrics"
    aimed = any(f.startswith(NAMESPACE) for rule in rules for f in rule.input.topic)
    return "sparkplug" if aimed else "other_sparkplug"


def deliveries(
    report: Report, audience: Audience, whole: LazyMessage
) -> Iterator[tuple[tuple[Rule, ...], LazyMessage]]:
    """Each metric as a message of its own, with the inputs that take it.

    Every one has the sender's data topic, so that a birth's values and the data's are compared.
    """

    def message(sender: Address, metric: Metric, starting: bool) -> LazyMessage:
        part = whole.part(metric.document(sender), inherit=False)
        part.topic, part.retained = sender.data_topic, starting
        part.origin = f"{part.topic}\0{metric.name}\0{metric.historical}"
        return part

    for sender, online in report.online:
        rules = audience.rules if sender == report.sender else audience.of_node
        asking = tuple(rule for rule in rules if ONLINE in rule.input.where.get("metric", ()))
        if asking:
            yield asking, message(sender, Metric(ONLINE, online, report.time), False)
    rules = audience.rules
    late = tuple(rule for rule in rules if "historical" in rule.input.where)
    starting = whole.retained or report.sender.kind == "BIRTH"
    for metric in report.metrics:
        yield late if metric.historical else rules, message(report.sender, metric, starting)


def told(report: Report, skips: list[str], has_events: bool) -> list[str]:
    """A message's skips. A birth lists every metric there is, so its own would tell nothing."""
    if report.sender.kind != "DATA":
        return [] if has_events else [report.sender.kind.lower()]
    # Null is how a node says that it has no reading, which is no fault.
    skips = report.skips + ["ignored" if reason == "null" else reason for reason in skips]
    return skips if skips or has_events else ["no_metrics"]
