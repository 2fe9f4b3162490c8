"""Which action to advise, and what rewards to expect from following the plan."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from streamphi.core.control.planning import HOPEFUL, PLAIN, Place
from streamphi.core.control.saved import Saved
from streamphi.core.symbols.readout.chain import Counts
from streamphi.core.symbols.selection.naming import digest

EXPLORE_MOST, EXPLORE_STEPS = 0.25, 20  # Advice is by lot on a share min(0.25, 20 / n) of steps.
_LOTS = 4096  # One hash gives two draws of 12 bits: whether to explore, and with which action.


def advised(s: Saved, place: Place, actions: list[int]) -> int:
    """Now and then any action; else one not yet tried here; else the one that promises most."""
    if s.frozen:
        return s.plan.best_action(place, PLAIN, actions)
    # A hash in place of randomness, so that the advice is the same after a restart.
    which, whether = divmod((digest((s.seq, s.seq * s.seq)) >> 8) % _LOTS**2, _LOTS)
    if whether / _LOTS < min(EXPLORE_MOST, EXPLORE_STEPS / (s.learnt + 1)):
        return actions[which % len(actions)]
    tried = s.plan.options_at(place)
    untried = [action for action in actions if action not in tried]
    return untried[0] if untried else s.plan.best_action(place, HOPEFUL, actions)


def rewards_ahead(
    s: Saved, here: Place, actions: list[int], is_end: Callable[[int], bool]
) -> Iterator[Counts]:
    """Each step's chances of rewards: after the advised action, and then after the best ones.

    A path stops at an observation that `is_end`.
    """
    belief, places = {(here, advised(s, here, actions)): 1.0}, list(s.plan.numbers)
    while True:
        chances: Counts = defaultdict(float)
        reached: dict[Place, float] = defaultdict(float)
        for (place, action), mass in belief.items():
            for code, chance in s.counts.expected(s.active.source(place[0]), action).items():
                chances[code] += mass * chance
            option = s.plan.options_at(place).get(action)
            if option is None:
                reached[place] += mass
                continue
            for to, count in option.leads.items():
                reached[places[to]] += mass * count / option.tries
        yield chances
        belief = {
            (place, s.plan.best_action(place, PLAIN, actions)): mass
            for place, mass in reached.items()
            if not is_end(place[2])
        }
