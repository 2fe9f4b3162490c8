"""A machine that a user gave as a table, and how far back it remembers."""

import numpy as np
from numpy.typing import ArrayLike

from streamphi.core.options import MachineTable
from streamphi.core.symbols.engine.state import MISSING


class Machine:
    """A user's table, with its states as codes after MISSING."""

    def __init__(self, table: MachineTable, column: int) -> None:
        self.table, self.column = table, column
        self.names = list(table.transitions)
        self.codes = {name: code for code, name in enumerate(self.names, MISSING + 1)}
        self.rows = {self.codes[name]: row for name, row in table.transitions.items()}
        symbols = sorted({"*", *(symbol for row in self.rows.values() for symbol in row)})
        self.start = self.codes[table.start]
        reached = [self.start]
        for state in reached:  # Grows as states are found.
            reached += {self.step(state, symbol) for symbol in symbols} - set(reached)
        at = {state: i for i, state in enumerate(reached)}
        self.memory = memory([[at[self.step(s, y)] for y in symbols] for s in reached])

    def name(self, state: int) -> str:
        return self.names[state - MISSING - 1] if state > MISSING else "(start)"

    def step(self, state: int, symbol: str) -> int:
        row = self.rows[state]
        to = row.get(symbol, row.get("*"))
        return state if to is None else self.codes[to]


def memory(moves: ArrayLike) -> int | None:
    """How many of the latest symbols fix a machine's state: Definition 24's kappa + 1.

    `moves[state][symbol]` is the next state. None means that no number does, as with parity.

    >>> memory([[0, 1], [0, 1]]), memory([[0, 1], [1, 0]])
    (1, None)
    """
    # States that k symbols always bring together form groups, which grow with k or never will.
    table = np.asarray(moves, np.int64)
    group, length = list(range(len(table))), 0
    while len(set(group)) > 1:
        names: dict[bytes, int] = {}
        rows = np.array(group, np.uint16)[table]
        coarser = [names.setdefault(row.tobytes(), len(names)) for row in rows]
        if len(names) == len(set(group)):
            return None
        group, length = coarser, length + 1
    return length
