"""The job's logic without Flink, beside `replay` and the daemon's decoder."""

import json
import tomllib
from collections import Counter

import pytest

from streamphi.flink import tables
from streamphi.flink.moving import Seeds
from streamphi.flink.routing import Refused, check
from streamphi.settings import Settings
from streamphi.store import Store
from streamphi.wire.decoder import Decoder
from tests.flink import sample
from tests.flink.sample import Slot, by_topic, replayed

SETTINGS = Settings.model_validate(tomllib.loads(sample.CONFIG))


@pytest.mark.parametrize("together", [1, 70])
@pytest.mark.parametrize("arrivals", [True, False])
def test_outputs_equal_replays_whenever_the_cache_is_lost(arrivals, together, tmp_path):
    rows, slot, outputs = sample.messages(80, 6, arrivals), Slot(SETTINGS), []
    for start in range(0, len(rows), 250):
        slot = Slot(SETTINGS, slot.states)
        outputs += slot.feed(rows[start : start + 250], together)
    assert by_topic(outputs) == replayed(rows, SETTINGS, tmp_path)


def test_timers_raise_in_a_silence_what_the_next_message_would_have(tmp_path):
    rows, slot = sample.messages(100, 3), Slot(SETTINGS)
    cut = next(n for n, row in enumerate(rows) if row.get("time", 0) > sample.START + 5000)
    outputs, timed = slot.feed(rows[:cut]), []
    awake = slot.find("doors/2")
    while (due := slot.keeper.next_timer(awake)) and due < rows[cut]["time"]:
        timed += slot.keeper.advance(awake, due + 0.002)
    assert "silence" in [json.loads(payload)["kind"] for _, payload in timed]
    outputs += timed + Slot(SETTINGS, slot.states).feed(rows[cut:])
    assert by_topic(outputs) == replayed(rows, SETTINGS, tmp_path)


def test_a_timer_gives_the_event_of_a_value_that_has_lasted():
    settings = Settings(inputs=[{"topic": "door", "lasts": "1m"}])
    slot, sent = Slot(settings), [(100.0, "open"), (130.0, "shut")]
    assert slot.feed({"topic": "door", "payload": p, "time": time} for time, p in sent) == []
    slot = Slot(settings, slot.states)
    awake = slot.find("door")
    assert slot.keeper.next_timer(awake) == 190
    assert slot.keeper.advance(awake, 160.002) == []
    assert [json.loads(p)["symbol"] for _, p in slot.keeper.advance(awake, 190.002)] == ["shut"]
    slot = Slot(settings, slot.states)
    assert slot.keeper.advance(slot.find("door"), 1000) == []


def test_without_a_timer_each_value_that_has_lasted_comes_with_the_next_message():
    slot = Slot(
        Settings(inputs=[{"topic": "+", "stream": "doors", "key": "{topic}", "lasts": "1m"}])
    )
    sent = [("a", 100.0), ("b", 101.0), ("c", 500.0)]
    outputs = slot.feed({"topic": door, "payload": "open", "time": time} for door, time in sent)
    assert [json.loads(payload)["key"] for _, payload in outputs] == ["a", "b"]


@pytest.mark.parametrize("together", [1, 9])
def test_an_id_expires_by_its_own_arrival_however_messages_gather(together):
    slot = Slot(Settings())
    late = Settings().limits.id_seconds + 10
    payload = json.dumps({"symbol": "a", "id": "x"})
    slot.feed(
        (
            {"topic": "streamphi/events/a", "payload": payload, "time": 1e9 + t}
            for t in (0, 1, late)
        ),
        together,
    )
    assert slot.counts == {"events": 2, "skipped duplicate_id": 1}


def test_streams_sleep_within_the_memory_limit_and_lose_nothing():
    small = SETTINGS.model_copy(update={"limits": type(SETTINGS.limits)(memory_mib=1)})
    rows, slot = sample.messages(6, 60), Slot(small)
    assert slot.feed(rows) == Slot(SETTINGS).feed(rows)
    assert slot.counts["sleeps"]


