"""Cost (Definition 13), in bits, and the exact least-Cost tree.

Cost is a sum over a tree's visited states, so one pass from the leaves up decides at each node
whether to keep it as a state or to take its children's best. Where pruning has left some of a
node's events without a child, they count as one more state, coded at the node's own rate.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout
from streamphi.core.kit.hashing import mix
from streamphi.core.symbols.engine.trie import CELLS, MAX_TOKENS, NODES, ROOT, START, Trie

TIE = 1e-7  # Costs this close are equal, and the smaller tree is taken.
SUM = layout(
    data="<f8",
    penalty="<f8",
    events="<f8",
    states="<i8",  # Without those that only a start can reach.
    once="<i8",  # States seen a single time.
    depth="<i8",
    digest="<i8",  # Of the tree's shape, for its name.
)
# Most counts are small whole numbers, and a table of these fits in the processor's cache.
_XLOGX = np.arange(4096) * np.log2(np.maximum(np.arange(4096), 1))


class Prices(NamedTuple):
    """For each node, what it would pay as a state, and how many events its children cover."""

    data: Array
    penalty: Array
    covered: Array


def state_penalties(penalty: str, events: float, symbols: int) -> Array:
    """The bits that a state pays, by the number u of different symbols that followed it.

    `bic` is Definition 13's example. `sparse_bic` pays for u - 1 parameters, for which u symbols
    they are, and one bit for the state. `cubic` uses that to draw up its shortlist.
    """
    half_log, bits = math.log2(max(events, 1)) / 2, np.zeros(symbols + 1)
    if penalty == "bic":
        bits[1:] = (symbols - 1) * half_log
    else:
        bits[1:] = np.arange(symbols) * half_log + _choice_bits(symbols) + 1
    return bits


@lru_cache(maxsize=64)
def _choice_bits(symbols: int) -> Array:
    """The bits that say which u of so many symbols are meant, for each u from 1."""
    u = np.arange(1.0, symbols + 1)
    return np.cumsum(np.log2((symbols + 1 - u) / u))


def cubic_bits(states: Array | int, events: float, symbols: int) -> Array:
    """A penalty for Proposition 27: half of log n for each parameter of every HMM up to that size.

    An HMM with k states has k (k + A - 2) parameters, and one more keeps the penalty positive.
    """
    m = np.maximum(states, 1)
    parameters = m * (m + 1) * (2 * m + 1) / 6 + (symbols - 2) * m * (m + 1) / 2 + m
    return np.asarray(parameters * math.log2(max(events, 1)) / 2)


@helper
def xlogx(count: float) -> float:
    if count < len(_XLOGX) and count == int(count) and count >= 0:
        return float(_XLOGX[int(count)])
    return count * math.log2(count) if count > 0 else 0.0


@kernel
def _price(trie: Trie, penalties: Array, prices: Prices) -> None:
    for i in range(1, trie.used[NODES]):
        node = trie.nodes[i]
        prices.covered[node.parent] += node.total
        prices.data[i] = xlogx(node.total) if node.kinds > 1 else 0.0
        prices.penalty[i] = penalties[min(node.kinds, len(penalties) - 1)]
    for cell in trie.cells[: trie.used[CELLS]]:
        if cell.count != 1 and trie.nodes[cell.node].kinds > 1:
            prices.data[cell.node] -= xlogx(cell.count)


def price(trie: Trie, penalties: Array) -> Prices:
    prices = Prices(*np.zeros((3, trie.used[NODES])))
    _price(trie, penalties, prices)
    return prices


@helper
def _uncovered(trie: Trie, prices: Prices, i: int) -> float:
    """The share of a node's events that none of its children has."""
    total = trie.nodes[i].total
    return float(
        1 - prices.covered[i] / total if total - prices.covered[i] > min(0.5, total / 2) else 0.0
    )


@kernel
def _choose(
    trie: Trie, prices: Prices, scale: float, depths: Array, below: Array, inner: Array
) -> None:
    for i in range(len(inner) - 1, 0, -1):
        node = trie.nodes[i]
        best = prices.data[i] + scale * prices.penalty[i]
        if prices.covered[i] > 0 and node.depth < depths[node.family]:
            rest = _uncovered(trie, prices, i)
            split = below[i] + (rest * prices.data[i] + scale * prices.penalty[i] if rest else 0.0)
            if split < best - TIE:
                best, inner[i] = split, True
        below[node.parent] += best


def best_inner(
    trie: Trie, prices: Prices, lenses: Array, families: int, scale: float = 1.0
) -> Array:
    """Marks the inner nodes of each lens's least-Cost tree, with the penalty times `scale`."""
    count = len(prices.data)
    depths = np.zeros(families, np.int64)
    depths[lenses["family"]] = lenses["depth"]
    inner = np.zeros(count, np.bool_)
    _choose(trie, prices, scale, depths, np.zeros(count), inner)
    return inner


@helper
def _add_state(trie: Trie, prices: Prices, i: int, share: float, total: Array, at: int) -> None:
    node, into = trie.nodes[i], total[at]
    into.data += share * prices.data[i]
    into.penalty += prices.penalty[i]
    into.events += share * node.total
    into.states += node.token != START
    into.once += node.total <= 1


@kernel
def _tally(trie: Trie, prices: Prices, inner: Array, digests: Array, sums: Array) -> None:
    for i in range(1, len(inner)):
        node = trie.nodes[i]
        if node.parent and not inner[node.parent]:
            inner[i] = False
            continue
        share = 1.0
        if inner[i]:
            digests[i] = mix(digests[node.parent], node.token)
            sums[node.family].digest ^= digests[i]
            sums[node.family].depth = max(sums[node.family].depth, node.depth + 1)
            share = _uncovered(trie, prices, i)
        if share and node.total:
            _add_state(trie, prices, i, share, sums, node.family)


def tally(trie: Trie, prices: Prices, inner: Array, families: int) -> Array:
    """The sums of each family's tree. Clears the marks in `inner` that its root can't reach."""
    sums = np.zeros(families, SUM)
    _tally(trie, prices, inner, np.zeros(len(inner), np.int64), sums)
    return sums


@helper
def _add_sums(into: Item, more: Item) -> None:
    into.data += more.data
    into.penalty += more.penalty
    into.events += more.events
    into.states += more.states
    into.once += more.once


@kernel
def _tally_orders(trie: Trie, prices: Prices, here: Array, below: Array) -> None:
    for i in range(1, len(prices.data)):
        node = trie.nodes[i]
        if node.family != ROOT or not node.total:
            continue
        _add_state(trie, prices, i, 1.0, here, node.depth)
        rest = _uncovered(trie, prices, i)
        if rest > 0:  # A leaf is also a state of every higher order.
            _add_state(trie, prices, i, rest, below, node.depth + 1)
            length = trie.tails[node.tail]
            if length and trie.tails[node.tail + length] == START:
                below[node.depth + length].states -= 1
    for depth in range(1, len(here)):
        _add_sums(below[depth], below[depth - 1])
        _add_sums(here[depth], below[depth])
        here[depth].depth = depth


def tally_orders(trie: Trie, prices: Prices, max_depth: int) -> Array:
    """The sums of the fixed orders 0 to `max_depth` over the symbols."""
    here, below = np.zeros(MAX_TOKENS + 2, SUM), np.zeros(MAX_TOKENS + 2, SUM)
    _tally_orders(trie, prices, here, below)
    return here[: max_depth + 1]
