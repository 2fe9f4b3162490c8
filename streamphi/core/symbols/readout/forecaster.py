"""A stream's forecasts: the first step is the prediction, and the active map's chain does the rest.

What is published with each event uses the chain as it was at the last selection, since building
one takes a pass over the counts. A forecast that is asked for is `fresh`.
"""

from collections.abc import Iterable

from streamphi.core.model import NO_KEY
from streamphi.core.options import ModelSettings, Target
from streamphi.core.symbols.readout.chain import Chain, CountedMap, Symbols
from streamphi.core.symbols.readout.counted_maps import counted_map
from streamphi.core.symbols.readout.reader import Reader


class Forecaster:
    """`counted` is kept only where the settings have each prediction look ahead."""

    def __init__(self, settings: ModelSettings, reader: Reader, counted: CountedMap | None) -> None:
        in_events = any(target.follows_the_map for target in settings.targets)
        self.wanted = settings.horizon > 1 or in_events
        self.counted = counted if self.wanted else None
        self.chain: Chain | None = None
        self._reader, self._end_symbols = reader, settings.end_symbols

    def _codes(self, symbols: Iterable[str]) -> Symbols:
        codes = self._reader.alphabet.codes
        return frozenset(codes[symbol] for symbol in symbols if symbol in codes)

    def _ends(self, slot: int) -> Symbols:
        """An end symbol closes a key. Events without one go on past it."""
        return self._codes(() if slot == NO_KEY else self._end_symbols)

    def _now(self) -> CountedMap:
        return counted_map(self._reader.map(), self._reader.columns)

    def refresh(self) -> None:
        if self.wanted:
            self.counted, self.chain = self._now(), None

    def _locate(self, slot: int, fresh: bool) -> tuple[Chain, int]:
        if fresh or self.counted is None:
            chain = Chain(self._now())
        else:
            chain = self.chain = self.chain or Chain(self.counted)
        return chain, chain.find(chain.phi.locate(self._reader.history(slot)))

    def forecast(self, slot: int, steps: int, fresh: bool) -> list[dict[str, float]]:
        first = self._reader.distribution(slot)
        if steps == 1:
            return [self._reader.ranked(first)]
        chain, start = self._locate(slot, fresh)
        later = chain.ahead(start, first, steps, self._ends(slot))
        return [self._reader.ranked(step) for step in (first, *later)]

    def within(self, slot: int, target: Target) -> float:
        """The probability of a target in events."""
        first, wanted = self._reader.distribution(slot), self._codes(target.symbols)
        chain, start = self._locate(slot, fresh=False)
        return chain.within(start, first, wanted, int(target.within), self._ends(slot))

    def sequence_probability(self, slot: int, symbols: list[str]) -> float:
        chain, start = self._locate(slot, fresh=True)
        codes = [self._reader.alphabet.codes.get(symbol, 0) for symbol in symbols]
        return chain.sequence_probability(
            start, self._reader.distribution(slot), codes, self._ends(slot)
        )

    def continuations(self, slot: int, steps: int, count: int) -> list[tuple[list[str], float]]:
        chain, start = self._locate(slot, fresh=True)
        found = chain.likeliest(
            start, self._reader.distribution(slot), steps, count, self._ends(slot)
        )
        return [([*map(self._reader.alphabet.name, codes)], chance) for chance, codes in found]
