"""Finds the best latch: a machine of two states, which one symbol sets and another resets.

Its states may differ only in what comes much later, as when `stop` can only follow `start`. Futures
are too short to show that, so every pair of the commonest symbols is tried.
"""

import numpy as np

from streamphi.core.kit.compiling import Array, kernel
from streamphi.core.symbols.growing.growth import BEGIN

_TRIED = 24  # Symbols, of which the last stands for all the rarer ones.
_MOST_EVENTS = (1 << 16) - 1  # So that counts have 16 bits, and many are added at once.


@kernel
def _count_while_set(ranks: Array, size: int, latches: Array, counts: Array) -> None:
    """`latches[a * size + b]` is whether a has come since b. A negative rank ends a history."""
    for rank in ranks:
        if rank < 0:
            for at in range(len(latches)):
                latches[at] = 0
            continue
        row = counts[rank]
        for at in range(len(latches)):
            row[at] += latches[at]
        for other in range(size):
            latches[rank * size + other] = 1
            latches[other * size + rank] = 0


def best_latch(symbols: Array, width: int) -> Array:
    """The moves of the latch that codes the end of a text in the fewest bits."""
    symbols = symbols[-_MOST_EVENTS:]
    came = np.bincount(symbols, minlength=width)[1:]
    commonest = 1 + np.argsort(-came, kind="stable")[: _TRIED - 1]
    size = len(commonest) + 1
    ranks = np.full(width, size - 1)
    ranks[0], ranks[commonest] = -1, np.arange(size - 1)
    counts = np.zeros((size, size * size), np.uint16)
    _count_while_set(ranks[symbols], size, np.zeros(size * size, np.uint16), counts)

    while_set = counts.reshape(size, size, size)[:, :-1, :-1].astype(np.float64)
    while_reset = np.bincount(ranks[1:], came, size)[:, None, None] - while_set
    bits = sum(
        _xlogx(each.sum(axis=0)) - _xlogx(each).sum(axis=0) for each in (while_set, while_reset)
    )
    setter, resetter = divmod(int(np.argmin(bits)), size - 1)
    moves = np.arange(3, dtype=np.uint16).repeat(width).reshape(3, width)
    moves[1:, commonest[setter]], moves[1:, commonest[resetter]] = 2, 1
    moves[0, BEGIN] = 1
    return moves


def _xlogx(counts: Array) -> Array:
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))
