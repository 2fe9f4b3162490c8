"""What side fields give and cost: a simulated amount, thirty fields, and real cases' next steps.

Next steps are scored over the last third of the cases, by the prediction that was published.
"""

import random
import time
from collections import Counter, defaultdict

from benchmarks import streams
from streamphi import Event, Learner
from streamphi.core.values import Outcome
from streamphi.core.warming import warm_up

TABLE_STEPS = 3


def orders(count, fields):
    """Twenty are open at a time. Every event has all fields, but only the first has the amount."""
    rng, events, names = random.Random(0), [], [f"f{n}" for n in range(fields - 1)]
    for first in range(0, count, 20):
        cases = []
        for key in map(str, range(first, first + 20)):
            amount = rng.randrange(1000)
            steps = [
                "order",
                rng.choice(["pack", "wrap"]),
                "check",
                "bad" if amount > 500 else "good",
            ]
            cases.append([Event(step, key=key) for step in steps])
            for event in cases[-1] if fields else ():
                event.side = {
                    name: f"{'x' * (n % 2)}{rng.randrange(2 + n**3 // 5)}"
                    for n, name in enumerate(names)
                }
            if fields:
                cases[-1][0].side["amount"] = str(amount)
        events += [event for step in zip(*cases, strict=True) for event in step]
    return events


def cost(events):
    learner, began = Learner(end_symbols=["good", "bad"]), time.process_time()
    said = learner.learn(events, into=Outcome(predictions=[])).predictions
    seconds, guesses = (
        time.process_time() - began,
        {p.key: p.next for p in said if p.symbol == "check"},
    )
    ends = [event for event in events[len(events) // 2 :] if event.symbol in ("good", "bad")]
    return seconds, learner.memory_bytes, sum(guesses[e.key] == e.symbol for e in ends) / len(ends)


def table_guesses(events):
    """An online lookup table of the last few steps."""
    pasts, counts = defaultdict(tuple), defaultdict(Counter)
    for event in events:
        for length in range(TABLE_STEPS + 1):
            counts[length, pasts[event.key][:length]][event.symbol] += 1
        past = pasts[event.key] = (event.symbol, *pasts[event.key])[:TABLE_STEPS]
        rows = (counts[length, past[:length]] for length in range(TABLE_STEPS, -1, -1))
        yield next(filter(None, rows)).most_common(1)[0][0]


def share_right(events, guesses):
    keys = list(dict.fromkeys(event.key for event in events))
    scored, published, hits = set(keys[len(keys) * 2 // 3 :]), {}, []
    for event, guess in zip(events, guesses, strict=True):
        if event.key in published and event.key in scored:
            hits.append(published[event.key] == event.symbol)
        published[event.key] = guess
    return f"{sum(hits) / len(hits):.1%}"


def next_steps(folder, name, most):
    events = []
    for row in streams.rows(folder, name)[:most]:
        symbol, key, when, _ = (
            row.pop(column, None) for column in ("symbol", "case", "time", "due")
        )
        side = {field: text for field, text in row.items() if text}
        events.append(Event(symbol, key=key, time=float(when), side=side or None))
    learner = Learner(end_symbols=["END"], time="event", key_timeout="3650d")
    said = learner.learn(events, into=Outcome(predictions=[])).predictions
    guesses = [prediction.next for prediction in said]
    return [f"`{name}`", share_right(events, guesses), share_right(events, table_guesses(events))]


def main(options):
    count = 100 if options.quick else 5000
    warm_up()
    cost(orders(100, 30))
    bare, lines = cost(orders(count, 0)), []
    for fields in (1, 30):
        seconds, memory, right = cost(orders(count, fields))
        lines.append(
            [str(fields), f"{right:.1%}", f"{seconds / bare[0]:.2f}", f"{memory / bare[1]:.2f}"]
        )
    header = [
        "Simulated fields",
        "Bad if the amount is over 500",
        "Time over none",
        "Memory over none",
    ]
    streams.print_table(header, lines)
    folder = options.folder.parent / "labelled"
    names = [name for name in streams.names(folder) if name.startswith("cases_")]
    lines = (next_steps(folder, name, 500 if options.quick else None) for name in names)
    streams.print_table(["Cases", "Next step, as published", "A lookup table"], lines)
