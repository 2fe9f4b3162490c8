"""Precursors: the kernel against a naive count, and what comes first. Simulated data."""

import math
import random
from collections import defaultdict

import pytest

from streamphi import Event, Learner, ModelSettings
from streamphi.core.kit.tables import KEY, SYMBOL
from streamphi.core.options import seconds
from streamphi.core.targets.precursors import Saved, Tally
from streamphi.core.targets.precursors_kernel import MOST_OPEN
from tests.core.rows import rows_of

START = 1.7e9
FAULT = {"name": "fault", "symbols": ["fault"], "within": "10m"}


def naive_counts(histories, target):
    """Each history is one key's (code, time, whether it is the target, whether it ends)."""
    counts = defaultdict(lambda: [0, 0, 0.0])
    within, onset = target.within, seconds(target.onset)
    span = seconds(within) if target.timed else math.inf if within == "end" else within
    for events in histories:
        places, asked = [e[1] if target.timed else n for n, e in enumerate(events)], {}
        hits = [n for n, event in enumerate(events) if event[2]]
        for n, (code, time, _, ends) in enumerate(events):
            last_hit = max((at for at in hits if at <= n), default=-1)
            if ends or (last_hit >= 0 and time - events[last_hit][1] < onset):
                continue
            if code in asked and asked[code] >= last_hit:
                waited = places[n] - places[asked[code]]
                if waited < span or (target.timed and waited == span):
                    continue
            asked[code] = n
            counts[code][0] += 1
            wait = min((places[at] - places[n] for at in hits if at > n), default=None)
            if wait is not None and wait <= span:
                counts[code][1] += 1
                counts[code][2] += wait
    return {code: tuple(row) for code, row in counts.items()}


def as_steps(events):
    """From (slot, code, time, ends). Code 1 is the fault."""
    slots, codes, times, ends = zip(*events, strict=True)
    symbols = ["fault" if code == 1 else "other" for code in codes]
    return rows_of(symbols=symbols, slot=slots, symbol=codes, time=times, ends=ends)


def tally_of(saved=None, **changes):
    settings = ModelSettings(targets=[FAULT | changes])
    tally = Tally(settings.targets[0], settings, saved or Saved())
    tally.resize(KEY, 64)
    tally.resize(SYMBOL, 2048)
    return tally, settings.targets[0]


