"""Grows a machine edge by edge, and mends one, by comparing futures.

1. A pointer stands at the start of each history. It moves along the edges that are known, counting
   each state's futures, until it meets an open edge.
2. The open edge with the most pointers goes to the state that would save the most bits by sharing
   its futures with theirs, or to a new state if every state would lose too many.
3. Those pointers move on. So each event is passed once.

Mending decides each edge again, now that every state has all its futures.
The bits are those of a Pitman-Yor code, which needs only tables of logarithms.
"""

import math
from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, helper, kernel, widened
from streamphi.core.symbols.growing.futures import Futures

BEGIN, CUT = 1, 2  # In row 0, which is no state: the edges for a history's start, and for a cut.
_DISCOUNT, _STRENGTH = 0.5, 1.0
_NEARLY = 0.8  # Edges with this share of the most pointers are decided in one round.
_FEW_POINTERS = 2  # They follow a symbol's habit, if it has one, without a look at their futures.
_LOYALTY_BITS = 4.0  # In mending, what an edge must save to move.


class Code(NamedTuple):
    """The terms of the code's log probability, each by a count."""

    repeats: Array  # Of one future.
    kinds: Array  # Of different futures.
    totals: Array


def code_for(events: int) -> Code:
    """Counts go up to twice the events: a cut place is in a state and in the edge in hand."""
    counts = np.arange(2 * events + 1.0)
    factors = np.ones((3, len(counts) + 1))
    factors[0, 2:] = counts[1:] - _DISCOUNT
    factors[1, 1:], factors[2, 1:] = _STRENGTH + _DISCOUNT * counts, _STRENGTH + counts
    return Code(*np.log2(factors, out=factors).cumsum(axis=1, out=factors))


class _Work(NamedTuple):
    """An edge's number is its place in `moves`. Row 0 of the counts is for the edge in hand."""

    symbols: Array
    cuts: Array  # By place, whether one pointer ends and another begins there.
    moves: Array  # [state, symbol]: the next state, or 0.
    waiting: Array  # By edge, how many pointers wait there,
    heads: Array  # and the place of the first.
    links: Array  # By a pointer's place, the next one's.
    open: Array  # How many edges have pointers, and then those edges.
    counts: Array  # [state, future]
    kinds: Array  # [state, length]: how many different futures it has.
    totals: Array
    listed: Array  # [length, k]: the different futures of the edge in hand.
    habits: Array  # [symbol, state]: how many of its edges lead there. State 0 stands for staying.


def _work(symbols: Array, cuts: Array, futures: Futures, shape: tuple[int, int]) -> _Work:
    def zeros(*sizes: int) -> Array:
        return np.zeros(sizes, np.int32)

    (rows, width), lengths = shape, futures.prefixes.shape[1]
    return _Work(
        symbols=symbols,
        cuts=cuts,
        moves=np.zeros(shape, np.uint16),
        waiting=zeros(rows * width),
        heads=zeros(rows * width),
        links=zeros(len(symbols)),
        open=zeros(len(symbols) + 2),
        counts=zeros(rows, len(futures.bits)),
        kinds=zeros(rows, lengths),
        totals=zeros(rows),
        listed=zeros(lengths, len(futures.bits)),
        habits=zeros(width, rows),
    )


@helper
def _wait(w: _Work, edge: int, place: int) -> None:
    if not w.waiting[edge]:
        w.open[0] += 1
        w.open[w.open[0]] = edge
    w.waiting[edge] += 1
    w.links[place], w.heads[edge] = w.heads[edge], place


@helper
def _count(w: _Work, futures: Futures, state: int, place: int) -> None:
    w.totals[state] += 1
    for length in range(len(w.listed)):
        future = futures.prefixes[futures.longest[place], length]
        if not w.counts[state, future]:
            if not state:
                w.listed[length, w.kinds[0, length]] = future
            w.kinds[state, length] += 1
        w.counts[state, future] += 1


