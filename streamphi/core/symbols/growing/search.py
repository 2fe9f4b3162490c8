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
_QUICK_COMPARISONS = 5  # Of an edge with a state, for each event.
_TRIES, _MANY_TRIES = 3, 10
_CLEAR_GAIN, _SETTLED = 0.99, 1e-4  # Of Cost.
_MANY_EVENTS, _EVENTS_PER_PAIR = 50_000, 50


class Search:
    """`best` is the cheapest machine so far."""

    def __init__(self, text: Text, width: int, penalty: str) -> None:
        self._text, self._penalty = text, penalty
        self._shape = min(MOST_STATES + 1, MOST_EDGES // width), width
        self._code = code_for(len(text.symbols))
        self._longer = futures_of(text.symbols, width)
        _, self._pairs, self._futures = islice(self._longer, _SHORT)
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

    def look(self) -> bool:
        """Long histories are cut after their commonest word, which is likely to fix the state.

        Gives whether that was quick. It isn't where most edges are rare, as with many symbols.
        """
        longest = self._futures.longest
        word = longest == np.bincount(longest).argmax()
        grown = self._grow(self._futures, np.roll(word, _SHORT), margin=1.0)
        comparisons = grown.states * np.count_nonzero(grown.taken)
        return bool(comparisons < _QUICK_COMPARISONS * len(longest))

    def look_harder(self) -> None:
        """Now they are cut wherever the best machine is in its busiest state."""
        for _ in range(_TRIES if self._cutting else 0):
            before = self.best.cost_bits
            self._grow(self._futures, self.best.path == 1, margin=1.0)
            if self.best.cost_bits > _CLEAR_GAIN * before:
                break
        long_futures = next(islice(self._longer, _LONG - _SHORT - 1, None))
        self._grow(long_futures, self.best.path == 1, margin=0.0)
        self._mend(self._futures, _TRIES, patience=1)

    def look_hardest(self) -> None:
        """For a source with hidden states, which no machine fits exactly. It needs many events.

        Splitting its states raises Cost at first, until the edges have found the new ones.
        """
        if len(self._text.symbols) > max(_MANY_EVENTS, _EVENTS_PER_PAIR * self._shape[1] ** 2):
            self._mend(self._pairs, _MANY_TRIES, patience=_TRIES)

    def _mend(self, futures: Futures, most: int, patience: int) -> None:
        """Mend the best machine again and again, until so many results in a row are no better."""
        latest, misses = self.best, 0
        for _ in range(most):
            if len(latest.moves) > self._shape[0]:  # It was grown while the alphabet was smaller.
                break
            old, symbols = latest, self._text.symbols
            latest = self.offer(
                mend(symbols, old.moves, old.path, futures, self._code, self._shape)
            )
            misses = 0 if latest is self.best else misses + 1
            if (
                misses == patience
                or abs(latest.cost_bits - old.cost_bits) <= _SETTLED * old.cost_bits
            ):
                break
