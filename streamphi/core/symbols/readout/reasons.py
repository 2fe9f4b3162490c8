"""Why a symbol is the likeliest: reads what the last prediction left in the engine's arrays."""

import math
from collections.abc import Iterator

import numpy as np

from streamphi.core.explanation import (
    LISTED,
    Factor,
    NextExplanation,
    chance,
    for_and_against,
    strongest,
)
from streamphi.core.symbols.engine.biases import BIASES_PER_EXTRA, OWNERS, TIME_BIASES
from streamphi.core.symbols.engine.slots import ORDERS
from streamphi.core.symbols.engine.state import LEVELS, MERGED, TREE, State
from streamphi.core.symbols.engine.trie import START
from streamphi.core.symbols.engine.weights import EXTRAS, input_names
from streamphi.core.symbols.readout.reader import Reader
from streamphi.core.values import Prediction

_SPELT_OUT = 4  # Symbols of a context. A longer one is told by its length.
_TIME_COLUMNS = ("the last gap", "the hour", "the part of the day", "the weekday")
_WORDS = {
    "run": "what lately followed a run of this length",
    "bag": "what lately followed the last six symbols, in any order",
    "set": "what lately followed this mix of symbols",
    "echo": "what lately followed when the last symbol had the same two successors",
    "bag of 10": "what lately followed the last ten symbols, in any order",
    "bag of 16": "what lately followed the last sixteen symbols, in any order",
    "set of 6": "what lately followed the symbols that are among the last six",
    "set of 32": "what lately followed the last two symbols, after this mix of symbols",
    "fading": "how often it came in the stream's last hundred events or so",
    "own": "how often it is among this history's latest events",
    "own after last": "what followed the last symbol earlier in this history",
    "own after other": "what came two after the last symbol but one earlier in this history",
    "own after both": "what followed the last two symbols earlier in this history",
    "base": "its counts after contexts of every length, taken together",
    "constant": "how often such a guess is right",
    "rhythm": "how many events ago it last came, against its usual gap",
    "heat 0": "how often it came in the last seconds",
    "heat 1": "how often it came in the last minutes",
    "heat 2": "how often it came in the last hours",
    "age": "how long ago it last came",
    "gap": "the gap before the last event",
}


def explain_next(reader: Reader, slot: int, prediction: Prediction) -> NextExplanation:
    """`prediction` is the one for this slot."""
    reader.told(slot)  # Other readings may have used the engine's scratch since.
    s, symbol = reader.columns.engine.state, prediction.next
    counts = sorted(_state_counts(s), key=lambda pair: (-pair[1], pair[0]))
    result = NextExplanation(
        symbol=symbol,
        probability=None if symbol is None else prediction.probabilities[symbol],
        text="Nothing has been learnt yet.",
        map=prediction.map,
        state=prediction.state,
        counts={reader.alphabet.name(code): count for code, count in counts[:LISTED]},
        count=sum(count for _, count in counts),
        blend_weight=float(s.head["trusts"][0, s.scratch.work["age"][0]] * s.head["blending"][0]),
    )
    if symbol is None:
        return result
    code = reader.alphabet.codes[symbol]
    asked = s.scratch.steps["symbol"][: s.scratch.work["steps"][0]].tolist()
    if result.blend_weight and code in asked:
        step, words = asked.index(code), _words(reader, slot)
        words["active"] = f"how often it followed the state {prediction.state}"
        result.blend_probability = float(s.scratch.steps["yes"][step])
        result.after = [reader.alphabet.name(earlier) for earlier in asked[:step]]
        result.factors, result.other_bits = strongest(
            Factor(name, odds / math.log(2), words[name])
            for name, odds in _contributions(s, step).items()
            if odds
        )
    record = "has not been seen before"
    if counts:
        record = f"led to it {dict(counts).get(code, 0):,.0f} times in {result.count:,.0f}"
    result.text = (
        f"{symbol} is likeliest, at {chance(prediction.probabilities[symbol])}."
        f" The state {prediction.state} {record}.{for_and_against(result.factors)}"
    )
    return result


def _state_counts(s: State) -> Iterator[tuple[int, float]]:
    work, head = s.scratch.work[0], s.head[0]
    if head["kind"] in (TREE, MERGED) and work["state"] < 0:
        return
    node = s.scratch.links["node"][work["links"] - 1]
    at = s.trie.nodes["first"][node] if node else 0
    while at:
        cell = s.trie.cells[at]
        if cell["count"] > 0:
            yield int(cell["symbol"]), float(cell["count"] / head["unit"])
        at = cell["next"]


def _contributions(s: State, step: int) -> dict[str, float]:
    """Each input's part of one question's log odds, with the biases of its context."""
    inputs, sets = s.scratch.inputs[step], s.scratch.steps["sets"][step][: len(s.blend.weights)]
    weights = s.blend.weights[sets, :, 0].sum(axis=0, dtype=np.float64).ravel()
    odds = dict(zip(input_names(len(inputs)), (weights * inputs).tolist(), strict=True))
    owners = [
        *OWNERS,
        *["age"] * (TIME_BIASES * int(s.head["timed"][0])),
        *(f"extra {n}" for n in range(len(s.blend.extras)) for _ in range(BIASES_PER_EXTRA)),
    ]
    biases = s.blend.biases[s.scratch.bias_cells[step] % len(s.blend.biases), 0].tolist()
    for name, bias in zip(owners, biases, strict=True):
        odds[name] = odds.get(name, 0.0) + bias
    return odds


def _words(reader: Reader, slot: int) -> dict[str, str]:
    """What each input looks at, for this history."""
    history, columns = reader.history(slot), reader.columns

    def context(length: int) -> str:
        codes = history[0][:length]
        codes = codes[: codes.index(START) + 1] if START in codes else codes
        if len(codes) > _SPELT_OUT:
            return f"the last {length} symbols"
        return ", ".join(map(reader.alphabet.name, reversed(codes)))

    about_sides = filter(lambda at: columns.field_in(at) is not None, range(len(history)))
    named = {at: columns.item(at, history[at][0]).text for at in about_sides}
    for name, machine in columns.machines.items():
        named[machine.column] = f"{name}={machine.name(history[machine.column][0])}"
    if columns.time:
        named |= dict(enumerate(_TIME_COLUMNS, columns.time))

    words = _WORDS | {f"order {n}": f"what lately followed {context(n)}" for n in ORDERS}
    words |= {f"counts {n}": f"how often it followed {context(n)}" for n in range(LEVELS)}
    words |= {
        "order 0": "how often it is among the stream's latest events",
        "counts 0": "how common it is",
        f"counts {LEVELS - 1}": "how often it followed the longest known context",
    }
    extras = columns.engine.state.blend.extras.tolist()
    for name, (first, second, order) in zip(
        input_names(EXTRAS + len(extras))[EXTRAS:], extras, strict=True
    ):
        parts = [named.get(at, "a machine that has gone") for at in dict.fromkeys((first, second))]
        after = f"followed {context(order)}" if order else "came"
        words[name] = f"what lately {after}, given {' and '.join(parts)}"
    return words
