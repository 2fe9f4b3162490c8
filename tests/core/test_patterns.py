"""Patterns, against a scan that tries every way to match. Simulated data."""

import random
import tracemalloc
from itertools import combinations

import pytest

from streamphi import Event, Learner, ModelSettings
from streamphi.core.options import seconds
from streamphi.core.patterns.stage import Matcher, Saved
from tests.core.rows import rows_of

START = 1.7e9
FLOOD = {"name": "flood", "steps": ["*"], "times": 11, "within": "10m"}
PAIR = {"name": "pair", "steps": ["a", "b"], "within": "1m"}


def fits(pattern, events, places, whole):
    """Whether these of a key's (symbol, time) events are the first steps, and can still fit."""
    steps, first, last = pattern.steps * pattern.times, places[0], len(events) - 1
    for choice, at in zip(steps, places, strict=False):
        symbol = events[at][0]
        if symbol not in choice and ("*" not in choice or symbol in pattern.unless):
            return False
    if any(symbol in pattern.unless for symbol, _ in events[first + 1 :]):
        return False
    if (whole and places[-1] != last) or (pattern.strict and last - first >= len(places)):
        return False
    if isinstance(pattern.within, str) and len(steps) > 1:
        began, now = events[first][1], events[last][1]
        return None not in (began, now) and now - began <= seconds(pattern.within)
    counted = isinstance(pattern.within, int)
    return not counted or last - first + len(steps) - len(places) <= pattern.within


def most_steps(pattern, events):
    length = len(pattern.steps) * pattern.times
    return max(
        (
            count
            for count in range(1, length + 1)
            for places in combinations(range(len(events)), count)
            if fits(pattern, events, places, count == length)
        ),
        default=0,
    )


def random_patterns(rng):
    patterns = []
    while len(patterns) < 3:
        pattern = {
            "name": f"p{len(patterns)}",
            "steps": rng.choices(["a", "b", "c", "*", ["a", "b"]], k=rng.randint(1, 2)),
            "times": rng.randint(1, 2),
            "within": rng.choice([None, 2, 4, "2s", "5s"]),
            "unless": rng.choice([[], [], ["d"], ["a"]]),
            "strict": rng.random() < 0.3,
        }
        try:
            ModelSettings(patterns=[pattern])
        except ValueError:
            continue
        patterns.append(pattern)
    return patterns


@pytest.mark.parametrize("seed", range(60))
def test_matches_and_progress_equal_a_naive_scans(seed):
    rng = random.Random(seed)
    settings = ModelSettings(patterns=random_patterns(rng), alerts=[])
    matchers, since = [Matcher(pattern, Saved()) for pattern in settings.patterns], {}
    for n in range(60):
        key, time = rng.choice("xy"), None if rng.random() < 0.1 else START + n // 2
        symbol, ends = rng.choice("aabbcd"), n % 20 == 19
        rows = rows_of(symbols=[symbol], keys=[key], time=[time], ends=[ends])
        for matcher, pattern in zip(matchers, settings.patterns, strict=True):
            events = since.setdefault((key, pattern.name), [])
            events.append((symbol, time))
            most = most_steps(pattern, events)
            matched = most == len(pattern.steps) * pattern.times
            assert matcher.marks(rows) == [1 if matched else 2 * most]
            if matched or ends:
                events.clear()


def matches(learner, events):
    return [(a.pattern, a.seq) for a in learner.learn(events).alerts if a.kind == "pattern"]


def test_a_match_begins_at_the_latest_start_and_drops_the_others():
    learner = Learner(patterns=[PAIR])
    timed = [("a", 0), ("a", 50), ("b", 100), ("b", 101), ("a", 102), ("b", 163)]
    events = [Event(y, key="k", id=t, arrival=START + t) for y, t in timed]
    (alert,) = learner.learn(events).alerts
    assert (alert.kind, alert.state, alert.pattern) == ("pattern", "raised", "pair")
    assert (alert.seq, alert.key, alert.id, alert.time) == (3, "k", 100, START + 100)
    assert learner.raised() == []


