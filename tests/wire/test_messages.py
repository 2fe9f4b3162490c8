"""Messages as gateways, PLCs and logs send them."""

import json
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from streamphi.wire.others import PATIENCE
from streamphi.wire.rules import MAX_OUTCOMES
from streamphi.wire.skips import ROUTINE
from streamphi.wire.splitting import MAX_PARTS
from tests.wire.decoding import Wire, one_input

NOW = datetime(2026, 3, 16, 9, tzinfo=UTC).timestamp()
BERLIN = '[model]\ntime = "event"\ntimezone = "Europe/Berlin"'


def test_closing_nuls_are_dropped():
    assert one_input("").each("t/x", b"run\0", b"run\r\n\0\0", b'"run\\u0000"\0') == ["run"] * 3
    assert one_input("")("t/x", b"run\0\x01\x02") == ["!undecodable"]


def test_nan_costs_only_its_own_field():
    wire = one_input('field = "a"\nkey = "b"\nside.c = "c"')
    event = wire.event("t/x", '{"a": "NaN?", "b": NaN, "c": -Infinity, "d": Infinity}')
    assert (event.symbol, event.key, event.side) == ("NaN?", None, None)
    assert wire("t/x", '{"a": NaN}') == ["!ignored"]
    event = wire.event("t/x", '{"a": "nan, \\" inf]", "b": nan, "c": -nan , "d": -inf}')
    assert (event.symbol, event.key, event.side) == ('nan, " inf]', None, None)


@pytest.mark.parametrize("field", ["body.doors[0].state", "body.inner.state", "body.list[0]"])
def test_json_inside_a_string(field):
    state = {"state": "open"}
    body = json.dumps({"doors": [state], "inner": json.dumps(state), "list": '["open"]'})
    wire = one_input(f'field = "{field}"', topic="t/x")
    assert wire.each("t/x", {"body": body}, {"body": "{oops"}) == ["open", "!missing_field"]


def test_each_item_is_a_source_and_sees_the_outer_fields():
    wire = one_input(
        'each = "tags"\nfield = "v"\nwhere = { good = true }\nchanges_only = true\n'
        'stream = "{line}"\nsymbol = "{tag} {value}"\ntime = "t"'
    )
    tags = [{"tag": "a", "v": 1, "t": NOW - 1}, {"tag": "b", "v": 1}, {"tag": "a", "v": 1}]
    tags += [{"tag": "a", "v": 2, "good": False}, {"tag": "c"}]
    decoded = wire.decode("t/x", {"line": "one", "good": True, "t": NOW, "v": 9, "tags": tags})
    [(stream, events)] = decoded.batches
    assert (stream, [(e.symbol, e.time) for e in events]) == (
        "one",
        [("a 1", NOW - 1), ("b 1", NOW)],
    )
    assert decoded.skips == ["unchanged", "filtered", "other_message"]


def test_fan_out_is_bounded():
    wire = one_input('each = "@"\nbits = { 0 = "a" }')
    assert wire("t/x", [1] * (MAX_PARTS + 1)) == ["!too_large"]
    outcomes = wire("t/x", [2**64 - 1] * 2000)
    assert len(outcomes) <= MAX_OUTCOMES + 2000 and outcomes[-1] == "!too_large"
    wide = one_input('each = "items"\nkey = "big"\nchanges_only = true')
    assert wide("t/x", {"big": "x" * 100_000, "items": [1, 2]}) == ["1", "2"]


@pytest.mark.parametrize(
    ("lines", "payload", "symbol"),
    [
        ("", "[warn] lost blk_7 today", "[warn] lost blk_7 today"),
        ("mask = true", "[warn] lost blk_7 today", "[warn] lost * today"),
        ('field = "verb"', "[warn] lost blk_7", "lost"),
        ('field = "log"\nsymbol = "{host} {verb}"', {"log": "lost blk_7", "host": "h"}, "h lost"),
        ('each = "@"\nfield = "verb"', ["lost blk_7"], "lost"),
    ],
)
def test_named_groups_become_fields(lines, payload, symbol):
    wire = one_input(f"regex = '(?P<verb>\\w+) (?P<block>blk_\\d+)'\nkey = 'block'\n{lines}")
    event = wire.event("t/x", payload)
    assert (event.symbol, event.key) == (symbol, "blk_7")


def test_alarm_words():
    wire = one_input('bits = { 0 = "estop", 2 = "hot" }\nnewly_raised = true\nignore = [0, 65535]')
    assert wire.each("t/x", 1, 5.0, 4, 65535, 0, "0x0c", -32768, "0101", 1.5) == [
        *("estop", "hot", "!unchanged", "!ignored", "!unchanged", "hot", "bit 3", "bit 15"),
        *("!not_a_number", "!not_a_number"),
    ]
    assert one_input('bits = { 0 = "a", 1 = "b" }').each("t/x", 3, 0) == ["a", "b", "!ignored"]


