"""One target's warnings, driven by traces that are made up here."""

import math
import random
from collections import defaultdict

import msgspec
import numpy as np
import pytest

from streamphi.core.alerts.book import Book
from streamphi.core.kit.tables import KEY
from streamphi.core.migrations import nested2
from streamphi.core.migrations.warnings1 import OldWatch, carried_over
from streamphi.core.options import ModelSettings, Target
from streamphi.core.targets.warning_kernel import SWEEP
from streamphi.core.targets.warnings import Warnings
from streamphi.core.values import Alert
from streamphi.core.waits.state import CLOSED, EPISODE, TRACE, UNTRIED
from streamphi.core.waits.state import IS_QUIET as QUIET

SETTINGS = ModelSettings(time="event", warm_up=0)


def made(saved=None, settings=SETTINGS, book=None, **given):
    target = Target(**{"name": "stop", "symbols": ["stop"], "within": "40s"} | given)
    warnings = Warnings(target, settings, book or Book({}), saved)
    warnings.resize(KEY, 64)
    return warnings


def taken(warnings, rows):
    """Rows are (slot, time, probability, flags), and may end with their seq."""
    whole = [(slot, *(seq or [1]), at, at, p, flags | UNTRIED) for slot, at, p, flags, *seq in rows]
    warnings.take(np.array(whole, TRACE), lambda slot, _: f"k{slot}")
    alerts = [alert for alert, _ in warnings._book.fresh]
    warnings._book.fresh.clear()
    return alerts


def messy(seed, count=1500):
    rng, time = random.Random(seed), 0
    for seq in range(count):
        time += rng.choice([0, 1, 2, 5])
        flags = sum(flag for flag in (EPISODE, QUIET, CLOSED) if rng.random() < 0.05)
        p = rng.choice([math.nan, 0.0, 1.0, 0.45, 0.5, *(rng.random() ** 3 for _ in range(9))])
        yield rng.randrange(6), time, p, flags, seq


def naive(rows, threshold, hold, warm_up):
    """Lists each key's warnings, and only then counts."""
    lives, open_lives, changes = [], defaultdict(list), []
    for row in rows:
        open_lives[row[0]].append(row)
        if row[3] & CLOSED:
            lives.append(open_lives.pop(row[0]))
    spans, episodes, watched = [], [], 0
    for number, life in enumerate([*lives, *open_lives.values()]):
        watched += life[-1][1] - life[0][1]
        over, span = [], None
        for _, time, p, flags, seq in life:
            episodes += [(number, seq, time)] * (flags & EPISODE)
            p = 0 if flags & (QUIET | CLOSED) or math.isnan(p) else p
            over = [*over, time] if p >= threshold else []
            if span and p < 0.8 * threshold:
                span.update(last=seq, end=time, cleared=True)
                changes.append((seq, "cleared"))
                span = None
            elif not span and over and time - over[0] >= hold and seq >= warm_up:
                span = {"life": number, "first": seq, "start": time, "cleared": False}
                span |= {"last": math.inf, "end": life[-1][1]}
                spans.append(span)
                changes.append((seq, "raised"))
    caught = [
        [
            time - s["start"]
            for life, seq, time in episodes
            if life == s["life"] and s["first"] < seq <= s["last"] and time > s["start"]
        ]
        for s in spans
    ]
    leads = [each[0] for each in caught if each]
    return sorted(changes), {
        "episodes": len(episodes),
        "episodes_warned": sum(map(len, caught)),
        "warnings": len(spans),
        "false_alarms": sum(s["cleared"] and not c for s, c in zip(spans, caught, strict=True)),
        "lead": sum(leads) / len(leads) if leads else None,
        "time_under_warning": sum(s["end"] - s["start"] for s in spans) / watched,
    }


