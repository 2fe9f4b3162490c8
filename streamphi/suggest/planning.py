"""From what was heard to a config's inputs and streams, and the list of what they leave out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamphi.suggest.copies import COPY, drop_copies
from streamphi.suggest.findings import Finding, findings
from streamphi.suggest.fleets import seats
from streamphi.suggest.groups import FILTERS, Group, filters, groups
from streamphi.suggest.hearing import UNSAMPLED, Hearing
from streamphi.suggest.homes import find_homes, further_uses, home_input
from streamphi.suggest.left_out import LeftOut
from streamphi.suggest.roles import UNSURE, Role
from streamphi.suggest.samples import Table
from streamphi.suggest.streams import Fed, Stream, stream_for
from streamphi.suggest.workplaces import work_input
from streamphi.wire.topics import excludes, matches

_INPUTS, _STREAMS = 60, 40  # The most that a person will read.
_NO_ROOM = "no room in a readable config; ask for these alone with --topic"


@dataclass
class Suggested:
    about: str
    settings: Table


@dataclass
class Plan:
    """`streams` holds, by name or filter, the streams that need settings of their own."""

    left_out: LeftOut
    has_home: bool = False
    inputs: list[Suggested] = field(default_factory=list)
    streams: dict[str, Stream] = field(default_factory=dict)


def plan(hearing: Hearing) -> Plan:
    found = findings(hearing)
    find_homes(found)
    drop_copies(found)
    useful = [finding for finding in found if finding.useful]
    by_stream: dict[str, Fed] = defaultdict(list)
    at_home = _at_home([f for f in useful if f.at_home] + further_uses(found))
    for finding, settings in at_home:
        by_stream[settings["stream"]].append((finding, settings))
    for table, pair in _at_work([f for f in useful if not f.at_home]):
        by_stream[table].append(pair)

    made = Plan(hearing.left_out, has_home=any(f.brand.name for f, _ in at_home))
    fed = [pair for pairs in by_stream.values() for pair in pairs]
    readers = _add_inputs(made, groups(fed, found, hearing.left_out.topics(but=UNSAMPLED)))
    for name, pairs in by_stream.items():
        if len(made.streams) >= _STREAMS:
            made.left_out.add("no room for the targets and settings of these streams", name)
        elif name and (read := [pair for pair in pairs if pair[0].useful]):
            made.streams[name] = stream_for(name, read)
    _name_the_rest(made.left_out, found, readers)
    if hearing.own_events:
        events = hearing.topics.all_events
        own = {"topic": [events], "stream": f"{{topic[{events.count('/')}:]}}"}
        made.inputs.append(Suggested("Events in streamphi's own format.", own))
    return made


def _at_home(useful: list[Finding]) -> Fed:
    one_root = len({f.levels[0] for f in useful if not f.brand.name}) == 1
    return [(finding, home_input(finding, one_root)) for finding in useful]


def _at_work(useful: list[Finding]) -> Iterator[tuple[str, tuple[Finding, Table]]]:
    """Each finding with its settings, after the name of its stream's table."""
    seated = [*zip(useful, seats(useful), strict=True)]
    # One stream must not mix a device's clock with ours, or its events fall out of order.
    untimed = {seat.table for finding, seat in seated if not finding.time}
    with_numbers = {seat for finding, seat in seated if finding.role is Role.NUMBER}
    for finding, seat in seated:
        if seat.table in untimed:
            finding.time = None
        yield seat.table, (finding, work_input(finding, seat, seat in with_numbers))


def _add_inputs(made: Plan, ranked: list[Group]) -> dict[object, list[Table]]:
    """Returns the filters of the inputs that read each place in a message."""
    readers: dict[object, list[Table]] = defaultdict(list)
    widened: set[object] = set()
    for group in ranked[:_INPUTS]:
        # Two inputs with wildcards for one field would both read a device that comes later.
        claims = {_claim(finding) for finding in group.members}
        wanted = filters(group, may_widen=not claims & widened)
        widened |= claims
        if len(wanted["topic"]) > FILTERS and not group.members[0].brand.name:
            del wanted["topic"][FILTERS:]
            _drop([f for f in group.members if not _takes(wanted, f.source.topic)])
        made.inputs.append(Suggested(_about(group), wanted | group.settings))
        if group.role is not Role.HEARTBEAT:
            for place in {finding.place for finding in group.members}:
                readers[place].append(wanted)
    for group in ranked[_INPUTS:]:
        _drop(group.members)
    return readers


def _claim(finding: Finding) -> object:
    """What a wildcard over this field's like would read."""
    if finding.role is Role.HEARTBEAT:
        return finding.brand, finding.levels[0]
    return finding.brand, finding.levels[0], finding.place


def _drop(found: list[Finding]) -> None:
    for finding in found:
        finding.role = _NO_ROOM


def _takes(wanted: Table, topic: str) -> bool:
    excluded = any(excludes(pattern, topic) for pattern in wanted.get("exclude", ()))
    return not excluded and any(matches(each, topic) for each in wanted["topic"])


def _about(group: Group) -> str:
    first = group.members[0]
    brand = f"{first.brand.name}, " if first.brand.name else ""
    more = f" and {len(group.topics) - 1} more" if len(group.topics) > 1 else ""
    return f"{group.role.value}. From {brand}{first.source.topic}{more}."


def _name_the_rest(
    left_out: LeftOut, found: list[Finding], readers: dict[object, list[Table]]
) -> None:
    """A field goes without its topic only if the topic is read, and the field is so nowhere."""
    read = {finding.source.topic for finding in found if finding.useful}
    for finding in found:
        topic, reason = finding.source.topic, finding.role
        if not isinstance(reason, str):
            continue
        if reason == UNSURE and any(_takes(each, topic) for each in readers.get(finding.place, ())):
            continue
        general = topic in read and finding.place not in readers and reason not in (UNSURE, COPY)
        left_out.add(reason, "" if general and finding.field_name else topic, finding.field_name)
