"""The lines that `watch` prints."""

import pytest
from msgspec.structs import replace

from streamphi.core.values import Alert
from streamphi.reports.alerts import alert_line, goes_with_new_normal
from streamphi.reports.forecasts import coming_next, due, headline, prediction_line
from streamphi.views.terminal import line
from tests.wire.test_outputs import PREDICTION


def test_waits_are_told_as_far_as_they_are_known():
    prediction = replace(
        PREDICTION,
        next_in=[0.25, 40.0, 600.0],
        end_in=[None] * 3,
        targets={"jam": 0.2, "stop": None},
        targets_in={"jam": [7200.0, None, None], "stop": [None] * 3},
    )
    told = "; next in 40 s (250 ms to 10 min); jam 20%, in 2 h or more; stop unknown"
    assert line(prediction_line(prediction)).plain.endswith(told)


@pytest.mark.parametrize(
    ("kind", "fields", "told"),
    [
        ("overdue", {"symbol": "tap", "silent_seconds": 9e4}, "Overdue: tap had not come for 25 h"),
        ("overdue", {"key": "order-9"}, "Overdue for order-9"),
        ("pattern", {"pattern": "flood", "key": "7"}, "Pattern matched for key 7: flood"),
        (
            "session",
            {"key": "s1", "signature": "0a", "message": "no pay"},
            "Abnormal session for s1: no pay (signature 0a)",
        ),
        (
            "unusual",
            {"symbol": "oven", "expected": {"bed": 0.95, "door": 0.05}},
            "Unusual event: oven where bed (95%) was expected",
        ),
        (
            "target",
            {"state": "cleared", "target": "jam", "probability": 0.03},
            "Warning cleared: the chance of jam is 3%",
        ),
    ],
)
def test_an_alert_names_what_it_is_about(kind, fields, told):
    alert = Alert(kind=kind, seq=1, **{"state": "raised"} | fields)
    assert line(alert_line(alert)).plain == told


def test_the_new_normal_does_not_read_as_a_mended_fault():
    notice = Alert(kind="session", state="cleared", seq=1, signature="0a", message="has\x1bcache")
    news = replace(notice, kind="new_normal", state="raised")
    told = [notice, news, Alert(kind="new_normal", state="cleared", seq=1)]
    lines = [line(alert_line(alert)).plain for alert in told if not goes_with_new_normal(alert)]
    assert lines == ["New normal: has\\x1bcache (signature 0a)"]


@pytest.mark.parametrize(
    ("advised", "words"), [("a0", "Advising a0."), ("a11", "a11 as a trial; a0 is the best")]
)
def test_a_trial_is_called_one_and_its_action_has_a_bar(advised, words):
    values = {f"a{n}": 102 - n for n in range(12)}
    prediction = replace(PREDICTION, action=advised, action_values=values, next_in=None)
    assert words in line(headline(prediction, None, 0.0)).plain
    bars = [*coming_next(prediction)][1].content
    lit = [line(bar).plain for bar in bars if "first" in bar.tone]
    assert lit == [f"{advised}{values[advised]}"]


@pytest.mark.parametrize(
    ("now", "words"), [(100, "due in 15 min"), (1000, "due now"), (1030, "due 30 s ago")]
)
def test_a_wait_counts_down_from_the_last_event(now, words):
    assert due(replace(PREDICTION, next_in=[10, 1000, None]), 0.0, now) == words
