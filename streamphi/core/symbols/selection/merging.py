"""Learns a machine from a tree: close the tree, then merge states while Cost falls.

Merging two states also merges, symbol by symbol, the states that they lead to, so the machine
stays deterministic on every transition that was seen. A merged state is a set of contexts, so its
counts are sums of the trie's: it has scored every event, and its memory is bounded by the tree's.

Among many pairs some look alike by chance. So each union must also save the bits that it takes to
name its two states; without that toll, merged machines predict worse than their trees.
"""

from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, helper, kernel
from streamphi.core.kit.hashing import mix
from streamphi.core.symbols.engine.trie import MAX_TOKENS, ROOT, START, Trie, find_child
from streamphi.core.symbols.selection.cost import SUM, TIE, xlogx

MAX_STATES, MAX_TABLE = 1024, 1 << 18  # Larger closures stay trees: states, states times symbols.
# Passes over all states, and merges tried for each with its most alike rivals. Each try costs a
# pass over the table, and the search is greedy anyway.
PASSES, TRIES = 3, 2
_NOTHING = 1e-6  # What rounding can leave of a count when a merge is undone.


class Machine(NamedTuple):
    """States being merged, as a union-find whose changes can be undone."""

    counts: Array  # [state, symbol]. Column 0 has the total.
    moves: Array  # [state, symbol]: the next state, or -1 if never seen.
    kinds: Array
    owner: Array
    pairs: Array  # Work to do, and then the unions made.
    symbols: Array


@helper
def _context(trie: Trie, node: int, tokens: Array) -> int:
    """Write a node's tokens from index 1 on, and return how many."""
    depth = int(trie.nodes[node].depth)
    for k in range(depth, 0, -1):
        tokens[k], node = trie.nodes[node].token, trie.nodes[node].parent
    return depth


@kernel
def _close(trie: Trie, inner: Array, found: Array, tokens: Array) -> int:
    """Add each inner context without its newest symbol. Then list the leaves, or return 0."""
    count = 0
    for i in range(len(inner)):
        if inner[i] and trie.nodes[i].family == ROOT:
            found[count] = i
            count += 1
    while count:
        count -= 1
        node = ROOT
        for k in range(2, _context(trie, found[count], tokens) + 1):
            node = find_child(trie, node, tokens[k])
            if not node or trie.nodes[node].tail:  # Pruned since.
                return 0
            if not inner[node]:
                inner[node], found[count] = True, node
                count += 1
    for i in range(len(inner)):
        leaf = trie.nodes[i]
        if inner[leaf.parent] and not inner[i] and leaf.family == ROOT and leaf.total:
            found[count] = i
            count += 1
    return count


@kernel
def _tabulate(
    trie: Trie, inner: Array, leaves: Array, state_of: Array, m: Machine, tokens: Array
) -> None:
    for state, leaf in enumerate(leaves):
        length, at = _context(trie, leaf, tokens), trie.nodes[leaf].first
        m.counts[state, 0], m.kinds[state] = trie.nodes[leaf].total, trie.nodes[leaf].kinds
        while at:
            cell = trie.cells[at]
            tokens[0], node, k = cell.symbol, ROOT, 0
            while inner[node] and k <= length:
                node = find_child(trie, node, tokens[k])
                k += 1
            if cell.count:
                m.counts[state, cell.symbol], m.moves[state, cell.symbol] = (
                    cell.count,
                    state_of[node],
                )
            at = cell.next


@helper
def _find(m: Machine, state: int) -> int:
    while m.owner[state] != state:
        state = m.owner[state]
    return state


@helper
def _list_symbols(m: Machine, state: int) -> int:
    count = 0
    for symbol in range(1, m.counts.shape[1]):
        m.symbols[count] = symbol
        count += m.counts[state, symbol] > 0
    return count


@helper
def _gain(m: Machine, penalties: Array, keep: int, drop: int, listed: int) -> float:
    """The bits saved by pooling two states. `symbols` must list those of `drop`."""
    a, b = m.counts[keep, 0], m.counts[drop, 0]
    gain, kinds = 0.0, m.kinds[keep] + listed
    for symbol in m.symbols[:listed]:
        first, second = m.counts[keep, symbol], m.counts[drop, symbol]
        if first:
            gain += xlogx(first + second) - xlogx(first) - xlogx(second)
            kinds -= 1
    gain += penalties[m.kinds[keep]] + penalties[listed] - penalties[min(kinds, len(penalties) - 1)]
    return float(gain + xlogx(a) + xlogx(b) - xlogx(a + b))


