"""What the topics of well-known home software mean, and the sensors that it announces."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from streamphi.suggest.words import COMMAND, FILLER, PLACE, SWITCH, words

Path = tuple[str, ...]

ZIGBEE_EXCLUDES = ("#/bridge/#", "#/set/#", "#/get/#", "#/availability")
_COMPONENTS = {"binary_sensor", "sensor", "switch", "light", "cover", "lock", "fan", "climate"}
_VALUE_TEMPLATE = re.compile(r"\{\{\s*value_json(?:\.(\w+)|\[['\"]([^'\"]+)['\"]\])\s*\}\}")


class Brand(NamedTuple):
    """`device` is a template for the device's name. `skip` is why the topic is of no use."""

    name: str = ""
    device: str = ""
    skip: str = ""
    switch: bool = False


class Announced(NamedTuple):
    """A field that exists, though it may not have been heard, with a value that it can have."""

    topic: str
    path: Path
    value: str
    diagnostic: bool = False


def brand_of(topic: str) -> Brand:
    levels = topic.split("/")
    root, last = levels[0], levels[-1]
    if any(level.startswith("$") for level in levels):
        return Brand(skip="the broker's or a device's own description")
    if any(level.lower() in COMMAND for level in levels):
        return Brand(skip="a command, whose result the device reports itself")
    if _is_discovery(levels) or topic.startswith("tasmota/discovery/"):
        return Brand(skip="discovery")
    if root.startswith("zigbee2mqtt") and len(levels) > 1:
        own = "bridge" in levels or last == "availability"
        return Brand("Zigbee2MQTT", "{topic[1:]}", "Zigbee2MQTT's own reports" if own else "")
    if root in ("stat", "tele") and len(levels) == 3:
        if root == "stat" and re.fullmatch(r"POWER\d*", last):
            return Brand("Tasmota", "{topic[1]} {topic[2]}", switch=True)
        repeats = "" if last == "SENSOR" else "Tasmota's own status, or a repeat of POWER"
        return Brand("Tasmota", "{topic[1]}", repeats)
    if root == "shellies":
        return Brand("Shelly", "{topic[1:]}", switch="relay" in levels)
    if levels[-2:] == ["events", "rpc"]:
        return Brand("Shelly", "{topic[:-2]}")
    if levels[-2:-1] == ["status"] and re.fullmatch(r"[a-z]+:\d+", last):
        return Brand("Shelly", "{topic[:-2]} {topic[-1]}", switch=bool(words(last) & SWITCH))
    if len(levels) == 4 and levels[1] in _COMPONENTS:
        statestream = root in ("ha", "hass") or "assistant" in root or "statestream" in root
        return Brand(
            "Home Assistant" if statestream else "ESPHome",
            "{topic[2]}" if statestream else "{topic[0]} {topic[2]}",
            "" if last == "state" else "an entity's attribute",
            switch=levels[1] in SWITCH,
        )
    return Brand()


def _is_discovery(levels: list[str]) -> bool:
    return levels[0] == "homeassistant" and levels[-1] == "config" and len(levels) in (4, 5)


def is_filler(level: str) -> bool:
    """Whether a level, such as `Status`, says nothing of whose message it is."""
    return bool(found := words(level)) and found <= FILLER and not level[-1].isdigit()


def announced(topic: str, document: Any) -> Iterator[Announced]:
    """Sensors that a message describes. Many send nothing in a short listen, and retain nothing."""
    levels = topic.split("/")
    if _is_discovery(levels) and isinstance(document, dict):
        yield from _discovered(levels[1], document)
    elif levels[1:] == ["bridge", "devices"]:
        for device in _objects(document):
            definition, name = device.get("definition"), device.get("friendly_name")
            for exposed in _objects(isinstance(definition, dict) and definition.get("exposes")):
                field = str(exposed.get("property"))
                if isinstance(name, str) and (field == "action" or field in PLACE):
                    value = "single" if field == "action" else "false"
                    yield Announced(f"{levels[0]}/{name}", (field,), value)
    elif levels[0] == "tele" and levels[2:] == ["STATE"] and isinstance(document, dict):
        for name, value in document.items():
            if re.fullmatch(r"POWER\d*", name) and isinstance(value, str):
                yield Announced(f"stat/{levels[1]}/{name}", (), value)


def _discovered(component: str, entity: dict[str, Any]) -> Iterator[Announced]:
    def setting(name: str, short: str, default: Any = None) -> Any:
        return entity.get(name, entity.get(short, default))

    topic, template = setting("state_topic", "stat_t"), setting("value_template", "val_tpl")
    match = _VALUE_TEMPLATE.fullmatch(template) if isinstance(template, str) else None
    if not isinstance(topic, str) or (template and not match):
        return
    topic = topic.replace("~", str(entity.get("~", "~")), 1)
    path = (match[1] or match[2],) if match else ()
    if setting("entity_category", "ent_cat") in ("diagnostic", "config"):
        yield Announced(topic, path, "", diagnostic=True)
    elif component == "binary_sensor":
        value = setting("payload_on", "pl_on", "ON")
        yield Announced(topic, path, str(value).lower() if isinstance(value, bool) else str(value))


def _objects(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
