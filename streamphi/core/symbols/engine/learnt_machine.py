"""The machine that a stream has grown. Its moves are among the engine's arrays."""

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.engine.state import MISSING
from streamphi.core.values import Stored

FIRST_STATE = MISSING + 1
NO_MOVES = np.zeros((0, 0), np.uint16)


class LearntState(Stored):
    """`way` has the symbols that most often lead to it, oldest first. None is a history's start."""

    name: str
    way: list[str | None]
    named_after: str | None = None


class LearntMachine(Stored):
    name: str
    start: int
    states: dict[int, LearntState]  # By code. Some codes may have none.
    edge_bits: float
    memory: int | None = None


def stepped(moves: Array, states: Array, symbols: Array) -> Array:
    """The state after each state and symbol. A symbol newer than the machine leaves it as it is."""
    known = symbols < moves.shape[1]
    return np.where(known, moves[states, symbols * known], states)


def recoded(moves: Array, table: Array) -> Array:
    """The moves after the alphabet has forgotten some symbols."""
    codes = table[: moves.shape[1]]
    kept = np.flatnonzero(codes < moves.shape[1])
    new = np.arange(len(moves), dtype=np.uint16).repeat(moves.shape[1]).reshape(moves.shape)
    new[:, codes[kept]] = moves[:, kept]
    return new
