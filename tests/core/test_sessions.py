"""Verdicts on whole sessions. Every stream here is simulated."""

import random

import pytest

from streamphi import Event, Learner
from streamphi.core.sessions import kinds
from streamphi.core.values import SymbolCount
from streamphi.stream.records import Heard, Learn
from streamphi.stream.stream import Stream

ORDER = ["login", "view", "pay", "ship", "end"]
GLANCE = ["login", "view", "leave", "end"]


def usual(count, seed=0):
    dice = random.Random(seed)
    return [dice.choice([ORDER, ORDER, GLANCE]) for _ in range(count)]


def feed(learner, sessions, name="s"):
    events = [Event(s, key=f"{name}{n}") for n, each in enumerate(sessions) for s in each]
    return learner.learn(events).alerts


def trained(sessions=None, **settings):
    sessions = sessions or usual(400)
    defaults = {"end_symbols": ["end"], "alerts": ["session"], "warm_up": sum(map(len, sessions))}
    learner = Learner(**defaults | settings)
    assert feed(learner, sessions, "warm") == []
    return learner


def raised(alerts):
    return [alert for alert in alerts if alert.state == "raised"]


def notices(alerts):
    return [alert for alert in alerts if alert.state == "cleared" and alert.signature]


def with_symbol(sessions, symbol):
    return [[each[0], symbol, *each[1:]] for each in sessions]


@pytest.mark.parametrize(
    ("session", "missing", "extra", "words"),
    [
        (["login", "view", "pay", "end"], ["ship"], [], "missing ship"),
        (["login", "view", "pay", "ship", "leave", "end"], [], ["leave"], "extra leave"),
        (["login", "oops", "worse", "end"], [], ["oops"], "extra oops"),
        (["login", "view", "pay", "pay", "ship", "end"], [], [], "pay came 2 times, usually 1"),
        (["login", "view", "ship", "pay", "end"], [], [], "pay came straight after ship"),
    ],
)
def test_a_broken_session_gets_one_alert_that_says_why(session, missing, extra, words):
    learner = trained()
    first, second = feed(learner, [session, ORDER, session])
    assert (first.key, second.key, first.missing, first.extra) == ("s0", "s2", missing, extra)
    assert words in first.message
    assert (
        first.signature == second.signature == feed(trained(usual(300, 1)), [session])[0].signature
    )
    assert (learner.totals().sessions_judged, learner.totals().sessions_flagged) == (3, 2)


def test_a_new_symbol_is_flagged_before_its_session_ends():
    assert [alert.extra for alert in feed(trained(), [["login", "oops"]])] == [["oops"]]


def test_counts_that_always_matched_must_match():
    dice = random.Random(0)
    sessions = [["open"] * n + ["close"] * n + ["end"] for n in dice.choices([2, 3, 4], k=300)]
    (alert,) = feed(trained(sessions), [["open"] * 4 + ["close"] * 3 + ["end"]])
    assert alert.counts == {"close": SymbolCount(3, (4, 4))}


@pytest.mark.parametrize("ends", [["end"], []])
def test_a_session_that_stops_half_way_is_flagged_when_it_times_out(ends):
    learner = Learner(time="arrival", key_timeout="1m", end_symbols=ends, alerts=["session"])
    for n, session in enumerate([*usual(100), ORDER[:2]]):
        events = [Event(symbol, key=str(n), arrival=1.8e9 + n) for symbol in session]
        assert learner.learn(events).alerts == []
    (alert,) = learner.advance(1.8e9 + 200)
    assert (alert.key, learner.raised()) == ("100", [alert])
    assert "timed out; missing" in alert.message
    assert [alert.state for alert in learner.advance(1.8e9 + 600)] == ["cleared"]
    assert learner.raised() == []


def test_a_stream_without_keys_has_sessions():
    learner = Learner(end_symbols=["end"], alerts=["session"])
    learner.learn_many([symbol for session in usual(100) for symbol in session])
    for symbol in ["login", "view", "pay", "end"]:
        learner.learn_one(symbol)
    assert [(alert.key, alert.missing) for alert in learner.raised()] == [(None, ["ship"])]


