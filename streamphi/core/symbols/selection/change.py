"""Tells whether a stream's source has changed, for `forget = "auto"`.

The blend follows a new source quickly and the active map doesn't, so a lasting gap between their
surprises raises the suspicion. It is confirmed only if a tree fitted to the events since then,
penalty included, codes them in far fewer bits than the active map paid. A code can't do that to a
map that is still right, except with a chance that halves with every bit of the margin.
"""

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.engine.arrays import WINDOW, Engine
from streamphi.core.symbols.engine.counting import LONG_AGO, UNSEEN, Window
from streamphi.core.symbols.selection.windowed import window_trees

CHECK_EVERY = 1024  # Events: half of LASTING, so a change is found soon after it counts as one.
LASTING = 2048  # Events. Anything shorter is an incident, and no reason to forget.
GAP_BITS = 0.01  # Per event, over the stream's usual gap. Less is not worth forgetting for.
# Chance gains 30 bits once in a billion checks. The part per event passes over a slight drift.
MARGIN_BITS, MARGIN_PER_EVENT = 30.0, 0.02
LONG_WAIT = 128  # Other keys' events.
_BATCHED = 0.6  # Of how often two such steps would differ by chance.


def _latest(ring: Array, end: int, count: int) -> Array:
    """The last items before `end`, newest first."""
    cut = end % len(ring)
    return np.concatenate((ring[:cut][::-1], ring[cut:][::-1]))[:count]


def _is_batched(window: Window) -> bool:
    """Whether keys take their steps in batches, so that the latest events are no fair sample.

    Then keys wait long, and those that did repeat each other's steps more than by chance.
    """
    backs = window.moments["back"]
    symbols = window.rows[(backs > LONG_WAIT) & (backs < LONG_AGO), 0]
    if len(symbols) < LONG_WAIT:
        return False
    shares = np.bincount(symbols) / len(symbols)
    return bool((symbols[1:] != symbols[:-1]).mean() <= _BATCHED * (1 - shares @ shares))


def changed_since(engine: Engine, counted: int) -> tuple[int, int]:
    """How many of the `counted` events belong to a new source (or 0), and when to look again."""
    s, end = engine.state, int(engine.head["learnt"])
    span = min(counted - CHECK_EVERY, WINDOW, len(s.window.rows))
    if span < LASTING:
        return 0, CHECK_EVERY
    paid, blend = s.window.moments["active_bits"], s.window.moments["blend_bits"]
    gaps = _latest(np.subtract(paid, blend, dtype=np.float64), end, span)
    scores = s.scores[0]
    earlier = scores["active"] - scores["blend"] - gaps.sum()
    usual = max(earlier / (int(engine.head["events"]) - span), 0.0)
    excess = (gaps - (usual + GAP_BITS)).cumsum()
    count = int(excess.argmax()) + 1
    first, half, most, whole = excess[[count // 4, count // 2, 3 * count // 4, count - 1]].tolist()
    if count < LASTING or not 0 < first < half < most < whole:
        return 0, CHECK_EVERY

    if _is_batched(s.window):
        return 0, CHECK_EVERY
    lenses = s.lenses[sorted({0, int(engine.head["lens"])})]
    symbols = _latest(s.window.rows[:, 0], end, count)[::-1]
    fresh = min(cost for cost, _ in window_trees(lenses, s.window, end, symbols, "sparse_bic"))
    paid = _latest(paid, end, count)[symbols[::-1] != UNSEEN]  # The tree codes no others.
    if paid.astype(np.float64).sum() - fresh > MARGIN_BITS + MARGIN_PER_EVENT * count:
        return count, CHECK_EVERY
    return 0, count
