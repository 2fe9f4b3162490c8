"""Figures on simulated sources whose truth is known: machines, side values, change and alerts."""

import random
from itertools import accumulate
from statistics import fmean

from benchmarks import streams
from streamphi import Event, Learner
from tests import sources

COPY_BITS = 0.469  # The entropy of one flip in ten.


def learnt(symbols, sides=None, **settings):
    learner = Learner(**settings)
    return learner.learn_many(symbols, sides=sides).mean(), learner.report()


def maps():
    symbols, own = sources.alarm_timer(30_000, seed=0)
    bits, report = learnt(symbols)
    figure = f"{report.states} states, {bits:.4f} bits: {bits / own - 1:.2%} over the source's"
    yield "An alarm timer, 30,000 events", figure

    symbols, _ = sources.twin_symbols(20_000, seed=0)
    machine, tree = (learnt(symbols, candidates=c)[1] for c in (["trees", "machines"], ["trees"]))
    figure = f"{machine.states} states against {tree.states}, "
    figure += f"{tree.cost_bits - machine.cost_bits:.0f} bits cheaper"
    yield "A merged machine against its tree", figure

    symbols, sides = sources.noisy_copy(10_000, seed=0)
    (bits, report), hidden = learnt(symbols, sides), learnt(symbols, sides, criterion="icost")[1]
    figure = f"{report.states} states, {bits - COPY_BITS:.3f} bits over; ICost {hidden.states}"
    yield "A noisy copy of a side value", figure

    symbols, _ = sources.alarm_timer(10_000, seed=0)
    rng = random.Random(0)
    for count in (1, 10):
        sides = [{str(field): rng.randrange(8) for field in range(count)} for _ in symbols]
        extra = learnt(symbols, sides)[0] / learnt(symbols)[0] - 1
        yield f"Side fields of pure noise: {count}", f"{extra:.2%} more log loss"


def change(seeds):
    _, entropy = sources.tree_source(sources.OTHER_TREE, 100_000, seed=0)
    excess = []
    for seed in seeds:
        before, _ = sources.tree_source(sources.UNCLOSED, 50_000, seed)
        after, _ = sources.tree_source(sources.OTHER_TREE, 12_000, seed)
        bits = Learner().learn([Event(symbol) for symbol in before + after]).active_bits
        excess.append(fmean(bits[58_000:]) - entropy)
    figure = f"{fmean(excess):.3f} bits over the entropy, at worst {max(excess):.3f}"
    yield "The active map, 8,000 to 12,000 events after a change", figure


def alerts(count):
    rng = random.Random(0)
    symbols = rng.choices(range(60), [0.7**k for k in range(60)], k=count)
    times = accumulate(rng.expovariate(0.1) for _ in symbols)
    events = [Event(str(y), arrival=time) for y, time in zip(symbols, times, strict=True)]
    for rate in (0.01, 0.001):
        told = Learner(false_alarm_rate=rate).learn(events).alerts
        raised = [alert.kind for alert in told if alert.state == "raised"]
        share = f"{raised.count('unusual') / count:.5f}"
        yield f"False alarms at a setting of {rate}", share


def main(options):
    seeds, count = (range(1), 5000) if options.quick else (range(10), 200_000)
    streams.print_table(["Source", "Figure"], [*maps(), *change(seeds), *alerts(count)])