def test_sessions_cut_by_an_outage_are_not_flagged():
    learner = trained()
    feed(learner, [ORDER[:2]])
    learner.interrupt()
    assert feed(learner, [ORDER[3:], ORDER[2:]]) == []
    assert len(raised(feed(learner, [*usual(20), ORDER[2:]], "later"))) == 1


def test_a_session_that_stopped_short_is_compared_with_the_kind_that_it_began_as():
    long = ["login", "view", "cart", "pay", "pack", "ship", "end"]
    learner = trained([long, ["login", "view", "end"]] * 200, key_timeout="1m")
    learner.learn([Event(symbol, key="k", arrival=1e9) for symbol in long[:3]])
    [alert] = raised(learner.advance(1e9 + 61))
    assert (alert.missing, alert.extra) == (["end", "pack", "pay", "ship"], [])


@pytest.mark.parametrize(
    ("first", "later", "judged"),
    [
        (Heard(1.0, 1.0, lost_at=0.5), Heard(9.0, 9.0), True),
        (Heard(1.0, 1.0, lost_at=0.5), Heard(9.0, 9.0, lost_at=0.5), True),
        (Heard(1.0, 1.0), Heard(9.0, 9.0, lost_at=8.0), False),
        (Heard(1.0, 1.0, at_most_once=True), Heard(9.0, 9.0), False),
    ],
)
def test_a_session_is_judged_across_a_restart_that_lost_nothing(first, later, judged):
    sessions = [*usual(400), ORDER[:2]]
    events = [Event(s, key=str(n)) for n, each in enumerate(sessions) for s in each]
    stream = Stream("shop", Learner(end_symbols=["end"], warm_up=len(events)))
    stream.apply(Learn(events, first))
    stream.apply(Learn([Event("end", key="400")], later))
    assert stream.learner.totals().sessions_flagged == judged


def test_an_evicted_key_is_not_judged_nor_is_its_tail():
    learner = trained(max_keys=1)
    assert feed(learner, [ORDER[:2], ORDER]) + feed(learner, [ORDER[2:]]) == []


def test_keys_that_were_open_in_an_older_snapshot_are_not_judged():
    learner = trained(warm_up=100)
    learner.learn([Event("login", key="old")])
    snapshot = learner.snapshot()
    del snapshot["sessions"]
    learner = Learner.restore(snapshot)
    assert feed(learner, usual(100)) + learner.learn([Event("end", key="old")]).alerts == []
    assert len(feed(learner, [["login", "end"]])) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda session: [session[0], "banner", *session[1:]],
        lambda session: [symbol for symbol in session if symbol != "view"],
        lambda session: [session[0], *session],
        lambda session: ["charge" if symbol == "leave" else symbol for symbol in session],
    ],
    ids=["adds", "removes", "repeats", "renames in a third"],
)
def test_a_release_is_admitted_with_one_notice(change):
    learner = trained()
    alerts = feed(learner, map(change, usual(600, 1)))
    (notice,) = notices(alerts)
    assert 0 < len(raised(alerts)) < 100
    assert (notice.key, learner.raised(), learner.totals().kinds_admitted) == (None, [], 1)
    assert len(raised(feed(learner, [["login", "end"]], "after"))) == 1


def test_a_release_that_was_rolled_back_is_forgotten():
    learner, stopped = trained(), ["login", "end"]
    assert len(notices(feed(learner, [stopped] * 100))) == 1
    assert feed(learner, usual(2400)) == []
    assert len(raised(feed(learner, [stopped]))) == 1


@pytest.mark.parametrize("every", [10, 3])
@pytest.mark.parametrize("fault", [["login", "oops", "end"], ["login", "end"], ["new{}", "end"]])
def test_an_incident_beside_normal_sessions_stays_flagged(every, fault):
    sessions = usual(200 * every, 1)
    sessions[::every] = [[symbol.format(n) for symbol in fault] for n in range(200)]
    alerts = feed(trained(), sessions)
    assert [alert.key for alert in alerts] == [f"s{n * every}" for n in range(200)]


