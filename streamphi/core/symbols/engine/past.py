"""The symbols of the events that have left the window, from which machines are grown."""

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.engine.counting import LONG_AGO, Window

STRIDE = 8192  # Events are taken from the window at each multiple of this. It holds no fewer.
MOST_EVENTS = 1 << 19
EVENTS_PER_CONTEXT = 8  # A stream with few contexts is simple, and needs no long past.
LONGEST_WAITS = 16  # Unless its keys wait long, since a history is of use only with its start.


class Past:
    """The events before `end`, with the `backs` of their moments, in types as narrow as will do."""

    def __init__(
        self, end: int = 0, symbols: Array | None = None, backs: Array | None = None
    ) -> None:
        self.end = end
        self.symbols = np.zeros(0, np.uint8) if symbols is None else symbols
        self.backs = np.zeros(0, np.uint8) if backs is None else backs

    @property
    def due(self) -> int:
        return (self.end // STRIDE + 1) * STRIDE

    @property
    def oldest(self) -> int:
        """How many events were learnt before the first that is retained."""
        return self.end - len(self.symbols)

    def keep(self, window: Window, learnt: int, contexts: int, most: int) -> None:
        """Take the window's new events. Retain as many as the stream needs, up to `most`."""
        backs = np.append(self.backs, window.moments["back"])
        wait = int(backs.max(initial=0, where=backs < LONG_AGO))
        needed = min(EVENTS_PER_CONTEXT * contexts + LONGEST_WAITS * wait, most, MOST_EVENTS)
        columns = self.events(window, learnt, max(int(needed), STRIDE))
        narrow = (each.astype(np.min_scalar_type(each.max(initial=0))) for each in columns)
        self.end, (self.symbols, self.backs) = learnt, narrow

    def events(self, window: Window, learnt: int, most: int) -> tuple[Array, Array]:
        """The symbols and backs of at most so many of the latest events."""
        at = np.arange(self.end, learnt) % len(window.rows)
        symbols = np.concatenate([self.symbols, window.rows[at, 0]])
        backs = np.concatenate([self.backs, window.moments["back"][at].view(np.uint32)])
        first = max(len(symbols) - most, 0)
        return symbols[first:], backs[first:]
