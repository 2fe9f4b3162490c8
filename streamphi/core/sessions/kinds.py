"""What the normal sessions held. A kind is a set of symbols, with how often each came in it."""

from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from streamphi.core.values import Stored

Counts = dict[str, int]
Symbols = frozenset[str]
Pair = tuple[str, str]

COMMON = 0.005  # A lesser share of the sessions is rare.
# Past the first two, the less used half of the kinds goes. Together they take about 10 MB.
MOST_KINDS, MOST_CELLS, MOST_PAIRS = 1024, 50_000, 20_000
MOST_COMPARED = 64  # Kinds, the commonest. A rarer one is no example of what is normal.
BLAMELESS = 5.0  # To blame a symbol that all sessions hold is as bad as to blame so many rare ones.
MOST_FAMILIAR = 1024  # Hashes. On a regular stream these cover most sessions.
KIND_BYTES, CELL_BYTES, SYMBOL_BYTES, PAIR_BYTES = 900, 130, 200, 130  # By tracemalloc, roughly.


class Kind(Struct, array_like=True):
    """`low` and `high` bound each symbol's count. `tied` names an earlier one with the same."""

    low: Counts
    high: Counts
    tied: dict[str, str]
    sessions: int = 0
    last: int = 0  # The number of the latest such session, among all that were judged.
    vouched: bool = False  # By a label, an admission or the benefit of the doubt.
    on_trial: bool = False  # It came with a release, and goes if that is rolled back.

    def widen(self, counts: Counts) -> None:
        firsts: dict[tuple[str, int], str] = {}
        for symbol, first in self.tied.items():
            count = counts[symbol]
            self.tied[symbol] = firsts.setdefault((first, count), symbol)
            if count < self.low[symbol]:
                self.low[symbol] = count
            elif count > self.high[symbol]:
                self.high[symbol] = count


class Saved(Stored):
    kinds: list[Kind] = []
    holders: Counts = {}
    most: Counts = {}
    pairs: list[Pair] = []
    sessions: int = 0


class Kinds:
    """`holders` counts the sessions that held each symbol, and `most` is its highest count.

    A symbol without holders has so far passed only in open sessions. `familiar` is a cache of
    the kinds of sessions that have nothing new to show, by the hash of their counts or events.
    """

    def __init__(self, saved: Saved, max_symbols: int) -> None:
        self.holders, self.most, self.sessions = saved.holders, saved.most, saved.sessions
        self.pairs, self._max_symbols = set(saved.pairs), max_symbols
        self.familiar: dict[int, Kind] = {}
        self._keep(saved.kinds)

    def saved(self) -> Saved:
        kinds = list(self.kinds.values())
        return Saved(kinds, self.holders, self.most, sorted(self.pairs), self.sessions)

    def _keep(self, kinds: Iterable[Kind]) -> None:
        self.kinds = {frozenset(kind.low): kind for kind in kinds}
        self._cells = sum(map(len, self.kinds))
        self.familiar.clear()

    def learn(self, symbols: Symbols, counts: Counts, pairs: list[Pair], number: int) -> Kind:
        kind, most = self.kinds.get(symbols), self.most
        if kind is None:
            if len(self.kinds) >= MOST_KINDS or self._cells > MOST_CELLS:
                self._keep(self._by_use()[: len(self.kinds) // 2])
            kind = self.kinds[symbols] = Kind(dict(counts), dict(counts), dict.fromkeys(counts, ""))
            self._cells += len(counts)
        self.remember(hash(frozenset(counts.items())), kind)
        kind.widen(counts)
        for symbol, count in counts.items():
            self.holders.setdefault(symbol, 0)
            most[symbol] = max(most.get(symbol, 0), count)
        if len(self.pairs) < MOST_PAIRS:
            self.pairs.update(pairs)
        self.repeat(kind, number)
        if len(self.holders) > self._max_symbols:
            self._halve_symbols()
        return kind

    def repeat(self, kind: Kind, number: int) -> None:
        """Count one more session of a kind."""
        holders = self.holders
        for symbol in kind.low:
            holders[symbol] += 1
        self.sessions += 1
        kind.sessions += 1
        kind.last = number

    def remember(self, digest: int, kind: Kind) -> None:
        if len(self.familiar) >= MOST_FAMILIAR:
            self.familiar.clear()
        self.familiar[digest] = kind

    def know(self, symbol: str) -> None:
        if len(self.holders) < self._max_symbols:
            self.holders.setdefault(symbol, 0)

    def nearest(self, symbols: Symbols, may_add: set[str], may_lack: set[str]) -> Symbols:
        """The kind that differs by the fewest and rarest symbols, apart from those that it may."""
        needed, spare = symbols - may_add, symbols | may_lack
        holders, sessions = self.holders, max(self.sessions, 1)

        def distance(kind: Symbols) -> float:
            shares = [holders.get(symbol, 0) / sessions for symbol in needed - kind]
            return len(shares) + len(kind - spare) + BLAMELESS * sum(shares)

        return min(islice(self.kinds, MOST_COMPARED), key=distance, default=symbols)

    def holds_a_kind(self, symbols: Symbols) -> bool:
        """A rare kind doesn't count, as it may be the tail of a session that began unheard."""
        least = COMMON * self.sessions
        return any(self.kinds[k].sessions >= least for k in filter(symbols.issuperset, self.kinds))

    def lacking(self, symbols: Symbols) -> list[str]:
        """Those of the first kind that nearly every session holds, and these don't."""
        first, least = next(iter(self.kinds), symbols), (1 - COMMON) * self.sessions
        return sorted(symbol for symbol in first - symbols if self.holders.get(symbol, 0) >= least)

    def rare_among(self, counts: Counts) -> list[str]:
        """Those of these symbols that few sessions hold, the rarest first."""
        held = {symbol: self.holders.get(symbol, 0) for symbol in counts}
        return sorted((s for s in held if held[s] < COMMON * self.sessions), key=held.__getitem__)

    def rank(self) -> None:
        """Put the commonest kinds first, where they win ties for the nearest."""
        self.kinds = {frozenset(kind.low): kind for kind in self._by_use()}

    def _by_use(self) -> list[Kind]:
        return sorted(self.kinds.values(), key=lambda kind: (-kind.sessions, -kind.last))

    def forget(self, kinds: list[Symbols]) -> None:
        """These kinds are normal no longer, nor is a symbol that only they held."""
        if not (gone := set(kinds)):
            return
        self._keep([kind for symbols, kind in self.kinds.items() if symbols not in gone])
        for symbol in set[str]().union(*gone).difference(*self.kinds):
            self.holders.pop(symbol, None)
            self.most.pop(symbol, None)

    def shrink(self) -> None:
        """Symbols stay, since to forget one would make an alert of its next session."""
        self._keep(self._by_use()[: (len(self.kinds) + 1) // 2])

    def _halve_symbols(self) -> None:
        kept = sorted(self.holders, key=self.holders.__getitem__)[len(self.holders) // 2 :]
        self.holders = {symbol: self.holders[symbol] for symbol in kept}
        self.most = {symbol: self.most[symbol] for symbol in kept if symbol in self.most}
        self.familiar.clear()

    @property
    def memory_bytes(self) -> int:
        kinds = KIND_BYTES * len(self.kinds) + CELL_BYTES * self._cells
        return kinds + SYMBOL_BYTES * len(self.holders) + PAIR_BYTES * len(self.pairs)
