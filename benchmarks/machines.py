"""How small and how right the learnt machines are, on simulated sources and on real cases.

The sources are simulated after the PAutomaC competition's (Verwer et al., 2012), and so is the
score: the perplexity of 1,000 different test strings, weighted by their true probabilities. The
learner has default settings, learns the strings as keys with an end symbol, and is then frozen.
"""

from statistics import median

import numpy as np

from benchmarks import streams
from streamphi import Learner
from tests.automata import END, Automaton, latched

KINDS = {
    "Deterministic": "deterministic",
    "Non-deterministic": "forking",
    "Hidden Markov": "hidden",
}


def learn(learner, strings, first_key=0):
    """Each string's surprise in bits."""
    lengths = [len(string) for string in strings]
    keys = np.repeat(first_key + np.arange(len(strings)), lengths)
    bits = learner.learn_many([symbol for string in strings for symbol in string], keys=keys)
    return np.bincount(keys - first_key, bits)


def perplexity(true_bits, bits):
    truth, guess = (2.0**-each / (2.0**-each).sum() for each in (true_bits, bits))
    return 2 ** -(truth * np.log2(np.maximum(guess, 1e-300))).sum()


def scored(source, count):
    """The states over the source's, and the perplexity over the source's."""
    learner = Learner(end_symbols=[END])
    learn(learner, source.strings(count, seed=1))
    learner.frozen = True
    tests = list(dict.fromkeys(source.strings(count // 2, seed=2)))[:1000]
    true_bits = np.array([source.bits(string) for string in tests])
    ratio = perplexity(true_bits, learn(learner, tests, count)) / perplexity(true_bits, true_bits)
    return learner.totals().map_states / source.states, ratio


def simulated(sources, count):
    results = {
        title: [scored(Automaton(kind, seed), count) for seed in sources]
        for title, kind in KINDS.items()
    }
    results["Both kinds with hidden states"] = (
        results["Non-deterministic"] + results["Hidden Markov"]
    )
    for title, each in results.items():
        sizes, ratios = zip(*each, strict=True)
        yield [title, f"{median(sizes):.2f}", f"{median(ratios):.4f}", f"{max(ratios):.4f}"]


def by_case(folder, name):
    rows, line = streams.rows(folder, name), [f"`{name}` by case"]
    for candidates in (["trees"], ["trees", "machines"]):
        learner = Learner(end_symbols=["END"], candidates=candidates)
        learner.learn_many([row["symbol"] for row in rows], keys=[row["case"] for row in rows])
        report = learner.report(1)
        line += [f"{report.states:,}", f"{report.cost_bits:,.0f}"]
    return line


def mode(alike):
    line = [f"A simulated mode, in which the other symbols come {'alike' if alike else 'unlike'}"]
    for candidates in (["trees"], ["trees", "machines"]):
        learner = Learner(candidates=candidates)
        learner.learn_many(latched(20_000, seed=0, alike=alike))
        report = learner.report(1)
        line += [f"{report.states:,}", f"{report.cost_bits:,.0f}"]
    return line


def main(options):
    sources, count = (range(1), 500) if options.quick else (range(100, 105), 20_000)
    header = ["Sources", "States over true, median", "Perplexity over true, median", "Worst"]
    streams.print_table(header, simulated(sources, count))
    names = {"process_sepsis", "process_helpdesk", "log_hdfs"} & {*streams.names(options.folder)}
    lines = [mode(False), mode(True), *(by_case(options.folder, name) for name in sorted(names))]
    streams.print_table(["Stream", "Trees alone: states", "Cost", "Default: states", "Cost"], lines)
