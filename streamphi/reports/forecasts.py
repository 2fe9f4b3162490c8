"""A prediction in words: what comes next, how likely that is, and when."""

from collections.abc import Iterator, Mapping

from streamphi.core.values import Prediction, Waits
from streamphi.reports.layout import (
    Content,
    Part,
    bar,
    group,
    heading,
    joined,
    name,
    note,
    sentence,
    small,
    span,
    strong,
    symbol,
)
from streamphi.reports.wording import ago, amount, duration, heaviest, percent

_BARS = 8  # Symbols or actions. The others share one bar, or have none.
_NAMED = 4  # Abnormal readings in a headline.
_SURPRISE_STEPS_BITS = (1, 3, 6)  # One chance in 2, 8 and 64.


def has_ended(prediction: Prediction) -> bool:
    """Whether the prediction is for a key that is not open."""
    return prediction.key_known is False


def _only_readings(prediction: Prediction) -> bool:
    return bool(prediction.readings) and prediction.next is None


def surprise_tone(bits: float) -> str:
    return f"surprise-{sum(bits > step for step in _SURPRISE_STEPS_BITS)}"


def for_key(key: str | None) -> Content:
    """The words "for" and the key. A bare number would not be known for one, so it is called so."""
    return key is not None and [" for key " if key.isdigit() else " for ", name(key)]


def with_chance(text: str, probability: float, tone: str = "") -> Part:
    return span(symbol(text, tone=tone), f" ({percent(probability)})")


def likeliest(probabilities: Mapping[str, float], most: int = 3) -> Part:
    """The likeliest symbols with their chances, as in "restart 92%, jam 8%"."""
    ranked = heaviest(probabilities)[:most]
    form = share_form(ranked)
    shown = (
        (symbol(text, tone="" if rank else "likely"), form.format(percent(probability)))
        for rank, (text, probability) in enumerate(ranked)
    )
    return span(joined(", ", shown))


def share_form(ranked: list[tuple[str, float]]) -> str:
    """How shares follow these symbols: in brackets, if a number would run into its share."""
    return " ({})" if any(text[-1:].isdigit() for text, _ in ranked) else " {}"


def wait(waits: Waits | None) -> str | None:
    """The typical wait and the range that holds 8 waits in 10, as far as they are known.

    >>> wait([20, 300, 9000]), wait([20, 300, None]), wait([20, None, None]), wait([None] * 3)
    ('5 min (20 s to 2.5 h)', '5 min (20 s or more)', '20 s or more', None)
    """
    low, median, high = (None if each is None else duration(each) for each in waits or [None] * 3)
    spread = f"{low} to {high}" if high else low and f"{low} or more"
    if median and low != high:
        return f"{median} ({spread})"
    return median or spread


def due(prediction: Prediction, since: float | None, now: float | None) -> str | None:
    """When the next event typically comes. `since` is the time of the key's last one."""
    if not prediction.next_in or (median := prediction.next_in[1]) is None:
        return None
    if since is None or now is None:
        return f"typically after {duration(median)}"
    if not (left := round(since + median - now)):
        return "due now"
    return f"due in {duration(left)}" if left > 0 else f"due {duration(-left)} ago"


def prediction_line(prediction: Prediction) -> Part:
    """The line that `watch` prints."""
    line: list[Content] = [small(f"#{prediction.seq}")]
    if prediction.key is not None:
        line += [" [", name(prediction.key), "]"]
    if prediction.symbol is not None and (bits := prediction.surprise_bits) is not None:
        line.append(" " if prediction.action is None else " reward ")
        line += [symbol(prediction.symbol, tone=surprise_tone(bits)), small(f" ({bits:.1f} bits)")]
    if not _only_readings(prediction):
        line += [" → ", likeliest(prediction.probabilities)]
    for awaited, waits in (("next", prediction.next_in), ("end", prediction.end_in)):
        if words := wait(waits):
            line.append(span(f"; {awaited} in {words}", tone="wait"))
    for target, probability in (prediction.targets or {}).items():
        words = wait((prediction.targets_in or {}).get(target))
        chance = f" {percent(probability)}", words and f", in {words}"
        line.append(span("; ", name(target), chance, tone="target"))
    if prediction.action is not None:
        line.append(span("; advises ", name(prediction.action), tone="target"))
    return span(line, prediction.warming_up and small(" (warming up)"))


