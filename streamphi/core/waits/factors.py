"""Why a target is as likely as it is for a key: the regression's terms, in words."""

import math

import numpy as np

from streamphi.core.explanation import Factor
from streamphi.core.kit.compiling import Array
from streamphi.core.model import Model
from streamphi.core.waits import state as kind
from streamphi.core.waits.curve import Curve
from streamphi.core.waits.hazard import SUREST
from streamphi.core.waits.quantiles import CHANCES
from streamphi.core.waits.state import CONTEXTS, SIDES

# Contexts that say nearly the same make one factor.
_GROUPS = {
    "quiet": (kind.QUIET,),
    "latest": (kind.LAST, kind.LAST_TWO, kind.LAST_THREE, kind.RUN, kind.GAP, kind.COUNT),
    "state": (kind.STATE,),
    "clock": (kind.HOUR, kind.HOUR_LAST, kind.HOURS_QUIET, kind.WEEKDAY),
    "target": (kind.SINCE, kind.SINCE_LAST, kind.HEAT, kind.HEAT_LAST),
    "pattern": (kind.PROGRESS,),
}
_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def _ago(wait: float, timed: bool) -> str:
    """
    >>> _ago(200, True), _ago(1, False), _ago(0.2, True)
    ('3 minutes ago', '1 event ago', 'just now')
    """
    unit = next((unit for unit, size in _UNITS.items() if wait >= 2 * size), "second")
    count, unit = (round(wait / _UNITS[unit]), unit) if timed else (round(wait), "event")
    return f"{count:,} {unit}{'s' * (count > 1)} ago" if count else "just now"


def factors(curve: Curve, slot: int, horizon: int, chains: Array, model: Model) -> list[Factor]:
    """They add up to the log odds at the present counts. There are none for a closed key."""
    if not curve.is_open(slot):
        return []
    curve.read(slot, CHANCES, chains)
    c, timed = curve.tables, curve.timed
    key, weights = c.slots[slot], c.weights[horizon, kind.WEIGHTS] / math.log(2)
    inputs, at = c.inputs[0, horizon].tolist(), float(key["asked"])
    bits = (weights * inputs[: len(weights)]).tolist()
    latest = ", ".join(map(model.name, key["symbols"][: key["events"]][::-1].tolist()))
    hit = "has not come" if math.isnan(key["hit"]) else f"came {_ago(at - key['hit'], timed)}"
    texts = {
        "quiet": f"the last event came {_ago(at - key['last'], timed)}",
        "latest": f"the latest events were {latest}",
        "state": "the state of the active map",
        "clock": "the hour and the weekday",
        "target": f"the target {hit}",
        "pattern": f"{key['progress']} of the pattern's steps have matched",
    }
    base = inputs[kind.BASE_ODDS] / math.log(2) + bits[kind.BASE_ODDS] + bits[kind.CONSTANT]
    found = [Factor("base", base, "how often the target comes at all")]
    for name, kinds in _GROUPS.items():
        found.append(Factor(name, sum(bits[CONTEXTS + each] for each in kinds), texts[name]))
    for field, code in enumerate(c.sides[slot].tolist()):
        found.append(Factor("side", bits[CONTEXTS + SIDES + field], model.side_text(field, code)))

    ratios = c.ratios[horizon]
    for place, which in ((ratios.argmax(), kind.STRONGEST), (ratios.argmin(), kind.WEAKEST)):
        if bits[which]:
            symbol, wait = model.name(key["recent"][place]), at - key["came"][place]
            found.append(Factor("symbol", bits[which], f"{symbol} came {_ago(wait, timed)}"))

    if c.horizons["chained"][horizon]:
        # The regression has only a share of the say, and the chain has all the rest.
        share = 1 / (1 + math.exp(-c.horizons["lead"][horizon]))
        found = [Factor(each.input, share * each.bits, each.text) for each in found]
        told = np.clip(inputs[-1], math.exp(-SUREST), 1 - math.exp(-SUREST))
        rest = math.log2(told / (1 - told)) - sum(each.bits for each in found)
        found.append(Factor("map", rest, "where the active map leads from its state"))
    return [each for each in found if each.bits]
