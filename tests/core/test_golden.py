"""Learners say what the golden runs say, however their events are batched."""

import pytest

from streamphi import Learner
from streamphi.core.rows.batch import Batch
from tests.core import golden


@pytest.fixture(scope="module")
def stored():
    return golden.stored()


def leaves(value, path=()):
    if isinstance(value, dict | list | tuple):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            if name not in ("alert_id", "alert_ids", "came_true"):
                yield from leaves(item, (*path, name))
    else:
        yield path, value


@pytest.mark.parametrize("name", golden.CASES)
def test_predictions_and_alerts_are_those_of_the_golden_run(stored, name):
    said = golden.run(*golden.CASES[name], size=300)
    found, wanted = dict(leaves(said)), dict(leaves(stored[name]))
    assert [*found] == [*wanted]
    for path, value in wanted.items():
        if isinstance(value, float):
            value = pytest.approx(value, rel=0 if path[-1] == "time" else 1e-4, abs=1e-5)
        assert found[path] == value, path


@pytest.mark.parametrize("name", golden.SHIPPED)
def test_a_shipped_config_gives_the_same_one_by_one(name):
    case = golden.CASES[name]
    assert golden.run(*case, size=1, every=1) == golden.run(*case, size=300, every=1)


@pytest.mark.parametrize("name", [name for name in golden.CASES if "control" not in name])
def test_events_really_go_in_batches(name):
    """Some are cut often: by full alphabets, evictions, and rounds over the keys that wait."""
    settings, events = golden.CASES[name]
    learner, rest, done, batches = Learner(settings), events[1200:], 0, 0
    learner.learn(events[:1200])
    while done < len(rest):
        done += learner._pipeline.learn(Batch.of(rest), done, golden.Outcome(predictions=[])).count
        batches += 1
    assert len(rest) / batches > (1.5 if settings.max_keys < 100 else 3)
