"""The inputs of a plant or a service. A machine's states and numbers share its stream and key."""

from streamphi.suggest import words as known
from streamphi.suggest.brands import is_filler
from streamphi.suggest.findings import Finding
from streamphi.suggest.fleets import Seat
from streamphi.suggest.quoting import expression, levels, literal
from streamphi.suggest.roles import Role
from streamphi.suggest.samples import Table
from streamphi.suggest.steps import as_reading, as_symbol

_PACKML = (
    "Undefined Clearing Stopped Starting Idle Suspended Execute Stopping Aborting Aborted "
    "Holding Held Unholding Suspending Unsuspending Resetting Completing Completed"
)
PACKML_NAMES = {str(code): name for code, name in enumerate(_PACKML.split())}


def work_input(finding: Finding, seat: Seat, has_numbers: bool) -> Table:
    """All but the filters. A key that `has_numbers` needs no other sign of life."""
    column = finding.column
    if finding.role in (Role.NUMBER, Role.COUNTER):
        settings = as_reading(finding, _reading_name(finding, seat.depth))
    else:
        settings = as_symbol(finding)
        if {"state", "current"} <= column.name and column.distinct <= PACKML_NAMES.keys():
            settings["map"] = PACKML_NAMES
        if prefix := _prefix(finding):
            settings["symbol"] = f"{prefix} {{value}}"
        polled = finding.role is not Role.PRESS and column.on_a_timer and column.repeats > 0.5
        if polled and not has_numbers and finding.role is not Role.LINE:
            settings["alive"] = True
    settings["stream"] = seat.stream
    if seat.key:
        settings["key"] = seat.key
    if finding.time:
        settings["time"] = expression(finding.time)
    return settings


def _reading_name(finding: Finding, depth: int) -> str:
    below = finding.levels[depth:]
    if finding.source.metric:
        return "{metric}"
    if finding.unnamed:
        return levels(depth, 0) if below else "value"
    name = literal(".".join(finding.path)) or "value"
    return name if all(map(is_filler, below)) else f"{levels(depth, 0)}.{name}"


def _prefix(finding: Finding) -> str:
    """What comes before the value in a symbol, so that mode 2 is not state 2."""
    name = finding.column.name
    if finding.source.metric:
        return "" if name & {"state", "status"} else literal(finding.source.metric)
    if finding.role is Role.ALARMS:
        return "alarm"
    if name & (known.EVENT | {"state", "status"}) or finding.sessions or finding.role is Role.LINE:
        return ""
    return "{topic[-1]}" if finding.unnamed else literal(finding.path[-1])
