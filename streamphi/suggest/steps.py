"""The settings that take one field's value from a message, wherever its events then go."""

from streamphi.suggest.findings import Finding
from streamphi.suggest.quoting import expression
from streamphi.suggest.roles import Role
from streamphi.suggest.samples import Table


def _parts(finding: Finding) -> Table:
    if finding.source.metric:
        return {"format": "sparkplug", "where": {"metric": [finding.source.metric]}}
    return {} if finding.source.each is None else {"each": expression(finding.source.each)}


def as_symbol(finding: Finding) -> Table:
    settings = _parts(finding)
    if finding.path and not finding.source.metric:
        settings["field"] = expression(finding.path)
    if finding.role is Role.ALARMS:
        settings["newly_raised"] = True
    elif finding.role is Role.LINE:
        settings["mask"] = True
    elif finding.role is not Role.PRESS:
        settings["changes_only"] = True
    return settings


def as_reading(finding: Finding, name: str) -> Table:
    """`name` is a template."""
    settings = _parts(finding) | {"readings": {name: expression(finding.path)}}
    return settings | ({"counter": True} if finding.role is Role.COUNTER else {})
