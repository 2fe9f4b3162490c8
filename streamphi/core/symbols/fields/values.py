"""A side value as one 32-bit number, and a question that sorts such numbers into a few answers.

A number stands for itself. A text is its hash, above all numbers.
"""

import math
import re
from zlib import crc32

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.map_report import Item
from streamphi.core.symbols.engine.state import MISSING
from streamphi.core.values import Stored

ABSENT, TEXTS = -math.inf, 2.0**100
MISSING_TEXT = "(missing)"
MOST_LISTED = 16  # Values that a question tells apart.
_MOST_CACHED = 1 << 15
_is_number = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?").fullmatch


class _Values(dict[str, float]):
    """The values of recent texts, shared by all streams. A plain dict is the quickest cache."""

    def __missing__(self, text: str) -> float:
        if len(self) >= _MOST_CACHED:
            self.clear()
        value = float(text) if _is_number(text) else math.nan
        if not abs(value) < TEXTS / 2:
            value = TEXTS * (1 + (crc32(text.encode(errors="replace")) >> 9) / 2**23)
        self[text] = value
        return value


value_of = _Values().__getitem__


def number_text(value: float) -> str:
    """
    >>> number_text(500.0), number_text(float(np.float32(0.1)))
    ('500', '0.1')
    """
    return np.format_float_positional(np.float32(value), trim="-")


class Question(Stored):
    """Is a field over `edge`? Or, without an edge, which of the `listed` values has it?

    The answers have the codes after MISSING: not over and over, or each listed one and any other.
    """

    field: str
    edge: float | None = None
    listed: list[float] = []
    names: list[str] = []
    column: int = 0

    def answers(self, values: Array) -> Array:
        if self.edge is not None:
            return np.where((values > ABSENT) & (values < TEXTS), 2 + (values > self.edge), MISSING)
        is_listed = np.append(values[:, None] == self.listed, np.ones((len(values), 1)), axis=1)
        return np.where(values > ABSENT, 2 + is_listed.argmax(axis=1), MISSING)

    def item(self, code: int) -> Item:
        """
        >>> Question("amount", edge=500).item(3).text
        'amount over 500'
        """
        if code <= MISSING:
            return Item(MISSING_TEXT, self.field)
        if self.edge is None:
            return Item([*self.names, "(other)"][code - 2], self.field)
        words = f"{'over' if code > 2 else 'up to'} {number_text(self.edge)}"
        return Item(words, self.field, compared=True)
