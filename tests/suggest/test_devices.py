"""Well-known devices, as their documentation and source describe their messages."""

import pytest

from streamphi.settings import Settings
from streamphi.wire.decoder import Decoder
from tests.suggest.suggesting import (
    events,
    left_out,
    message,
    readings,
    spaced,
    suggested,
    symbols,
    tables,
)


def names(heard, later=()):
    return [symbol for _, _, symbol in symbols(heard, later)]


def test_a_zigbee_press_counts_once_whatever_follows_it():
    sent = []
    for action in ("on", "on", "off", "on_press", "on_press_release", "brightness_stop"):
        report = {"action": action, "action_duration": len(sent), "click": action, "battery": 90}
        sent += [("zigbee2mqtt/remote", report), ("zigbee2mqtt/remote/action", action)]
        sent += [("zigbee2mqtt/remote", {"action": "", "battery": 90})]
    assert names(spaced(sent)) == ["remote on", "remote on", "remote off", "remote on_press"]


def test_a_remote_that_only_says_on_and_off_is_no_switch():
    sent = [("zigbee2mqtt/remote", {"action": action}) for action in ("on", "on", "off")]
    assert names(spaced(sent)) == ["remote on", "remote on", "remote off"]


SETTINGS = {
    "power_outage_memory": True,
    "led_disabled_night": False,
    "operation_mode": "control_relay",
    "window_detection": "ON",
    "color_temp": 370,
    "max_temperature": 30,
    "motion_state_sent": False,
}


@pytest.mark.parametrize("messages", [1, 20])
def test_settings_that_never_change_are_named_and_not_read(messages):
    states = ({"state": ("ON", "OFF")[n % 2]} | SETTINGS for n in range(messages))
    heard = spaced(("zigbee2mqtt/plug", state) for state in states)
    assert [each["field"] for each in tables(heard)["inputs"]] == ["state"]
    assert all(name in left_out(suggested(heard)) for name in SETTINGS)


def test_a_lamp_is_read_once_despite_its_group_and_its_endpoint():
    sent = [("zigbee2mqtt/bridge/groups", [{"friendly_name": "lounge", "id": 1}])]
    for state in ("ON", "OFF"):
        sent += [("zigbee2mqtt/lamp", {"state_l1": state})]
        sent += [(f"zigbee2mqtt/{name}", {"state": state}) for name in ("lamp/l1", "lounge", "fan")]
    assert names(spaced(sent)) == ["lamp state_l1 ON", "fan ON", "lamp state_l1 OFF", "fan OFF"]


@pytest.mark.parametrize("quiet", [False, None])
def test_a_smoke_alarm_that_never_went_off_is_watched(quiet):
    heard = spaced([("zigbee2mqtt/attic", {"smoke": quiet, "battery": 90})] * 20)
    alarm = message("zigbee2mqtt/attic", {"smoke": True}, at=9000)
    assert symbols(heard, [alarm]) == [("safety", None, "attic smoke")]
    assert tables(heard)["streams"]["safety"]["patterns"] == [{"name": "alarm", "steps": ["*"]}]


def test_what_zigbee2mqtt_exposes_is_known_before_it_is_heard():
    flag = {"type": "binary", "access": 1, "value_on": True}
    state = {"type": "binary", "name": "state", "property": "state", "value_on": "ON", "access": 7}
    exposes = [
        flag | {"property": "water_leak"},
        flag | {"property": "contact", "value_on": False},
        flag | {"property": "auto_off", "access": 7},
        flag | {"property": "test"},
        {"type": "numeric", "property": "formaldehyd", "access": 1},
        {"type": "switch", "features": [state]},
    ]
    device = {"friendly_name": "a/b", "definition": {"exposes": exposes}}
    heard = [message("zigbee2mqtt/bridge/devices", [device], retained=True)]
    report = {"water_leak": True, "contact": False, "auto_off": True, "test": True, "state": "ON"}
    later = [message("zigbee2mqtt/a/b", report | {"formaldehyd": 3})]
    assert sorted(names(heard, later)) == ["a/b", "a/b ON", "a/b water_leak"]
    assert readings(heard, later) == [("readings", "a/b", {"formaldehyd": 3})]


