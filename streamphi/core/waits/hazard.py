"""From counted waits to probabilities.

A row's hazard in a bin is the share of the waits that reached it which also ended there. Their
product is Kaplan and Meier's estimate of the chance to outlast an edge, and needs no wait to be
seen to its end. Each context gives the log odds of that, relative to all waits, and a logistic
regression weighs them. Of the symbols that came lately it takes the strongest for and against, so
that noise doesn't drown one sign. Neighbouring questions share their answer, so it is trained on
the inputs as they stood when a question was asked; later ones would already know it.
"""

import math

from streamphi.core.kit.compiling import Array, helper, widened
from streamphi.core.kit.hashing import mix
from streamphi.core.kit.lanes import LANES, add_one
from streamphi.core.waits.state import (
    BASE,
    BASE_ODDS,
    CONSTANT,
    CONTEXTS,
    COVARIANCE,
    ENDED,
    FIRST_VARIANCES,
    PARTS,
    PULLS,
    REACHED,
    RECENT,
    STRONGEST,
    TRAITS,
    WEAKEST,
    WEIGHTS,
    Arrays,
)
from streamphi.core.waits.traits import odds_of, train_traits

PRIOR = 4.0  # Answers' worth of the base rate in every context.
MEMORY = 2000.0  # A context's counts are halved at this many, so that they follow a change.
DRIFT = 0.003  # The weights grow unsure again over about a thousand answers' worth of doubt.
# Once a curve has had so many questions, a few of its small errors stand for them all.
SETTLED_FROM, SMALL_ERROR, ONE_IN = 4096, 0.02, 8
SUREST = 12.0  # In log odds.
# A curve is unknown until it has learnt this many answers, from this many stretches of a key's
# time that don't overlap. The questions of one burst all have the same answer.
LEAST_ANSWERS, LEAST_STRETCHES = 20, 5


@helper
def logistic(odds: float) -> float:
    return 1 / (1 + math.exp(-min(max(odds, -SUREST), SUREST)))


@helper
def answers(counts: Array, row: int, edge: int) -> tuple[float, float]:
    """How many of a row's waits outlasted an edge and how many didn't, had none been cut short."""
    lasting, ended, total = 1.0, 0.0, 0.0
    for at in range(edge + 1):
        here = counts[row, ENDED, at]
        if here > 0:
            lasting *= 1 - here / counts[row, REACHED, at]
            ended += here
    if lasting > 0:
        total = (counts[row, REACHED, edge] - counts[row, ENDED, edge]) / lasting
    total = max(total, ended)
    return total * lasting, total * (1 - lasting)


@helper
def weigh(c: Arrays, question: int, horizon: int, edge: int, inputs: Array) -> float:
    """Fill in the inputs, but for the chain's. Gives the chance of a wait no longer than `edge`."""
    no, yes = answers(c.counts, widened(BASE), edge)
    base = (yes + 0.5) / (no + yes + 1)
    # A rare answer needs no more evidence than a common one to count.
    per_yes, per_no = 1 / (base * PRIOR + 0.3), 1 / ((1 - base) * PRIOR + 0.3)
    most, least = 1.0, 1.0
    for column in range(c.rows.shape[1]):
        ratio, row = 1.0, widened(c.rows[question, column])
        if row:
            no, yes = answers(c.counts, row, edge)
            above = (1 + yes * per_yes) * (1 + (no + yes) * (1 - base) * per_no)
            ratio = above / ((1 + no * per_no) * (1 + (no + yes) * base * per_yes))
        if column >= RECENT:
            inputs[CONTEXTS + column - RECENT] = math.log(ratio) if row else 0.0
        else:
            c.ratios[horizon, column] = ratio
            most, least = max(most, ratio), min(least, ratio)
    inputs[BASE_ODDS], inputs[CONSTANT] = math.log(base / (1 - base)), 1.0
    inputs[STRONGEST], inputs[WEAKEST] = math.log(most), math.log(least)
    return regress(c, horizon, inputs)


@helper
def regress(c: Arrays, horizon: int, inputs: Array) -> float:
    odds = float(inputs[BASE_ODDS]) + 0.0
    for at in range(c.weights.shape[2]):
        odds += c.weights[horizon, WEIGHTS, at] * inputs[at]
    return logistic(odds)