def test_a_message_for_several_streams_counts_each_skip_once():
    given = {"topic": "gw", "each": "tags", "field": "v", "stream": "{n}", "changes_only": True}
    settings = Settings(inputs=[given])
    sent = [{"a": 1, "b": 1}, {"b": 2}, {"a": 1, "b": 2}, {"a": None, "b": 1, "+": 1}]
    payloads = [json.dumps({"tags": [{"n": n, "v": v} for n, v in m.items()]}) for m in sent]
    slot, decoder = Slot(settings), Decoder(settings)
    slot.feed({"topic": "gw", "payload": payload} for payload in payloads)
    decoded = [decoder.decode("gw", payload.encode(), False, None) for payload in payloads]
    skips = Counter(f"skipped {reason}" for each in decoded for reason in each.skips)
    assert skips["skipped unchanged"] == 2
    assert slot.counts == skips + Counter(events=4)


def test_a_moved_stream_goes_on_with_what_its_input_remembered(tmp_path):
    sample.stored([{"topic": "doors/1/state", "payload": "open"}], SETTINGS, tmp_path)
    seeds = Seeds(tmp_path, SETTINGS)
    rows = [{"topic": "doors/1/state", "payload": payload} for payload in ("open", "shut")]
    outputs = Slot(SETTINGS, seeds=seeds).feed(rows)
    seeds.close()
    assert [json.loads(payload)["seq"] for _, payload in outputs] == [2]


def test_readings_held_for_bins_return_although_there_is_no_stream_yet(tmp_path):
    settings = Settings(inputs=[{"topic": "t", "bins": "auto"}])
    sample.stored([{"topic": "t", "payload": str(n % 3)} for n in range(30)], settings, tmp_path)
    with Store(tmp_path) as store:
        (decoder := Decoder(settings)).recall(store.remembered())
    decoded = [decoder.decode("t", b"1", False, None) for _ in range(30)]
    assert [len(events) for each in decoded for _, events in each.batches] == [60]


def test_a_topic_that_is_too_long_goes_to_no_stream_and_into_no_cache():
    router = Slot(Settings(inputs=[{"topic": "#", "stream": "all"}])).router
    assert router.streams("t" * 2000, b"a") == []
    assert router._route.cache_info().currsize == 0


def test_an_unchanged_state_is_no_event_once_its_input_has_another_topic():
    given = {"topic": "doors/+", "changes_only": True}
    rows = [{"topic": f"doors/{door}", "payload": "open"} for door in "ab"]
    slot = Slot(Settings(inputs=[given]))
    slot.feed(rows)
    later = Slot(Settings(inputs=[given | {"topic": ["doors/+", "gates/+"]}]), slot.states)
    assert later.feed(rows) == [] and later.counts["skipped unchanged"] == 2


def test_stored_streams_take_new_settings():
    rows, slot = [{"topic": "streamphi/events/a", "payload": x} for x in "abc"], Slot(Settings())
    slot.feed(rows)
    later = Slot(Settings(model={"top": 1}), slot.states)
    assert later.find("a").stream.learner.settings.top == 1
    assert json.loads(later.feed(rows)[-1][1])["seq"] == 6


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"stream": "{value}"}, "name the field"),
        ({"format": "sparkplug"}, "fixed name"),
        ({"side": {"m": {"topic": "weather"}}}, "which streams"),
        ({"stream": "{n}", "side": {"m": {"field": "t", "bins": "auto"}}}, "share the bins"),
    ],
)
def test_what_cannot_be_routed_is_refused(given, reason):
    with pytest.raises(Refused, match=reason):
        check(Settings(inputs=[{"topic": "a/+", **given}]))


def test_sql_is_split_outside_quotes_and_comments(tmp_path):
    (path := tmp_path / "t.sql").write_text("-- it's; no\nSET 'a' = 'b;c'; /* ; */ X ('--;');")
    assert tables.read(path) == (["X ('--;')"], {"a": "b;c"})
    path.write_text("X WITH ('scan.parallelism' = '3')")
    with pytest.raises(Refused, match="any order"):
        tables.read(path)


def test_a_sparkplug_stream_gets_the_births_that_it_needs():
    given = {"topic": "spBv1.0/plant/DDATA/+/+", "format": "sparkplug", "stream": "plant"}
    router = Slot(Settings(inputs=[given])).router
    for topic in ("DDATA/node/oven", "DBIRTH/node/oven", "NDEATH/node"):
        assert router.streams(f"spBv1.0/plant/{topic}", b"") == ["plant"]
    assert router.streams("spBv1.0/other/DDATA/node/oven", b"") == []
