"""The latest steps, and all that a selection works out afresh from them."""

from collections import Counter, defaultdict
from typing import Self

import numpy as np

from streamphi.core.control.contest import (
    ACTION,
    COLUMNS,
    OBSERVATION,
    OUTCOME,
    REWARD,
    Contest,
    contest,
    recoded,
)
from streamphi.core.control.planning import Place
from streamphi.core.control.rewards import RewardBins
from streamphi.core.control.saved import Saved, Trail
from streamphi.core.kit.compiling import Array
from streamphi.core.options import ModelSettings
from streamphi.core.symbols.engine.alphabet import Alphabet, use_in
from streamphi.core.symbols.engine.arrays import LONG_WINDOW, unrolled
from streamphi.core.symbols.engine.counting import MOMENT, Window
from streamphi.core.symbols.engine.trie import START
from streamphi.core.symbols.selection import criteria

_FIRST_SIZE = 64  # Steps. It doubles up to LONG_WINDOW, so a young stream stays small.
_FURTHEST_BACK = 1 << 30  # Outside any window, and within the 32 bits of a moment's `back`.


class Steps:
    """A ring of coded steps. `rewards` has their rewards as numbers, so that bins can change."""

    def __init__(self, saved: Saved, window: Window, rewards: Array) -> None:
        self._saved, self.window = saved, window
        self.rewards = np.zeros(len(window.rows))
        self.rewards[: len(rewards)] = rewards

    @classmethod
    def empty(cls, saved: Saved) -> Self:
        rows = np.zeros((_FIRST_SIZE, len(COLUMNS)), np.uint16)
        return cls(saved, Window(rows, np.zeros(_FIRST_SIZE, MOMENT)), np.zeros(0))

    @property
    def held(self) -> int:
        return min(self._saved.learnt, len(self.rewards))

    @property
    def memory_bytes(self) -> int:
        return int(self.rewards.nbytes + sum(part.nbytes for part in self.window))

    def add(self, trail: Trail, row: tuple[int, ...], reward: float) -> None:
        """Count a step as learnt, and link it to its key's step before."""
        s, size = self._saved, len(self.rewards)
        if s.learnt == size < LONG_WINDOW:
            self.window = unrolled(self.window, size, 2 * size)
            self.rewards = np.concatenate([self.rewards, np.zeros(size)])
        at = s.learnt % len(self.rewards)
        s.learnt += 1
        self.window.rows[at], self.rewards[at] = row, reward
        back = min(s.learnt - trail.last, _FURTHEST_BACK) if trail.last else 0
        self.window.moments["back"][at] = back
        trail.last = s.learnt

    def contest(self, settings: ModelSettings) -> Contest:
        return contest(self.window, self._saved.learnt, self.held, self._saved.active, settings)

    def episodes(self) -> criteria.Episodes:
        return criteria.episodes(self.window, self._saved.learnt, self.held, list(COLUMNS), ACTION)

    def rewards_of(self, data: criteria.Episodes) -> list[float]:
        """Each step's reward, in the episodes' order."""
        at = (data.order + self._saved.learnt - self.held) % len(self.rewards)
        return list(self.rewards[at].tolist())

    def forget_observations(self, seen: Alphabet) -> None:
        """Those least used. Only a selection may, as it works out all the rest afresh."""
        s, rows = self._saved, self.window.rows
        table = seen.forget(seen.least_used(use_in(self.window, s.learnt, OBSERVATION, seen)))
        rows[:, OBSERVATION] = table[rows[:, OBSERVATION]]
        for trail in s.trails.values():
            trail.steps = [(int(table[o]), action, reward) for o, action, reward in trail.steps]
        s.active, s.overflowed_before = recoded(s.active, table), seen.overflowed

    def refit_bins(self, edges: tuple[float, ...]) -> None:
        """Choose the rewards' bins anew, and code every step by them."""
        rewards = self.rewards[: self.held]
        bins = RewardBins.fitted(rewards, edges)
        self.window.rows[: len(rewards), [OUTCOME, REWARD]] = bins.codes(rewards)[:, None]
        self._saved.bins = bins

    def recount(self) -> None:
        """Add every step to the counts and the plan, which must be empty."""
        s, data = self._saved, self.episodes()
        paths = (criteria.path(s.active, data), criteria.path(s.dynamics, data))
        moves: dict[tuple[Place, int, Place], list[float]] = defaultdict(list)
        seen = START
        for (state, kind, after), (other, _, next_other), starts, reward in zip(
            *paths, data.starts.tolist(), self.rewards_of(data), strict=True
        ):
            before, row = (state, other, START if starts else seen), data.kinds[kind]
            seen = row[OBSERVATION]
            moves[before, row[ACTION], (after, next_other, seen)].append(reward)
        for (state, kind, _), count in Counter(paths[0]).items():
            row = data.kinds[kind]
            s.counts.add(s.active.source(state), row[ACTION], row[OUTCOME], count)
        for move, rewards in moves.items():
            s.plan.add(*move, rewards)
