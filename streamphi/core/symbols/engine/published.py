"""Each key's latest prediction, as it was published, kept to score the key's next event by.

By then other keys may have taught the model what was about to happen, as when cases are decided in
batches. Nobody received that later view, so it must not count.
"""

from streamphi.core.kit.compiling import Array, Item, helper

LEAST_CHANCE = 1e-37  # About the smallest number that 32 bits hold.


@helper
def keep(published: Item, ranking: Array, symbols: int, novel: float, other: float) -> None:
    published.symbols, published.novel, published.other = symbols, novel, other
    for place in range(len(ranking)):
        published.codes[place] = ranking[place].code
        published.chances[place] = ranking[place].chance


@helper
def published_chance(published: Item, symbol: int) -> float:
    """The symbols that were known but too unlikely to be kept share what was left evenly."""
    chance, unlisted = published.novel + 0.0, published.symbols - len(published.codes)
    if unlisted > 0 and symbol <= published.symbols:
        chance = published.other / unlisted
    for place in range(len(published.codes)):
        if published.codes[place] == symbol and published.chances[place] > 0:
            chance = published.chances[place] + 0.0
            break
    return float(max(chance, LEAST_CHANCE))
