"""The learner's speed, beside River's Hoeffding tree and Vowpal Wabbit.

All the work takes turns in each round, each time from nothing. Ratios compare within a round.
"""

import gc
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from river.tree import HoeffdingTreeClassifier
from vowpalwabbit import Workspace

from benchmarks import streams
from streamphi import Learner
from streamphi.core.warming import warm_up
from streamphi.settings import load
from tests import sources

LAGS = ("1", "2", "3", "4")
CONFIGS = Path(__file__).parents[1] / "config"
SHIPPED = {"home": "house", "plant": "plant/a", "service": "logs", "process": "tickets"}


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


def vowpal_wabbit(symbols, folder):
    """One against all, on the last one to six symbols. Its file is written before it is timed."""
    labels, file = {y: n for n, y in enumerate(dict.fromkeys(symbols), 1)}, Path(folder, "vw.txt")
    codes = ["0"] * 6 + [str(labels[symbol]) for symbol in symbols]
    grams = (
        [f"{n}_" + "_".join(codes[at - n : at]) for n in range(1, 7)] for at in range(6, len(codes))
    )
    file.write_text(
        "".join(f"{y} | {' '.join(x)}\n" for y, x in zip(codes[6:], grams, strict=True))
    )
    options = f"-d {file} --oaa {len(labels)} --probabilities --loss_function logistic --quiet"

    def work(_, more=""):
        Workspace(f"{options} {more}").finish()

    work(None, f"-p {file}.out")
    lines = zip(Path(f"{file}.out").read_text().splitlines(), codes[6:], strict=True)
    chances = [float(line.split()[int(code) - 1].partition(":")[2]) for line, code in lines]
    return work, -np.log2(np.maximum(chances, 1e-9)).mean()


def with_keys_and_times(rows, settings, side=None):
    """The times are simulated, 10 ms apart on average."""
    symbols, keys = ([row[column] for row in rows] for column in ("symbol", "case"))
    times = (1.7e9 + np.random.default_rng(0).exponential(0.01, len(rows)).cumsum()).tolist()
    sides = side and [side] * len(rows)

    def work(symbols):
        learner = Learner(**settings)
        learner.learn_many(symbols, keys=keys, times=times, sides=sides)
        assert learner.seq == len(symbols)

    return work, symbols


def as_configured(rows, fully=False):
    """Keys that end and get verdicts, and a timed target.

    `fully` adds a side value, a pattern and a target in events.
    """
    first, rare = rows[0]["symbol"], Counter(row["symbol"] for row in rows).most_common(6)[-1][0]
    targets = [{"name": "timed", "symbols": [rare], "within": "1m"}]
    settings = {"time": "event", "end_symbols": ["END"], "targets": targets}
    if fully:
        targets.append({"name": "counted", "symbols": [rare], "within": 5})
        settings["patterns"] = [{"name": "pair", "steps": [first, rare], "within": "1m"}]
    return with_keys_and_times(rows, settings, {"host": "a"} if fully else None)


def as_shipped(rows, config):
    """A shipped config's model, with the stream's symbols renamed to those that it names."""
    settings = load(CONFIGS / f"{config}.toml").for_stream(SHIPPED[config])
    named = dict.fromkeys(symbol for target in settings.targets for symbol in target.symbols)
    rare = [y for y, _ in Counter(row["symbol"] for row in rows).most_common() if y != "END"][5:]
    names = dict(zip(rare, named, strict=False)) | {"END": (*settings.end_symbols, "END")[0]}
    keyed = config != "home"
    cases = (row["case"] if settings.end_symbols else str(int(row["case"]) % 8) for row in rows)
    rows = [
        {"symbol": names.get(row["symbol"], row["symbol"]), "case": case if keyed else None}
        for row, case in zip(rows, cases, strict=True)
    ]
    return with_keys_and_times(rows, dict(settings), {"recipe": "a"} if config == "plant" else None)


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
    scale, rounds = (20, 1) if options.quick else (1, 5)
    rows, fifa = (streams.rows(options.folder, n) for n in ("log_hdfs", "click_fifa"))
    rows, fifa = rows[: len(rows) // scale], [row["symbol"] for row in fifa[: len(fifa) // scale]]
    hdfs = [row["symbol"] for row in rows]
    long, _ = sources.alarm_timer(1_000_000 // scale, seed=0)
    numbers = np.unique(hdfs, return_inverse=True)[1].tolist()
    jobs = {
        "configured": as_configured(rows),
        "fully": as_configured(rows, fully=True),
        **{config: as_shipped(rows, config) for config in SHIPPED},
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
    with tempfile.TemporaryDirectory() as folder:
        wabbit, wabbit_bits = vowpal_wabbit(hdfs, folder)
        rate = rates(jobs | {"VW": (wabbit, hdfs)}, rounds)
    lines = [
        [work, f"{median(rate[ours]):,.0f}"]
        + [streams.spread(rate[ours] / rate[peer]) for peer in ("River", "VW")]
        for work, ours in [
            ("`learn_many`, bare symbols", "bare"),
            ("`learn_many`: keys, times, verdicts, a timed target", "configured"),
            ("The same, and a side value, a pattern and a target in events", "fully"),
            *((f"`learn_many`, as in `config/{config}.toml`", config) for config in SHIPPED),
            ("`learn_one` and `predict`", "one by one"),
        ]
    ]
    peers = {"River": "River", "River, given numbers for symbols": "numeric", "Vowpal Wabbit": "VW"}
    lines += [[name, f"{median(rate[job]):,.0f}", "", ""] for name, job in peers.items()]
    header = ["Work, on `log_hdfs`", "Events a second", "Over River", "Over Vowpal Wabbit"]
    streams.print_table(header, lines)
    print(f"Log loss: Vowpal Wabbit {wabbit_bits:.3f}, streamphi {learn_many(hdfs).mean():.3f}.\n")
    lines = [
        [work, streams.spread(rate[less] / rate[more])]
        for work, more, less in [
            ("`log_hdfs`, over a tenth of it", "bare", "bare tenth"),
            ("The same with keys, times and a target", "configured", "configured tenth"),
            (f"{len(long):,} simulated events, over a tenth", "long", "long tenth"),
            ("1,000 open keys with times and a target, over 100", "many keys", "few keys"),
            ("`click_fifa`'s 2,273 symbols, over `log_hdfs`'s 15", "wide", "bare"),
        ]
    ]
    streams.print_table(["The cost of an event", "Ratio"], lines)
