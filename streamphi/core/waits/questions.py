"""The life of a question: it is asked, pending within the horizons, late beyond them, and freed.

A horizon settles a question only when its time is up, even if the symbol came sooner: otherwise
the answers known at any moment would lean towards yes. For the same reason a sweep counts how far
the late ones have got. A question that is dropped still teaches the bins that it lived through.
"""

import math

from streamphi.core.kit.compiling import Array, helper, widened
from streamphi.core.rows.excused import seconds_to_excused
from streamphi.core.rows.layout import BLANK
from streamphi.core.waits.contexts import kind_of
from streamphi.core.waits.hazard import (
    LEAST_STRETCHES,
    SUREST,
    answers,
    bins_passed,
    count,
    is_informed,
    logistic,
    train,
    weigh,
)
from streamphi.core.waits.state import (
    BASE,
    BASE_ODDS,
    CHAIN,
    ENDED,
    LAST,
    LATELY,
    NEXT,
    REACHED,
    RECENT,
    Arrays,
)

# For each so many open questions, half as many new ones are kept.
THIN_PENDING, THIN_LATE, THIN_LATE_OF_KEY = 4096, 2048, 16
GOLDEN = 0.6180339887498949  # Its multiples' fractions are evenly spread, and have no period.
LEAST_PROBABILITY = 1e-6  # So that one sure and wrong answer costs 20 bits, and not infinity.
LONGEST_LEAD = 10.0  # In nats. The chain starts so far ahead, and either can always catch up.
BIN_STEPS = 8  # An open wait is counted so many times on its way through a bin.
STEADY_FROM = 256  # Waits in one bin, and none in any other.
FEW_OPEN = 5  # So few keys that have yet to end make no way unknown.
MANY_OPEN = 0.25  # Times the questions that were settled.
# Once a horizon is so many nats behind the base rate, its signs have changed. Then each symbol that
# came lately keeps this many answers' worth, so that new signs show as soon as in a new stream. The
# other contexts keep all: in a real home, one odd day would cost them what weeks had taught.
CHANGED_BEHIND, KEPT_AFTER_CHANGE = 4.0, 4.0
DIRECT, TOLD = -2, -1  # What follows the inputs.


@helper
def is_kept(number: int, halvings: int) -> bool:
    return number * GOLDEN % 1 * (1 << min(halvings, 60)) < 1


@helper
def probe_edge(c: Arrays, number: int) -> int:
    """Edges take turns, each as often as waits end at it.

    None is tried that no wait was seen to outlast: there, only the ones that ended would answer.
    Nor is any tried, which gives -1, while the waits keep a beat and all end in one bin.
    """
    lasting, level, edge = 1.0, number * GOLDEN % 1, 0
    while edge + 1 < len(c.edges) and not c.counts[BASE, ENDED, edge]:
        edge += 1
    if c.counts[BASE, ENDED, edge] >= max(c.counts[BASE, REACHED, edge], STEADY_FROM):
        return -1
    edge = 0
    while edge + 2 < len(c.edges) and c.counts[BASE, REACHED, edge + 2] > 0:
        lasting *= 1 - c.counts[BASE, ENDED, edge] / c.counts[BASE, REACHED, edge]
        if lasting <= level:
            return max(edge - number % 2, 0)  # The bin's upper edge, or its lower.
        edge += 1
    return edge


@helper
def _last_row(c: Arrays, question: int) -> int:
    return widened(c.rows[question, RECENT + LAST])


@helper
def _mostly_open(c: Arrays, question: int, horizon: int) -> bool:
    """Whether the outcome is mostly unknown, since the keys that have ended are the quick ones.

    So it is where most that came this way are open, or where many are and none has had it yet.
    """
    head, edge = c.head[0], c.horizons[horizon].edge
    if not (head.horizons and c.horizons[horizon].span == math.inf):
        return False
    no, yes = answers(c.counts, widened(BASE), edge)
    never_yet = yes == 0 and head.pending > MANY_OPEN * no
    return bool(never_yet or c.open[_last_row(c, question)] > FEW_OPEN)