def test_where_every_session_differs_the_rate_is_a_share_of_sessions():
    dice, pages = random.Random(0), [f"page{n}" for n in range(40)]
    weights = [1 / n for n in range(1, 41)]
    sessions = [[*dice.choices(pages, weights, k=8), "end"] for _ in range(3000)]
    learner = Learner(end_symbols=["end"], alerts=["session"], false_alarm_rate=0.01)
    feed(learner, sessions[:1000])
    assert 5 <= len(raised(feed(learner, sessions[1000:]))) <= 40


def test_where_every_session_differs_the_score_ranks_them_and_the_limits_are_told():
    dice, calls = random.Random(0), [f"call{n}" for n in range(60)]

    def trace(steps):
        at = dice.randrange(60)
        return [*(calls[at := (at + dice.choice(steps)) % 60] for _ in range(12)), "end"]

    learner = trained([trace([1, 2]) for _ in range(300)], false_alarm_rate=0.01)
    learner.judged_sessions()
    alerts = feed(learner, [trace([1, 2] if n % 50 else [1, 7, 20]) for n in range(200)])
    judged = sorted(learner.judged_sessions(), key=lambda each: -each.score)
    odd = {"s0", "s50", "s100", "s150"}
    assert len(judged) == 200 and {each.key for each in judged[:4]} == odd
    assert {alert.key for alert in raised(alerts)} == {each.key for each in judged if each.flagged}
    assert odd <= {alert.key for alert in raised(alerts)} and len(raised(alerts)) < 8
    assert "can't be told from the usual variety" in learner.session_notes()[0]
    assert trained().session_notes() == []


def test_a_flagged_session_scores_above_the_others_and_is_told_once():
    learner = trained()
    learner.judged_sessions()
    feed(learner, [ORDER, ["login", "oops", "end"], GLANCE, ["login", "end"]])
    judged = sorted(learner.judged_sessions(), key=lambda each: each.score)
    assert [each.flagged for each in judged] == [False, False, True, True]
    assert {each.key for each in judged[2:]} == {"s1", "s3"}


def fines(count):
    """A third are paid at once. The others get a reminder much later, and later still a penalty."""
    steps = []
    for n in range(count):
        slow = [(300, "remind"), (900, "penalty"), (1000, "end")]
        path = [(0, "fine"), *(slow if n % 3 else [(5, "pay"), (6, "end")])]
        steps += [(n + after, str(n), symbol) for after, symbol in path]
    return [Event(symbol, key=key) for _, key, symbol in sorted(steps)]


def test_a_late_step_is_not_abnormal_because_only_quick_cases_have_ended():
    learner, events = Learner(end_symbols=["end"], alerts=["session"]), fines(3000)
    assert learner.learn(events[:2000]).alerts == []
    assert len(raised(feed(learner, [["fine", "oops", "end"]]))) == 1  # A quick one is judged.
    assert raised(learner.learn(events[2000:]).alerts) == []


def test_a_verdict_blames_what_is_rare():
    repaired = ["login", "view", "pay", "error", "retry", "end"]
    learner = trained([repaired if n % 200 == 1 else ORDER for n in range(2000)])
    (alert,) = feed(learner, [[*repaired[:-1], "ship", "end"]])
    assert (alert.missing, alert.extra) == ([], ["error", "retry"])


def test_a_rare_fault_among_the_first_sessions_does_not_stay_normal():
    learner, stopped = Learner(end_symbols=["end"], alerts=["session"]), ["login", "end"]
    feed(learner, [ORDER, stopped, *[ORDER] * 600])
    assert len(raised(feed(learner, [stopped], "later"))) == 1


@pytest.mark.parametrize("last", ["end", None])
def test_a_session_may_end_by_its_events_mark(last):
    learner = Learner(marked_ends=True, alerts=["session"])
    for n, session in enumerate([*usual(100), ["login", "view", "pay", "end"]]):
        events = [Event(symbol, key=str(n)) for symbol in session[:-1]]
        learner.learn([*events, Event(last, key=str(n), end=True)])
    assert [(alert.key, alert.missing) for alert in learner.raised()] == [("100", ["ship"])]


