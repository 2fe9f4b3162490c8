"""What Home Assistant is shown of alerts, patterns and waits. `tests/home_assistant` runs it."""

from msgspec.structs import replace

from streamphi.core.options import ModelSettings
from streamphi.core.values import Alert
from streamphi.stream.summary import Matches, Summary, grouped
from streamphi.wire.entities import entities, state
from tests.wire.test_outputs import PREDICTION

NOON = 1_767_268_800.0  # 2026-01-01 in UTC.


def showing(*alerts, **fields):
    standing, latest = grouped(alerts)
    return state(Summary(None, 0, PREDICTION, standing=standing, latest=latest, **fields))


def raised(kind, seq=1, **fields):
    return Alert(kind=kind, state="raised", seq=seq, time=NOON + seq, **fields)


def test_only_a_target_that_can_alert_has_an_alert_and_only_a_timed_one_a_time():
    settings = ModelSettings(
        time="arrival",
        targets=[
            {"name": "a", "symbols": ["x"], "within": 1, "threshold": 0.5},
            {"name": "b", "symbols": ["x"], "within": "1h", "budget": 0.05},
            {"name": "c", "symbols": ["x"], "within": 2},
        ],
    )
    assert entities(settings, "t").keys() - entities(ModelSettings(), "t").keys() == {
        *("expected", "target_a", "target_b", "target_c", "alert_a", "alert_b", "expected_b")
    }


def test_no_name_from_the_config_gets_into_a_template():
    name = "') }}{{ 6 * 7"
    settings = ModelSettings(
        time="arrival",
        targets=[{"name": name, "symbols": ["x"], "within": "1h", "budget": 0.1}],
        patterns=[{"name": name, "steps": ["x"]}],
    )
    found = entities(settings, "t").values()
    templates = [text for e in found for key, text in e.items() if key.endswith("template")]
    assert {text.count("{{") for text in templates} == {1}


def test_attributes_say_what_was_unusual_silent_or_overdue():
    shown = showing(
        raised("unusual", symbol="oven", surprise_bits=9.04, expected={"hall": 0.1, "bed": 0.8}),
        raised("silence"),
        raised("overdue", 2, symbol="fridge"),
        raised("overdue", 3, key="order-1"),
        raised("target", target="stop", key="filler"),
        last_event_time=NOON,
        matches={"flood": Matches(4, NOON, "capper"), "never": Matches()},
    )
    assert {shown[field] for field in ("unusual", "silent", "overdue", "alert_stop")} == {"ON"}
    noon, since = "2026-01-01T12:00:00+00:00", "2026-01-01T12:00:01+00:00"
    assert (shown["pattern_flood"], shown["pattern_never"]) == (noon, None)
    assert shown["about"] == {
        "unusual": {
            **{"since": since, "symbol": "oven", "key": None},
            **{"expected": "bed", "surprise_bits": 9.0},
        },
        "silent": {"since": since, "last_event": noon, "last_symbol": "run"},
        "overdue": {
            **{"since": "2026-01-01T12:00:03+00:00", "count": 2},
            **{"symbols": ["fridge"], "keys": ["order-1"]},
        },
        "alert_stop": {"since": since, "count": 1, "keys": ["filler"]},
        "pattern_flood": {"count": 4, "key": "capper"},
        "pattern_never": {"count": 0, "key": None},
    }


def test_very_many_alerts_are_counted_and_only_the_latest_named():
    about = showing(*(raised("overdue", n, key=str(n)) for n in range(1000)))["about"]["overdue"]
    assert (about["count"], about["keys"]) == (1000, [str(n) for n in range(999, 989, -1)])


def expected(after, wait, **fields):
    prediction = replace(PREDICTION, next_in=[0.0, wait, None], **fields)
    return state(Summary(None, 0, prediction, last_event_time=NOON + after))["expected"]


def test_an_expected_time_is_so_coarse_that_most_events_leave_it_alone():
    assert {expected(n, 10.0 + n % 7) for n in range(200)} == {"2026-01-01T12:05:00+00:00"}
    assert {expected(n, 8 * 3600.0) for n in range(1, 3000)} == {"2026-01-01T21:00:00+00:00"}


def test_an_expected_time_is_unknown_without_evidence_a_key_or_a_date():
    assert expected(0, None) is expected(0, 5.0, key_known=False) is expected(0, 1e15) is None


def test_a_stream_that_judges_sessions_shows_the_latest_verdict():
    assert "session" in entities(ModelSettings(end_symbols=["end"]), "t")
    shown = showing(raised("session", key="k", signature="ab12", message="missing pay"))
    assert shown["session"] == "ON" and shown["about"]["session"]["message"] == "missing pay"


def test_alerts_on_readings_rates_and_new_symbols_say_what_they_are_about():
    assert "new_symbol" not in entities(ModelSettings(), "t")
    assert "new_symbol" in entities(ModelSettings(alerts=["new_symbol"]), "t")
    shown = showing(
        raised("reading", key="pump7", readings=["temp"], message="temp is 120"),
        raised("rate", symbol="login", count=900, usual=9.0),
        raised("new_symbol", symbols=["oom"]),
    )
    assert (shown["reading"], shown["rate"], shown["new_symbol"]) == ("ON",) * 3
    about = shown["about"]
    assert (about["reading"]["keys"], about["reading"]["readings"]) == (["pump7"], ["temp"])
    assert (about["rate"]["count"], about["new_symbol"]["symbols"]) == (900, ["oom"])