def shelly_events(*kinds):
    pressed = [{"component": "input:2", "id": 2, "event": kind, "ts": 1} for kind in kinds]
    return "i4/events/rpc", {"method": "NotifyEvent", "params": {"ts": 1, "events": pressed}}


def test_a_shelly_press_counts_once_with_its_button_and_kind():
    kinds = ["btn_down", "btn_up", "single_push", "config_changed"] * 2 + ["btn_down", "long_push"]
    assert names(spaced(map(shelly_events, kinds))) == [
        f"i4 input:2 {kind}" for kind in ("single_push", "single_push", "long_push")
    ]


def test_a_shelly_switch_is_read_from_one_of_its_two_topics():
    status = {"id": 0, "output": True, "apower": 8.5, "temperature": {"tC": 40, "tF": 104}}
    sent = [("pm/status/switch:0", status), ("pm/events/rpc", {"params": {"switch:0": status}})]
    assert names(spaced(sent)) == ["pm switch:0 output true"]
    assert readings(spaced(sent)) == [("readings", "pm switch:0", {"apower": 8.5})]


def test_many_shellies_do_not_make_the_daemon_subscribe_to_everything():
    sent = [(f"s{n}/events/rpc", {"params": {"switch:0": {"output": True}}}) for n in range(20)]
    heard = spaced([*sent, ("zigbee2mqtt/hall", {"occupancy": True})])
    subscriptions = Decoder(Settings.model_validate(tables(heard))).subscriptions
    assert len(subscriptions) == 21


def test_an_old_shelly_repeats_its_last_press_and_boots_with_none():
    counts = [("", 0), ("S", 1), ("S", 1), ("S", 2), ("L", 3), ("L", 3), ("", 0), ("S", 1)]
    sent = [("shellies/i3/input_event/0", {"event": e, "event_cnt": n}) for e, n in counts]
    sent += [("shellies/i3/input/0", level) for level in "0101"]
    assert names(spaced(sent)) == ["i3 0 S", "i3 0 S", "i3 0 L", "i3 0 S"]


def test_tasmota_gives_its_switches_buttons_and_radio_codes():
    sent = [
        ("stat/pir/RESULT", {"Switch1": {"Action": "ON"}}),
        ("tele/pir/SENSOR", {"Switch1": "ON"}),
        ("stat/pir/RESULT", {"Switch1": {"Action": "OFF"}}),
        *(("stat/knob/RESULT", {"Button1": {"Action": a}}) for a in ("HOLD", "CLEAR", "HOLD")),
        ("stat/knob/RESULT", {"POWER": "ON"}),
        ("stat/knob/POWER", "ON"),
    ]
    code = {"RfReceived": {"Sync": 12220, "Data": "12E456", "RfKey": "None"}}
    repeated = [message("tele/rf/RESULT", code, at) for at in (1000, 1000.4, 1060)]
    assert names(spaced(sent) + repeated) == [
        *("pir Switch1 ON", "knob Button1 HOLD", "knob Button1 HOLD", "knob POWER ON"),
        *("rf 12E456", "rf 12E456"),
    ]


def frigate(kind, number, camera, *zones):
    after = {"id": f"17.{number}", "camera": camera, "label": "person", "entered_zones": zones}
    before = {f"field{n}": n for n in range(70)}
    return "frigate/events", {"type": kind, "before": before, "after": after}


def test_frigate_gives_each_zone_that_an_object_enters_or_else_its_camera():
    sent = [
        frigate("new", 1, "yard"),
        ("frigate/yard/person", "1"),
        frigate("update", 1, "yard", "porch"),
        frigate("new", 2, "yard"),
        frigate("update", 1, "yard", "porch"),
        frigate("update", 2, "yard", "porch"),
        frigate("end", 1, "yard", "porch", "drive"),
        *(frigate(kind, 3, "garage") for kind in ("new", "update", "end")),
        ("frigate/yard/detect/state", "ON"),
    ]
    assert names(spaced(sent)) == ["person porch", "person porch", "person drive", "garage person"]


