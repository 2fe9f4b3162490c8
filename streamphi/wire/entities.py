"""A stream's entities in Home Assistant, and the one state that they all read.

Home Assistant's recorder keeps a row for every change, so figures are coarse, and attributes change
only with their alert. Templates name only slugs: symbols and keys are never more than their data.
"""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from streamphi.core.options import ModelSettings
from streamphi.core.values import Alert, Waits
from streamphi.stream.summary import LATEST_ALERTS, Summary, group
from streamphi.wire.scalars import digest, shortened

MAX_STATE = 255  # Characters. Home Assistant refuses a longer state.
_SLUG_LENGTH = 64  # Keeps ids short. A digest tells apart the names that were cut.
# An expected time is rounded up to the longest of these that is within a quarter of the wait.
_STEPS_SECONDS = (300, 900, 3600)
_ALERT_FIELDS = {"unusual": "unusual", "silence": "silent", "overdue": "overdue"}
# Kinds that have an entity where `alerts` lists them.
_LISTED_KINDS = {"reading": "Abnormal reading", "rate": "Unusual rate", "new_symbol": "New symbol"}
_LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

Json = dict[str, Any]


def entities(settings: ModelSettings, state_topic: str) -> dict[str, Json]:
    """By the field of the state that each shows."""
    percent = {"platform": "sensor", "unit_of_measurement": "%"}
    time = {"platform": "sensor", "device_class": "timestamp"}
    attributes = {"json_attributes_topic": state_topic}
    alert = {"platform": "binary_sensor", **attributes}
    problem = {**alert, "device_class": "problem"}
    found = {
        "next": {"platform": "sensor", "name": "Next"},
        "probability": {**percent, "name": "Next probability"},
        "unusual": {**problem, "name": "Unusual"},
        "silent": {**problem, "name": "Unusually silent"},
        "overdue": {**problem, "name": "Overdue"},
        "warming_up": {
            "platform": "binary_sensor",
            "name": "Warming up",
            "entity_category": "diagnostic",
        },
    }
    if settings.time != "none":
        found["expected"] = {**time, "name": "Next expected"}
    for kind in settings.alerts:
        if kind in _LISTED_KINDS:
            found[kind] = {**problem, "name": _LISTED_KINDS[kind]}
    if settings.judges_sessions:
        found["session"] = {**problem, "name": "Abnormal session"}
    if settings.mode == "control":
        found["action"] = {"platform": "sensor", "name": "Advised action"}
    for target in settings.targets:
        name = target.name
        found[f"target_{slug(name)}"] = {**percent, "name": name}
        if target.threshold or target.budget:
            found[f"alert_{slug(name)}"] = {**alert, "name": f"{name} alert"}
        if target.timed:
            found[f"expected_{slug(name)}"] = {**time, "name": f"{name} expected"}
    for pattern in settings.patterns:
        found[f"pattern_{slug(pattern.name)}"] = {**time, **attributes, "name": pattern.name}
    return {field: entity | templates(field, entity) for field, entity in found.items()}


def templates(field: str, entity: Json) -> Json:
    """An absent alert is off. Any other absent value is None, which is shown as unknown."""
    absent = "'OFF'" if entity["platform"] == "binary_sensor" else "None"
    found = {"value_template": f"{{{{ value_json.get('{field}', {absent}) }}}}"}
    if "json_attributes_topic" in entity:
        about = f"value_json.get('about', {{}}).get('{field}', {{}})"
        found["json_attributes_template"] = f"{{{{ {about} | tojson }}}}"
    return found


