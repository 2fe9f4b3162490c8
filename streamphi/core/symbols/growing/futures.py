"""The future of each place in a text: the next symbol, the next two, and so on.

Only the commonest futures are told apart by one more symbol, so their number is bounded.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, kernel

_MOST_TOLD, _LEAST_TOLD = 2048, 2  # New futures at each length, and how often each must have come.
_LEAST_EXTENDED = 8  # How often a future must have come for its next symbol to matter.
_MOST_SPELT = 1 << 15  # Futures that one more symbol could make.


class Futures(NamedTuple):
    """Futures of all lengths are numbered together, and those of one symbol by its code."""

    longest: Array  # By place.
    prefixes: Array  # By longest future, its number at each length.
    bits: Array  # By number, its surprise among all the futures of that length.


@kernel
def _extend(symbols: Array, futures: Array, length: int, bases: Array, counts: Array) -> None:
    """A future with a negative base stays as it is. Others are spelt as base + next symbol."""
    for place in range(len(symbols)):
        base = bases[futures[place]]
        futures[place] = base + symbols[place + length] if base >= 0 else ~base
        counts[futures[place]] += 1


def futures_of(symbols: Array, width: int) -> Iterator[Futures]:
    """The futures of one symbol, then those of up to two, and so on. Codes are below `width`."""
    counts = np.bincount(symbols, minlength=width)
    lasts = np.arange(width, dtype=np.int32)  # Each future's last symbol, or 0 if it can't go on.
    futures = Futures(symbols.astype(np.int32), lasts[:, None].copy(), _bits(counts))
    while True:
        yield futures
        futures, counts, lasts = _longer(symbols, width, futures, counts * (lasts > 0))


def _longer(
    symbols: Array, width: int, old: Futures, counts: Array
) -> tuple[Futures, Array, Array]:
    known, longest = len(counts), old.longest.copy()
    extended = _commonest(counts, _MOST_SPELT // width, _LEAST_EXTENDED)
    bases = ~np.arange(known)
    bases[extended] = known + width * np.arange(len(extended))
    spelt = np.zeros(known + width * len(extended), np.int64)
    _extend(symbols, longest, old.prefixes.shape[1], bases, spelt)

    # What is too rare to be told apart stays with the future that it extends.
    parents = np.append(np.arange(known), extended.repeat(width))
    told = known + _commonest(spelt[known:], _MOST_TOLD, _LEAST_TOLD)
    numbers = parents.astype(np.int32)
    numbers[told] = known + np.arange(len(told))
    counts = np.bincount(numbers, spelt)
    used = np.flatnonzero(counts)
    longest = (np.cumsum(counts > 0, dtype=np.int32) - 1)[numbers].take(longest)
    spelling = np.append(np.arange(known), told)[used]
    own = len(old.bits) + np.arange(len(used), dtype=np.int32)
    prefixes = np.column_stack([old.prefixes[parents[spelling]], own])
    futures = Futures(longest, prefixes, np.append(old.bits, _bits(counts[used])))
    return futures, counts[used], np.maximum(spelling - known, 0) % width


def _commonest(counts: Array, most: int, least: int) -> Array:
    found = np.flatnonzero(counts >= least)
    return found[np.argsort(-counts[found], kind="stable")[:most]]


def _bits(counts: Array) -> Array:
    return np.asarray(np.log2(counts.sum() / np.maximum(counts, 1)))
