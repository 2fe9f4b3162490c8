"""Turns the engine's arrays into a snapshot's sections, and back. `docs/format.md` describes them.

Spare capacity is left out, and so is whatever the settings or `make_room` decide. Kernels check no
bounds, so every index is checked here before one can follow it.
"""

from functools import lru_cache

import numpy as np

from streamphi.core.kit.compiling import Array, doubled
from streamphi.core.kit.lanes import LANES
from streamphi.core.kit.packing import Section, below, columns_of, newer, pack, require
from streamphi.core.symbols.engine import later_columns
from streamphi.core.symbols.engine import state as st
from streamphi.core.symbols.engine.arrays import (
    LONG_WINDOW,
    MAX_BIASES,
    first_head,
    no_questions,
    scratch_for,
)
from streamphi.core.symbols.engine.counting import CAP, LENS, MARKERS, MOMENT, UNSEEN, Window
from streamphi.core.symbols.engine.past import Past
from streamphi.core.symbols.engine.scores import new_held, new_scores
from streamphi.core.symbols.engine.slot_tables import shortened, spelt_out
from streamphi.core.symbols.engine.slots import DEPTH, ORDERS
from streamphi.core.symbols.engine.trie import ACTIVE, CELL, MAX_TOKENS, NODE, Trie, with_room
from streamphi.core.symbols.engine.weights import LAST_OWN_SET, first_weights, input_names, sets_for
from streamphi.core.values import Snapshot, Stored

SECTIONS = ("counts", "histories", "blend", "window", "scores")
COUNTS_VERSION = 1
HISTORIES_VERSION = 1
BLEND_VERSION = 2
WINDOW_VERSION = 1
SCORES_VERSION = 1

# Which section stores each field of the kernels' records.
_COUNTS = {
    "head": ("events", "learnt", "frozen", "unit", "discount", "kind", "marker", "cap"),
    "nodes": (
        *("total", "parent", "token", "first", "tail", "label"),
        *("cells", "kinds", "family", "depth", "split"),
    ),
    "cells": ("count", "node", "symbol", "next"),
    "symbols": ("last",),
}
_KEYS = {"head": ("latest",), "keys": ("last", "surprise"), "published": st.PUBLISHED.names or ()}
_BLEND = {
    "head": (
        "time",
        "elapsed",
        "heat",
        "timed",
        "trusts",
        "arrears",
        "novelty",
        "misses",
        "shares",
        "fading",
        "fading_unit",
    ),
    "nodes": ("mass",),
    "cells": ("weight",),
    "symbols": ("gap", "elapsed", "heat", "fading"),
    "keys": ("gap", "hits"),
}
_SCORES = (
    *("surprise", "active", "blend", "baseline", "last_symbol"),
    *("hits", "repeats", "unusual", "calibration", "ranks", "ranked", "unscored"),
)


class _Size(Stored):
    """A table's length with its empty rows, which decides where items go or when room is made."""

    length: int


class _Blend(Stored):
    inputs: list[str]  # The name of each row of `weights`.
    slots: int
    biases: int


def to_sections(s: st.State, past: Past) -> Snapshot:
    nodes, cells, tails = s.trie.used.tolist()
    head = s.head[0]
    keys = int(s.histories[:, :, 0].nonzero()[0].max(initial=0)) + 1
    tables = {
        "head": s.head,
        "nodes": s.trie.nodes[:nodes],
        "cells": s.trie.cells[:cells],
        "symbols": s.symbols[: head["symbols"] + 1],
        "keys": s.keys[:keys],
        "published": s.published[:keys],
    }
    histories = {"histories": s.histories[:keys], **_columns(tables, _KEYS)}
    histories |= later_columns.pending_columns(s)
    counts = {"tails": s.trie.tails[:tails], **_columns(tables, _COUNTS)}
    counts |= later_columns.growth_columns(s.moves, past)
    return {
        "counts": pack(COUNTS_VERSION, None, counts),
        "histories": pack(HISTORIES_VERSION, _Size(len(s.keys)), histories),
        "blend": _pack_blend(s.blend, _columns(tables, _BLEND)),
        "window": pack_window(s.window, int(head["learnt"])),
        "scores": pack_scores(s.scores, s.held),
    }


def _columns(tables: dict[str, Array], fields: dict[str, tuple[str, ...]]) -> dict[str, Array]:
    return {f"{name}.{field}": tables[name][field] for name in fields for field in fields[name]}


