"""The inputs of one of the blend's questions: for each, the evidence for a symbol and against it.

Each function leaves out the symbols that were refused before, and then refuses its own.
"""

import math

import numpy as np

from streamphi.core.kit.compiling import Array, helper
from streamphi.core.kit.lanes import count_bits, equal_lanes
from streamphi.core.symbols.engine.slots import CONTEXTS, DEPTH, places_of
from streamphi.core.symbols.engine.state import FADES, HEATS, LEVELS, OWN_INPUTS, STEPS, State
from streamphi.core.symbols.engine.trie import START, find_cell
from streamphi.core.symbols.engine.weights import (
    ACTIVE_ODDS,
    BASE_ODDS,
    CONSTANT,
    COUNTS,
    EXTRAS,
    FADING,
    OWN,
)

SLOT_PRIOR, COUNT_PRIOR, FADING_PRIOR = 0.4, 0.7, 0.001  # Added on both sides, in events.
# What each place of a slot counts, summed for every mask of its newer seven and its older seven.
_AGES = 0.94 ** np.arange(DEPTH)
_BITS = np.arange(128)[:, None] >> np.arange(7) & 1
_NEWER, _OLDER = (_BITS @ _AGES[:7]).astype(np.float32), (_BITS @ _AGES[7:]).astype(np.float32)


@helper
def refuse_none(s: State, history: Array) -> None:
    """Get ready for the first question. The slots' views must just have been opened."""
    work, head = s.scratch.work[0], s.head[0]
    work.active_left = s.trie.nodes[s.scratch.links[work.links - 1].node].total
    work.base_left = 1 - work.base_novel
    for k in range(HEATS):
        work.heat[k] = head.heat[k]
    for k in range(FADES):
        work.fading[k] = head.fading[k]
    # The key's own events: all, and those after the last symbol, the one before it, or both.
    seen = ~places_of(history, START) & 0xFFFFFFFF
    after_last = places_of(history, history[0, 0]) >> 1
    after_other = places_of(history, history[0, 1]) >> 2
    work.own[0], work.own[1] = seen, seen & after_last
    work.own[2], work.own[3] = seen & after_other, seen & after_last & after_other


@helper
def count_inputs(s: State, symbol: int) -> None:
    """The counts at each level of the trie and in the active state, against the base estimate."""
    work, above, below = s.scratch.work[0], s.scratch.inputs[STEPS], s.scratch.inputs[STEPS + 1]
    per_unit = 1 / s.head[0].unit
    base = rest = 0.0
    cell = 1
    for d in range(work.levels):
        level = s.scratch.levels[d]
        cell = find_cell(s.trie, level.node, symbol) if cell else 0
        found = s.trie.cells[cell]
        if cell:
            base += level.share * (found.weight - level.discount)
            level.mass -= found.weight
            level.cells -= 1
            level.count -= found.count
        rest += level.share * (level.mass - level.discount * level.cells)
        above[COUNTS + d], below[COUNTS + d] = found.count * per_unit, level.count * per_unit
    for d in range(work.levels, LEVELS):
        above[COUNTS + d] = below[COUNTS + d] = 0
    count = s.trie.cells[find_cell(s.trie, s.scratch.links[work.links - 1].node, symbol)].count
    work.active_left -= count
    above[ACTIVE_ODDS], below[ACTIVE_ODDS] = count * per_unit, work.active_left * per_unit

    work.base_left = rest
    odds = min(max(base / (rest + work.base_novel), 1e-5), 1e5)
    per_yes, per_no = np.float32(1 + 1 / odds), np.float32(1 + odds)
    for lane in range(COUNTS, BASE_ODDS):
        above[lane] = above[lane] * per_yes + np.float32(COUNT_PRIOR)
        below[lane] = max(below[lane], np.float32(0)) * per_no + np.float32(COUNT_PRIOR)
    above[BASE_ODDS], above[CONSTANT] = odds, math.e


@helper
def recency_inputs(s: State, symbol: int, places: int) -> None:
    """Each slot, the key's own history, and the symbol's fading count."""
    work, above, below = s.scratch.work[0], s.scratch.inputs[STEPS], s.scratch.inputs[STEPS + 1]
    for i, view in enumerate(s.scratch.views):
        yes = view.yes = equal_lanes(view.lanes, 0, symbol) & view.open
        no = view.open = view.open & ~yes
        lane = i if i < CONTEXTS else i - CONTEXTS + EXTRAS
        above[lane] = _NEWER[yes & 127] + _OLDER[yes >> 7 & 127] + np.float32(SLOT_PRIOR)
        below[lane] = _NEWER[no & 127] + _OLDER[no >> 7 & 127] + np.float32(SLOT_PRIOR)
    for i in range(OWN_INPUTS):
        above[OWN + i] = count_bits(work.own[i] & places) + SLOT_PRIOR
        work.own[i] &= ~places
        below[OWN + i] = count_bits(work.own[i]) + SLOT_PRIOR
    own, per_unit = s.symbols[symbol].fading, 1 / s.head[0].fading_unit[0]
    for k in range(FADES):
        work.fading[k] = max(work.fading[k] - own[k], 0.0)
    above[FADING] = own[0] * per_unit + FADING_PRIOR
    below[FADING] = work.fading[0] * per_unit + FADING_PRIOR
