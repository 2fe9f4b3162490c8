"""The blend's weights: which input lies in which lane, and which sets of weights there are."""

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.kit.lanes import LANES
from streamphi.core.symbols.engine.slots import CONTEXT_NAMES, CONTEXTS
from streamphi.core.symbols.engine.state import HEATS, LEVELS, OWN_INPUTS
from streamphi.core.symbols.engine.timing import TIME_INPUTS

# Inputs, by lane. The contexts' come first, and the stream's extra contexts last.
COUNTS = CONTEXTS
ACTIVE_ODDS, BASE_ODDS, CONSTANT, FADING, OWN = range(COUNTS + LEVELS, COUNTS + LEVELS + 5)
TIMES = OWN + OWN_INPUTS
EXTRAS = TIMES + TIME_INPUTS

# A question adds up six sets: the shared one, and one each by its number, its source, the key's
# last three hits, the symbol in question and the last symbol. Short streams have the first alone.
# The two kinds by symbol take turns, so that a small alphabet needs only the first rows.
BY_STEP, BY_SOURCE, BY_HITS, BY_SYMBOL = 1, 9, 27, 43
LAST_OWN_SET = 64  # The symbols from this code on share their sets.


def sets_for(symbols: int) -> int:
    """How many sets there are for codes up to this one."""
    return BY_SYMBOL + 2 * (min(symbols, LAST_OWN_SET) + 1)


def input_names(lanes: int) -> list[str]:
    """What each lane holds. Weights are stored under these names, so inputs may move."""
    names = [
        *CONTEXT_NAMES,
        *(f"counts {depth}" for depth in range(LEVELS)),
        *("active", "base", "constant", "fading"),
        *("own", "own after last", "own after other", "own after both"),
        *(f"heat {scale}" for scale in range(HEATS)),
        *("age", "gap"),
        *(f"extra {number}" for number in range(lanes - EXTRAS)),
    ]
    return names[:lanes]


def first_weights(sets: int, extras: int) -> Array:
    """Before any event: a little of the base estimate and of every count, in the shared set.

    The squared gradients start above zero, which keeps the first steps small.
    """
    blocks = -(-(EXTRAS + extras) // LANES)
    start = np.zeros(blocks * LANES, np.float32)
    start[:CONTEXTS], start[COUNTS:ACTIVE_ODDS], start[TIMES:] = 0.055, 0.015, 0.05
    # The active state still speaks after an odd history, where the longer contexts know nothing.
    start[ACTIVE_ODDS], start[BASE_ODDS], start[FADING] = 0.2, 0.3, 0.05
    weights = np.zeros((sets, blocks, 2, LANES), np.float32)
    weights[0, :, 0], weights[0, :, 1], weights[1:, :, 1] = start.reshape(blocks, LANES), 4.0, 13.0
    return weights