@helper
def judge(c: Arrays, question: int, chains: Array) -> None:
    """Work out each horizon's probability. A longer one's is never the lower."""
    floor = 0.0
    for at in range(len(c.horizons)):
        horizon, inputs = c.horizons[at], c.inputs[question, at]
        edge = horizon.edge if c.head[0].horizons else widened(c.questions[question].probe)
        chain = chains[at] if horizon.chained else 0.5
        inputs[CHAIN] = min(max(math.log(chain / (1 - chain)), -SUREST), SUREST)
        chance = inputs[DIRECT] = weigh(c, question, at, edge, inputs)
        if horizon.chained:
            chance = chain + logistic(horizon.lead) * (chance - chain)
        if horizon.chained or (is_informed(c, edge) and not _mostly_open(c, question, at)):
            inputs[TOLD] = floor = max(floor, chance)
        else:
            inputs[TOLD] = math.nan


@helper
def free(c: Arrays, question: int) -> None:
    c.questions[question].next, c.questions[question].late_in = c.head[0].free, BLANK
    c.head[0].free = question


@helper
def keep_late(c: Arrays, slot: int, question: int) -> None:
    """Put a question on its key's stack, unless it is thinned out."""
    head, key, asked = c.head[0], c.slots[slot], c.questions[question]
    head.retired += 1
    halvings = head.late // THIN_LATE + key.lates // THIN_LATE_OF_KEY
    if asked.counted < len(c.edges) and (head.awaits == NEXT or is_kept(head.retired, halvings)):
        asked.next, asked.late_in, key.late = key.late, slot, question
        key.lates += 1
        head.late += 1
    else:
        free(c, question)


@helper
def keep_pending(c: Arrays, slot: int, question: int) -> None:
    key = c.slots[slot]
    if c.cursors[slot, -1]:
        c.questions[key.newest].next = question
    for horizon in range(c.cursors.shape[1]):
        c.cursors[slot, horizon] = c.cursors[slot, horizon] or question
    key.newest, key.unanswered = question, key.unanswered or question
    c.head[0].pending += 1
    c.open[_last_row(c, question)] += 1


@helper
def answer(c: Arrays, slot: int, at: float) -> None:
    """What was awaited came."""
    key = c.slots[slot]
    for first in (key.unanswered, key.late):
        question = first
        while question:
            c.questions[question].answered = min(c.questions[question].answered, at)
            question = c.questions[question].next
    key.unanswered = 0


@helper
def _forget_signs(c: Arrays) -> None:
    for horizon in c.horizons:
        horizon.behind = 0.0
    for row in range(BASE + 1, c.head[0].rows):
        if kind_of(c.contexts[row]) != LATELY:
            continue
        share = KEPT_AFTER_CHANGE / max(c.counts[row, REACHED, 0] + 0.0, KEPT_AFTER_CHANGE)
        for edge in range(len(c.edges)):
            c.counts[row, REACHED, edge] *= share
            c.counts[row, ENDED, edge] *= share


@helper
def _score(c: Arrays, question: int, at: int, came: bool, frozen: bool) -> None:
    horizon, inputs = c.horizons[at], c.inputs[question, at]
    told = inputs[TOLD] + 0.0
    if not math.isnan(told):
        horizon.bits -= math.log2(max(told if came else 1 - told, LEAST_PROBABILITY))
        row = min(max(int(told * len(horizon.calibration)), 0), len(horizon.calibration) - 1)
        horizon.calibration[row, 0] += 1
        horizon.calibration[row, 1] += told
        horizon.calibration[row, 2] += came
    if not frozen:
        direct, base = inputs[DIRECT] + 0.0, logistic(inputs[BASE_ODDS] + 0.0)
        loss = math.log(base / direct if came else (1 - base) / (1 - direct))
        horizon.behind = max(horizon.behind + c.questions[question].worth * loss, 0.0)
        if horizon.behind > CHANGED_BEHIND:
            _forget_signs(c)
    if horizon.chained and not frozen:
        direct, chain = inputs[DIRECT], logistic(inputs[CHAIN] + 0.0)
        gain = math.log(direct / chain if came else (1 - direct) / (1 - chain))
        # So many neighbours share one answer.
        horizon.lead = min(max(horizon.lead + gain / horizon.span, -LONGEST_LEAD), LONGEST_LEAD)