def headline(prediction: Prediction, since: float | None, now: float) -> Part | None:
    """The key's last event, which came at the time `since`, and what is expected after it."""
    seen: list[Content] = []
    if prediction.symbol is not None:
        verb = "Saw " if prediction.action is None else "Last reward "
        when = since is not None and f", {ago(since, now)}"
        seen = [verb, strong(symbol(prediction.symbol)), for_key(prediction.key), when, ". "]
    coming: Content
    if has_ended(prediction):
        coming = "That key has ended" if seen else [name(prediction.key), " is not open"]
        return sentence(seen, coming, ".", tone="headline")
    if prediction.action is not None:
        coming = _advice(prediction.action, prediction.action_values or {})
    elif prediction.next is not None:
        chance = prediction.probabilities[prediction.next]
        verb = "Best guess: " if chance < 0.5 else "Expecting "
        coming = [verb, with_chance(prediction.next, chance, tone="likely")]
    elif prediction.readings:
        return sentence(_readings_verdict(prediction), ".", tone="headline")
    else:
        return None
    # The wait is for any event. The likeliest symbol may be a slow one, and come much later.
    whose, timing = not seen and for_key(prediction.key), due(prediction, since, now)
    awaited = timing and f"; the next event {'was' if timing.endswith(' ago') else 'is'} {timing}"
    return sentence(seen, coming, whose, awaited, ".", tone="headline")


def _readings_verdict(prediction: Prediction) -> Content:
    """Which of a key's readings are abnormal, with their values."""
    abnormal = [
        (strong(name(title)), f" at {reading['value']:.6g}")
        for title, reading in (prediction.readings or {}).items()
        if reading["abnormal"]
    ]
    if not abnormal:
        return ["No reading is abnormal", for_key(prediction.key)]
    more = len(abnormal) > _NAMED and f" and {len(abnormal) - _NAMED} more"
    return ["Abnormal", for_key(prediction.key), ": ", joined(", ", abnormal[:_NAMED]), more]


def _advice(action: str, values: dict[str, float]) -> Content:
    """The controller sometimes advises another action than the best, to learn what it pays."""
    best, value = heaviest(values)[0]
    trial = values[action] < value and span(" as a trial; ", name(best), " is the best so far")
    return ["Advising ", name(action, tone="likely"), trial]


def chance_bar(label: Content, probability: float | None, tone: str = "") -> Part:
    return bar(label, {"fill": probability or 0.0}, percent(probability), tone)


def coming_next(prediction: Prediction) -> Iterator[Part]:
    """The likeliest symbols as bars, and the waits. In control mode, first the actions' values."""
    if has_ended(prediction):
        yield note("Nothing, as ", name(prediction.key), " is not open.")
        return
    if prediction.action_values:
        yield note("Each action's value: its reward and all later ones, discounted.")
        yield group(_action_bars(prediction.action_values, prediction.action), tone="bars")
        yield heading("The reward for ", name(prediction.action))
    if not _only_readings(prediction):
        yield _symbol_bars(prediction)
    next_in, end_in = wait(prediction.next_in), wait(prediction.end_in)
    if prediction.next_in:
        words = f"{next_in or 'not known yet'}."
        yield sentence(strong("Wait for the next event: "), words, tone="wait")
    if end_in:
        yield sentence(strong("Until the end: "), f"{end_in}.", tone="wait")
    if next_in or end_in:
        yield note("Waits are typical ones. A range in brackets holds 8 waits in 10.")


def _symbol_bars(prediction: Prediction) -> Part:
    shown = heaviest(prediction.probabilities)[:_BARS]
    other = 1 - prediction.novel - sum(probability for _, probability in shown)
    return group(
        (chance_bar(symbol(y), p, "" if rank else "first") for rank, (y, p) in enumerate(shown)),
        chance_bar("any other", other if other > 1e-9 else 0.0, "rest"),
        chance_bar("something new", prediction.novel, "rest"),
        tone="bars",
    )


def _action_bars(values: dict[str, float], advised: str | None) -> Iterator[Part]:
    ranked = [pair for n, pair in enumerate(heaviest(values)) if n < _BARS or pair[0] == advised]
    low, high = min(0, ranked[-1][1]), max(0, ranked[0][1])
    for action, value in ranked:
        share = (value - low) / (high - low or 1)
        yield bar(name(action), {"fill": share}, amount(value), "first" * (action == advised))