def from_sections(snapshot: Snapshot, families: int) -> tuple[st.State, Past]:
    counts = Section(snapshot, "counts", COUNTS_VERSION)
    keyed = Section(snapshot, "histories", HISTORIES_VERSION)
    mixed = Section(snapshot, "blend", BLEND_VERSION)
    used = [counts.length(name) for name in ("nodes.parent", "cells.node", "tails")]
    nodes, cells, tails = map(_with_spare, used, (NODE, CELL, np.dtype(np.uint16)))
    tails[: used[2]] = counts.take("tails")
    known = counts.length("symbols.last") - 1
    head, symbols = first_head(), np.zeros(doubled(16, known + 2), st.SYMBOL)
    stored = keyed.take("histories")
    histories = _padded(stored, keyed.values(_Size).length, np.uint16)
    keys, published = np.zeros(len(histories), st.KEY), np.zeros(len(histories), st.PUBLISHED)
    tables = {
        "head": head,
        "nodes": nodes[: used[0]],
        "cells": cells[: used[1]],
        "symbols": symbols[: known + 1],
        "keys": keys[: len(stored)],
        "published": published[: len(stored)],
    }
    for section, fields in ((counts, _COUNTS), (keyed, _KEYS), (mixed, _BLEND)):
        for name in fields:
            section.fill(name, tables[name], fields[name])
    top, window = head[0], read_window(snapshot)
    top["symbols"], top["slots"] = known, mixed.length("slots.at")
    blend, (scores, held) = _read_blend(mixed, known, window.rows.shape[1]), read_scores(snapshot)
    top["long_slots"] = len(blend.long_slots)
    scratch = scratch_for(blend, window.rows.shape[1], top["timed"])
    left = counts.take_all() | keyed.take_all() | mixed.take_all()
    head["trusts"] = left.pop("head.trust", head["trusts"])  # Format 2 had one for all ages.
    moves = later_columns.read_moves(left)
    past = later_columns.read_past(left, window, int(top["learnt"]), known)
    pending = later_columns.read_pending(left, no_questions(len(keys), scratch), known)
    if left:
        raise newer(f"its counts, histories or blend have {', '.join(left)}")

    shapes = [(window.rows.shape[1], lags) for lags in (2 * LANES, 4 * LANES)]
    require(len(keys) > 1 and histories.shape[1:] in shapes, "histories")
    require(below(head["latest"], len(keys)), "histories")
    require(below(window.rows[:, 0][window.rows[:, 0] != UNSEEN], known + 1), "symbols")
    require(0 <= top["kind"] <= st.RUN_MACHINE and top["unit"] >= 1, "active map's states")
    require(0 <= top["cap"] <= CAP and 0 <= top["marker"] <= min(MARKERS, known), "markers")
    require(0 <= top["timed"] <= min(len(blend.extras), 1), "times")
    _check_trie(tables["nodes"], tables["cells"], tails[: used[2]], known, families)
    unindexed = np.zeros(1, np.int32)
    trie = Trie(np.array(used, np.int64), nodes, cells, tails, unindexed, unindexed)
    state = st.State(
        head=head,
        scores=scores,
        held=held,
        trie=with_room(trie, 1, 1, 1),
        lenses=np.zeros(1, LENS),
        histories=histories,
        keys=keys,
        published=published,
        symbols=symbols,
        moves=moves,
        window=window,
        blend=blend,
        scratch=scratch,
        **pending,
    )
    return state, past


