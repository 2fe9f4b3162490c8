"""The stream and the key of each machine or service. Like machines are keys of one stream."""

import re
from collections import defaultdict
from itertools import takewhile
from typing import NamedTuple

from streamphi.suggest import words as known
from streamphi.suggest.brands import is_filler
from streamphi.suggest.findings import Finding
from streamphi.suggest.quoting import expression, filled, levels, literal
from streamphi.suggest.roles import Role

Owner = tuple[str, ...]  # The levels of a topic that say whose message it is.

_NUMBERS = (Role.NUMBER, Role.COUNTER)


class Seat(NamedTuple):
    """Where a field's events go. `stream` and `key` are templates, and `table` matches the stream.

    The topic's levels from `depth` on name the field, or a part of the machine.
    """

    stream: str
    table: str
    key: str | None
    depth: int


def seats(found: list[Finding]) -> list[Seat]:
    """One for each of these findings, none of which is of a home."""
    with_states = {_owner(f) for f in found if f.role is Role.STATE and not f.key}
    owners = [_machine(finding, with_states) for finding in found]
    fleets = _fleets([(f, o) for f, o in zip(found, owners, strict=True) if not _is_service(f)])
    return [
        _service_seat(finding, owner)
        if _is_service(finding)
        else _sparkplug_seat(finding, fleets[owner])
        if finding.source.metric
        else _machine_seat(finding, owner, fleets[owner])
        for finding, owner in zip(found, owners, strict=True)
    ]


def _is_service(finding: Finding) -> bool:
    return not finding.source.metric and (finding.sessions or finding.role is Role.LINE)


def _owner(finding: Finding) -> Owner:
    levels = finding.levels
    if finding.source.metric:
        return levels[0], levels[1], *levels[3:4]
    count = len(levels)
    reading = known.words(levels[-1]) <= known.EVENT | known.ALARMS | known.LINE - {"line"}
    if count > 1 and (finding.unnamed or (reading and levels[-1].isalpha())):
        count -= 1
    while count > 1 and is_filler(levels[count - 1]):
        count -= 1
    return tuple(levels[:count])


def _machine(finding: Finding, with_states: set[Owner]) -> Owner:
    """A part's numbers belong to the machine above it, so that they inform that one's targets."""
    owner = _owner(finding)
    if finding.role not in _NUMBERS or finding.source.metric:
        return owner
    above = (owner[:count] for count in range(len(owner), 0, -1))
    return next((machine for machine in above if machine in with_states), owner)


class _Fleet(NamedTuple):
    size: int
    shared: int  # First levels that all its machines have in common.


def _fleets(owned: list[tuple[Finding, Owner]]) -> dict[Owner, _Fleet]:
    """Each owner's fleet: those that have one of its fields, those that have one of theirs, ..."""
    leaders: dict[object, object] = {}

    def leader(member: object) -> object:
        while (above := leaders.setdefault(member, member)) != member:
            leaders[member] = leaders[above]
            member = above
        return member

    for finding, owner in owned:
        if finding.source.metric:
            trait: object = owner[1], finding.levels[2], finding.place
        else:
            alone = len(owner) == 1 and finding.role is not Role.PRESS and not finding.key
            site = "" if alone else _unnumbered(owner[0])
            trait = site, len(owner), tuple(finding.levels[len(owner) :]), finding.place
        leaders[leader(owner)] = leader(trait)
    members = defaultdict(set)
    for _, owner in owned:
        members[leader(owner)].add(owner)
    fleets: dict[Owner, _Fleet] = {}
    for owners in members.values():
        shared = takewhile(lambda names: len({*names}) == 1, zip(*owners, strict=False))
        fleets |= dict.fromkeys(owners, _Fleet(len(owners), len([*shared])))
    return fleets


def _unnumbered(level: str) -> str:
    return re.sub(r"[\W_]*\d.*", "", level)


def _machine_seat(finding: Finding, owner: Owner, fleet: _Fleet) -> Seat:
    depth, shared = len(owner), fleet.shared
    if fleet.size == 1 and not finding.key:
        shared = max(depth - 1, 1)  # Machines that come later are its like.
    stream = "/".join(literal(level) for level in owner[:shared])[:200].rstrip("{}") or "machines"
    parts = [levels(shared, depth)] if shared < depth else []
    if finding.key:
        parts.append(f"{{{expression(finding.key)}}}")
    key = "/".join(parts) or None
    return Seat(stream, filled(stream, "") or "", key, depth)


def _service_seat(finding: Finding, owner: Owner) -> Seat:
    """Each service has a model of its own."""
    table = "/".join([owner[0], *["+"] * (len(owner) - 1)])
    key = expression(finding.key) if finding.key else None
    return Seat(f"{{topic[:{len(owner)}]}}", table, key, len(owner))


def _sparkplug_seat(finding: Finding, fleet: _Fleet) -> Seat:
    group, of_a_device = finding.levels[1], finding.levels[2] == "DDATA"
    if fleet.size > 1:
        return Seat("{group}", group, "{node}/{device}" if of_a_device else "node", 0)
    return Seat("{group}/{node}", f"{group}/+", "device" if of_a_device else None, 0)
