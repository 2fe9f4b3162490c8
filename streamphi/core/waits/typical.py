"""The typical wait after a symbol, from the row that a curve keeps for it."""

import numpy as np

from streamphi.core.waits.state import ENDED, LAST, Arrays

_FEWEST_WAITS = 3  # The median of fewer says nothing of what is typical.


def typical_waits(c: Arrays, codes: list[int]) -> dict[int, float]:
    """The median of the waits that ended, for those symbols that have enough of them."""
    contexts, medians = c.contexts[: c.head[0]["rows"]], {}
    for code in codes:
        # Packed as by `contexts.context`, which only kernels can call.
        ended = c.counts[np.flatnonzero(contexts == (LAST - 256) << 55 | code), ENDED].sum(axis=0)
        if (total := float(ended.sum())) >= _FEWEST_WAITS:
            edge = int(np.searchsorted(below := ended.cumsum(), total / 2))
            medians[code] = _within(c, edge, 1 - (below[edge] - total / 2) / ended[edge])
    return medians


def _within(c: Arrays, edge: int, share: float) -> float:
    """The wait below which lies this share of all those that ended in a bin."""
    counts, means = c.parts[edge, c.parts[edge, :, 0] > 0].T
    if not (edge and len(counts)):
        return float(c.edges[max(edge - 1, 0)])
    return float(means[np.searchsorted(counts.cumsum()[:-1], share * counts.sum())])
