import base64
from contextlib import AsyncExitStack

import aiohttp
import pytest

from streamphi.daemon import web
from streamphi.daemon.config import Config
from streamphi.settings import Settings
from tests.e2e.servers import free_port

PRIVATE = ("/", "/api/status", "/api/streams", "/api/stream?name=a", "/api/map?name=a")
PRIVATE += (
    "/api/keys?name=a",
    *(f"/page/{path}?name=a" for path in ("overview", "stream", "alerts", "keys", "map")),
    "/api/prediction?name=a",
    "/api/explain?name=a",
)
MONITORING = ("/metrics", "/healthz", "/readyz")


class Site:
    """The web server alone, over a status and streams that the test sets."""

    def __init__(self, stack, rig):
        self.stack, self.rig, self.status, self.port = stack, rig, rig.status, free_port()

    async def add(self, name, symbols):
        await self.rig.feed(name, list(symbols))

    async def start(self, host="127.0.0.1", mqtt=None, **http):
        settings = Settings(http={"address": f"{host}:{self.port}", **http}, mqtt=mqtt or {})
        serving = web.serving(Config(settings), self.status, self.rig.registry, self.rig.answers)
        await self.stack.enter_async_context(serving)
        session = aiohttp.ClientSession(f"http://127.0.0.1:{self.port}")
        self.session = await self.stack.enter_async_context(session)

    async def get(self, path, method="GET", **options):
        async with self.session.request(method, path, **options) as response:
            await response.read()
            return response

    async def json(self, path, **query):
        return await (await self.get(path, params=query)).json()

    async def statuses(self, paths, **headers):
        return {(await self.get(path, headers=headers)).status for path in paths}


@pytest.fixture
async def site(monkeypatch, new_rig):
    # Whatever address a test names, the server listens on loopback alone.
    listen = aiohttp.web.TCPSite
    monkeypatch.setattr(aiohttp.web, "TCPSite", lambda r, _, port: listen(r, "127.0.0.1", port))
    async with AsyncExitStack() as stack:
        site = Site(stack, await new_rig())
        await site.add("a", "xy" * 30)
        yield site


async def test_readiness_says_why_not_while_health_holds(site):
    await site.start()
    assert await site.statuses(PRIVATE + MONITORING) == {200}
    site.status.store_problems["the journal"] = "the disk is full"
    answer = await site.get("/readyz")
    assert (answer.status, await answer.text()) == (503, "the disk is full\n")
    assert await site.statuses(["/healthz"]) == {200}
    assert (await site.json("/api/status"))["problem"] == "the disk is full"


async def test_each_key_gets_its_own_explanation(site):
    await site.start()
    plain = await site.json("/api/explain", name="a")
    other = await site.json("/api/explain", name="a", key="k")
    assert (plain["stream"], plain["next"]["symbol"], plain.get("key")) == ("a", "x", None)
    assert (other["key"], other["key_known"]) == ("k", False)
    assert await site.statuses(["/api/explain?name=b"]) == {404}


