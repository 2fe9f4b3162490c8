"""Ways between a tree's numbered contexts, each taken by a token, and the kernels that walk them.

Context 0 is the empty one, to which no way leads. So 0 also stands for "no way".
"""

from collections.abc import Iterable

import numpy as np

from streamphi.core.kit.compiling import Array, helper, kernel


def ways_of(listed: Iterable[tuple[int, int, int]], contexts: int) -> tuple[Array, Array]:
    """Where each context's ways start, and the ways: rows of a context, a token and its target."""
    ways = np.array(sorted(listed), np.int64).reshape(-1, 3)
    return np.searchsorted(ways[:, 0], np.arange(contexts + 1)), ways


@helper
def _target(starts: Array, ways: Array, context: int, token: int) -> int:
    low, high = starts[context], starts[context + 1]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if ways[middle, 1] <= token else (low, middle)
    return int(ways[low, 2]) if low < high and ways[low, 1] == token else 0


@kernel
def step(starts: Array, ways: Array, coarser: Array, contexts: Array, tokens: Array) -> None:
    """Move each context on by its token. Where it has no such way, a coarser one's is taken."""
    for at in range(len(contexts)):
        context = contexts[at]
        target = _target(starts, ways, context, tokens[at])
        while context and not target:
            context = coarser[context]
            target = _target(starts, ways, context, tokens[at])
        contexts[at] = target


@helper
def _deepest(starts: Array, ways: Array, history: Array, columns: Array) -> int:
    context = 0
    for lag in range(history.shape[1]):
        for column in columns:
            target = _target(starts, ways, context, history[column, lag])
            if not target:
                return context
            context = target
    return context


@kernel
def descend(starts: Array, ways: Array, histories: Array, columns: Array, found: Array) -> None:
    """Find where the ways end for each history, read from its latest event in these columns."""
    for at in range(len(histories)):
        found[at] = _deepest(starts, ways, histories[at], columns)
