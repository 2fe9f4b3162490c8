"""What names and values usually mean. They decide where a short listen shows no behaviour."""

import re
from functools import lru_cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


COMMAND = _set("set get cmd cmnd command commands req request")
FILLER = _set("state status value val data current str telemetry tele historian raw payload")
STATE = _set("state status mode phase step stage")
EVENT = _set("event events activity template cluster")
PRESS = _set("action button click press scene gesture")
PRESSES = _set("single double triple hold long short press pressed click release toggle")
ALARMS = _set("alarm alarms fault faults error errors alerts active")
SESSION = _set("session case trace order job user")
KEY = SESSION | _set("machine device asset station sensor name tag")
CONTEXT = _set("recipe shift product sku batch operator")
LINE = _set("message msg line log text")
MEASURE = _set("temperature temp humidity pressure power co2 speed flow level vibration weight")
PLACE = _set("occupancy motion presence pir contact door window opening")
SWITCH = _set("switch light lamp relay plug power output fan")
HOME = (PLACE - {"door", "contact"}) | _set("home house kitchen bedroom")
PLANT = _set("plant factory line machine plc cell running fault")
FAULTS = _set("aborting holding fault faulted error jam jammed failed estop")
AVAILABILITY = _set("online offline connected disconnected")

HOUSEKEEPING = {
    "the device's own health": _set(
        "battery batt linkquality lqi rssi snr signal wifi uptime heap ram heartbeat watchdog "
        "ping debug tamper lwt availability available online"
    ),
    "a version, an address or a setting": _set(
        "version firmware fw update ip mac ssid hostname serial config settings calibration "
        "sensitivity password token secret"
    ),
    "a counter": _set("count counter total seq sequence energy"),
    "a time": _set("time timestamp ts seen"),
}

# The two values of a flag, the active one first.
_PAIRS = (
    "true/false on/off 1/0 open/closed open/close opened/closed yes/no detected/clear "
    "occupied/unoccupied occupied/vacant motion/clear active/inactive"
)


@lru_cache(4096)
def words(name: str) -> frozenset[str]:
    """The words of a name, however they are joined.

    >>> sorted(words("StateCurrent")), sorted(words("wifi_RSSI2"))
    (['current', 'state'], ['rssi', 'wifi'])
    """
    return frozenset(w.lower() for w in re.findall(r"(?i:co2)|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))


def active_value(values: set[str]) -> str | None:
    """The active value of a flag that has shown these, or None if it is no flag.

    >>> active_value({"OFF"}), active_value({"closed", "open"}), active_value({"on", "dim"})
    ('ON', 'open', None)
    """
    spelt = {value.lower(): value for value in sorted(values)}
    for active, resting in (pair.split("/") for pair in _PAIRS.split()):
        if spelt and spelt.keys() <= {active, resting}:
            other = spelt.get(resting, "")
            alike = active.upper() if other.isupper() else active.title()
            return spelt.get(active, active if other.islower() else alike)
    return None
