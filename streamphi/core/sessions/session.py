"""An open session: what one key has held so far."""

from collections import Counter
from itertools import pairwise

from msgspec import Struct

from streamphi.core.sessions.kinds import Counts, Pair

MOST_UNCOUNTED = 32  # Events. To count many at once is several times as fast as one by one.
MOST_SYMBOLS = 1024  # Different ones in a session. Past that it counts as seen only in part.
MOST_NEW_PAIRS = 256  # Of a session. The next sessions bring the rest.
SESSION_BYTES, SYMBOL_BYTES, PAIR_BYTES, EVENT_BYTES = 450, 40, 70, 60  # By tracemalloc, roughly.


class Session(Struct, array_like=True, gc=False):
    """`first` and `last` are the seq of its events, and `pairs` its neighbours that were new.

    `symbol` is the last that was counted, and `uncounted` has those since.
    """

    key: str | None
    first: int
    last: int = 0
    symbol: str = ""
    counts: Counts = {}
    pairs: list[Pair] = []
    whole: bool = True  # If not, events may be missing through no fault of its own.
    flagged: bool = False
    pardoned: bool = False  # A label vouches for its new symbols.
    uncounted: list[str] = []
    bits: float = 0.0  # The sum of its events' surprises.

    def count(self, usual_pairs: set[Pair]) -> None:
        """Move `uncounted` into `counts`, which stay in order of first appearance."""
        symbols, counts = self.uncounted, self.counts
        if not symbols:
            return
        run = [self.symbol, *symbols] if counts else symbols
        if not usual_pairs.issuperset(pairwise(run)):
            new = (pair for pair in pairwise(run) if pair not in usual_pairs)
            self.pairs = list(dict.fromkeys([*self.pairs, *new]))[:MOST_NEW_PAIRS]
        if counts:
            for symbol, count in Counter(symbols).items():
                if symbol in counts or len(counts) < MOST_SYMBOLS:
                    counts[symbol] = counts.get(symbol, 0) + count
                else:
                    self.whole = False
        else:
            for symbol in symbols:
                counts[symbol] = counts.get(symbol, 0) + 1
        self.symbol, self.uncounted = symbols[-1], []

    @property
    def mean_bits(self) -> float:
        return self.bits / (sum(self.counts.values()) + len(self.uncounted))

    @property
    def memory_bytes(self) -> int:
        held = SYMBOL_BYTES * len(self.counts) + PAIR_BYTES * len(self.pairs)
        return SESSION_BYTES + held + EVENT_BYTES * len(self.uncounted)
