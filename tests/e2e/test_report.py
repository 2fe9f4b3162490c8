"""`replay --html` in a real browser, on screen and on paper."""

import random
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from tests.e2e import chromium
from tests.e2e.chromium import CHROMIUM
from tests.e2e.reports import MARKUP, orders, replayed

A4_INSIDE_MARGINS = {"width": 680, "height": 1009}  # 180 by 267 mm.

browser = chromium.browser
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture
def page(browser):
    """A tab whose scripts must not fail, and which loads nothing but the report."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        tab, errors, asked = context.new_page(), [], set()
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", lambda request: asked.add(request.url))
        yield tab
        assert asked == {tab.url.partition("#")[0]}
    assert not errors


@pytest.fixture(scope="module")
def order_report(tmp_path_factory):
    return orders(tmp_path_factory.mktemp("orders"))


def test_it_opens_with_the_terminals_verdict_and_span(page, order_report):
    url, terminal = order_report
    page.goto(url)
    verdict = page.locator("main > :first-child .verdict").inner_text()
    assert verdict.startswith("Skill")
    assert verdict in terminal
    expect(page.locator("#report-opening")).to_contain_text("From 2026-02-02 11:40 to")
    for part in ("#report-sessions", "#report-target-0"):
        assert page.locator(f"{part} .lead").inner_text() in terminal


def test_it_holds_what_was_found_and_users_text_stays_text(page, order_report):
    page.goto(order_report[0])
    expect(page.locator("#report-sessions")).to_contain_text(f"{MARKUP}odd")
    unusual = page.locator("#report-unusual li").first
    expect(unusual).to_contain_text(f"{MARKUP}odd")
    expect(unusual).to_contain_text("2026-02-02 12:")  # In Tokyo, wherever the reader is.
    target = page.locator("#report-target-0")
    expect(target.locator("h2")).to_have_text(f"Target {MARKUP}")
    assert target.locator(".swept").count() == 9
    assert target.locator(".alerts li").count() == 10
    expect(target).to_contain_text(re.compile(r"And \d+ more alerts"))
    expect(page.locator("#report-keys li bdi").first).to_have_text(f"{MARKUP}open11")
    expect(page.locator("#report-keys")).to_contain_text("the worst 10 of 12")
    assert page.locator("img").count() == 0
    assert page.evaluate("window.ran") is None


def test_it_opens_with_the_targets_question_and_lists_its_contents(page, order_report):
    page.goto(order_report[0])
    first, answer = (page.locator("#report-opening .body > p").nth(n) for n in (0, 1))
    expect(first).to_have_text("Will jam come within 2 events?")
    expect(answer).to_contain_text("It can be foreseen")
    page.locator("nav.contents").get_by_role("link", name="Unusual events").click()
    expect(page.locator("#report-unusual")).to_be_in_viewport()


def test_it_prints_on_white_in_a_dark_theme(page, order_report):
    page.goto(order_report[0])
    page.emulate_media(media="print", color_scheme="dark")
    expect(page.locator("#report-opening")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_map_of_part_of_the_file_says_so(page, tmp_path):
    address, printed = replayed(tmp_path, "symbol\n" + "a\nb\n" * 500, "--freeze-after", 200)
    page.goto(address)
    expect(page.locator("#map .coverage")).to_contain_text("only 200 of the 1,000 events")
    assert "only 200 of the 1,000 events" in printed


def test_each_reading_is_plotted(page, tmp_path):
    rows = "".join(f"{MARKUP},{n % 7},{n % 3}\n" for n in range(1000))
    options = ("--key", "k", "--reading", "t", "--reading", "u")
    page.goto(replayed(tmp_path, "k,t,u\n" + rows, *options)[0])
    expect(page.locator("#report-readings .trace h3").first).to_contain_text(MARKUP)
    expect(page.locator("#report-readings .trace .values")).to_have_count(2)
    expect(page.locator("#report-keys")).to_have_count(0)  # No symbol has surprised it.
    expect(page.locator("#map")).to_have_count(0)


def test_a_reading_that_became_the_new_normal_is_listed_once(page, tmp_path):
    rows = "".join(f"{1.7e9 + 600 * n},{60 * (1 + n // 500) + n % 7 / 7}\n" for n in range(700))
    address, printed = replayed(tmp_path, "time,t\n" + rows, "--time", "time", "--reading", "t")
    page.goto(address)
    expect(page.locator("#report-new_normal li")).to_have_count(1)
    expect(page.locator("#report-reading li")).to_have_count(1)
    assert "1 new_normal, 1 reading" in printed and "Taken as the new normal" in printed


def test_it_fits_a_phone(page, order_report):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(order_report[0])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_file_that_was_mostly_skipped_gets_a_warning_and_no_skill(page, tmp_path):
    rows = "a,1\nb,1\n" * 120 + "a,1,stray\n" * 760
    url, terminal = replayed(tmp_path, f"symbol,n\n{rows}")
    page.goto(url)
    expect(page.locator(".verdict")).to_contain_text("Most rows were skipped (76%)")
    warning = page.locator("#report-opening .doubt").inner_text()
    assert "skipped 760 (first on line 242)" in warning
    assert warning in terminal
    assert "Skill" not in page.inner_text("body") + terminal


def test_random_ids_get_no_score(page, tmp_path):
    rng = random.Random(1)
    page.goto(replayed(tmp_path, "".join(f"id{rng.getrandbits(48):x}\n" for _ in range(600)))[0])
    expect(page.locator(".verdict")).to_contain_text("there is no score")
    assert "%" not in page.inner_text("body")


def test_the_skill_is_this_files_and_not_the_stored_streams(page, tmp_path):
    stored = ("--state-dir", tmp_path / "state", "--stream", "line")
    assert "Skill" in replayed(tmp_path, "a\nb\nc\n" * 2000, *stored)[1]
    noise = "\n".join(random.Random(1).choices("abc", k=300))
    page.goto(replayed(tmp_path, noise, *stored)[0])
    expect(page.locator("#report-opening")).to_contain_text("300 events")
    expect(page.locator(".verdict")).to_contain_text("No pattern found")
    assert "Skill" not in page.inner_text("body")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler-utils")
def test_it_prints_whole_on_a4(page, tmp_path):
    page.goto(replayed(tmp_path, "".join(f"step{n}x\n" for n in range(120)) * 40)[0])
    assert page.locator("#rules .rule").count() >= 120
    page.pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
    printed = subprocess.check_output(["pdftotext", "-layout", tmp_path / "report.pdf", "-"])
    assert len(set(re.findall(rb"after\s+step(\d+)x", printed))) >= 119  # One may be "all others".

    page.emulate_media(media="print")
    page.set_viewport_size(A4_INSIDE_MARGINS)
    for part in ("#map", "#map svg"):
        box = page.locator(part).bounding_box()
        assert box["x"] + box["width"] <= A4_INSIDE_MARGINS["width"]
        assert box["height"] <= A4_INSIDE_MARGINS["height"]
    # Browsers leave out backgrounds, which the bars are, unless told otherwise.
    expect(page.locator(".meter i").first).to_have_css("print-color-adjust", "exact")
