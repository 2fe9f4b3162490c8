"""Slow twins of the kernels of `silence` and of `overdue` symbols. Events are (time, symbol).

They leave out forgetting, which starts only after weeks. Times are in UTC, and in whole seconds.
"""

import math
from collections import defaultdict
from itertools import pairwise, product

HOUR, DAY = 3600, 86_400
MONDAY = 4 * DAY  # The first one of Unix time.


def steps():
    start, end = 0, 1.6
    while True:
        yield start, end
        start, end = end, end + (min(end * (2**0.5 - 1), 1800) if end < DAY else end / 8)


class Gaps:
    def __init__(self):
        self.learnt = []  # Each gap, with its weight.
        self.trials = defaultdict(list)  # By context: a weight, the outcome and its expectation.

    def contexts(self, since, symbol, start, end):
        hours = int((since // 60 * 60 - MONDAY + (start + end) / 2) // HOUR)
        band = sum(start >= edge for edge in (1.6, 120, HOUR))
        return (band, "hour", hours % 24), (band, "day", hours // 24 % 7), (band, "after", symbol)

    def pooled(self, start, end):
        guess = 1 - max(start / end, 0.5**0.5) ** 2
        reached = sum(weight for gap, weight in self.learnt if gap > start)
        ended = sum(weight for gap, weight in self.learnt if start < gap <= end)
        return (ended + 0.25) / (reached + 0.25 / guess), guess

    def corrected(self, chance, context):
        trials = self.trials[context]
        sooner = 2 + sum(weight * (1 - expected) for weight, ended, expected in trials if ended)
        later = 2 + sum(weight * expected for weight, ended, expected in trials if not ended)
        return chance * sooner / (chance * sooner + (1 - chance) * later)

    def count(self, context):
        return sum(weight for weight, _, _ in self.trials[context])

    def limit(self, since, symbol, interval, at_most):
        count = sum(weight for _, weight in self.learnt)
        if count < 20:
            return math.inf
        level = min(2 * sum(gap * weight for gap, weight in self.learnt) / count / interval, 0.05)
        hour, _, after = self.contexts(since, symbol, 0, 1.6)
        doubts = [40 / (40 + self.count(each)) for each in (hour, after)]
        lasts = dict.fromkeys(product([False, True], repeat=2), 1)  # By which two are believed.
        for start, end in steps():
            if end > at_most:
                return math.inf
            if end < min(self.learnt)[0]:
                continue
            hour, day, after = self.contexts(since, symbol, start, end)
            unlike, mixed = max(1 / count, lasts[False, False] / 20), 0
            pooled, guess = self.pooled(start, end)
            for believed in lasts:
                chance = pooled
                if believed[0]:
                    chance = self.corrected(self.corrected(chance, hour), day)
                    chance = max(chance, guess) if self.count(hour) < 1 else chance
                if believed[1]:
                    chance = self.corrected(chance, after)
                lasts[believed] *= 1 - (max(chance, guess) if lasts[believed] < unlike else chance)
                shares = (1 - d if b else d for d, b in zip(doubts, believed, strict=True))
                mixed += lasts[believed] * math.prod(shares)
            if mixed < level:
                return end + min(end / 4, 300)

    def learn(self, since, symbol, gap, weight):
        self.learnt.append((gap, weight))
        for start, end in steps():
            reached = [(each, weight) for each, weight in self.learnt if each > start]
            chance = sum(w for each, w in reached if each <= end) / sum(w for _, w in reached)
            opens_band = any(start / 2**0.5 < edge <= start for edge in (1.6, 120))
            if 0 < start < HOUR and not (chance or opens_band):
                continue
            band, _, hour = (contexts := self.contexts(since, symbol, start, end))[0]
            for beside in (hour - 1, hour + 1):
                self.trials[band, "hour", beside % 24].append((weight / 2, gap <= end, chance))
            for context in contexts:
                expected, chance = chance, self.corrected(chance, context)
                self.trials[context].append((weight, gap <= end, expected))
            if gap <= end:
                return


def silences(events, interval):
    """The times at which they fall due."""
    gaps, owed, alerted = Gaps(), 0, []
    for (since, symbol), (time, _) in pairwise(events):
        if (gap := time - since) > 0:
            limit = gaps.limit(since, symbol, interval, gap)
            owed = min(max(owed - gap / interval / 2, 0) + (limit <= gap), 6)
            if limit > gap:
                gaps.learn(since, symbol, gap, 1)
                continue
            yield since + limit
            if owed > 2:
                gaps.learn(since, symbol, min(gap, 1.25 * max(alerted[-2:])), owed - 2)
            alerted.append(gap)


def overdue(events, interval):
    """Each alert's time and symbol. For at most 1,000 events, with at most three symbols."""
    seen, gaps, late, alerted = defaultdict(int), defaultdict(list), set(), set()
    activity = owed = count = 0
    for (before, _), (time, symbol) in pairwise(events):
        gap, elapsed = time - before, time - events[0][0]
        if gap:
            activity += min(gap, 8 * (before - events[0][0]) / count) if count else gap
            count, owed = count + 1, max(owed - gap / interval, 0)
        wait = activity - seen[symbol]
        if symbol not in gaps:
            wait = min(wait, HOUR * activity / max(elapsed, 2))
        if wait > 0 and (symbol not in late or symbol in alerted):
            gaps[symbol].append(wait)
        seen[symbol] = activity
        if symbol in late:
            late.remove(symbol)
            alerted.add(symbol)
        elif gap and owed <= 7:
            means = {y: sum(g * g for g in each) / sum(each) / 2 for y, each in gaps.items()}
            regular = [y for y in gaps if sum(gaps[y]) / means[y] > 12]
            lateness = {}
            for y in set(regular) - late:
                level = min(means[y] * elapsed / (len(regular) * interval * activity), 0.01)
                limit = sum(gaps[y]) * (level ** (-means[y] / sum(gaps[y])) - 1)
                limit = max(limit, 1.25 * max(gaps[y]), 2) * 1.25**owed
                lateness[y] = (activity - seen[y]) / limit
            if max(lateness.values(), default=0) > 1:
                late.add(worst := max(lateness, key=lateness.get))
                owed += 1
                yield time, worst
