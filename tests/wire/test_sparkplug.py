"""Sparkplug B, on payloads that pysparkplug encoded."""

import gzip
import subprocess
import sys
import zlib

import pytest

from streamphi.daemon.rebirths import MOST_NODES, PAUSE_SECONDS, Rebirths
from streamphi.wire.remembered import RememberedValues
from streamphi.wire.skips import REASONS, ROUTINE
from streamphi.wire.sparkplug import MAX_METRICS, SparkplugReader
from streamphi.wire.sparkplug_payloads import payload_class, rebirth_request
from streamphi.wire.sparkplug_topics import CERTIFICATES
from streamphi.wire.topics import matches
from tests.wire.decoding import one_input
from tests.wire.sparkplug.generate import START, VALUES
from tests.wire.sparkplug.line import DBIRTH, DDATA, DDEATH, MADE, NBIRTH, NCMD, NDATA, NDEATH

NAMED = 'symbol = "{metric}={value}"'
STATE = 'where = { metric = "Status/State" }'


def unborn(lines=NAMED, topic="spBv1.0/plant/#", before=""):
    return one_input(f'format = "sparkplug"\n{lines}', topic, before)


def born(*args, **options):
    wire = unborn(*args, **options)
    assert wire(NBIRTH, MADE["node_birth"]) + wire(DBIRTH, MADE["birth"]) == ["!birth"] * 2
    return wire


def test_every_datatype_is_read_as_it_was_written():
    reader = SparkplugReader(RememberedValues(10), 10_000)
    for topic, name in ((DBIRTH, "types_birth"), (DDATA, "types")):
        read = {metric.name: metric.value for metric in reader.read(topic, MADE[name]).metrics}
        assert repr(read) == repr(VALUES)


def test_aliases_and_datatypes_outlast_a_restart():
    wire = born().restarted()
    assert wire(DDATA, MADE["both"]) == ["Status/State=Held", "Temp=-7"]
    assert wire(DDATA, MADE["named"]) == ["Temp=-7", "Status/State=Held"]
    assert wire(NDATA, MADE["node_data"]) == ["Mode=manual"]


def test_without_a_birth_nothing_is_guessed():
    wire = unborn()
    assert wire(DDATA, MADE["both"]) == ["!no_birth"] * 2
    assert wire(DDATA, MADE["named"]) == ["Status/State=Held", "!no_birth"]  # Not Temp=65529.


def test_a_new_birth_replaces_the_aliases():
    wire = born()
    assert wire(DDATA, MADE["execute"]) == ["Status/State=Execute"]
    wire(DBIRTH, MADE["swapped_birth"])
    assert wire(DDATA, MADE["execute"]) == ["Temp=Execute"]
    assert wire(DBIRTH, MADE["birth"][:-3]) == ["!bad_sparkplug"]
    assert wire.restarted()(DDATA, MADE["execute"]) == ["!no_birth"]


@pytest.mark.parametrize(
    ("topic", "name"), [(NBIRTH, "next_node_birth"), (NDEATH, "node_death"), (DDEATH, "death")]
)
def test_aliases_end_with_the_session(topic, name):
    wire = born()
    assert {skip[1:] for skip in wire(topic, MADE[name])} <= ROUTINE
    wire = wire.restarted()
    assert wire(DDATA, MADE["execute"]) == ["!no_birth"]
    wire(NBIRTH, MADE["next_node_birth"])
    wire(DBIRTH, MADE["birth"])
    assert wire(NDEATH, MADE["node_death"]) == ["!stale_death"]
    assert wire(DDATA, MADE["execute"]) == ["Status/State=Execute"]


def test_retained_births_come_in_any_order_and_undo_nothing():
    wire = unborn(f"{STATE}\nchanges_only = true")
    for outcome in (["Execute"], ["!unchanged"]):
        wire(DBIRTH, MADE["birth"], retained=True)
        wire(NBIRTH, MADE["node_birth"], retained=True)
        wire(NDEATH, MADE["node_death"], retained=True)
        assert wire(DDATA, MADE["execute"]) == outcome


def test_a_birth_is_each_metrics_starting_point():
    wire = born("changes_only = true")
    assert wire(DDATA, MADE["idle"]) == ["!unchanged"]
    assert wire.each(DDATA, MADE["both"], MADE["both"]) == ["Held", "-7", *["!unchanged"] * 2]


