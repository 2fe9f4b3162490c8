"""The kernel that turns one target's probabilities into warnings, and counts how they did.

Several thresholds are followed side by side, each in a lane. Lane 0 is the target's own, and only
its warnings are told. The others make the sweep.

A budget keeps the time spent at each level of probability, and the time spent under warning. Its
threshold is the level above which about the budget's share of the past lies. It falls while much
of the budget is left, and rises as that runs out, so what remains goes to the highest risks. No
warning stands unless what is left pays for it. That is the limit, and it also shares out a tie.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout
from streamphi.core.kit.tables import KEY, Table
from streamphi.core.waits.state import CLOSED, EPISODE, HAPPENED, IS_QUIET, UNTRIED

SWEEP = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
LANES = 1 + len(SWEEP)
CLEAR_BELOW = 0.8  # Times the threshold, so that a probability near it doesn't flap.

# Levels are 13% apart in odds, and reach from two in a million to 0.999.
LEVELS, LEVELS_PER_NAT, LOWEST_LOG_ODDS = 160, 8.0, -13.0
# Where each level begins. Level 0 also holds all that is lower.
EDGES = 1 / (1 + np.exp(-LOWEST_LOG_ODDS - np.arange(LEVELS) / LEVELS_PER_NAT))
RESERVE = 0.1  # With this share of the budget left, the threshold is the budget's own quantile.
MOST_SHARE = 2.0  # Times the budget: how far down the past a threshold goes when much is left.
LEAST_LIFT = 2.0  # Times the mean odds. A lower risk isn't worth a warning, whatever is left.
# The budget's past is halved at this many steps for each open key: some weeks, for an hour's
# horizon. Halving only gives up what was saved, so the limit holds over all time too.
MEMORY_STEPS = 8192.0

PER_LANE = ("<f8", (LANES,))
COUNTS = layout(
    watched="<f8",  # Summed over keys, in the unit of `position`.
    quiet="<f8",
    episodes="<f8",
    episodes_warned=PER_LANE,
    under_warning=PER_LANE,
    warnings=PER_LANE,
    false_alarms=PER_LANE,
    leads=PER_LANE,  # How many are in `lead`.
    lead=PER_LANE,
    # The budget's past:
    at_level=("<f8", (LEVELS,)),
    past="<f8",  # The sum of `at_level`.
    spent="<f8",
    known="<f8",  # The part of `past` that had a probability,
    risk="<f8",  # and the sum of the probability over it.
    level="<i8",  # Where the share that is aimed at begins.
    above="<f8",  # The sum of `at_level` from `level` on.
    # The rest follows from the settings and the keys:
    thresholds=PER_LANE,
    budget="<f8",  # 0 for none.
    step="<f8",  # About the longest that a key goes without a row.
    hold="<f8",
    warm_up="<i8",
    tells="<i8",  # Whether lane 0's warnings are alerts.
    open="<i8",
    standing="<i8",  # Keys with a warning in lane 0.
    changes="<i8",  # How many the last call wrote.
)
SLOT = layout(
    last="<f8",  # Its latest known position.
    raised_at=PER_LANE,
    over_since=PER_LANE,  # The time at which the probability reached the threshold.
    # A bit for each lane:
    warned="<u2",
    came_true="<u2",
    over="<u2",
    level="<u2",
    quiet="<u1",
    known="<u1",  # Whether `level` is a probability's, and doesn't just stand for none.
    watched="<u1",  # Whether the stretch from `last` to its next row counts.
    open="<u1",
)


class WarningTables(NamedTuple):
    counts: Annotated[Array, Table(COUNTS)]
    keys: Annotated[Array, Table(SLOT, by=KEY)]
    # Alerts from one call of the kernel. Each costs more than another call does.
    changes: Annotated[Array, Table("<i8", length=32, stored=False)]


@helper
def _pass_time(counts: Item, key: Item, position: float) -> None:
    gap = position - key.last
    if key.watched and gap > 0:
        counts.watched += gap
        counts.quiet += gap * key.quiet
        for lane in range(LANES):
            counts.under_warning[lane] += gap * (key.warned >> lane & 1)
        counts.at_level[key.level] += gap
        counts.past += gap
        counts.above += gap * (key.level >= counts.level)
        counts.spent += gap * (key.warned & 1)
        counts.known += gap * key.known
        counts.risk += gap * key.known * EDGES[key.level]
        if counts.past > MEMORY_STEPS * counts.step * counts.open:
            for level in range(LEVELS):
                counts.at_level[level] /= 2
            counts.past /= 2
            counts.above /= 2
            counts.spent /= 2
            counts.known /= 2
            counts.risk /= 2
    key.watched = not math.isnan(position)
    if key.watched:
        key.last = position


@helper
def _count_episode(counts: Item, key: Item, position: float) -> None:
    """A warning raised at the episode's own moment came too late to be one."""
    counts.episodes += 1
    for lane in range(LANES):
        lead = position - key.raised_at[lane]
        if key.warned >> lane & 1 and lead != 0:
            counts.episodes_warned[lane] += 1
            if lead > 0 and not key.came_true >> lane & 1:
                counts.leads[lane] += 1
                counts.lead[lane] += lead
            key.came_true |= 1 << lane


