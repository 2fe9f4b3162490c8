"""The default prediction: a short series of yes-or-no questions, each answered by logistic mixing.

"Is it the symbol that last followed the longest known context? If not, the one before that?"
Most events are settled by the first question, so the work follows the surprise and not the
alphabet. An answer weighs the inputs of `evidence.py` by the sets of `weights.py`, and adds the
`biases.py`. What remains after the last question is shared out in `rest.py`.
"""

from streamphi.core.kit.compiling import Array, helper, widened
from streamphi.core.kit.lanes import LANES, adagrad, dot, log_ratio
from streamphi.core.symbols.engine.biases import find_biases, sum_biases, third_latest, train_biases
from streamphi.core.symbols.engine.counting import lowest_bit
from streamphi.core.symbols.engine.evidence import count_inputs, recency_inputs, refuse_none
from streamphi.core.symbols.engine.rest import (
    find_levels,
    logistic,
    rest_probability,
    weigh_rest,
)
from streamphi.core.symbols.engine.slots import ORDERS, places_of
from streamphi.core.symbols.engine.state import STEPS, State
from streamphi.core.symbols.engine.timing import time_inputs
from streamphi.core.symbols.engine.weights import (
    BY_HITS,
    BY_SOURCE,
    BY_STEP,
    BY_SYMBOL,
    LAST_OWN_SET,
    TIMES,
)

SHARED_RATE, SET_RATE = 0.0133, 0.005
DECAY = 0.99987  # Of the squared gradients, so that learning never stops.
SMALL_ERROR = 0.01  # Worth a step only now and then.
SMALL_REST = 3e-3  # Not worth a question.
# A question is left out once so few of its place in the series get a yes, but for a probe now and
# then. Without this, a stream with thousands of symbols would spend most of its time on them.
LONG_SHOT, PROBE_EVERY = 0.05, 32


@helper
def begin(s: State, history: Array) -> None:
    """Start a series. The path must have been walked, and the slots' views opened."""
    work = s.scratch.work[0]
    find_levels(s)
    refuse_none(s, history)
    work.steps, work.left, work.source = 0, 1.0, len(ORDERS) - 1
    work.last = history[0, 0] if history[0, 0] <= s.head[0].symbols else 0
    work.third = third_latest(history)


@helper
def _after(source: int, views: int) -> int:
    """Symbols come from the orders down to 1, then the other contexts, then order 0."""
    if source == 1:
        return views - 1
    return 0 if source == len(ORDERS) else source - 1


@helper
def answer(s: State, step: int) -> None:
    """Work out the chance of a yes, from a question's inputs, sets and biases."""
    asked, inputs = s.scratch.steps[step], s.scratch.inputs
    width, odds = inputs.shape[1], sum_biases(s, step)
    for lane in range(0, width, LANES):
        for k in range(min(len(asked.sets), len(s.blend.weights))):
            at = 2 * (asked.sets[k] * width + lane)
            odds += dot(s.blend.weights, at, inputs, step * width + lane)
    asked.yes = logistic(odds)


@helper
def _ask(s: State, history: Array, key: int) -> None:
    """Put the question about the newest symbol that the source has left."""
    work, inputs = s.scratch.work[0], s.scratch.inputs
    step, source, later = work.steps, work.source, min(work.steps, 1)
    view, asked = s.scratch.views[source], s.scratch.steps[step]
    asked.symbol = symbol = widened(view.lanes[lowest_bit(view.open)])
    places = places_of(history, symbol)
    recency_inputs(s, symbol, places)
    find_biases(s, step, source, symbol, places)
    count_inputs(s, symbol)
    if s.head[0].timed:
        time_inputs(s, key, symbol, places & 1 > 0, TIMES)

    asked.sets[1] = BY_STEP + min(step, 7)
    asked.sets[2] = BY_SOURCE + 2 * min(source, len(ORDERS)) + later
    asked.sets[3] = BY_HITS + 2 * (s.keys[key].hits & 7) + later
    asked.sets[4] = BY_SYMBOL + 2 * min(symbol, LAST_OWN_SET)
    asked.sets[5] = BY_SYMBOL + 2 * min(work.last, LAST_OWN_SET) + 1
    width = inputs.shape[1]
    for lane in range(0, width, LANES):
        above = STEPS * width + lane
        log_ratio(inputs, step * width + lane, inputs, above, inputs, above + width)
    answer(s, step)


@helper
def question(s: State, history: Array, key: int, symbol: int) -> None:
    """Go on asking until `symbol` comes up or the questions run out.

    Each step records the mass that its symbol gets, so the steps taken don't depend on `symbol`.
    """
    work, head = s.scratch.work[0], s.head[0]
    while work.steps < STEPS and work.left > SMALL_REST:
        if head.misses[work.steps] > 1 - LONG_SHOT and head.learnt % PROBE_EVERY:
            break
        while work.source >= 0 and not s.scratch.views[work.source].open:
            work.source = _after(work.source, len(s.scratch.views))
        if work.source < 0:
            break
        _ask(s, history, key)
        asked = s.scratch.steps[work.steps]
        work.steps += 1
        asked.mass = work.left * asked.yes
        work.left *= 1 - asked.yes
        if asked.symbol == symbol:
            return
    weigh_rest(s, work.last)


@helper
def answering_step(s: State, symbol: int) -> int:
    """The step that has asked about this symbol, or -1."""
    for step in range(s.scratch.work[0].steps):
        if s.scratch.steps[step].symbol == symbol:
            return step
    return -1


@helper
def blend_probability(s: State, symbol: int, step: int) -> float:
    """The probability of the symbol that `question` was run for."""
    if step >= 0:
        return float(s.scratch.steps[step].mass)
    return float(s.scratch.work[0].left * rest_probability(s, symbol))


@helper
def train(s: State, key: int, symbol: int) -> None:
    """Learn from the answers up to the one for this symbol."""
    work, head, inputs = s.scratch.work[0], s.head[0], s.scratch.inputs
    width = inputs.shape[1]
    for step in range(work.steps):
        asked = s.scratch.steps[step]
        answered = asked.symbol == symbol
        error = answered - asked.yes
        head.misses[step] += (1 - answered - head.misses[step]) / 512
        if step == 0:
            s.keys[key].hits = (2 * s.keys[key].hits + answered) & 7
        if abs(error) > SMALL_ERROR or head.learnt % 16 == 0:
            for k in range(min(len(asked.sets), len(s.blend.weights))):
                rate = SET_RATE if k else SHARED_RATE
                for lane in range(0, width, LANES):
                    at = 2 * (asked.sets[k] * width + lane)
                    adagrad(s.blend.weights, at, inputs, step * width + lane, error, rate, DECAY)
            train_biases(s, step, error)
        if answered:
            return
