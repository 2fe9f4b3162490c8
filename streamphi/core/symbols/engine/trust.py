"""The blend's weight against the active map, which is kept apart for histories of each age.

Near a history's start the active map knows all that has happened, and later the blend may know
more. While a stream learns, each weight follows whichever did better over its last few dozen
events. A frozen one would be stuck with the luck of its last moment, so it takes the best weights
over the window.
"""

import math

import numpy as np

from streamphi.core.kit.compiling import Array, Item, helper
from streamphi.core.kit.lanes import count_bits, equal_lanes
from streamphi.core.symbols.engine.counting import Window
from streamphi.core.symbols.engine.trie import START

FIXED_SHARE = 0.0005
_AGES_FROM = (2, 4, 8)  # The events in a history of each age but the youngest.
_WEIGHTS = np.array([0.001, 0.01, 0.03, *np.arange(1, 10) / 10, 0.97, 0.99, 0.999])
_FEWEST_EVENTS = 1024  # With fewer, both are still finding their feet.
_FEWEST_OF_AGE = 64
_CHANCE_NATS = 2.0  # A smaller gain may be luck, and then the active map gets the weight.
_MOST_LEAD_BITS = 60.0


@helper
def age_of(history: Array) -> int:
    events, age = count_bits(~equal_lanes(history, 0, START) & 0xFFFF), 0
    for least in _AGES_FROM:
        age += events >= least
    return age


@helper
def weigh(head: Item, age: int, blend: float, active: float, wait: int) -> None:
    """Move the blend's weight, after an event for which its key waited `wait` others.

    Where keys wait long, quick outcomes come first and flatter the blend. So what it loses on slow
    ones is remembered, up to half a bit for each event of the wait.
    """
    trust, arrears = head.trusts[age], head.arrears[age]
    if arrears or (wait and trust < 2 * FIXED_SHARE):
        owed = arrears + math.log2(active / blend)
        arrears = head.arrears[age] = max(min(owed, max(arrears, wait / 2)), 0.0)
    if not arrears:
        trust = trust * blend / (trust * blend + (1 - trust) * active)
        head.trusts[age] = FIXED_SHARE + (1 - 2 * FIXED_SHARE) * trust


def steady(head: Item, window: Window) -> None:
    """Give each age the fixed weight that would have given the least surprise, if that is known."""
    order = (int(head["learnt"]) + np.arange(len(window.rows))) % len(window.rows)
    moments = window.moments[order[window.rows[order, 0] > 0]]
    if len(moments) < _FEWEST_EVENTS:
        return
    lead = moments["active_bits"].astype(np.float64) - moments["blend_bits"]
    ratios, ages = np.exp2(lead.clip(-_MOST_LEAD_BITS, _MOST_LEAD_BITS)), _ages(moments["back"])
    for age in np.flatnonzero(head["arrears"] == 0):
        if len(own := ratios[ages == age]) >= _FEWEST_OF_AGE:
            gains = np.log1p(np.outer(_WEIGHTS, own - 1)).sum(axis=1)
            head["trusts"][age] = _WEIGHTS[np.argmax(gains > gains.max() - _CHANCE_NATS)]


def _ages(backs: Array) -> Array:
    """Of each event's history. One that began before the first event counts as old."""
    before, events = np.arange(len(backs)) - backs, np.where(backs, _AGES_FROM[-1], 0)
    followed = np.flatnonzero((backs > 0) & (before >= 0))
    for _ in range(_AGES_FROM[-1]):
        events[followed] = events[before[followed]] + 1
    return np.searchsorted(_AGES_FROM, events, side="right")
