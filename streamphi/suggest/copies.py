"""Second reports of the same change, by the device itself or through another bridge."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from streamphi.suggest import brands
from streamphi.suggest.findings import COMPARED, Finding
from streamphi.suggest.quoting import filled
from streamphi.suggest.roles import ENOUGH, Role
from streamphi.suggest.samples import Path, Value

COPY = "a second report of what another field or topic gives"
_SAME_MOMENT = 1.0  # Seconds between two reports of one change.
_SPARSE = 10.0  # Mean seconds between changes. Busier fields coincide by chance.
_MISSED = 0.1  # The share of changes that one of two bridges may miss, besides the first.
_CROWD = 20  # Fields that are compared for one second's changes.
_ENTITY_NAMES = {"occupancy": "motion", "contact": "door"}  # Home Assistant's, for these fields.


def drop_copies(found: list[Finding]) -> None:
    """Of the fields that report the same thing, leave one useful: the nearest to the device."""
    heard = {(f.source.topic, f.path) for f in found if f.useful}
    entities = {name for f in found if f.useful for name in _entity_names(f)}
    for finding in found:
        if finding.useful and (heard & {*_originals(finding)} or _as_entity(finding) in entities):
            finding.role = COPY
    _drop_within_devices(found)
    _drop_across_bridges([f for f in found if f.useful and f.at_home and not f.key])


def _originals(finding: Finding) -> Iterator[tuple[str, Path]]:
    """The topics and fields of which a brand is known to publish this one as a repeat."""
    *above, last = finding.levels
    parent, path = "/".join(above), finding.path
    if finding.brand.name == brands.ZIGBEE2MQTT:
        yield parent, (f"{path[0]}_{last}" if path else last,)
    elif finding.brand.name == brands.TASMOTA and last == "SENSOR":
        yield brands.tasmota_stat(above, "RESULT"), (*path, "Action")
    elif finding.brand.name == brands.SHELLY and last == "rpc" and len(path) > 2:
        yield "/".join([*above[:-1], "status", path[1]]), path[2:]
    elif finding.brand.name == brands.SHELLY and above[-1:] == ["input"]:
        yield f"{parent}_event/{last}", ("event_cnt",)


def _kind(finding: Finding) -> str:
    if finding.role in (Role.NUMBER, Role.PRESS):
        return Role(finding.role).name
    return "sensor" if finding.is_sensor else "switch"


def _as_entity(finding: Finding) -> tuple[str, str] | None:
    if finding.brand.name != brands.STATESTREAM:
        return None
    return _kind(finding), finding.levels[2]


def _entity_names(finding: Finding) -> Iterator[tuple[str, str]]:
    """The ids that Home Assistant would give this field's entity."""
    device = filled(finding.brand.device or "{topic}", finding.source.topic)
    if finding.brand.name == brands.STATESTREAM or not device:
        return
    field = " ".join(finding.path)
    names = [f"{device} {field}", f"{device} {_ENTITY_NAMES.get(field, field)}"]
    if finding.role is not Role.NUMBER:
        names.append(device.removesuffix(" POWER"))
    for name in names:
        yield _kind(finding), re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def _drop_within_devices(found: list[Finding]) -> None:
    """Of one device's fields that report the same changes, keep one, in words if there is one."""
    devices = defaultdict(list)
    for finding in found:
        if finding.role in (Role.STATE, Role.FLAG):
            levels = finding.levels
            if finding.brand.name == brands.SHELLY:
                devices[levels[1] if levels[0] == "shellies" else levels[0]].append(finding)
            else:
                devices["/".join(levels if finding.path else levels[:-1])].append(finding)
    for fields in devices.values():
        fields.sort(key=lambda f: all(value.isdigit() for value in f.column.distinct))
        for index, copy in enumerate(fields[:COMPARED]):
            if any(_same_changes(kept, copy) for kept in fields[:index]):
                copy.role = COPY


def _same_changes(one: Finding, other: Finding) -> bool:
    if one.label == other.label + "Str":  # PackML's state in words, and as a number.
        return True
    if one.is_sensor and one.brand.name != brands.SHELLY:
        return False  # Any two flags that one cause sets look alike.
    if one.role is Role.FLAG and not one.brand.name:
        return False
    ours, theirs = one.column.changes, other.column.changes
    if len(ours) != len(theirs) or len(ours) < ENOUGH // 2:
        return False
    pairs = {*zip(_runs(one), _runs(other), strict=False)}
    together = all(abs(a[0] - b[0]) <= _SAME_MOMENT for a, b in zip(ours, theirs, strict=True))
    return together and len(pairs) == len(one.column.distinct) == len(other.column.distinct)


def _runs(finding: Finding) -> list[str]:
    return [value for value, _ in groupby(finding.column.values)]


def _drop_across_bridges(found: list[Finding]) -> None:
    """Drop each field whose changes all come at the same moments as those of one that is kept."""
    moments = [_moments(finding) for finding in found]
    order = sorted(
        range(len(found)),
        key=lambda at: (found[at].brand.name == brands.STATESTREAM, -len(moments[at])),
    )
    kept: dict[object, list[tuple[int, float]]] = defaultdict(list)
    for at in order:
        finding, shared = found[at], Counter[int]()
        kind = _kind(finding)
        for time, value in moments[at]:
            near = (
                pair
                for step in (-1, 0, 1)
                for pair in kept.get((kind, value, time // 1 + step), ())
            )
            shared.update({other for other, then in near if abs(then - time) <= _SAME_MOMENT})
        for other, count in shared.items():
            until = min(finding.sample.whole_until, found[other].sample.whole_until)
            most = max(sum(time <= until for time, _ in moments[each]) for each in (at, other))
            enough = count >= max(ENOUGH // 2, (1 - _MISSED) * most - 1)
            if enough and _may_be_one(finding, found[other]):
                finding.role = COPY
        for time, value in moments[at] if finding.useful else ():
            if len(crowd := kept[kind, value, time // 1]) < _CROWD:
                crowd.append((at, time))


def _moments(finding: Finding) -> list[tuple[float, Value]]:
    """The times of a field's news, with the value for a number, which every bridge passes on."""
    column = finding.column
    moments = column.changes
    if finding.role is Role.PRESS and not (finding.recipe or {}).get("changes_only"):
        moments = [(time, "") for time in column.arrivals]
    if not moments or moments[-1][0] - moments[0][0] < _SPARSE * (len(moments) - 1):
        return []
    return moments if finding.role is Role.NUMBER else [(time, "") for time, _ in moments]


def _may_be_one(one: Finding, other: Finding) -> bool:
    """Two lamps on one bridge may well be switched together, and are still two."""
    if one.source.topic == other.source.topic:
        return False
    if (one.brand.name, one.levels[0]) != (other.brand.name, other.levels[0]):
        return True
    if one.role is Role.PRESS:
        return one.column.distinct == other.column.distinct
    address = one.levels[-1]
    return address == other.levels[-1] and not one.brand.name and any(map(str.isdigit, address))
