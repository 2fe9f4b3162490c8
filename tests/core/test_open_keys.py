"""`Learner.keys`: each open key's history, against a plain account of it, and the three orders."""

import random

import msgspec
import pytest

from streamphi import Event, Learner
from streamphi.core.pipeline import Pipeline

LOST = {"name": "lost", "symbols": ["lost"], "within": "end"}
DAY = 86_400


def orders(**settings):
    """It has seen 200 orders, a step every 10 s. Those that were held were lost."""
    learner = Learner(time="event", end_symbols=["shipped", "lost"], targets=[LOST], **settings)
    for order in range(200):
        steps = ["placed", "paid", "shipped"] if order % 4 else ["placed", "held", "lost"]
        for step in steps:
            learner.learn_one(step, key=order, time=1e9 + 10 * learner.seq)
    return learner


def add(learner, **cases):
    for key, steps in cases.items():
        for step in steps.split():
            learner.learn_one(step, key=key, time=learner.clock.now + 10)


@pytest.mark.parametrize("batch", [1, 97])
def test_histories_match_a_plain_account(batch):
    rng, learner, account = random.Random(0), Learner(end_symbols=["z"], max_keys=25), {}
    for start in range(0, 2910, batch):
        events = [
            Event(rng.choice("abc" * 12 + "z"), key=rng.choice([None, *map(str, range(27))]))
            for _ in range(batch)
        ]
        for at, event in enumerate(events, start):
            event.arrival = 1e9 + at
        for event, bits in zip(events, learner.learn(events).surprise_bits, strict=True):
            if event.key is not None:
                earlier = account.pop(event.key, [])
                if len(account) == 25:
                    del account[next(iter(account))]
                if event.symbol != "z":
                    account[event.key] = [*earlier, (event.symbol, event.arrival, bits)]
    listed = learner.keys()
    assert {each.key for each in listed} == set(account)
    assert max(each.events for each in listed) > 16
    for each in listed:
        symbols, times, bits = zip(*account[each.key], strict=True)
        assert (each.symbols, each.events) == (list(symbols[-16:]), len(symbols))
        assert (each.first_time, each.last_time) == (times[0], times[-1])
        assert each.surprise_bits == pytest.approx(sum(bits))
        assert each.prediction == learner.predict(each.key)
    assert Learner.restore(learner.snapshot()).keys() == listed


def test_the_worst_come_first_by_each_order():
    learner = orders()
    add(learner, stuck="placed paid", odd="placed zebra", risky="placed held", new="placed")
    before = learner.snapshot()
    by_target = learner.keys(by="lost")
    assert (by_target[0].key, by_target[-1].key) == ("risky", "stuck")
    assert [each.score for each in by_target] == [e.prediction.targets["lost"] for e in by_target]
    assert [each.key for each in learner.keys(by="surprise", limit=1)] == ["odd"]
    early, late = (learner.keys("overdue", now=learner.clock.now + s)[0] for s in (0, 3600))
    assert early.key == "stuck"
    assert late.score == late.overdue > max(early.score, 1)
    assert learner.snapshot() == before


def test_a_long_healthy_key_is_not_the_most_surprising():
    learner, rng = Learner(), random.Random(0)
    learner.learn_many(rng.choices("ab", k=600), keys=["long", "other"] * 300)
    learner.learn_many("ab!", keys=["odd"] * 3)
    assert learner.keys()[0].key == "odd"


def test_a_key_whose_time_is_in_doubt_is_ranked_by_its_latest_event():
    learner = orders()
    add(learner, late="placed", other="placed")
    learner.learn_one("held", key="late", time=learner.clock.now + DAY)
    assert [each.key for each in learner.keys("lost", 1)] == ["late"]
    assert [each.key for each in learner.keys("overdue", 1)] == ["other"]


def test_what_is_unknown_is_null_and_last():
    learner = Learner(targets=[{"name": "soon", "symbols": ["z"], "within": "1h"}])
    assert learner.keys() == []
    learner.learn_many("xy", keys=["b", "a"])
    for by in ("soon", "overdue"):
        listed = msgspec.json.decode(msgspec.json.encode(learner.keys(by)))
        assert [(e["key"], e["score"], e["last_time"]) for e in listed] == [
            ("b", None, None),
            ("a", None, None),
        ]


def test_a_wrong_order_or_limit_is_refused():
    with pytest.raises(ValueError, match="'Lost': by should be one of lost, surprise, overdue"):
        Learner(end_symbols=["lost"], targets=[LOST]).keys(by="Lost")
    with pytest.raises(ValueError, match="at least 1"):
        Learner().keys(limit=0)


def test_a_resting_key_keeps_its_history_and_hands_on_none():
    learner = Learner(max_keys=2)
    learner.learn([Event("x", key=key, arrival=1e9) for key in ("gone", "back")])
    learner.advance(1e9 + 40 * DAY)
    learner.learn([Event("y", key=key, arrival=1e9 + 40 * DAY) for key in ("back", "new")])
    assert {each.key: each.symbols for each in learner.keys("surprise")} == {
        "back": ["x", "y"],
        "new": ["y"],
    }


def test_shrinking_keeps_the_histories_of_the_keys_that_stay():
    learner, keys = Learner(), [f"{n:01000}" for n in range(1000)]
    learner.learn_many("ab" * 500, keys=keys)
    learner.shrink()
    learner.learn_many("cc", keys=["new", keys[-1]])
    expected = {key: ["ab"[n % 2]] for n, key in enumerate(keys) if n >= 500}
    expected |= {"new": ["c"], keys[-1]: ["b", "c"]}
    assert {each.key: each.symbols for each in learner.keys("surprise")} == expected


def test_a_key_from_an_older_snapshot_has_an_unknown_past():
    learner = orders()
    add(learner, old="placed paid")
    snapshot = learner.snapshot()
    del snapshot["key_histories"]
    learner = Learner.restore(snapshot)
    add(learner, new="placed")
    new, old = learner.keys()
    assert (old.symbols, old.events, old.first_time, old.score) == (["paid"], None, None, None)
    assert new.events == 1
    add(learner, old="shipped placed")
    assert [each.events for each in learner.keys("surprise")] == [1, 1]


def test_symbols_keep_their_names_when_codes_move():
    learner = Learner(max_symbols=12)
    learner.learn_many([f"dead{n}" for n in range(10)])
    learner.learn_many("pq", keys="kk")
    for n in range(40):
        learner.learn_many([*"pq" * 20, f"new{n}"])
    assert learner.totals().overflowed
    assert learner.keys()[0].symbols == ["p", "q"]


def test_control_mode_lists_its_keys():
    learner = Learner(mode="control", actions=["go"])
    learner.learn_one("wall", key="robot", action="go", reward=1)
    assert [(each.key, each.events, each.symbols) for each in learner.keys("surprise")] == [
        ("robot", 1, ["1"])
    ]


def test_only_the_listed_keys_are_forecast(monkeypatch):
    learner, asked, predict = Learner(), [], Pipeline.predict
    learner.learn_many("a" * 10_000, keys=range(10_000))
    monkeypatch.setattr(Pipeline, "predict", lambda *args: asked.append(1) or predict(*args))
    assert len(learner.keys(limit=5)) == len(asked) == 5
