"""Rewards as symbols: the few bins that Cost can code, and how likely each is after an action."""

from bisect import bisect_right

import numpy as np
from msgspec import Struct

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.engine.active import DISCOUNT
from streamphi.core.symbols.readout.chain import Counts
from streamphi.core.symbols.selection.maps import State

# Each reward has its own bin until there are too many to learn from; then quantiles make the bins.
MAX_DISTINCT, QUANTILES = 16, 8


class RewardBins(Struct):
    """Codes start at 1. Each of `values` has its own, unless there are `edges`.

    >>> bins = RewardBins.fitted(np.array([0.3, 7.0]), edges=(0, 5))
    >>> [bins.name(bins.code(reward)) for reward in (-1, 0, 7)]
    ['<0', '0..5', '>=5']
    """

    values: list[float] = []
    edges: list[float] = []

    @classmethod
    def fitted(cls, rewards: Array, edges: tuple[float, ...]) -> "RewardBins":
        """Bins with the user's edges, or else for each distinct reward, or else at quantiles."""
        distinct = np.unique(rewards)
        if edges or len(distinct) <= MAX_DISTINCT:
            return cls([] if edges else distinct.tolist(), list(map(float, edges)))
        cuts = np.arange(1, QUANTILES) * len(distinct) // QUANTILES
        return cls([], distinct[cuts].tolist())

    def code(self, reward: float) -> int:
        """A reward that is none of `values` gets the code after theirs."""
        if self.edges:
            return bisect_right(self.edges, reward) + 1
        return [*self.values, reward].index(reward) + 1

    def codes(self, rewards: Array) -> Array:
        distinct, at = np.unique(rewards, return_inverse=True)
        return np.array([self.code(reward) for reward in distinct.tolist()], np.int64)[at]

    def name(self, code: int) -> str:
        if not self.edges:
            return reward_text(self.values[code - 1]) if code <= len(self.values) else "(unseen)"
        if code == 1:
            return f"<{reward_text(self.edges[0])}"
        low = reward_text(self.edges[code - 2])
        return (
            f">={low}" if code > len(self.edges) else f"{low}..{reward_text(self.edges[code - 1])}"
        )


class RewardCounts(Struct):
    """Rows by (state, action). (None, action) sums over the states, and (None, 0) over all."""

    rows: dict[tuple[State | None, int], Counts] = {}

    def add(self, state: State, action: int, code: int, amount: float) -> None:
        for known in ((None, 0), (None, action), (state, action)):
            counts = self.rows.setdefault(known, {})
            counts[code] = counts.get(code, 0.0) + amount

    def expected(self, state: State | None, action: int) -> Counts:
        """The next reward's probabilities, smoothed as in `active.py`. Code 0 is for a new one."""
        chances = {0: 1.0}
        for known in dict.fromkeys([(None, 0), (None, action), (state, action)]):
            counts = self.rows.get(known, {})
            total, escape = sum(counts.values()) + 0.5, 0.5 + DISCOUNT * len(counts)
            chances = {code: chance * escape / total for code, chance in chances.items()}
            for code, count in counts.items():
                chances[code] = chances.get(code, 0.0) + (count - DISCOUNT) / total
        return chances


def likeliest(chances: Counts, count: int | None) -> list[tuple[int, float]]:
    known = ((code, chance) for code, chance in chances.items() if code)
    return sorted(known, key=lambda pair: (-pair[1], pair[0]))[:count]


def reward_text(reward: float) -> str:
    return repr(reward + 0.0).removesuffix(".0")
