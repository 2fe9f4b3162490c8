"""Reads a trie from Python, by contexts, and counts a window of events into one."""

import numpy as np

from streamphi.core.kit.compiling import Array, kernel
from streamphi.core.kit.lanes import LANES
from streamphi.core.symbols.engine.counting import WALK, Window, count_window, most_added
from streamphi.core.symbols.engine.trie import CELLS, NODES, Trie, find_child, with_room

Context = tuple[int, ...]  # Tokens, newest first.


@kernel
def child(trie: Trie, node: int, token: int) -> int:
    """A node's child, or 0."""
    return find_child(trie, node, token)


def contexts_of(trie: Trie, nodes: Array) -> dict[int, Context]:
    """The context of each of these nodes, which rise and include all their ancestors."""
    found: dict[int, Context] = {}
    parents, tokens = (trie.nodes[field][nodes].tolist() for field in ("parent", "token"))
    for node, parent, token in zip(nodes.tolist(), parents, tokens, strict=True):
        found[node] = (*found[parent], token) if parent else ()
    return found


def context_of(trie: Trie, node: int) -> Context:
    tokens = []
    while parent := trie.nodes["parent"][node]:
        tokens.append(int(trie.nodes["token"][node]))
        node = parent
    return tuple(reversed(tokens))


def marks_of(trie: Trie, family: int, inner: list[Context]) -> Array:
    """Marks the nodes of these contexts, as far as the trie has them and can look past them."""
    marks = np.zeros(trie.used[NODES], np.bool_)
    nodes: dict[Context, int] = {}
    for context in sorted(inner, key=len):
        parent = nodes.get(context[:-1]) if context else 0
        node = 0 if parent is None else child(trie, parent, context[-1] if context else family)
        if node and not trie.nodes["tail"][node]:
            nodes[context], marks[node] = node, True
    return marks


def counts_of(trie: Trie, nodes: list[int], unit: float = 1.0) -> dict[int, dict[int, float]]:
    """What followed each of these nodes, for those that have any count."""
    wanted = np.zeros(trie.used[NODES], np.bool_)
    wanted[nodes] = True
    cells = trie.cells[: trie.used[CELLS]]
    cells = cells[np.flatnonzero(wanted[cells["node"]])]
    counts: dict[int, dict[int, float]] = {}
    for count, node, symbol in cells[["count", "node", "symbol"]].tolist():
        if count:
            counts.setdefault(node, {})[symbol] = count / unit
    return counts


def counted(trie: Trie, lenses: Array, window: Window, end: int, outcomes: Array) -> Trie:
    """The trie, with `outcomes` counted for the contexts of the events before `end`."""
    lags = max(LANES, *(-(-lenses["depth"] // lenses["width"])).tolist())
    history = np.zeros((window.rows.shape[1], lags), np.uint16)
    margin, work = np.array(most_added(lenses)), np.zeros(1, WALK)
    outcomes = outcomes.astype(np.int64)
    while len(outcomes):
        trie = with_room(trie, *(margin + len(outcomes)))
        room = np.array([len(trie.nodes), len(trie.cells), len(trie.tails)]) - margin
        outcomes = outcomes[
            count_window(trie, room, lenses, window, end, outcomes, history, work) :
        ]
    return trie