def test_both_kinds_of_discovery_announce_sensors_and_turn_ours_on():
    motion = {"p": "binary_sensor", "dev_cla": "motion", "val_tpl": "{{ value_json.a.m }}"}
    smoke = {"p": "binary_sensor", "dev_cla": "smoke", "stat_t": "~/x", "pl_on": "FIRE"}
    device = {"~": "porch", "stat_t": "~/data", "cmps": {"m": motion, "s": smoke}}
    shed = {"state_topic": "shed/data", "value_template": "{{ value_json['motion'] }}"}
    heard = [
        message("hass/binary_sensor/shed/config", shed, retained=True),
        message("homeassistant/device/porch/config", device, retained=True),
    ]
    later = [
        ("porch/data", {"a": {"m": "ON"}}),
        ("porch/x", "FIRE"),
        ("shed/data", {"motion": "ON"}),
    ]
    assert symbols(heard, spaced(later)) == [
        ("house", None, "porch a m"),
        ("safety", None, "porch/x"),
        ("house", None, "shed"),
    ]
    assert tables(heard)["homeassistant"] == {"enabled": True}
    assert tables(heard[:1])["homeassistant"] == {"enabled": True, "discovery_prefix": "hass"}


def test_a_restart_of_home_assistant_or_zigbee2mqtt_is_no_event():
    states = [
        ("ha/event/bell/state", "2026-02-03T08:15:00.120+00:00"),
        ("ha/binary_sensor/gate/state", "on"),
        ("ha/person/ann/state", "home"),
        ("ha/automation/wake/state", "on"),
        ("zigbee2mqtt/hall", {"occupancy": True}),
    ]
    away = [(topic, "unavailable") for topic, _ in states[:-1]]
    assert names(spaced(states + away + states)) == ["bell", "gate", "ann home", "hall"]


def test_a_sensor_that_statestream_repeats_is_known_by_its_name():
    sent = [
        ("zigbee2mqtt/Back Hall", {"occupancy": True, "temperature": 20}),
        ("ha/binary_sensor/back_hall_occupancy/state", "on"),
        ("ha/sensor/back_hall_temperature/state", "20"),
        ("ha/light/back_hall/state", "on"),
    ]
    assert names(spaced(sent)) == ["Back Hall", "back_hall on"]
    assert len(readings(spaced(sent))) == 1
    assert "ha/binary_sensor/back_hall_occupancy/state" in left_out(suggested(spaced(sent)))


def test_a_renamed_one_is_known_by_its_times_and_a_lamp_that_follows_it_is_not():
    heard = []
    for n in range(12):
        at, on = 100 * n + n * n, n % 2 == 1
        heard += [
            message("zigbee2mqtt/hall", {"occupancy": on}, at),
            message("ha/binary_sensor/flur/state", "on" if on else "off", at + 0.2),
            message("ha/light/spot/state", "on" if on else "off", at + 0.3),
            message("ha/binary_sensor/stairs/state", "on" if on else "off", at + 5),
        ]
    assert {*names(heard)} == {"hall", "spot on", "spot off", "stairs"}


def test_a_thermometer_that_two_gateways_hear_counts_once():
    heard = [
        message(f"home/{gateway}/BTtoMQTT/A4C138", {"temp": 20 + n % 5 / 10}, 60 * n + delay)
        for n in range(12)
        for gateway, delay in (("up", 0), ("down", 0.3))
    ]
    assert len(readings(heard)) == 12


def test_a_steady_sensor_shows_that_it_is_alive_and_a_lamp_is_not_expected_to():
    heard = spaced(
        [("zigbee2mqtt/door", {"contact": True}), ("zigbee2mqtt/lamp", {"state": "ON"})] * 3
    )
    beats = [e[:4] for e in events(suggested(heard), heard) if e[0] == "heartbeats"]
    assert beats == [("heartbeats", None, "door", None)] * 3


def test_the_entrance_gets_a_target():
    doors = ("bedroom_door", "front_door", "kitchen_window")
    heard = spaced((f"zigbee2mqtt/{name}", {"contact": True}) for name in doors)
    [target] = tables(heard)["streams"]["house"]["targets"]
    assert target["symbols"] == ["front_door"]
    assert "house" not in tables(heard[2:])["streams"]


