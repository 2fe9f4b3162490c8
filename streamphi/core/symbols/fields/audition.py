"""Finds the question about a side field that tells most about the next symbol.

Its gain is the fall in Cost if a map asked it wherever that pays. It must gain in the older half of
the sample and in the newer, so that a counter or a date is not taken for the cause of a drift.
"""

import math

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.fields.values import ABSENT, MOST_LISTED, TEXTS, Question, number_text

_EDGES = 16  # Tried at a time. The best one's neighbourhood is then tried in the same way.
_LEAST_LISTED = 8  # How often a value must have come.


def _xlogx(counts: Array) -> Array:
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))


class Audition:
    """Over some events, oldest first: what is known anyway, as a number, and the symbol to come."""

    def __init__(self, known: Array, came: Array) -> None:
        pairs, pair = np.unique(known.astype(np.int64) << 16 | came, return_inverse=True)
        is_newer = np.arange(len(came)) >= len(came) // 2
        self._cells, self._pairs = pair + is_newer * len(pairs), len(pairs)
        self._firsts = np.unique(pairs >> 16, return_index=True)[1]
        self._parameter_bits = math.log2(len(came)) / 2
        self._all = self._counts(np.zeros(len(came), np.int64), 1)[0]
        self._before = self._costs(self._all)

    def _counts(self, answers: Array, kinds: int) -> Array:
        """[answer, half, pair of what is known and what came]"""
        size = 2 * self._pairs
        return np.bincount(answers * size + self._cells, None, kinds * size).reshape(kinds, 2, -1)

    def _costs(self, counts: Array) -> Array:
        """For each thing that is known, the Cost of one state with these counts."""
        terms = np.stack([counts, _xlogx(counts), counts > 0])
        events, sums, kinds = np.add.reduceat(terms, self._firsts, axis=-1)
        return np.asarray(_xlogx(events) - sums + self._parameter_bits * (kinds - (kinds > 0) / 2))

    def _gains(self, counts: Array) -> Array:
        """From counts with the answers first, the gain of each half."""
        return np.asarray(
            np.maximum(self._before - self._costs(counts).sum(axis=0), 0).sum(axis=-1)
        )

    def gain(self, answers: Array) -> float:
        """In bits: twice that of the half that gains less."""
        return 2 * float(self._gains(self._counts(answers, int(answers.max()) + 1)).min())

    def by_size(self, field: str, values: Array, least_bits: float = 0.0) -> Question | None:
        """The best question with an edge, unless a first rough look gains under `least_bits`."""
        is_number = (values > ABSENT) & (values < TEXTS)
        sizes, ranks = np.unique(np.where(is_number, values, np.inf), return_inverse=True)
        low, high = 0, len(sizes) - 2 - (not is_number.all())
        if high < 0:
            return None
        while True:
            tried = np.unique(np.linspace(low, high, _EDGES).round().astype(np.int64))
            bins = np.searchsorted(tried, np.arange(len(sizes)))[ranks] + ~is_number
            counts = self._counts(bins, len(tried) + 2).cumsum(axis=0)
            under, numbers = counts[:-2], counts[-2]
            gains = self._gains(np.stack([under, numbers - under])).sum(axis=-1)
            if gains[best := int(gains.argmax())] < least_bits:
                return None
            if high - low < _EDGES:
                return Question(field, _roundest(*sizes[tried[best] : tried[best] + 2].tolist()))
            low, high = int(tried[max(best - 1, 0)]), int(tried[min(best + 1, len(tried) - 1)])


def by_name(field: str, values: Array, names: dict[float, str]) -> Question | None:
    """The question that tells a field's commonest values apart, of those that can be named."""
    kinds, counts = np.unique(values[values > ABSENT], return_counts=True)
    common = kinds[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= _LEAST_LISTED)]]
    listed = [value for value in common.tolist() if value < TEXTS or value in names][:MOST_LISTED]
    texts = [names[value] if value in names else number_text(value) for value in listed]
    return Question(field, None, listed, texts) if listed else None


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to just below `high`.

    >>> _roundest(497.0, 503.0), _roundest(500.0, 501.0), _roundest(0.25, 0.75)
    (500.0, 500.0, 0.5)
    """
    near = (
        float(np.float32(f"{each:.{n}g}")) for n in range(1, 9) for each in ((low + high) / 2, low)
    )
    return next((each for each in near if low <= each < high), low)
