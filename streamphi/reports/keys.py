"""A stream's open keys in words: as a table for a terminal, and as a list for a page."""

from collections.abc import Callable, Iterator

from streamphi.core.ranked import OVERDUE, SURPRISE, OpenKey, RankedKeys
from streamphi.reports.forecasts import due, with_chance
from streamphi.reports.layout import (
    Content,
    Part,
    item,
    joined,
    name,
    note,
    part,
    sentence,
    small,
    span,
    strong,
    symbol,
    table,
)
from streamphi.reports.wording import UNKNOWN, counted, percent

_TABLED_SYMBOLS = 4  # What fits a wide terminal beside the other columns.


def keys_table(ranked: RankedKeys) -> Iterator[Part]:
    """What the `keys` command prints."""
    has = name(ranked.stream), f" has {counted(ranked.open, 'open key')}."
    yield sentence(has, bool(ranked.keys) and [" The worst by ", name(ranked.by), ":"])
    if not ranked.keys:
        return

    def row(key: OpenKey) -> list[Content]:
        shown = key.symbols[-_TABLED_SYMBOLS:]
        return [
            name(key.key, tone="key"),
            _score(key, ranked.by),
            UNKNOWN if key.events is None else f"{key.events:,}",
            UNKNOWN if key.last_time is None else part("clock", data=key.last_time),
            joined(", ", [len(shown) != key.events and "…", *map(symbol, shown)]),
            joined(", ", [_next(key), due(key.prediction, None, None)]),
        ]

    header = ("key", name(ranked.by), "events", "last event", "latest symbols", "next")
    yield table(header, map(row, ranked.keys), numbers=(1, 2))
    if any(key.score is None for key in ranked.keys):
        yield note("A score is unknown while there is no evidence.")
        if ranked.by == OVERDUE and ranked.keys[0].prediction.next_in is None:
            yield note('Overdue needs the setting time = "arrival" or "event".')


def keys_list(
    ranked: RankedKeys,
    label: Callable[[str], Part],
    when: Callable[[float], str],
    now: float | None = None,
) -> Part:
    """Each key with its score, history and forecast. `label` shows a key, and `when` a time."""

    def listed(key: OpenKey) -> Part:
        events = key.events is not None and counted(key.events, "event")
        last = key.last_time is not None and f"last {when(key.last_time)}"
        steps = (symbol(each, tone="step") for each in key.symbols)
        verb = "next " if key.prediction.action is None else "advising "
        coming = _next(key)
        timing = small(due(key.prediction, key.last_time, now))
        return item(
            span(label(key.key), small(joined(", ", [events, last]))),
            strong(_score(key, ranked.by)),
            span(joined(" ", [0 < len(key.symbols) != key.events and "…", *steps]), tone="trail"),
            span(coming and [verb, coming], timing, tone="forecast"),
            id=key.key,
        )

    return part("list", map(listed, ranked.keys), tone="keys")


def which_keys(ranked: RankedKeys) -> str:
    """Which of the open keys are listed, and in what order."""
    shown = len(ranked.keys)
    if shown and all(key.score is None for key in ranked.keys):
        return f"{shown} of {ranked.open:,}, in no order, as there is no evidence yet"
    words = f"the worst {shown} of {ranked.open:,}" if ranked.open > shown else "the worst first"
    return words + ", by surprise beyond what is usual for their length" * (ranked.by == SURPRISE)


def order_name(by: str) -> str:
    return {SURPRISE: "Most surprising", OVERDUE: "Most overdue"}.get(by, f"Risk of {by}")


def _score(key: OpenKey, by: str) -> str:
    if key.score is None or by in (key.prediction.targets or {}):
        return percent(key.score)
    return f"{key.score:,.0%} of its limit" if by == OVERDUE else f"{key.score:+,.1f} bits"


def _next(key: OpenKey) -> Part | None:
    """The advised action, or else the likeliest symbol."""
    prediction = key.prediction
    if prediction.action is not None:
        return name(prediction.action)
    if prediction.next is None:
        return None
    return with_chance(prediction.next, prediction.probabilities[prediction.next])
