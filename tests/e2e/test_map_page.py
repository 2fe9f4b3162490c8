"""The map's diagrams and rules in a real browser, apart from the rest of the page."""

import random
import re
from importlib.resources import files

import msgspec
import pytest
from playwright.sync_api import expect

from streamphi import Learner
from streamphi.views.map_document import active_map
from tests.e2e import chromium
from tests.e2e.chromium import CHROMIUM

MARKUP = '<img src=x onerror="window.ran=1">'
CJK = "客厅温度传感器" * 3
STEPS = [MARKUP, CJK, *(f"step{n}" for n in range(14))]
SPILT = """[...document.querySelectorAll(".node text")].filter((text) =>
  text.getBBox().width > text.parentNode.querySelector("rect").getBBox().width).length"""

browser = chromium.browser
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


def static(*names):
    folder = files("streamphi.views") / "static"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 375, "height": 700}) as context:
        tab = context.new_page()
        tab.add_style_tag(content=static("page.css", "map.css"))
        scripts = ("dom", "names", "parts", "diagram", "layers", "flow", "rules", "map")
        tab.add_script_tag(content=static(*(f"{name}.js" for name in scripts)))
        yield tab


@pytest.fixture(scope="module")
def process():
    """Simulated cases that take the steps in order, and skip one now and then."""
    chance, learner = random.Random(3), Learner(max_depth=1)
    for key in range(300):
        steps = [step for step in STEPS if chance.random() > 0.02]
        learner.learn_many(steps, keys=[key] * len(steps))
    return active_map(learner)


def show(page, document, current=None, whole=False):
    page.evaluate(
        """([map, current, whole]) => {
          const view = mapView({ whole });
          document.body.append(el("article", {}, view.map, view.rules));
          view.show(JSON.parse(map), current);
        }""",
        [msgspec.json.encode(document).decode(), current, whole],
    )


def test_a_large_map_is_drawn_from_start_to_end_with_names_as_text(page, process):
    show(page, process)
    nodes = page.locator(".flow .node").all()
    nodes.sort(key=lambda node: node.bounding_box()["y"])
    titles = [node.locator("title").text_content() for node in nodes]
    assert titles == ["start", *STEPS, "end, so far"]
    expect(page.locator(".flow .edge.main")).to_have_count(len(STEPS) + 1)
    expect(page.locator("#map .note")).to_contain_text(re.compile(r"Drawn: >?\d+% of all moves"))
    page.get_by_text("The most used states").click()
    expect(page.locator(".states .note")).to_contain_text("The 9 busiest of")
    expect(page.locator(".states .others")).to_have_count(1)
    assert page.evaluate(SPILT) == 0
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_rule_in_force_is_in_view_and_each_hit_shows_what_was_sought(page, process):
    show(page, process, process.rules[-1].state)
    body, lit = (page.locator(f"#rules {part}").bounding_box() for part in (".body", ".lit"))
    assert body["y"] <= lit["y"] <= body["y"] + body["height"] - lit["height"] + 1
    page.get_by_label("Find a symbol").fill("STEP7")
    hits = page.locator(".rule").all_inner_texts()
    assert len(hits) >= 3
    assert all("step7" in hit for hit in hits)


def test_whole_rules_do_not_scroll(page, process):
    show(page, process, whole=True)
    assert page.locator("#rules .body").evaluate("(body) => body.scrollHeight <= body.clientHeight")


def test_a_rule_seen_once_claims_no_share(page):
    learner = Learner()
    learner.learn_one("a")
    show(page, active_map(learner))
    expect(page.locator(".rule")).to_contain_text("a (once)")


def test_short_names_can_be_told_apart(page):
    rooms, ends = ("kitchen", "hall", "bedroom"), ("on", "off")
    names = [f"binary_sensor.{room}_motion_occupancy:{end}" for room in rooms for end in ends]
    short = page.evaluate("(names) => [...shortNames(names).values()]", names)
    assert len(set(short)) == len(names)
    assert "kitchen" in short[0]
    assert max(map(len, short)) <= 24
    phrases = ["Send for Credit Collection", "Send Fine", "Send Appeal to Prefecture"]
    assert page.evaluate("(names) => [...shortNames(names).values()]", phrases) == phrases
    typed = ["👩\u200d🔧", "a\u202eb\n"]
    assert page.evaluate("(names) => names.map(visibleText)", typed) == [typed[0], "a\\u202eb\\n"]
