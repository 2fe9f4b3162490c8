"""Runs a machine over a text, tidies it, and gives its Cost there.

Each symbol has a habit: the state that most of its edges lead to, or staying. An edge that was
never taken follows the habit. The edges are charged the bits that it takes to write them down:
each symbol's habit, which edges break it, and where those lead.
"""

import math
from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, kernel
from streamphi.core.symbols.growing.growth import BEGIN
from streamphi.core.symbols.growing.text import Text
from streamphi.core.symbols.selection.cost import cubic_bits, state_penalties

SETTLING = 32  # Events that a history without its start takes to find its state.
_FEW_HISTORIES = 8


class Fit(NamedTuple):
    """States are numbered from 1, the busiest first. `moves[0, BEGIN]` is the start state."""

    moves: Array
    taken: Array  # [state, symbol]: how often another event followed.
    path: Array  # By place, its state, or 0 while that is not settled. See `run`.
    events: int
    edge_bits: float
    cost_bits: float

    @property
    def states(self) -> int:
        return len(self.moves) - 1


@kernel
def _run(text: Text, moves: Array, path: Array, counts: Array, taken: Array) -> None:
    for history in range(len(text.starts)):
        place, state = text.starts[history], moves[0, BEGIN]
        settled = place if text.whole[history] else place + SETTLING
        while text.symbols[place]:
            symbol = text.symbols[place]
            if place >= settled:
                path[place] = state
                counts[state, symbol] += 1
                taken[state, symbol] += text.symbols[place + 1] != 0
            state = moves[state, symbol]
            place += 1
        path[place] = state if place >= settled else 0


def run(text: Text, moves: Array) -> tuple[Array, Array, Array]:
    """The state at each place, what came in each state, and how often each edge was taken.

    The zero that ends a history has the state after its last event.
    """
    path, (counts, taken) = (
        np.zeros(len(text.symbols), np.uint16),
        np.zeros((2, *moves.shape), np.int32),
    )
    _run(text, moves, path, counts, taken)
    return path, counts, taken


def habits_of(moves: Array) -> Array:
    """By symbol, the state that most of its edges lead to, or 0 for staying."""
    sources, symbols = moves[1:].nonzero()
    targets = moves[sources + 1, symbols]
    votes = symbols * len(moves) + np.where(targets == sources + 1, 0, targets)
    return np.asarray(
        np.bincount(votes, minlength=moves.size).reshape(-1, len(moves)).argmax(axis=1)
    )


def _completed(moves: Array, habits: Array) -> tuple[Array, int]:
    """The moves with every edge, and how many break their symbol's habit."""
    usual = np.where(habits, habits, np.arange(len(moves))[:, None])
    whole = np.where(moves, moves, usual).astype(np.uint16)
    whole[0] = moves[0]
    return whole, int(np.count_nonzero(whole[1:] != usual[1:]))


def fit(text: Text, moves: Array, penalty: str) -> Fit:
    """`moves` may lack edges, and have states that the text never reaches."""
    moves, _ = _completed(moves, habits_of(moves))
    path, counts, taken = run(text, moves)
    uses, histories = counts.sum(axis=1), int(text.whole.sum())
    # So few starts are not worth states of their own.
    if histories < _FEW_HISTORIES and uses[moves[0, BEGIN]] < SETTLING < uses.max():
        moves[0, BEGIN] = uses.argmax()
        path, counts, taken = run(text, moves)
        uses = counts.sum(axis=1)

    kept = np.append(0, 1 + np.argsort(-uses[1:], kind="stable")[: max(np.count_nonzero(uses), 1)])
    numbers = np.zeros(len(moves), np.uint16)
    numbers[kept] = np.arange(len(kept))
    start = numbers[moves[0, BEGIN]] or 1
    counts, taken = counts[kept], taken[kept]
    moves = numbers[moves[kept]] * (taken > 0)
    moves[0, BEGIN] = start
    came, habits = counts.sum(axis=0), habits_of(moves)
    habits[(came > 1) & ~taken.any(axis=0)] = start  # An end symbol leads back to the start.
    moves, odd = _completed(moves, habits)

    states, events, symbols = len(kept) - 1, int(came.sum()), int(np.count_nonzero(came))
    edge_bits = _edge_bits(states, symbols, int(np.count_nonzero(taken)), odd)
    if penalty == "cubic":
        state_bits = float(cubic_bits(states, events, symbols))
    else:
        state_bits = state_penalties(penalty, events, symbols)[
            np.count_nonzero(counts, axis=1)
        ].sum()
    cost = data_bits(counts) + state_bits + edge_bits
    if events < np.count_nonzero(text.symbols):
        cost += unsettled_bits(np.bincount(text.symbols, minlength=len(came)), came)
    return Fit(moves, taken, numbers.take(path), events, edge_bits, float(cost))


def data_bits(counts: Array) -> float:
    """Minus the log likelihood, from what came in each state."""
    states, symbols = counts.nonzero()
    seen = counts[states, symbols]
    return float((seen * np.log2(counts.sum(axis=1)[states] / seen)).sum())


def unsettled_bits(came: Array, settled: Array) -> float:
    """What the events without a state are charged: their symbols' frequencies alone code them."""
    seen = 1 + np.flatnonzero(came[1:])
    return float((came - settled)[seen] @ np.log2(came[seen].sum() / came[seen]))


def _edge_bits(states: int, symbols: int, edges: int, odd: int) -> float:
    which = math.lgamma(edges + 2) - math.lgamma(odd + 1) - math.lgamma(edges - odd + 1)
    return symbols * math.log2(states + 1) + which / math.log(2) + (odd + 1) * math.log2(states)
