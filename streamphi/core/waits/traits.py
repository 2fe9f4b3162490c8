"""What a key's traits add to a curve's log odds: a sum of hashed weights, learnt by AdaGrad.

The weights learn what the curve's other inputs leave unexplained, and their sum is one more input.
So a field costs a few additions, and fields that tell nothing lose their say together.
"""

import math

from streamphi.core.attributes.kernel import LAST, NUMBER, deviations
from streamphi.core.kit.compiling import Array, helper, shared, widened

FEATURES = 4  # Of a trait.
PLACES = 2048  # Of weights. Numbers have the first half, where rare categories can't disturb them.
RATE, FIRST_SQUARE, DECAY = 0.06, 0.3, 0.9995
BIN_WORTH = 0.6  # Against a number's distance from the mean, which tells more while data is short.


@shared
def feature(trait: int, code: int, last: int, which: int) -> tuple[int, float]:
    """The place of a weight, and what it is multiplied by.

    A number counts by its size, by a bin of a quarter of a deviation and one of a sixteenth, and
    by a wide one after the last symbol. A category counts by itself and after the last symbol.
    """
    half = PLACES // 2
    if code >= NUMBER and which == 0:
        return 33 * trait % half, deviations(code)
    if code >= NUMBER and which == 1:
        return (33 * trait + 1 + (code - NUMBER >> 5)) % half, BIN_WORTH
    if code < NUMBER and which < 2:
        return 0, 0.0
    mixed = (code if code < NUMBER else code >> (3 if which == 2 else 7)) * 40_503 + trait * 9_973
    mixed += (which == 3) * (last + 1) * 65_599
    return half + (mixed * 40_507 >> 11) % half, BIN_WORTH


@shared
def trait_odds(weights: Array, trait: int, code: int, last: int) -> float:
    odds = 0.0
    for which in range(FEATURES):
        place, times = feature(trait, code, last, which)
        odds += weights[place, 0] * times
    return odds


@helper
def odds_of(weights: Array, traits: Array) -> tuple[float, int]:
    """The log odds that some traits add, and how many of them are known."""
    odds, known = 0.0, 0
    for trait in range(len(traits)):
        if traits[trait]:
            odds += trait_odds(weights, trait, widened(traits[trait]), widened(traits[LAST]))
            known += 1
    return odds if known > 1 else 0.0, known


@helper
def train_traits(weights: Array, traits: Array, error: float) -> None:
    for trait in range(len(traits)):
        for which in range(FEATURES if traits[trait] else 0):
            place, times = feature(trait, widened(traits[trait]), widened(traits[LAST]), which)
            gradient = error * times
            weights[place, 1] = DECAY * weights[place, 1] + gradient * gradient
            weights[place, 0] += RATE * gradient / math.sqrt(weights[place, 1] + FIRST_SQUARE)
