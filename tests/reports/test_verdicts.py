"""A report's short answers say no more, and no less, than its figures."""

import pytest
from msgspec.structs import replace

from streamphi import Learner
from streamphi.reports.forecasts import headline
from streamphi.reports.keys import which_keys
from streamphi.reports.layout import plain, span
from streamphi.reports.questions import questions
from streamphi.reports.replay import printed_report
from streamphi.reports.tallies import AlertTally
from streamphi.reports.targets import target_panel
from streamphi.stream.stream import Stream
from tests.cli.replaying import invoke, written

TARGET = {"name": "soon", "symbols": ["b"], "within": "end"}


@pytest.fixture
def replayed(tmp_path, monkeypatch):
    """A replay's result and its settings."""
    got = []
    monkeypatch.setattr("streamphi.cli.replaying._print_report", lambda *given: got.extend(given))
    target = 'targets=[{name="soon", symbols=["b"], within=1, threshold=0.9}]'
    invoke("replay", written(tmp_path, "symbol\n" + "a\nb\nc\n" * 300), "--set", target)
    return got[1], got[3].learner.settings


def test_a_good_map_behind_poor_predictions_is_not_called_no_pattern(replayed):
    result, settings = replayed
    said = plain(span(printed_report(replace(result, skill=-0.02), settings, AlertTally())))
    assert "There is a pattern, but" in said and "No pattern found" not in said


def test_a_few_true_warnings_are_not_called_foresight(replayed):
    result, settings = replayed
    assert "It can be foreseen" in plain(span(questions(result, settings)))
    result.targets = [replace(result.targets[0], episodes=3387, episodes_warned=21)]
    assert "It was seldom foreseen" in plain(span(questions(result, settings)))


def test_the_rate_among_quick_keys_is_not_given_as_the_usual_one(replayed):
    result, settings = replayed
    given, (score,) = (settings.targets[0], result.prediction), result.targets
    assert "Usually" in plain(target_panel(*given, score))
    assert "Usually" not in plain(target_panel(*given, replace(score, open_questions=10**6)))


def test_keys_without_evidence_are_not_called_the_worst():
    stream = Stream("a", Learner(targets=[TARGET], end_symbols=["b"]))
    stream.learner.learn_one("a", key="k")
    assert which_keys(stream.keys("soon", 5, None)).endswith("no evidence yet")


def test_a_wait_that_is_over_is_in_the_past(replayed):
    prediction = replace(replayed[0].prediction, next_in=[1.0, 10.0, 20.0])
    assert "is due in 5 s" in plain(headline(prediction, 0.0, 5.0))
    assert "was due 5 s ago" in plain(headline(prediction, 0.0, 15.0))
