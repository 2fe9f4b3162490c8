"""The report of the active map, and its parts. Each encodes to JSON as it stands."""

from typing import Literal

from msgspec import Struct

REPORT_LIMIT = 100
"""How many items of each list a published map report keeps."""


class Candidate(Struct):
    """One map's Cost at a selection."""

    name: str
    kind: Literal["tree", "machine"]
    states: int
    cost_bits: float
    data_bits: float
    penalty_bits: float
    within_theorem: bool = True


class Item(Struct, omit_defaults=True, frozen=True):
    """One part of a state's past: a symbol, or the value of a `field`.

    With `compared`, the value is a range of numbers, such as "over 500".
    """

    value: str
    field: str | None = None
    compared: bool = False

    @property
    def text(self) -> str:
        if self.field is None:
            return self.value
        return f"{self.field}{' ' if self.compared else '='}{self.value}"


class Context(Struct, tag_field="kind", tag="context"):
    """The latest events were these, oldest first. None is the start of the history."""

    items: list[Item | None]


class Merged(Struct, tag_field="kind", tag="merged"):
    """Any of several contexts holds."""

    members: list[list[Item | None]]


class Since(Struct, tag_field="kind", tag="since"):
    """This many events have come since the symbol `marker`."""

    marker: str
    events: int
    or_more: bool


class Run(Struct, tag_field="kind", tag="run"):
    """The last `length` events were all `symbol`."""

    symbol: str
    length: int
    or_more: bool


class Named(Struct, tag_field="kind", tag="named"):
    """A state of a machine from the settings."""

    name: str


class Learnt(Struct, tag_field="kind", tag="learnt"):
    """A state of a learnt machine, with its commonest way in. None is the start of the history."""

    way: list[str | None]


class AtStart(Struct, tag_field="kind", tag="start"):
    """A machine that counts has seen no event yet."""


Meaning = Context | Merged | Since | Run | Named | Learnt | AtStart


class ActionRewards(Struct):
    """What an action paid in one state: the mean, and how often each bin of rewards came."""

    mean: float
    counts: dict[str, int]


class RewardBin(Struct):
    """Rewards from `low` up to but not including `high`, or a single value if those are equal.

    None is an open end, or the mean of a bin that no retained step fell in.
    """

    name: str
    low: float | None
    high: float | None
    mean: float | None


class StateCounts(Struct, omit_defaults=True, kw_only=True):
    """What followed one state. `state` is its name, as in a prediction, and `id` its rank by use.

    `context` has a tree's `meaning` as texts.
    """

    id: int
    state: str
    meaning: Meaning
    context: list[str | None] | None = None
    counts: dict[str, float]
    actions: dict[str, ActionRewards] | None = None


class Transition(Struct, omit_defaults=True):
    """`symbol` leads from the state `source` to `target`, and comes with this probability.

    In control mode the symbol stands for an `action` and the bin of its `reward`.
    """

    source: str
    symbol: str
    target: str
    probability: float
    source_id: int
    target_id: int
    action: str | None = None
    reward: str | None = None


class LongRun(Struct, omit_defaults=True):
    """Averages per event over an endless run of the active map, from its present state."""

    frequencies: dict[str, float]
    entropy_rate_bits: float
    mean_value: float | None = None


class MapReport(Struct, omit_defaults=True, kw_only=True):
    """The active map and its rivals. Lists run from the most to the least used or the cheapest.

    `memory` is how many of the latest events fix the state, or None if no number does.
    `counted` is how many events all its states have had together.
    `shortened` names each list that was cut, with its full length.
    """

    stream: str | None = None
    seq: int
    name: str
    kind: Literal["tree", "machine"]
    description: str
    states: int
    criterion: str
    cost_bits: float
    data_bits: float
    penalty_bits: float
    memory: int | None
    within_theorem: bool
    fields: list[str]
    contexts: list[StateCounts]
    transitions: list[Transition]
    long_run: LongRun
    candidates: list[Candidate]
    counted: float = 0.0
    rewards: list[RewardBin] | None = None
    shortened: dict[str, int] | None = None

    def share_of(self, states: list[StateCounts]) -> float:
        """The share of all counted events that came in these states."""
        seen = sum(sum(state.counts.values()) for state in states)
        return min(seen / self.counted, 1.0) if self.counted else 1.0
