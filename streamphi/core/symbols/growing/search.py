"""Looks for the machine with the least Cost on a text, trying harder where one could win."""

from itertools import islice

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.growing.fitting import Fit, fit
from streamphi.core.symbols.growing.futures import Futures, futures_of
from streamphi.core.symbols.growing.growth import code_for, grow, mend
from streamphi.core.symbols.growing.latches import best_latch
from streamphi.core.symbols.growing.text import Text

MOST_STATES, MOST_EDGES = 255, 1 << 18
_SHORT, _LONG = 3, 5  # Symbols in a future.
_LONG_HISTORY = 64  # Events on average. Longer ones give too few pointers, and so are cut.
_MENDINGS = 3


class Search:
    """`best` is the cheapest machine so far."""

    def __init__(self, text: Text, width: int, penalty: str) -> None:
        self._text, self._penalty = text, penalty
        self._shape = min(MOST_STATES + 1, MOST_EDGES // width), width
        self._code = code_for(len(text.symbols))
        self._longer = futures_of(text.symbols, width)
        self._futures = next(islice(self._longer, _SHORT - 1, None))
        self._cutting = len(text.symbols) > _LONG_HISTORY * len(text.starts) or not text.whole.any()
        self.best = fit(text, best_latch(text.symbols, width), penalty)

    def offer(self, moves: Array) -> Fit:
        """Try a machine."""
        tried = fit(self._text, moves, self._penalty)
        self.best = min(self.best, tried, key=lambda each: each.cost_bits)
        return tried

    def _grow(self, futures: Futures, cuts: Array, margin: float) -> Fit:
        text = self._text
        cuts = cuts & (text.symbols > 0) & self._cutting
        cuts[text.starts] = False
        starts = text.starts[text.whole]
        moves = grow(text.symbols, starts, cuts, futures, self._code, self._shape, margin)
        return self.offer(moves) if len(moves) > 1 else self.best

    def look(self) -> None:
        """Long histories are cut after their commonest word, which is likely to fix the state."""
        longest = self._futures.longest
        word = longest == np.bincount(longest).argmax()
        self._grow(self._futures, np.roll(word, _SHORT), margin=1.0)

    def look_harder(self) -> None:
        """Now they are cut wherever the best machine is in its busiest state."""
        if self._cutting:
            self._grow(self._futures, self.best.path == 1, margin=1.0)
        long_futures = next(islice(self._longer, _LONG - _SHORT - 1, None))
        self._grow(long_futures, self.best.path == 1, margin=0.0)
        for _ in range(_MENDINGS):
            old = self.best
            self.offer(
                mend(
                    self._text.symbols, old.moves, old.path, self._futures, self._code, self._shape
                )
            )
            if self.best is old:
                break
