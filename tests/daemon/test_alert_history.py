"""The history holds each alert once, whatever happens to the daemon, and within its bounds."""

import asyncio
import time
import zipfile

import pytest

from streamphi import Event, Learner
from streamphi.daemon.alertmanager import Alertmanager
from streamphi.daemon.expiry import expire
from streamphi.store import Store
from streamphi.store.alert_history import AlertHistory, Search
from streamphi.stream.records import Heard, Learn
from streamphi.stream.stream import Stream
from streamphi.wire.requests import CHANGING_VERBS, READING_VERBS
from tests.daemon.rig import rigged
from tests.e2e.servers import ROOT

ALLOWED = [*READING_VERBS, *CHANGING_VERBS]
JAMS = {"alerts": ["pattern"], "patterns": [{"name": "jammed", "steps": ["jam"]}]}
SOON = {"name": "soon", "symbols": ["b"], "within": 1, "threshold": 0.9}
WARNINGS = {"alerts": ["target"], "targets": [SOON]}
WARNED = list("ab" * 100 + "a")  # A warning stands after each a.


def raised(rig, stream="a"):
    told = rig.connection.published[f"streamphi/alerts/{stream}"]
    return [alert["alert_id"] for alert in told if alert["state"] == "raised"]


async def listed(rig, field="alert_id", **search):
    return [alert.get(field) for alert in (await rig.ask("alerts", **search))["data"]]


async def test_it_outlasts_sleep_and_restarts_and_is_searched_without_waking(tmp_path):
    async with rigged(tmp_path, model=JAMS) as rig:
        for n in range(20):
            await rig.feed("a", {"symbol": "jam", "key": f"m{n % 2}"}, 10.0 + n)
            if n == 17:
                await rig.feed("other", "jam", 27.5)
                await rig.sleep_all()
        ids = raised(rig)[::-1]

    async with rigged(tmp_path, model=JAMS) as rig:
        assert await listed(rig) == ids
        assert await listed(rig, key="m1") == ids[::2]
        assert await listed(rig, "time", since=12, before=15) == [14, 13, 12]
        assert await listed(rig, "time", since="3s", time=30.0) == [29, 28, 27]
        assert await listed(rig, before=ids[4], limit=2) == ids[5:7]
        assert await listed(rig, kind="session") == await listed(rig, key="m") == []
        everywhere = rig.history.page(Search(limit=4)).alerts
        assert [alert.stream for alert in everywhere] == ["a", "a", "other", "a"]
        assert rig.history.keys("m", 5) == [("a", "m0"), ("a", "m1")]
        assert not rig.registry.awake


async def test_pages_of_one_moments_alerts_miss_and_repeat_none_across_a_reset(new_rig):
    rig = await new_rig(model=JAMS, requests=ALLOWED)
    await rig.feed("a", ["jam"] * 125)
    await rig.ask("reset")
    await rig.feed("a", ["jam"] * 125)  # The same ids again.
    pages = [await rig.ask("alerts")]
    while "more" in pages[-1]:
        pages.append(await rig.ask("alerts", before=pages[-1]["more"]))
    assert [len(page["data"]) for page in pages] == [100, 100, 50]
    assert [alert["alert_id"] for page in pages for alert in page["data"]] == raised(rig)[::-1]


async def test_a_kill_between_storing_and_learning_loses_no_alert_and_doubles_none(tmp_path):
    async with rigged(tmp_path, model=JAMS) as rig:
        await rig.feed("a", ["jam"] * 3)
        rig.registry.find("a").pause()
        rig.receive("a", ["jam"] * 300)
        rig.pump.turn(lambda: 0.0)
        await rig.committer.now()
        assert len(raised(rig)) == 3

    for published in (300, 0):
        async with rigged(tmp_path, model=JAMS) as rig:
            rig.registry.find("a")
            assert await listed(rig, "seq", limit=1000) == list(range(303, 0, -1))
            assert len(raised(rig)) == published


async def test_a_row_says_whether_it_stands_came_true_and_was_acknowledged(tmp_path):
    async with rigged(tmp_path, model=WARNINGS, requests=ALLOWED) as rig:
        await rig.feed("a", [*WARNED, "c", *"ab" * 200, "a"])
        last = raised(rig)[-1]
        await rig.sleep_all()
        assert (await rig.ask("acknowledge", alert_id=last, note="seen"))["status"] == "ok"
        assert "no alert" in (await rig.ask("acknowledge", alert_id="1-0"))["error"]
        assert not rig.registry.awake

    async with rigged(tmp_path, model=WARNINGS, requests=ALLOWED) as rig:
        fields = ("standing", "came_true", "acknowledged", "note")
        rows = (await rig.ask("alerts", limit=1000))["data"]
        rows = [row for row in rows if row["seq"] in (199, 201, 603)]
        assert [tuple(map(row.get, fields)) for row in rows] == [
            (True, None, True, "seen"),
            (False, False, False, None),
            (False, True, False, None),
        ]
        await rig.ask("reset")
        assert not any(await listed(rig, "standing"))


async def test_old_alerts_expire_unless_they_stand(new_rig):
    rig = await new_rig(model=WARNINGS, alerts={"keep": "1h"})
    await rig.feed("a", WARNED + ["b", "a"] * 1200, time.time() - 3700)
    await rig.feed("new", WARNED, time.time() - 3500)
    expiring = asyncio.create_task(
        expire(rig.config, rig.history, rig.store.journal, rig.committer)
    )
    async with asyncio.timeout(30):
        while await listed(rig, "standing") != [True]:
            await asyncio.sleep(0.01)
    expiring.cancel()
    assert await listed(rig, stream="new") == raised(rig, "new")[::-1]


