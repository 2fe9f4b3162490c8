"""The map report in control mode. Its symbols are pairs of an action and the reward that came."""

from collections import Counter, defaultdict
from itertools import pairwise

from streamphi.core.control.contest import ACTION, OBSERVATION, OUTCOME, REWARD
from streamphi.core.control.rewards import RewardBins, RewardCounts
from streamphi.core.map_report import ActionRewards, Item, MapReport, RewardBin
from streamphi.core.symbols.engine.alphabet import Alphabet
from streamphi.core.symbols.readout.chain import CountedMap
from streamphi.core.symbols.readout.counted_maps import side_counts
from streamphi.core.symbols.readout.names import StateNames
from streamphi.core.symbols.selection import criteria
from streamphi.core.symbols.selection.maps import State, Tree

FIELDS = {OBSERVATION: "observation", ACTION: "action", REWARD: "reward"}
_PAIR = 128  # A pair's code is its action's times this, plus its reward's.


def counted_steps(active: Tree, counts: RewardCounts, data: criteria.Episodes | None) -> CountedMap:
    """The map as a chain, under the actions that were taken so far."""
    counted = CountedMap(active, {})
    for (state, action), rewards in counts.rows.items():
        if action and state != ():
            pairs = {action * _PAIR + code: float(count) for code, count in rewards.items()}
            counted.counts.setdefault(state or (), {}).update(pairs)
    if data:
        kinds = [(row[ACTION] * _PAIR + row[OUTCOME], *row[1:]) for row in data.kinds]
        counted.sides = side_counts(active, data._replace(kinds=kinds))
    return counted


class StepNames(StateNames):
    """For a map over steps, with the rewards' bins as they are now."""

    def __init__(
        self, phi: Tree, observations: Alphabet, actions: Alphabet, bins: RewardBins
    ) -> None:
        def decode(column: int, code: int) -> Item:
            if column == OUTCOME:
                return Item(f"{actions.name(code // _PAIR)}: {bins.name(code % _PAIR)}")
            if column == OBSERVATION:
                return Item(observations.name(code))
            return Item((actions if column == ACTION else bins).name(code), FIELDS[column])

        super().__init__(phi, decode)
        self.actions, self.bins = actions, bins


def add_rewards(
    report: MapReport,
    counted: CountedMap,
    names: StepNames,
    data: criteria.Episodes | None,
    rewards: list[float],
) -> MapReport:
    """Fills in the actions and rewards. `rewards` has one for each step of `data`."""
    bins, action_name = names.bins, names.actions.name
    paid: dict[State, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    in_bin: dict[int, list[float]] = defaultdict(list)
    if data:
        for (state, kind, _), reward in zip(criteria.path(counted.map, data), rewards, strict=True):
            paid[counted.map.source(state)][data.kinds[kind][ACTION]].append(reward)
            in_bin[data.kinds[kind][OUTCOME]].append(reward)
    for listed, state in zip(report.contexts, counted.own_states(), strict=False):
        listed.actions = {
            action_name(action): ActionRewards(
                _mean(got), {bins.name(code): n for code, n in Counter(map(bins.code, got)).items()}
            )
            for action, got in paid[state].items()
        }
    pairs = {names.symbol(pair): pair for pair in set().union(*counted.counts.values())}
    for move in report.transitions:
        action, code = divmod(pairs[move.symbol], _PAIR)
        move.action, move.reward = action_name(action), bins.name(code)
    edges = [None, *bins.edges, None]
    ranges = pairwise(edges) if bins.edges else zip(bins.values, bins.values, strict=True)
    report.rewards = [
        RewardBin(bins.name(code), low, high, _mean(in_bin[code]) if code in in_bin else None)
        for code, (low, high) in enumerate(ranges, 1)
    ]
    return report


def _mean(rewards: list[float]) -> float:
    """Divides first, since a sum of finite rewards can overflow."""
    return sum(reward / len(rewards) * n for reward, n in Counter(rewards).items())
