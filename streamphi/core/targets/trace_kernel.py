"""Turns a curve's trace into the rows that one target's warnings follow."""

from streamphi.core.kit.compiling import Array, kernel
from streamphi.core.targets.warning_kernel import CLOSED, EPISODE, QUIET, UNTRIED
from streamphi.core.waits import state


@kernel
def warning_rows(trace: Array, steps: Array, column: int, rows: Array) -> None:
    """A tick comes before its step, so it carries the `seq` before that step's."""
    for at in range(len(trace)):
        row, flags = rows[at], int(trace[at, 4])
        row.slot, row.position, row.time = int(trace[at, 0]), trace[at, 1], trace[at, 2]
        row.seq = steps[int(trace[at, 3])].seq - (flags & state.TICK > 0)
        row.probability = trace[at, column]
        row.flags = (
            EPISODE * (flags & state.COUNTED_HIT > 0)
            + QUIET * (flags & state.IS_QUIET > 0)
            + CLOSED * (flags & state.CLOSED > 0)
            + UNTRIED * (flags & state.UNTRIED > 0)
        )
