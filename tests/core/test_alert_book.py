"""Every alert has an id, and every raise but a pattern's is ended by exactly one clearing."""

from collections import Counter

import pytest

from streamphi import Event, Learner, ModelSettings
from streamphi.core.alerts.book import MOST_TOGETHER, Book
from streamphi.core.values import Alert
from tests.core import golden


def standing_after(alerts):
    standing = {}
    for alert in alerts:
        if alert.state == "raised" and alert.kind != "pattern":
            standing[alert.alert_id] = alert
        for each in alert.alert_ids or ():
            assert standing.pop(each).kind == alert.kind
    return standing


@pytest.mark.parametrize("name", golden.SHIPPED)
def test_what_stands_is_what_was_raised_and_not_cleared(name):
    settings, events = golden.CASES[name]
    learner, alerts = Learner(settings), []
    for start in range(0, len(events), 450):
        alerts += learner.learn(events[start : start + 450]).alerts + learner.shrink()
        learner = Learner.restore(learner.snapshot())
        assert standing_after(alerts) == {alert.alert_id: alert for alert in learner.raised()}
    ids = Counter(alert.alert_id for alert in alerts if alert.state == "raised")
    assert set(ids.values()) <= {1}
    assert standing_after(alerts + learner.clear_all()) == {} and learner.raised() == []


def test_two_bad_sessions_both_stand():
    learner = Learner(end_symbols=["end"], alerts=["session"])
    for key in range(300):
        learner.learn_many(["login", "pay", "end"], keys=[key] * 3)
    alerts = learner.learn([Event(y, key=key) for key in "ab" for y in ("login", "end")]).alerts
    assert [alert.key for alert in alerts] == ["a", "b"] and learner.raised() == alerts


SOON = {"name": "soon", "symbols": ["b"], "within": 1, "threshold": 0.5}


@pytest.mark.parametrize(
    "change",
    [
        {"targets": []},
        {"targets": [SOON | {"within": 2}]},
        {"targets": [SOON | {"name": "other"}]},
        {"targets": [SOON | {"symbols": ["c"]}]},
        {"targets": [SOON | {"threshold": None}]},
        {"alerts": []},
        {"max_keys": 1},
        {"targets": [], "mode": "control", "actions": ["go"]},
    ],
    ids=str,
)
def test_new_settings_clear_the_alerts_that_nothing_would_clear(change):
    learner = Learner(targets=[SOON], alerts=["target"])
    learner.learn_many([*"abc" * 60, "a", "b"], keys=["x"] * 181 + ["y"])
    (raised,) = learner.raised()
    settings = ModelSettings(**{"targets": [SOON], "alerts": ["target"]} | change)
    learner = Learner.restore(learner.snapshot(), settings, accept_loss=True)
    learner = Learner.restore(learner.snapshot())  # A clearing waits until it is taken.
    assert learner.raised() == [] and learner.next_due < 1
    assert [alert.alert_ids for alert in learner.cleared()] == [[raised.alert_id]]


def test_an_incident_with_very_many_alerts_is_told_in_parts():
    book = Book({})
    for seq in range(MOST_TOGETHER + 5):
        book.add(Alert(kind="unusual", state="raised", seq=seq))
    book.settle(0.0)
    assert len(standing_after(book.drain())) == len(book.raised()) == 5


def test_the_memory_of_keys_that_have_ended_is_given_back():
    target = {"name": "t", "symbols": ["b"], "within": "1h", "threshold": 0.5}
    learner = Learner(time="event", end_symbols=["end"], targets=[target])
    learner.learn_many([*"ab", "end"] * 100, keys=[n // 3 for n in range(300)], times=range(300))
    before, keys = learner._pipeline.sizes()[0], [f"k{n}" for n in range(3000)]
    learner.learn_many("a" * 3000, keys=keys, times=[300] * 3000)
    assert learner._pipeline.sizes()[0] > 100 * before
    learner.learn_many(["end"] * 2999, keys=keys[1:], times=[301] * 2999)
    assert learner._pipeline.sizes()[0] < before + 60_000
    assert [(each.key, each.symbols) for each in learner.keys("surprise")] == [("k0", ["a"])]


def test_closing_up_keys_changes_no_prediction_of_the_next_symbol(monkeypatch):
    def learnt():
        learner = Learner(end_symbols=["end"], top=0)
        for symbols, keys in (("ab" * 400, range(800)), (["end"] * 790, range(5, 795))):
            learner.learn_many(symbols, keys=keys)
        bits = learner.learn_many("bacb" * 5, keys=[*range(5), *range(795, 800)] * 2).tolist()
        return bits, learner.totals().surprise_bits, learner._pipeline.keys.length

    *closed_up, length = learnt()
    monkeypatch.setattr("streamphi.core.pipeline.is_sparse", lambda *_: False)
    assert length <= 128 and learnt() == (*closed_up, 1024)
