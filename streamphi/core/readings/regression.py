"""Recursive least squares, with each example weighted so that it minimises the absolute error.

The weight is one over the example's own error. So the fit tends to the median, and a spike moves
it no more than a small miss does. Inputs and outcomes are in units of a series' mean step.
"""

from streamphi.core.kit.compiling import Item, helper
from streamphi.core.readings.state import INPUTS

FIRST_DOUBT = 0.3  # The variance of a weight before any example,
DRIFT = 1e-5  # and what each example adds to it, so that the weights never stop learning.
SMALL_ERROR = 0.3  # Smaller ones weigh no more than this.


@helper
def estimate(fit: Item, inputs: Item) -> float:
    total = 0.0
    for n in range(INPUTS):
        total += fit.weights[n] * inputs[n]
    return total


@helper
def refit(fit: Item, inputs: Item, outcome: float) -> None:
    error = outcome - estimate(fit, inputs)
    for n in range(INPUTS):
        fit.inputs[n], fit.gains[n] = inputs[n], 0.0
        if fit.doubt[n, n] < FIRST_DOUBT:
            fit.doubt[n, n] += DRIFT if fit.examples else FIRST_DOUBT
    fit.examples += 1
    for m in range(INPUTS):
        for n in range(INPUTS):
            fit.gains[n] += fit.doubt[m, n] * fit.inputs[m]
    spread = 0.0
    for n in range(INPUTS):
        spread += fit.gains[n] * fit.inputs[n]
    shrink = (max(abs(error), SMALL_ERROR) + max(spread, 0.0)) ** -0.5
    for n in range(INPUTS):
        fit.gains[n] *= shrink
        fit.weights[n] += fit.gains[n] * shrink * error
    for m in range(INPUTS):
        for n in range(INPUTS):
            fit.doubt[m, n] -= fit.gains[m] * fit.gains[n]
