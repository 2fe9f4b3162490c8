import re
import shutil
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamphi.daemon.metrics import Metrics
from tests.e2e.servers import ROOT

NAME = 'a "b"\\'
TARGETS = [{"name": "b soon", "symbols": ["b"], "within": 2, "threshold": 0.9}]
PATTERNS = [{"name": "ab", "steps": ["a", "b"]}]


def metrics_of(rig):
    return Metrics(rig.config, rig.status, rig.registry)


async def scrape(metrics):
    """Each series' value, by its name and then its labels' values in the labels' order."""
    families = text_string_to_metric_families((await metrics.scrape()).decode())
    return {
        (s.name.removeprefix("streamphi_"), *(s.labels[k] for k in sorted(s.labels))): s.value
        for family in families
        for s in family.samples
    }


@pytest.fixture
async def everything(new_rig):
    """Metrics in which each family has a series, and some come in several pieces."""
    rig = await new_rig(
        limits={"labelled_streams": 80},
        streams={NAME: {"targets": TARGETS, "patterns": PATTERNS, "warm_up": 10}},
    )
    await rig.feed(NAME, [{"symbol": y, "key": f"order-{n}"} for n in (1, 2) for y in "ab" * 10])
    for number in range(90):
        rig.receive(f"s{number}", "x")
    await rig.feed("s0", [""] * 3)
    tail = rig.registry.find("s1").tail
    reading = {"value": 7.0, "abnormal": True, "next": [6.0, 7.5, 8.0], "1h": None}
    tail.summary.prediction.readings = {"temp": reading}
    rig.store.journal.summarise(tail, tail.summary)
    await rig.sleep_all()
    rig.status.last_snapshot_time = 1.0
    return metrics_of(rig), rig


async def test_values_are_those_of_the_learner_and_the_status(everything):
    (metrics, rig), name = everything, NAME
    found = await scrape(metrics)
    assert not rig.registry.awake
    learner = await rig.registry.find(name).read(lambda stream: stream.learner)
    totals = learner.totals()
    assert found["events_total", name] == 40
    assert found["surprise_total", name] == totals.surprise_bits
    assert found["baseline_surprise_total", name] == totals.baseline_bits
    assert found["new_symbols_total", name] == 2
    assert found["map_states", name] == totals.map_states
    assert found["map_cost", name] == totals.map_cost_bits
    assert found["target_probability", name, "b soon"] == learner.highest_targets()["b soon"]
    assert found["target_threshold", name, "b soon"] == 0.9
    assert found["alerts_total", "target", name] >= 2
    assert found["alerts_standing", "target", name, "b soon"] == 2
    assert found["messages_skipped_total", "empty"] == 3
    assert found["messages_skipped_total", "too_large"] == 0
    assert found["event_surprise_bucket", "0.5"] < found["event_surprise_bucket", "+Inf"] == 128
    assert found["limit", "labelled_streams"] == 80
    assert (found["streams",], found["streams_unlabelled",]) == (91, 11)
    assert found["last_event_timestamp_seconds", "#other"] == 5.0
    assert ("last_switch_timestamp_seconds", "s1") not in found
    assert b"order-" not in await metrics.scrape()


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
async def test_promtool_accepts_them(everything):
    text = await everything[0].scrape()
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")


async def test_a_reading_has_its_value_and_the_forecasts_that_are_known(everything):
    series = await scrape(everything[0])
    assert {name: value for name, value in series.items() if "temp" in name} == {
        ("reading_value", "temp", "s1"): 7,
        ("reading_abnormal", "temp", "s1"): 1,
        ("reading_forecast", "next", "10", "temp", "s1"): 6,
        ("reading_forecast", "next", "50", "temp", "s1"): 7.5,
        ("reading_forecast", "next", "90", "temp", "s1"): 8,
    }


async def test_the_docs_list_exactly_the_metrics_that_exist_with_their_types(everything):
    text = (await everything[0].scrape()).decode()
    page = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    documented = re.findall(r"^\| `(streamphi_\w+)[^|]*\| (\w+) \|", page, re.MULTILINE)
    assert sorted(documented) == sorted(re.findall(r"# TYPE (streamphi_\w+) (\w+)", text))


async def test_streams_past_the_limit_are_summed_and_their_counters_never_fall(new_rig):
    rig = await new_rig(limits={"labelled_streams": 1})
    metrics = metrics_of(rig)
    for name in "wxyz":
        await rig.feed(name, list("abc"))

    async def events():
        await rig.sleep_all()
        return {key[1]: n for key, n in (await scrape(metrics)).items() if key[0] == "events_total"}

    assert await events() == await events() == {"w": 3, "#other": 9}
    assert (await scrape(metrics))["warming_up", "#other"] == 3
    await rig.feed("x", "a")
    assert await events() == {"w": 3, "#other": 10}
    rig.registry.reset(rig.registry.find("y"))
    assert await events() == {"w": 3, "#other": 10}
    await rig.feed("y", list("ab"))
    assert await events() == {"w": 3, "#other": 12}
    rig.store.journal.remove(rig.registry.catalogue.tail("w"))
    assert await events() == {"x": 4, "#other": 12}


async def test_a_stream_shows_before_its_first_commit_and_none_before_the_start(new_rig):
    rig = await new_rig()
    rig.connection.urgent = False
    rig.receive("a", list("ab"))
    rig.pump.turn(lambda: 0.0)
    assert (await scrape(metrics_of(rig)))["events_total", "a"] == 2
    rig.status.started = False
    found = await scrape(metrics_of(rig))
    assert (found["ready",], ("events_total", "a") in found) == (0, False)


async def test_patterns_budgets_and_episodes_show_while_a_stream_sleeps(new_rig):
    model = {
        "warm_up": 10,
        "targets": [{"name": "stop", "symbols": ["stop"], "within": 1, "budget": 0.3}],
        "patterns": [{"name": n, "steps": [n, "stop"]} for n in ("jam", "never")],
    }
    rig = await new_rig(model=model, limits={"labelled_streams": 1})
    for name in "abc":
        await rig.feed(name, (["run"] * 6 + ["jam", "stop"]) * 50)
    await rig.sleep_all()
    found = await scrape(metrics_of(rig))
    assert not rig.registry.awake
    [score] = await rig.registry.find("a").read(lambda stream: stream.learner.target_scores())
    assert 0 < found["target_threshold", "a", "stop"] == score.threshold < 1
    assert found["target_episodes_total", "a", "stop"] == 50
    assert 25 < found["target_episodes_warned_total", "a", "stop"] == score.episodes_warned < 50
    assert found["pattern_matches_total", "never", "a"] == 0
    assert found["pattern_matches_total", "jam", "a"] == found["alerts_total", "pattern", "a"] == 50
    assert found["pattern_matches_total", "jam", "#other"] == 100
