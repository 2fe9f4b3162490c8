"""Gives texts their codes, up to a limit, and takes them back from the least used."""

from collections.abc import Sequence

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.engine.counting import UNSEEN, Window
from streamphi.core.values import Stored

UNSEEN_TEXT = "(unseen)"
_TEXT_BYTES = 160  # A text of about 50 letters, with its place in the list and the dict.
KEPT = 0.75  # Of the limit, when room is made. That takes a pass over the counts, so it frees many.


class SavedAlphabet(Stored):
    names: list[str]
    overflowed: int = 0
    room_at: int = 0


class Alphabet:
    """Code 0 is the start marker, and the others have no gaps. With no room, a text is UNSEEN.

    `room_at` is the number of learnt events from which room may be made again, and 0 until it has
    been. `overflowed` counts the new texts that came once the limit had been reached.

    >>> alphabet = Alphabet(limit=3)
    >>> [alphabet.name(alphabet.code(text)) for text in "abcad"]
    ['a', 'b', 'c', 'a', '(unseen)']
    >>> _ = alphabet.forget(alphabet.least_used(np.array([0, 1, 5, 9])))
    >>> alphabet.code("d"), alphabet.names
    (3, ['(start)', 'c', 'b', 'd'])
    """

    __slots__ = ("codes", "limit", "names", "overflowed", "room_at")

    def __init__(
        self, limit: int, names: list[str] | None = None, overflowed: int = 0, room_at: int = 0
    ) -> None:
        self.limit, self.overflowed = limit, overflowed
        self.names = names or ["(start)"]
        self.codes = {name: code for code, name in enumerate(self.names) if code}
        was_raised = len(self.codes) < int(limit * KEPT)
        self.room_at = 0 if was_raised else room_at

    @classmethod
    def restore(cls, limit: int, saved: SavedAlphabet) -> "Alphabet":
        return cls(limit, saved.names, saved.overflowed, saved.room_at)

    def saved(self) -> SavedAlphabet:
        return SavedAlphabet(self.names, self.overflowed, self.room_at)

    @property
    def full(self) -> bool:
        return len(self.names) > self.limit

    def code(self, text: str) -> int:
        """A text's code, which it is given now if it has none and there is room."""
        if code := self.codes.get(text):
            return code
        self.overflowed += self.full or self.room_at > 0
        if self.full:
            return UNSEEN
        code = self.codes[text] = len(self.names)
        self.names.append(text)
        return code

    def peek(self, text: str) -> int:
        """A text's code, or UNSEEN. Changes nothing."""
        return self.codes.get(text, UNSEEN)

    def wants_room(self, text: str, learnt: int) -> bool:
        return text not in self.codes and self.full and learnt >= self.room_at

    def fitting(self, texts: Sequence[str | None], learnt: int) -> int:
        """How many of these texts come before the first that wants room."""
        free, new = self.limit - len(self.codes), set[str]()
        for at, text in enumerate(texts if len(texts) > free else ()):
            if text is not None and text not in self.codes and text not in new:
                if len(new) < free:
                    new.add(text)
                elif learnt + at >= self.room_at:
                    return at
        return len(texts)

    def least_used(self, use: Array) -> Array:
        """The codes that should make room, given each one's `use`."""
        return np.argsort(use[1:], kind="stable")[: len(self.codes) - int(self.limit * KEPT)] + 1

    def forget(self, codes: Array) -> Array:
        """Drop these codes' texts. Returns a table from every old code to its new one, or UNSEEN.

        The highest codes move into the gaps and the others stay, since the blend's hashed tables
        lose what they knew of a code that moves.
        """
        size = len(self.names) - len(codes)
        table = np.arange(UNSEEN + 1, dtype=np.uint16)
        table[codes] = UNSEEN
        movers = size + np.flatnonzero(table[size : len(self.names)] != UNSEEN)
        table[movers] = gaps = np.sort(codes[codes < size])
        for code in codes.tolist():
            del self.codes[self.names[code]]
        for old, new in zip(movers.tolist(), gaps.tolist(), strict=True):
            self.names[new], self.codes[self.names[old]] = self.names[old], new
        del self.names[size:]
        return table

    @property
    def memory_bytes(self) -> int:
        return _TEXT_BYTES * len(self.names)

    def name(self, code: int) -> str:
        return self.names[code] if code < len(self.names) else UNSEEN_TEXT


def use_in(window: Window, end: int, column: int, alphabet: Alphabet) -> Array:
    """Each code's use in the window: how often it came, over how many events ago it last did."""
    size = len(alphabet.names)
    codes = np.minimum(window.rows[:, column], size)
    ages = np.full(size + 1, len(codes))
    np.minimum.at(ages, codes, (end - 1 - np.arange(len(codes))) % len(codes))
    return np.asarray(np.bincount(codes, minlength=size + 1) / (ages + 1))[:size]