@helper
def _gather(w: _Work, futures: Futures, edge: int) -> None:
    """Take an edge in hand."""
    for length in range(len(w.listed)):
        for k in range(w.kinds[0, length]):
            w.counts[0, w.listed[length, k]] = 0
        w.kinds[0, length] = 0
    place, w.totals[0] = w.heads[edge], 0
    for _ in range(w.waiting[edge]):
        _count(w, futures, 0, place)
        place = w.links[place]


@helper
def _saving(w: _Work, futures: Futures, code: Code, state: int, length: int) -> float:
    """The bits saved if the edge in hand and a state code their futures of one length together."""
    ours, theirs = w.totals[0], w.totals[state]
    bits, shared = code.totals[ours] + code.totals[theirs] - code.totals[ours + theirs], 0
    for k in range(w.kinds[0, length]):
        future = w.listed[length, k]
        ours, theirs = w.counts[0, future], w.counts[state, future]
        if theirs:
            bits += code.repeats[ours + theirs] - code.repeats[ours] - code.repeats[theirs]
            bits += futures.bits[future]
            shared += 1
    ours, theirs = w.kinds[0, length], w.kinds[state, length]
    return float(bits + code.kinds[ours + theirs - shared] - code.kinds[ours] - code.kinds[theirs])


@helper
def _habit(w: _Work, states: int, source: int, symbol: int) -> int:
    """Where a symbol leads from most states, or 0 if there is no such place."""
    best = edges = 0
    for state in range(states + 1):
        edges += w.habits[symbol, state]
        best = state if w.habits[symbol, state] > w.habits[symbol, best] else best
    return (best if best else source) if 2 * w.habits[symbol, best] > edges + 1 else 0


@helper
def _target(w: _Work, futures: Futures, code: Code, states: int, edge: int, margin: float) -> int:
    """The best state for the edge in hand. One more than `states` is a new one."""
    source, symbol = divmod(edge, w.moves.shape[1])
    usual = _habit(w, states, source, symbol) if w.totals[0] <= _FEW_POINTERS and source else 0
    if usual:
        return usual
    best, most = states + 1, -math.inf
    floor = -margin * math.log2(states + 1) if states + 1 < len(w.moves) else -math.inf
    for state in range(1, states + 1):
        bits = _LOYALTY_BITS * (state == w.moves[source, symbol]) if w.totals[state] else -math.inf
        for length in range(len(w.listed) if w.totals[state] else 0):
            saving = _saving(w, futures, code, state, length)
            bits += saving
            if saving < floor:
                break
        else:
            alike = w.habits[symbol, 0 if state == source else state]
            if alike:
                bits += math.log2(1 + states * alike)
            if bits > most:
                best, most = state, bits
    return best


@helper
def _note_habit(w: _Work, edge: int, change: int) -> None:
    source, symbol = divmod(edge, w.moves.shape[1])
    if source:
        target = w.moves[source, symbol]
        w.habits[symbol, 0 if target == source else target] += change


@helper
def _move_on(w: _Work, futures: Futures, state: int, place: int) -> None:
    while True:
        _count(w, futures, state, place)
        symbol = w.symbols[place]
        place += 1
        if not w.symbols[place]:
            return
        if not w.moves[state, symbol]:
            _wait(w, state * w.moves.shape[1] + symbol, place)
            return
        if w.cuts[place]:
            return
        state = w.moves[state, symbol]


@kernel
def _choose(w: _Work, futures: Futures, code: Code, states: int, edge: int, margin: float) -> int:
    """As a kernel, `_target` is compiled once for both of its callers."""
    return _target(w, futures, code, states, edge, margin)


