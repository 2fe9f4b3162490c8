"""What the live page tells an operator: alerts, keys, ages and skips, in a real browser."""

import re
import signal

import pytest
from msgspec import json
from playwright.sync_api import expect

from streamphi.reports.overview import overview
from tests.e2e import test_page
from tests.e2e.test_page import CHROMIUM, MARKUP, PHONE, assert_fits, assert_markup_stayed_text

browser, page = test_page.browser, test_page.page
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

ORDERS = "streamphi/events/orders"
SESSIONS = '[model]\nend_symbols = ["done"]\nwarm_up = 300\n'


def session(key, *symbols):
    return [{"symbol": symbol, "key": key, "id": f"{key}/{n}"} for n, symbol in enumerate(symbols)]


def usual_sessions():
    return [e for n in range(150) for e in session(f"k{n}", "fill", "cap", "jam", "done")]


def test_after_a_restart_it_shows_the_latest_keys_forecast(page, start_daemon, client):
    daemon = start_daemon(config=SESSIONS)
    client.publish(ORDERS, usual_sessions() + session("last", "fill", "cap"))
    assert client.wait_seq("orders", 602)["next"] == "jam"
    page.goto(daemon.url)
    expect(page).to_have_url(f"{daemon.url}/#stream=orders")
    expect(page.locator("#status")).to_have_text("Live")
    daemon.process.send_signal(signal.SIGSTOP)
    expect(page.locator("#status")).to_contain_text("No answer from the daemon; waiting")
    daemon.process.send_signal(signal.SIGCONT)
    daemon.stop()
    expect(page.locator("#status")).to_contain_text("No answer from the daemon; retrying. Shown as")
    expect(page.locator("main")).to_have_css("opacity", "0.6")
    daemon.start()
    expect(page.locator("#status")).to_have_text("Live")
    expect(page.locator("main")).to_have_css("opacity", "1")
    expect(page.locator(".headline")).to_have_text(
        re.compile(r"Saw cap for last, \d+ s ago. Expecting jam")
    )

    client.publish(ORDERS, session("last", "jam", "done"))
    expect(page.locator(".headline")).to_contain_text("That key has ended.")
    expect(page.locator("#next .bar")).to_have_count(0)
    expect(page.locator(".title")).to_contain_text(re.compile(r"604 events, none for \d+ s"))
    expect(page.locator(".headline")).to_have_css("opacity", "0.6")
    expect(page.locator("#streams li")).to_contain_text("s ago")

    status = {"now": 0.0, "started": False, "ready": False, "problem": "starting", "skipped": []}
    starting = overview(status, {"total": 0, "matched": 0, "streams": []}, None)
    page.route("**/page/overview?*", lambda route: route.fulfill(body=json.encode(starting)))
    expect(page.locator("h1")).to_have_text("Starting")
    page.route("**/page/overview?*", lambda route: route.fulfill(status=401))
    expect(page.locator("#status")).to_contain_text("The token was refused")
    page.unroute_all(behavior="ignoreErrors")


