"""`streamphi check` on configs and recorded messages."""

import json
from itertools import product

import pytest

from streamphi.store import Store
from streamphi.store.journal import Commit
from tests.cli.replaying import invoke, refusal, written
from tests.e2e.servers import ROOT
from tests.wire.decoding import one_input

HOME = ROOT / "config/home.toml"
RECORDED = [
    {"topic": "zigbee2mqtt/hall", "payload": '{"occupancy":true}', "retain": 1},
    {"topic": "zigbee2mqtt/hall", "payload": {"occupancy": True}},
    {"topic": "zigbee2mqtt/ground/front door", "payload": {"contact": False}},
    {"topic": "zigbee2mqtt/map", "payload_hex": "1f8b08"},
    {"topic": "zigbee2mqtt/lamp/set", "payload": "\x1b[2J[red]"},
]


@pytest.mark.parametrize("config", sorted(ROOT.glob("config/*.toml")), ids=lambda path: path.stem)
def test_the_shipped_configs_are_valid_and_raise_no_doubt(config):
    result = invoke("check", "--config", config)
    assert result.exit_code == 0
    assert "is valid" in result.stdout and "Time zone: " in result.stdout
    assert "Warning" not in result.stdout


def test_a_bad_config_exits_2(tmp_path):
    config = written(tmp_path, '[[inputs]]\ntopic = "a"\nchange_only = true', "a.toml")
    assert "did you mean changes_only?" in refusal("check", config)


def test_doubts_are_named_and_the_password_is_not(tmp_path):
    lines = '[mqtt]\nurl = "mqtt://me:hunter2@127.0.0.1:1"\n[streams.huose]\ntop = 1\n'
    config = written(tmp_path, lines + '[[inputs]]\ntopic = "a"\nstream = "house"', "a.toml")
    text = invoke("check", config).stdout
    assert "no input feeds the stream huose" in text and "hunter2" not in text


@pytest.mark.parametrize(
    ("lines", "doubt", "cure"),
    [
        ('key = "{topic}"\nalive = true', "names a dead device", '[model]\ntime = "arrival"'),
        (
            'field = "v"\nsymbol = "{value} {tag}"\nchanges_only = true',
            'per = "tag"',
            'per = "tag"',
        ),
    ],
)
def test_a_doubt_about_an_input_goes_with_its_cure(tmp_path, lines, doubt, cure):
    config = f'[[inputs]]\ntopic = "a"\n{lines}\n'
    assert doubt in invoke("check", written(tmp_path, config, "a.toml")).stdout
    assert "Warning" not in invoke("check", written(tmp_path, config + cure, "a.toml")).stdout


def test_sessions_are_said_to_be_judged_only_where_they_are():
    timeout = ["--set", "time=arrival", "--set", "key_timeout=30m"]
    control = ["--set", "mode=control", "--set", 'actions=["left", "right"]']
    assert "Sessions are judged when idle for 30m" in invoke("check", *timeout).stdout
    text = invoke("check", *timeout, *control).stdout
    assert "defaults apply" in text and "judged" not in text


def test_each_recorded_message_is_explained(tmp_path):
    recording = written(tmp_path, "\n".join(map(json.dumps, [*RECORDED, {"a": 1}])), "m.jsonl")
    lines = invoke("check", recording, "-c", HOME, "--json").stdout.splitlines()
    outcomes = [json.loads(line) for line in lines]
    assert [o["skips"] for o in outcomes] == [
        *(["retained"], ["unchanged"], [], ["other_message"], ["excluded"])
    ]
    assert outcomes[2]["events"] == [{"stream": "house", "symbol": "ground/front door"}]

    text = invoke("check", recording, "-c", HOME).stdout
    assert "-> house: ground/front door" in text and "skipped, other_message: under a" in text
    assert r"\x1b[2J[red]" in text
    assert "Messages: 5. Events: 1." in text and "skipped 1 (first on line 6)" in text


def test_lines_of_topic_and_payload(tmp_path):
    recording = written(tmp_path, 'streamphi/events/a {"symbol": "jam", "key": 9}\n', "m.txt")
    assert "-> a: jam  (key 9)" in invoke("check", recording).stdout


def test_an_image_in_a_recording_spoils_only_its_own_line(tmp_path):
    lines = b'{"topic":"cam","payload":"\xff\xd8"}\n{"topic":"streamphi/events/a","payload":"on"}\n'
    text = invoke("check", written(tmp_path, lines, "m.jsonl")).stdout
    assert "-> a: on" in text and "skipped 1 (first on line 1): not UTF-8" in text


RAW_IN_JSON = b'{"topic":"spBv1.0/a/NBIRTH/b","payload":"\\b\xe8\x81"}\n'
RAW_IN_A_LINE = b"spBv1.0/a/NBIRTH/b \x08\xe8\x81\n"
BAD_HEX = b'{"topic":"spBv1.0/a/NBIRTH/b","payload_hex":"08e"}\n'