def test_a_backlog_is_no_flood_unless_its_own_times_say_so():
    learner = Learner(patterns=[FLOOD])
    assert matches(learner, [Event("x", arrival=START)] + [Event("x")] * 50) == []
    live = [Event("x", arrival=START + 3600 + n) for n in range(11)]
    assert matches(learner, live) == [("flood", 62)]
    for gap, found in ((61, []), (60, [("flood", 11), ("flood", 22)])):
        backlog = [Event("x", time=START + gap * n) for n in range(30)]
        assert matches(Learner(patterns=[FLOOD], time="event"), backlog) == found


def test_a_stray_time_neither_makes_a_match_nor_spoils_one():
    calm = [Event("x", time=START + n) for n in range(10)]
    stray = Event("x", time=START + 86_400)
    a, b = Event("a", time=START + 10), Event("b", time=START + 20)
    assert matches(Learner(patterns=[PAIR], time="event"), [*calm, a, stray, b]) == [("pair", 13)]
    later = [Event("x", time=START + n) for n in range(10, 200)] + [Event("b", time=START + 200)]
    stray.symbol = "a"
    assert matches(Learner(patterns=[PAIR], time="event"), [*calm, stray, *later]) == []


@pytest.mark.parametrize("seed", range(5))
def test_batches_snapshots_and_freezing_change_no_match(seed):
    rng, time, events = random.Random(seed), START, []
    for _ in range(200):
        time += rng.choice([0, 1, 1, 2]) if rng.random() < 0.97 else 500
        events.append(Event(rng.choice("aabbcdz"), key=rng.choice("kl"), time=time))
    settings = ModelSettings(patterns=random_patterns(rng), time="event", end_symbols=["z"])
    expected, learner, found = matches(Learner(settings), events), Learner(settings), []
    for n, event in enumerate(events):
        found += matches(learner, [event])
        learner.frozen = n > 100
        if n % 7 == 0:
            learner = Learner.restore(learner.snapshot())
    assert found == expected != []


def test_a_partial_match_outlives_a_new_name_but_no_new_definition():
    learner = Learner(patterns=[FLOOD, PAIR], time="event")
    learner.learn([Event("x", time=START + n) for n in range(8)] + [Event("a", time=START + 50)])
    for change, found in (({"name": "new"}, [("new", 10)]), ({"within": "2m"}, [])):
        settings = ModelSettings(patterns=[PAIR | change], time="event")
        restored = Learner.restore(learner.snapshot(), settings)
        assert matches(restored, [Event("b", time=START + 51)]) == found


def test_partial_matches_are_bounded_and_counted():
    matcher, keys = Matcher(ModelSettings(patterns=[FLOOD]).patterns[0], Saved()), [*range(500)]
    tracemalloc.start()
    for n in range(30):
        matcher.marks(rows_of(symbols=["x"] * 500, keys=keys, time=[START + 500 * n] * 500))
    traced, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert matcher.memory_bytes == pytest.approx(traced, rel=0.4) and traced < 500 * 1000
    for key in keys:
        matcher.drop(key)
    assert matcher.memory_bytes == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"patterns": [FLOOD | {"times": 10**12}]}, "1,000 at most"),
        ({"patterns": [FLOOD | {"within": 9}]}, "need within = 10"),
        ({"patterns": [PAIR | {"unless": "b"}]}, "also in unless"),
        ({"patterns": [PAIR | {"unless": "*"}]}, "strict = true"),
        ({"patterns": [PAIR], "mode": "control", "actions": ["go"]}, "patterns need mode"),
        (
            {"targets": [{"name": "t", "pattern": "pair", "within": 1}]},
            "no pattern is called 'pair'",
        ),
    ],
)
def test_a_pattern_that_cannot_work_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        ModelSettings(**settings)
