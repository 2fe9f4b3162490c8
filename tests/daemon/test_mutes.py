"""Mutes hold back publishing and not the history. They and labels can be listed and undone."""

import random
import time

from streamphi import Learner
from streamphi.stream.records import Advance
from tests.daemon.rig import rigged
from tests.daemon.test_alert_history import ALLOWED, JAMS, WARNED, WARNINGS, listed, raised

SESSIONS = {"alerts": ["session"], "end_symbols": ["done"], "warm_up": 300}


def sessions(name, count, *symbols):
    return [{"symbol": y, "key": f"{name}{n}"} for n in range(count) for y in (*symbols, "done")]


async def test_a_planned_mute_holds_only_its_key_and_period_across_a_restart(tmp_path):
    async with rigged(tmp_path, model=JAMS, requests=ALLOWED) as rig:
        await rig.feed("a", "x")
        mute = (await rig.ask("mute", key="m1", until=20, **{"from": 10}))["data"]
        assert (mute["from"], mute["until"], mute["excuses"]) == (10, 20, False)

    async with rigged(tmp_path, model=JAMS, requests=ALLOWED) as rig:
        for now, key in [(9.0, "m1"), (10.0, "m1"), (11.0, "m2"), (20.0, "m1")]:
            await rig.feed("a", {"symbol": "jam", "key": key}, now)
        assert await listed(rig, "muted") == [False, False, True, False]
        assert [name.partition("-")[0] for name in raised(rig)] == ["2", "4", "5"]


async def test_only_published_alerts_are_cleared_and_one_that_outlasts_its_mute_is_told(new_rig):
    rig = await new_rig(model=WARNINGS, requests=ALLOWED)
    await rig.feed("a", WARNED)
    told = rig.connection.published["streamphi/alerts/a"]
    before = len(told)
    await rig.ask("mute", until="10s")
    await rig.feed("a", list("bababa"), 6.0)
    assert [alert["alert_ids"] for alert in told[before:]] == [raised(rig)[-1:]]
    summary = rig.registry.find("a").tail.summary
    assert (summary.alerts, summary.due, rig.history.standing()) == (0, 15.0, [])

    await rig.sleep_all()
    rig.registry.apply(rig.registry.find("a"), Advance(15.0, 1.0))
    assert await listed(rig, "muted", limit=3) == [False, True, True]
    assert (told[-1]["state"], told[-1]["seq"]) == ("raised", 207)
    assert len(rig.history.standing()) == 1


async def test_an_undone_mute_tells_what_stands_and_excuses_only_its_past(new_rig, monkeypatch):
    excused, now = [], time.time()
    monkeypatch.setattr(Learner, "excuse", lambda _, periods: excused.append(periods))
    rig = await new_rig(model=WARNINGS, requests=["mute", "mutes"])
    await rig.feed("a", "a", now)
    present = (await rig.ask("mute", now, until="1h", note="service"))["data"]
    planned = (await rig.ask("mute", now, until="1h", **{"from": "1d"}))["data"]
    await rig.ask("mute", now, until="1h", kind="unusual")
    assert excused[-1] == [(now, now + 3600), (now + 86_400, now + 90_000)]
    await rig.feed("a", WARNED[1:], now)
    assert not raised(rig) and len((await rig.ask("mutes"))["data"]) == 3

    for mute in (planned, present):
        await rig.ask("unmute", now + 0.001, mute_id=mute["mute_id"])
    assert excused[-1] == [(now, now + 0.001)] and len(raised(rig)) == 1
    assert [mute["kind"] for mute in (await rig.ask("mutes"))["data"]] == ["unusual"]