@pytest.mark.parametrize("topic", ["spBv1.0/plant/DDATA/+/+", "spBv1.0/+/DDATA/#", DDATA, "#"])
def test_an_input_of_data_alone_hears_births_and_deaths(topic):
    wire = born(f"{STATE}\nchanges_only = true", topic)
    for needed in (NBIRTH, NDEATH, DBIRTH, DDEATH, DDATA):
        assert sum(matches(wanted, needed) for wanted in wire.decoder.subscriptions) == 1
    assert wire.each(DDATA, MADE["idle"], MADE["execute"]) == ["!unchanged", "Execute"]


def test_fields_and_times():
    wire = born('stream = "{group}/{node}"\nkey = "device"\ntime = "time"')
    [(stream, events)] = wire.decode(DDATA, MADE["both"]).batches
    assert stream == "plant/line1"
    assert [(e.key, e.time) for e in events] == [("filler", 1770000004.25), ("filler", 1770000005)]


def test_null_and_historical_values_are_no_events():
    assert born()(DDATA, MADE["null"]) == ["Status/State=Execute", "!ignored"]
    assert born()(DDATA, MADE["historical"]) == ["!historical"]
    wire = born('where = { historical = [true, false] }\ntime = "time"')
    assert wire.event(DDATA, MADE["historical"]).time == START / 1000 - 60


def test_deaths_and_returns_are_events_for_an_input_that_asks():
    wire = born('where = { metric = "$online" }\nmap = { false = "down", true = "up" }')
    assert wire.each(DDEATH, MADE["death"], MADE["death"]) == ["down", "!stale_death"]
    assert wire.each(DBIRTH, MADE["birth"], MADE["birth"]) == ["up", "!birth"]
    assert wire(NDEATH, MADE["node_death"]) == ["down"]


LINKS = """where = { metric = "$online" }
map = { false = "down", true = "up" }
symbol = "{topic[3:]} {value}"
rebirth = true"""


def node_death(session):
    return payload_class()(metrics=[{"name": b"bdSeq", "long_value": session}]).SerializeToString()


def links(wire, *message, **flags):
    return [outcome for outcome in wire(*message, **flags) if not outcome.startswith("!")]


@pytest.mark.parametrize(
    ("topic", "name"), [(NDATA, "node_data"), (DDATA, "named"), (DBIRTH, "birth")]
)
@pytest.mark.parametrize("next_session", [0, 3, 4])
def test_a_node_whose_birth_was_missed_is_online_until_its_next_death(topic, name, next_session):
    wire = born(LINKS)
    assert wire(NDEATH, node_death(3)) == ["line1 down"]
    wire = wire.restarted()
    assert links(wire, topic, MADE[name], retained=True) == []
    assert links(wire, topic, MADE[name]) == ["line1 up"]
    assert links(wire, topic, MADE[name]) == []
    assert wire.restarted()(NDEATH, node_death(next_session)) == ["line1 down"]


def test_a_later_sessions_death_is_never_stale():
    wire = born(LINKS)
    assert wire.each(NDEATH, node_death(255), node_death(4)) == ["!stale_death", "line1 down"]
    assert wire(NDEATH, node_death(5)) == ["line1 up", "line1 down"]


def test_a_missed_birth_is_asked_for_even_if_the_data_has_names():
    wire, held = born(LINKS), {"name": b"State", "string_value": b"Held"}
    data = payload_class()(metrics=[held]).SerializeToString()
    assert wire.decode(DDATA, data, arrival=1.0).rebirth is None
    wire(NDEATH, node_death(3))
    assert wire.decode(DDATA, data, arrival=2.0).rebirth == NCMD
    wire(DBIRTH, MADE["birth"])
    assert wire.decode(DDATA, data, arrival=3.0).rebirth is None


def test_a_death_stored_by_format_2_still_ends_the_aliases():
    wire = born()
    for name, stored in wire.stored.items():
        if b'"session":3' in stored:
            wire.stored[name] = stored.replace(b'"dead":false,"explains":true', b'"dead":true')
    assert wire.restarted().each(DDATA, MADE["execute"], MADE["execute"]) == ["!no_birth"] * 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_brokers_retained_births_replace_missed_ones(order):
    wire = born(f'{NAMED}\n[[inputs]]\ntopic = "spBv1.0/#"\nformat = "sparkplug"\n{LINKS}')
    wire(NDEATH, node_death(3))
    assert links(wire, CERTIFICATES + NBIRTH, MADE["node_birth"], retained=True) == []
    told = []
    for topic, name in [(NBIRTH, "next_node_birth"), (DBIRTH, "swapped_birth")][::order]:
        assert any(matches(f, CERTIFICATES + topic) for f in wire.decoder.subscriptions)
        told += links(wire, CERTIFICATES + topic, MADE[name], retained=True)
    assert told == ["line1 up"]
    assert links(wire, DDATA, MADE["execute"]) == ["Temp=Execute"]