@helper
def _budget_threshold(counts: Item) -> float:
    allowed = counts.budget * counts.past
    aim = min((allowed - counts.spent) / RESERVE, MOST_SHARE * allowed)
    while counts.level < LEVELS - 1 and counts.above - counts.at_level[counts.level] >= aim:
        counts.above -= counts.at_level[counts.level]
        counts.level += 1
    while counts.level > 0 and counts.above < aim:
        counts.level -= 1
        counts.above += counts.at_level[counts.level]
    lifted = LEAST_LIFT * counts.risk
    least = lifted / (lifted + counts.known - counts.risk) if counts.known else 0.0
    return float(max(EDGES[counts.level], least))


@helper
def _affordable(counts: Item, warned: bool) -> bool:
    """Each warning needs a step paid for, and to begin needs two, so that it doesn't flap."""
    steps = counts.standing if warned else 2 * (counts.standing + 1)
    return bool(counts.budget * counts.past - counts.spent >= steps * counts.step)


@helper
def _judge(counts: Item, key: Item, row: Item, lane: int, probability: float) -> None:
    bit, threshold = 1 << lane, counts.thresholds[lane]
    warned = key.warned & bit != 0
    if (
        lane == 0
        and counts.budget > 0
        and not (row.flags & HAPPENED or _affordable(counts, warned))
    ):
        threshold = math.inf
    if probability < threshold:
        key.over &= ~bit
        if warned and probability < threshold * CLEAR_BELOW:
            counts.false_alarms[lane] += not key.came_true & bit
            key.warned &= ~bit
            key.came_true &= ~bit
    elif not warned:
        if not key.over & bit or math.isnan(key.over_since[lane]):
            key.over |= bit
            key.over_since[lane] = row.time
        early = row.flags & UNTRIED and row.seq < counts.warm_up
        if not early and not row.time - key.over_since[lane] < counts.hold:
            counts.warnings[lane] += 1
            key.warned |= bit
            key.raised_at[lane] = row.position


@helper
def _level(probability: float) -> int:
    if probability < EDGES[1]:
        return 0
    if probability >= EDGES[LEVELS - 1]:
        return LEVELS - 1
    return int((math.log(probability / (1 - probability)) - LOWEST_LOG_ODDS) * LEVELS_PER_NAT)


@kernel
def follow(rows: Array, start: int, t: WarningTables) -> int:
    """Take the rows from `start` of a trace until `changes` is full. Returns the next.

    `changes` gets the index of each row that raised lane 0's warning. For one that cleared it,
    that is `~(2 * index + came_true)`.
    """
    counts, keys, changes = t.counts[0], t.keys, t.changes
    counts.changes = 0
    for index in range(start, len(rows)):
        row = rows[index]
        if counts.changes == len(changes):
            return index
        key = keys[row.slot]
        if not key.open:
            counts.open += 1
            key.open, key.last = 1, row.position
            for lane in range(LANES):
                key.raised_at[lane] = key.over_since[lane] = 0.0
        _pass_time(counts, key, row.position)
        if row.flags & EPISODE:
            _count_episode(counts, key, row.position)
        if counts.budget > 0:
            counts.thresholds[0] = _budget_threshold(counts)
        silent = row.flags & (IS_QUIET | CLOSED) or math.isnan(row.probability)
        probability = 0.0 if silent else row.probability
        key.level, key.quiet = _level(probability), row.flags & IS_QUIET != 0
        key.known = not silent
        before, came_true = key.warned & 1, key.came_true & 1
        for lane in range(LANES):
            _judge(counts, key, row, lane, probability)
        if row.flags & HAPPENED:
            key.watched, key.came_true = 0, key.warned
        if key.warned & 1 != before:
            counts.standing += -1 if before else 1
            changes[counts.changes] = ~(2 * index + came_true) if before else index
            counts.changes += 1
        if row.flags & CLOSED:
            key.open = key.watched = 0
            counts.open -= 1
    return len(rows)