@helper
def settle(c: Arrays, slot: int, due: float, cut: float, frozen: bool) -> None:
    """Settle the pending questions whose time is up at `due`. Unless `cut` is NaN, drop the rest.

    They are dropped as having been watched until the position `cut`.
    """
    head, key = c.head[0], c.slots[slot]
    for at in range(head.horizons):
        horizon, longest = c.horizons[at], at == head.horizons - 1
        while c.cursors[slot, at]:
            question = widened(c.cursors[slot, at])
            asked, known = c.questions[question], horizon.edge + 1
            if asked.asked + horizon.span <= due:
                wait = asked.answered - asked.asked
                came = wait <= horizon.span and wait < math.inf
                _score(c, question, at, came, frozen)
                if not frozen:
                    train(c, question, at, came)
                    if at == 0 and not abs(asked.asked - key.stretch) < horizon.span:
                        head.stretches = min(head.stretches + 1, LEAST_STRETCHES)
                        key.stretch = asked.asked
            elif math.isnan(cut):
                break
            else:
                known = min(known, bins_passed(c.edges, cut - asked.asked))
            if not frozen:
                count(c, question, known, 0.0)
            c.cursors[slot, at] = asked.next
            if longest:
                head.pending -= 1
                c.open[_last_row(c, question)] -= 2
                if key.unanswered == question:
                    key.unanswered = asked.next
                if known > horizon.edge:
                    keep_late(c, slot, question)
                else:
                    free(c, question)


@helper
def _try(c: Arrays, question: int, watched: float) -> bool:
    """Without a horizon, train on whether a wait ended by its probe, once that is known."""
    asked = c.questions[question]
    if c.head[0].horizons or asked.probe < 0 or not watched > c.edges[asked.probe]:
        return False
    train(c, question, 0, asked.answered - asked.asked <= c.edges[asked.probe])
    asked.probe = -1
    return True


@helper
def _lived_through(c: Arrays, watched: float) -> tuple[int, float]:
    """The bins that a wait has outlasted, and its share of the next."""
    known, further = bins_passed(c.edges, watched), 0.0
    if c.head[0].timed and 0 < known < len(c.edges):
        further = (watched - c.edges[known - 1]) / (c.edges[known] - c.edges[known - 1])
    return known, further


@helper
def release(c: Arrays, slot: int, cut: float, excused: Array, frozen: bool) -> None:
    """Count and free the late questions that have an answer, or all unless `cut` is NaN.

    A wait that runs into an excused period counts as watched only until that began.
    """
    head, key, taught = c.head[0], c.slots[slot], False
    question, kept = widened(key.late), 0
    while question:
        asked = c.questions[question]
        later, wait = widened(asked.next), asked.answered - asked.asked
        if wait == math.inf and math.isnan(cut):
            kept = question
            break  # One symbol answers all that are older.
        if not frozen:
            watched = math.inf if wait < math.inf else cut - asked.asked
            ordinary = seconds_to_excused(excused, asked.asked + head.origin)
            if wait > ordinary:
                asked.answered, watched = math.inf, min(watched, ordinary)
            taught |= _try(c, question, watched)
            known, further = _lived_through(c, watched)
            count(c, question, known, further)
        free(c, question)
        key.lates -= 1
        head.late -= 1
        question = later
    key.late = kept
    head.stretches = min(head.stretches + taught, LEAST_STRETCHES)


@helper
def sweep(c: Arrays, time: float, excused: Array) -> None:
    """Count how far one more late question has got.

    That includes a part of a bin, or only the waits that end there would be heard of for a while.
    """
    head = c.head[0]
    head.swept = head.swept + 1 if head.swept + 1 < head.questions else 0
    asked = c.questions[head.swept]
    if head.swept and asked.late_in != BLANK:
        at = time if head.timed else c.slots[asked.late_in].last
        watched = min(at - asked.asked, seconds_to_excused(excused, asked.asked + head.origin))
        _try(c, head.swept, watched)
        known, further = _lived_through(c, watched)
        count(c, head.swept, known, math.floor(further * BIN_STEPS) / BIN_STEPS)