def test_alerts_stay_listed_and_lead_to_their_keys_as_text(page, start_daemon, client):
    target = f"[[model.targets]]\nname = '{MARKUP}'\nsymbols = ['jam']\nwithin = 1\nthreshold = 0.5"
    daemon = start_daemon(config=SESSIONS + target)
    risky = [e for n in range(5) for e in session(f"{MARKUP}{n}", "fill", "cap")]
    events = usual_sessions() + session(MARKUP, "fill", MARKUP) + risky + session("calm", "fill")
    client.publish(f"streamphi/events/{MARKUP}", events)
    page.goto(f"{daemon.url}/#alerts")

    page.get_by_label("Kind of alert").select_option("unusual")
    row = page.locator("#history li")
    expect(row).to_have_count(1)
    expect(row).to_contain_text(f"Unusual event for {MARKUP}: {MARKUP} where cap")
    expect(row).to_contain_text(re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d.*event 602"))
    expect(row).to_contain_text(f"id {MARKUP}/1")
    assert_markup_stayed_text(page)
    row.get_by_role("link").click()
    expect(page.locator(".headline")).to_contain_text(f"Saw {MARKUP} for {MARKUP}")
    expect(page.locator("#history")).to_contain_text(f"Abnormal session for {MARKUP}")
    expect(page.locator("#history")).not_to_contain_text(f"{MARKUP}0")
    expect(page.locator("#events .step")).to_have_text([MARKUP, "fill"])
    expect(page.locator("#reasons")).to_contain_text(f"{MARKUP} has a chance of")

    page.get_by_text("Back to all keys").click()
    expect(page.locator("#alerts .alert:visible")).to_have_count(3)
    page.locator("#alerts summary").click()
    expect(page.locator("#alerts .alert:visible", has_text="Warning for")).to_have_count(5)
    expect(page.locator("#targets")).to_contain_text(f"within 1 event? This is for {MARKUP}")
    page.locator("#alerts").get_by_role("button", name="Acknowledge").first.click()
    page.get_by_role("dialog").get_by_label("Note").fill(MARKUP)
    page.get_by_role("dialog").get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#alerts .alert").last).to_contain_text(f"acknowledged {MARKUP}")
    expect(page.locator("#alerts .acknowledged")).to_have_count(1)
    expect(page.locator("#week")).to_contain_text(re.compile(r"Events613613.*came true\d+ of"))
    keys = page.locator("#keys li")
    expect(keys).to_have_count(7)
    expect(keys.first).to_contain_text(re.compile(r"<img.*\d2 events.*%fill capnext jam"))
    page.get_by_label("Rank the keys by").select_option("surprise")
    expect(keys.first.get_by_role("link")).to_have_text(MARKUP)
    expect(page.locator("#targets .record")).to_contain_text(re.compile(r"\d+ episodes warned of"))
    expect(page.locator("#targets tbody tr").first).to_contain_text("cap")

    for stream in ("other", MARKUP):
        client.publish(f"streamphi/events/{stream}", {"symbol": "secret" * 50})
    skip = page.locator("#skipped li")
    expect(skip).to_contain_text(
        f"on streamphi/events/{MARKUP}, field symbol, past limits.symbol_length = 255"
    )
    expect(skip).to_contain_text(re.compile(r"Since \d{4}-.*1 on streamphi/events/other"))
    expect(skip).not_to_contain_text("secret")
    assert_markup_stayed_text(page)
    page.set_viewport_size(PHONE)
    assert_fits(page)


def test_the_keyboard_keeps_its_place_while_the_page_changes(page, start_daemon, client):
    daemon = start_daemon()
    for stream in "bc":
        client.publish(f"streamphi/events/{stream}", session("k", "x", "y"))
    page.goto(f"{daemon.url}/#stream=b")
    expect(page.locator("#streams a")).to_have_count(2)
    page.get_by_label("Search the streams").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    link = page.locator('#streams a[href="#stream=c"]')
    expect(link).to_be_focused()
    client.publish("streamphi/events/a", "x")
    client.publish("streamphi/events/c", session("k", "z"))
    expect(page.locator("#streams a")).to_have_count(3)
    expect(link).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(re.compile("^c"))

    page.locator(".brand").focus()
    for press in ("Shift+Tab", "Shift+Tab", "Enter"):  # The first stop of the page.
        page.keyboard.press(press)
    key = page.locator("#keys a")
    client.publish("streamphi/events/c", session("k", "w"))
    expect(page.locator("#keys .trail")).to_have_text("x y z w")
    expect(key).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#heading")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(key).to_be_focused()
    expect(page.locator("#map")).to_be_hidden()
    page.locator("#workings > summary").press("Enter")
    expect(page.locator("#map")).to_contain_text("may still use history")


def test_readings_are_plotted_with_their_range_and_their_alerts(page, start_daemon, client):
    daemon = start_daemon(config="[model]\ntime = 'event'")
    events = [
        {"key": "oven", "time": 1.7e9 + 600 * n, "readings": {"fan": 3 + n % 2, MARKUP: temp}}
        for n, temp in enumerate([60 + n % 7 / 7 for n in range(500)] + [120] * 20)
    ]
    client.publish_all("streamphi/events/ovens", events)
    client.wait_seq("ovens", 520)
    page.goto(daemon.url)
    expect(page.locator("#traces h3")).to_have_text([f"{MARKUP} for oven", "fan for oven"])
    hot = page.locator("#traces .trace").first
    expect(hot.locator(".abnormal")).to_have_count(20)
    expect(hot.locator(".forecast")).to_have_attribute("points", re.compile(r"\d"))
    assert_markup_stayed_text(page)
    page.set_viewport_size(PHONE)
    expect(hot.locator("svg")).to_have_attribute("width", re.compile(r"^[23]\d\d$"))
    assert_fits(page)


def test_rewards_are_not_rounded(page, start_daemon, client):
    actions = [f"a{n}" for n in range(12)]
    daemon = start_daemon(config=f'[model]\nmode = "control"\nactions = {actions}\n')
    steps = [{"observation": "wall", "action": a, "reward": 1024} for a in actions]
    client.publish("streamphi/events/maze", steps)
    client.wait_seq("maze", 12)
    page.goto(daemon.url)
    expect(page.locator("#recent .chip").first).to_have_text("a11 → wall, +1,024")


def test_300_abnormal_sessions_are_found_after_a_kill_as_the_operator_left_them(
    page, start_daemon, client
):
    def row(key):
        return page.locator("#history li", has_text=f"for {key}:")

    def confirm(button, note):
        page.get_by_role("dialog").get_by_label("Note").fill(note)
        page.get_by_role("dialog").get_by_role("button", name=button).click()
        expect(page.get_by_role("dialog")).to_have_count(0)

    daemon = start_daemon(config=SESSIONS + 'alerts = ["session"]')
    client.publish(ORDERS, usual_sessions())
    usual = ("fill", "cap", "jam", "done")
    for n in range(300):  # Among normal ones, or they would become the new normal.
        events = [e for m in range(4) for e in session(f"ok{n}-{m}", *usual)]
        broken = ("fill", "done") if n < 299 else ("fill", MARKUP, "done")
        client.publish(ORDERS, events + session(f"bad{n}", *broken), wait=False)
    page.goto(f"{daemon.url}/#stream=orders")

    row("bad299").get_by_role("button", name="Label normal").click()
    expect(row("bad299")).to_contain_text("labelled normal")
    row("bad298").get_by_role("button", name="Acknowledge").click()
    confirm("Acknowledge", MARKUP)
    row("bad297").get_by_role("button", name="Mute").click()
    confirm("Mute", MARKUP)
    published = len(client.received["streamphi/alerts/orders"])
    client.publish(ORDERS, [{"symbol": symbol, "key": "bad297"} for symbol in ("fill", "done")])
    expect(row("bad297").first).to_contain_text("muted")

    daemon.kill()
    daemon.start()
    page.goto(f"{daemon.url}/#alerts")
    page.reload()
    expect(row("bad299")).to_contain_text("labelled normal")
    expect(row("bad298")).to_contain_text(re.compile(f"acknowledged.*Note: {re.escape(MARKUP)}"))
    expect(row("bad297").first).to_contain_text("muted")
    told = client.json("streamphi/alerts/orders")[published:]
    assert not [alert for alert in told if alert["state"] == "raised"]
    keys = []
    for place in ("1 to 100;", "101 to 200;", "201 to 300;", "301 to 301,"):
        expect(page.locator(".pager")).to_contain_text(place)
        keys += re.findall(r"for (bad\d+):", page.locator("#history .body").text_content())
        page.get_by_role("button", name="Older").dispatch_event("click")
    assert keys == ["bad297", *(f"bad{n}" for n in reversed(range(300)))]

    page.get_by_label("Search the streams").fill("bad0")  # It ended 5,000 events ago.
    page.locator("#found a").click()
    expect(page.locator("#history li")).to_contain_text("Its last events by then: fill done")
    page.get_by_label("Search the streams").fill("OK299-3")
    page.get_by_role("link", name="ok299-3").click()
    expect(page.locator("#events .step")).to_have_text(usual[::-1])
    page.get_by_text("Back to all keys").click()
    expect(page.locator("#orders")).to_contain_text(MARKUP)
    assert_markup_stayed_text(page)
    for undo in ("Unmute", "Remove the label"):
        page.locator("#orders").get_by_role("button", name=undo).click()
    expect(page.locator("#orders")).to_contain_text("None.")
