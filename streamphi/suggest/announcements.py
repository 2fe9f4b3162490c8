"""The fields that a message describes. Many sensors send nothing in a short listen."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from streamphi.suggest import words as known
from streamphi.suggest.brands import (
    FRIGATE,
    SETTINGS,
    STATESTREAM,
    SWITCHED,
    Brand,
    is_discovery,
    tasmota_stat,
)
from streamphi.suggest.samples import Path, Source

_NAME = r"""\.(\w{1,200})|\[['"]([^'"]{1,200})['"]\]"""
_VALUE_TEMPLATE = re.compile(
    rf"\{{\{{\s*(?:value|value_json((?:{_NAME}){{1,5}}))\s*"
    r"(?:\|\s*(?:is_defined|default|float|int|round)(?:\([^()]*\))?\s*)*\}\}"
)
_TEXT = 200  # Characters of a value or a name.
_SETTING = "a setting or a diagnostic, as its device announces"


class Announced(NamedTuple):
    """What is known of a field before it is heard. With no `path`, it is of the whole topic."""

    source: Source
    path: Path | None
    example: str | None = None  # A value that it can have.
    active: str | None = None  # A flag's value for on.
    meaning: frozenset[str] = frozenset()  # The words of its class, such as smoke.
    number: bool = False
    skip: str = ""


def announced(topic: str, brand: Brand, document: Any) -> Iterator[Announced]:
    levels = topic.split("/")
    fields = document if isinstance(document, dict) else {}
    base = "/".join(levels[:-2])
    if is_discovery(levels):
        yield from _discovered(levels[1], fields)
    elif levels[-2:] == ["bridge", "devices"]:
        for device in _objects(document):
            definition, name = device.get("definition"), device.get("friendly_name")
            if isinstance(definition, dict) and isinstance(name, str):
                yield from _exposed(Source(f"{base}/{name}"), definition.get("exposes"))
    elif levels[-2:] == ["bridge", "groups"]:
        for group in _objects(document):
            source = Source(f"{base}/{group.get('friendly_name')}")
            yield Announced(source, None, skip="a group, whose members report for themselves")
    elif "tele" in levels[:2] and levels[2:] == ["STATE"]:
        for name, value in fields.items():
            if re.fullmatch(r"POWER\d*", name) and isinstance(value, str):
                yield Announced(Source(tasmota_stat(levels, name)), (), value[:_TEXT])
    elif levels[-1] == "device_class" and isinstance(document, str):
        source = Source("/".join([*levels[:-1], "state"]))
        yield Announced(source, (), meaning=known.words(document[:_TEXT]))
    elif brand.name == FRIGATE:
        yield Announced(Source(f"{levels[0]}/events"), ("after", "label"), "person")
    elif levels[-2:] == ["events", "rpc"] and _has_shelly_input(fields.get("params")):
        yield Announced(Source(topic, ("params", "events")), ("event",), "single_push")


def _has_shelly_input(params: Any) -> bool:
    return isinstance(params, dict) and any(name.startswith("input:") for name in params)


def discovery_prefix(topic: str, brand: Brand, document: Any, so_far: str | None) -> str | None:
    """Home Assistant's discovery prefix, once a message has shown that it is here."""
    levels = topic.split("/")
    fields = document if isinstance(document, dict) else {}
    if is_discovery(levels) and fields.keys() & {"stat_t", "state_topic", "cmps", "components"}:
        return levels[0] if levels[0] and so_far != "homeassistant" else so_far
    signs = topic == "homeassistant/status" or topic.startswith("tasmota/discovery/")
    if levels[-2:] == ["bridge", "info"] and isinstance(config := fields.get("config"), dict):
        wanted = config.get("homeassistant")
        signs = bool(wanted.get("enabled", True) if isinstance(wanted, dict) else wanted)
    if signs or brand.name == STATESTREAM:
        return so_far or "homeassistant"
    return so_far


def _exposed(source: Source, exposes: Any) -> Iterator[Announced]:
    """Zigbee2MQTT's `exposes`. Bit 2 of `access` says that a field can be set."""
    for whole in _objects(exposes):
        parts = [whole] if "property" in whole else _objects(whole.get("features"))
        for part in parts:
            path, access = (str(part.get("property"))[:_TEXT],), part.get("access")
            settable = isinstance(access, int) and access & 2
            switch = part.get("name", path[0]) == "state"
            if path == ("action",):
                yield Announced(source, path, "single")
            elif part.get("category") in ("config", "diagnostic") or (settable and not switch):
                yield Announced(source, path, skip=_SETTING)
            elif part.get("type") == "numeric":
                yield Announced(source, path, "0", number=True)
            elif part.get("type") == "binary" or path[0] in known.PLACE:
                active = _spelt(part.get("value_on", path != ("contact",)))
                yield Announced(source, path, active, active)


def _discovered(component: str, config: dict[str, Any]) -> Iterator[Announced]:
    """One entity's discovery, or a device's, whose components share its settings."""
    components = _setting(config, "components", "cmps")
    if not isinstance(components, dict):
        yield from _entity(component, config)
        return
    shared = {"~": config.get("~", "~"), "stat_t": _setting(config, "state_topic", "stat_t")}
    for entity in _objects([*components.values()]):
        yield from _entity(str(_setting(entity, "platform", "p")), shared | entity)


def _entity(component: str, entity: dict[str, Any]) -> Iterator[Announced]:
    topic = _setting(entity, "state_topic", "stat_t")
    if not isinstance(topic, str):
        return
    source = Source(topic.replace("~", str(entity.get("~", "~")), 1))
    template = _setting(entity, "value_template", "val_tpl") or "{{ value }}"
    match = _VALUE_TEMPLATE.fullmatch(str(template).strip()[: 10 * _TEXT])
    if not match:
        yield Announced(source, None)
        return
    path = tuple(plain or quoted for plain, quoted in re.findall(_NAME, match[1] or ""))
    meaning = known.words(str(_setting(entity, "device_class", "dev_cla") or "")[:_TEXT])
    category = _setting(entity, "entity_category", "ent_cat")
    if category in ("diagnostic", "config") or component in SETTINGS:
        yield Announced(source, path, skip=_SETTING)
    elif _setting(entity, "state_class", "stat_cla") in ("total", "total_increasing"):
        yield Announced(source, path, skip=known.COUNTER)
    elif component == "binary_sensor":
        active = _spelt(entity.get("payload_on", entity.get("pl_on", "ON")))
        yield Announced(source, path, active, active, meaning)
    elif component == "sensor" and _setting(entity, "unit_of_measurement", "unit_of_meas"):
        yield Announced(source, path, "0", meaning=meaning, number=True)
    elif component in SWITCHED:
        yield Announced(source, path, meaning=known.words("switch"))


def _setting(entity: dict[str, Any], name: str, short: str) -> Any:
    return entity.get(name, entity.get(short))


def _spelt(value: Any) -> str:
    return (str(value).lower() if isinstance(value, bool) else str(value)[:_TEXT]) or "ON"


def _objects(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
