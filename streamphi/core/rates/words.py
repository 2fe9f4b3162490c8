"""The messages of the alerts about rates and new symbols."""

from collections.abc import Sequence

NAMED = 5  # Symbols in a message.
_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))


def rounded(count: float) -> float:
    """An expected count, without digits that it can't vouch for."""
    return float(f"{count:.3g}")


def _span(seconds: float) -> str:
    unit, length = next((each for each in _UNITS if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds / length:.0f} {unit}"


def rate(symbol: str | None, floods: bool, count: int, seconds: float, usual: float) -> str:
    """What a flood or a drop was when it was found.

    >>> rate("login failed", True, 64, 190.0, 0.02)
    'login failed came 64 times in 3 min, where less than 1 is usual at this hour'
    >>> rate(None, False, 120, 600.0, 1250.0)
    'only 120 events came in 10 min, where about 1,250 are usual at this hour'
    """
    counted = f"{'' if floods else 'only '}{count:,}"
    came = f"{counted} events came" if symbol is None else f"{symbol} came {counted} times"
    expected = f"about {usual:,.0f} are"
    if usual < 1.5:
        expected = "less than 1 is" if usual < 1 else "about 1 is"
    return f"{came} in {_span(seconds)}, where {expected} usual at this hour"


def new_rate(symbol: str | None, floods: bool) -> str:
    subject = "the stream" if symbol is None else symbol
    return f"the {'higher' if floods else 'lower'} rate of {subject} has lasted, so taken as normal"


def listed(symbols: Sequence[str], count: int | None = None) -> str:
    """The first few of so many symbols.

    >>> listed("abcdefg")
    'a, b, c, d, e and 2 more'
    """
    more = (len(symbols) if count is None else count) - NAMED
    return ", ".join(symbols[:NAMED]) + (f" and {more:,} more" if more > 0 else "")
