"""Solves the decision process that control mode has seen so far, and advises an action.

Each tried action has two values. The plain one is its expected discounted reward under the
observed frequencies. The hopeful one adds one imagined try that went as well as anything could, so
it draws the advice towards whatever is little known, even several steps away, and fades as 1 / n.
"""

import numpy as np
from msgspec import Struct

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.selection.maps import State

Place = tuple[State, State, int]  # Its states in the two maps, and the last observation.
PLAIN, HOPEFUL = range(2)  # A `sort` of value, and also how many imagined tries it adds.
MAX_SWEEPS = 3000  # Of value iteration: enough for a discount of 0.996 to reach the tolerance.
_TOLERANCE = 1e-5  # Of the rewards' range.


class Option(Struct, array_like=True):
    """What one action has given in one place. `leads` counts the next places, by their numbers."""

    tries: int
    rewards: float
    leads: dict[int, int]
    values: list[float]


class Plan(Struct):
    discount: float
    hope: float = 1.0  # From 0, where the imagined try is average, to 1.
    numbers: dict[Place, int] = {}
    options: list[dict[int, Option]] = []
    steps: int = 0
    solved_at: int = 0
    stale: bool = False
    rewards: float = 0.0
    best: float = -np.inf
    worst: float = np.inf

    def number(self, place: Place) -> int:
        if place not in self.numbers:
            self.numbers[place] = len(self.options)
            self.options.append({})
        return self.numbers[place]

    def add(self, before: Place, action: int, after: Place, rewards: list[float]) -> Option:
        """Count tries of one action that all led to one place."""
        options, to = self.options[self.number(before)], self.number(after)
        option = options.setdefault(action, Option(0, 0.0, {}, [0.0, 0.0]))
        option.tries += len(rewards)
        option.rewards += sum(rewards)
        option.leads[to] = option.leads.get(to, 0) + len(rewards)
        self.steps += len(rewards)
        self.rewards += sum(rewards)
        self.best, self.worst = max(self.best, *rewards), min(self.worst, *rewards)
        return option

    def _untried(self, sort: int) -> float:
        """The value of what has not been tried: the average, or up to a little over the best."""
        if not self.steps:
            return 0.0
        mean, better = self.rewards / self.steps, self.best + ((self.best - self.worst) / 10 or 1.0)
        return (mean + sort * self.hope * (better - mean)) / (1 - self.discount)

    def _worth(self, number: int, sort: int, actions: list[int]) -> float:
        options = self.options[number]
        known = [options[action].values[sort] for action in actions if action in options]
        unknown = len(known) < len(actions) if sort == HOPEFUL else not known
        return max(known + [self._untried(sort)] * unknown)

    def back_up(self, option: Option, actions: list[int]) -> None:
        """Bring one option's values up to date, and soon after a first try all of them."""
        self.stale |= option.tries == 1
        # Solving costs more with more places, so it then waits for more steps.
        if self.stale and self.steps - self.solved_at > len(self.options) // 4:
            self.solve(actions)
            return
        for sort in (PLAIN, HOPEFUL):
            later = sum(n * self._worth(to, sort, actions) for to, n in option.leads.items())
            total = option.rewards + self.discount * later + sort * self._untried(sort)
            option.values[sort] = total / (option.tries + sort)

    def solve(self, actions: list[int]) -> None:
        """Value iteration over the allowed actions."""
        listed = [(at, row[a]) for at, row in enumerate(self.options) for a in actions if a in row]
        self.solved_at, self.stale = self.steps, False
        if not listed:
            return
        places = np.array([at for at, _ in listed])
        tries, rewards = np.array([(option.tries, option.rewards) for _, option in listed]).T
        leads = [
            (i, *lead) for i, (_, option) in enumerate(listed) for lead in option.leads.items()
        ]
        source, target, count = np.array(leads).T
        tried = np.bincount(places, minlength=len(self.options))
        tolerance = _TOLERANCE * (self.best - self.worst or 1.0)
        for sort in (PLAIN, HOPEFUL):
            untried = self._untried(sort)
            floor = np.where(tried < (len(actions) if sort == HOPEFUL else 1), untried, -np.inf)
            worth: Array = np.full(len(self.options), untried)
            for _ in range(MAX_SWEEPS):
                later = np.bincount(source, count * worth[target])
                values = (rewards + self.discount * later + sort * untried) / (tries + sort)
                before, worth = worth, floor.copy()
                np.maximum.at(worth, places, values)
                if np.abs(worth - before).max() < tolerance:
                    break
            for (_, option), value in zip(listed, values.tolist(), strict=True):
                option.values[sort] = value

    def options_at(self, place: Place) -> dict[int, Option]:
        return self.options[self.numbers[place]] if place in self.numbers else {}

    def values(self, place: Place, sort: int, actions: list[int]) -> list[float]:
        options = self.options_at(place)
        return [options[a].values[sort] if a in options else self._untried(sort) for a in actions]

    def best_action(self, place: Place, sort: int, actions: list[int]) -> int:
        values = self.values(place, sort, actions)
        return actions[values.index(max(values))]
