"""The settings of each stream: its alerts, its targets and how its sessions end."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from streamphi.suggest import homes
from streamphi.suggest import words as known
from streamphi.suggest.findings import Finding
from streamphi.suggest.quoting import duration, filled
from streamphi.suggest.roles import Role
from streamphi.suggest.samples import Table
from streamphi.suggest.sessions import session_settings
from streamphi.suggest.workplaces import PACKML_NAMES

Fed = list[tuple[Finding, Table]]  # What feeds a stream: fields, each with its input's settings.

_USUAL_READINGS = 32  # Half of the default `max_readings`, so that there is room for new devices.
_REPORTS_AHEAD = 10  # A warning of a fault looks at least so many of a machine's reports ahead.
_MOST_SYMBOLS = 40  # Of a target.


@dataclass
class Stream:
    """`targets` and `patterns` each have a comment and a table."""

    about: str = ""
    settings: Table = field(default_factory=dict)
    targets: list[tuple[str, Table]] = field(default_factory=list)
    patterns: list[tuple[str, Table]] = field(default_factory=list)


def stream_for(name: str, fed: Fed) -> Stream:
    stream = _of_a_home(name, fed) if fed[0][0].at_home else _of_a_workplace(fed)
    readings = {
        finding.source.metric or filled(reading, finding.source.topic)
        for finding, settings in fed
        for reading in settings.get("readings", ())
    }
    if len(readings) > _USUAL_READINGS:
        stream.settings["max_readings"] = min(2 * len(readings), 1000)
    return stream


def _of_a_home(name: str, fed: Fed) -> Stream:
    if name == homes.SAFETY:
        about = "Each alarm raises an alert. This adds to a detector's siren, and can't replace it."
        return Stream(
            "", {"alerts": ["pattern"]}, patterns=[(about, {"name": "alarm", "steps": ["*"]})]
        )
    if name == homes.DEVICES:
        about = "A switch that is not used for a while is no news."
        return Stream(about, {"alerts": ["unusual", "target", "pattern"]})
    if name == homes.READINGS:
        about = "Each device is a key. A steady reading may be sent seldom, so silence is no news."
        return Stream(about, {"alerts": ["reading", "target"], "reading_horizons": ["1h"]})
    if name == homes.HEARTBEATS:
        about = "Names a device that has stopped reporting, and tells when all have."
        return Stream(about, {"alerts": ["overdue", "silence"], "false_alarm_interval": "30d"})
    if name == homes.APPLIANCES:
        done = {"name": "done_soon", "symbols": ["off"], "within": "15m"}
        return Stream("", {"alerts": ["target"]}, [("Will it be done in a quarter hour?", done)])
    return Stream(targets=_door_target([pair for pair in fed if pair[0].at_home]))


def _door_target(fed: Fed) -> list[tuple[str, Table]]:
    """For the door that is named as the entrance or, failing that, is used most."""
    doors = []
    for finding, settings in fed:
        symbol = filled(settings["symbol"], finding.source.topic) if finding.is_sensor else None
        names = known.words(symbol or "") | finding.column.name
        if symbol and finding.column.name & known.DOOR and "window" not in names:
            rank = bool(names & known.ENTRANCE), "door" in names, len(finding.column.changes)
            doors.append((rank, symbol))
    if not doors:
        return []
    target = {"name": "door_soon", "symbols": [max(doors)[1]], "within": "10m", "onset": "10m"}
    return [("Will this door open soon? For an alert to switch by, add budget = 0.05.", target)]


def _of_a_workplace(fed: Fed) -> Stream:
    stream = Stream()
    if any("time" in settings for _, settings in fed):
        stream.settings["time"] = "event"
    if sessions := [finding for finding, _ in fed if finding.sessions]:
        stream.settings |= session_settings(sessions)
    faults = sorted({symbol for finding, settings in fed for symbol in _faults(finding, settings)})
    target: Table = {"symbols": faults[:_MOST_SYMBOLS]}
    if faults and "end_symbols" in stream.settings:
        about = "Will the session go wrong before it ends? It warns at one step in ten at most."
        target = {"name": "goes_wrong"} | target | {"within": "end", "budget": 0.1}
        stream.targets.append((about, target))
    elif faults:
        within = duration(_REPORTS_AHEAD * _report_gap(fed))
        target = {"name": "fault_soon"} | target | {"within": within, "onset": within}
        about = "Is a fault likely soon? It warns for at most 5% of the time."
        stream.targets.append((about, target | {"budget": 0.05}))
    return stream


def _faults(finding: Finding, settings: Table) -> set[str]:
    """The symbols of this field that say that something went wrong."""
    values, packml = finding.column.distinct, {*PACKML_NAMES.values()}
    if "map" in settings or ("Execute" in values and values <= packml):
        values = packml  # Its faults are known, though none may have been heard.
    if finding.role is Role.FLAG and known.is_fault(" ".join(finding.column.name)):
        values = {finding.active} if finding.active else set()
    elif finding.role in (Role.STATE, Role.PRESS):
        kinds = known.BAD_OUTCOMES if finding.sessions else known.FAULTS
        values = {value for value in values if known.is_fault(value, kinds)}
    else:
        return set()
    symbol = settings.get("symbol", "{value}")
    return {text for value in values if (text := filled(symbol, finding.source.topic, value))}


def _report_gap(fed: Fed) -> float:
    """The usual seconds between one machine's readings, or 0 if it has none."""
    gaps = []
    for finding, settings in fed:
        if "readings" not in settings:
            continue
        keys = finding.sample.columns[finding.key] if finding.key else {}
        arrivals = defaultdict(list)
        for row in finding.column.rows:
            if (time := finding.column.times[row]) is not None:
                arrivals[keys.get(row)].append(time)
        gaps += [b - a for times in arrivals.values() for a, b in pairwise(times)]
    return median(gaps) if gaps else 0.0