@pytest.mark.parametrize(
    ("given", "form", "outcome"),
    [
        ((int(NOW) + 62_135_596_800) * 10**7, None, NOW),
        ((int(NOW) + 11_644_473_600) * 10**7, None, NOW),
        (20260316100000, None, NOW),
        (NOW - 90 * 86_400, None, NOW - 90 * 86_400),
        ("2008-11-09T00:00Z", None, 1226188800),
        (1226188800, "s", 1226188800),
        ("26/03/16 10:00", None, NOW),
        ("16/03/26 10:00", None, NOW),
        ("Mar 16 10:00:00", "%b %d %H:%M:%S", NOW),
        ("16032026 0900 UTC", "%d%m%Y %H%M %Z", NOW),
        (46097 + 10 / 24, "excel", NOW),
        ("2000-01-01T00:00:07", None, NOW + 1),
        ("2025-10-26 02:30 CEST", None, 1761438600),
        ("2025-10-26 02:30 CET", None, 1761442200),
        *((NOW + off, None, "suspect_time") for off in (-315_964_800, -946_684_800, 2_208_988_800)),
        ("2036-03-16T09:00Z", None, "suspect_time"),
        *((text, None, "bad_time") for text in ("24/11/25 10:00", "March 2026", "Mar 16 10:00")),
        *((f"2026-03-16 10:00 {zone}", None, "bad_time") for zone in ("IST", "(EST)", "CEST")),
        ("16032026 0900 EST", "%d%m%Y %H%M %Z", "bad_time"),
    ],
)
def test_a_time_is_right_or_refused(given, form, outcome):
    lines = 'field = "s"\ntime = "t"\n' + (f'time_format = "{form}"' if form else "")
    decoded = one_input(lines, before=BERLIN).decode("t/x", {"s": 1, "t": given}, arrival=NOW + 1)
    assert [e.time for _, batch in decoded.batches for e in batch] + decoded.skips == [outcome]


def test_times_in_a_backlog():
    wire = one_input('field = "s"\ntime = "t"', before=BERLIN)
    assert wire.event("t/x", {"s": 1, "t": NOW}).time == NOW
    assert wire("t/x", {"s": 1, "t": NOW - 946_684_800}) == ["!suspect_time"]


@pytest.mark.parametrize(
    ("form", "spelling", "start"),
    [
        ("%b %d %H:%M:%S", "%b %d %H:%M:%S", "2026-12-31T20:00Z"),  # Syslog's, over New Year.
        (None, "%d/%m/%Y %H:%M", "2026-03-02T09:00Z"),
        (None, "%y/%m/%d %H:%M", "2026-03-02T09:00Z"),
        (None, "%Y-%m-%d %H:%M", "2026-10-24T22:00Z"),  # Summer time ends.
    ],
)
def test_a_backlog_has_the_times_that_listening_gives(form, spelling, start):
    lines = 'field = "s"\ntime = "t"\n' + (f'time_format = "{form}"' if form else "")
    times = [datetime.fromisoformat(start).timestamp() + 600 * n for n in range(50)]
    local = [datetime.fromtimestamp(time, ZoneInfo("Europe/Berlin")) for time in times]
    wire, read_at = one_input(lines, before=BERLIN), times[-1] + 5 * 86_400
    events = [
        wire.event("t/x", {"s": 1, "t": t.strftime(spelling)}, read_at=read_at) for t in local
    ]
    assert [(event.time, event.arrival) for event in events] == [(time, None) for time in times]


@pytest.mark.parametrize("size", [256, 100_000])
def test_overlong_keys_ids_and_side_values_are_cut_and_stay_distinct(size):
    wire = one_input(
        'each = "items"\nkey = "v"\nid = "v"\nside.a = "v"\n'
        'side.b = { field = "w" }\nside.c = { topic = "other" }\nfield = "s"'
    )
    seen = []
    for end in "xyx":
        long = "k" * size + end
        wire("other", long)
        event = wire.event("t/x", {"v": long, "items": [{"s": "open", "w": long}]})
        seen.append([event.key, event.id, *(event.side[name] for name in "abc")])
    assert all(len(text) == 255 and text.startswith("kkk") for text in seen[0])
    assert seen[0] == seen[2] and not {*seen[0]} & {*seen[1]}


def test_other_devices_are_routine_with_the_shipped_config():
    wire = Wire((Path(__file__).parents[2] / "config/home.toml").read_text(encoding="utf-8"))
    others = [{"state": "ON"}, {"pressure": 2}, {"action": ""}, "online", b"\xff\xd8\xff", b""]
    assert {outcome[1:] for outcome in wire.each("zigbee2mqtt/thing", *others)} <= ROUTINE


def test_a_partial_update_or_another_channel_is_routine():
    wire = one_input("""field = 'params."switch:0".output'""")
    updates = [{"switch:0": {"aenergy": 1}}, {"switch:1": {"output": True}}]
    assert wire.each("t/x", *({"params": p} for p in updates)) == ["!other_message"] * 2


def test_a_mistyped_field_is_told():
    assert one_input('field = "ocupancy"')("t/x", {"occupancy": True}) == ["!missing_field"]
    assert one_input('field = "a.Power"')("t/x", {"a": {"POWER": 1}}) == ["!missing_field"]
    assert one_input('each = "a"\nfield = "valeu"')("t/x", {"a": [{"value": 1}]}) == [
        "!missing_field"
    ]
    outcomes = one_input('field = "motion"').each("t/x", *[{"occupancy": True}] * 2 * PATIENCE)
    assert outcomes.count("!never_matched") == 1


def test_a_field_that_has_matched_is_not_doubted_after_a_restart():
    wire = one_input('field = "POWER"')
    assert wire.each("t/x", {"POWER": "ON"}, {"POWER1": "ON"}) == ["ON", "!other_message"]
    assert {*wire.restarted().each("t/x", *[{"POWER1": "ON"}] * PATIENCE)} == {"!other_message"}
