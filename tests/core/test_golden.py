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
            if name not in ("alert_id", "alert_ids"):
                yield from leaves(item, (*path, name))
    else:
        yield path, value


@pytest.mark.parametrize("name", golden.CASES)
def test_predictions_and_alerts_are_those_of_the_golden_run(stored, name):
    said = golden.run(*golden.CASES[name], size=300)
    found, wanted = dict(leaves(said)), dict(leaves(stored[name]))
    assert [*found] == [*wanted]
    times = [path for path in found if path[-1] == "time"]
    assert [found[at] for at in times] == pytest.approx([wanted[at] for at in times], abs=1e-4)
    assert found == pytest.approx(wanted, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("name", golden.SHIPPED)
def test_a_shipped_config_gives_the_same_one_by_one(name):
    case = golden.CASES[name]
    assert golden.run(*case, size=1, every=1) == golden.run(*case, size=300, every=1)


@pytest.mark.parametrize("name", [name for name in golden.CASES if "control" not in name])
def test_events_really_go_in_batches(name):
    """Some cases are cut often, by full alphabets, evictions and the clock's faults."""
    settings, events = golden.CASES[name]
    pipeline, batch, done, batches = Learner(settings)._pipeline, Batch.of(events), 0, 0
    while done < len(events):
        done += pipeline.learn(batch, done, golden.Outcome(predictions=[])).count
        batches += 1
    assert len(events) / batches > (1.5 if settings.max_keys < 100 else 4)
