"""A state directory of format 2 opens whole, and goes on as under the release that wrote it.

The model has improved since. So its numbers need only be near, its odds for later events are
compared on average, and the alerts that hang on a probability are compared by their number.
"""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from streamphi import Event, Learner
from streamphi.store import Store
from streamphi.stream.stream import Stream
from streamphi.wire.decoder import Decoder
from tests.store import sample_observers as sample
from tests.store.sample_observers import SETTINGS, STREAMS, go_on, knowledge

KEPT = Path(__file__).parent / "formats" / "2"
EXPECTED = json.loads((KEPT / "expected.json").read_text())
TOLERANCE = 0.15
EXACT = ("time", "first_time", "last_time", "silent_seconds")
CHOSEN = ("map", "state", "next", "sweep", "calibration", "precursors", "message")  # By the model.
WAITS = ("next_in", "end_in", "targets_in")  # A quantile may jump from one cluster to the next.
COUNTED = ("warnings", "false_alarms", "episodes_warned", "questions", "lead")
CERTAIN = ("silence", "overdue", "pattern", "session")
STALLED = "order-9001"  # It has no event after its refund. The stored release never names it.


@pytest.fixture
def store(tmp_path):
    shutil.unpack_archive(KEPT / "state.zip", tmp_path)
    with Store(tmp_path) as opened:
        yield opened