async def test_the_disk_holds_no_more_than_its_limit_and_keeps_the_latest(new_rig):
    rig = await new_rig(model=JAMS, limits={"history_bytes": 500_000})
    for batch in range(10):
        await rig.feed(
            "a", [{"symbol": "jam", "key": f"key-{n}"} for n in range(1000)], 5.0 + batch
        )
    kept = await listed(rig, limit=10_000)
    assert len(kept) > 1000 and kept == raised(rig)[::-1][: len(kept)]
    query = "SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'alerts%'"
    assert rig.store.catalogue.rows(query)[0][0] < 600_000


async def test_a_removed_stream_takes_its_alerts_along(new_rig):
    rig = await new_rig(model=JAMS)
    await rig.feed("a", ["jam"] * 5)
    rig.registry.drop(awake := rig.registry.find("a"))
    rig.store.journal.remove(awake.tail)
    await rig.committer.now()
    assert rig.store.catalogue.rows("SELECT bytes, (SELECT count(*) FROM alerts) FROM history") == [
        (0, 0)
    ]
    await rig.feed("a", "jam")
    assert await listed(rig, "seq") == [1]


async def test_no_question_takes_more_work_in_a_longer_history(new_rig):
    def steps_of_sqlite(history, db):
        counted = []
        db.set_progress_handler(lambda: counted.append(1), 10)
        for search in (
            *(Search(), Search("a"), Search(kind="rate"), Search("a", "rate"), Search("rare")),
            *(Search("a", key="k1", limit=3), Search("a", before=6.0), Search(since=1e9)),
        ):
            history.page(search)
        history.kinds("a"), history.keys("k", 3), history.standing(), history.oldest_time()
        history.lately("pattern", 0, 5), history.number("a", raised(rig)[0])
        return len(counted)

    rig, work = await new_rig(model=JAMS), []
    await rig.feed("rare", "jam")
    for now in range(5, 45):
        await rig.feed("a", [{"symbol": "jam", "key": f"k{n % 2}"} for n in range(250)], float(now))
        if now in (8, 44):
            work.append(steps_of_sqlite(AlertHistory(rig.store.catalogue), rig.store._db))
    assert work[1] < 1.1 * work[0]


def test_a_stream_from_elsewhere_brings_its_latest_alerts(tmp_path):
    stream = Stream("a", Learner(**WARNINGS, warm_up=0))
    record = Learn([Event(y) for y in "ab" * 30 + "a"], Heard(5.0))
    told = stream.apply(record, predict=False, report=False).outputs
    ids = [alert.alert_id for alert in told if alert.state == "raised"]
    with Store(tmp_path) as store:
        store.save(stream)
        store.save(stream)
        alerts = AlertHistory(store.catalogue).page(Search("a")).alerts
    assert ids and [alert.alert_id for alert in alerts] == ids[::-1]
    assert [alert.standing for alert in alerts] == [True] + [False] * (len(ids) - 1)


def test_format_2_brings_its_alerts_and_publishes_none_again(tmp_path):
    with zipfile.ZipFile(ROOT / "tests/store/formats/2/state.zip") as archive:
        archive.extractall(tmp_path)
    folder, standing = next(tmp_path.rglob("journal.sqlite")).parent, set()
    with Store(folder) as store:
        for name in store.names():
            found = store.load(store.catalogue.tail(name))
            standing |= {(name, alert.alert_id) for alert in found.stream.learner.raised()}
            for _, effects in found.unpublished:
                assert not effects.outputs
                store.journal.next.entries += [(name, entry) for entry in effects.entries]
        store.commit(store.journal.take())
        alerts = AlertHistory(store.catalogue).page(Search(limit=10_000)).alerts
        assert not any(store.load(store.catalogue.tail(n)).unpublished for n in store.names())
    assert {(alert.stream, alert.alert_id) for alert in alerts if alert.standing} == standing
    assert len(alerts) > len(standing) > 0


@pytest.mark.parametrize(
    ("verb", "fields", "cause"),
    [
        ("alerts", {"kind": "sesion"}, "kind"),
        ("alerts", {"since": "yesterday-ish"}, "since should be"),
        ("acknowledge", {}, 'needs "alert_id"'),
        ("acknowledge", {"alert_id": "1-a", "note": "x" * 1001}, "note"),
        ("mute", {}, 'needs "until"'),
        ("mute", {"until": 4}, "later than now"),
        ("mute", {"from": 100, "until": 100}, "later than from"),
        ("unmute", {"mute_id": 7}, "no mute"),
        ("alerts", {"stream": "nobody"}, "no such stream"),
    ],
)
async def test_a_bad_request_is_told_why(new_rig, verb, fields, cause):
    rig = await new_rig(requests=ALLOWED)
    await rig.feed("a", "x")
    answer = await rig.ask(verb, id=9, **fields)
    assert cause in answer["error"] and answer["id"] == 9


async def test_changes_are_off_unless_they_are_listed(new_rig):
    rig = await new_rig()
    await rig.feed("a", "x")
    fields = {"alert_id": "1-a", "until": "1h", "mute_id": 1, "signature": "a" * 12, "as": "normal"}
    for verb in CHANGING_VERBS:
        assert "not allowed" in (await rig.ask(verb, **fields))["error"]


async def test_a_failing_alertmanager_that_leaves_the_config_no_longer_counts_as_failing(new_rig):
    rig = await new_rig()
    manager = Alertmanager(rig.config, rig.status, rig.history)
    manager._firing, rig.status.alertmanager_failing = {1}, True
    sending = asyncio.create_task(manager.run())
    async with asyncio.timeout(30):
        while rig.status.alertmanager_failing:
            await asyncio.sleep(0.01)
    sending.cancel()