def test_the_retained_birth_of_a_session_that_has_died_shows_no_life():
    wire = unborn(LINKS)
    assert wire(NDEATH, node_death(3)) == ["line1 down"]
    assert links(wire, CERTIFICATES + NBIRTH, MADE["node_birth"], retained=True) == []


@pytest.mark.parametrize(
    ("quality", "outcome"),
    [("0408031800", "!bad_quality"), ("05080318c001", "6"), ("05080318f403", "!bad_quality")],
    ids=["bad", "good", "stale"],
)
def test_only_values_of_good_quality_are_events(quality, outcome):
    properties = b"\x0a\x07Quality\x12" + bytes.fromhex(quality)
    metric = b"\x0a\x05State\x20\x03\x50\x06\x4a%c%b" % (len(properties), properties)
    assert born("")(NDATA, b"\x12%c%b" % (len(metric), metric)) == [outcome]


def test_a_templates_members_are_metrics():
    wire = unborn()
    wire(DBIRTH, MADE["motor_birth"])
    assert wire(DDATA, MADE["motor"]) == ["M1/Speed=-1500"]


def test_commands_and_hosts_are_routine():
    wire = born(topic="spBv1.0/#")
    assert wire(NCMD, MADE["rebirth"]) == ["!no_metrics"]
    assert wire("spBv1.0/STATE/scada", MADE["host_state"]) == ["!no_metrics"]
    assert "no_metrics" in ROUTINE


@pytest.mark.parametrize(("topic", "routine"), [("spBv1.0/#", False), ("#", True)])
def test_without_the_format_the_skip_names_it(topic, routine):
    [reason] = one_input("", topic).decode(DDATA, MADE["both"]).skips
    assert 'format = "sparkplug"' in REASONS[reason]
    assert (reason in ROUTINE) == routine


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_compressed_payloads_are_read_up_to_the_limit(compress):
    def packed(body):
        return payload_class()(uuid=b"SPBV1.0_COMPRESSED", body=body).SerializeToString()

    wire = born(before="limits.payload_bytes = 2000")
    assert wire(DDATA, packed(compress(MADE["execute"]))) == ["Status/State=Execute"]
    assert wire(DDATA, packed(compress(MADE["execute"])[:-6])) == ["!bad_sparkplug"]
    assert wire(DDATA, packed(compress(MADE["execute"] * 1000))) == ["!too_large"]


def test_a_messages_metrics_are_bounded():
    assert born()(DDATA, b"\x12\x00" * (MAX_METRICS + 1)) == ["!too_large"]
    nested = payload_class()()
    members = nested.metrics.add(name=b"udt").template_value
    members.MergeFromString(b"\x12\x00" * MAX_METRICS)
    assert born()(DDATA, nested.SerializeToString()) == ["!too_large"]


def test_a_rebirth_is_wanted_only_if_set_and_needed():
    def wanted(wire, **flags):
        return wire.decode(DDATA, MADE["both"], **{"arrival": START / 1000} | flags).rebirth

    assert wanted(unborn("rebirth = true")) == NCMD
    assert wanted(unborn()) is None
    assert wanted(born("rebirth = true")) is None
    assert wanted(unborn("rebirth = true"), arrival=None) is None
    assert wanted(unborn("rebirth = true"), retained=True) is None
    assert rebirth_request(START / 1000) == MADE["rebirth"]


def test_rebirths_are_limited_for_each_node_and_in_all():
    sent = []
    rebirths = Rebirths(lambda topic, _: sent.append(topic) or True)
    for second in range(PAUSE_SECONDS + 1):
        rebirths.ask(NCMD, START / 1000, second)
    assert sent == [NCMD] * 2
    for node in range(2 * MOST_NODES):
        rebirths.ask(f"{NCMD}{node}", START / 1000, 3 * PAUSE_SECONDS)
    assert len(sent) == 2 + MOST_NODES


def test_protobuf_is_imported_only_when_needed():
    code = "import sys, streamphi.wire.decoder; sys.exit('google.protobuf' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("readings", "name"),
    [
        ('{ "{metric}" = "value" }', "Temp"),
        ('{ "{metric}" = "@" }', "Temp"),
        ('{ t = "Temp" }', "t"),
    ],
)
def test_numeric_metrics_are_readings(readings, name):
    decoded = born(f"readings = {readings}").decode(DDATA, MADE["both"])
    [(_, [event])] = decoded.batches
    assert (event.symbol, event.readings, decoded.skips) == (None, {name: -7}, ["filtered"])