def test_a_pause_of_the_washer_is_not_its_end():
    watts = [0, 0, 300, 2, 1900, 300, *[1] * 8]
    heard = spaced(("zigbee2mqtt/washer", {"power": power}) for power in watts)
    kettle = [message("zigbee2mqtt/kettle", {"power": 2000}, at=9000)]
    assert symbols(heard, kettle)[-2:] == [
        ("appliances", "washer", "running"),
        ("appliances", "washer", "off"),
    ]
    assert names(heard).count("running") == 1


def test_every_topic_and_field_that_is_left_out_is_named():
    fields = {f"option_{a}{b}": "x" for a in "abcdefgh" for b in "abcdefghij"}
    sent = [(f"zigbee2mqtt/thing {letter}", {"mystery": 1}) for letter in "abcdefghijklmnop"]
    sent += [("zigbee2mqtt/hall", {"occupancy": True} | fields), ("a/b", {"c": None, "d": {}})]
    named = left_out(suggested(spaced(sent)))
    assert all(name in named for name in [*fields, *(topic for topic, _ in sent), "c, d of a/b"])


@pytest.mark.parametrize("base", ["z2m", "home/zigbee2mqtt", "upstairs/zigbee"])
def test_zigbee2mqtt_is_known_under_another_base_topic(base):
    exposes = [{"type": "binary", "property": "smoke", "value_on": True}]
    devices = [{"friendly_name": "hall", "definition": {"exposes": exposes}}]
    sent = [(f"{base}/bridge/state", {"state": "online"}), (f"{base}/bridge/devices", devices)]
    for action in ("on", "on_release", "off"):
        sent += [(f"{base}/remote", {"action": action}), (f"{base}/remote/action", action)]
    assert symbols(spaced(sent), [message(f"{base}/hall", {"smoke": True}, 900)]) == [
        ("house", None, "remote on"),
        ("house", None, "remote off"),
        ("safety", None, "hall smoke"),
    ]


def test_link_quality_shows_zigbee2mqtt_where_its_list_of_devices_was_not_heard():
    press = [("z2m/remote/action", "on"), ("z2m/remote", {"action": "on", "linkquality": 9})]
    assert names(spaced(press * 2)) == ["remote on"] * 2


def test_tasmota_is_known_where_the_device_comes_first_in_its_topics():
    sent = [("knob/stat/RESULT", {"Button1": {"Action": a}}) for a in ("HOLD", "CLEAR")]
    sent += [("plug/tele/STATE", {"POWER": "OFF"}), ("zigbee2mqtt/hall", {"occupancy": False})]
    later = [message("plug/stat/RESULT", {"POWER": "ON"}), message("plug/stat/POWER", "ON")]
    assert names(spaced(sent), later) == ["knob Button1 HOLD", "plug POWER ON"]
    subscriptions = Decoder(Settings.model_validate(tables(spaced(sent)))).subscriptions
    assert "zigbee2mqtt/#" in subscriptions


def test_a_lock_that_discovery_announces_is_one_of_the_homes_devices():
    sent = [("homeassistant/lock/front/config", {"stat_t": "bolt/state"})]
    sent += [("bolt/state", state) for state in ("LOCKED", "UNLOCKED")]
    assert {stream for stream, _, _ in symbols(spaced(sent))} == {"devices"}


def test_frigate_is_known_under_another_prefix():
    objects = [frigate("new", 1, "yard"), *[frigate("update", 1, "yard", "gate")] * 2]
    sent = [("cams/yard/person", "1"), *(("cams/events", payload) for _, payload in objects)]
    assert names(spaced([*sent, ("cams/yard/person", "0")])) == ["person gate"]


def test_statestream_is_known_under_any_base_topic():
    sent = []
    for second in (1, 1, 2):  # Home Assistant restarts, and sends the first press again.
        sent += [("mine/event/bell/state", f"2026-03-11T08:00:0{second}.000+00:00")]
        sent += [("mine/event/bell/event_type", '"ring"'), ("mine/event/bell/friendly_name", '"B"')]
    assert names(spaced(sent)) == ["bell"] * 2
