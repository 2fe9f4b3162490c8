"""Reads a curve for one key. That changes only question 0, which is scratch."""

import math

from streamphi.core.kit.compiling import Array, helper
from streamphi.core.rows.layout import BLANK
from streamphi.core.waits.asking import quiet_for, told
from streamphi.core.waits.contexts import find_rows, weigh_traits
from streamphi.core.waits.hazard import is_informed, logistic, weigh
from streamphi.core.waits.questions import judge
from streamphi.core.waits.state import BASE, BASE_ODDS, ENDED, PARTS, REACHED, Arrays

LEVELS = (0.1, 0.5, 0.9)
CHANCES, QUANTILES, WHOLE = range(3)  # How much to read.


@helper
def _within(c: Arrays, edge: int, share: float) -> float:
    """The wait below which lies this share of those that end in a bin."""
    if edge == 0:
        return 0.0
    total = 0.0
    for part in range(PARTS):
        total += c.parts[edge, part, 0]
    left = share * total
    for part in range(PARTS):
        left -= c.parts[edge, part, 0]
        if left <= 0 and c.parts[edge, part, 0] > 0:
            return float(c.parts[edge, part, 1])
    return float(c.edges[edge - 1] + share * (c.edges[edge] - c.edges[edge - 1]))


@helper
def read(c: Arrays, slot: int, at: float, depth: int, chains: Array, out: Array) -> None:
    """Fill `out` with three quantiles, each horizon's probability and, if WHOLE, the curve.

    The key stands at the position `at`. What is unknown or not asked for is NaN.
    """
    head, key, horizons = c.head[0], c.slots[slot], c.head[0].horizons
    time, quiet = at if head.timed else key.time, 0.0
    if key.events:
        find_rows(c, slot, at, time, 0, False)
        quiet = quiet_for(c, key, time)
    else:
        for column in range(c.rows.shape[1]):
            c.rows[0, column] = 0
        for trait in range(c.traits.shape[1]):
            c.asked_traits[0, trait] = 0
    weigh_traits(c, 0)
    for place in range(len(out)):
        out[place] = math.nan
    chances, curve = out[len(LEVELS) :], out[len(LEVELS) + horizons :]
    fresh = slot == BLANK or not (head.timed and key.events)
    if horizons and (fresh or depth == CHANCES):
        judge(c, 0, chains)
    for horizon in range(horizons):
        chances[horizon] = told(c, 0, horizon, quiet) if fresh else c.chances[slot, horizon]
        if not (key.events or c.horizons[horizon].chained or math.isnan(chances[horizon])):
            chances[horizon] = logistic(c.inputs[0, horizon, BASE_ODDS] + 0.0)
    if depth == CHANCES or quiet > 0 or not (key.events and is_informed(c, 0)):
        return

    # The curve passes through each horizon's probability, and never falls.
    below, level, horizon = 0.0, 0, 0
    for edge in range(len(c.edges) - 1):
        while horizon < horizons and c.horizons[horizon].edge < edge:
            horizon += 1
        pinned = horizon < horizons and not math.isnan(chances[horizon])
        chance = below
        if pinned and c.horizons[horizon].edge == edge:
            chance = max(chances[horizon], below)
        elif c.counts[BASE, REACHED, edge] == 0:
            break
        elif c.counts[BASE, ENDED, edge] > 0:
            nearest = min(horizon, len(c.horizons) - 1)
            chance = max(weigh(c, 0, nearest, edge, c.inputs[0, nearest]), below)
            chance = min(chance, max(chances[horizon], below)) if pinned else chance
        if depth == WHOLE:
            curve[edge] = chance
        while level < len(LEVELS) and chance >= LEVELS[level]:
            out[level] = _within(c, edge, (LEVELS[level] - below) / (chance - below))
            level += 1
        if level == len(LEVELS) and depth == QUANTILES:
            return
        below = chance
