"""The fields of well-known devices whose meaning no listening could show."""

import re

from streamphi.suggest import brands
from streamphi.suggest.brands import Brand
from streamphi.suggest.quoting import literal
from streamphi.suggest.roles import Role
from streamphi.suggest.samples import Path, Sample, Source, Table

Recipe = Table | Role | str | None
"""The settings that make each press one event, or a role, or why a field is left out."""

DETAIL = "a setting, or a detail of another reading"
_OF_A_PRESS = "a detail of the message's event"

# A press that is held ends in a second action, such as on_hold_release or brightness_stop.
_NO_RELEASE = "!contains(to_string(action), 'release') && !ends_with(to_string(action), '_stop')"
_PUSHES = ["single_push", "double_push", "triple_push", "long_push"]  # Not btn_down and btn_up.
_SHELLY_COMPONENT = re.compile(r"([a-z]+)\d*:\d+")
_SHELLY_FIELDS = {  # Of any component, or of the one named first.
    "output": Role.FLAG,
    "motion": Role.FLAG,
    "apower": Role.NUMBER,
    "act_power": Role.NUMBER,
    "total_act_power": Role.NUMBER,
    "rh": Role.NUMBER,
    "lux": Role.NUMBER,
    "temperature tC": Role.NUMBER,
    "input state": Role.FLAG,
    "cover state": Role.STATE,
    "smoke alarm": Role.HAZARD,
    "flood alarm": Role.HAZARD,
}


def recipe(brand: Brand, source: Source, path: Path, sample: Sample) -> Recipe:
    """None where the field's name and behaviour must decide."""
    levels = source.topic.split("/")
    if brand.name == brands.ZIGBEE2MQTT:
        return _zigbee2mqtt(brand, path, sample)
    if brand.name == brands.TASMOTA:
        return _tasmota(brand, levels, path)
    if brand.name == brands.SHELLY:
        return _shelly(brand, source, path)
    if brand.name == brands.FRIGATE:
        return _frigate(path, sample) if source.each is None else _OF_A_PRESS
    if brand.name == brands.STATESTREAM and levels[1] in brands.PRESSED:
        return {"changes_only": True, "symbol": brand.device}  # A restart repeats the last time.
    return None


def _zigbee2mqtt(brand: Brand, path: Path, sample: Sample) -> Recipe:
    if path == ("action",):
        return {"where": _NO_RELEASE, "symbol": f"{brand.device} {{value}}"}
    if path and path[0].startswith("action_"):
        return _OF_A_PRESS
    if path in (("click",), ("button",)) and sample.columns.get(("action",)):
        return _OF_A_PRESS
    if path == ("illuminance",) and ("illuminance_lux",) in sample.columns:
        return DETAIL
    return None


def _tasmota(brand: Brand, levels: list[str], path: Path) -> Recipe:
    """A detached switch or button reports only when it is used. CLEAR ends a long press."""
    if path[-1:] in (("Action",), ("ACTION",)):
        symbol = " ".join([brand.device, *map(literal, path[:-1]), "{value}"])
        return {"ignore": ["OFF", "CLEAR"], "symbol": symbol}
    if path in (("RfReceived", "Data"), ("IrReceived", "Data")):
        # A remote repeats its code.
        return {"debounce": "2s", "symbol": f"{brand.device} {{value}}"}
    if levels[2] in ("RESULT", "STATE"):
        return "Tasmota's own status, or a repeat of POWER"
    return None


def _shelly(brand: Brand, source: Source, path: Path) -> Recipe:
    levels = source.topic.split("/")
    if source.each is not None:
        if source.each == ("params", "events") and path == ("event",):
            return {"only": _PUSHES, "symbol": f"{brand.device} {{component}} {{value}}"}
        return _OF_A_PRESS
    if levels[2:3] == ["input_event"]:
        # The first generation repeats its last press, with the same count. It boots with none.
        if path != ("event_cnt",):
            return _OF_A_PRESS
        return {"where": "event", "changes_only": True, "symbol": "{topic[1]} {topic[-1]} {event}"}
    names = path[1:] if levels[-1] == "rpc" else (levels[-1], *path)
    if component := _SHELLY_COMPONENT.fullmatch(names[0] if names else ""):
        field = ".".join(names[1:])
        return _SHELLY_FIELDS.get(f"{component[1]} {field}") or _SHELLY_FIELDS.get(field, DETAIL)
    return DETAIL if levels[-1] == "rpc" else None


def _frigate(path: Path, sample: Sample) -> Recipe:
    """An object is an event in each zone that it enters or, where a camera has none, once."""
    cameras = sample.columns.get(("after", "camera"), {})
    zones = sample.columns.get(("after", "entered_zones"), {})
    zoned = {cameras.get(row) for row, entered in zones.items() if entered}
    plain = sorted({*map(str, cameras.values())} - zoned)
    if path == ("after", "entered_zones") and zoned:
        return {"newly_raised": True, "per": "after.id", "symbol": "{after.label} {value}"}
    if path == ("after", "label") and (plain or not zoned):
        where = {"type": "new"} | ({"after.camera": plain} if zoned else {})
        return {"where": where, "symbol": "{after.camera} {value}"}
    return _OF_A_PRESS
