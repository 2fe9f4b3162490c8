"""Gives the texts of events their codes, and finds out when an alphabet has to make room.

Room is made after the event that asks for it, which must first pay what the prediction said.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.engine.alphabet import Alphabet, use_in
from streamphi.core.symbols.engine.columns import Columns
from streamphi.core.symbols.engine.feeding import MISSING
from streamphi.core.symbols.engine.recoding import symbol_use
from streamphi.core.symbols.engine.stepping import RANKING, UNUSUAL


class Coder:
    """`crowded` has, by column, the alphabets that wait for this event's end to make room.

    `new_bits` is what a new symbol is charged. Past the limit it may be any that was forgotten.
    Uncharged for saying which, a stream would score better the more it forgot.
    """

    def __init__(self, columns: Columns, alphabet: Alphabet) -> None:
        self._columns, self._engine, self._alphabet = columns, columns.engine, alphabet
        self.crowded: dict[int, Alphabet] = {}
        self.kept_names: list[str] = []
        self._naming_bits = math.log2(alphabet.limit)
        self.renew()

    def renew(self) -> None:
        """Call once any room has been made."""
        self.new_bits = self._naming_bits if self._alphabet.room_at else 0.0

    def code(self, symbol: str) -> int:
        if self._engine.head["frozen"]:
            return self._alphabet.peek(symbol)
        if self._alphabet.full and self._ask_for_room(0, self._alphabet, symbol):
            self.new_bits = self._naming_bits
        return self._alphabet.code(symbol)

    def codes_ahead(self, symbols: Sequence[str]) -> list[int]:
        """The codes of the first symbol and of those after it, until room might have to be made."""
        alphabet, known = self._alphabet, self._alphabet.codes.get
        if self._engine.head["frozen"]:
            return list(map(alphabet.peek, symbols))
        with suppress(KeyError):  # As a rule, all are known.
            return list(map(alphabet.codes.__getitem__, symbols))
        first = known(symbols[0]) or self.code(symbols[0])
        if self.crowded:
            return [first]
        wait = alphabet.room_at - int(self._engine.head["learnt"])
        if wait > 0:
            return [first, *map(alphabet.code, symbols[1:wait])]
        codes = (known(y) or (0 if alphabet.full else alphabet.code(y)) for y in symbols[1:])
        return [first, *takewhile(bool, codes)]

    def expect_sides(self, side: dict[str, str]) -> None:
        for name, (column, values) in self._columns.fields.items():
            if values.full and name in side:
                self._ask_for_room(column, values, side[name])

    def _ask_for_room(self, column: int, alphabet: Alphabet, text: str) -> bool:
        if wanted := alphabet.wants_room(text, self._engine.head["learnt"]):
            self.crowded[column], self._engine.head["due"] = alphabet, 0
        return wanted

    def least_used(self, column: int, alphabet: Alphabet) -> Array:
        """The codes to forget. None of them is of a symbol that the settings name."""
        engine, settings = self._engine, self._engine.settings
        if column:
            use = use_in(engine.state.window, int(engine.head["learnt"]), column, alphabet)
            use[MISSING] = np.inf
        else:
            use = symbol_use(engine)
            named = {*settings.end_symbols, *(y for each in settings.targets for y in each.symbols)}
            use[[alphabet.codes[y] for y in named if y in alphabet.codes]] = np.inf
        return alphabet.least_used(use)

    def keep_names(self, rows: Array) -> int:
        """If codes are about to change, give unusual events' rankings negative ones that won't.

        Those hold until `kept_names` is cleared. Returns how many rows are done.
        """
        if 0 not in self.crowded:
            return 0
        for at in np.flatnonzero(rows[:, UNUSUAL]):
            codes = rows[at, RANKING::2]
            self.kept_names += map(self.name, codes)
            codes[:] = -np.arange(len(self.kept_names) - len(codes), len(self.kept_names)) - 1
        return len(rows)

    def name(self, code: float) -> str:
        return self._alphabet.name(int(code)) if code >= 0 else self.kept_names[~int(code)]
