"""The symbols of the events that have left the window, from which machines are grown."""

from typing import NamedTuple, Self

import numpy as np
import zstandard

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.engine.counting import LONG_AGO, Window

STRIDE = 8192  # Events are taken from the window at each multiple of this. It holds no fewer.
MOST_EVENTS = 1 << 19
EVENTS_PER_CONTEXT = 8  # A stream with few contexts is simple, and needs no long past.
LONGEST_WAITS = 16  # Unless its keys wait long, since a history is of use only with its start.


def _longest_wait(backs: Array) -> int:
    return int(backs.max(initial=0, where=backs < LONG_AGO))


def _narrow(numbers: Array) -> Array:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


class _Piece(NamedTuple):
    """At most a stride of events. They are seldom read, so they are held compressed."""

    length: int
    longest_wait: int
    kinds: tuple[str, ...]  # The types of its symbols and its backs,
    packed: tuple[bytes, ...]  # and their bytes.

    @classmethod
    def of(cls, symbols: Array, backs: Array) -> Self:
        columns = _narrow(symbols), _narrow(backs)
        packed = tuple(zstandard.compress(each.tobytes(), 1) for each in columns)
        return cls(len(symbols), _longest_wait(backs), tuple(c.dtype.char for c in columns), packed)

    def columns(self) -> list[Array]:
        return [*map(np.frombuffer, map(zstandard.decompress, self.packed), self.kinds)]


class Past:
    """The events before `end`, with the `backs` of their moments."""

    def __init__(self, end: int = 0) -> None:
        self.end, self._pieces = end, list[_Piece]()

    def __len__(self) -> int:
        return sum(piece.length for piece in self._pieces)

    @property
    def due(self) -> int:
        return (self.end // STRIDE + 1) * STRIDE

    @property
    def oldest(self) -> int:
        """How many events were learnt before the first that is retained."""
        return self.end - len(self)

    @property
    def memory_bytes(self) -> int:
        return sum(len(packed) for piece in self._pieces for packed in piece.packed)

    def columns(self) -> tuple[Array, Array]:
        """All its symbols and backs, in types as narrow as will do."""
        none = [np.zeros(0, np.uint8)] * 2
        symbols, backs = zip(none, *(piece.columns() for piece in self._pieces), strict=True)
        return np.concatenate(symbols), np.concatenate(backs)

    def hold(self, symbols: Array, backs: Array) -> None:
        """Retain these in place of its own."""
        cuts = range(len(symbols) % STRIDE or STRIDE, len(symbols), STRIDE)
        pieces = map(_Piece.of, np.split(symbols, cuts), np.split(backs, cuts))
        self._pieces = [*pieces] if len(symbols) else []

    def keep(self, window: Window, learnt: int, contexts: int, most: int) -> None:
        """Take the window's new events. Retain as many as the stream needs, up to `most`."""
        pieces = self._pieces
        waits = [_longest_wait(window.moments["back"]), *(each.longest_wait for each in pieces)]
        needed = min(EVENTS_PER_CONTEXT * contexts + LONGEST_WAITS * max(waits), most, MOST_EVENTS)
        if learnt > self.end:
            pieces.append(_Piece.of(*self._newer(window, learnt)))
        self.end, extra = learnt, len(self) - max(int(needed), STRIDE)
        while extra > 0 and extra >= pieces[0].length:
            extra -= pieces.pop(0).length
        if extra > 0:
            pieces[0] = _Piece.of(*(column[extra:] for column in pieces[0].columns()))

    def events(self, window: Window, learnt: int, most: int) -> tuple[Array, Array]:
        """The symbols and backs of at most so many of the latest events."""
        both = zip(self.columns(), self._newer(window, learnt), strict=True)
        symbols, backs = map(np.concatenate, both)
        first = max(len(symbols) - most, 0)
        return symbols[first:], backs[first:]

    def _newer(self, window: Window, learnt: int) -> tuple[Array, Array]:
        at = np.arange(self.end, learnt) % len(window.rows)
        return window.rows[at, 0], window.moments["back"][at].view(np.uint32)
