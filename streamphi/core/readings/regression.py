"""Recursive least squares, with each example weighted so that it minimises the absolute error.

The weight is one over the example's own error. So the fit tends to the median, and a spike moves
it no more than a small miss does. Inputs and outcomes are in units of a series' mean step.
"""

from math import sqrt

from streamphi.core.kit.compiling import Item, helper
from streamphi.core.kit.lanes import add_times
from streamphi.core.readings.state import INPUTS

FIRST_DOUBT = 0.3  # The variance of a weight before any example,
DRIFT = 1e-5  # and what each example adds to it, so that the weights never stop learning.
SMALL_ERROR = 0.3  # Smaller ones weigh no more than this.
MANY = 500  # Examples.
_GOLDEN = 40_503  # 2 ** 16 over the golden ratio. Its multiples fall in step with no cycle.


@helper
def _dot(first: Item, second: Item) -> float:
    """In two sums, which the processor works on at once."""
    even = odd = 0.0
    for n in range(0, INPUTS, 2):
        even += first[n] * second[n]
        odd += first[n + 1] * second[n + 1]
    return even + odd


@helper
def estimate(fit: Item, inputs: Item) -> float:
    return _dot(fit.weights, inputs)


@helper
def is_wanted(fit: Item, share: float) -> bool:
    """Whether to learn from the next example. Once there are many, a scattered share will do."""
    fit.offered += 1
    return bool(fit.examples < MANY or (fit.offered * _GOLDEN & 0xFFFF) < share * 0x10000)


@helper
def refit(fit: Item, inputs: Item, outcome: float) -> None:
    if not fit.examples:
        for n in range(INPUTS):
            fit.doubt[n, n] = FIRST_DOUBT
    fit.examples += 1
    turn = fit.examples % INPUTS  # One weight drifts at a time, which is cheaper.
    if fit.doubt[turn, turn] < FIRST_DOUBT:
        fit.doubt[turn, turn] += DRIFT * INPUTS
    for n in range(INPUTS):
        fit.gains[n] = 0.0
    for n in range(INPUTS):
        add_times(fit.gains, 0, fit.doubt, n * INPUTS, inputs[n])
    error = outcome - estimate(fit, inputs)
    shrink = 1 / sqrt(max(abs(error), SMALL_ERROR) + max(_dot(fit.gains, inputs), 0.0))
    for n in range(INPUTS):  # Both factors are shrunk alike, so the covariance stays symmetric.
        fit.gains[n] *= shrink
    add_times(fit.weights, 0, fit.gains, 0, shrink * error)
    for n in range(INPUTS):
        add_times(fit.doubt, n * INPUTS, fit.gains, 0, -fit.gains[n])
