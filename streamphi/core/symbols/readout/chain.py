"""A map with its counts as a Markov chain (Definition 8), for forecasts and long-run figures.

The parameters are the maximum-likelihood ones. A state that has no counts yet is replaced by the
nearest coarser one that has. Forecasts take their first step from a given prediction.
Nothing follows a symbol in `ends`, so what is likely to have ended is missing from later steps.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

import numpy as np
from msgspec import Struct

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.symbols.engine.state import MISSING
from streamphi.core.symbols.readout import ways
from streamphi.core.symbols.readout.closure import Closure
from streamphi.core.symbols.selection.maps import Map, State, Tree

Counts = dict[int, float]
Belief = dict[int, float]  # The probability of some symbols so far and of each state after them.
Symbols = frozenset[int]
BEAM = 2000  # Prefixes kept at each step of a search, which bounds its time.
_MOST_CACHED_MOVES = 100_000  # First steps kept for reuse: 2.4 MB.


class CountedMap(Struct):
    """A map and what followed each of its states, at one moment.

    For a map that reads side values, `sides[state, y]` counts the rows that came with symbol y in
    that state. The state `()` has the counts over all states.
    """

    map: Map
    counts: dict[State, Counts]
    sides: dict[tuple[State, int], dict[State, int]] = {}

    def own_states(self) -> list[State]:
        """The visited states, most used first, without the coarser ones kept for backing off."""
        if isinstance(self.map, Tree):
            coarser = set(self.map.inner)
            states = [state for state in self.counts if state not in coarser]
        else:
            states = [state for state in self.counts if len(state) == len(self.map.start)]
        return sorted(states, key=lambda state: (-sum(self.counts[state].values()), state))


class Chain:
    """Numbers the states, and lists the transitions in the order of their sources.

    `origins` has, for each state, the counted one whose counts it uses.
    """

    def __init__(self, counted: CountedMap) -> None:
        self.counted, self.phi = counted, counted.map
        self._first_moves: dict[tuple[int, int], tuple[Array, Array, Array]] = {}
        self._hits: dict[tuple[Symbols, int, Symbols], Array] = {}
        self._worths: dict[tuple[Symbols, int, Symbols], dict[int, bytes]] = defaultdict(dict)
        self._closure: Closure | None = None
        self.index: dict[State, int] = {}
        self.states: list[State] = []
        self.origins: list[State] = []
        if isinstance(self.phi, Tree) and self.phi.columns == (0,):
            edges = self._close(self.phi.merged)
        else:
            edges = self._explore()
        self.source, self.symbol, self.target, self.probability = edges
        self._starts = np.searchsorted(self.source, np.arange(len(self.states) + 1))

    def _close(self, merged: dict[State, State]) -> tuple[Array, Array, Array, Array]:
        counts = self.counted.counts
        closure = self._closure = Closure([*counts, *merged])
        self.states, self.index = closure.states, closure.index
        for state in self.states:
            origin = merged.get(state, state)
            known = origin in counts or not state
            self.origins.append(origin if known else self.origins[self.index[state[:-1]]])
        rows = [counts.get(origin, {}) for origin in self.origins]
        source = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        symbol = np.fromiter(chain.from_iterable(rows), np.int64)
        count = np.fromiter(chain.from_iterable(row.values() for row in rows), np.float64)
        totals = np.bincount(source, count)
        return source, symbol, closure.step(source, symbol), count / totals[source]

    def _explore(self) -> tuple[Array, Array, Array, Array]:
        for seed in (*self.counted.counts, *sorted(getattr(self.phi, "closed", ())), ()):
            self._enter(seed)
        edges = []
        for source, state in enumerate(self.states):  # Grows as states are found.
            self.origins.append(self.phi.source(state))
            counts = self.counted.counts.get(self.origins[-1], {})
            total = sum(counts.values())
            for symbol, count in counts.items():
                for after, share in self._moves(state, symbol):
                    target = self.index.get(after)
                    target = self._enter(after) if target is None else target
                    edges.append((source, symbol, target, share * count / total))
        table = np.array(edges).reshape(-1, 4).T
        sources, symbols, targets = table[:3].astype(np.int64)
        return sources, symbols, targets, table[3]

    def edges_of(self, states: Array) -> Array:
        """The numbers of all the transitions that leave these states."""
        first, sizes = self._starts[states], self._starts[states + 1] - self._starts[states]
        return np.asarray(np.repeat(first - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum()))

    def _enter(self, state: State) -> int:
        while state and self.phi.source(state) not in self.counted.counts:
            state = state[:-1]
        if state not in self.index:
            self.index[state] = len(self.states)
            self.states.append(state)
        return self.index[state]

    def find(self, state: State) -> int:
        """The index of a state, or of the nearest coarser one that the chain has."""
        while state not in self.index:
            state = state[:-1]
        return self.index[state]

    def locate(self, histories: Array) -> list[int]:
        """The index of each history's state."""
        phi = self.phi
        if not isinstance(phi, Tree):
            return [self.find(phi.locate(history)) for history in histories.tolist()]
        starts, older, columns, states = self._descent
        found = np.empty(len(histories), np.int64)
        ways.descend(starts, older, histories, columns, found)
        return [*map(states.__getitem__, found.tolist())]

    @cached_property
    def _descent(self) -> tuple[Array, Array, Array, list[int]]:
        """For a tree: the ways to ever longer contexts, its columns, and each context's state."""
        numbers: dict[State, int] = {(): 0}
        for state in self.states:
            while state not in numbers:
                numbers[state], state = len(numbers), state[:-1]
        listed = ((numbers[each[:-1]], each[-1], at) for each, at in numbers.items() if each)
        columns = np.array(self.phi.columns)
        return *ways.ways_of(listed, len(numbers)), columns, [*map(self.find, numbers)]

    def _moves(self, state: State, symbol: int) -> Iterator[tuple[State, float]]:
        if self.phi.columns == (0,):
            yield self.phi.step(state, (symbol,)), 1.0
            return
        sides = self.counted.sides
        unknown = {(symbol, *[MISSING] * max(self.phi.columns)): 1}
        rows = sides.get((state, symbol)) or sides.get(((), symbol)) or unknown
        total = sum(rows.values())
        for row, count in rows.items():
            yield self.phi.step(state, row), count / total

    def _moves_from(self, starts: list[int], count: int) -> tuple[Array, Array, Array]:
        """For each start in turn, every symbol's moves. The nth start's symbols are n counts on."""
        if self._closure:
            codes = np.tile(np.append(UNSEEN, np.arange(1, count)), len(starts))
            targets = self._closure.step(np.repeat(starts, count), codes)
            return np.arange(len(codes)), targets, np.ones(len(codes))
        moves = [
            (number * count + symbol, self.find(after), share)
            for number, start in enumerate(starts)
            for symbol in range(count)
            for after, share in self._moves(self.states[start], symbol or UNSEEN)
        ]
        symbols, targets, shares = map(np.array, zip(*moves, strict=True))
        return symbols, targets, shares

    def _after(self, start: int, first: Array) -> tuple[Array, Array, Array]:
        """The symbols, states and probabilities after one step. `first[0]` is for a new symbol."""
        if (start, len(first)) not in self._first_moves:
            if len(self._first_moves) * len(first) > _MOST_CACHED_MOVES:
                self._first_moves.clear()
            self._first_moves[start, len(first)] = self._moves_from([start], len(first))
        symbols, targets, shares = self._first_moves[start, len(first)]
        return symbols, targets, first[symbols] * shares

    def ahead(self, start: int, first: Array, steps: int, ends: Symbols) -> Iterator[Array]:
        """The distribution of each of the symbols after the first."""
        symbols, targets, flow = self._after(start, first)
        goes_on = ~_marked(ends, len(first))
        for _ in range(steps - 1):
            flow = flow * goes_on[symbols] if ends else flow
            flow = np.bincount(targets, flow, len(self.states))[self.source] * self.probability
            symbols, targets = self.symbol, self.target
            yield np.bincount(self.symbol, flow, len(first))

    def worths(
        self, starts: list[int], size: int, wanted: Symbols, steps: int, ends: Symbols
    ) -> Array:
        """By start and next symbol, the probability that one of the next `steps` is wanted."""
        known = self._worths[wanted, steps, ends]  # As bytes, which join far faster than arrays.
        row = next(iter(known.values()), b"")
        if len(known) * size > _MOST_CACHED_MOVES or len(row) != 8 * size:
            known.clear()
        if new := list(set(starts).difference(known)):
            is_wanted, settles = _marked(wanted, size), _marked(wanted | ends, size)
            if (wanted, steps, ends) not in self._hits:
                answer, settled = is_wanted[self.symbol], settles[self.symbol]
                hit: Array = np.zeros(len(self.states))
                for _ in range(steps - 1):
                    flow = self.probability * np.where(settled, answer, hit[self.target])
                    hit = np.bincount(self.source, flow, len(self.states))
                self._hits[wanted, steps, ends] = hit
            places, targets, shares = self._moves_from(new, size)
            symbols, later = places % size, self._hits[wanted, steps, ends][targets]
            worths = np.bincount(
                places, shares * np.where(settles[symbols], is_wanted[symbols], later)
            )
            known.update(zip(new, map(np.ndarray.tobytes, worths.reshape(-1, size)), strict=True))
        return np.frombuffer(b"".join(map(known.__getitem__, starts))).reshape(-1, size)

    def _first_beliefs(self, start: int, first: Array) -> dict[int, Belief]:
        beliefs: dict[int, Belief] = defaultdict(lambda: defaultdict(float))
        for symbol, target, flow in zip(
            *(a.tolist() for a in self._after(start, first)), strict=True
        ):
            beliefs[symbol][target] += flow
        return beliefs

    def _next_beliefs(self, belief: Belief) -> dict[int, Belief]:
        beliefs: dict[int, Belief] = defaultdict(lambda: defaultdict(float))
        for state, mass in belief.items():
            edges = slice(self._starts[state], self._starts[state + 1])
            columns = (a[edges].tolist() for a in (self.symbol, self.target, self.probability))
            for symbol, target, probability in zip(*columns, strict=True):
                beliefs[symbol][target] += mass * probability
        return beliefs

    def sequence_probability(
        self, start: int, first: Array, symbols: list[int], ends: Symbols
    ) -> float:
        if not ends.isdisjoint(symbols[:-1]):
            return 0.0
        belief = self._first_beliefs(start, first)[symbols[0]]
        for symbol in symbols[1:]:
            belief = self._next_beliefs(belief)[symbol]
        return sum(belief.values())

    def likeliest(
        self, start: int, first: Array, steps: int, count: int, ends: Symbols
    ) -> list[tuple[float, State]]:
        """The likeliest sequences. Exact unless over BEAM prefixes or side values are in play."""
        beam: list[tuple[State, Belief]] = [
            ((y,), belief) for y, belief in self._first_beliefs(start, first).items() if y
        ]
        ended: list[tuple[State, Belief]] = []
        for _ in range(steps - 1):
            ended += [item for item in beam if item[0][-1] in ends]
            beam = [item for item in beam if item[0][-1] not in ends]
            beam.sort(key=lambda item: -sum(item[1].values()))
            # Of the prefixes that end in the same states, only the best `count` can still win.
            taken: dict[frozenset[int], int] = defaultdict(int)
            kept = []
            for item in beam:
                taken[states := frozenset(item[1])] += 1
                kept += [item] if taken[states] <= (count if len(states) == 1 else BEAM) else []
            beam = [
                ((*prefix, symbol), after)
                for prefix, belief in kept[:BEAM]
                for symbol, after in self._next_beliefs(belief).items()
            ]
        beam += ended
        return heapq.nlargest(count, ((sum(belief.values()), prefix) for prefix, belief in beam))


def _marked(symbols: Symbols, size: int) -> Array:
    marks = np.zeros(size, np.bool_)
    marks[list(symbols)] = True
    return marks
