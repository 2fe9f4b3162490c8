"""Next-symbol counts for every context that occurred: one sparse forest per stream.

A node is a context, and its children add one older token each. A cell holds how often one symbol
followed one node. Node 0 and cell 0 are empty and stand for "absent". A child's index is above its
parent's, so a scan backwards is bottom-up. Each child of node 0 roots a family of nodes.

A context seen once stays a single leaf, with its older tokens kept as a tail. It hands its count
down when it is visited again, so memory follows the data and the counts are still exact.
"""

from operator import lt
from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, doubled, grown, helper, kernel, layout
from streamphi.core.kit.hashing import scatter
from streamphi.core.kit.lanes import prefetch

START = 0  # The token before a history's first event. No context goes on past it.
ROOT, SINCE, RUN, ACTIVE = 1, 2, 3, 4  # The first families. Each number is also its root's index.
MAX_TOKENS = 64
NODES, CELLS, TAILS = 0, 1, 2  # The items of `Trie.used`.
_LEAST_GROWTH_BYTES = 6144

NODE = layout(
    total="<f8",  # The sum of the cells' counts.
    parent="<i4",
    token="<i4",
    first="<i4",  # The head of a linked list of cells.
    tail="<i4",  # Where `tails` has the number of older tokens and then those, or 0.
    label="<i4",  # Its state in the active merged machine, or 0.
    mass="<u4",  # The sum of the cells' weights.
    cells="<u2",
    kinds="<u2",  # Cells whose count is above zero.
    family="<u2",
    depth="u1",
    split="u1",  # Whether the active map looks past this node.
)
CELL = layout(
    count="<f8",
    node="<i4",
    symbol="<i4",
    next="<i4",
    weight="<u4",  # For the blend: counted only where no longer context had seen the symbol.
)


class Trie(NamedTuple):
    used: Array
    nodes: Array
    cells: Array
    tails: Array
    node_index: Array  # Open addressing, at most three quarters full.
    cell_index: Array  # The same, without each node's first cell. Most nodes have no other.


def indexed(nodes: Array, cells: Array, tails: Array, spare: float = 0.0) -> Trie:
    """A trie of these items, with its indexes built and room for that share more."""
    used = np.array([len(nodes), len(cells), len(tails)], np.int64)
    none = np.zeros(1, np.int32)
    return with_room(
        Trie(used, nodes, cells, tails, none, none), *(int(n * spare) + 1 for n in used)
    )


def empty_trie() -> Trie:
    nodes = np.zeros(ACTIVE + 1, NODE)
    nodes["token"] = nodes["family"] = range(ACTIVE + 1)
    return indexed(nodes, np.zeros(1, CELL), np.zeros(1, np.uint16))


