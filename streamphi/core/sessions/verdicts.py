"""A verdict's signature, and its words."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

from msgspec import Struct, msgpack

from streamphi.core.sessions.kinds import Pair, Symbols
from streamphi.core.sessions.signals import Reason
from streamphi.core.values import SymbolCount

LISTED, WORDED = 50, 5  # Of each sort of difference: the most in an alert, and in its message.


def _digest(*parts: object) -> str:
    """Labels are stored under these, so how they are made can never change."""
    return blake2b(msgpack.encode(parts), digest_size=6).hexdigest()


def symbol_signature(symbol: str) -> str:
    """Of the sessions that are flagged for holding this symbol.

    >>> symbol_signature("timeout")
    'f58be1ffa6e8'
    """
    return _digest("symbol", symbol)


@lru_cache(maxsize=256)
def kind_signature(symbols: Symbols, reasons: tuple[Reason, ...] = ()) -> str:
    """Of the sessions with just these symbols, and these faults of count or order.

    >>> kind_signature(frozenset(["pay", "login"]))
    '285e06263a94'
    """
    return _digest("kind", sorted(symbols), sorted(reasons))


class Verdict(Struct):
    """How a session differs from the nearest normal kind. If `admitted`, that is normal now."""

    signature: str
    missing: list[str] = []
    extra: list[str] = []
    counts: dict[str, SymbolCount] = {}
    order: list[Pair] = []
    remark: str = ""
    admitted: bool = False

    def words(self) -> str:
        """The differences as a phrase.

        >>> Verdict("", ["pay", "ship"], counts={"retry": SymbolCount(9, (1, 2))}).words()
        'missing pay, ship; retry came 9 times, usually 1 to 2'
        """
        parts = [f"missing {_some(self.missing)}"] if self.missing else []
        parts += [f"extra {_some(self.extra)}"] if self.extra else []
        parts += [_count_words(*each) for each in self.counts.items()][:WORDED]
        parts += [f"{second} came straight after {first}" for first, second in self.order[:WORDED]]
        return "; ".join(filter(None, [*parts, self.remark]))


def _some(symbols: Iterable[str]) -> str:
    listed = list(symbols)
    rest = f" and {len(listed) - WORDED} more" if len(listed) > WORDED else ""
    return ", ".join(listed[:WORDED]) + rest


def _count_words(symbol: str, count: SymbolCount) -> str:
    low, high = count.usual
    seen = "once" if count.seen == 1 else f"{count.seen} times"
    return f"{symbol} came {seen}, usually {low if low == high else f'{low} to {high}'}"
