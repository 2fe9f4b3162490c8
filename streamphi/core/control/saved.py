"""What control mode keeps besides its window of steps."""

import msgspec

from streamphi.core.control.contest import COLUMNS, OBSERVATION, ONE_STATE
from streamphi.core.control.planning import Place, Plan
from streamphi.core.control.rewards import RewardBins, RewardCounts
from streamphi.core.symbols.engine.trie import START
from streamphi.core.symbols.selection.maps import Tree
from streamphi.core.symbols.selection.selector import Progress
from streamphi.core.values import Stored

# As tracemalloc counts them. The last is for all the small objects of a controller.
_OPTION_BYTES, _COUNTS_BYTES, _TRAIL_BYTES, _OBJECTS_BYTES = 500, 360, 1500, 16_000


class Trail(msgspec.Struct, array_like=True):
    """One key's latest steps as (observation, action, reward), newest first."""

    steps: list[tuple[int, int, float]] = []
    last: int = 0  # The window's position after the newest.
    surprise: float | None = None


class Saved(Stored):
    plan: Plan
    progress: Progress
    bins: RewardBins
    observations: list[str] | None = None
    overflowed: int = 0
    actions: list[str] | None = None
    seq: int = 0
    learnt: int = 0
    frozen: bool = False
    active: Tree = msgspec.field(default_factory=lambda: ONE_STATE)
    dynamics: Tree = msgspec.field(default_factory=lambda: ONE_STATE)
    trails: dict[int, Trail] = {}
    counts: RewardCounts = msgspec.field(default_factory=RewardCounts)
    overflowed_before: int = 0  # When observations last made room.

    def place(self, trail: Trail) -> Place:
        """Where a key stands after these steps. No map reads the column OUTCOME, so it is 0."""
        rows = [(0, o, a, self.bins.code(r)) for o, a, r in trail.steps] + [(START,) * len(COLUMNS)]
        history = list(zip(*rows, strict=True))
        return self.active.locate(history), self.dynamics.locate(history), rows[0][OBSERVATION]

    def memory_bytes(self, actions: int) -> int:
        options = len(self.plan.options) * actions
        tables = _OPTION_BYTES * options + _COUNTS_BYTES * len(self.counts.rows)
        return tables + _TRAIL_BYTES * len(self.trails) + _OBJECTS_BYTES
