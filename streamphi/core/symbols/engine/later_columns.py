"""The columns of a snapshot that format 2 lacked: the learnt machine, the past, pending questions.

Each reader takes its own from what is left of a section, and does without them if they are absent.
"""

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.kit.packing import below, columns_of, require
from streamphi.core.symbols.engine.counting import UNSEEN, Window
from streamphi.core.symbols.engine.learnt_machine import NO_MOVES
from streamphi.core.symbols.engine.past import Past
from streamphi.core.symbols.engine.state import QUESTION, State
from streamphi.core.symbols.engine.weights import sets_for

Columns = dict[str, Array]


def growth_columns(moves: Array, past: Past) -> Columns:
    end, (symbols, backs) = np.array([past.end], np.int64), past.columns()
    return {"moves": moves, "past.end": end, "past.symbols": symbols, "past.backs": backs}


def read_moves(left: Columns) -> Array:
    moves = np.array(left.pop("moves", NO_MOVES), np.uint16)
    require(moves.ndim == 2 and below(moves, len(moves)), "machine's moves")
    return moves


def read_past(left: Columns, window: Window, learnt: int, symbols: int) -> Past:
    """Without its columns, the past is the events in the window."""
    if "past.end" not in left:
        past = Past(learnt - min(int(np.count_nonzero(window.rows[:, 0])), learnt))
        past.keep(window, learnt, 0, 0)
        return past
    end, codes, backs = (left.pop(f"past.{name}").copy() for name in ("end", "symbols", "backs"))
    require(codes.dtype in (np.uint8, np.uint16) and backs.dtype.kind == "u", "past")
    require(codes.shape == backs.shape == (codes.size,), "past")
    require(below(codes[codes != UNSEEN], symbols + 1), "past")
    past = Past(int(end.item()))
    past.hold(codes, backs)
    require(past.oldest >= 0 <= learnt - past.end <= len(window.rows), "past")
    return past


def pending_columns(s: State) -> Columns:
    slots, steps = s.pending["symbol"].nonzero()
    return {
        "pending.slots": slots.astype(np.uint32),
        "pending.steps": steps.astype(np.uint8),
        "pending.inputs": s.pending_inputs[slots, steps],
        "pending.cells": s.pending_cells[slots, steps],
        **columns_of("pending", s.pending[slots, steps]),
    }


def read_pending(left: Columns, tables: Columns, symbols: int) -> Columns:
    """Fills in the blank `tables`, and gives them."""
    if "pending.slots" in left:
        at = left.pop("pending.slots"), left.pop("pending.steps")
        for field in QUESTION.names or ():
            tables["pending"][field][at] = left.pop(f"pending.{field}")
        tables["pending_inputs"][at] = left.pop("pending.inputs")
        tables["pending_cells"][at] = left.pop("pending.cells")
        require(tables["pending"]["sets"].max() < sets_for(symbols), "questions")
    return tables
