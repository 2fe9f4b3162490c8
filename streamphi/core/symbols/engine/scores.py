"""Running scores of a stream's predictions, and the test of whether an event is unusual.

An incident must not raise the bar that it is judged by. So the surprises of unusual events are held
for a while before they are ranked, and dropped if they were too many or too close together
for chance. Only when such trouble lasts, or keeps coming back, is it ranked as the new normal.
"""

import math

import numpy as np

from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout

BINS = 10
RANKS, PER_BIT = 128, 4  # The histogram of surprises.
SCORES = layout(
    surprise="<f8",
    active="<f8",
    blend="<f8",
    baseline="<f8",
    last_symbol="<f8",
    hits="<i8",
    repeats="<i8",
    unusual="<i8",
    calibration=("<f8", (BINS, 3)),  # Per bin: forecasts, their sum, and how many came true.
    ranks=("<f4", RANKS),
    ranked="<f8",
    unscored="<i8",  # Events whose key had no prediction.
    rate="<f8",  # The false-alarm rate.
    floor="<f8",
    warm_up="<i8",
)
HELD = layout(
    ranks=("<f4", RANKS),
    count="<i8",
    bunched="<i8",  # Those that came soon after the one before.
    age="<i8",  # Events since the first.
    calm="<i8",  # Events since the last.
    troubled="<f8",  # Events spent in recent incidents.
)
# In units of 1 / rate events: the wait, "soon", and how long trouble takes to become normal. With a
# longer wait the threshold lags on real streams, whose surprises drift, and false alarms double.
WAIT, BUNCHED, LASTING = 0.25, 0.05, 2
LASTING_EVENTS = 2048  # At least, as for `forget = "auto"`.
MOST_BY_CHANCE, MOST_BUNCHED = 5, 2  # One odd event often makes the next two surprising as well.
FADING = 0.95  # Of the trouble, at each wait without an incident: about as the ranks fade.


def new_held() -> Array:
    return np.zeros(1, HELD)


def new_scores() -> Array:
    return np.zeros(1, SCORES)


def configure(scores: Array, false_alarm_rate: float, warm_up: int) -> None:
    scores["rate"], scores["warm_up"] = false_alarm_rate, warm_up
    # However even a stream's surprises are, an event that was fairly likely is not unusual.
    scores["floor"] = max(2.0, -math.log2(false_alarm_rate) - 4)


@helper
def add_forecast(calibration: Array, probability: float, came_true: bool) -> None:
    row = min(int(probability * BINS), BINS - 1)
    calibration[row, 0] += 1
    calibration[row, 1] += probability
    calibration[row, 2] += came_true


@helper
def _hold(held: Item, rank: int, rate: float) -> None:
    held.bunched += held.count > 0 and held.calm * rate < BUNCHED
    held.ranks[rank] += 1
    held.count += 1
    held.calm = 0


@helper
def _release(scores: Item, held: Item) -> None:
    """Once they have waited, rank the held surprises, or drop them if they were an incident."""
    incident = held.count > MOST_BY_CHANCE or held.bunched > MOST_BUNCHED
    if held.age * scores.rate < WAIT or not (incident or held.calm * scores.rate >= BUNCHED):
        return
    held.troubled = held.troubled + held.age if incident else held.troubled * FADING
    normal = not incident or held.troubled > max(LASTING / scores.rate, LASTING_EVENTS)
    for rank in range(RANKS):
        scores.ranks[rank] += held.ranks[rank] * normal
        held.ranks[rank] = 0
    scores.ranked += held.count * normal
    held.count = held.bunched = held.age = 0


@helper
def _rank(scores: Item, held: Item, bits: float, unusual: bool) -> None:
    rank = min(int(bits * PER_BIT), RANKS - 1)
    if unusual:
        _hold(held, rank, scores.rate)
    else:
        scores.ranks[rank] += 1
        scores.ranked += 1
    if held.count:
        _release(scores, held)
        held.age += held.count > 0
        held.calm += 1
    if scores.ranked * scores.rate > 20:
        scores.ranked /= 2
        for rank in range(RANKS):
            scores.ranks[rank] = scores.ranks[rank] / 2 if scores.ranks[rank] > 1e-6 else 0


@helper
def is_unusual(scores: Item, held: Item, seq: int, bits: float, frozen: bool) -> bool:
    """Whether at most a share `rate` of recent events surprised as much. Then ranks this one.

    Until there are 1 / rate of them, the surprise must pass the highest so far by one bit for each
    missing doubling, since an event of b bits has probability 2^-b.
    """
    if 2 * seq <= scores.warm_up:
        return False
    unusual = False
    if bits >= scores.floor and seq > scores.warm_up:
        allowed = scores.rate * (scores.ranked + 1)
        lead = max(0.0, -math.log2(allowed))
        above = 0.0
        for rank in range(min(int(max(bits - lead, 0) * PER_BIT), RANKS - 1), RANKS):
            above += scores.ranks[rank]
        unusual = above < max(allowed - 0.5, 0.5)
    if not frozen:
        _rank(scores, held, bits, unusual)
    scores.unusual += unusual
    return unusual


@kernel
def judge(
    scores: Array, held: Array, seq: int, bits: float, top: float, hit: bool, frozen: bool
) -> bool:
    """Score one event that was predicted outside the event kernel. Returns if it is unusual."""
    scores[0].hits += hit
    add_forecast(scores[0].calibration, top, hit)
    return is_unusual(scores[0], held[0], seq, bits, frozen)
