"""Which symbol followed which within a key, and how soon, from what the learner holds anyway."""

import numpy as np
from msgspec import Struct

from streamphi.core.pipeline import Pipeline
from streamphi.core.symbol_model import SymbolModel
from streamphi.core.symbols.engine.contexts import counts_of
from streamphi.core.symbols.engine.trie import NODES, ROOT, START
from streamphi.core.waits.typical import typical_waits


class FlowSymbol(Struct):
    """It came `count` times: as a key's first event `starts` times, and as its last so far `ends`.

    `wait_seconds` is about the median wait for the key's next event, where one came.
    `closes` is whether it is an end symbol.
    """

    symbol: str
    count: float
    starts: float
    ends: float
    wait_seconds: float | None
    closes: bool = False


class FlowMove(Struct):
    """`target` came right after `source`. Both are places in the list of symbols.

    `mean_seconds` is the mean wait between them, and `time_share` its part of all keys' waiting.
    """

    source: int
    target: int
    count: float
    mean_seconds: float | None = None
    time_share: float | None = None


class Flow(Struct):
    """The end symbols and the commonest of `all_symbols`, and those of `all_moves` between them."""

    symbols: list[FlowSymbol]
    moves: list[FlowMove]
    all_symbols: int
    all_moves: float
    histories: float
    has_ends: bool = False


def flow(pipeline: Pipeline, most: int) -> Flow | None:
    """None where the trie counts no pairs of symbols: in control mode, or at a depth of 0."""
    if not isinstance(model := pipeline.model, SymbolModel):
        return None
    trie, unit = model.engine.state.trie, float(model.engine.head["unit"])
    nodes = trie.nodes[: trie.used[NODES]]
    children = np.flatnonzero(nodes["parent"] == ROOT)
    if not len(children):
        return None
    came = counts_of(trie, [ROOT], unit).get(ROOT, {})
    ends = {model.alphabet.peek(symbol) for symbol in pipeline.settings.end_symbols}
    ranked = sorted(came, key=lambda code: (-came[code], code))
    ways_out = [code for code in ranked if code in ends][: most // 2]
    kept = {*[*ways_out, *(code for code in ranked if code not in ways_out)][:most]}
    codes = [code for code in ranked if code in kept]
    children = children[np.isin(nodes["token"][children], [START, *codes])]
    rows = counts_of(trie, children.tolist(), unit)
    after = {int(nodes["token"][node]): row for node, row in rows.items()}
    starts, curve = after.get(START, {}), pipeline.waits.curves.get("next")
    waits = typical_waits(curve.tables, codes) if curve else {}
    symbols = [
        FlowSymbol(
            model.alphabet.name(code),
            came[code],
            starts.get(code, 0.0),
            max(came[code] - sum(after.get(code, {}).values()), 0.0),
            waits.get(code),
            code in ends,
        )
        for code in codes
    ]
    moves = [
        FlowMove(source, target, count, *pipeline.paces.between(first, second))
        for source, first in enumerate(codes)
        for target, second in enumerate(codes)
        if (count := after.get(first, {}).get(second))
    ]
    histories = sum(starts.values())
    all_moves, has_ends = sum(came.values()) - histories, pipeline.settings.keys_end
    return Flow(symbols, moves, len(came), all_moves, histories, has_ends and histories > 1)
