"""What the clock tells the blend about a symbol, in a stream that uses time.

A symbol's heat is a count of its events that fades by the second, on three scales. Its inputs are
its heat against that of the symbols not yet refused, how long ago it came, and for a repeat the
gap before the last event. The hour and the weekday are contexts instead: see `columns.py`.
"""

import math

import numpy as np

from streamphi.core.kit.compiling import Item, helper
from streamphi.core.symbols.engine.state import HEATS, STEPS, State

TIME_INPUTS = HEATS + 2
_SECONDS = np.array([10.0, 100.0, 5000.0])
_PER_REPEAT = np.array([1.0, 1.0, 0.1])  # Over an hour, a burst says little more than one event.
_PRIOR, _LONGEST = 0.1, 1e5


@helper
def age_seconds(s: State, symbol: int) -> float:
    return float(s.head[0].elapsed - s.symbols[symbol].elapsed)


@helper
def time_inputs(s: State, key: int, symbol: int, repeats: bool, lane: int) -> None:
    """Write a symbol's evidence from `lane` on. Refuses the symbol."""
    work, above, below = s.scratch.work[0], s.scratch.inputs[STEPS], s.scratch.inputs[STEPS + 1]
    age, gap = age_seconds(s, symbol), s.keys[key].gap
    for k in range(HEATS):
        heat = s.symbols[symbol].heat[k] * math.exp(-age / _SECONDS[k])
        work.heat[k] = max(work.heat[k] - heat, 0.0)
        above[lane + k], below[lane + k] = heat + _PRIOR, work.heat[k] + _PRIOR
    above[lane + HEATS] = 1.0 if repeats else math.sqrt(300 / (1 + min(age, _LONGEST)))
    above[lane + HEATS + 1] = 10 / (1 + min(gap, _LONGEST)) if repeats and gap >= 0 else 1.0


@helper
def _warm(record: Item, now: float, repeats: bool) -> None:
    for k in range(HEATS):
        faded = record.heat[k] * math.exp((record.elapsed - now) / _SECONDS[k])
        record.heat[k] = faded + (_PER_REPEAT[k] if repeats else 1.0)
    record.elapsed = now


@helper
def note_time(s: State, key: int, symbol: int, repeats: bool) -> None:
    """Take in the event whose time and gap are in `scratch.when`. Time only ever runs on."""
    head, time = s.head[0], s.scratch.when[0]
    s.keys[key].gap = s.scratch.when[1]
    now = head.elapsed
    if not math.isnan(time):
        now += min(abs(time - head.time), 10 * _LONGEST)
        head.time = time
    _warm(head, now, repeats)
    if symbol <= head.symbols:
        _warm(s.symbols[symbol], now, repeats)
