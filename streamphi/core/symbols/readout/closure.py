"""The part of a tree's FSM closure that its visited contexts need, stepped many states at once.

The whole closure splits a state by every symbol that could have come before it, which over
thousands of symbols gives millions of transitions. Most of those states lead on alike. It is enough
to know the longest past that could still grow into a visited context.
"""

from collections.abc import Iterable

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.readout import ways
from streamphi.core.symbols.selection.maps import State, closed_over


class Closure:
    """For a tree over symbols alone. `states` has the shorter ones first, so `()` is number 0.

    >>> closure = Closure([(2, 1, 3)])
    >>> closure.states
    [(), (1,), (2,), (3,), (1, 3), (2, 1), (2, 1, 3)]
    >>> closure.step(np.array([3, 4, 4, 6]), np.array([1, 2, 3, 7])).tolist()
    [4, 6, 3, 0]
    """

    def __init__(self, contexts: Iterable[State]) -> None:
        self.states = sorted(sorted(closed_over([(), *contexts], 1)), key=len)
        self.index = {state: at for at, state in enumerate(self.states)}
        self._coarser = np.array([self.index[state[:-1]] for state in self.states])
        # Each state is reached by its newest symbol from the state without that.
        listed = ((self.index[s[1:]], s[0], at) for at, s in enumerate(self.states) if s)
        self._ways = ways.ways_of(listed, len(self.states))

    def step(self, states: Array, symbols: Array) -> Array:
        """The number of the state after each state and symbol."""
        targets = states.copy()
        ways.step(*self._ways, self._coarser, targets, symbols)
        return targets
