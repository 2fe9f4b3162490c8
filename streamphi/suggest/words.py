"""What names and values usually mean. They decide where a short listen shows no behaviour."""

import re
from functools import lru_cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


COMMAND = _set("set get cmd cmnd command commands req request")
FILLER = _set(
    "state status value val data current str telemetry tele historian raw payload sensors "
    "readings metrics measurements"
)
STATE = _set("state status mode phase step stage")
EVENT = _set("event events activity template cluster symbol")
PRESS = _set("action button click press scene gesture")
PRESSES = _set("single double triple hold long short press pressed click release toggle")
ALARMS = _set("alarm alarms fault faults error errors alerts active")
SESSION = _set("session case trace order job user")
DEVICE = _set("machine device asset station sensor")
KEY = SESSION | DEVICE | _set("name tag")
CONTEXT = _set("recipe shift product sku batch operator")
LINE = _set("message msg line log text")
WATTS = _set("power apower")
MEASURE = WATTS | _set(
    "temperature temp humidity pressure co2 speed flow level vibration weight illuminance lux "
    "pm voc tvoc moisture rpm torque"
)
PRODUCTION = _set("good bad reject rejects scrap parts pieces produced processed defective")
PLACE = _set("occupancy motion presence pir contact door window opening")
DOOR = _set("contact door opening")
ENTRANCE = _set("front entrance entry main")
APPLIANCE = _set("washer washing dryer dishwasher")
SWITCH = _set("switch light lamp relay plug power output fan")
HOME = (PLACE - {"door", "contact"}) | _set("home house kitchen bedroom")
PLANT = _set("plant factory line machine plc cell running fault")
AVAILABILITY = _set("online offline connected disconnected")
FAULTS = _set(
    "aborting holding fault faulted error jam jammed fail failed failure estop trip tripped "
    "breakdown"
)
BAD_OUTCOMES = FAULTS | _set("escalated rejected declined denied timeout cancelled canceled")
ENDS = _set("end ended done closed finished completed logout cancelled canceled")

_HAZARDS = _set("smoke leak flood monoxide moisture sos")
_WARNERS = _set("gas fire alarm detector")
_SENSED = PLACE | SWITCH | MEASURE | _HAZARDS | _WARNERS | _set("state status fault error")
_QUALIFIERS = _set(
    "l left right center top bottom local water carbon soil garage safety sensor is detected"
)

COUNTER = "a counter"
HOUSEKEEPING = {
    "the device's own health": _set(
        "battery batt linkquality lqi rssi snr signal wifi uptime heap ram heartbeat watchdog "
        "ping debug tamper lwt availability available online connectivity"
    ),
    "a version, an address or a setting": _set(
        "version firmware fw update ip mac ssid hostname serial config settings calibration "
        "sensitivity password token secret setpoint threshold"
    ),
    COUNTER: _set("count counter total seq sequence energy"),
    "a time": _set("time timestamp ts seen"),
}

# The two values of a flag, the active one first.
_PAIRS = (
    "true/false on/off 1/0 open/closed open/close opened/closed yes/no detected/clear "
    "occupied/unoccupied occupied/vacant motion/clear active/inactive wet/dry"
)


@lru_cache(4096)
def words(name: str) -> frozenset[str]:
    """The words of a name, however they are joined.

    >>> sorted(words("StateCurrent")), sorted(words("wifi_RSSI2"))
    (['current', 'state'], ['rssi', 'wifi'])
    """
    return frozenset(w.lower() for w in re.findall(r"(?i:co2)|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))


def is_sensed(name: frozenset[str]) -> bool:
    """Whether a field's name is that of a thing sensed, and not of a setting for it.

    >>> [is_sensed(words(name)) for name in ("water_leak", "state_l1", "power_outage_memory")]
    [True, True, False]
    """
    return bool(name & _SENSED) and name <= _SENSED | _QUALIFIERS


def is_hazard(name: frozenset[str]) -> bool:
    """Whether a flag of this name warns of a danger.

    >>> [is_hazard(words(name)) for name in ("smoke", "gas", "gas_boiler", "flood_light")]
    [True, True, False, False]
    """
    warns = name & {"gas", "fire"} and (len(name) == 1 or len(name & _WARNERS) > 1)
    return bool(name & _HAZARDS or warns) and not name & SWITCH


def is_fault(symbol: str, faults: frozenset[str] = FAULTS) -> bool:
    """Whether a state or an event says that something went wrong.

    >>> is_fault("Motor_Fault"), is_fault("no error"), is_fault("FaultCleared")
    (True, False, False)
    """
    found = words(symbol)
    return bool(found & faults) and not found & {"no", "not", "cleared", "reset", "resolved"}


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