def differences(found, expected, path=""):
    """Where `found` is not as `expected`. A field that the stored release lacked is ignored."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for name, value in expected.items():
            if name in WAITS or (name in CHOSEN and value not in ("raised", "cleared")):
                continue
            if name == "time" and (expected["kind"], expected["state"]) == ("session", "cleared"):
                continue  # It has the time at which it fell due, and had that of the next event.
            own = found.get(name)
            if name == "alerts":
                own, value = ([a for a in each if a["kind"] in CERTAIN] for each in (own, value))
            if name in COUNTED and None not in (own, value):
                own, value = math.log(5 + own) / 3, math.log(5 + value) / 3
            yield from differences(
                own or 0.0 if path.endswith("ities") else own, value, f"{path}.{name}"
            )
    elif isinstance(expected, list) and isinstance(found, list | tuple):
        if len(found) != len(expected):
            yield f"{path}: {len(found)} items, not {len(expected)}"
        for at, pair in enumerate(zip(found, expected, strict=False)):
            yield from differences(*pair, f"{path}[{at}]")
    elif isinstance(expected, float) and isinstance(found, int | float):
        allowed = 1e-3 if path.endswith(EXACT) else TOLERANCE * (1 + abs(expected))
        if abs(found - expected) > allowed:
            yield f"{path}: {found}, not {expected}"
    elif found != expected:
        yield f"{path}: {found!r}, not {expected!r}"


def assert_same(found, expected):
    assert not list(differences(found, expected))[:10]


def assert_as_good(found, expected):
    """Two lists of predictions have like odds on average, and `found` is no more surprised."""
    pairs = list(zip(found, expected, strict=True))
    bits = np.array([[each.get("surprise_bits") or 0 for each in pair] for pair in pairs])
    gaps = [
        max(abs(new["probabilities"].get(y, 0) - p) for y, p in old["probabilities"].items())
        for new, old in pairs
    ]
    assert bits[:, 0].sum() <= 1.01 * bits[:, 1].sum()
    assert np.mean(gaps) < 0.03
    assert max(gaps) < 0.25


def but_for_odds(said):
    odds = ("surprise_bits", "probabilities")
    rest = [{k: v for k, v in each.items() if k not in odds} for each in said["predictions"]]
    return said | {"predictions": rest}


def but_for_the_stall(said):
    """`said` without any word on whether the stalled order is overdue."""
    if isinstance(said, dict):
        dropped = "overdue" if said.get("key") == STALLED else None
        return {name: but_for_the_stall(part) for name, part in said.items() if name != dropped}
    if isinstance(said, list):
        return [but_for_the_stall(each) for each in said if not names_the_stall(each)]
    return said


def names_the_stall(item):
    return isinstance(item, dict) and (item.get("kind"), item.get("key")) == ("overdue", STALLED)


def opened(store, name):
    return store.stream(name, SETTINGS[name])


def test_every_kind_of_alert_that_can_stand_is_in_the_sample():
    standing = [alert for name in STREAMS for alert in EXPECTED[name]["opened"]["standing"]]
    kinds = {alert["kind"] for alert in standing}
    assert kinds == {"target", "unusual", "silence", "overdue", "session"}
    assert {"key" in alert for alert in standing if alert["kind"] == "overdue"} == {True, False}


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_opens_with_all_that_it_knew(store, name):
    assert_same(knowledge(opened(store, name).learner), EXPECTED[name]["opened"])


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_goes_on_as_it_would_have(store, name, saved_again):
    stream = opened(store, name)
    if saved_again:
        stream = Stream.load(name, stream.save(), store.limits)
    given = go_on(stream, STREAMS[name]()[2])
    for kind in ("target", "unusual"):
        found, wanted = (
            sum(a["kind"] == kind for a in each["alerts"]) for each in (given, EXPECTED[name])
        )
        assert found == pytest.approx(wanted, rel=0.4, abs=2)
    given["afterwards"] = knowledge(stream.learner)
    assert_as_good(given["predictions"], EXPECTED[name]["predictions"])
    expected = but_for_odds({part: EXPECTED[name][part] for part in given})
    assert_same(but_for_the_stall(given), but_for_the_stall(expected))


def test_one_long_wait_in_the_stored_past_does_not_hide_the_next_stall(store):
    alerts = go_on(opened(store, "orders"), STREAMS["orders"]()[2])["alerts"]
    assert [alert["state"] for alert in alerts if names_the_stall(alert)] == ["raised"]


def test_a_stream_that_lost_what_it_knew_would_not_pass_for_as_good():
    fresh = Stream("orders", Learner(SETTINGS["orders"]))
    predictions = go_on(fresh, STREAMS["orders"]()[2])["predictions"]
    expected = EXPECTED["orders"]["predictions"]
    with pytest.raises(AssertionError):
        assert_as_good(predictions[-len(expected) :], expected)


@pytest.mark.parametrize("name", ["orders", "door"])
def test_standing_alerts_are_cleared_in_time_and_not_raised_again(store, name):
    stream = opened(store, name)
    standing = knowledge(stream.learner)["standing"]
    alerts = go_on(stream, STREAMS[name]()[2])["alerts"]
    assert len(standing) == len(EXPECTED[name]["opened"]["standing"]) > 0
    for old in standing:
        # One clearing ends all unusual events, or all flagged sessions, and names no key.
        apart_by = () if old["kind"] in ("unusual", "session") else ("target", "key", "symbol")
        fields = ("kind", *apart_by)
        own = [new for new in alerts if all(new.get(f) == old.get(f) for f in fields)]
        assert own[0]["state"] == "cleared"


def test_the_event_in_doubt_is_taken_back_if_the_next_one_does_not_follow_it(store):
    stream, (saved, _, _) = opened(store, "meter"), STREAMS["meter"]()
    assert_same(go_on(stream, sample.denial(saved)), EXPECTED["denied"])


@pytest.mark.parametrize(("symbol", "flagged"), [("gift", False), ("voucher", True)])
def test_a_label_still_holds(store, symbol, flagged):
    outcome = opened(store, "orders").learner.learn([Event(y, key="k") for y in ("new", symbol)])
    assert any(alert.kind == "session" and alert.key == "k" for alert in outcome.alerts) == flagged


def test_the_inputs_go_on_with_what_they_remembered(store):
    decoder = Decoder(sample.INPUTS)
    decoder.recall(store.remembered())
    assert sample.decoded(decoder, sample.NEXT_MESSAGES) == EXPECTED["decoded"]
    assert sample.decoded(Decoder(sample.INPUTS), sample.NEXT_MESSAGES) != EXPECTED["decoded"]
