"""The inputs of a home. All its devices share a few streams, one for each kind of news."""

from collections import defaultdict
from dataclasses import replace

from streamphi.suggest import brands
from streamphi.suggest import words as known
from streamphi.suggest.brands import is_filler
from streamphi.suggest.findings import Finding
from streamphi.suggest.quoting import expression, levels, literal
from streamphi.suggest.roles import Role
from streamphi.suggest.samples import Source, Table
from streamphi.suggest.steps import as_reading, as_symbol

HOUSE, DEVICES, SAFETY = "house", "devices", "safety"
READINGS, APPLIANCES, HEARTBEATS = "readings", "appliances", "heartbeats"

_AT_WORK = known.PLANT | known.EVENT
_RUNS = {
    "bins": {"edges": [5], "labels": ["off", "running"], "hysteresis": 2},
    "lasts": {"off": "5m"},
}


def find_homes(found: list[Finding]) -> None:
    """Set `at_home` under the first levels that belong to a home, and not a plant or a service."""
    useful = [finding for finding in found if finding.useful]
    homes, works = set(), set()
    for finding in useful:
        names = known.words(finding.label)
        if finding.brand.name or finding.announced or names & known.HOME:
            homes.add(finding.levels[0])
        elif names & _AT_WORK or finding.role in (Role.STATE, Role.ALARMS, Role.LINE, Role.COUNTER):
            works.add(finding.levels[0])
    plants = {root for root in homes if known.words(root) & known.PLANT}
    roots = ({finding.levels[0] for finding in useful} - works | homes) - plants
    for finding in found:
        of_a_home = finding.levels[0] in roots and not (finding.sessions or finding.source.metric)
        finding.at_home = bool(finding.brand.name) or of_a_home


def further_uses(found: list[Finding]) -> list[Finding]:
    """What a home's topics tell besides their values: an appliance's runs, and signs of life."""
    uses = []
    topics = defaultdict(list)
    for finding in found:
        if finding.at_home:
            topics[finding.source.topic].append(finding)
        watts = finding.role is Role.NUMBER and finding.column.name & known.WATTS
        if watts and finding.at_home and known.words(finding.label) & known.APPLIANCE:
            uses.append(replace(finding, role=Role.APPLIANCE))
    for topic, fields in topics.items():
        if regular := next(filter(_reports_regularly, fields), None):
            uses.append(replace(regular, source=Source(topic), role=Role.HEARTBEAT))
    return uses


def _reports_regularly(finding: Finding) -> bool:
    """A lamp, or anything that Home Assistant passes on, is silent for as long as it is steady."""
    name = finding.brand.name
    if name == brands.STATESTREAM or finding.source.each is not None:
        return False
    if name == brands.TASMOTA and finding.levels[2] == "STATE":
        return True
    return finding.role is Role.NUMBER or (name == brands.ZIGBEE2MQTT and finding.is_sensor)


def home_input(finding: Finding, one_root: bool) -> Table:
    """All but the filters. With `one_root`, names omit the first level, which all topics share."""
    if finding.recipe:
        return as_symbol(finding) | finding.recipe | {"stream": HOUSE}
    if finding.role not in (Role.NUMBER, Role.COUNTER, Role.APPLIANCE, Role.HEARTBEAT):
        return as_symbol(finding) | _symbol(finding, _device(finding, one_root))
    key, name = _key_and_reading(finding, one_root)
    if finding.role is Role.HEARTBEAT:
        # Each symbol has a rhythm of its own, while keys would share one, and devices are unlike.
        return {"debounce": "30s", "stream": HEARTBEATS, "symbol": key}
    if finding.role is Role.APPLIANCE:
        return as_symbol(finding) | _RUNS | {"stream": APPLIANCES, "key": key}
    return as_reading(finding, name) | {"stream": READINGS, "key": key}


def _device(finding: Finding, one_root: bool, without: int = 0) -> str:
    """The template for the name of what reports, `without` so many last levels."""
    count = len(finding.levels) - without
    start = int(one_root and count > 2 - bool(finding.path or without))
    stop = without + (not without and count > 1 + start and is_filler(finding.levels[-1]))
    device = finding.brand.device or levels(start, -stop)
    return f"{device} {{{expression(finding.key)}}}" if finding.key else device


def _key_and_reading(finding: Finding, one_root: bool) -> tuple[str, str]:
    """Templates for the device that has a number, and for the number's name."""
    brand, count = finding.brand.name, len(finding.levels)
    if not finding.unnamed:
        name = ".".join(part for part in finding.path if part != "params")
        return _device(finding, one_root), literal(name) or "value"
    if brand == brands.ESPHOME:
        return "{topic[0]}", "{topic[2]}"
    if brand == brands.SHELLY and count > 2:
        return "{topic[1]}", "{topic[2:]}"
    if brand == brands.ZIGBEE2MQTT and count > (depth := finding.brand.base.count("/") + 1) + 1:
        return levels(depth, -1), "{topic[-1]}"
    without = 1 + is_filler(finding.levels[-1])
    if brand or count <= without or not known.words(finding.levels[-without]) & known.MEASURE:
        return _device(finding, one_root), "value"
    return _device(finding, one_root, without), f"{{topic[{-without}]}}"


def _symbol(finding: Finding, device: str) -> Table:
    """What people set off goes to `house`, dangers to `safety`, and the rest to `devices`."""
    column = finding.column
    details = [literal(name) for name in finding.path if name != "params" and not is_filler(name)]
    named = " ".join([device, *details])
    if finding.path and known.words(finding.path[-1]) & known.PLACE:
        details.pop()  # The device is the place.
    place = " ".join([device, *details])
    if finding.role is Role.PRESS:
        triggered = known.active_value(column.distinct) and column.name & known.PLACE
        return {"stream": HOUSE, "symbol": place if triggered else f"{device} {{value}}"}
    if not finding.is_sensor:
        return {"stream": DEVICES, "symbol": f"{named} {{value}}"}
    if finding.role is Role.HAZARD:
        return {"only": [finding.active or "on"], "stream": SAFETY, "symbol": named}
    return {"only": [finding.active], "stream": HOUSE, "symbol": place}
