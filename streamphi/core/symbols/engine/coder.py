"""Gives the texts of events their codes, and finds out when an alphabet has to make room.

Room is made after the event that asks for it, which must first pay what the prediction said.
"""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.rows.batch import NO_SIDES, Batch, Rows
from streamphi.core.rows.layout import NO_SYMBOL
from streamphi.core.symbols.engine.alphabet import Alphabet, use_in
from streamphi.core.symbols.engine.columns import Columns
from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.symbols.engine.recoding import symbol_use
from streamphi.core.symbols.engine.state import MISSING
from streamphi.core.symbols.engine.user_machine import Machine

_FIRST_TEXTS = 128
Sides = Sequence[dict[str, str] | None]


def _texts(sides: Sides, field: str) -> list[str | None]:
    return [side.get(field) if side else None for side in sides]


class Coder:
    """`crowded` has, by column, the alphabets that wait for this event's end to make room.

    `new_bits` is what a new symbol is charged. Past the limit it may be any that was forgotten.
    Uncharged for saying which, a stream would score better the more it forgot.
    """

    def __init__(self, columns: Columns, alphabet: Alphabet) -> None:
        self._columns, self._engine, self._alphabet = columns, columns.engine, alphabet
        self.crowded: dict[int, Alphabet] = {}
        self._known: Callable[[Any], int] = alphabet.codes.__getitem__
        self._naming_bits = math.log2(alphabet.limit)
        self.renew()

    def renew(self) -> None:
        """Call once any room has been made."""
        self.new_bits = self._naming_bits if self._alphabet.room_at else 0.0

    def fitting(self, batch: Batch, start: int, stop: int) -> int:
        """How many of these events come before one that brings a field or wants room."""
        learnt, columns = int(self._engine.head["learnt"]), self._columns
        count = self._alphabet.fitting(batch.symbols[start:stop], learnt)
        if batch.sides:
            sides = batch.sides[start : start + count]
            if not columns.names >= set[str]().union(*filter(None, sides)):
                sides = list(takewhile(lambda side: not columns.adds_field(side), sides))
            count = len(sides)
            for name, (_, values) in columns.fields.items():
                if len(values.codes) + count > values.limit and name not in columns.outside:
                    count = values.fitting(_texts(sides[:count], name), learnt)
        return count

    def code(self, rows: Rows) -> Array:
        """Write the rows' symbols and sides. Gives the `values` that the event kernel takes."""
        try:
            if rows.count == 1:
                rows.first.symbol = self._known(rows.symbols[0])
            else:
                rows.table["symbol"] = np.fromiter(map(self._known, rows.symbols), "i4", rows.count)
        except KeyError:
            if rows.count > 1 and rows.symbols.count(None) == rows.count:
                rows.table["symbol"] = NO_SYMBOL
            else:
                rows.put("symbol", self._codes(0, self._alphabet, rows.symbols))
        columns, sides = self._columns, rows.batch.sides
        if not (sides or columns.fields or columns.machines):
            return NO_SIDES
        sides = sides[rows.start : rows.start + rows.count] if sides else [None] * rows.count
        values = []
        for name, (column, alphabet) in columns.fields.items():
            texts = _texts(sides, name)
            code = self._first_codes if name in columns.outside else self._codes
            values.append([*code(column, alphabet, texts), column])
        if self._engine.head["frozen"] or not columns.has_room:
            columns.ignored += sum(len(side.keys() - columns.names) for side in sides if side)
        values += [[*self._states(each, rows), each.column] for each in columns.machines.values()]
        if not values:
            return NO_SIDES
        coded = np.array(values, np.uint16)
        rows.sides = coded[: len(columns.fields)]
        return coded

    def _codes(self, column: int, alphabet: Alphabet, texts: Sequence[str | None]) -> list[int]:
        head, none = self._engine.head, MISSING if column else NO_SYMBOL
        if head["frozen"]:
            return [none if text is None else alphabet.peek(text) for text in texts]
        if texts[0] is not None and alphabet.wants_room(texts[0], head["learnt"]):
            self.crowded[column], head["due"] = alphabet, 0
            self.new_bits = self.new_bits if column else self._naming_bits
        known = alphabet.codes.get
        return [none if each is None else known(each) or alphabet.code(each) for each in texts]

    def _first_codes(self, _: int, alphabet: Alphabet, texts: Sequence[str | None]) -> list[int]:
        """For a field outside the maps, only the first texts get codes, and none is forgotten."""
        most = 0 if self._engine.head["frozen"] else min(_FIRST_TEXTS, alphabet.limit)
        for text in texts if len(alphabet.codes) < most else ():
            if text is not None and len(alphabet.codes) < most:
                alphabet.code(text)
        known = alphabet.codes.get
        return [MISSING if text is None else known(text, UNSEEN) for text in texts]

    def _states(self, machine: Machine, rows: Rows) -> list[int]:
        """A user's machine's state after each row."""
        before, latest, states = self._engine.state.histories, dict[int, int](), []
        columns = rows.column("slot"), rows.column("opens"), rows.symbols
        for slot, opens, symbol in zip(*columns, strict=True):
            state = (
                machine.start if opens else latest.get(slot) or before.item(slot, machine.column, 0)
            )
            latest[slot] = state if symbol is None else machine.step(state, symbol)
            states.append(latest[slot])
        return states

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
