"""The blend's biases: a weight of its own for each hashed pair of a situation and a symbol.

The table's even rows hold the first six kinds and those of times and extra contexts, and its odd
rows the other kinds. So a kind can be given fresh rows without disturbing what was stored.
"""

import math

from streamphi.core.kit.compiling import Array, helper
from streamphi.core.kit.hashing import mix
from streamphi.core.kit.lanes import LANES, count_bits, prefetch
from streamphi.core.symbols.engine.counting import lowest_bit
from streamphi.core.symbols.engine.slots import BAG, CONTEXTS, places_of
from streamphi.core.symbols.engine.state import State
from streamphi.core.symbols.engine.timing import age_seconds

# The input that an explanation counts each bias towards, in the order of `find_biases`.
OWNERS = (
    *("order 0", "order 1", "order 2", "rhythm", "rhythm", "rhythm"),
    *("own", "own", "own", "bag", "order 1", "constant", "constant"),
)
FIXED_BIASES, TIME_BIASES, BIASES_PER_EXTRA = len(OWNERS), 2, 2
_PLACES = (1 << 24) - 1  # A cell keeps more bits than the table needs, as that may grow.
RATE, DECAY, FIRST_SQUARE = 0.045, 0.998, 0.133


@helper
def _use(s: State, step: int, k: int, odd: int, feature: int) -> None:
    cell = s.scratch.bias_cells[step, k] = (feature >> 36 << 1 | odd) & _PLACES
    prefetch(s.blend.biases, 2 * (cell & (len(s.blend.biases) - 1)))


@helper
def third_latest(history: Array) -> int:
    """Of a key's different symbols, the one that came third most recently, or 0."""
    others = ~places_of(history, history[0, 0]) & 0xFFFFFFFF
    if others:
        others &= ~places_of(history, history[0, lowest_bit(others)])
    return int(history[0, lowest_bit(others)]) if others else 0


@helper
def find_biases(s: State, step: int, source: int, symbol: int, places: int) -> None:
    """Note a question's biases and start fetching them. The slots must have been read for it."""
    views, record, later = s.scratch.views, s.symbols[symbol], min(step, 1)
    lag, gap = max(s.head[0].learnt - record.last, 2 * LANES) + 1, record.gap
    if places:
        lag, earlier = lowest_bit(places) + 1, places & (places - 1)
        gap = lowest_bit(earlier) + 1 - lag if earlier else 4 * LANES
    age = lag if lag <= 16 else 9 + int(2 * math.log2(lag))
    overdue, after_last = min(max(lag - gap, -9), 9), mix(views[1].check, symbol)
    record_there = (views[source].yes & 31) << 5 | views[source].open & 31
    features = (
        mix(views[0].check, symbol),
        after_last,
        mix(views[2].check, symbol),
        mix(mix(3, age), symbol),
        mix(mix(4, age), later),
        mix(mix(5, age), 2 * overdue + later),
        mix(after_last, count_bits(places & 0xFFFF)),
        mix(mix(7, places & 63), symbol),
        mix(mix(8, s.scratch.work[0].third), symbol),
        mix(views[BAG].check, symbol),
        mix(after_last, 32 + (views[1].yes & 3)),
        mix(mix(11, s.scratch.steps[0].symbol * later), symbol),
        mix(mix(12, record_there), min(source, 8)),
    )
    for k in range(FIXED_BIASES):
        _use(s, step, k, int(k >= 6), features[k])
    timed = TIME_BIASES * s.head[0].timed
    for k in range(s.scratch.bias_cells.shape[1] - FIXED_BIASES):
        if k < timed:
            seconds = int(math.log2(1 + age_seconds(s, symbol)) / 3)
            feature = mix(mix(6 + k, seconds), symbol if k & 1 else age // 3)
        else:
            view = views[CONTEXTS + (k - timed) // BIASES_PER_EXTRA]
            feature = mix(view.check, symbol if k & 1 else -min(lag, 3))
        _use(s, step, FIXED_BIASES + k, 0, feature)


@helper
def sum_biases(s: State, step: int) -> float:
    total = 0.0
    for cell in s.scratch.bias_cells[step]:
        total += s.blend.biases[cell & (len(s.blend.biases) - 1), 0]
    return total


@helper
def train_biases(s: State, step: int, error: float) -> None:
    """An AdaGrad step. The biases are added up, so more of them take smaller steps."""
    cells = s.scratch.bias_cells[step]
    rate = RATE * (6 / len(cells)) ** 0.3
    for each in cells:
        cell = each & (len(s.blend.biases) - 1)
        square = s.blend.biases[cell, 1] = s.blend.biases[cell, 1] * DECAY + error * error
        s.blend.biases[cell, 0] += rate * error / math.sqrt(square + FIRST_SQUARE)