def test_a_long_session_is_counted_whole():
    learner = trained([["open", *["read", "write"] * 40, "end"]] * 100)
    (alert,) = feed(learner, [["open", *["read", "write"] * 39, "end"]])
    assert alert.counts["read"] == SymbolCount(39, (40, 40))


@pytest.mark.parametrize(
    "odd", [["login", "oops", "worse", "end"], ["login", "end"], [*ORDER[:3], *ORDER[2:]]]
)
def test_a_label_is_stored_and_can_be_changed(odd):
    signature = feed(trained(), [odd])[0].signature
    learner = trained()
    learner.label(signature, normal=True)  # It has not seen this signature.
    learner = Learner.restore(learner.snapshot())
    assert feed(learner, [odd] * 3) == []
    learner.label(signature.upper(), normal=False)
    alerts = feed(learner, [odd] * 150)
    assert [(alert.state, alert.signature) for alert in alerts] == [("raised", signature)] * 150


def test_a_label_takes_back_an_admission():
    learner, sessions = trained(), with_symbol(usual(100), "banner")
    learner.label(notices(feed(learner, sessions))[0].signature, normal=False)
    assert len(raised(feed(learner, sessions))) == 100


@pytest.mark.parametrize("signature", ["", "abc", "g" * 12, "a" * 13, None])
def test_a_malformed_signature_is_refused(signature):
    with pytest.raises(ValueError, match="12 hex digits"):
        Learner().label(signature, normal=True)


def test_a_frozen_stream_judges_and_admits_nothing():
    learner = trained()
    learner.frozen = True
    assert len(raised(feed(learner, with_symbol(usual(150), "banner")))) == 150


def test_what_is_kept_is_bounded():
    dice = random.Random(0)
    learner = Learner(end_symbols=["end"], alerts=["session"], max_symbols=100, max_depth=1)
    feed(learner, [[*map(str, dice.sample(range(5000), 3)), "end"] for _ in range(1500)])
    judge = learner._pipeline.sessions.judge
    assert len(judge.normal.kinds) <= kinds.MOST_KINDS
    assert len(judge.normal.holders) <= 104
    before = judge.memory_bytes
    learner.shrink((False, True))
    assert judge.memory_bytes < before


def test_batches_single_events_and_a_restored_learner_agree():
    dice, events = random.Random(2), []
    for n, session in enumerate(usual(300) + with_symbol(usual(200), "banner")):
        if n > 60 and dice.random() < 0.1:
            session = dice.choice([session[:2], [f"oops{n % 3}", *session], session[1:]])
        events += [
            Event(symbol, key=str(n), arrival=1.8e9 + 30 * n + 17 * at)
            for at, symbol in enumerate(session)
        ]
    events.sort(key=lambda event: event.arrival)
    settings = {"end_symbols": ["end"], "time": "arrival", "key_timeout": "10m"}
    whole, single, alerts = Learner(**settings), Learner(**settings), []
    for at, event in enumerate(events):
        alerts += single.learn([event]).alerts
        if at % 97 == 0:
            single = Learner.restore(single.snapshot())
    assert whole.learn(events).alerts == alerts
    assert ["banner"] in [notice.extra for notice in notices(alerts)]
    assert whole.snapshot()["sessions"] == single.snapshot()["sessions"]


def test_a_session_that_never_ends_is_flagged_even_where_every_session_differs():
    dice = random.Random(0)
    sessions = [[*map(str, dice.sample(range(1000), 4)), "end"] for _ in range(200)]
    learner = trained(sessions, key_timeout="1m", time="arrival")
    learner.learn([Event(symbol, key="stuck", arrival=1.8e9) for symbol in sessions[0][:-1]])
    (alert,) = learner.advance(1.8e9 + 100)
    assert (alert.key, alert.missing) == ("stuck", ["end"])
