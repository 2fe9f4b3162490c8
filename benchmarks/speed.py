"""The learner's speed with default settings, beside River's HoeffdingTreeClassifier.

All the work takes turns in each round, each time from nothing. Ratios compare within a round.
"""

import gc
import time
from collections import Counter
from functools import partial
from statistics import median

import numpy as np
from river.tree import HoeffdingTreeClassifier

from benchmarks import streams
from streamphi import Learner
from streamphi.core.warming import warm_up
from tests import sources

LAGS = ("1", "2", "3", "4")


def river(symbols, nominal=LAGS):
    """Predict from the last four symbols, then learn. Returns what each symbol was given."""
    tree, chances = HoeffdingTreeClassifier(nominal_attributes=nominal), []
    past = symbols[:1] * len(LAGS)
    for symbol in symbols:
        features = dict(zip(LAGS, past, strict=True))
        chances.append(tree.predict_proba_one(features).get(symbol, 0.0))
        tree.learn_one(features, symbol)
        past = [symbol, *past[:-1]]
    return chances


def learn_many(symbols):
    return Learner().learn_many(symbols)


def as_configured(rows):
    """With keys that end and get verdicts, one timed target, and simulated times 10 ms apart."""
    symbols, keys = ([row[column] for row in rows] for column in ("symbol", "case"))
    target = {"name": "rare", "symbols": [Counter(symbols).most_common(6)[-1][0]], "within": "1m"}
    times = (1.7e9 + np.random.default_rng(0).exponential(0.01, len(rows)).cumsum()).tolist()

    def work(symbols):
        learner = Learner(time="event", end_symbols=["END"], targets=[target])
        learner.learn_many(symbols, keys=keys, times=times)
        assert learner.totals().sessions_judged

    return work, symbols


def one_by_one(symbols):
    learner = Learner()
    for symbol in symbols:
        learner.learn_one(symbol)
        learner.predict()


def rates(jobs, rounds):
    """For each name of a function and its symbols, the events a second in each round."""
    found = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, (work, symbols) in jobs.items():
            gc.collect()  # Or each would pay for the garbage of the one before.
            start = time.perf_counter()
            work(symbols)
            found[name].append(len(symbols) / (time.perf_counter() - start))
    return {name: np.array(each) for name, each in found.items()}


def main(options):
    warm_up()
    scale, rounds = (20, 1) if options.quick else (1, 7)
    rows, fifa = (streams.rows(options.folder, n) for n in ("log_hdfs", "click_fifa"))
    rows, fifa = rows[: len(rows) // scale], [row["symbol"] for row in fifa[: len(fifa) // scale]]
    hdfs = [row["symbol"] for row in rows]
    long, _ = sources.alarm_timer(1_000_000 // scale, seed=0)
    numbers = np.unique(hdfs, return_inverse=True)[1].tolist()
    jobs = {
        "configured": as_configured(rows),
        "bare": (learn_many, hdfs),
        "River": (river, hdfs),
        "one by one": (one_by_one, hdfs),
        "numeric": (partial(river, nominal=None), numbers),
        "wide": (learn_many, fifa),
        "bare tenth": (learn_many, hdfs[: len(hdfs) // 10]),
        "configured tenth": as_configured(rows[: len(rows) // 10]),
        "long": (learn_many, long),
        "long tenth": (learn_many, long[: len(long) // 10]),
        "few keys": as_configured([*streams.interleaved(rows, 100)]),
        "many keys": as_configured([*streams.interleaved(rows, 1000)]),
    }
    rate = rates(jobs, rounds)
    lines = [
        [work, f"{median(rate[ours]):,.0f}", f"{median(rate[peer]):,.0f}", ratios, target]
        for work, ours, peer, target in [
            (
                "`learn_many`: keys, times, verdicts, a target",
                "configured",
                "River",
                "3 (10)",
            ),
            ("`learn_many`, bare symbols", "bare", "River", "20 (50)"),
            ("`learn_one` and `predict`", "one by one", "River", "4 (10)"),
            ("Bare symbols, if River takes them for numbers", "bare", "numeric", ""),
        ]
        for ratios in [streams.spread(rate[ours] / rate[peer])]
    ]
    header = ["Events a second, on `log_hdfs`", "streamphi", "River", "Ratio", "Must reach (goal)"]
    streams.print_table(header, lines)
    lines = [
        [work, streams.spread(rate[less] / rate[more]), target]
        for work, more, less, target in [
            ("`log_hdfs`, over a tenth of it", "bare", "bare tenth", "1.3"),
            ("The same with keys, times and a target", "configured", "configured tenth", "1.3"),
            (f"{len(long):,} simulated events, over a tenth", "long", "long tenth", "1.3"),
            ("1,000 open keys with times and a target, over 100", "many keys", "few keys", "1.3"),
            ("`click_fifa`'s 2,273 symbols, over `log_hdfs`'s 15", "wide", "bare", "3"),
        ]
    ]
    streams.print_table(["The cost of an event", "Ratio", "At most"], lines)
