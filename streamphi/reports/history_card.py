"""The history of alerts in words: as the page's card with its buttons, and as a table."""

from collections.abc import Iterator

from streamphi.reports.alerts import KINDS, alert_facts, alert_sentence, signature_of
from streamphi.reports.forecasts import for_key
from streamphi.reports.layout import (
    Content,
    Part,
    button,
    code,
    group,
    item,
    joined,
    link,
    name,
    note,
    part,
    prose,
    sentence,
    small,
    span,
    symbol,
    table,
)
from streamphi.reports.wording import ago, duration
from streamphi.stream.entries import Filed, Page


def history_card(
    page: Page,
    kinds: list[str],
    stream: str | None,
    key: str | None,
    kind: str | None,
    now: float,
    *,
    may_change: bool,
) -> dict[str, object]:
    """A page of the alerts of a stream, key and kind, where None is any, and the kinds to offer."""

    def when(time: float) -> Content:
        return [part("clock", data=time), f", {ago(time, now)}"]

    def onward(alert: Filed) -> Content:
        if stream is None:
            return link(alert.stream or "", alert.key, "in ", name(alert.stream))
        return key is None and alert.key is not None and link(stream, alert.key, "show this key")

    def row(alert: Filed) -> Part:
        steps = [symbol(each, tone="step") for each in alert.trail or ()]
        return item(
            alert_sentence(alert),
            [span(word, tone="badge" + " hot" * (word == "stands")) for word in _states(alert)],
            small(joined(" · ", [*alert_facts(alert, when), onward(alert)])),
            bool(steps) and small("Its last events by then: ", joined(" ", steps), tone="trail"),
            alert.note and sentence("Note: ", prose(alert.note), tone="remark"),
            may_change and group(_buttons(alert), tone="buttons"),
            tone="alert raised" if alert.standing else "alert cleared",
            id=f"{alert.stream} {alert.alert_id}",
        )

    listed = part("list", map(row, page.alerts), tone="alerts")
    return {
        "kinds": [(each, KINDS[each]) for each in KINDS if each in kinds or each == kind],
        "list": listed if page.alerts else note("None", for_key(key), " in the history."),
        "count": len(page.alerts),
        "more": page.more,
        "may_change": may_change,
    }


def history_table(page: Page) -> Iterator[Part]:
    """What the `alerts` command prints."""

    def row(alert: Filed) -> list[Content]:
        noted: Content = alert.note and ["note: ", name(alert.note)]
        told = alert_sentence(alert), signature_of(alert)
        state = joined(", ", [*_states(alert), noted])
        return [part("clock", data=alert.time), code(alert.alert_id), told, state]

    if page.alerts:
        yield table(("time", "alert_id", "alert", "state"), map(row, page.alerts), numbers=())
    else:
        yield sentence("The history has no such alert.")
    if page.more:
        yield note("There are older ones. For those, add --before '", name(page.more), "'")


def _states(alert: Filed) -> Iterator[str]:
    if alert.standing:
        yield "stands"
    elif alert.cleared_time is not None and alert.kind != "new_normal":  # That mends nothing.
        lasted = round(alert.cleared_time - (alert.time or 0.0))
        yield f"cleared after {duration(lasted)}" if lasted > 0 else "cleared"
    if alert.came_true is not None:
        yield "came true" if alert.came_true else "did not come true"
    if alert.acknowledged:
        yield "acknowledged"
    if alert.muted:
        yield "muted"
    if alert.label:
        yield f"labelled {alert.label}"


def _buttons(alert: Filed) -> Iterator[Part]:
    stream, signature = alert.stream, alert.signature
    words = "Add a note" if alert.acknowledged else "Acknowledge"
    yield button(words, "acknowledge", {"stream": stream, "alert_id": alert.alert_id})
    scopes: list[tuple[str, dict[str, str]]] = [
        (f"{KINDS[alert.kind]}, in the whole stream", {"kind": alert.kind})
    ]
    if alert.key is not None:
        mine: dict[str, str] = {"kind": alert.kind, "key": alert.key}
        scopes.insert(0, (f"{KINDS[alert.kind]}, for this key", mine))
        scopes.append(("Any alert for this key", {"key": alert.key}))
    yield button("Mute", "mute", {"stream": stream}, scopes)
    if signature and alert.label:
        yield button("Remove the label", "unlabel", {"stream": stream, "signature": signature})
    elif signature:
        for verdict in ("normal", "abnormal"):
            fields = {"stream": stream, "signature": signature, "as": verdict}
            yield button(f"Label {verdict}", "label", fields)