def _with_spare(used: int, kind: np.dtype[np.generic]) -> Array:
    """Room for a few events, so that a stream that wakes for one is not copied again."""
    return np.zeros(used + used // 16 + 2 * MAX_TOKENS, kind)


def _padded(rows: Array, length: int, kind: type[np.generic]) -> Array:
    require(rows.ndim > 1 and len(rows) <= length == doubled(1, length), "tables' sizes")
    table = np.zeros((length, *rows.shape[1:]), kind)
    table[: len(rows)] = rows
    return table


def _check_trie(nodes: Array, cells: Array, tails: Array, symbols: int, families: int) -> None:
    require(len(nodes) > ACTIVE and len(cells) and len(tails), "counts")
    parents, depths, starts = nodes["parent"], nodes["depth"], nodes["tail"]
    require(_point_back(parents) and below(nodes["family"], families), "contexts")
    require((depths == (depths[parents] + 1) * (parents > 0)).all(), "contexts")
    require(below(nodes["first"], len(cells)) and below(starts, len(tails)), "contexts")
    lengths = tails[starts].astype(np.int64)
    require(below(starts + lengths, len(tails)), "tails")
    require(below(depths + lengths, MAX_TOKENS + 1), "tails")
    require(_point_back(cells["next"]) and below(cells["node"], len(nodes)), "counts")
    owners = np.flatnonzero(nodes["first"])
    require((cells["node"][nodes["first"][owners]] == owners).all(), "counts")
    require(below(cells["symbol"], symbols + 1) and below(nodes["kinds"], symbols + 1), "counts")
    total = cells["count"].sum() + nodes["total"].sum()
    require(np.isfinite(total) and cells["count"].min() >= 0, "counts")


def _point_back(links: Array) -> bool:
    """Whether each leads to an earlier item, so that following them ends at item 0."""
    return links[0] == 0 and bool((links[1:].view(np.uint32) < np.arange(1, len(links))).all())


def _pack_blend(blend: st.Blend, columns: dict[str, Array]) -> bytes:
    slots, _, biases, weights, extras = blend
    (slots_at, lanes), biases_at = spelt_out(blend), biases.view(np.uint64).nonzero()[0]
    by_input = weights.transpose(1, 3, 0, 2).reshape(-1, len(weights), 2)
    columns |= {
        "slots.at": slots_at.astype(np.uint32),
        "slots": lanes,
        "biases.at": biases_at.astype(np.uint32),
        "biases": biases.take(biases_at, axis=0),
        "weights": by_input,
        **columns_of("extras", extras),
    }
    return pack(BLEND_VERSION, _Blend(input_names(len(by_input)), len(slots), len(biases)), columns)


def _read_blend(section: Section, symbols: int, columns: int) -> st.Blend:
    about = section.values(_Blend)
    extras = np.zeros(section.length("extras.order"), st.EXTRA)
    section.fill("extras", extras)
    require(below(extras["first"], columns) and below(extras["second"], columns), "contexts")
    require(below(extras["order"], len(ORDERS)), "contexts")
    require(all(n == doubled(1, n) for n in (about.slots, about.biases)), "tables' sizes")
    require(about.biases <= MAX_BIASES, "tables' sizes")
    table, biases = np.zeros(about.slots, st.SLOT), np.zeros((about.biases, 2), "f4")
    places, lanes = section.take("slots.at"), section.take("slots").astype(np.uint16, copy=False)
    require(lanes.shape == (len(places), LANES) and below(lanes[:, :DEPTH], symbols + 1), "slots")
    slots, long_slots = shortened(lanes)
    _put_pairs(table, places, slots)
    require(np.count_nonzero(table["held"]) == len(places) < len(table), "slots")
    _put_pairs(biases, section.take("biases.at"), section.take("biases").astype("f4", copy=False))
    weights = _weights(about.inputs, section.take("weights"), len(extras))
    return st.Blend(table, long_slots, biases, weights, extras)


def _put_pairs(table: Array, places: Array, pairs: Array) -> None:
    """`table[places] = pairs`, several times as fast, as each pair is copied as one item."""
    require(pairs.shape == (len(places), *table.shape[1:]), "blend's tables")
    table.view(np.int64).ravel()[places] = pairs.view(np.int64).ravel()


def _weights(names: list[str], stored: Array, extras: int) -> Array:
    """Each input gets the weights that were stored under its name. Any other has none yet."""
    sets = stored.shape[1]
    require(stored.shape == (len(names), sets, 2), "weights")
    require(sets == 1 or sets_for(0) <= sets <= sets_for(LAST_OWN_SET), "weights")
    weights = first_weights(sets, extras)
    weights[:, :, 0] = 0
    rows, blocks, lanes = _lanes_of(tuple(names), weights.shape[1] * LANES)
    weights[:, blocks, :, lanes] = stored.take(rows, axis=0)
    return weights


@lru_cache(maxsize=16)
def _lanes_of(names: tuple[str, ...], width: int) -> tuple[Array, Array, Array]:
    """The stored inputs that the blend has, and the block and lane of each."""
    lanes = {name: lane for lane, name in enumerate(input_names(width))}
    # The last block is filled up with lanes for further extras, which no stream has used yet.
    if unknown := [name for name in names if name not in lanes and not name.startswith("extra ")]:
        raise newer(f"the blend has the input {unknown[0]}")
    rows = [row for row, name in enumerate(names) if name in lanes]
    return np.array(rows), *np.divmod([lanes[names[row]] for row in rows], LANES)


def pack_window(window: Window, learnt: int) -> bytes:
    columns = {"rows": window.rows[:learnt], **columns_of("events", window.moments[:learnt])}
    return pack(WINDOW_VERSION, _Size(len(window.rows)), columns)


def read_window(snapshot: Snapshot) -> Window:
    section = Section(snapshot, "window", WINDOW_VERSION)
    rows, length = section.take("rows"), section.values(_Size).length
    require(rows.ndim == 2 and length <= LONG_WINDOW, "latest events")
    window = Window(_padded(rows, length, np.uint16), np.zeros(length, MOMENT))
    section.fill("events", window.moments[: len(rows)])
    section.finish()
    return window


def pack_scores(scores: Array, held: Array) -> bytes:
    columns = columns_of("scores", scores, _SCORES) | columns_of("held", held)
    return pack(SCORES_VERSION, None, columns)


def read_scores(snapshot: Snapshot) -> tuple[Array, Array]:
    section, scores, held = Section(snapshot, "scores", SCORES_VERSION), new_scores(), new_held()
    section.fill("scores", scores, _SCORES)
    section.fill("held", held)
    section.finish()
    return scores, held


def contexts_in(snapshot: Snapshot) -> int:
    """The larger of the two numbers that `max_contexts` bounds."""
    nodes = Section(snapshot, "counts", COUNTS_VERSION).length("nodes.parent")
    return max(nodes, Section(snapshot, "blend", BLEND_VERSION).length("slots.at"))
