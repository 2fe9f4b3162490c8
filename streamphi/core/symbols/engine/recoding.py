"""Rewrites a stream's arrays after an alphabet has forgotten some texts.

`table` gives each old code's new one, or UNSEEN. Counts of a forgotten symbol go, and so do the
contexts that hold a forgotten text, as if pruned. Histories and the window keep it as UNSEEN.
"""

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.engine.arrays import Engine
from streamphi.core.symbols.engine.counting import CAP, UNSEEN
from streamphi.core.symbols.engine.learnt_machine import recoded
from streamphi.core.symbols.engine.slot_tables import spelt_out
from streamphi.core.symbols.engine.slots import DEPTH
from streamphi.core.symbols.engine.state import State
from streamphi.core.symbols.engine.trie import (
    ACTIVE,
    CELLS,
    MAX_TOKENS,
    NODES,
    ROOT,
    RUN,
    SINCE,
    Trie,
    indexed,
)

# A pass costs about as much as learning one event for every ITEMS_PER_EVENT items that it rewrites,
# and LEAST_WAIT events besides. Waiting that long for the next keeps a flood's time linear.
ITEMS_PER_EVENT, LEAST_WAIT = 256, 64


def symbol_use(engine: Engine) -> Array:
    """Each symbol's use: how often it came, over how many events ago it last did."""
    s, size = engine.state, int(engine.head["symbols"]) + 1
    cells = s.trie.cells[: s.trie.used[CELLS]]
    cells = cells[cells["node"] == ROOT]
    counts = np.bincount(cells["symbol"], cells["count"] / engine.head["unit"], size)
    ages = engine.head["learnt"] - s.symbols["last"][:size]
    return np.asarray(np.maximum(counts, 1) / (ages + 1))


def next_room_at(engine: Engine) -> int:
    s = engine.state
    items = int(s.trie.used[NODES] + s.trie.used[CELLS]) + len(s.blend.slots) + len(s.keys)
    return int(engine.head["learnt"]) + LEAST_WAIT + items // ITEMS_PER_EVENT


def recode(engine: Engine, column: int, table: Array) -> None:
    """Afterwards, fill the active machine's states again and call `make_room`."""
    s = engine.state
    s.histories[:, column] = table[s.histories[:, column]]
    s.window.rows[:, column] = table[s.window.rows[:, column]]
    engine.state = s._replace(trie=_recoded_trie(s.trie, s.lenses, column, table))
    if column == 0:
        _recode_symbols(s, table)
        engine.state = engine.state._replace(moves=recoded(s.moves, table))
        engine.replace_slots(_recoded_slots(spelt_out(s.blend)[1], table), len(s.blend.slots))
        symbols, backs = engine.past.columns()
        engine.past.hold(table[symbols], backs)


def _recode_symbols(s: State, table: Array) -> None:
    head = s.head[0]
    kept = np.flatnonzero(table[: head["symbols"] + 1] != UNSEEN)
    s.symbols[table[kept]] = s.symbols[kept]
    s.symbols[len(kept) :] = 0
    s.pending["symbol"] = 0
    s.published["codes"] = table[s.published["codes"]]
    s.published["chances"][s.published["codes"] == UNSEEN] = 0
    head["symbols"], head["fading"] = len(kept) - 1, s.symbols["fading"][: len(kept)].sum(axis=0)


def _recoded_slots(slots: Array, table: Array) -> Array:
    followers = np.where(table == UNSEEN, 0, table)[slots[:, :DEPTH]]
    gaps_last = np.argsort(followers == 0, axis=1, kind="stable")
    slots[:, :DEPTH] = np.take_along_axis(followers, gaps_last, axis=1)
    return np.compress(slots[:, 0], slots, axis=0)


def _recoded_trie(trie: Trie, lenses: Array, column: int, table: Array) -> Trie:
    nodes, cells = trie.nodes[: trie.used[NODES]], trie.cells[: trie.used[CELLS]]
    # By family and depth, whether a token is from this column.
    reads = np.zeros((max(nodes["family"].max(), lenses["family"].max()) + 1, MAX_TOKENS + 1), bool)
    for lens in lenses:
        reads[lens["family"], 1:] = (
            np.resize(lens["columns"][: lens["width"]], MAX_TOKENS) == column
        )

    tokens, keep = nodes["token"], np.ones(len(nodes), bool)
    at = np.flatnonzero(reads[nodes["family"], nodes["depth"]])
    keep[at] = (tokens[at] == UNSEEN) | (table[tokens[at]] != UNSEEN)
    tokens[at] = table[tokens[at]]
    keep[nodes["parent"] == ACTIVE] = False
    if column == 0:
        at = np.flatnonzero(np.isin(nodes["parent"], (SINCE, RUN)))
        symbols, lags = np.divmod(tokens[at], CAP)
        keep[at] = (symbols == UNSEEN) | (table[symbols] != UNSEEN)
        tokens[at] = table[symbols].astype(np.int32) * CAP + lags
        cells["symbol"] = table[cells["symbol"]]
    known = cells["symbol"] != UNSEEN
    keep &= (np.bincount(cells["node"][known], minlength=len(nodes)) > 0) | (nodes["parent"] == 0)
    ancestors = nodes["parent"]
    while ancestors.any():  # Each round looks twice as far up.
        keep &= keep[ancestors]
        ancestors = ancestors[ancestors]

    node_at = np.cumsum(keep, dtype=np.int32) - 1
    nodes, cells = np.compress(keep, nodes), np.compress(known & keep[cells["node"]], cells)
    nodes["parent"], cells["node"] = node_at[nodes["parent"]], node_at[cells["node"]]
    _link_cells(nodes, cells)
    return indexed(nodes, cells, _recoded_tails(nodes, trie.tails, reads, table), spare=0.25)


def _link_cells(nodes: Array, cells: Array) -> None:
    """Give each node its list of cells, newest first, and their sums."""
    owners = cells["node"][1:]
    sums = {
        "total": cells["count"][1:],
        "mass": cells["weight"][1:],
        "kinds": cells["count"][1:] > 0,
        "cells": None,
    }
    for field, amounts in sums.items():
        nodes[field] = np.bincount(owners, amounts, len(nodes))
    order = np.argsort(cells["node"], kind="stable")
    owners = cells["node"][order]
    follows = owners[1:] == owners[:-1]
    cells["next"][order[1:]] = np.where(follows, order[:-1], 0)
    newest = np.append(~follows, True)
    nodes["first"] = 0
    nodes["first"][owners[newest]] = order[newest]


def _recoded_tails(nodes: Array, old: Array, reads: Array, table: Array) -> Array:
    """The tails of these nodes alone, which are pointed to them."""
    leaves = np.flatnonzero(nodes["tail"])
    sizes = old[nodes["tail"][leaves]].astype(np.int64) + 1  # A tail opens with its length.
    starts = sizes.cumsum() - sizes
    places = np.arange(sizes.sum()) - np.repeat(starts, sizes)
    tail, family, depth = (np.repeat(nodes[f][leaves], sizes) for f in ("tail", "family", "depth"))
    tails = old[tail + places]
    tails = np.where(reads[family, depth + places] & (places > 0), table[tails], tails)
    nodes["tail"][leaves] = starts + 1
    return np.concatenate([old[:1], tails])
