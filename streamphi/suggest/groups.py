"""The fields that one input reads, and the filters that take their topics and no others."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from streamphi.suggest import brands
from streamphi.suggest.findings import Finding
from streamphi.suggest.roles import UNSURE, Role
from streamphi.suggest.samples import Table
from streamphi.suggest.wildcards import generalise
from streamphi.wire.topics import matches

FILTERS = 40  # The most that a person will read in one input.
_ZIGBEE_EXCLUDES = ("#/bridge/#", "#/set/#", "#/get/#", "#/availability")
_COMMANDS = [f"#/{level}/#" for level in ("set", "get", "cmd", "command", "Command")]
_READINGS = 200  # In one input.
_LONG = 10  # Filters. Past so many, a wildcard with exclusions may be shorter.


@dataclass
class Group:
    """`rivals` are the topics that the settings could read, and must not."""

    settings: Table
    members: list[Finding] = field(default_factory=list)
    topics: set[str] = field(default_factory=set)
    rivals: set[str] = field(default_factory=set)

    @property
    def role(self) -> Role:
        return Role(self.members[0].role)


def groups(
    fed: list[tuple[Finding, Table]], found: list[Finding], skipped: set[str]
) -> list[Group]:
    """Fields that are read alike, the most telling first. `skipped` topics have no findings."""
    alike: dict[str, Group] = {}
    for finding, settings in fed:
        group = alike.setdefault(repr((settings, _bridge(finding))), Group(settings))
        group.members.append(finding)
        group.topics.add(finding.source.topic)
    by_place = defaultdict(set)
    for finding in found:
        if finding.role != UNSURE:
            by_place[finding.place].add(finding.source.topic)
    every_topic = skipped.union(*by_place.values())
    for group in alike.values():
        first = group.members[0]
        # A bare payload is read from any topic that the filter matches, whatever it holds.
        any_payload = not first.path or group.role is Role.HEARTBEAT
        group.rivals = (every_topic if any_payload else by_place[first.place]) - group.topics
    order = list(Role)
    ranked = sorted(alike.values(), key=lambda g: (order.index(g.role), -len(g.members)))
    return _bundled(ranked)


def _bridge(finding: Finding) -> tuple[str, str]:
    return finding.brand.name, finding.brand.base


def _bundled(ranked: list[Group]) -> list[Group]:
    """The same groups, with the numbers of a message joined into one input, and so one event."""
    kept: list[Group] = []
    bundles: dict[str, list[Group]] = defaultdict(list)
    for group in ranked:
        first = group.members[0]
        if "readings" not in group.settings or not first.path:
            kept.append(group)
            continue
        rest = {k: v for k, v in group.settings.items() if k not in ("readings", "where")}
        candidates = bundles[repr((rest, _bridge(first)))]
        if bundle := next((each for each in candidates if _fits(group, each)), None):
            _join(group, bundle)
        else:
            candidates.append(group)
            kept.append(group)
    return kept


def _fits(group: Group, bundle: Group) -> bool:
    named = bundle.settings["readings"]
    free = all(named.get(name, path) == path for name, path in group.settings["readings"].items())
    has_room = len(named) < _READINGS
    return free and has_room and not (group.topics & bundle.rivals or group.rivals & bundle.topics)


def _join(group: Group, bundle: Group) -> None:
    joined = {"readings": bundle.settings["readings"] | group.settings["readings"]}
    if "where" in group.settings:
        metrics = bundle.settings["where"]["metric"] + group.settings["where"]["metric"]
        joined["where"] = {"metric": metrics}
    bundle.settings = bundle.settings | joined
    bundle.members += group.members
    bundle.topics |= group.topics
    bundle.rivals |= group.rivals


def filters(group: Group, may_widen: bool) -> Table:
    """`topic`, and perhaps `exclude`. With `may_widen`, they also take devices not yet heard."""
    first = group.members[0]
    if group.role is Role.APPLIANCE or (first.brand.name and not may_widen):
        return {"topic": _of_shelly(first, sorted(group.topics))}
    if first.brand.name == brands.ZIGBEE2MQTT and first.path:  # A device's name may hold slashes.
        return _under_zigbee2mqtt(group)
    if first.brand.name == brands.TASMOTA:
        return _of_tasmota(group)
    # With a wildcard as its first level, a filter would have the daemon subscribe to everything.
    options = {"first_from": FILTERS} if first.brand.name else {}
    last_is_name = (first.unnamed or bool(first.brand.name)) and not first.source.metric
    wanted = generalise(group.topics, group.rivals, last_is_name, **options)
    excluded: list[str] = []
    if len(wanted) > _LONG and not first.source.metric:
        wide = generalise(group.topics, (), last_is_name, **options)
        caught = _caught(group, wide)
        if may_widen and len(wide) + len(caught) < len(wanted):
            wanted, excluded = wide, caught
    # Commands often have the fields of the states that they set, and were perhaps not heard.
    if not (first.brand.name or first.source.metric) and any(
        "+" in each.split("/")[-2:] for each in wanted
    ):
        excluded = [*_COMMANDS, *excluded]
    return {"topic": _of_shelly(first, wanted)} | ({"exclude": excluded} if excluded else {})


def _caught(group: Group, wide: list[str]) -> list[str]:
    return sorted(topic for topic in group.rivals if any(matches(each, topic) for each in wide))


def _of_tasmota(group: Group) -> Table:
    """A device whose name comes first is named: a wildcard there would overlap all other inputs."""
    wide = sorted({re.sub(r"^(stat|tele)/[^/]*", r"\1/+", topic) for topic in group.topics})
    caught = _caught(group, wide)
    return {"topic": wide} | ({"exclude": caught} if caught else {})


def _of_shelly(first: Finding, wanted: list[str]) -> list[str]:
    """A notification holds only what changed. A missing field is routine only under a wildcard."""
    if first.brand.name != brands.SHELLY:
        return wanted
    return [each[:-3] + "+" if each.endswith("/events/rpc") else each for each in wanted]


def _under_zigbee2mqtt(group: Group) -> Table:
    base = group.members[0].brand.base
    excluded = set()
    for topic in group.rivals:
        parent, _, last = topic.rpartition("/")
        if (
            topic.startswith(f"{base}/")
            and not brands.brand_of(topic, {_bridge(group.members[0])}).skip
        ):
            # What is published below a device, such as its action, is so below others too.
            below = parent in group.topics or parent in group.rivals
            ours = below and any(each.endswith(f"/{last}") for each in group.topics)
            excluded.add(f"#/{last}" if below and not ours else topic)
    if group.role is Role.HEARTBEAT:
        excluded.add("#/action")
    if len(excluded) > max(len(group.topics), _LONG):
        return {"topic": sorted(group.topics)}
    return {"topic": [f"{base}/#"], "exclude": [*_ZIGBEE_EXCLUDES, *sorted(excluded)]}
