"""Where a chain spends an endless run, and the averages that follow (Theorems 5 and 7)."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.map_report import LongRun
from streamphi.core.symbols.readout.chain import Chain
from streamphi.core.symbols.readout.names import StateNames

CODE_BITS = 16  # A code is a uint16, so it packs into one number with a state's.
DIRECT_STATES = 500  # Larger chains reach their long run by iteration.
RESTART = 1e-10  # Too rare to show in a figure, and still far above rounding errors.
PASSING = 100 * RESTART  # A smaller share is only what restarts leave on the way in.
TRACE = 1e-9  # A weight that keeps an unvisited state from dividing by zero.
SETTLED = 1e-6  # A round that moves less than this changes no figure that is shown.
MOST_ROUNDS = 5000  # Bounds the time for a chain that mixes slowly.
CHECK_EVERY = 16  # Rounds. The check costs as much as one.
MOVING = 0.9  # Standing still for the rest of the time removes any period.


def occupancy(chain: Chain, start: int) -> Array:
    """The share of an endless run from `start` that is spent in each state.

    This is the limit of a chain that ever more rarely starts again, which is right for periodic
    and reducible chains as well.
    """
    size = len(chain.states)
    if size > DIRECT_STATES:
        return _iterated(chain, start)
    system = np.eye(size)
    np.subtract.at(system, (chain.target, chain.source), (1 - RESTART) * chain.probability)
    share: Array = np.linalg.solve(system, np.eye(1, size, start)[0])
    share[share < PASSING * share.sum()] = 0
    return share / float(share.sum())


def _iterated(chain: Chain, start: int) -> Array:
    """Begins with how often the reachable states were seen, which is nearly the answer.

    So parts of the chain that never meet are weighed by their use so far, not by the way in.
    """
    size, own = len(chain.states), set(chain.counted.own_states())
    reachable = np.zeros(size, np.bool_)
    new: Array = np.array([start])
    while len(new):
        reachable[new] = True
        new = np.unique(chain.target[chain.edges_of(new)])
        new = new[~reachable[new]]
    sharing = Counter(chain.origins)
    uses = {state: sum(chain.counted.counts[state].values()) / sharing[state] for state in own}
    share: Array = np.array([uses.get(origin, TRACE) for origin in chain.origins]) * reachable
    share /= share.sum()
    sources, targets = (np.append(ends, range(size)) for ends in (chain.source, chain.target))
    chances = np.append(MOVING * chain.probability, np.full(size, 1 - MOVING))
    for done in range(MOST_ROUNDS):
        before, share = share, np.bincount(targets, share.take(sources) * chances)
        if done % CHECK_EVERY == 0 and np.abs(share - before).sum() < SETTLED:
            break
    share[share < SETTLED / size] = 0
    return share / float(share.sum())


def averages(chain: Chain, share: Array, names: StateNames, values: Mapping[str, float]) -> LongRun:
    """Frequencies, and the entropy of a symbol given its state."""
    rates = np.bincount(chain.symbol, share[chain.source] * chain.probability)
    order = np.argsort(-rates, kind="stable")[: np.count_nonzero(rates)].tolist()
    frequencies = {names.symbol(symbol): float(rates[symbol]) for symbol in order}
    # With side values, one symbol has a run of transitions.
    firsts = np.flatnonzero(np.diff(chain.source << CODE_BITS | chain.symbol, prepend=-1))
    chances = np.add.reduceat(chain.probability, firsts)
    entropy = abs(float(np.sum(share[chain.source[firsts]] * chances * np.log2(chances))))
    mean = sum(value * frequencies.get(symbol, 0.0) for symbol, value in values.items())
    return LongRun(frequencies, entropy, mean if values else None)
