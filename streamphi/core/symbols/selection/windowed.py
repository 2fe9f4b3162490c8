"""Least-Cost trees over the retained window alone, for outcomes that no running counts cover."""

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.engine.contexts import contexts_of, counted
from streamphi.core.symbols.engine.counting import Window
from streamphi.core.symbols.engine.trie import ACTIVE, CELLS, Trie, empty_trie
from streamphi.core.symbols.selection.cost import Prices, best_inner, price, state_penalties, tally
from streamphi.core.symbols.selection.maps import State


def window_trees(
    lenses: Array,
    window: Window,
    end: int,
    outcomes: Array,
    penalty: str,
    groups: Array | None = None,
) -> list[tuple[float, list[State]]]:
    """For each lens, the least Cost of coding `outcomes`, and that tree's inner contexts.

    The outcomes belong to the events just before `end`. With `groups`, the group of each outcome
    is known beforehand, as an action is, and every state has counts per group.
    """
    lenses = lenses.copy()
    families = ACTIVE + 1 + len(lenses)
    lenses["family"] = np.arange(ACTIVE + 1, families)
    trie = counted(empty_trie(), lenses, window, end, outcomes)
    seen = np.unique(outcomes)
    kinds = len(seen) if groups is None else int(np.bincount(groups[seen]).max())
    penalties = state_penalties(penalty, len(outcomes), kinds)
    prices = price(trie, penalties)
    if groups is not None:
        prices = _per_group(trie, prices, penalties, groups)
    inner = best_inner(trie, prices, lenses, families)
    sums = tally(trie, prices, inner, families)
    marked = np.flatnonzero(inner)
    return [
        (
            float(sums["data"][family] + sums["penalty"][family]),
            list(contexts_of(trie, marked[trie.nodes["family"][marked] == family]).values()),
        )
        for family in lenses["family"]
    ]


def _per_group(trie: Trie, prices: Prices, penalties: Array, groups: Array) -> Prices:
    cells, size = trie.cells[1 : trie.used[CELLS]], len(prices.data)
    pairs = cells["node"].astype(np.int64) << 16 | groups[cells["symbol"]]
    pairs, pair, kinds = np.unique(pairs, return_inverse=True, return_counts=True)
    counts = cells["count"]
    bits = counts * np.log2(np.bincount(pair, counts)[pair] / counts)
    data, penalty = (
        np.bincount(cells["node"], bits, size),
        np.bincount(pairs >> 16, penalties[kinds], size),
    )
    return Prices(data, penalty, prices.covered)
