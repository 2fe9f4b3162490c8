"""Cases and wearing machines: outcomes, deadlines and remaining times, each as it was published.

The data lies in `labelled`, beside the folder of streams. Its README says how cases are scored.
"""

import random
import time
from collections import Counter, defaultdict

import numpy as np

from benchmarks import streams
from streamphi import Event, Learner
from streamphi.core.values import Outcome

OUTCOMES = {
    "fines": "Send for Credit Collection",
    "receipt": "T05 Print and send confirmation of receipt",
    "loans": "A_APPROVED",
}
TABLE_STEPS = 3
NOT_SIDES = ("case", "symbol", "time", "due")


def auc(pairs):
    """Of (score, truth). An unknown score ties with the median, so that it counts as a guess."""
    scores, truths = np.array([(np.nan if s is None else s, t) for s, t in pairs], float).T
    scores = np.nan_to_num(scores, nan=np.nanmedian(scores) if np.isfinite(scores).any() else 0)
    order, yes = np.sort(scores), truths > 0
    ranks = (order.searchsorted(scores, "left") + order.searchsorted(scores, "right") + 1) / 2
    return (ranks[yes].sum() - yes.sum() * (yes.sum() + 1) / 2) / (yes.sum() * (~yes).sum())


def average_precision(scores, truths):
    hits = np.array(truths)[np.argsort(-np.array(scores), kind="stable")]
    return (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean()


def published(learner, events):
    return learner.learn(events, into=Outcome(predictions=[]))


def table_guesses(events):
    """An online lookup table of the last few steps."""
    pasts, counts = defaultdict(tuple), defaultdict(Counter)
    for event in events:
        for length in range(TABLE_STEPS + 1):
            counts[length, pasts[event.key][:length]][event.symbol] += 1
        past = pasts[event.key] = (event.symbol, *pasts[event.key])[:TABLE_STEPS]
        rows = (counts[length, past[:length]] for length in range(TABLE_STEPS, -1, -1))
        yield next(filter(None, rows)).most_common(1)[0][0]


def case_line(folder, name):
    rows = streams.rows(folder, f"cases_{name}")
    sides = [{f: v for f, v in row.items() if v and f not in NOT_SIDES} for row in rows]
    events = [
        Event(row["symbol"], key=row["case"], time=float(row["time"]), side=side or None)
        for row, side in zip(rows, sides, strict=True)
    ]
    cases = defaultdict(list)
    for at, event in enumerate(events):
        cases[event.key].append(at)
    cases = list(cases.values())
    early, late = cases[: 2 * len(cases) // 3], cases[2 * len(cases) // 3 :]
    span = np.quantile([events[c[-1]].time - events[c[0]].time for c in early], 0.75)
    targets = [
        {"name": "outcome", "symbols": [OUTCOMES[name]], "within": "end"},
        {"name": "late", "late_after": f"{span:.0f}s"},
    ]
    learner = Learner(time="event", timezone="UTC", end_symbols=["END"], targets=targets)
    said = published(learner, events).predictions

    table, followers = defaultdict(Counter), defaultdict(Counter)  # The ten-line rules.
    for case in early:
        symbols = [events[at].symbol for at in case]
        for n, symbol in enumerate(symbols[:-1]):
            table[symbol][OUTCOMES[name] in symbols[n + 1 :]] += 1
            followers[tuple(symbols[max(n - 1, 0) : n + 1])][symbols[n + 1]] += 1
    found, guesses = defaultdict(list), [*table_guesses(events)]
    for case in late:
        symbols, times = ([getattr(events[at], f) for at in case] for f in ("symbol", "time"))
        is_late = times[-1] - times[0] > span
        for n, at in enumerate(case[:-1]):
            seen = followers[tuple(symbols[max(n - 1, 0) : n + 1])]
            found["next"].append(said[at].next == symbols[n + 1])
            found["online"].append(guesses[at] == symbols[n + 1])
            found["table"].append(max(seen, key=seen.get, default=None) == symbols[n + 1])
            if OUTCOMES[name] not in symbols[: n + 1]:
                came, counts = OUTCOMES[name] in symbols, table[symbols[n]]
                found["outcome"].append((said[at].targets["outcome"], came))
                found["by step"].append((counts[True] / max(counts.total(), 1), came))
            found["late"].append((said[at].targets["late"], is_late))
            found["by age"].append((times[n] - times[0], is_late))
            low, _, high = said[at].end_in
            left = times[-1] - times[n]
            found["inside"].append(
                low is not None and low <= left and (high is None or left <= high)
            )
            if high is not None:
                found["in whole range"].append(low <= left <= high)
    unknown = np.mean([chance is None for chance, _ in found["outcome"]])
    return [
        name,
        "{:.1%} ({:.1%}; {:.1%})".format(
            *(np.mean(found[by]) for by in ("next", "online", "table"))
        ),
        f"{auc(found['outcome']):.3f} ({auc(found['by step']):.3f})",
        f"{unknown:.0%}",
        f"{auc(found['late']):.3f} ({auc(found['by age']):.3f})",
        f"{np.mean(found['inside']):.0%} ({np.mean(found['in whole range']):.0%})",
    ]


def engines(folder):
    """Average precision of failure within 30 cycles on the last 50, the rule's, and warnings."""
    rows = streams.rows(folder, "readings_engines")
    sensors = [name for name in rows[0] if name not in ("unit", "cycle", "symbol")]
    events = [
        Event(
            row["symbol"] or None,
            key=row["unit"],
            readings={name: float(row[name]) for name in sensors if row[name]},
        )
        for row in rows
    ]
    target = {"name": "fail", "symbols": ["FAIL"], "within": 30, "threshold": 0.5}
    outcome = published(Learner(end_symbols=["FAIL"], targets=[target]), events)
    last = {event.key: at for at, event in enumerate(events)}
    scored = [at for at, e in enumerate(events) if int(e.key) > 50 and at < last[e.key]]
    truths = [last[events[at].key] - at <= 30 for at in scored]
    told = [outcome.predictions[at].targets["fail"] or 0.0 for at in scored]
    rule = [events[at].readings["s11"] for at in scored]
    raised = sum((each.kind, each.state) == ("target", "raised") for each in outcome.alerts)
    return average_precision(told, truths), average_precision(rule, truths), raised


def amounts(count, fields=0, seed=0):
    """Simulated: a case goes bad if the amount on its first event is over 500."""
    rng, events = random.Random(seed), []
    for case in range(count):
        amount, start = round(rng.uniform(0, 1000), 2), 1.7e9 + 60 * case
        noise = {f"f{n}": str(rng.randrange(3 if n % 3 else 5000)) for n in range(fields)}
        side = {"amount": str(amount), **noise}
        for n, symbol in enumerate(("open", "check", "bad" if amount > 500 else "good", "end")):
            events.append(
                Event(symbol, key=str(case), time=start + 100 * n, side=None if n else side)
            )
    return sorted(events, key=lambda event: event.time)


def amount_learner():
    target = {"name": "bad", "symbols": ["bad"], "within": "end"}
    return Learner(time="event", end_symbols=["end"], targets=[target])


def amount_figures(count, fields):
    """The share of the last half that the target and the next symbol got right."""
    events = amounts(count, fields)
    said = published(amount_learner(), events).predictions
    bad = {event.key for event in events if event.symbol == "bad"}
    checks = [each for each in said[len(said) // 2 :] if each.symbol == "check"]
    by_target = np.mean(
        [((each.targets["bad"] or 0) > 0.5) == (each.key in bad) for each in checks]
    )
    return by_target, np.mean([(each.next == "bad") == (each.key in bad) for each in checks])


def cost(events):
    learner, start = amount_learner(), time.process_time()
    learner.learn(events)
    return np.array([time.process_time() - start, learner.memory_bytes])


def main(options):
    folder, count = options.folder.parent / "labelled", 300 if options.quick else 3000
    header = [
        "Cases",
        "Next step (an online table; a trained one)",
        "Outcome, AUC (by last step)",
        "Unknown",
    ]
    header += ["Late, AUC (by age)", "Remaining time inside p10 to p90 (where p90 is known)"]
    names = ["receipt"] if options.quick else OUTCOMES
    streams.print_table(header, [case_line(folder, name) for name in names])
    ours, rule, raised = engines(folder)
    wide = amounts(count, 29)
    bare = [Event(each.symbol, key=each.key, time=each.time) for each in wide]
    ratios = cost(wide) / cost(bare)
    lines = [
        ["Engines: average precision (one sensor)", f"{ours:.3f} ({rule:.3f})"],
        ["Engines: warnings raised for 100", str(raised)],
        *(
            [f"Amount over 500, with {fields} other fields: target; next step", f"{a:.1%}; {b:.1%}"]
            for fields in (0, 29)
            for a, b in [amount_figures(count, fields)]
        ),
        ["30 side fields over none: time; memory", "{:.1f}; {:.1f}".format(*ratios)],
    ]
    streams.print_table(["Simulated", "Result"], lines)
