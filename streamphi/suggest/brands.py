"""What the topics of well-known home software mean."""

import re
from collections.abc import Container
from typing import NamedTuple

from streamphi.suggest.words import COMMAND, FILLER, SWITCH, words

ZIGBEE2MQTT, TASMOTA, SHELLY, FRIGATE = "Zigbee2MQTT", "Tasmota", "Shelly", "Frigate"
ESPHOME, STATESTREAM = "ESPHome", "Home Assistant"

# Home Assistant's domains, by what an entity's state is.
SWITCHED = words("switch light cover lock fan climate valve siren humidifier vacuum person") | {
    *("input_boolean", "device_tracker", "media_player", "alarm_control_panel", "water_heater")
}
PRESSED = {"event", "button", "input_button"}  # The state is the time of the last press.
SETTINGS = {"number", "select", "text", "update"}
_OF_ESPHOME = {"binary_sensor", "sensor", "switch", "light", "cover", "lock", "fan", "climate"}
_READ_DOMAINS = _OF_ESPHOME | SWITCHED | PRESSED
_TASMOTA_PREFIXES = ("stat", "tele")  # Before the device's name, or after it.
_SHELLY_DETAILS = re.compile(r"announce|info|longpush|ext_temperature_f|(over)?temperature(_\w+)?")


class Brand(NamedTuple):
    """`device` is a template for the name of what reports. `skip` is why the topic is of no use.

    `base` is the topic under which a Zigbee2MQTT publishes.
    """

    name: str = ""
    device: str = ""
    skip: str = ""
    switch: bool = False
    base: str = ""


def brand_of(topic: str, bases: Container[tuple[str, str]] = ()) -> Brand:
    """`bases` are what `base_shown` has found."""
    levels = topic.split("/")
    root, last = levels[0], levels[-1]
    if any(level.startswith("$") for level in levels):
        return Brand(skip="the broker's or a device's own description")
    if any(level.lower() in COMMAND for level in levels):
        return Brand(skip="a command, whose result the device reports itself")
    if is_discovery(levels) or topic.startswith("tasmota/discovery/"):
        return Brand(skip="discovery")
    for depth, level in enumerate(levels[:-1], 1):
        base = "/".join(levels[:depth])
        if level.startswith("zigbee2mqtt") or (ZIGBEE2MQTT, base) in bases:
            own = "bridge" in levels or last == "availability"
            skip = "Zigbee2MQTT's own reports" if own else ""
            return Brand(ZIGBEE2MQTT, f"{{topic[{depth}:]}}", skip, base=base)
    if (root.startswith("frigate") or (FRIGATE, root) in bases) and len(levels) > 1:
        repeats = "" if levels[1:] == ["events"] else "Frigate's settings, or repeats of its events"
        return Brand(FRIGATE, "{after.camera}", repeats)
    if len(levels) == 3 and root in _TASMOTA_PREFIXES:
        return _tasmota("{topic[1]}", root, last)
    if len(levels) == 3 and levels[1] in _TASMOTA_PREFIXES and last.isupper():
        return _tasmota("{topic[0]}", levels[1], last)
    if levels[-2:] == ["events", "rpc"]:
        return Brand(SHELLY, "{topic[:-2]}")
    if levels[-2:-1] == ["status"] and re.fullmatch(r"[a-z0-9]+:\d+", last):
        return Brand(SHELLY, "{topic[:-2]} {topic[-1]}", switch=bool(words(last) & SWITCH))
    if root == "shellies" and len(levels) > 1:
        detail = _SHELLY_DETAILS.fullmatch(levels[min(2, len(levels) - 1)])
        skip = "a Shelly's own status, or a repeat of a press" if detail else ""
        return Brand(SHELLY, "{topic[1:]}", skip, switch="relay" in levels)
    return _entity(levels, (STATESTREAM, root) in bases) if len(levels) == 4 else Brand()


def base_shown(topic: str, document: object) -> tuple[str, str] | None:
    """A brand and its base topic, if this message shows them. Users often choose their own base.

    >>> base_shown("z2m/lamp", {"linkquality": 80}), base_shown("my/light/hall/last_changed", "")
    (('Zigbee2MQTT', 'z2m'), ('Home Assistant', 'my'))
    """
    match topic.split("/"), document:
        case [*base, "bridge", "devices"], list() if base:
            return ZIGBEE2MQTT, "/".join(base)
        case [root, _], {"linkquality": _}:
            return ZIGBEE2MQTT, root
        case [root, "events"], {"after": {"entered_zones": _}}:
            return FRIGATE, root
        case [root, domain, _, "last_changed" | "friendly_name"], _ if domain in _READ_DOMAINS:
            return STATESTREAM, root
        case [root, "input_boolean" | "device_tracker", _, "state"], _:
            return STATESTREAM, root
    return None


def tasmota_stat(levels: list[str], last: str) -> str:
    """The `stat` topic with this last level, of the device that has the `tele` topic."""
    return f"stat/{levels[1]}/{last}" if levels[0] == "tele" else f"{levels[0]}/stat/{last}"


def _tasmota(device: str, prefix: str, last: str) -> Brand:
    if prefix == "stat" and re.fullmatch(r"POWER\d*|(BUTTON|SWITCH)\d+T?", last):
        return Brand(TASMOTA, f"{device} {{topic[2]}}", switch=last.startswith("POWER"))
    useful = last == "RESULT" or (prefix == "tele" and last in ("SENSOR", "STATE"))
    return Brand(TASMOTA, device, "" if useful else "Tasmota's own status")


def _entity(levels: list[str], is_statestream: bool) -> Brand:
    """Home Assistant's statestream and ESPHome both publish on prefix/domain/name/state."""
    root, domain, _, last = levels
    skip = "" if last == "state" else "an entity's attribute"
    if is_statestream or root in ("ha", "hass") or "assistant" in root or "statestream" in root:
        if domain in _READ_DOMAINS:
            return Brand(STATESTREAM, "{topic[2]}", skip, switch=domain in SWITCHED)
        return Brand(STATESTREAM, skip="an entity that is a setting, or Home Assistant's own")
    if domain in _OF_ESPHOME:
        return Brand(ESPHOME, "{topic[0]} {topic[2]}", skip, switch=domain in SWITCHED)
    if domain in SETTINGS and last == "state":
        return Brand(ESPHOME, skip="a version, an address or a setting")
    return Brand()


def is_discovery(levels: list[str]) -> bool:
    """Whether a topic is prefix/component/[node/]object/config, under any prefix."""
    if levels[-1] != "config" or len(levels) not in (4, 5):
        return False
    return levels[0] == "homeassistant" or levels[1] in _OF_ESPHOME


def is_filler(level: str) -> bool:
    """Whether a level, such as `Status`, says nothing of whose message it is."""
    return bool(found := words(level)) and found <= FILLER and not level[-1].isdigit()
