"""The page's cards about one key: its own events, and the reasons for its forecast."""

from collections.abc import Iterator

from streamphi.core.explanation import Explanation
from streamphi.core.ranked import OpenKey
from streamphi.reports.forecasts import surprise_tone
from streamphi.reports.layout import (
    Content,
    Part,
    joined,
    note,
    part,
    prose,
    sentence,
    symbol,
    table,
)
from streamphi.reports.wording import percent
from streamphi.stream.trails import Step


def key_events(steps: list[Step], open_key: OpenKey | None) -> Iterator[Part]:
    """`steps` are among the stream's latest events. An open key also knows its older symbols."""

    def row(step: Step) -> list[Content]:
        bits = step.surprise_decibits / 10
        shown = symbol(step.symbol, tone=f"step {surprise_tone(bits)}")
        return [part("clock", data=step.time), shown, percent(min(2**-bits, 0.999))]

    if steps:
        yield table(("Time", "Event", "Its chance"), map(row, reversed(steps)), numbers=[2])
    earlier = open_key.symbols[: max(0, len(open_key.symbols) - len(steps))] if open_key else []
    if open_key and earlier:
        cut = len(open_key.symbols) != open_key.events and "…"
        shown = joined(" ", [*(symbol(each, tone="step") for each in reversed(earlier)), cut])
        yield sentence(bool(steps) and "Earlier: ", shown, tone="wait")
    if open_key is None:
        yield note("A key that is not open keeps only those among the stream's last 3,000 or so.")


def reasons(explanation: Explanation) -> Iterator[Part]:
    if explanation.key_known is False:
        yield note("It has no forecast, as it is not open. Each of its alerts gives its own cause.")
        return
    for text in (explanation.next.text, *(each.text for each in explanation.targets.values())):
        yield sentence(prose(text), tone="reason")