@pytest.mark.parametrize(
    ("command", "content"),
    [
        *product(["check", "suggest"], [RAW_IN_JSON, RAW_IN_A_LINE, BAD_HEX]),
        *product(["replay --stream a"], [RAW_IN_JSON, RAW_IN_JSON + b"\xe8\n", BAD_HEX]),
    ],
)
def test_a_damaged_binary_payload_points_to_payload_hex(tmp_path, command, content):
    result = invoke(*command.split(), written(tmp_path, content, "m.jsonl"))
    assert result.exit_code == 2 and "payload_hex" in result.stderr


def test_events_in_another_encoding_are_not_taken_for_a_recording(tmp_path):
    events = written(tmp_path, b'{"symbol":"a"}\n{"symbol":"caf\xe9"}\n', "e.jsonl")
    text = invoke("replay", events).stdout
    assert "not UTF-8" in text and "payload_hex" not in text


def test_a_file_without_messages(tmp_path):
    assert "has no messages" in refusal("check", written(tmp_path, '{"symbol": "a"}', "m.jsonl"))


STATES = 'map = { 8 = "Aborting" }'
ENDS = '[model]\ntime = "arrival"\nend_symbols = ["done"]'
JAMS = '[[model.patterns]]\nname = "jams"\nsteps = ["*", ["jam", "stall"]]'


def with_target(tmp_path, reading, target, more=""):
    lines = ["[[inputs]]", 'topic = "a/+"', 'stream = "line/{topic[1]}"', reading]
    lines += ["[[inputs]]", 'topic = "b"', 'stream = "oven"', more]
    lines += ['[[streams."line/+".targets]]', 'name = "stop"', target]
    if "within" not in target and "late_after" not in target:
        lines.append("within = 3")
    return written(tmp_path, "\n".join(lines), "a.toml")


@pytest.mark.parametrize(
    ("reading", "target", "more", "cause"),
    [
        ('only = ["on"]', 'symbols = ["off"]', "", "no input gives 'off'"),
        (STATES, 'symbols = ["aborting"]', "", "Did you mean 'Aborting'?"),
        (STATES, "symbols = [8]", "", "no input gives '8'"),
        ("bins = { edges = [5] }", 'symbols = ["hot", 7]', "", "'hot' or '7'"),
        ('bins = "auto"', 'symbols = ["hot", ">=90"]', "", "give edges"),
        (f'bins = "auto"\n{STATES}', 'symbols = ["Aborting"]', "", "give edges"),
        ('symbol = "alarm {value}"', 'symbols = ["A17"]', "", "no input gives 'A17'"),
        ('symbol = "{topic[1]} {value}"\nonly = ["on"]', 'symbols = ["a off"]', "", "'a off'"),
        ("", 'pattern = "jam"', JAMS, "no pattern is called 'jam'"),
        ('only = ["run"]', 'pattern = "jams"', JAMS, "'jam' or 'stall'"),
        ("", 'symbols = ["x"]\nwithin = "end"', "", "needs end_symbols"),
        ('readings = ["temp"]', 'reading = "tmep"\nabove = 9', "", "Did you mean 'temp'?"),
        ('readings = ["temp"]', 'symbols = ["temp"]', "", "no input gives 'temp'"),
        ("", 'late_after = "1d"', "", "late_after needs end_symbols"),
        ('field = "a"', 'late_after = "due"', ENDS, "no input names a due field"),
    ],
)
def test_a_target_that_can_never_match_is_refused(tmp_path, reading, target, more, cause):
    line = refusal("check", with_target(tmp_path, reading, target, more))
    assert "the target stop can never match" in line and cause in line


@pytest.mark.parametrize(
    ("reading", "target", "more"),
    [
        (STATES, "symbols = [9]", ""),
        ('map = { ON = "on" }', 'symbols = ["fault"]', ""),
        ('symbol = "{topic[1]} {value}"\nonly = ["on"]', 'symbols = ["a b on"]', ""),
        ('only = ["stall"]', 'pattern = "jams"', JAMS),
        ("", 'symbols = ["x"]\nwithin = "end"', ENDS),
        ('readings = { "{topic[1]}" = "@" }', 'reading = "temp"\nbelow = 0', ""),
        ('field = "a"\ndue = "by"', 'late_after = "due"', ENDS),
    ],
)
def test_a_target_that_may_match_is_valid(tmp_path, reading, target, more):
    assert "is valid" in invoke("check", with_target(tmp_path, reading, target, more)).stdout


def test_a_target_may_name_an_automatic_bin_that_is_stored(tmp_path):
    wire = one_input('bins = "auto"')
    assert "50..130" in wire.each("t/x", *[0, 100] * 30)
    with Store(tmp_path / "state") as store:
        store.commit(Commit(remembered=wire.stored))
    state = ("--set", f"state_dir={tmp_path / 'state'}")
    config = with_target(tmp_path, 'bins = "auto"', 'symbols = ["50..130"]')
    assert "is valid" in invoke("check", config, *state).stdout
    config = with_target(tmp_path, 'bins = "auto"', 'symbols = ["50..120"]')
    assert "Did you mean '50..130'?" in refusal("check", config, *state)


def test_one_impossible_symbol_of_several_is_a_doubt(tmp_path):
    config = with_target(tmp_path, STATES, 'symbols = ["Aborting", "Holdin"]')
    assert "Warning: no input gives the symbol 'Holdin'" in invoke("check", config).stdout
