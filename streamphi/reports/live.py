"""The cards of the daemon's page for one stream, or for one of its keys."""

import heapq
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from streamphi.core.ranked import OVERDUE, SURPRISE, OpenKey, RankedKeys
from streamphi.core.values import Alert, Prediction, Waits
from streamphi.reports import documents, forecasts, keys, plots
from streamphi.reports.alerts import alert_sentence
from streamphi.reports.documents import Detail
from streamphi.reports.key_cards import key_events, reasons
from streamphi.reports.layout import (
    Content,
    Part,
    button,
    group,
    item,
    link,
    name,
    note,
    part,
    prose,
    sentence,
    small,
    span,
    strong,
    symbol,
)
from streamphi.reports.orders import orders_card
from streamphi.reports.readings_card import readings_card
from streamphi.reports.scores import scores
from streamphi.reports.targets import target_panel
from streamphi.reports.week_card import week_card
from streamphi.reports.wording import ago, counted, duration, pace, percent
from streamphi.stream.history import RECENT_EVENTS, Seen
from streamphi.stream.stream import Stream
from streamphi.stream.trails import Step

_BANNERS, _FOLDED = 3, 47  # Standing alerts that are in view, and that are folded away.
_SURPRISES = ("expected", "plausible", "unlikely", "surprising")


class StreamCards(Struct, kw_only=True):
    """The content of each of the page's `cards`, and what decides which others it asks for.

    A card without content is hidden.
    """

    cards: dict[str, list[str | Part]]
    orders: list[tuple[str, str]]  # What the keys can be ranked by, each with its label.
    events: int
    stale: bool
    map: str
    state: str | None  # The one to light in the map.


class _Shown(NamedTuple):
    """The key whose forecast is shown. Its last event came at the wall clock's time `since`."""

    prediction: Prediction
    since: float | None
    steps: list[Step]
    open_key: OpenKey | None


