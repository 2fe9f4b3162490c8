"""The page in a real browser, with a daemon or with fixed answers."""

import re
from itertools import islice
from urllib.parse import urlsplit

import msgspec
import pytest
from playwright.sync_api import expect

from streamphi import Event, Learner
from streamphi.core.map_report import Context, Item, StateCounts, Transition
from streamphi.demo.packaging_line import simulate
from streamphi.reports import documents, live
from streamphi.reports.forecasts import prediction_line
from streamphi.reports.history_card import history_card
from streamphi.reports.overview import overview
from streamphi.stream.entries import Page
from streamphi.stream.records import Learn
from streamphi.stream.stream import Stream
from streamphi.views.html import live_page
from streamphi.views.map_document import active_map
from streamphi.views.terminal import line
from tests.e2e import chromium
from tests.e2e.chromium import CHROMIUM

MARKUP = '<img src=x onerror="window.ran=1">'
PHONE = {"width": 375, "height": 700}

browser = chromium.browser
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=30_000)


@pytest.fixture
def page(browser):
    """A tab whose scripts must not fail."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        tab, errors = context.new_page(), []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
    assert not errors


def assert_markup_stayed_text(page):
    assert page.locator("img").count() == 0
    assert page.evaluate("window.ran") is None


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def open_stream(page, events, name="fixed", **settings):
    """The page on one stream, with its model unfolded. The test answers every request itself."""
    stream = Stream(name, learner := Learner(**settings))
    stream.apply(Learn(events))
    detail = documents.detail(stream, now=0.0)
    status = {"now": 0.0, "started": True, "ready": True, "skipped": []}
    listed = {"total": 1, "matched": 1, "streams": [detail.summary]}
    answers = {
        "/page/overview": overview(status, listed, name),
        "/page/stream": live.stream_cards(stream, None, 0.0, {}),
        "/page/map": active_map(learner),
        "/page/alerts": history_card(Page([]), [], name, None, None, 0.0, may_change=False),
        "/page/keys": live.keys_card(stream.keys("surprise", 20, None), None, 0.0),
    }

    def answer(route):
        if (path := urlsplit(route.request.url).path) == "/":
            route.fulfill(body=live_page(), content_type="text/html")
        else:
            route.fulfill(body=msgspec.json.encode(answers[path]))

    page.route("**/*", answer)
    page.goto("http://127.0.0.1/")
    page.locator("#workings > summary").click()
    expect(page.locator("#costs .body")).not_to_be_empty()
    return learner


def test_a_new_user_sees_predictions_change_and_the_map_switch(page, start_daemon, client):
    daemon = start_daemon()
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(daemon.url)
    expect(page.locator("#empty .command")).to_contain_text("-t streamphi/events/door -m open")

    topic, likeliest = "streamphi/events/lights", page.locator("#next .bar.first .name")
    client.publish(topic, "red")
    expect(likeliest).to_have_text("red")
    page.locator("#workings > summary").click()
    expect(page.locator("#map .caption")).to_contain_text(": 1 state,")
    expect(page.locator("#loss .switch title")).to_have_count(0)

    client.publish(topic, ["green", "amber", "red"] * 200)
    expect(likeliest).to_have_text("green")
    expect(page.locator("#map .caption")).to_contain_text(": 3 states,")
    expect(page.locator("#loss")).to_contain_text("to a map of 3 states")
    assert page.locator("#loss svg .switch").count() >= 1

    client.publish(topic, "green")
    expect(likeliest).to_have_text("amber")
    expect(page.locator("#map .node.lit text")).to_have_text("green")
    expect(page.locator("#rules .lit")).to_contain_text("after green: amber 100%")
    expect(page.locator("#costs .first")).to_contain_text("active, 3 states")
    expect(page.locator("#calibration circle").first).to_be_visible()

    client.publish(topic, MARKUP)
    expect(page.locator("#recent .chip").first).to_have_text(MARKUP)
    expect(page.locator("#recent .chip").first).to_have_class(re.compile("surprise-3"))

    client.publish(topic, b"\xff\xfe")
    expect(page.locator("#skipped li")).to_contain_text("undecodable1not UTF-8")

    client.publish(f"streamphi/events/{MARKUP}/a&b", [MARKUP] * 3)
    page.get_by_label("Search the streams").fill("IMG")
    expect(page.locator("#streams .name")).to_have_text([f"{MARKUP}/a&b"])
    page.locator("#streams a").click()
    expect(page.locator("h1")).to_contain_text(f"{MARKUP}/a&b")
    expect(likeliest).to_have_text(MARKUP)
    assert_markup_stayed_text(page)
    assert all(url.startswith(daemon.url) for url in asked)

    page.set_viewport_size(PHONE)
    expect(page.locator("#map svg")).to_have_attribute("width", re.compile(r"^[23]\d\d$"))
    assert_fits(page)
    page.goto(f"{daemon.url}/#stream=nobody")
    expect(page.locator("h1")).to_have_text("No such stream")
    daemon.kill()
    expect(page.locator("#status")).to_contain_text("No answer")


def test_symbols_stay_text(page):
    closer = "</script><script>window.ran=1</script><!-- $saved"
    target = {"name": MARKUP, "symbols": [MARKUP], "within": 2}
    events = [Event(symbol) for symbol in (MARKUP, closer, "__proto__") * 100]
    open_stream(page, events, name=closer, targets=[target])
    expect(page.locator("h1")).to_have_text(closer)
    expect(page.locator("#rules")).to_contain_text(f"after {closer}: __proto__ 100%")
    expect(page.locator("#targets")).to_contain_text("within 2 events")
    expect(page.locator("#targets .bar .name")).to_have_text(MARKUP)
    assert_markup_stayed_text(page)


def test_it_is_light_or_dark_as_the_system_is(page):
    open_stream(page, [Event(symbol) for symbol in islice(simulate(1), 300)])

    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    assert brightness("dark") < 50 < 200 < brightness("light")


def test_an_empty_stream_and_a_controlled_one_can_be_shown(page):
    open_stream(page, [])
    expect(page.locator(".title")).to_contain_text("0 events")
    steps = [Event("wall", action="left", reward=1), Event("wall", action="right", reward=0)] * 100
    learner = open_stream(page, steps, mode="control", actions=["left", "right"])
    expect(page.locator(".headline")).to_contain_text(f"Advising {learner.predict().action}")
    expect(page.locator("#rules")).to_contain_text("left pays 1, right pays 0")
    expect(page.locator("#recent .chip").nth(1)).to_have_text("left → wall, +1")


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1400, "height": 900}])
def test_a_huge_map_stays_readable(page, monkeypatch, viewport):
    names, whole = [f"a/rather/long/name/for/symbol/{i}" for i in range(2000)], Learner.report

    def huge(learner):
        report, counts = whole(learner), dict.fromkeys(names, 1)
        contexts = [[name] for name in names] + [[name, "other"] for name in names[:1000]]
        report.states = len(contexts)
        report.contexts = [
            StateCounts(id=i, state=" ".join(c), meaning=Context([*map(Item, c)]), counts=counts)
            for i, c in enumerate(contexts)
        ]
        report.transitions = [
            Transition(names[a], names[b], names[b], 0.05, a, b)
            for a in range(15)
            for b in range(20)
        ]
        return report

    monkeypatch.setattr(Learner, "report", huge)
    page.set_viewport_size(viewport)
    open_stream(page, [Event(name) for name in names], top=0)
    assert page.locator("#next .bar").count() == 10
    expect(page.locator("#map .others text")).to_have_text(re.compile(r"2,9\d\d more"))
    boxes = [node.bounding_box() for node in page.locator("#map .node rect").all()]
    assert 10 <= len(boxes) <= 14
    for i, a in enumerate(boxes):
        for b in boxes[:i]:
            beside = a["x"] >= b["x"] + b["width"] or b["x"] >= a["x"] + a["width"]
            assert beside or abs(a["y"] - b["y"]) >= a["height"]
    expect(page.locator("#rules")).to_contain_text("300 most used of 3,000")
    page.get_by_label("Find a symbol").fill("symbol/299")
    expect(page.locator("#rules .rule")).to_have_count(1)
    assert_fits(page)


def test_an_overdue_symbol_is_named_and_new_kinds_of_target_are_worded(page):
    symbols = [MARKUP, "a", "b"] * 300 + ["a", "b"] * 300
    open_stream(
        page,
        [Event(symbol, time=1e9 + 60 * n) for n, symbol in enumerate(symbols)],
        time="event",
        alerts=["overdue"],
        end_symbols=["done"],
        patterns=[{"name": "ab", "steps": ["a", "b"]}],
        targets=[{"name": "both", "pattern": "ab", "within": "end"}],
    )
    expect(page.locator("#alerts .alert")).to_contain_text(f"Overdue: {MARKUP} had not come for")
    expect(page.locator("#targets")).to_contain_text("the pattern ab match before the case ends?")
    assert_markup_stayed_text(page)


def test_a_wait_reads_the_same_on_the_page_and_in_a_terminal(page):
    events = [Event("tick", time=1e9 + 1000 * n) for n in range(300)]
    learner = open_stream(page, events, time="event")
    expect(page.locator("#next .wait")).to_contain_text("ypically 17 min")
    assert "next in 17 min" in line(prediction_line(learner.predict())).plain