@kernel
def _grow(w: _Work, futures: Futures, code: Code, starts: Array, margin: float) -> int:
    states, first = widened(0), True
    for place in range(len(w.cuts)):
        if w.cuts[place]:
            _wait(w, CUT, place)
    for place in starts:
        if w.symbols[place]:
            _wait(w, BEGIN, place)
    while w.open[0]:
        most = 0
        for at in range(1, w.open[0] + 1):
            most = max(most, w.waiting[w.open[at]])
        for at in range(w.open[0], 0, -1):
            edge = widened(w.open[at])
            source, symbol = divmod(edge, w.moves.shape[1])
            # Cuts go first, since other pointers will come to wait in the same places.
            if edge != CUT if first and w.waiting[CUT] else w.waiting[edge] < _NEARLY * most:
                continue
            w.open[at] = w.open[w.open[0]]
            w.open[0] -= 1
            _gather(w, futures, edge)
            target = w.moves[source, symbol] = _choose(w, futures, code, states, edge, margin)
            _note_habit(w, edge, 1)
            states = max(states, target)
            for place in range(len(w.cuts) if edge == CUT else 0):
                if w.cuts[place]:
                    _move_on(w, futures, target, place)
            place = w.heads[edge]
            for _ in range(0 if edge == CUT else w.waiting[edge]):
                later = w.links[place]
                if not w.cuts[place]:
                    _move_on(w, futures, target, place)
                place = later
        first = False
    return int(states)


def grow(
    symbols: Array,
    starts: Array,
    cuts: Array,
    futures: Futures,
    code: Code,
    shape: tuple[int, int],
    margin: float,
) -> Array:
    """The moves, by state and symbol, of a machine that fits in `shape`. An edge never taken is 0.

    Pointers begin at `starts`, and in a state of their own at `cuts`, which follow a symbol.
    An edge gets a new state if every other would lose `margin` times the bits that name one.
    """
    work = _work(symbols, cuts, futures, shape)
    moves = work.moves[: _grow(work, futures, code, starts, margin) + 1]
    moves[0, BEGIN] = moves[0, BEGIN] or moves[0, CUT]
    return moves


@kernel
def _enter(w: _Work, futures: Futures, path: Array) -> None:
    for place in range(len(path)):
        if w.symbols[place] and path[place]:
            _count(w, futures, path[place], place)
            if place and w.symbols[place - 1] and path[place - 1]:
                _wait(w, path[place - 1] * w.moves.shape[1] + w.symbols[place - 1], place)


@helper
def _shift(w: _Work, state: int, sign: int) -> None:
    """Add the futures of the edge in hand to a state's, or take them away."""
    w.totals[state] += sign * w.totals[0]
    for length in range(len(w.listed)):
        for k in range(w.kinds[0, length]):
            future = w.listed[length, k]
            before = w.counts[state, future]
            after = w.counts[state, future] = before + sign * w.counts[0, future]
            w.kinds[state, length] += (after > 0) - (before > 0)


@kernel
def _redirect(w: _Work, futures: Futures, code: Code, states: int, edges: Array) -> int:
    for edge in edges:
        _note_habit(w, edge, 1)
    for edge in edges:
        source, symbol = divmod(edge, w.moves.shape[1])
        old = w.moves[source, symbol]
        _gather(w, futures, edge)
        _shift(w, old, -1)
        _note_habit(w, edge, -1)
        new = _choose(w, futures, code, states, edge, 1.0)
        if new > states and not w.totals[old]:
            new = old
        elif new > states:  # The state is split.
            states = new
            for each in range(w.moves.shape[1]):
                w.moves[new, each] = w.moves[old, each]
        w.moves[source, symbol] = new
        _note_habit(w, edge, 1)
        _shift(w, new, 1)
    return states


def mend(
    symbols: Array, moves: Array, path: Array, futures: Futures, code: Code, shape: tuple[int, int]
) -> Array:
    """The moves with each edge decided again. `path` has the state at each place, or 0."""
    work = _work(symbols, np.zeros(0, np.bool_), futures, shape)
    work.moves[: len(moves)] = moves
    _enter(work, futures, path)
    edges = work.open[1 : work.open[0] + 1].astype(np.int64)
    busiest_first = edges[np.argsort(-work.waiting[edges], kind="stable")]
    return work.moves[: _redirect(work, futures, code, len(moves) - 1, busiest_first) + 1]