def stream_cards(
    stream: Stream, key: str | None, now: float, acknowledged: Mapping[str, str | None]
) -> StreamCards:
    """`key` is the one that the reader chose. Without it, the forecast is the latest event's.

    `acknowledged` has those alerts' notes, by their ids.
    """
    detail = documents.detail(stream, now)
    summary, of_key = detail.summary, key is not None
    prediction, since, steps, open_key = _shown(stream, detail, key)
    has_symbols = bool(detail.totals.symbols or prediction.action) or not prediction.readings
    mutes, labels = stream.own.mutes.listed(now), stream.learner.labels()
    skill = summary.skill is not None and f"skill {percent(summary.skill)}; "
    cards: dict[str, Content] = {
        "heading": [_title(detail, key, now), forecasts.headline(prediction, since, now)],
        "alerts": _standing(stream, key, now, acknowledged),
        "readings": readings_card(prediction),
        "next": _coming(prediction, since, now, has_symbols),
        "targets": _targets(stream, detail, prediction if of_key else None, now),
        "targets_hint": not of_key and detail.totals.keys > 0 and "each for the key most at risk",
        "events": of_key and has_symbols and key_events(steps, open_key),
        "reasons": of_key and has_symbols and reasons(stream.learner.explain(key)),
        "recent": not of_key and has_symbols and _recent(detail.recent),
        "week": not of_key and week_card(detail.last_day, detail.last_week),
        "orders": not of_key and orders_card(stream.name, mutes, labels),
        "hint": [skill, "its map, rules, log loss and calibration"],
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
    """The open keys. `now` is by the stream's clock, as their times are."""

    def label(key: str) -> Part:
        return link(ranked.stream, key, name(key), current=key == chosen)

    listed = keys.keys_list(ranked, label, lambda time: ago(time, now), now)
    return {"caption": keys.which_keys(ranked), "list": listed if ranked.keys else None}


def _shown(stream: Stream, detail: Detail, key: str | None) -> _Shown:
    learner, last = stream.learner, detail.summary.last_event_time
    if key is None:
        return _Shown(detail.prediction, last, [], None)
    prediction, open_key = learner.predict(key), learner.open_key(key)
    steps = stream.own.trails.of(key, RECENT_EVENTS)
    if steps and prediction.symbol is None and open_key is None:
        prediction.symbol = steps[-1].symbol
    if key != learner.latest_key:
        time = (open_key and open_key.last_time) or (steps[-1].time if steps else None)
        last = None if time is None else time - learner.clock.offset
    return _Shown(prediction, last, steps, open_key)


def _title(detail: Detail, key: str | None, now: float) -> Part:
    summary = detail.summary
    badges = ["warming up"] * summary.warming_up + ["frozen"] * detail.frozen
    said = counted(summary.events, "event")
    if summary.stale and summary.last_event_time is not None:
        said += f", none for {duration(round(now - summary.last_event_time))}"
    elif summary.rate is not None:
        said += f", {pace(summary.rate)}"
    named: Content = name(summary.stream), key is not None and [", key ", name(key)]
    title = part("title", named, (span(badge, tone="badge") for badge in badges))
    if key is None:
        return group(title, small(said), tone="title")
    return group(title, link(summary.stream, None, "Back to all keys"), tone="title")


def _standing(
    stream: Stream, key: str | None, now: float, acknowledged: Mapping[str, str | None]
) -> Iterator[Content]:
    """First those that nobody has acknowledged. Muted alerts are only in the history."""
    last, held = stream.own.last_event_time, stream.own.mutes.held

    def banner(alert: Alert) -> Part:
        if alert.kind == "silence" and last is not None:  # It has gone on since it was raised.
            alert = replace(alert, silent_seconds=round(now - last))
        told, its_id = alert_sentence(alert), alert.alert_id or ""
        if its_id not in acknowledged:
            offer = button(
                "Acknowledge", "acknowledge", {"stream": stream.name, "alert_id": its_id}
            )
            return sentence(told, offer, tone="alert", id=its_id)
        remark = acknowledged[its_id]
        seen = span("acknowledged", tone="badge"), remark and small(" ", prose(remark))
        return sentence(told, seen, tone="alert acknowledged", id=its_id)

    alerts = [a for a in stream.learner.raised() if key in (None, a.key) and a.alert_id not in held]
    first = heapq.nlargest(
        _BANNERS + _FOLDED, alerts, lambda alert: (alert.alert_id not in acknowledged, alert.seq)
    )
    banners = [*map(banner, first)]
    yield banners[:_BANNERS]
    if len(alerts) > _BANNERS:
        unlisted = len(alerts) - len(banners)
        rest = unlisted > 0 and note(f"and {unlisted:,} more, which the history below lists")
        more = counted(len(alerts) - _BANNERS, "more standing alert")
        yield part("fold", more, banners[_BANNERS:], rest)


def _coming(
    prediction: Prediction, since: float | None, now: float, has_symbols: bool
) -> Iterator[Content]:
    """The likeliest symbols, and the waits, which count down as the headline's does."""
    if has_symbols:
        yield forecasts.coming_next(replace(prediction, next_in=None, end_in=None))
    if forecasts.has_ended(prediction):
        return
    for awaited, waits in (("Next event", prediction.next_in), ("End", prediction.end_in)):
        if waits and waits[0] is not None and waits[1] is None:
            least = f"seldom sooner than {duration(waits[0])} after the last event."
            yield sentence(strong(f"{awaited}: "), least, tone="wait")
        elif typical := forecasts.wait(waits):
            left = since is not None and forecasts.due(
                replace(prediction, next_in=waits), since, now
            )
            said = f"{left}. Typically" if left else "typically"
            yield sentence(
                strong(f"{awaited}: "), f"{said} {typical} after the last event.", tone="wait"
            )
        elif waits and awaited != "End":
            yield sentence(strong(f"{awaited}: "), "its wait is not known yet.", tone="wait")
    if any("(" in (forecasts.wait(w) or "") for w in (prediction.next_in, prediction.end_in)):
        yield note("A range in brackets holds 8 waits in 10.")


def _targets(
    stream: Stream, detail: Detail, chosen: Prediction | None, now: float
) -> Iterator[Part]:
    """Each target for the chosen key, or else for the key that is most at risk of it."""
    own, records = stream.own, {score.name: score for score in detail.target_scores}
    for target in stream.learner.settings.targets:
        riskiest = [] if chosen else stream.learner.keys(target.name, 1)
        prediction = chosen or (riskiest[0].prediction if riskiest else detail.prediction)
        if prediction.key == detail.prediction.key and own.last_event_time is not None:
            passed = now - max(own.last_event_time, own.refreshed_time or 0.0)
            left = {t: _less(waits, passed) for t, waits in (prediction.targets_in or {}).items()}
            prediction = replace(prediction, targets_in=left)
        yield target_panel(target, prediction, records.get(target.name))


def _less(waits: Waits, seconds: float) -> Waits:
    return [None if wait is None else max(0, round(wait - seconds)) for wait in waits]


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
