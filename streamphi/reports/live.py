"""The cards of the daemon's page for one stream, and its list of alerts."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from streamphi.core.ranked import OVERDUE, SURPRISE, RankedKeys
from streamphi.core.values import Alert, Prediction
from streamphi.reports import forecasts, keys, plots
from streamphi.reports.alerts import alert_list, alert_sentence, kind_of
from streamphi.reports.documents import Detail
from streamphi.reports.layout import (
    Content,
    Part,
    group,
    item,
    link,
    name,
    note,
    part,
    sentence,
    small,
    span,
    strong,
    symbol,
)
from streamphi.reports.scores import scores
from streamphi.reports.targets import target_panel
from streamphi.reports.wording import ago, counted, duration, pace, percent
from streamphi.stream.history import Seen
from streamphi.stream.recent_alerts import is_new_normal

_BANNERS = 3  # Standing alerts that are in view. The others are folded away.
_LISTED_ALERTS = 100
_SURPRISES = ("expected", "plausible", "unlikely", "surprising")


class StreamCards(Struct, kw_only=True):
    """The content of each of the page's `cards`, and what decides which others it asks for."""

    cards: dict[str, list[str | Part]]
    orders: list[tuple[str, str]]  # What the keys can be ranked by, each with its label.
    events: int
    stale: bool
    map: str
    state: str | None  # The one to light in the map.


def stream_cards(
    detail: Detail, asked: Prediction | None, since: float | None, now: float
) -> StreamCards:
    """`asked` is for the key that the reader chose, whose last event came at the time `since`."""
    summary, prediction = detail.summary, asked or detail.prediction
    if prediction.key == detail.prediction.key:
        since = summary.last_event_time
    records = {score.name: score for score in detail.target_scores}
    cards: dict[str, Content] = {
        "heading": [_title(detail, bool(asked), now), forecasts.headline(prediction, since, now)],
        "alerts": _standing(detail, now),
        "next": forecasts.coming_next(prediction),
        "targets": (target_panel(q, prediction, records.get(q.name)) for q in detail.targets),
        "recent": _recent(detail.recent),
        "hint": f"skill {percent(summary.skill)}; its map, rules, log loss and calibration",
        "tiles": _tiles(detail),
        "loss": plots.loss_plot(detail.curve, detail.switches),
        "calibration": plots.calibration_plot(detail.calibration, detail.calibration_error),
    }
    orders = [question.name for question in detail.targets]
    orders += [SURPRISE, OVERDUE] if prediction.next_in else [SURPRISE]
    return StreamCards(
        cards={card: span(content).content for card, content in cards.items()},
        orders=[(by, keys.order_name(by)) for by in dict.fromkeys(orders) if detail.totals.keys],
        events=summary.events,
        stale=summary.stale,
        map=prediction.map,
        state=None if forecasts.has_ended(prediction) else prediction.state,
    )


def keys_card(ranked: RankedKeys, chosen: str | None, now: float) -> dict[str, object]:
    """The open keys. `since` is the time of the chosen key's last event, if it is among them."""

    def label(key: str) -> Part:
        return link(ranked.stream, key, name(key), current=key == chosen)

    mine = (key for key in ranked.keys if key.key == chosen)
    listed = keys.keys_list(ranked, label, lambda time: ago(time, now), now)
    return {
        "caption": keys.which_keys(ranked),
        "list": listed if ranked.keys else None,
        "since": next((max(0, round(key.last_time)) for key in mine if key.last_time), None),
    }


def alerts_card(
    alerts: list[Alert], stream: str | None, key: str | None, kind: str | None, now: float
) -> dict[str, object]:
    """The raised alerts of a stream, key and kind, where None is any, and the kinds to offer."""
    told = [alert for alert in alerts if alert.state == "raised" or is_new_normal(alert)]
    told = [alert for alert in told if key in (None, alert.key)]
    chosen = [alert for alert in told if kind in (None, kind_of(alert))]

    def when(time: float) -> Content:
        return [part("clock", data=time), f", {ago(time, now)}"]

    def onward(alert: Alert) -> Content:
        if stream is None:
            return link(alert.stream or "", alert.key, "in ", name(alert.stream))
        return key is None and alert.key is not None and link(stream, alert.key, "show this key")

    content = [alert_list(chosen[:_LISTED_ALERTS], when, onward)]
    if not chosen:
        content = [note("None", forecasts.for_key(key), ".")]
    elif len(chosen) > _LISTED_ALERTS:
        content += [
            note(f"These are the latest {_LISTED_ALERTS}. Choose a kind to see older ones.")
        ]
    return {"kinds": sorted({*map(kind_of, told), kind or ""} - {""}), "list": content}


def _title(detail: Detail, of_key: bool, now: float) -> Part:
    summary = detail.summary
    badges = ["warming up"] * summary.warming_up + ["frozen"] * detail.frozen
    said = counted(summary.events, "event")
    if summary.stale and summary.last_event_time is not None:
        said += f", none for {duration(round(now - summary.last_event_time))}"
    elif summary.rate is not None:
        said += f", {pace(summary.rate)}"
    title = part("title", name(summary.stream), (span(badge, tone="badge") for badge in badges))
    back = of_key and link(summary.stream, None, "Back to all keys")
    return group(title, small(said), back, tone="title")


def _standing(detail: Detail, now: float) -> Iterator[Content]:
    count, last, banners = detail.summary.alerts, detail.summary.last_event_time, []
    for alert in detail.alerts:
        if alert.kind == "silence" and last is not None:  # It has gone on since it was raised.
            alert = replace(alert, silent_seconds=round(now - last))
        banners.append(sentence(alert_sentence(alert), tone="alert"))
    yield banners[:_BANNERS]
    if count > _BANNERS:
        unlisted = count > len(banners) and note(f"and {count - len(banners):,} not listed")
        more = counted(count - _BANNERS, "more standing alert")
        yield part("fold", more, banners[_BANNERS:], unlisted)


def _recent(recent: list[Seen]) -> Content:
    """The latest events as chips, each in the colour of its surprise."""
    if not recent:
        return note("None since the daemon started.")

    def chip(seen: Seen) -> Part:
        bits, whose = seen.surprise_bits, "" if seen.key is None else f" for {seen.key}"
        had = "had" if seen.action is None else "its reward had"
        return item(
            seen.action is not None and [name(seen.action), " → "],
            symbol(seen.symbol),
            bool(seen.reward) and f", {seen.reward:+,.7g}",
            tone=f"chip {forecasts.surprise_tone(bits)}",
            hint=f"{seen.symbol}{whose}: {had} {percent(2**-bits)}, {bits:.1f} bits of surprise",
        )

    legend = plots.legend({f"surprise-{n}": word for n, word in enumerate(_SURPRISES)})
    return [part("list", map(chip, reversed(recent)), tone="chips"), legend]


def _tiles(detail: Detail) -> Iterator[Part]:
    def tile(label: str, value: str, remark: str) -> Part:
        return group(span(label), strong(value), small(remark), tone="tile")

    totals = detail.totals
    yield tile("Skill", percent(detail.summary.skill), "less surprise than the baseline")
    if score := scores(totals):
        same = f"“same as last” gets {percent(score.same_as_last_accuracy)}"
        yield tile("First guess right", percent(score.accuracy), same)
        baseline = f"bits an event; baseline {score.baseline_bits:.2f}"
        yield tile("Log loss", f"{score.log_loss_bits:.2f}", baseline)
    yield tile("Events", f"{totals.events:,}", counted(totals.symbols, "symbol"))
