"""Alerts in words: what happened, and what was expected."""

from collections.abc import Callable, Iterable

from streamphi.core.values import Alert
from streamphi.reports.forecasts import for_key, with_chance
from streamphi.reports.layout import (
    Content,
    Part,
    code,
    item,
    joined,
    name,
    part,
    prose,
    small,
    span,
    strong,
    symbol,
)
from streamphi.reports.wording import duration, heaviest, percent
from streamphi.stream.recent_alerts import is_new_normal

KINDS = {
    "target": "Warning",
    "session": "Abnormal session",
    "unusual": "Unusual event",
    "overdue": "Overdue",
    "silence": "Unusual silence",
    "pattern": "Pattern matched",
    "reading": "Abnormal reading",
    "rate": "Unusual rate",
    "new_symbol": "New symbols",
    "new_normal": "New normal",
}
_SECOND_EXPECTED = 0.1  # The chance from which a second expected symbol is named.


def goes_with_new_normal(alert: Alert) -> bool:
    """Whether this is the clearing before or after a `new_normal` alert, and so says no more."""
    return is_new_normal(alert) or (alert.kind == "new_normal" and alert.state == "cleared")


def alert_sentence(alert: Alert) -> Part:
    """An alert's kind, its key and its cause."""
    kind = strong(KINDS[alert.kind], alert.state == "cleared" and " cleared")
    cause = span(_cause(alert))
    return span(kind, for_key(alert.key), bool(cause.content) and [": ", cause])


def signature_of(alert: Alert) -> Content:
    """What to add to a line in a terminal, so that the kind of session can be labelled."""
    return alert.signature and span(" (signature ", name(alert.signature), ")")


def alert_line(alert: Alert) -> Part:
    """The line that `watch` prints."""
    outcome = alert.came_true is not None and (
        "; it came true" if alert.came_true else "; it did not come true"
    )
    return span(alert_sentence(alert), signature_of(alert), outcome, tone=alert.state)


def alert_list(
    alerts: Iterable[Alert], when: Callable[[float], Content], more: Callable[[Alert], Content]
) -> Part:
    """Each alert above its small print. `when` words a time, and `more` adds to the small print."""

    def listed(alert: Alert) -> Part:
        told = alert_sentence(alert), small(joined(" · ", [*alert_facts(alert, when), more(alert)]))
        identity = f"{alert.stream} {alert.seq} {alert.kind} {alert.key} {alert.target}"
        return item(told, tone=f"alert {alert.state}", id=identity)

    return part("list", map(listed, alerts), tone="alerts")


def alert_facts(alert: Alert, when: Callable[[float], Content]) -> list[Content]:
    """An alert's small print. `when` words a time."""
    return [
        alert.time is not None and when(alert.time),
        f"event {alert.seq:,}",
        alert.id is not None and ["id ", name(str(alert.id))],
        alert.signature and ["signature ", code(alert.signature)],
    ]


def _cause(alert: Alert) -> Content:
    if alert.message:
        return prose(alert.message)
    waited = None if alert.silent_seconds is None else duration(alert.silent_seconds)
    seen = None if alert.symbol is None else symbol(alert.symbol)
    match alert.kind:
        case "target":
            verb = "reached" if alert.state == "raised" else "is"
            chance = alert.probability is not None and f" {verb} {percent(alert.probability)}"
            return ["the chance of " * bool(chance), name(alert.target), chance]
        case "pattern":
            return name(alert.pattern)
        case "session" | "new_normal" | "reading" | "rate" | "new_symbol":
            return seen
        case "silence":
            return waited and f"no event for {waited}"
        case "overdue":
            awaited = seen if seen and alert.key is None else "the next event"
            return [awaited, f" had not come for {waited}"] if waited else seen
    ranked = enumerate(heaviest(alert.expected or {})[:2])
    expected = [with_chance(*each) for n, each in ranked if not n or each[1] >= _SECOND_EXPECTED]
    return [seen, bool(expected) and [" where ", joined(" or ", expected), " was expected"]]