@pytest.mark.parametrize("onset", ["0s", "20s"])
@pytest.mark.parametrize("within", ["30s", 1, 4, "end"])
def test_the_kernel_counts_as_a_naive_scan_does_in_any_batches(within, onset):
    rng, events, histories, current = random.Random(1), [], [], {}
    for n in range(1500):
        slot, code, ends = rng.choice([0, 2, 40]), rng.randint(1, 12), rng.random() < 0.02
        events.append((slot, code, n // 2 * 2, ends))
        if slot not in current:
            histories.append(current.setdefault(slot, []))
        (current.pop(slot) if ends else current[slot]).append((code, n // 2 * 2, code == 1, ends))
    (whole, target), (parts, _) = (tally_of(within=within, onset=onset) for _ in range(2))
    whole.take(as_steps(events))
    for at in range(0, len(events), 30):
        parts.take(as_steps(events[at : at + 30]))
        parts, _ = tally_of(Saved({parts.question: parts.saved()}), within=within, onset=onset)
    counted = {code: row for code, row in enumerate(whole.tables.counts.tolist()) if row[0]}
    assert counted == naive_counts(histories, target)
    assert (parts.tables.counts == whole.tables.counts).all()


def test_a_key_holds_a_bounded_number_of_questions():
    tally, _ = tally_of(within="end")
    tally.take(as_steps([(0, code, 0, False) for code in range(2, 2000)]))
    assert (
        tally.tables.counts["asked"].sum() == MOST_OPEN and len(tally.tables.open) <= 2 * MOST_OPEN
    )


@pytest.mark.parametrize(("column", "value"), [("slot", 64), ("slot", -1), ("symbol", 2048)])
def test_a_question_outside_the_tables_is_refused_on_restore(column, value):
    tally, _ = tally_of()
    tally.take(as_steps([(0, 2, 0, False)]))
    tally.tables.open[column][1] = value
    with pytest.raises(ValueError, match="don't fit"):
        tally_of(Saved({tally.question: tally.saved()}))


def plant(minutes=3000):
    """A fault comes 5 minutes after "cause", and brings its own alarms. "hum" is merely common."""
    rng, timed = random.Random(2), []
    for minute in range(minutes):
        timed.append((60 * minute, rng.choice(["hum", f"alarm {rng.randrange(30)}"])))
        if minute % 100 == 50:
            at = 60 * minute + rng.randrange(1800)
            timed += [(at, "cause"), (at + 300, "fault"), (at + 310, "echo"), (at + 320, "fault")]
            timed += [(at + 290, "once")] * 20 * (minute == 550)
    return [Event(symbol, arrival=START + at) for at, symbol in sorted(timed)]


def precursors(learner):
    return learner.target_scores()[0].precursors


def test_the_cause_comes_first_and_an_aftermath_is_no_precursor():
    plain, learner = Learner(targets=[FAULT]), Learner(targets=[FAULT | {"onset": "15m"}])
    plain.learn(plant()), learner.learn(plant())
    assert "echo" in [each.symbol for each in precursors(plain)]
    (cause,) = precursors(learner)
    assert (cause.symbol, cause.count, cause.followed, cause.share) == ("cause", 30, 30, 1)
    assert (cause.lead, cause.lead_unit) == (300, "seconds") and 0.05 < cause.base_rate < 0.2


def test_what_comes_with_the_fault_ranks_below_what_gives_time_to_act():
    learner, events = Learner(targets=[FAULT | {"onset": "15m"}]), []
    for event in plant():
        events += [Event("bang", arrival=event.arrival)] * (event.symbol == "fault") + [event]
    learner.learn(events)
    assert [(each.symbol, each.lead) for each in precursors(learner)] == [
        ("cause", 300),
        ("bang", 0),
    ]


def test_precursors_outlast_a_restore_a_new_name_new_codes_and_freezing():
    learner = Learner(targets=[FAULT | {"onset": "15m"}], max_symbols=76)
    learner.learn([Event(f"early {n}", arrival=START) for n in range(40)] + plant(1500))
    before, codes = precursors(learner), dict(learner._model.alphabet.codes)
    renamed = ModelSettings(targets=[FAULT | {"onset": "15m", "name": "new"}], max_symbols=76)
    learner = Learner.restore(learner.snapshot(), renamed)
    learner.frozen = True
    learner.learn(plant()[len(plant(1500)) :])
    assert precursors(learner) == before
    learner.frozen = False
    learner.learn([Event(f"late {n}", arrival=START + 10**6) for n in range(3)])
    assert learner._model.alphabet.codes["cause"] != codes["cause"]
    assert [(each.symbol, each.count) for each in precursors(learner)] == [("cause", 15)]


@pytest.mark.parametrize(
    "target",
    [
        {"symbols": ["refund"], "within": 3},
        {"symbols": ["refund"], "within": "end"},
        {"pattern": "refunded", "within": 4},
    ],
    ids=["events", "end", "pattern"],
)
def test_every_kind_of_target_has_precursors(target):
    patterns = [{"name": "refunded", "steps": ["refund", "close"]}] * ("pattern" in target)
    learner = Learner(targets=[{"name": "t", **target}], patterns=patterns, end_symbols=["close"])
    for case in range(80):
        symbols = ["open", "late", "ship", "refund"] if case % 4 == 0 else ["open", "pay", "ship"]
        learner.learn_many([*symbols, "close"], keys=[case] * (len(symbols) + 1))
    first = precursors(learner)[0]
    assert (first.symbol, first.count, first.followed, first.lead_unit) == (
        "late",
        20,
        20,
        "events",
    )
    assert first.lead == 2 + ("pattern" in target)
