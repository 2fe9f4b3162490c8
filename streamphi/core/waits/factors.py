"""Why a target is as likely as it is for a key: the regression's terms, in words."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from streamphi.core.attributes.kernel import LAST, NUMBER, STEPS
from streamphi.core.explanation import Factor
from streamphi.core.kit.compiling import Array
from streamphi.core.model import Model
from streamphi.core.waits import state as kind
from streamphi.core.waits.curve import Curve
from streamphi.core.waits.hazard import SUREST
from streamphi.core.waits.quantiles import CHANCES
from streamphi.core.waits.state import CONTEXTS, SIDES
from streamphi.core.waits.traits import trait_odds

# Contexts that say nearly the same make one factor.
_GROUPS = {
    "quiet": (kind.QUIET,),
    "latest": (kind.LAST, kind.LAST_TWO, kind.LAST_THREE, kind.RUN, kind.GAP, kind.COUNT),
    "state": (kind.STATE,),
    "clock": (kind.HOUR, kind.HOUR_LAST, kind.HOURS_QUIET, kind.WEEKDAY),
    "target": (kind.SINCE, kind.SINCE_LAST, kind.HEAT, kind.HEAT_LAST),
    "pattern": (kind.PROGRESS,),
}
_UNITS = {"days": 86_400, "h": 3600, "min": 60, "s": 1}


class Wording(NamedTuple):
    """Who can put codes into words. `trait` is `Attributes.words`."""

    model: Model
    trait: Callable[[int, int, int], tuple[str, str]]


def duration(seconds: float) -> str:
    unit = next((unit for unit, size in _UNITS.items() if seconds >= 2 * size), "s")
    return f"{round(seconds / _UNITS[unit]):,} {unit}"


def _ago(wait: float, timed: bool) -> str:
    """
    >>> _ago(200, True), _ago(1, False), _ago(0.2, True)
    ('3 min ago', '1 event ago', 'just now')
    """
    if not (count := round(wait)):
        return "just now"
    return f"{duration(wait)} ago" if timed else f"{count:,} event{'s' * (count > 1)} ago"


def trait_factors(
    curve: Curve, slot: int, horizon: int, wording: Wording, total_bits: float = math.inf
) -> list[Factor]:
    """One factor for each side field and reading, worded by its strongest trait.

    Where the maps compare a field, the traits learn only what is left, so the maps' edge is given.
    `total_bits` is the log odds that all the factors add up to.
    """
    c, found = curve.tables, defaultdict[str, list[tuple[float, str]]](list)
    traits, weights = c.traits[slot].tolist(), c.trait_weights[horizon]
    scale = float(c.weights[horizon, kind.WEIGHTS, kind.TRAITS]) / math.log(2)
    for trait, code in enumerate(traits if np.count_nonzero(traits) > 1 else ()):
        if code:
            odds = partial(trait_odds, weights, trait, last=traits[LAST])
            subject, text = wording.trait(
                trait, code, _turning_point(odds, code, total_bits / scale)
            )
            found[subject].append((scale * float(odds(code)), text))
    texts = {name: max(parts, key=lambda p: abs(p[0]))[1] for name, parts in found.items()}
    texts |= wording.model.comparisons(slot)
    return [
        Factor("attribute", sum(bits for bits, _ in parts), texts[name])
        for name, parts in found.items()
    ]


def _turning_point(odds: Callable[[int], float], code: int, total: float) -> int:
    """The nearest number that would turn the answer, or else the trait's lean, or else the mean."""
    if code < NUMBER:
        return code
    edges = sorted(range(NUMBER, NUMBER + STEPS, 4), key=lambda edge: abs(edge - code))
    own, others = odds(code), [odds(edge) for edge in edges]
    for whole in (total, own) if total * own > 0 else (own,):
        for edge, other in zip(edges, others, strict=True):
            if (whole - own + other) * whole < 0:
                return edge
    return NUMBER + STEPS // 2


def factors(curve: Curve, slot: int, horizon: int, chains: Array, wording: Wording) -> list[Factor]:
    """They add up to the log odds at the present counts. There are none for a closed key."""
    if not curve.is_open(slot):
        return []
    curve.read(slot, CHANCES, chains)
    c, timed, model = curve.tables, curve.timed, wording.model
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
    found += trait_factors(curve, slot, horizon, wording, math.log2(inputs[-2] / (1 - inputs[-2])))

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
