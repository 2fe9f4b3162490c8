"""The first questions behind each waiting key's prediction, kept until its event answers them.

The blend learns from these, and not from questions that are asked again when the event comes. By
then other keys may have shown what is about to happen, and it would learn to lean on that.
"""

import numpy as np

from streamphi.core.kit.compiling import helper
from streamphi.core.symbols.engine.active import active_probability
from streamphi.core.symbols.engine.blend import answer
from streamphi.core.symbols.engine.state import State

_STEPS_PER_UNIT, _MOST_STEPS = 10, 127  # An input is kept in one byte.
_LEAST_REST = 1e-6  # What 32 bits can still tell of the chance that every answer is no.


@helper
def put_off(s: State, key: int) -> None:
    """Keep the questions that were just asked for a key."""
    for step in range(s.pending.shape[1]):
        kept, asked = s.pending[key, step], s.scratch.steps[step]
        if step >= s.scratch.work[0].steps:
            kept.symbol = 0
            continue
        kept.symbol, kept.blend = asked.symbol, asked.mass
        kept.active = active_probability(s, asked.symbol)
        for k in range(len(asked.sets)):
            kept.sets[k] = asked.sets[k]
        inputs, cells = s.pending_inputs[key, step], s.pending_cells[key, step]
        for lane in range(len(inputs)):
            steps = np.rint(s.scratch.inputs[step, lane] * np.float32(_STEPS_PER_UNIT))
            inputs[lane] = np.int32(
                min(max(steps, np.float32(-_MOST_STEPS)), np.float32(_MOST_STEPS))
            )
        for k in range(len(cells)):
            cells[k] = s.scratch.bias_cells[step, k]


@helper
def published_lead(s: State, key: int, symbol: int) -> float:
    """The blend's chance over the active map's, as published. Symbols not kept count as one."""
    blend = active = 1.0
    for kept in s.pending[key]:
        if kept.symbol == symbol:
            return float(max(kept.blend, 1e-30) / max(kept.active, 1e-30))
        if kept.symbol:
            blend, active = blend - kept.blend, active - kept.active
    return max(blend, _LEAST_REST) / max(active, _LEAST_REST)


@helper
def take_up(s: State, key: int) -> None:
    """Put a key's kept questions in place of the first ones, answered by the present weights."""
    work = s.scratch.work[0]
    for step in range(s.pending.shape[1]):
        kept, asked = s.pending[key, step], s.scratch.steps[step]
        if not kept.symbol:
            return
        asked.symbol, work.steps = kept.symbol, max(work.steps, step + 1)
        for k in range(len(asked.sets)):
            asked.sets[k] = kept.sets[k]
        inputs, cells = s.pending_inputs[key, step], s.pending_cells[key, step]
        for lane in range(len(inputs)):
            s.scratch.inputs[step, lane] = inputs[lane] * np.float32(1 / _STEPS_PER_UNIT)
        for k in range(len(cells)):
            s.scratch.bias_cells[step, k] = cells[k]
        answer(s, step)
