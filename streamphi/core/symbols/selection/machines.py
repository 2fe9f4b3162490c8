"""The built-in machines' Costs at every cap, from their counts at the largest.

"Events since a" with cap k has the states 0 to k - 1 and "k or more". "Length of the current
run" has a state for each last symbol and length 1 to k - 1, and "k or more". Like a tree, each
also has a state for the start.
"""

from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, helper, kernel
from streamphi.core.symbols.engine.counting import CAP, MARKERS
from streamphi.core.symbols.engine.trie import (
    ACTIVE,
    CELLS,
    NODES,
    ROOT,
    RUN,
    SINCE,
    START,
    Trie,
    add,
    child_of,
)
from streamphi.core.symbols.selection.cost import SUM, Prices, xlogx

_NOTHING = 1e-6  # What rounding can leave of a count that was taken away whole.


class Rows(NamedTuple):
    """One family's states by token, with their cells side by side: far quicker than their lists."""

    nodes: Array
    starts: Array
    symbols: Array
    counts: Array


@kernel
def _gather(trie: Trie, family: int, places: Array, rows: Rows) -> None:
    """`places` has, for each node that is listed, one more than the place of its next cell."""
    for i in range(trie.used[NODES]):
        if trie.nodes[i].parent == family and trie.nodes[i].token < len(rows.nodes) - 1:
            rows.nodes[trie.nodes[i].token] = i
    rows.nodes[-1] = ROOT
    for row, node in enumerate(rows.nodes):
        places[node] = rows.starts[row] + 1 if node else 0
        rows.starts[row + 1] = rows.starts[row] + trie.nodes[node].cells
    for cell in trie.cells[: trie.used[CELLS]]:
        at = places[cell.node] - 1
        if at >= 0:
            rows.symbols[at], rows.counts[at] = cell.symbol, cell.count
            places[cell.node] += 1


def _rows(trie: Trie, family: int, symbols: int) -> Rows:
    """The row after the last symbol's states is the root's."""
    (nodes, cells, _), count = trie.used.tolist(), (symbols + 1) * CAP + 1
    listed, starts = np.zeros(count, np.int64), np.zeros(count + 1, np.int64)
    rows = Rows(listed, starts, np.empty(cells, np.int32), np.empty(cells))
    _gather(trie, family, np.zeros(nodes, np.int32), rows)
    return rows


@helper
def _shift(rows: Rows, row: int, sign: float, pool: Array, terms: Array) -> None:
    """Add a row's counts to a pooled state. `terms` keeps its sum of c log c, total and kinds."""
    for at in range(rows.starts[row], rows.starts[row + 1]):
        old = pool[rows.symbols[at]]
        new = old + sign * rows.counts[at]
        new = pool[rows.symbols[at]] = new if new > _NOTHING else 0.0
        terms[0] += xlogx(new) - xlogx(old)
        terms[1] += new - old
        terms[2] += (new > 0) - (old > 0)


@helper
def _add_pool(terms: Array, penalties: Array, sums: Array, cap: int) -> None:
    if terms[2]:
        sums[cap].data += max(xlogx(terms[1]) - terms[0], 0.0)
        sums[cap].penalty += penalties[min(int(terms[2]), len(penalties) - 1)]
        sums[cap].events += terms[1]
        sums[cap].states += 1


@helper
def _add_node(trie: Trie, prices: Prices, node: int, sums: Array, first_cap: int) -> None:
    for cap in range(first_cap, CAP + 1 if trie.nodes[node].total else 0):
        sums[cap].data += prices.data[node]
        sums[cap].penalty += prices.penalty[node]
        sums[cap].events += trie.nodes[node].total
        sums[cap].states += 1


@kernel
def _tally_since(
    trie: Trie, rows: Rows, prices: Prices, penalties: Array, pools: Array, sums: Array
) -> None:
    """The last three items of a pool are its terms."""
    start, terms = rows.nodes[START], pools[1, -3:]
    _shift(rows, len(rows.nodes) - 1, 1.0, pools[0], pools[0, -3:])
    _shift(rows, START, -1.0, pools[0], pools[0, -3:])
    for marker in range(1, len(sums)):
        for k in range(pools.shape[1]):
            pools[1, k] = pools[0, k]
        _add_node(trie, prices, start, sums[marker], 1)
        for lag in range(CAP):
            _shift(rows, marker * CAP + lag, -1.0, pools[1], terms)
            _add_node(trie, prices, rows.nodes[marker * CAP + lag], sums[marker], lag + 1)
            _add_pool(terms, penalties, sums[marker], lag + 1)
            sums[marker, lag + 1].states -= trie.nodes[start].total > 0


def tally_since(trie: Trie, prices: Prices, penalties: Array, symbols: int) -> Array:
    """The sums of "events since a", by a and cap."""
    markers = min(symbols, MARKERS)
    sums, pools = np.zeros((markers + 1, CAP + 1), SUM), np.zeros((2, symbols + 4))
    _tally_since(trie, _rows(trie, SINCE, markers), prices, penalties, pools, sums)
    return sums


@kernel
def _tally_runs(
    trie: Trie, rows: Rows, prices: Prices, penalties: Array, pool: Array, sums: Array
) -> None:
    terms = pool[-3:]
    for last in range(len(pool) - 3):
        terms[0] = terms[1] = terms[2] = 0.0
        for length in range(CAP, 0, -1):
            row = last * CAP + length - 1
            if rows.nodes[row] or terms[2]:
                _shift(rows, row, 1.0, pool, terms)
                _add_node(trie, prices, rows.nodes[row], sums, length + 1)
                _add_pool(terms, penalties, sums, length)
                sums[length].states -= last == START and terms[2] > 0
        for at in range(rows.starts[last * CAP], rows.starts[(last + 1) * CAP]):
            pool[rows.symbols[at]] = 0


def tally_runs(trie: Trie, prices: Prices, penalties: Array, symbols: int) -> Array:
    """The sums of "length of the current run", by cap."""
    sums = np.zeros(CAP + 1, SUM)
    _tally_runs(trie, _rows(trie, RUN, symbols), prices, penalties, np.zeros(symbols + 4), sums)
    return sums


@kernel
def pour(trie: Trie, sources: Array, states: Array, signs: Array) -> None:
    """Add nodes' counts to states of the active machine. What is taken away must come last."""
    for i in range(len(sources)):
        target, at = child_of(trie, ACTIVE, states[i]), trie.nodes[sources[i]].first
        while at:
            cell = trie.cells[at]
            amount = signs[i] * cell.count
            known = add(trie, target, cell.symbol, amount) if amount else 0
            if known and trie.cells[known].count < _NOTHING:
                trie.nodes[target].total -= trie.cells[known].count
                trie.nodes[target].kinds -= trie.cells[known].count - amount > 0
                trie.cells[known].count = 0
            at = cell.next
