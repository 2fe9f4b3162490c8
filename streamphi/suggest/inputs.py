"""The settings of the input that reads one finding: its steps, stream, symbol and key."""

from typing import Any

from streamphi.suggest import words as known
from streamphi.suggest.brands import is_filler
from streamphi.suggest.findings import Finding
from streamphi.suggest.quoting import expression, literal
from streamphi.suggest.roles import Role

Table = dict[str, Any]

_PACKML = (
    "Undefined Clearing Stopped Starting Idle Suspended Execute Stopping Aborting Aborted "
    "Holding Held Unholding Suspending Unsuspending Resetting Completing Completed"
)
PACKML_NAMES = {str(code): name for code, name in enumerate(_PACKML.split())}


def input_settings(finding: Finding, at_home: bool, one_root: bool) -> Table:
    """All but the filters. With `one_root`, names omit the first level, which all topics share."""
    if finding.source.metric:
        naming = _sparkplug(finding)
    elif finding.role is Role.NUMBER:
        naming = _number(finding)
    else:
        naming = _in_a_home(finding, one_root) if at_home else _at_work(finding)
    return _reading(finding) | naming


def _reading(finding: Finding) -> Table:
    settings: Table = {}
    if finding.source.each is not None:
        settings["each"] = expression(finding.source.each)
    if finding.source.metric:
        settings |= {"format": "sparkplug", "where": {"metric": finding.source.metric}}
    elif finding.path:
        settings["field"] = expression(finding.path)
    if finding.role is Role.ALARMS:
        settings["newly_raised"] = True
    elif finding.role is Role.LINE:
        settings["mask"] = True
    elif finding.role is not Role.PRESS:
        settings["changes_only"] = True
    return settings


def _number(finding: Finding) -> Table:
    """Each reading has a stream, and so ranges, of its own."""
    parts = ["readings", "{topic}"]
    if finding.key and not finding.sessions:
        parts.append(f"{{{expression(finding.key)}}}")
    return {"bins": "auto", "stream": "/".join(parts + [literal(name) for name in finding.path])}


def _sparkplug(finding: Finding) -> Table:
    """A node's devices share a model, and each has its own history."""
    metric, of_a_device = literal(finding.source.metric), finding.levels[2] == "DDATA"
    if finding.role is Role.NUMBER:
        sender = "{group}/{node}/{device}" if of_a_device else "{group}/{node}"
        return {"bins": "auto", "stream": f"readings/{sender}/{metric}"}
    settings = _code_names(finding) | {"stream": "{group}/{node}"}
    if of_a_device:
        settings["key"] = "device"
    if not finding.column.name & {"state", "status"}:
        settings["symbol"] = f"{metric} {{value}}"
    return settings


def _code_names(finding: Finding) -> Table:
    column = finding.column
    packml = {"state", "current"} <= column.name and column.distinct <= PACKML_NAMES.keys()
    return {"map": PACKML_NAMES} if packml else {}


def _in_a_home(finding: Finding, one_root: bool) -> Table:
    """What people set off goes to the stream `house`, and switches and states to `devices`."""
    levels, column, brand = finding.levels, finding.column, finding.brand
    start = "1" if one_root and len(levels) > 2 - bool(finding.path) else ""
    stop = "-1" if len(levels) > 1 + bool(start) and is_filler(levels[-1]) else ""
    device = brand.device or f"{{topic[{start}:{stop}]}}".replace("[:]", "")
    if finding.key:
        device += f" {{{expression(finding.key)}}}"
    detail = [name for name in finding.path if name != "params" and not is_filler(name)]
    named = " ".join([device, *map(literal, detail)])
    if finding.role is Role.PRESS:
        triggered = known.active_value(column.distinct) and column.name & known.PLACE
        return {"stream": "house", "symbol": device if triggered else f"{device} {{value}}"}
    active = known.active_value(column.distinct) if finding.role is Role.FLAG else None
    switch = brand.switch or column.name & known.SWITCH or (brand.name and "state" in finding.path)
    if not active or (switch and not column.name & known.PLACE):
        return {"stream": "devices", "symbol": f"{named} {{value}}"}
    if finding.path[-1:] == ("contact",) and active == "true":
        active = "false"  # The contact is broken when the door is open.
    return {
        "only": [active],
        "stream": "house",
        "symbol": device if column.name & known.PLACE else named,
    }


def _owner(finding: Finding) -> int:
    """How many of the topic's levels say whose message it is. The others name the reading."""
    levels = finding.levels
    count = len(levels)
    reading = known.words(levels[-1]) <= known.EVENT | known.ALARMS | known.LINE - {"line"}
    if count > 1 and (finding.unnamed or (reading and levels[-1].isalpha())):
        count -= 1
    while count > 1 and is_filler(levels[count - 1]):
        count -= 1
    return count


def _stream_levels(finding: Finding) -> int:
    owner = _owner(finding)
    return owner if finding.key or owner == 1 or finding.role is Role.LINE else owner - 1


def stream_filter(finding: Finding) -> str:
    """What matches the stream of a machine or service, and those beside it."""
    if finding.source.metric:
        return f"{finding.levels[1]}/+"
    return "/".join([finding.levels[0], *["+"] * (_stream_levels(finding) - 1)])


def _at_work(finding: Finding) -> Table:
    """Machines side by side share a model, and each has its own history."""
    column, count = finding.column, _stream_levels(finding)
    settings = _code_names(finding)
    settings["stream"] = f"{{topic[:{count}]}}"
    if finding.key:
        settings["key"] = expression(finding.key)
    elif count < _owner(finding):
        settings["key"] = f"{{topic[{count}]}}"
    main = column.name & (known.EVENT | {"state", "status"}) or finding.sessions
    if finding.role is Role.ALARMS:
        settings["symbol"] = "alarm {value}"
    elif not main and finding.role is not Role.LINE:  # So that mode 2 is not state 2.
        name = "{topic[-1]}" if finding.unnamed else literal(finding.path[-1])
        settings["symbol"] = f"{name} {{value}}"
    if finding.time:
        settings["time"] = expression(finding.time)
    return settings
