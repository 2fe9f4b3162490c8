"""The active map's own prediction.

From the root down to the current state, each estimate discounts its counts by 0.7 and gives what
that frees to the one above: `q = (c - 0.7 + (0.5 + 0.7 u) q_above) / (n + 0.5)`. Above the root,
all the mass is on a new symbol. Unrolled, that is a share of each link's discounted counts.
"""

from streamphi.core.kit.compiling import Array, helper, widened
from streamphi.core.kit.hashing import mix
from streamphi.core.symbols.engine.counting import (
    AT_START,
    CAP,
    events_since,
    read_tokens,
    run_length,
)
from streamphi.core.symbols.engine.state import MERGED, RUN_MACHINE, SINCE_MACHINE, State
from streamphi.core.symbols.engine.trie import ACTIVE, ROOT, START, find_cell, find_child

DISCOUNT = 0.7


@helper
def machine_state(s: State, history: Array) -> int:
    """The state of the active built-in machine, as a token under ACTIVE."""
    head = s.head[0]
    if head.kind == SINCE_MACHINE and history[0, 0] == START:
        return AT_START
    if head.kind == SINCE_MACHINE:
        return int(min(events_since(history, head.marker), head.cap))
    return int(history[0, 0] * CAP + min(run_length(history), head.cap) - 1)


@helper
def state_digest(s: State, history: Array) -> int:
    """32 bits for a history's state. A tree's state has those of its context, in any tree."""
    head = s.head[0]
    if head.kind == SINCE_MACHINE or head.kind == RUN_MACHINE:
        return mix(mix(head.kind, head.marker), machine_state(s, history)) >> 32 & 0xFFFFFFFF
    lens = s.lenses[head.lens]
    node, digest = find_child(s.trie, 0, lens.family), widened(lens.family)
    lag = part = 0
    while node and s.trie.nodes[node].split and lag < history.shape[1]:
        token = widened(history[lens.columns[part], lag])
        node, digest = find_child(s.trie, node, token), mix(digest, token)
        lag, part = (lag + 1, 0) if part + 1 == lens.width else (lag, part + 1)
    return digest >> 32 & 0xFFFFFFFF


@helper
def _link_tree(s: State, history: Array) -> int:
    """Link the nodes down to the active tree's state, and return how many there are."""
    head, work, links = s.head[0], s.scratch.work[0], s.scratch.links
    tokens, length, node = s.scratch.walk[0].tokens, work.length, ROOT
    if head.lens:
        length = read_tokens(s.lenses[head.lens], history, tokens)
        node = find_child(s.trie, 0, s.lenses[head.lens].family)
    count = 1
    for depth in range(length):
        if not s.trie.nodes[node].split:
            break
        if head.lens:
            child = find_child(s.trie, node, tokens[depth])
        else:
            child = work.path[depth + 1] if depth < work.depth else 0
        if not child:
            work.state = -node
            return count
        links[count].node = node = child
        count += 1
    work.state = node
    return count


@helper
def link(s: State, history: Array) -> None:
    """Find the active state and its links' shares. The symbols' path must have been walked."""
    head, work, links = s.head[0], s.scratch.work[0], s.scratch.links
    links[0].node = ROOT
    if head.kind == SINCE_MACHINE or head.kind == RUN_MACHINE:
        token = machine_state(s, history)
        links[1].node = find_child(s.trie, ACTIVE, token)
        work.state, work.links = token, 2
    else:
        work.links = _link_tree(s, history)
        if head.kind == MERGED and work.state > 0 and s.trie.nodes[work.state].label:
            label = s.trie.nodes[work.state].label
            links[work.links - 1].node = find_child(s.trie, ACTIVE, label)
    left = 1.0
    for k in range(work.links - 1, -1, -1):
        node = s.trie.nodes[links[k].node]
        escape = 0.5 + DISCOUNT * node.kinds
        links[k].share = left / (node.total / head.unit - head.discount * node.kinds + escape)
        left = links[k].share * escape
    work.active_novel = left


@helper
def discounted(s: State, cell: int) -> float:
    return float(max(s.trie.cells[cell].count / s.head[0].unit - s.head[0].discount, 0.0))


@helper
def active_probability(s: State, symbol: int) -> float:
    """A known symbol's probability."""
    work, head = s.scratch.work[0], s.head[0]
    probability = work.active_novel * floor_share(s)
    for k in range(work.links):
        each = s.scratch.links[k]
        probability += each.share * discounted(s, find_cell(s.trie, each.node, symbol))
    return float(probability) if symbol <= head.symbols else 0.0


@helper
def floor_share(s: State) -> float:
    """Each known symbol's part of the mass above the root: none, unless one was forgotten."""
    symbols = s.head[0].symbols
    return 1.0 / (symbols + 1) if s.trie.nodes[ROOT].kinds < symbols else 0.0


@helper
def active_novel(s: State) -> float:
    return float(s.scratch.work[0].active_novel * (1 - s.head[0].symbols * floor_share(s)))