def state(summary: Summary) -> Json:
    """A field for each entity, and under `about` the attributes of those that have any."""
    prediction = summary.prediction
    likeliest = prediction.next
    fields: Json = {
        "next": _shortened(likeliest),
        "probability": _percent(
            None if likeliest is None else prediction.probabilities.get(likeliest)
        ),
        "warming_up": "ON" if prediction.warming_up else "OFF",
    }
    if prediction.action is not None:
        fields["action"] = _shortened(prediction.action)
    for name, probability in (prediction.targets or {}).items():
        fields[f"target_{slug(name)}"] = _percent(probability)
    if prediction.next_in:
        fields["expected"] = _expected(prediction.next_in, summary.expected())
    for name, waits in (prediction.targets_in or {}).items():
        fields[f"expected_{slug(name)}"] = _expected(waits, summary.expected(name))

    fields |= dict.fromkeys([*_ALERT_FIELDS.values(), *_LISTED_KINDS], "OFF")
    about = {}
    for kind, name, count in summary.standing:
        field = f"alert_{slug(name)}" if kind == "target" else _ALERT_FIELDS.get(kind, kind)
        fields[field] = "ON"
        if latest := [alert for alert in summary.latest if group(alert) == (kind, name)]:
            about[field] = _attributes(latest, count, summary)
    for name, matches in summary.matches.items():
        field = f"pattern_{slug(name)}"
        fields[field] = _date(matches.time)
        about[field] = {"count": matches.count, "key": _shortened(matches.key)}
    return fields | {"about": about}


def _attributes(alerts: list[Alert], count: int, summary: Summary) -> Json:
    """`since` outlasts restarts, so an automation can tell a new alert from one that it knows."""
    latest = alerts[0]
    about: Json = {"since": _date(latest.time)}
    if latest.kind == "unusual":
        expected = latest.expected or {}
        return about | {
            "symbol": _shortened(latest.symbol),
            "key": _shortened(latest.key),
            "expected": _shortened(max(expected, key=expected.__getitem__, default=None)),
            "surprise_bits": round(latest.surprise_bits or 0.0, 1),
        }
    if latest.kind == "session":
        verdict = {"signature": latest.signature, "message": _shortened(latest.message)}
        return about | verdict | {"key": _shortened(latest.key)}
    if latest.kind == "silence":
        return about | {
            "last_event": _date(summary.last_event_time),
            "last_symbol": _shortened(summary.prediction.symbol),
        }
    if latest.kind == "new_symbol":
        return about | {"symbols": _some(name for a in alerts for name in a.symbols or ())}
    if latest.kind == "rate":
        figures = {"count": latest.count, "usual": latest.usual}
        return about | figures | {"symbol": _shortened(latest.symbol)}
    if latest.kind == "reading":
        about["readings"] = _some(name for alert in alerts for name in alert.readings or ())
        about["message"] = _shortened(latest.message)
    about |= {"count": count, "keys": [_shortened(a.key) for a in alerts if a.key is not None]}
    if latest.kind == "overdue":
        about["symbols"] = [_shortened(a.symbol) for a in alerts if a.key is None]
    return about


def _some(names: Iterable[str]) -> list[str]:
    """The first few, each once."""
    return [shortened(name, MAX_STATE) for name in islice(dict.fromkeys(names), LATEST_ALERTS)]


def _expected(waits: Waits, times: Waits) -> str | None:
    wait, time = waits[1], times[1]
    if wait is None or time is None:
        return None
    step = max((s for s in _STEPS_SECONDS if 4 * s <= wait), default=_STEPS_SECONDS[0])
    return _date(math.ceil(time / step) * step)


def _date(time: float | None) -> str | None:
    if time is None or not 0 <= time <= _LAST_DATE:
        return None
    return datetime.fromtimestamp(time, UTC).isoformat()


def _percent(probability: float | None) -> int | None:
    return None if probability is None else round(100 * probability)


def slug(name: str) -> str:
    """A name in the letters that discovery ids allow. Different names stay different.

    >>> slug("house"), slug("plant/line 1")[:13]
    ('house', 'plant_line_1-')
    """
    plain = re.sub(r"[^a-zA-Z0-9_]", "_", name)[:_SLUG_LENGTH]
    return plain if plain == name else f"{plain}-{digest(name)}"


def _shortened(symbol: str | None) -> str | None:
    return symbol and shortened(symbol, MAX_STATE)
