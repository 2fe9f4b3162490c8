"""A stream's forecasts: the first step is the prediction, and the active map's chain does the rest.

What is published with each event uses the chain as it was at the last selection, since building
one takes a pass over the counts. A forecast that is asked for builds its own.
"""

from collections.abc import Iterable

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.options import ModelSettings
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.layout import NO_KEY
from streamphi.core.symbols.engine.state import Told
from streamphi.core.symbols.readout.chain import Chain, CountedMap, Symbols
from streamphi.core.symbols.readout.counted_maps import counted_map
from streamphi.core.symbols.readout.reader import Reader


class Forecaster:
    """`counted` is kept only where the settings have each prediction look ahead."""

    def __init__(self, settings: ModelSettings, reader: Reader, counted: CountedMap | None) -> None:
        self.targets = [target for target in settings.targets if target.follows_the_map]
        self.wanted, self._horizon = settings.horizon > 1 or bool(self.targets), settings.horizon
        self.counted = counted if self.wanted else None
        self.chain: Chain | None = None
        self._reader, self._end_symbols = reader, settings.end_symbols

    def _codes(self, symbols: Iterable[str]) -> Symbols:
        codes = self._reader.alphabet.codes
        return frozenset(codes[symbol] for symbol in symbols if symbol in codes)

    def _ends(self, keyed: bool) -> Symbols:
        """An end symbol closes a key. Events without one go on past it."""
        return self._codes(self._end_symbols if keyed else ())

    def _now(self) -> CountedMap:
        return counted_map(self._reader.map(), self._reader.columns)

    def refresh(self) -> None:
        if self.wanted:
            self.counted, self.chain = self._now(), None

    def fill(self, rows: Rows, told: Told, part: slice) -> None:
        """Give a part of some rows their targets' chains, and their predictions the steps ahead."""
        firsts = told.chances[part, : len(self._reader.alphabet.names)]
        ends = {keyed: self._ends(keyed) for keyed in (False, True)}
        keyed = [slot != NO_KEY for slot in rows.column("slot")[part]]
        chain, starts = None, [0] * len(firsts)
        if self.counted:
            chain = self.chain = self.chain or Chain(self.counted)
            starts = chain.locate(told.histories[part])
        for target in self.targets:
            assert chain and rows.chains is not None
            size, wanted, steps = firsts.shape[1], self._codes(target.symbols), int(target.within)
            kinds = [
                chain.worths(starts, size, wanted, steps, ends[each]) for each in sorted({*keyed})
            ]
            worths = np.where(np.c_[keyed], kinds[1], kinds[0]) if len(kinds) > 1 else kinds[0]
            # Summed in order, so that the codes of later symbols don't change the rounding.
            rows.chains[target.name][part] = np.minimum((firsts * worths).cumsum(axis=1)[:, -1], 1)
        for at, prediction in enumerate((rows.predictions or [])[part] if self._horizon else ()):
            steps_ahead = self._ahead(chain, starts[at], firsts[at], self._horizon, ends[keyed[at]])
            prediction.ahead = steps_ahead

    def _ahead(
        self, chain: Chain | None, start: int, first: Array, steps: int, ends: Symbols
    ) -> list[dict[str, float]]:
        later = chain.ahead(start, first, steps, ends) if chain else ()
        return [self._reader.ranked(step) for step in (first, *later)]

    def _fresh(self, slot: int) -> tuple[Chain, int, Array]:
        """A chain of the present counts, the key's state in it, and the key's prediction."""
        chain, told = Chain(self._now()), self._reader.told(slot)
        return chain, chain.locate(told.histories)[0], told.chances[0]

    def forecast(self, slot: int, steps: int) -> list[dict[str, float]]:
        if steps == 1:
            return [self._reader.ranked(self._reader.told(slot).chances[0])]
        return self._ahead(*self._fresh(slot), steps, self._ends(slot != NO_KEY))

    def sequence_probability(self, slot: int, symbols: list[str]) -> float:
        chain, start, first = self._fresh(slot)
        codes = [self._reader.alphabet.codes.get(symbol, 0) for symbol in symbols]
        return chain.sequence_probability(start, first, codes, self._ends(slot != NO_KEY))

    def continuations(self, slot: int, steps: int, count: int) -> list[tuple[list[str], float]]:
        chain, start, first = self._fresh(slot)
        found = chain.likeliest(start, first, steps, count, self._ends(slot != NO_KEY))
        return [([*map(self._reader.alphabet.name, codes)], chance) for chance, codes in found]