async def test_a_label_shows_in_the_history_until_it_is_taken_back(new_rig):
    rig = await new_rig(model=SESSIONS, requests=ALLOWED)
    await rig.feed("a", sessions("k", 150, "fill", "cap") + sessions("bad", 1, "fill"))
    (alert,) = (await rig.ask("alerts"))["data"]
    assert alert["trail"] == ["fill", "done"]
    label = {"signature": alert["signature"], "as": "abnormal"}
    await rig.ask("label", **label)
    assert ((await rig.ask("labels"))["data"], await listed(rig, "label")) == (
        [label],
        ["abnormal"],
    )
    await rig.ask("unlabel", signature=alert["signature"])
    assert ((await rig.ask("labels"))["data"], await listed(rig, "label")) == ([], [None])


async def test_a_reading_that_is_accepted_raises_a_new_normal_too(new_rig):
    rig = await new_rig(model={"alerts": ["reading"]})
    for n in range(700):  # One every ten minutes.
        temp = (60 if n < 500 else 120) + random.Random(n).random()
        await rig.feed("a", {"key": "oven", "readings": {"temp": temp}}, 1.7e9 + 600 * n)
    *_, notice, news, end = rig.connection.published["streamphi/alerts/a"]
    assert (notice["kind"], notice["state"]) == ("reading", "cleared")
    assert (news["kind"], news["key"], news["readings"]) == ("new_normal", "oven", ["temp"])
    assert end["alert_ids"] == [news["alert_id"]]


async def test_a_new_normal_raises_an_alert_even_while_sessions_are_muted(new_rig):
    rig = await new_rig(model=SESSIONS, requests=ALLOWED)
    await rig.feed("a", sessions("k", 150, "fill", "cap"))
    await rig.ask("mute", until="1h", kind="session")
    await rig.feed("a", sessions("bad", 200, "fill"))
    notice, news, end = rig.connection.published["streamphi/alerts/a"]
    assert (notice["kind"], notice["state"], notice["alert_ids"]) == ("session", "cleared", [])
    assert (news["kind"], news["state"], news["message"]) == (
        "new_normal",
        "raised",
        notice["message"],
    )
    assert end["alert_ids"] == await listed(rig, kind="new_normal") == [news["alert_id"]]


async def test_a_planned_holiday_is_quiet_in_a_backlog_and_a_shorter_gap_afterwards_is_told(
    new_rig,
):
    async def work(start):
        events = [{"symbol": "x", "time": start + 60 * n} for n in range(2000)]
        await rig.feed("a", events, events[-1]["time"])
        return events[-1]["time"]

    rig = await new_rig(model={"time": "event", "alerts": ["silence"]}, requests=ALLOWED)
    now, holiday = await work(1.7e9), 3 * 86_400
    await rig.ask("mute", now, until=now + holiday, **{"from": now + 30})
    now = await work(now + holiday + 30)
    assert not raised(rig)
    rig.registry.apply(rig.registry.find("a"), Advance(now + 3600, 1.0))
    await rig.settle()
    assert len(raised(rig)) == 1


async def test_a_fault_that_is_accepted_under_a_mute_is_told_when_the_mute_ends(tmp_path):
    tables = {"model": {"alerts": ["reading"]}, "requests": ALLOWED}
    start, end = 1.7e9, 1.7e9 + 600 * 700
    async with rigged(tmp_path, **tables) as rig:
        for n in range(700):
            temp = (60 if n < 500 else 120) + random.Random(n).random()
            await rig.feed("a", {"key": "oven", "readings": {"temp": temp}}, start + 600 * n)
            if n == 0:
                await rig.ask("mute", time=start, until=end)
        assert not rig.connection.published["streamphi/alerts/a"]
        await rig.sleep_all()

    async with rigged(tmp_path, **tables) as rig:
        assert await listed(rig, "muted", kind="new_normal") == [True]
        rig.registry.apply(rig.registry.find("a"), Advance(end, 1.0, None))
        await rig.settle()
        news, cleared = rig.connection.published["streamphi/alerts/a"]
        assert (news["kind"], news["key"]) == ("new_normal", "oven")
        assert cleared["alert_ids"] == await listed(rig, kind="new_normal") == [news["alert_id"]]
        assert not any(await listed(rig, "standing"))
        assert len(rig.history.lately("new_normal", end - 600, 10)) == 1  # For Alertmanager.