@helper
def train(c: Arrays, question: int, horizon: int, answer: bool) -> None:
    """One step of an extended Kalman filter, which learns fast only what it is unsure of."""
    own, inputs, size = c.weights[horizon], c.inputs[question, horizon], c.weights.shape[2]
    pulls, worth = own[PULLS], c.questions[question].worth + 0.0
    chance, variance = regress(c, horizon, inputs), 0.0
    if abs(answer - chance) < SMALL_ERROR and c.head[0].offered > SETTLED_FROM:
        if mix(c.head[0].offered, question) >> 40 & (ONE_IN - 1):
            return
        worth *= ONE_IN
    odds, known = odds_of(c.trait_weights[horizon], c.asked_traits[question])
    if known > 1:  # By their present weights, or all that wait would push them the same way.
        odds += math.log(chance / (1 - chance)) - own[WEIGHTS, TRAITS] * inputs[TRAITS]
        error = worth * (answer - logistic(odds))
        train_traits(c.trait_weights[horizon], c.asked_traits[question], error)
    for column in range(size):
        pulls[column] = 0.0
    for row in range(size):
        times = inputs[row]
        for column in range(size if times else 0):
            pulls[column] += own[COVARIANCE + row, column] * times
    for column in range(size):
        variance += pulls[column] * inputs[column]
    # The curvature is next to none where it was sure, so a surprise there would throw it.
    error = answer - chance
    told = worth * max(chance * (1 - chance), abs(error) / 2)
    gain, drift = 1 / (1 + told * variance), DRIFT * told
    for row in range(size):
        own[WEIGHTS, row] += worth * error * gain * pulls[row]
        covariances, by = own[COVARIANCE + row], told * gain * pulls[row]
        for column in range(size):
            covariances[column] = (1 - drift) * (covariances[column] - by * pulls[column])
        covariances[row] += drift * own[FIRST_VARIANCES, row]


@helper
def is_informed(c: Arrays, edge: int) -> bool:
    no, yes = answers(c.counts, widened(BASE), edge)
    return bool(no + yes > LEAST_ANSWERS - 0.5 and c.head[0].stretches >= LEAST_STRETCHES)


@helper
def bins_passed(edges: Array, wait: float) -> int:
    """How many edges are shorter than a wait, which is also its bin. Never is past them all."""
    passed = 0
    for edge in edges:
        passed += edge < wait
    return len(edges) if wait == math.inf else passed


@helper
def count(c: Arrays, question: int, known: int, further: float) -> None:
    """Tell a question's rows of its wait in the first `known` bins, if they haven't heard.

    One that is cut short, or still open, lived through the share `further` of the next.
    """
    asked, bins = c.questions[question], len(c.edges)
    wait, start = asked.answered - asked.asked, widened(asked.counted)
    heard = asked.partly + 0.0
    if known < start or (known == start and further <= heard):
        return
    last = max(bins_passed(c.edges, wait), start)
    ended, stop = last < known, min(known, last + 1)
    asked.counted, asked.partly = bins if ended else known, 0.0 if ended else further
    for column in range(-1, c.rows.shape[1]):
        row = widened(BASE) if column < 0 else widened(c.rows[question, column])
        if row:
            for at in range(start & -LANES, stop, LANES):
                add_one(c.counts, (2 * row + REACHED) * bins + at, start - at, stop - at)
            if ended:
                c.counts[row, ENDED, last] += 1
            elif further:
                c.counts[row, REACHED, known] += further
            if heard:  # The counts may have been halved since.
                here = c.counts[row, :, start]
                here[REACHED] = max(here[REACHED] - heard, here[ENDED])
            if c.counts[row, REACHED, 0] > (10 * MEMORY if row == BASE else MEMORY):
                for at in range(bins):
                    c.counts[row, REACHED, at] /= 2
                    c.counts[row, ENDED, at] /= 2
    if ended and 0 < last < bins - 1:
        low, high = c.edges[last - 1], c.edges[last]
        wait = max(wait, low)  # After a stray time, the answer may come before what was counted.
        part = min(int(PARTS * (wait - low) / (high - low)), PARTS - 1)
        c.parts[last, part, 0] += 1
        c.parts[last, part, 1] += (wait - c.parts[last, part, 1]) / c.parts[last, part, 0]
        if c.parts[last, part, 0] > MEMORY:
            for part in range(PARTS):
                c.parts[last, part, 0] /= 2