async def test_only_expected_host_names_are_answered(site):
    await site.start(allowed_hosts=["Forecast.example"])
    for host in ("localhost:80", "LOCALHOST.", "[::1]:5", "127.0.0.2", "forecast.example:443"):
        assert await site.statuses(PRIVATE + MONITORING, Host=host) == {200}, host
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example", "[", ""):
        assert await site.statuses(PRIVATE + MONITORING, Host=host) <= {400, 403}, host


@pytest.mark.parametrize("page", [True, False])
async def test_beyond_loopback_only_the_health_checks_are_open_by_default(site, caplog, page):
    await site.start("0.0.0.0", page=page)
    assert "http.token" in caplog.text
    assert await site.statuses(["/healthz", "/readyz"], Host="streamphi:16180") == {200}
    assert await site.statuses(["/metrics", "/%6detrics"]) == {403}
    assert await site.statuses(PRIVATE) == {403 if page else 404}
    assert "http.token" in await (await site.get("/metrics")).text()
    site.status.store_problems["the journal"] = "cannot write /home/ann/state"
    assert await (await site.get("/readyz")).text() == "not ready\n"


async def test_the_page_and_metrics_can_be_opened_by_choice_but_still_check_the_host(site):
    await site.start("0.0.0.0", open=True, allowed_hosts=["streamphi"])
    assert await site.statuses([*PRIVATE, "/metrics"], Host="streamphi:16180") == {200}
    assert await site.statuses([*PRIVATE, "/metrics"], Host="other.example") == {403}
    site.status.store_problems["the journal"] = "cannot write /home/ann/state"
    answer = await site.get("/readyz", headers={"Host": "other.example"})
    assert await answer.text() == "not ready\n"


async def test_a_scraper_with_the_token_may_use_any_host_name(site):
    await site.start("0.0.0.0", token="sesame")
    name = "streamphi-0.streamphi.default.svc.cluster.local"
    assert await site.statuses(["/metrics"], Host=name, Authorization="Bearer sesame") == {200}
    assert await site.statuses(["/metrics"], Host=name) == {401}


@pytest.mark.parametrize("http", [{}, {"host": "0.0.0.0"}, {"host": "0.0.0.0", "open": True}])
async def test_a_token_once_set_is_needed_for_the_page_and_not_for_health_checks(site, http):
    await site.start(token="sésame:1", **http)
    basic = "Basic " + base64.b64encode("anyone:sésame:1".encode()).decode()
    for right in ("Bearer sésame:1", basic):
        assert await site.statuses(PRIVATE, Authorization=right) == {200}
    for wrong in ("", "Bearer ", "Bearer sésame", "Basic é", "Basic Og==", "sésame:1"):
        assert await site.statuses(PRIVATE, Authorization=wrong) == {401}
    assert (await site.get("/")).headers["WWW-Authenticate"].startswith("Basic")
    assert await site.statuses(["/healthz", "/readyz"]) == {200}


@pytest.mark.parametrize(
    "http", [{}, {"page": False}, {"host": "0.0.0.0"}, {"host": "0.0.0.0", "open": True}]
)
async def test_a_token_guards_the_metrics_and_the_cause_of_not_being_ready(site, http):
    await site.start(token="sesame", **http)
    site.status.store_problems["the journal"] = "cannot write /home/ann/state"
    for wrong in ("", "Bearer other"):
        assert await site.statuses(["/metrics", "/%6detrics?x"], Authorization=wrong) == {401}
    assert (await site.get("/metrics", "HEAD")).status == 401
    answer = await site.get("/readyz")
    assert (answer.status, await answer.text()) == (503, "not ready\n")
    right = {"Authorization": "Bearer sesame"}
    assert 'stream="a"' in await (await site.get("/metrics", headers=right)).text()
    assert "/home/ann" in await (await site.get("/readyz", headers=right)).text()


async def test_the_metrics_can_be_left_open_beside_a_guarded_page(site):
    await site.start("0.0.0.0", token="sesame", open_metrics=True)
    assert await site.statuses(MONITORING, Host="streamphi:16180") == {200}
    assert await site.statuses(PRIVATE) == {401}


async def test_the_page_can_be_turned_off(site):
    await site.start(page=False)
    assert await site.statuses(PRIVATE) == {404}
    assert await site.statuses(MONITORING) == {200}


async def test_a_reading_path_takes_no_post_and_no_password_is_shown(site):
    await site.start(mqtt={"url": "mqtt://ann:hunter2@broker.example:1884"})
    for path in PRIVATE + MONITORING:
        assert "hunter2" not in await (await site.get(path)).text()
        assert (await site.get(path, "POST", json={})).status == 405
    assert "-h broker.example -p 1884" in (await site.json("/api/status"))["example"]


async def mute(site, **headers):
    """The status of a request to mute, once it is known that only a 200 changed anything."""
    mutes = site.rig.registry.find("a").stream.own.mutes
    before, body = mutes.made, b'{"stream": "a", "until": "1h"}'
    headers = {"Content-Type": "application/json"} | headers
    status = (await site.get("/api/mute", "POST", data=body, headers=headers)).status
    assert mutes.made - before == (status == 200)
    return status


async def test_on_loopback_the_page_and_scripts_may_change_things_and_no_other_site(site):
    await site.start(allowed_hosts=["forecast.example"])
    assert await mute(site) == await mute(site, Origin=f"http://127.0.0.1:{site.port}") == 200
    assert len((await site.json("/api/mutes", name="a"))["mutes"]) == 2
    for foreign in (
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Content-Type": "text/plain"},
        {"Host": "forecast.example"},
        {"X-Forwarded-For": "192.0.2.1"},
    ):
        assert await mute(site, **foreign) == 403, foreign
    assert (await site.get("/api/reset", "POST", json={"stream": "a"})).status == 404


async def test_an_open_page_is_still_only_for_reading(site):
    await site.start("0.0.0.0", open=True)
    assert await mute(site) == 403
    assert not (await site.json("/page/alerts"))["may_change"]


async def test_the_token_allows_changes_but_not_at_another_sites_request(site):
    await site.start("0.0.0.0", token="sesame")
    assert (await mute(site), await mute(site, Authorization="Bearer sesame")) == (401, 200)
    assert await mute(site, Authorization="Bearer sesame", Origin="http://other.example") == 403


@pytest.mark.parametrize(("proxy", "status"), [("127.0.0.1", 200), ("127.0.0.2", 403)])
async def test_only_a_listed_proxy_is_let_in_under_any_name(site, proxy, status):
    await site.start("0.0.0.0", proxies=[proxy])
    assert await site.statuses(PRIVATE, Host="home.example") == {status}
    assert await mute(site, Host="home.example", Origin="https://home.example") == status


async def test_the_history_is_searched_by_the_query(site):
    await site.add("a", "xy" * 200 + "z")
    await site.start()
    found = await site.json("/api/alerts", kind="unusual", limit=1, since=5, before="2100-01-01")
    assert [(alert["stream"], alert["symbol"]) for alert in found["alerts"]] == [("a", "z")]
    assert await site.statuses(["/api/alerts?name=b", "/api/labels?name=b"]) == {404}
    bad = ["limit=0", "kind=x", "since=x", "before=1-00000000"]
    assert await site.statuses([f"/api/alerts?{query}" for query in bad]) == {400}


async def test_streams_are_searched_and_paged_with_alerts_first(site):
    for name in ("Hall/lamp", "hall/door", "hall/bell"):
        await site.add(name, "x")
    await site.add("hall/door", "x" * 300 + "y")
    await site.rig.sleep_all()
    await site.start()
    found = await site.json("/api/streams", search="HALL", limit=2)
    assert (found["total"], found["matched"]) == (4, 3)
    assert [(s["stream"], s["alerts"]) for s in found["streams"]] == [
        ("hall/door", 1),
        ("Hall/lamp", 0),
    ]
    rest = await site.json("/api/streams", search="hall", offset=2)
    assert [s["stream"] for s in rest["streams"]] == ["hall/bell"]


async def test_any_stream_name_can_be_asked_for_and_bad_queries_are_explained(site):
    name = "../a b/ü?&%2F"
    await site.add(name, "pq" * 100)
    await site.start()
    detail = await site.json("/api/stream", name=name)
    assert (detail["summary"]["stream"], detail["prediction"]["next"]) == (name, "p")
    assert detail["summary"]["skill"] > 0.3
    rules = (await site.json("/api/map", name=name))["rules"]
    assert {rule["condition"]: rule["shares"] for rule in rules} == {
        "after p": {"q": 1},
        "after q": {"p": 1},
    }
    assert await site.statuses(["/api/stream?name=nobody", "/api/map?name="]) == {404}
    assert await site.statuses(["/api/map", "/api/streams?limit=x", "/api/streams?offset=-1"]) == {
        400
    }


async def test_a_costly_map_is_read_once_however_many_browsers_ask(site, monkeypatch):
    readings = []

    def costly(_):
        readings.append(sum(range(20_000_000)))  # Worth several seconds of reuse.
        return {}

    monkeypatch.setattr("streamphi.views.map_document.active_map", costly)
    await site.start()
    assert await site.statuses(["/api/map?name=a"] * 20) == {200}
    assert len(readings) == 1
