"""How unusual it is that a key has waited so long."""

import math

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.waits.curve import Curve
from streamphi.core.waits.quantiles import LEVELS, WHOLE
from streamphi.core.waits.state import BASE, ENDED, REACHED

_ALLOWANCE = 1.001  # A wait that is exactly like the others is not longer than they are.


class Survival:
    """The chance that a key's wait lasts so long, from its last event at the time `since`.

    Past the longest waits seen it falls as 1 / wait, which is as slowly as real waits' tails do.
    """

    def __init__(self, since: float, waits: Array, chances: Array) -> None:
        self.since, self._waits, self._chances = since, waits, chances

    def at(self, time: float) -> float:
        wait, longest = time - self.since, self._waits[-1]
        if wait > longest:
            return float(self._chances[-1] * longest / wait)
        return math.exp(np.interp(wait, self._waits, np.log(self._chances)))

    def falls_to(self, level: float) -> float:
        """The time at which the chance reaches a level between 0 and 1."""
        if level < self._chances[-1]:
            return self.since + float(self._waits[-1] * self._chances[-1] / level)
        return self.since + float(np.interp(-math.log(level), -np.log(self._chances), self._waits))


def survival(curve: Curve, slot: int) -> Survival | None:
    """None without evidence, or where the time of the key's last event is unknown."""
    c = curve.tables
    if not curve.is_open(slot) or c.slots["untimed"][slot]:
        return None
    ended = curve.read(slot, WHOLE)[len(LEVELS) + len(curve.spans) :]
    known = np.flatnonzero(~np.isnan(ended))
    if not len(known) or not c.counts[BASE, ENDED, known[1:]].any():
        return None
    last = known[-1]
    waits, chances = c.edges[: last + 1].copy(), 1 - ended[: last + 1]
    if c.counts[BASE, REACHED, last + 1] == 0 and c.parts[last, :, 0].any():
        waits[last] = c.parts[last, :, 1].max() * _ALLOWANCE  # No wait has gone further.
    return Survival(float(c.slots["last"][slot]), waits, chances)
