"""Changes to the whole trie at once: dropping its least used nodes, and ageing its counts."""

import numpy as np

from streamphi.core.kit.compiling import Array, kernel
from streamphi.core.symbols.engine.trie import CELLS, NODES, TAILS, Trie, indexed

FORGOTTEN = 0.05  # An aged count below this becomes zero.


@kernel
def _worth(trie: Trie, worth: Array) -> None:
    """How much each node is used. Ties go to the shorter, then the newer context."""
    for i in range(len(worth) - 1, 0, -1):
        node = trie.nodes[i]
        own = max(node.total, float(node.mass)) - node.depth * 1e-3 + i / len(worth) * 1e-4
        worth[i] = max(worth[i], own) if node.parent else np.inf
        worth[node.parent] = max(worth[node.parent], worth[i])


@kernel
def _copy_tails(nodes: Array, old: Array, new: Array) -> int:
    used = 1
    for node in nodes:
        if node.tail:
            for k in range(old[node.tail] + 1):
                new[used + k] = old[node.tail + k]
            node.tail = used
            used += new[used] + 1
    return used


def pruned(trie: Trie, most_nodes: int, most_cells: int, spare: float = 0.0) -> Trie:
    """A trie of the most used nodes that fit. Every kept node keeps its parent and its counts."""
    nodes, cells = trie.nodes[: trie.used[NODES]], trie.cells[: trie.used[CELLS]]
    worth = np.zeros(len(nodes))
    _worth(trie, worth)
    count, held = min(most_nodes, len(nodes) - 1), most_cells + 1
    while held > most_cells:  # No node is worth more than its parent.
        keep = (worth > np.partition(worth, -count - 1)[-count - 1]) | (worth == np.inf)
        held = int(nodes["cells"][keep].sum()) if count else 0
        count = count * 4 // 5

    keep_cells = keep[cells["node"]]
    node_at, cell_at = (np.cumsum(mask, dtype=np.int32) - 1 for mask in (keep, keep_cells))
    nodes, cells = nodes[keep], cells[keep_cells]
    nodes["parent"], nodes["first"] = node_at[nodes["parent"]], cell_at[nodes["first"]]
    cells["node"], cells["next"] = node_at[cells["node"]], cell_at[cells["next"]]
    tails = np.zeros(trie.used[TAILS], np.uint16)
    return indexed(nodes, cells, tails[: _copy_tails(nodes, trie.tails, tails)], spare)


@kernel
def scale_counts(trie: Trie, factor: float, family: int) -> None:
    """Multiply the counts of one family, or with family 0 of all. The blend's weights stay."""
    for node in trie.nodes[: trie.used[NODES]]:
        if family == 0 or node.family == family:
            node.total, node.kinds = 0.0, 0
            at = node.first
            while at:
                cell = trie.cells[at]
                cell.count = cell.count * factor if cell.count * factor >= FORGOTTEN else 0.0
                node.total += cell.count
                node.kinds += cell.count > 0
                at = cell.next