@helper
def _try_merge(m: Machine, penalties: Array, first: int, second: int, toll: float) -> bool:
    """Merge two states and all that follows from it. Undone unless Cost fell by the tolls."""
    todo, made = m.pairs[0], m.pairs[1]
    todo[0, 0], todo[0, 1] = first, second
    waiting, unions, gain = 1, 0, 0.0
    while waiting:
        waiting -= 1
        a, b = _find(m, todo[waiting, 0]), _find(m, todo[waiting, 1])
        if a == b:
            continue
        keep, drop = min(a, b), max(a, b)
        listed = _list_symbols(m, drop)
        gain += _gain(m, penalties, keep, drop, listed)
        m.owner[drop], made[unions, 0], made[unions, 1] = keep, keep, drop
        unions += 1
        m.counts[keep, 0] += m.counts[drop, 0]
        for symbol in m.symbols[:listed]:
            if not m.counts[keep, symbol]:
                m.kinds[keep] += 1
                m.moves[keep, symbol] = -1
            m.counts[keep, symbol] += m.counts[drop, symbol]
            if m.moves[keep, symbol] < 0:
                m.moves[keep, symbol] = m.moves[drop, symbol]
            elif m.moves[drop, symbol] >= 0:
                todo[waiting, 0], todo[waiting, 1] = m.moves[keep, symbol], m.moves[drop, symbol]
                waiting += 1
    if gain > TIE + toll * unions:
        return True
    for k in range(unions - 1, -1, -1):
        keep, drop = made[k, 0], made[k, 1]
        m.owner[drop] = drop
        m.counts[keep, 0] -= m.counts[drop, 0]
        for symbol in m.symbols[: _list_symbols(m, drop)]:
            m.counts[keep, symbol] -= m.counts[drop, symbol]
            if m.counts[keep, symbol] < _NOTHING:
                m.counts[keep, symbol] = 0
                m.kinds[keep] -= 1
    return False


@kernel
def _merge(m: Machine, penalties: Array, least: Array, live: Array, gains: Array) -> None:
    """Offer each state, from the most used down, to the more used states that it is most like.

    `least[u]` is the least penalty of a state with u or more symbols. Pooling never saves data
    bits, so most pairs are ruled out by what their penalties could save.
    """
    slack = TIE  # The most that a state's penalty can fall as it gains symbols.
    for kinds in range(len(least)):
        slack = max(slack, penalties[kinds] - least[kinds] + TIE)
    for _ in range(PASSES):
        count, merged = 0, False
        for state in range(len(m.owner)):
            if m.owner[state] != state:
                continue
            listed, toll = _list_symbols(m, state), 2 * np.log2(count + 1)
            rivals = count if penalties[listed] + slack > toll else 0
            for k in range(rivals):
                kinds, gains[k] = m.kinds[live[k]], 0.0
                most = penalties[kinds] + penalties[listed] - least[max(kinds, listed)]
                if most > toll and m.owner[live[k]] == live[k]:
                    gains[k] = _gain(m, penalties, live[k], state, listed)
            for _ in range(TRIES):
                best, most = 0, toll
                for k in range(rivals):
                    if gains[k] > most:
                        best, most = k, gains[k]
                if most == toll or _try_merge(m, penalties, live[best], state, toll):
                    break
                gains[best] = 0
            if m.owner[state] == state:
                live[count] = state
                count += 1
            else:
                merged = True
        if not merged:
            break
    for state in range(len(m.owner)):
        m.owner[state] = _find(m, state)


@kernel
def _sum_up(
    trie: Trie, leaves: Array, m: Machine, penalties: Array, sums: Array, reached: Array
) -> None:
    total = sums[0]
    for state, leaf in enumerate(leaves):
        node = trie.nodes[leaf]
        total.digest ^= mix(mix(leaf, leaves[m.owner[state]]), 0)
        total.depth = max(total.depth, node.depth)
        if node.token != START and not reached[m.owner[state]]:
            reached[m.owner[state]] = True
            total.states += 1
        if m.owner[state] == state:
            total.data += xlogx(m.counts[state, 0])
            for symbol in m.symbols[: _list_symbols(m, state)]:
                total.data -= xlogx(m.counts[state, symbol])
            total.penalty += penalties[m.kinds[state]]
            total.events += m.counts[state, 0]


class Merged(NamedTuple):
    inner: Array  # The closed tree.
    leaves: Array
    labels: Array  # Each leaf's state, from 1.
    sums: Array


def merge(trie: Trie, inner: Array, penalties: Array, symbols: int) -> Merged | None:
    """The machine learnt from a tree over the symbols, if any two of its states merge."""
    inner, found = inner.copy(), np.empty(len(inner), np.int64)
    tokens = np.zeros(MAX_TOKENS + 1, np.int64)
    count = _close(trie, inner, found, tokens)
    if not 1 < count <= min(MAX_STATES, MAX_TABLE // (symbols + 1)):
        return None
    leaves = found[:count]
    leaves = leaves[np.argsort(-trie.nodes["total"][leaves], kind="stable")]
    state_of = np.full(len(inner), -1, np.int32)
    state_of[leaves] = states = np.arange(count)
    shape = (count, symbols + 1)
    # Each union uses up the transitions that it adds work for, so their number bounds the work.
    pairs = np.empty((2, int(trie.nodes["kinds"][leaves].sum()) + 1, 2), np.int32)
    kinds, listed = np.zeros(count, np.int64), np.zeros(symbols + 1, np.int64)
    m = Machine(np.zeros(shape), np.full(shape, -1, np.int32), kinds, states.copy(), pairs, listed)
    _tabulate(trie, inner, leaves, state_of, m, tokens)
    least = np.minimum.accumulate(penalties[::-1])[::-1].copy()
    _merge(m, penalties, least, np.empty(count, np.int64), np.zeros(count))
    if (m.owner == states).all():
        return None
    sums = np.zeros(1, SUM)
    _sum_up(trie, leaves, m, penalties, sums, np.zeros(count, np.bool_))
    return Merged(inner, leaves, m.owner + 1, sums)