@pytest.mark.parametrize(("seed", "hold"), [(0, 0), (1, 3), (2, 20)])
def test_every_threshold_counts_as_its_naive_twin(seed, hold):
    rows = list(messy(seed))
    warnings = made(settings=ModelSettings(warm_up=50), threshold=0.4, hold=f"{hold}s")
    alerts, figures = taken(warnings, rows), warnings.figures(1)
    changes, wanted = naive(rows, 0.4, hold, 50)
    assert [(alert.seq, alert.state) for alert in alerts] == changes
    assert all(alert.key == f"k{rows[alert.seq][0]}" for alert in alerts)
    assert {name: figures[name] for name in wanted} == pytest.approx(wanted)
    for threshold, score in zip(SWEEP, figures["sweep"], strict=True):
        wanted = naive(rows, threshold, hold, 50)[1]
        assert {name: getattr(score, name) for name in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize("limit", [{"threshold": 0.3}, {"budget": 0.1}])
def test_batches_and_restarts_change_nothing(limit):
    rows, rng = list(messy(3)), random.Random(0)
    whole, pieces, alerts = made(hold="1s", **limit), made(hold="1s", **limit), []
    wanted = taken(whole, rows)
    while rows:
        size = rng.choice([1, 1, 7, 100])
        alerts += taken(pieces, rows[:size])
        rows, pieces = rows[size:], made(pieces.saved(), book=pieces._book, hold="1s", **limit)
    assert len(wanted) > 50 and repr(alerts) == repr(wanted)
    assert (pieces.saved(), pieces.figures(1)) == (whole.saved(), whole.figures(1))


def risks(kind, keys, count=30_000):
    """Each episode comes with the probability that was given for it."""
    rng, last = random.Random(4), [0.0] * keys
    for n in range(count):
        slot, draw = n % keys, rng.random()
        happens = rng.random() < last[slot]
        last[slot] = {
            "smooth": 0.3 * draw**8,
            "tied": 0.2 if draw < 0.15 else 0.002,
            "rising": 0.3 * draw**8 * n / count,
            "constant": 0.02,
            "rare": 0.5 if draw > 0.99 else 0.01 + 0.005 * draw,
            "sure": float(draw < 0.01),
        }[kind]
        yield slot, 10 * (n // keys), last[slot], EPISODE * happens


@pytest.mark.parametrize("keys", [1, 20])
@pytest.mark.parametrize("kind", ["smooth", "tied", "rising"])
def test_a_budget_is_nearly_used_never_passed_and_spent_on_the_highest_risks(kind, keys):
    warnings, rows = made(budget=0.05), list(risks(kind, keys))
    for start in range(0, len(rows), 100):
        taken(warnings, rows[start : start + 100])
        assert warnings.figures(1)["time_under_warning"] <= 0.05
    figures = warnings.figures(1)
    assert figures["time_under_warning"] > 0.04
    assert figures["episodes_warned"] > 5 * figures["episodes_by_chance"]
    assert figures["foreseeable"] is True


def test_a_probability_that_never_changes_raises_nothing_and_foresees_nothing():
    warnings, rows = made(budget=0.05), list(risks("constant", 1))
    assert not taken(warnings, rows[:200]) and warnings.figures(1)["foreseeable"] is None
    assert not taken(warnings, rows[200:]) and warnings.figures(1)["foreseeable"] is False


@pytest.mark.parametrize("kind", ["rare", "sure"])
def test_a_budget_is_not_spent_on_the_usual_risk(kind):
    warnings = made(budget=0.05)
    taken(warnings, list(risks(kind, 1)))
    assert 0.008 < warnings.figures(1)["time_under_warning"] < 0.012


def test_a_lowered_budget_starts_without_debt():
    rows, wide = list(risks("smooth", 1)), made(budget=0.5)
    taken(wide, rows[:10_000])
    assert taken(made(wide.saved(), budget=0.02), rows[10_000:11_000])


def test_downtime_and_a_set_clock_are_no_time_under_warning():
    warnings = made(threshold=0.5)
    taken(warnings, [(0, 0, 0.1, 0), (0, 30, 0.9, 0)])
    warnings.move(np.array([0]), np.array([1500.0]))
    taken(warnings, [(0, 1540, 0.1, EPISODE), (0, 1540, 0.9, 0)])
    warnings.stop()
    taken(warnings, [(0, 9000, 0.1, 0), (0, 9060, 0.1, 0)])
    figures = warnings.figures(1)
    assert (figures["lead"], figures["time_under_warning"]) == (10, 0.1)


def test_nothing_is_told_without_a_threshold_until_one_is_set():
    silent = made()
    assert not taken(silent, [(0, 0, 0.9, 0)]) and silent.figures(1)["warnings"] == 1
    assert [a.state for a in taken(made(silent.saved(), threshold=0.5), [(0, 1, 0.9, 0)])] == [
        "raised"
    ]


def test_what_format_1_stored_carries_over():
    alert = Alert(kind="target", state="raised", seq=9, time=80.0, key="k3", target="stop")
    watches = [OldWatch(3, 90.0, True, 80.0, alert), OldWatch(1, 70.0, False, None, None)]
    body, standing = nested2.warnings(carried_over(5, 2, 120.0, watches, timed=True), 4, True)
    assert msgspec.convert(standing, list[Alert]) == [alert]
    (book := Book({})).add(alert)
    book.fresh.clear()
    warnings = made(body, book=book, threshold=0.5)
    [cleared] = taken(warnings, [(3, 100, 0.1, EPISODE)])
    figures = warnings.figures(1)
    assert (cleared.state, cleared.key) == ("cleared", "k3")
    assert (figures["warnings"], figures["false_alarms"], figures["lead"]) == (6, 2, 35)
