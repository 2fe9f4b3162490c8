"""Simulated sources that no small tree describes: random automata, and a mode that is switched."""

import random

import numpy as np

END = "END"


class Automaton:
    """5 to 75 states and 4 to 20 symbols. Each state emits a random 20 to 80% of them, or can end.

    An edge of the kind "deterministic" leads to one random state, and a "forking" one to a few. In
    the kind "hidden" the next state doesn't depend on the symbol.
    """

    def __init__(self, kind, seed, states=None, symbols=None, ends=True):
        rng = np.random.default_rng(seed)
        size, width = states or rng.integers(5, 76), symbols or rng.integers(4, 21)
        share, spread = rng.uniform(0.2, 0.8), rng.uniform(0, 0.2)
        self.names = [END, *map(str, range(width))]
        self.emits, self.moves = np.zeros((size, width + 1)), np.zeros((size, width + 1, size))
        for state in range(size):
            own = [*1 + rng.choice(width, max(round(share * width), 2), replace=False)]
            own += [0] if ends and (rng.random() < share or state == size - 1) else []
            self.emits[state, own] = rng.dirichlet(np.ones(len(own)))
            for symbol in range(width + 1):
                forks = {"forking": rng.binomial(size, spread / 4), "hidden": spread * size / 2}
                count = 1 + round(forks.get(kind, 0))
                targets = rng.choice(size, count, replace=False)
                self.moves[state, symbol, targets] = rng.dirichlet(np.ones(count))
            if kind == "hidden":
                self.moves[state] = self.moves[state, 0]
        reached = [0]
        for state in reached:  # Grows as states are found.
            after = (self.emits[state, 1:] @ self.moves[state, 1:]).nonzero()[0]
            reached += [each for each in after if each not in reached]
        self.states = len(reached)

    def strings(self, count, seed, longest=1000):
        """Each ends with END, unless it is cut off."""
        rng, size = np.random.default_rng(seed), len(self.emits)
        steps = (self.emits[:, :, None] * self.moves).reshape(size, -1).cumsum(axis=1)
        steps = (steps / steps[:, -1:] + np.arange(size)[:, None]).ravel()
        strings, going = [[] for _ in range(count)], np.arange(count)
        states = np.zeros(count, int)
        for _ in range(longest):
            drawn = np.searchsorted(steps, states + rng.random(len(going)), "right")
            symbols, states = np.divmod(drawn % (len(self.names) * size), size)
            for string, symbol in zip(going.tolist(), symbols.tolist(), strict=True):
                strings[string].append(self.names[symbol])
            going, states = going[symbols > 0], states[symbols > 0]
            if not len(going):
                break
        return list(map(tuple, strings))

    def bits(self, string):
        """Minus log2 of a string's probability."""
        belief, bits = np.eye(len(self.emits))[0], 0.0
        for symbol in map(self.names.index, string):
            belief = (belief * self.emits[:, symbol]) @ self.moves[:, symbol]
            bits -= np.log2(belief.sum())
            belief /= belief.sum()
        return bits


def latched(count, seed, alike=False, switching=0.03):
    """`start` and `stop` switch a mode. Unless `alike`, it also changes how five others come."""
    rng, is_on, symbols = random.Random(seed), False, []
    for _ in range(count):
        if rng.random() < switching:
            symbols.append("stop" if is_on else "start")
            is_on = not is_on
        else:
            weights = (1, 2, 3, 4, 5) if is_on and not alike else (5, 4, 3, 2, 1)
            symbols += rng.choices("abcde", weights)
    return symbols
