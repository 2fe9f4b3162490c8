"""Short listens, odd names, large brokers and secrets."""

import json
import tomllib

from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from streamphi.cli import app
from streamphi.cli.dead_targets import dead_targets
from streamphi.settings import Settings
from tests.suggest.suggesting import events, left_out, message, suggested, symbols


def test_retained_and_announced_sensors_are_enough():
    device = {"friendly_name": "hall", "definition": {"exposes": [{"property": "occupancy"}]}}
    heard = [
        message("zigbee2mqtt/bridge/devices", [device], retained=True),
        message("homeassistant/binary_sensor/a/config", {"stat_t": "diy/gate"}, retained=True),
        message("plant/l1/filler/Status/StateCurrent", "6", retained=True),
    ]
    later = [
        message("zigbee2mqtt/attic", {"occupancy": True}),
        message("diy/gate", "ON"),
        message("plant/l1/filler/Status/StateCurrent", "8"),
    ]
    assert symbols(heard, later) == [
        ("house", None, "attic"),
        ("house", None, "diy/gate"),
        ("plant/l1", "filler", "Aborting"),
    ]


def test_sparkplug_metrics_are_named_by_their_birth():
    birth = b"\x12\x0d\x0a\x05State" + bytes.fromhex("1007 2003 5003")  # An Int32 with alias 7.
    heard = [message("spBv1.0/plant/DBIRTH/line1/filler", birth)]
    later = [message("spBv1.0/plant/DDATA/line1/filler", bytes.fromhex("1204 1007 5005"))]
    assert symbols(heard, later) == [("plant/line1", "filler", "5")]


def test_one_message_shows_a_key_and_keeps_a_service_out_of_the_house():
    heard = [
        message("logs/shop", {"session": "s1", "event": "login"}),
        message("jobs/mail/worker", {"event": "sent"}),
        message("works", {"machine": "m1", "state": "idle"}),
    ]
    assert symbols(heard, []) == [
        ("logs/shop", "s1", "login"),
        ("jobs/mail", "worker", "sent"),
        ("works", "m1", "idle"),
    ]


def test_lists_of_readings_and_log_lines():
    heard = [
        message("gw", {"values": [{"name": n, "state": "idle"} for n in "ab"]}, retained=True),
        message("logs/db", {"msg": "took 5 ms to open"}, retained=True),
    ]
    later = [
        message("gw", {"values": [{"name": "b", "state": "run"}]}),
        *(message("logs/db", {"msg": f"took {n} ms to open"}) for n in (6, 7)),
    ]
    state, line, same = symbols(heard, later)
    assert state == ("gw", "b", "run")
    assert line == same


def test_a_hundred_thousand_topics_give_a_wildcard_and_crowd_nothing_out():
    fleet = (message(f"fleet/truck{n}/state", "idle", retained=True) for n in range(100_000))
    config = suggested([*fleet, message("zigbee2mqtt/hall", {"occupancy": False})])
    assert len(config) < 2000
    later = [message("fleet/truck99999/state", "on"), message("zigbee2mqtt/a", {"occupancy": True})]
    assert "fleet/+/state" in left_out(config)
    assert [e[:3] for e in events(config, later)][:2] == [
        ("fleet", "truck99999", "on"),
        ("house", None, "a"),
    ]


def test_no_secret_is_written():
    given = Settings(mqtt={"url": "wss://ann:hunter2@broker/mqtt?token=hunter2"})
    config = suggested([message("a/door", "open")], given)
    assert "hunter2" not in config
    assert tomllib.loads(config)["mqtt"] == {"url": "wss://broker:443/mqtt", "username": "ann"}


ODD = st.text("a.\"'\\\n{}[]#+$ é`\x00\x7f\u2028😀/", max_size=5)
KNOWN = "state value topic session ts action alarms temp zigbee2mqtt spBv1.0 motion ON 1 fault"
NAMES = ODD | st.sampled_from(KNOWN.split())
DOCUMENTS = st.recursive(
    NAMES | st.booleans() | st.integers() | st.floats() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=6,
)
TOPICS = st.lists(NAMES, min_size=1, max_size=4).map("/".join)
SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@SEEDED
@given(st.lists(st.tuples(TOPICS, st.lists(DOCUMENTS | st.binary(), max_size=3)), max_size=4))
def test_any_recording_gives_a_config_that_loads(recording):
    heard = [message(topic, sent) for topic, payloads in recording for sent in payloads * 4]
    assert not [*dead_targets(Settings.model_validate(tomllib.loads(suggested(heard))))]


@SEEDED
@given(ODD, ODD)
def test_a_field_of_any_name_is_read(outer, inner):
    heard = [message("a/b", {outer: {inner: on}}) for on in (False, True)]
    assert len(symbols(heard, [])) == 1


def test_with_nothing_usable_it_says_why_and_prints_no_config(tmp_path):
    lines = [("streamphi/predictions/a", {"state": "on"}), ("a/rssi", "-60")]
    recording = tmp_path / "heard.jsonl"
    recording.write_text("\n".join(json.dumps({"topic": t, "payload": p}) for t, p in lines))
    done = CliRunner().invoke(app, ["suggest", str(recording)])
    assert (done.exit_code, done.stdout) == (2, "")
    assert "nothing to forecast in 1 messages" in done.stderr
    assert "a/rssi" in done.stderr


def test_thousands_of_unlike_numbers_give_a_config_that_loads():
    heard = [
        message(f"zigbee2mqtt/d{chr(0x100 + n)}", {f"temp{n}_{k}": value for k in range(30)})
        for n in range(40)
        for value in (0, 1)
    ]
    inputs = Settings.model_validate(tomllib.loads(suggested(heard))).inputs
    assert sum(len(each.readings) for each in inputs) == 1200
