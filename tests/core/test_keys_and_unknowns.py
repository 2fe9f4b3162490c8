"""Slow cases stay whole, and what isn't known is said to be unknown. All data is simulated."""

import json
import random

from streamphi import Event, Learner
from streamphi.daemon.stream_metrics import StreamMetrics
from streamphi.reports.forecasts import prediction_line
from streamphi.settings import Settings
from streamphi.stream.stream import Stream
from streamphi.views.terminal import line
from streamphi.wire.homeassistant import HomeAssistant
from streamphi.wire.topics import Topics
from tests.cli.replaying import report, written

START, DAY = 1.7e9, 86_400
SOON = {"name": "soon", "symbols": ["fault"], "within": "10m", "threshold": 0.4}


def test_a_timed_target_is_unknown_and_silent_until_it_has_evidence():
    learner = Learner(targets=[SOON])
    assert learner.predict().targets == {"soon": None}
    alerts = learner.learn([Event("run", arrival=START + n) for n in range(300)]).alerts
    prediction = learner.predict()
    assert (prediction.warming_up, prediction.targets, alerts) == (False, {"soon": None}, [])
    learner.advance(START + 1000)  # Settles 300 questions, but all about the same ten minutes.
    assert learner.predict().targets == {"soon": None}
    assert learner.target_scores()[0].questions == 0
    learner.advance(START + 5000)
    assert 0 < learner.predict().targets["soon"] < 0.05


def test_an_unknown_target_is_shown_as_unknown():
    learner = Learner(targets=[SOON])
    learner.learn_one("run", time=START)
    assert "soon unknown" in line(prediction_line(learner.predict())).plain
    home = HomeAssistant(Topics("streamphi"), "id", "homeassistant")
    [(_, state)] = home.update("a", Stream("a", learner).summary())
    assert json.loads(state)["target_soon"] is None
    assert target_metric(learner) == []


def test_a_prediction_says_whether_its_key_is_known():
    learner = Learner(end_symbols=["done"])
    learner.learn_many(["new", "new", "done"], keys=["open", "ended", "ended"])
    known = [learner.predict(key).key_known for key in ("open", "ended", "other", None)]
    assert known == [True, False, False, None]


def target_metric(learner):
    summaries = {"a": Stream("a", learner).summary()}
    families = filter(None, StreamMetrics().families(summaries, None, Settings()))
    return [s.value for f in families for s in f.samples if s.name.endswith("target_probability")]


def test_the_metric_is_the_highest_probability_among_the_open_keys():
    learner = Learner(targets=[SOON | {"within": 1}], end_symbols=["fault", "done"])
    for case in range(200):
        learner.learn_many(["warn", "fault"] if case % 2 else ["run", "done"], keys=[case] * 2)
    learner.learn_many(["warn"] + ["run"] * 199, keys=range(200))
    assert learner.predict(199).targets["soon"] < 0.1
    assert target_metric(learner)[0] > 0.9
    learner.learn_one("fault", key=0)
    assert target_metric(learner)[0] < 0.1


def slow_cases():
    """In time order. How a case ends depends on how it began, up to three months before."""
    rng, rows = random.Random(0), []
    for case in range(400):
        now, kind = START + case * DAY, rng.choice("ab")
        for symbol in (f"open_{kind}", "wait", f"close_{kind}"):
            rows.append((now := now + rng.randrange(45 * DAY), symbol, case))
    return sorted(rows)


def test_times_neither_split_slow_cases_nor_hurt_interleaved_ones():
    times, symbols, keys = zip(*slow_cases(), strict=True)
    without = Learner().learn_many(symbols, keys=keys).mean()
    for time in ("none", "event"):
        learner = Learner(time=time, timezone="UTC")
        assert learner.learn_many(symbols, keys=keys, times=times).mean() < 1.03 * without
        assert learner.totals().keys_expired == 0


def test_by_default_an_idle_key_is_no_longer_watched_and_is_the_first_to_make_room():
    target = SOON | {"within": 1}
    learner = Learner(targets=[target], max_keys=2, warm_up=0)
    learner.learn([Event(y, key="idle", arrival=START) for y in ["fault", "warn"] * 50])
    assert [alert.key for alert in learner.raised()] == ["idle"]
    learner.advance(START + 31 * DAY)
    learner = Learner.restore(learner.snapshot())
    assert [alert for alert in learner.raised() if alert.kind == "target"] == []
    assert (learner.predict("idle").key_known, learner.predict("idle").next) == (True, "fault")
    learner.learn([Event("run", key=key, arrival=START + 32 * DAY) for key in "ab"])
    totals = learner.totals()
    assert (totals.keys, totals.keys_expired, totals.keys_evicted) == (2, 1, 0)


def test_replay_warns_when_a_timeout_that_was_set_splits_cases(tmp_path):
    rows = "".join(f"{time:.0f},{symbol},{case}\n" for time, symbol, case in slow_cases())
    file = written(tmp_path, f"time,symbol,case\n{rows}")

    def warned(*settings):
        warnings = report(file, "--key", "case", "--time", "time", *settings)["warnings"]
        return any("key_timeout" in warning for warning in warnings)

    assert warned("--set", "key_timeout=30d")
    assert not warned("--set", "key_timeout=50d") and not warned()
