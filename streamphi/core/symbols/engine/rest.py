"""Shares out the probability that the blend's questions have left.

A learnt part goes to a symbol never seen. The symbols that were not asked about get the remainder
by a mixture of four estimates, whose shares follow their recent record:

- the base estimate: the trie's weights, interpolated as in Kneser-Ney smoothing;
- counts that fade quickly, and counts that fade slowly, as episodes have symbols of their own;
- nearness to the last symbol's code, as symbols that first came together tend to do so again.
"""

import math

import numpy as np

from streamphi.core.kit.compiling import helper
from streamphi.core.symbols.engine.state import ESTIMATES, FADES, LEVELS, State
from streamphi.core.symbols.engine.trie import find_cell, tail_match

CONCENTRATION = 2.0  # Of the base estimate.
MAX_ODDS = 16.0
FIRST_SHARES = (0.76, 0.08, 0.08, 0.08)
SHARE_RATE, LEAST_SHARE = 0.05, 0.001
NOVELTY_DECAY = 0.9998  # Of the squared gradients, so that learning never stops.
_GROWTHS = np.array([1.015, 1.003])  # Each event counts so many times the one before.
_LARGEST_UNIT = 1e100
_BACKING = 1e-6  # Events' worth of the base estimate in each other one, which may have nothing.
_DISCOUNTS = 0.97 - 0.37 / (1 + np.arange(LEVELS))


@helper
def logistic(odds: float) -> float:
    return 1 / (1 + math.exp(-min(max(odds, -MAX_ODDS), MAX_ODDS)))


@helper
def find_levels(s: State) -> None:
    """Work out each trie level's share of the base estimate. The path must have been walked."""
    work, levels = s.scratch.work[0], s.scratch.levels
    reach = work.depth + tail_match(
        s.trie, work.path[work.depth], work.tokens, work.depth, work.length
    )
    work.levels = min(reach + 1, LEVELS)
    left = 1.0
    for d in range(work.levels - 1, -1, -1):
        level = levels[d]
        # The last level stands for the longest context, and a leaf for its matching tail.
        level.node = work.path[work.depth if d == LEVELS - 1 else min(d, work.depth)]
        node = s.trie.nodes[level.node]
        level.mass, level.cells, level.count = node.mass, node.cells, node.total
        level.discount = _DISCOUNTS[d]
        level.share = left * (1 / (level.mass + CONCENTRATION))
        left = level.share * (CONCENTRATION + level.discount * level.cells)
    work.base_novel = left


@helper
def _nearness(first: int, second: int) -> float:
    """Its sum over a range of codes has a closed form."""
    return 1 / ((abs(first - second) + 1) * (abs(first - second) + 2))


@helper
def weigh_rest(s: State, last: int) -> None:
    """After the last question: the chance of a new symbol, and each estimate's `scales`."""
    work, head = s.scratch.work[0], s.head[0]
    work.novel, work.novel_lean = 1.0, 0.0
    if work.steps >= head.symbols:
        return
    odds = min(max(math.log(work.base_novel / work.base_left), -MAX_ODDS), MAX_ODDS)
    work.novel_lean = math.log((head.novelty[0] + 1e-3) / (1.001 - head.novelty[0])) - odds
    work.novel = logistic(odds + head.novelty[1] + head.novelty[2] * work.novel_lean)

    work.centre = last if last else head.symbols
    near = 1.5 - 1 / (head.symbols - work.centre + 2) - 1 / (work.centre + 1)
    for step in range(work.steps):
        near -= _nearness(s.scratch.steps[step].symbol, work.centre)
    work.scales[0] = head.shares[0] / work.base_left
    for k in range(1, ESTIMATES):
        left = work.fading[k - 1] if k <= FADES else max(near, 0.0)
        backing = _BACKING * head.fading_unit[k - 1] if k <= FADES else _BACKING
        work.scales[k] = head.shares[k] / (left + backing)
        work.backings[k] = work.scales[k] * backing / work.base_left


@helper
def rest_probability(s: State, symbol: int) -> float:
    """A symbol's part of what was left, if it was not asked about. Notes each estimate's part."""
    work = s.scratch.work[0]
    if symbol > s.head[0].symbols:
        return float(work.novel)
    base = total = 0.0
    for d in range(work.levels):
        level = s.scratch.levels[d]
        cell = find_cell(s.trie, level.node, symbol)
        if not cell:
            break
        base += level.share * (s.trie.cells[cell].weight - level.discount)
    for k in range(ESTIMATES):
        own = base
        if k:
            own = s.symbols[symbol].fading[k - 1] if k <= FADES else _nearness(symbol, work.centre)
        work.parts[k] = work.scales[k] * own + work.backings[k] * base
        total += work.parts[k]
    return float((1 - work.novel) * total)


@helper
def spell_out_rest(s: State, mass: float) -> None:
    """Set every symbol's probability to its part of `mass`, as if none had been asked about."""
    work, cells = s.scratch.work[0], s.trie.cells
    mass *= 1 - work.novel
    quick, slow, near = mass * work.scales[1], mass * work.scales[2], mass * work.scales[3]
    for symbol in range(1, s.head[0].symbols + 1):
        record = s.symbols[symbol]
        faded = quick * record.fading[0] + slow * record.fading[1]
        record.probability = faded + near * _nearness(symbol, work.centre) if mass else 0.0
    scale = mass * (work.scales[0] + work.backings[1] + work.backings[2] + work.backings[3])
    for d in range(work.levels if mass else 0):
        level = s.scratch.levels[d]
        cell = s.trie.nodes[level.node].first
        while cell:
            part = scale * level.share * (cells[cell].weight - level.discount)
            s.symbols[cells[cell].symbol].probability += part
            cell = cells[cell].next


@helper
def train_rest(s: State, was_new: bool) -> None:
    """Learn from a symbol that no question named, after `rest_probability`."""
    work, head = s.scratch.work[0], s.head[0]
    novelty = head.novelty
    novelty[0] += 0.15 * (was_new - novelty[0])
    for k in range(2):
        gradient = (was_new - work.novel) * (work.novel_lean if k else 1.0)
        novelty[3 + k] = novelty[3 + k] * NOVELTY_DECAY + gradient * gradient
        novelty[1 + k] += 0.2 * gradient / math.sqrt(novelty[3 + k] + 1)
    total = work.parts[0] + work.parts[1] + work.parts[2] + work.parts[3]
    for k in range(0 if was_new or not total > 0 else ESTIMATES):
        earned = LEAST_SHARE + (1 - ESTIMATES * LEAST_SHARE) * work.parts[k] / total
        head.shares[k] += SHARE_RATE * (earned - head.shares[k])


@helper
def count_fading(s: State, symbol: int) -> None:
    """Older counts fade because the unit grows, so only now and then must all be visited."""
    head = s.head[0]
    for k in range(FADES):
        unit = head.fading_unit[k] = head.fading_unit[k] * _GROWTHS[k]
        s.symbols[symbol].fading[k] += unit
        head.fading[k] += unit
        if unit > _LARGEST_UNIT:
            head.fading_unit[k], head.fading[k] = 1.0, 0.0
            for code in range(1, head.symbols + 1):
                count = s.symbols[code].fading[k] / unit
                # Numbers that are too small for a float's full precision are slow to work with.
                count = s.symbols[code].fading[k] = count if count > 1 / _LARGEST_UNIT else 0.0
                head.fading[k] += count
