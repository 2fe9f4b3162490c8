"""From findings to a config's inputs: those that are read alike share one, and its filters."""

from collections import defaultdict
from dataclasses import dataclass, field

from streamphi.suggest import words as known
from streamphi.suggest.brands import ZIGBEE_EXCLUDES
from streamphi.suggest.findings import Finding, findings
from streamphi.suggest.hearing import Hearing, LeftOut
from streamphi.suggest.inputs import PACKML_NAMES, Table, input_settings, stream_filter
from streamphi.suggest.roles import UNSURE, Role
from streamphi.suggest.wildcards import generalise
from streamphi.wire.topics import matches

_INPUTS, _FILTERS = 60, 40  # The most that a person will read: inputs, and filters in one.
_AT_WORK = known.PLANT | known.EVENT
_NO_ROOM = "no room in a readable config; ask for these alone with --topic"


@dataclass
class Suggested:
    about: str
    settings: Table


@dataclass
class Plan:
    """`streams` holds, by filter, the settings of the streams that need their own."""

    inputs: list[Suggested] = field(default_factory=list)
    streams: dict[str, Table] = field(default_factory=lambda: defaultdict(dict))
    left_out: LeftOut = field(default_factory=LeftOut)


def plan(hearing: Hearing) -> Plan:
    """An input's filters keep out its rivals: other topics that have a value in the same place."""
    found = findings(hearing)
    made = Plan(left_out=hearing.left_out)
    groups = _alike(found)
    rivals = defaultdict(list)
    for finding in found:
        if finding.role != UNSURE:
            rivals[finding.place].append(finding.source.topic)
    taken: dict[object, list[str]] = defaultdict(list)
    for settings, members in groups[:_INPUTS]:
        first, topics = members[0], {finding.source.topic for finding in members}
        where = first.place
        # A bare payload is read from any topic that the filter matches, whatever it holds.
        others = (
            rivals[where] if first.path else [f.source.topic for f in found if f.role != UNSURE]
        )
        filters = _filters(first, topics, {*others} - topics)
        for dropped in filters["topic"][_FILTERS:]:
            made.left_out.add(_NO_ROOM, dropped)
        del filters["topic"][_FILTERS:]
        taken[where] += filters["topic"]
        made.inputs.append(Suggested(_about(members), filters | settings))
        _set_streams(made, settings, members)
    for _, members in groups[_INPUTS:]:
        made.left_out.add(_NO_ROOM, members[0].label)
    for finding in found:
        wanted = taken[finding.place] if finding.role == UNSURE else []
        if isinstance(finding.role, str) and not any(
            matches(f, finding.source.topic) for f in wanted
        ):
            made.left_out.add(finding.role, finding.field_name or finding.source.topic)
    if hearing.own_events:
        events = hearing.topics.all_events
        own = {"topic": [events], "stream": f"{{topic[{events.count('/')}:]}}"}
        made.inputs.append(Suggested("Events in streamphi's own format.", own))
    return made


def _alike(found: list[Finding]) -> list[tuple[Table, list[Finding]]]:
    """The useful findings, grouped by their settings, the most telling groups first."""
    useful = [f for f in found if isinstance(f.role, Role) and f.role is not Role.KEY]
    homes = _home_roots(useful)
    # One stream must not mix a device's clock with ours, or its events fall out of order.
    untimed = {stream_filter(f) for f in useful if not f.time and f.role is not Role.NUMBER}
    for finding in useful:
        if stream_filter(finding) in untimed:
            finding.time = None
    one_root = len({f.levels[0] for f in useful if f.levels[0] in homes and not f.brand.name}) == 1
    groups: dict[str, tuple[Table, list[Finding]]] = {}
    for finding in useful:
        at_home = bool(finding.brand.name) or (finding.levels[0] in homes and not finding.sessions)
        settings = input_settings(finding, at_home, one_root)
        zigbee = finding.levels[0] if finding.brand.name == "Zigbee2MQTT" else ""
        groups.setdefault(repr((settings, zigbee)), (settings, []))[1].append(finding)
    order = list(Role)
    return sorted(groups.values(), key=lambda g: (order.index(Role(g[1][0].role)), -len(g[1])))


def _home_roots(useful: list[Finding]) -> set[str]:
    """First levels under which sensors belong in one stream, and not each machine to a key."""
    homes, works = set(), set()
    for finding in useful:
        names = known.words(finding.label)
        if finding.brand.name or names & known.HOME:
            homes.add(finding.levels[0])
        elif names & _AT_WORK or finding.role in (Role.STATE, Role.ALARMS, Role.LINE):
            works.add(finding.levels[0])
    plants = {root for root in homes if known.words(root) & known.PLANT}
    return ({finding.levels[0] for finding in useful} - works | homes) - plants


def _filters(first: Finding, topics: set[str], rivals: set[str]) -> Table:
    root = first.levels[0]
    if first.brand.name == "Zigbee2MQTT" and first.path:  # A device's name may hold slashes.
        others = sorted(topic for topic in rivals if topic.startswith(f"{root}/"))
        if len(others) <= _FILTERS:
            return {"topic": [f"{root}/#"], "exclude": [*ZIGBEE_EXCLUDES, *others]}
    if first.source.metric:
        return {"topic": generalise(topics, rivals, last_is_name=False)}
    filters = generalise(topics, rivals, last_is_name=first.unnamed)
    # Commands often have the fields of the states that they set, and were perhaps not heard.
    wild = any("+" in wanted.split("/")[-2:] for wanted in filters) and not first.brand.name
    commands = [f"#/{level}/#" for level in ("set", "get", "cmd", "command", "Command")]
    return {"topic": filters} | ({"exclude": commands} if wild else {})


def _about(members: list[Finding]) -> str:
    first = members[0]
    brand = f"{first.brand.name}, " if first.brand.name else ""
    more = f" and {len(members) - 1} more" if len(members) > 1 else ""
    return f"{Role(first.role).value}. From {brand}{first.source.topic}{more}."


def _set_streams(made: Plan, settings: Table, members: list[Finding]) -> None:
    """A plant's or service's streams go by their events' times, and aim at the faults heard."""
    if not settings["stream"].startswith(("{topic[:", "{group}")):
        return
    for finding in members:
        name = stream_filter(finding)
        if not name or (name not in made.streams and len(made.streams) >= _FILTERS):
            continue
        if "time" in settings:
            made.streams[name]["time"] = "event"
        if finding.sessions:
            made.streams[name]["key_timeout"] = "30m"
        symbols, packml = finding.column.distinct, {*PACKML_NAMES.values()}
        if "map" in settings or ("Execute" in symbols and symbols <= packml):
            symbols = packml  # Its faults are known, though none may have been heard.
        faults = {symbol for symbol in symbols if symbol.lower() in known.FAULTS}
        if faults and "symbol" not in settings and finding.role is not Role.LINE:
            made.streams[name].setdefault("faults", set()).update(faults)