def roomy(array: Array, needed: int) -> int:
    """The length to grow an array to. It grows by little, as a daemon holds thousands of them."""
    return needed + max(needed // 8, _LEAST_GROWTH_BYTES * len(array) // array.nbytes)


def with_room(trie: Trie, nodes: int, cells: int, tails: int) -> Trie:
    """The same trie, able to take that many more of each item."""
    arrays, old = [trie.nodes, trie.cells, trie.tails], (trie.node_index, trie.cell_index)
    used = trie.used.tolist()
    wanted = used[NODES] + nodes, used[CELLS] + cells, used[TAILS] + tails
    if any(map(lt, map(len, arrays), wanted)):
        for i, size in enumerate(map(roomy, arrays, wanted)):  # They grow together.
            if size > len(arrays[i]):
                arrays[i] = grown(arrays[i][: used[i]], size)
    elif len(trie.node_index) > 1:
        return trie
    firsts = int(np.count_nonzero(trie.nodes["first"]))
    sizes = [doubled(64, n * 4 // 3) for n in (len(arrays[NODES]), len(arrays[CELLS]) - firsts)]
    new = [a if len(a) == n else np.zeros(n, np.int32) for a, n in zip(old, sizes, strict=True)]
    larger = Trie(trie.used, *arrays, *new)
    if new[0] is not old[0] or new[1] is not old[1]:
        _fill_indexes(larger, new[0] is not old[0], new[1] is not old[1])
    return larger


@helper
def _home(index: Array, node: int, token: int) -> int:
    return scatter((node << 21) + token) >> 32 & (len(index) - 1)


@helper
def _enter(index: Array, node: int, token: int, item: int) -> None:
    at = _home(index, node, token)
    while index[at]:
        at = (at + 1) & (len(index) - 1)
    index[at] = item


@kernel
def _fill_indexes(trie: Trie, nodes: bool, cells: bool) -> None:
    for i in range(1, trie.used[NODES] if nodes else 0):
        _enter(trie.node_index, trie.nodes[i].parent, trie.nodes[i].token, i)
    for i in range(1, trie.used[CELLS] if cells else 0):
        if trie.nodes[trie.cells[i].node].first != i:
            _enter(trie.cell_index, trie.cells[i].node, trie.cells[i].symbol, i)


@helper
def find_child(trie: Trie, node: int, token: int) -> int:
    at = _home(trie.node_index, node, token)
    while True:
        child = np.uint32(trie.node_index[np.uint64(at)])
        if child == 0 or (trie.nodes[child].parent == node and trie.nodes[child].token == token):
            return int(np.int64(child))
        at = (at + 1) & (len(trie.node_index) - 1)


@helper
def find_cell(trie: Trie, node: int, symbol: int) -> int:
    first = np.uint32(trie.nodes[np.uint64(node)].first)
    if trie.cells[first].symbol == symbol:
        return int(np.int64(first))
    if not trie.cells[first].next:
        return 0
    at = _home(trie.cell_index, node, symbol)
    while True:
        cell = np.uint32(trie.cell_index[np.uint64(at)])
        if cell == 0 or (trie.cells[cell].node == node and trie.cells[cell].symbol == symbol):
            return int(np.int64(cell))
        at = (at + 1) & (len(trie.cell_index) - 1)


@helper
def expect_cell(trie: Trie, node: int, symbol: int) -> None:
    prefetch(trie.cell_index, _home(trie.cell_index, node, symbol))


@helper
def new_child(trie: Trie, node: int, token: int) -> int:
    child: int = trie.used[NODES]
    trie.used[NODES] += 1
    made, parent = trie.nodes[child], trie.nodes[node]
    made.parent, made.token = node, token
    made.family = parent.family if node else token
    made.depth = parent.depth + 1 if node else 0
    _enter(trie.node_index, node, token, child)
    return child


@helper
def child_of(trie: Trie, node: int, token: int) -> int:
    """A node's child, made if need be."""
    child = find_child(trie, node, token)
    return child if child else new_child(trie, node, token)


@helper
def add(trie: Trie, node: int, symbol: int, amount: float) -> int:
    """Add to a count. Returns the cell if it was there before, and 0 if it is new."""
    owner = trie.nodes[node]
    cell = known = find_cell(trie, node, symbol)
    if not known:
        cell = trie.used[CELLS]
        trie.used[CELLS] += 1
        made = trie.cells[cell]
        made.node, made.symbol, made.next, made.weight = node, symbol, owner.first, 1
        if owner.first:
            _enter(trie.cell_index, node, trie.cells[owner.first].symbol, owner.first)
        owner.first = cell
        owner.cells += 1
        owner.mass += 1
    if trie.cells[cell].count == 0 and amount > 0:
        owner.kinds += 1
    trie.cells[cell].count += amount
    owner.total += amount
    return known


@helper
def walk(trie: Trie, root: int, tokens: Array, length: int, path: Array) -> int:
    """Fill `path` with the nodes that exist along a context, and return the last one's depth."""
    path[0] = node = root
    for depth in range(length):
        node = find_child(trie, node, tokens[depth])
        if not node:
            return depth
        path[depth + 1] = node
    return length


@helper
def tail_match(trie: Trie, leaf: int, tokens: Array, depth: int, length: int) -> int:
    """How many tokens past `depth` a context shares with the one that a leaf has seen."""
    tail, shared = trie.nodes[leaf].tail, 0
    most = min(trie.tails[tail], length - depth)
    while shared < most and trie.tails[tail + 1 + shared] == tokens[depth + shared]:
        shared += 1
    return shared


@helper
def extend(trie: Trie, tokens: Array, length: int, path: Array, depth: int) -> int:
    """Carry a walk on from `depth`, making nodes until the context is told from all others."""
    while depth < length:
        node, child = path[depth], 0
        tail = trie.nodes[node].tail
        if tail:
            heir = new_child(trie, node, trie.tails[tail + 1])
            seen = trie.cells[trie.nodes[node].first]
            add(trie, heir, seen.symbol, seen.count)
            child = heir if trie.tails[tail + 1] == tokens[depth] else 0
            if trie.tails[tail] > 1:
                trie.tails[tail + 1] = trie.tails[tail] - 1
                trie.nodes[heir].tail = tail + 1
            trie.nodes[node].tail = 0
        depth += 1
        path[depth] = child if child else new_child(trie, node, tokens[depth - 1])
        if not child:
            if depth < length:
                trie.nodes[path[depth]].tail = tail = trie.used[TAILS]
                trie.tails[tail] = length - depth
                for k in range(length - depth):
                    trie.tails[tail + 1 + k] = tokens[depth + k]
                trie.used[TAILS] += 1 + length - depth
            return depth
    trie.nodes[path[depth]].tail = 0  # Only a tail from before `max_depth` was lowered.
    return depth


@helper
def count_path(
    trie: Trie, path: Array, depth: int, symbol: int, amount: float, weigh: bool
) -> None:
    """Count a symbol at every node of a path. `weigh` also teaches the blend."""
    for d in range(depth, -1, -1):
        known = add(trie, path[d], symbol, amount)
        if known and weigh:
            weigh = False
            if trie.nodes[path[d]].mass < 1 << 31:
                trie.cells[known].weight += 1
                trie.nodes[path[d]].mass += 1
