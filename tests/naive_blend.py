"""The blend's slow twin, with dictionaries for its hash tables and exact logarithms.

It covers one key, the default depth, and an active map of one state.
"""

import math
from collections import Counter, defaultdict

from tests.naive import smoothed

ORDERS = (0, 1, 2, 3, 4, 6, 12, 24)
GROWTHS = (1.015, 1.003)
SCALES = ((10, 1.0), (100, 1.0), (5000, 0.1))


def logistic(odds):
    return 1 / (1 + math.exp(-max(-16, min(odds, 16))))


def discount(depth):
    return 0.97 - 0.37 / (1 + depth)


def one_of_64(code):
    spread = code * 0x2545F4914F6CDD1D % 2**64
    return ((spread ^ spread >> 32) + 1) * 0x9E3779B97F4A7C15 >> 40 & 63


class NaiveBlend:
    """`extras` are pairs of a function that reads an event's side, and a number of symbols."""

    def __init__(self, extras=(), timed=False):
        self.extras, self.timed = extras, timed
        self.events, self.codes = [], {}  # Events are (symbol, side, time), newest first.
        self.counts, self.weights = defaultdict(Counter), defaultdict(Counter)
        self.slots, self.mixer = {}, {}
        self.biases = defaultdict(lambda: [0.0, 0.0])
        self.hits, self.misses, self.trusts = 0, [0.0] * 20, [0.5] * 4
        self.shares = [0.76, 0.08, 0.08, 0.08]
        self.novelty, self.lean, self.squares = 0.5, [0.0, 0.3], [0.0, 0.0]

    def learn(self, symbol, side=None, time=0.0):
        """Returns the symbol's surprise."""
        self.history = [event[0] for event in self.events]
        self.recent = (*self.history, *[None] * 32)[:32]
        path = [self.recent[:k] for k in range(min(12, len(self.events) + 1) + 1)]
        self.levels = [context for context in path if context in self.counts] or [()]
        views, questions, left, refused = self._views(), [], 1.0, set()
        while question := self._question(views, refused, left, questions):
            questions.append(question)
            refused.add(question["symbol"])
            if question["symbol"] == symbol:
                blend = left * question["yes"]
                break
            left *= 1 - question["yes"]
        else:
            blend = left * self._rest(symbol, refused)
        active = smoothed([self.counts[()]], symbol if symbol in self.codes else None)
        age = sum(len(self.events) >= least for least in (2, 4, 8))
        chance = self.trusts[age] * blend + (1 - self.trusts[age]) * active
        self.trusts[age] = 0.0005 + 0.999 * self.trusts[age] * blend / chance
        self._train(questions, symbol)
        self._remember(views, path, symbol)
        self.events.insert(0, (symbol, side, time))
        return -math.log2(chance)

    def _views(self):
        last, recent = self.recent[0], self.recent
        run = next((k for k in range(16) if recent[k] != last), 16)
        echo = tuple(self.slots.get((1, (last,)), [])[:2])
        bag = {n: frozenset(Counter(recent[:n]).items()) for n in (6, 10, 16)}
        members = {
            n: frozenset(one_of_64(self.codes.get(y, 0)) for y in recent[:n]) for n in (6, 12, 32)
        }
        contexts = [recent[:k] for k in ORDERS]
        contexts += [(last, run), bag[6], (last, members[12]), (last, echo)]
        contexts += [bag[10], members[6], bag[16], (recent[:2], members[32])]
        for read, order in self.extras:
            contexts.append((read(*self.events[0][1:]) if self.events else None, recent[:order]))
        views = []
        for name in enumerate(contexts):
            hidden = 0 < name[0] < len(ORDERS) and not views[-1][1]
            views.append((name, [] if hidden else self.slots.get(name, [])))
        return views

    def _base(self, symbol):
        chance = float(symbol is None)
        for depth, context in enumerate(self.levels):
            row = self.weights[context]
            freed = (2 + discount(depth) * len(row)) * chance
            chance = (max(row[symbol] - discount(depth), 0) + freed) / (row.total() + 2)
        return chance

    def _fading(self, symbol, growth):
        return sum(growth**-age for age, y in enumerate(self.history) if y == symbol)

    def _question(self, views, refused, left, earlier):
        step, sources = len(refused), [*range(7, 0, -1), *range(len(views) - 1, 7, -1), 0]
        waiting = [(i, y) for i in sources for y in views[i][1] if y not in refused]
        if not waiting or step == 20 or left <= 3e-3:
            return None
        if self.misses[step] > 0.95 and len(self.events) % 32:
            return None
        (source, symbol), later = waiting[0], min(step, 1)

        def split(weighted):
            sums = Counter()
            for y, weight in weighted:
                sums[y == symbol] += weight * (y not in refused)
            return sums[True], sums[False]

        def odds(weighted, prior):
            yes, no = split(weighted)
            return math.log((yes + prior) / (no + prior))

        inputs = {
            i: odds([(y, 0.94**k) for k, y in enumerate(v[1])], 0.4) for i, v in enumerate(views)
        }
        for lags in ((), (1,), (2,), (1, 2)):
            fits = [
                (y, 1)
                for k, y in enumerate(self.history[:32])
                if all(k + g < 32 and self.recent[k + g] == self.recent[g - 1] for g in lags)
            ]
            inputs["own", lags] = odds(fits, 0.4)
        yes, no = split((y, self._base(y)) for y in [*self.codes, None])
        base = max(1e-5, min(yes / no, 1e5))
        for name, context in (*enumerate(self.levels), ("active", ())):
            yes, no = split(self.counts[context].items())
            inputs["count", name] = math.log((yes * (1 + 1 / base) + 0.7) / (no * (1 + base) + 0.7))
        inputs |= {"base": math.log(base), "constant": 1.0}
        inputs["fading"] = odds([(y, self._fading(y, GROWTHS[0])) for y in self.codes], 0.001)
        if self.timed:
            inputs |= self._time_inputs(symbol, odds)

        sets = ["all"]
        if len(self.events) >= 256:
            sets += [("step", min(step, 7)), ("hits", self.hits, later)]
            sets += [("source", min(source, 8), later), ("symbol", min(self.codes[symbol], 64))]
            sets += [("last", min(self.codes[self.recent[0]], 64))]
        biases = self._bias_names(views, symbol, later)
        biases += self._more_bias_names(views, symbol, source, refused)
        biases += [("first refused", earlier[0]["symbol"] if earlier else None, symbol)]
        total = sum(self._weight(s, name)[0] * x for s in sets for name, x in inputs.items())
        yes = logistic(total + sum(self.biases[name][0] for name in biases))
        return {"symbol": symbol, "yes": yes, "inputs": inputs, "sets": sets, "biases": biases}

    def _age(self, symbol):
        return self.events[0][2] - self.events[self.history.index(symbol)][2]

    def _time_inputs(self, symbol, odds):
        now, inputs = self.events[0][2], {}
        for seconds, per_repeat in SCALES:
            pairs = zip(self.events, [*self.history[1:], None], strict=True)
            heats = [
                (y, math.exp((time - now) / seconds) * (per_repeat if y == before else 1))
                for (y, _, time), before in pairs
            ]
            inputs["time", seconds] = odds(heats, 0.1)
        if symbol != self.history[0]:
            inputs["time", "age"] = math.log(300 / (1 + self._age(symbol))) / 2
        elif len(self.events) > 1:
            inputs["time", "gap"] = math.log(10 / (1 + now - self.events[1][2]))
        return inputs

    def _bias_names(self, views, symbol, later):
        lags = [k + 1 for k, y in enumerate(self.history) if y == symbol]
        lag, gap = lags[0], (*lags, len(self.history) + 1)[1] - lags[0]
        if lag <= 32 and (*lags, 33)[1] > 32:
            gap = 64
        age = lag if lag <= 16 else 9 + int(2 * math.log2(lag))
        names = [(name, symbol) for name, _ in views[:3]]
        names += [("age", age, symbol), ("step", age, later)]
        names += [("rhythm", age, max(-9, min(lag - gap, 9)), later)]
        if self.timed:
            seconds = int(math.log2(1 + self._age(symbol)) / 3)
            names += [("seconds", seconds, symbol), ("both ages", seconds, age // 3)]
        return names + [(n, x) for n, _ in views[16:] for x in (symbol, min(lag, 3))]

    def _more_bias_names(self, views, symbol, source, refused):
        def places(symbols):
            return tuple(k for k, y in enumerate(symbols) if y == symbol)

        last, there = self.recent[0], views[source][1][:5]
        others = tuple(k for k, y in enumerate(there) if y != symbol and y not in refused)
        third = [*dict.fromkeys(self.history[:32]), None, None][2]
        return [
            ("lately", last, symbol, self.recent[:16].count(symbol)),
            ("places", places(self.recent[:6]), symbol),
            ("third", third, symbol),
            (views[9][0], symbol),
            ("after last", last, symbol, places(views[1][1][:2])),
            ("record", places(there), others, min(source, 8)),
        ]

    def _weight(self, chosen, name):
        kind = name[0] if isinstance(name, tuple) else name
        if isinstance(kind, int):
            kind = "slot" if kind < 16 else "extra"
        firsts = {"slot": 0.055, "count": 0.015, "base": 0.3}
        firsts |= dict.fromkeys(("time", "fading", "extra"), 0.05)
        first = 0.2 if name == ("count", "active") else firsts.get(kind, 0.0)
        start = [first, 4.0] if chosen == "all" else [0.0, 13.0]
        return self.mixer.setdefault((chosen, name), start)

    def _rest(self, symbol, refused):
        """The share of what the questions left. Also learns how likely a new symbol is."""
        rest = sum(self._base(y) for y in self.codes if y not in refused)
        if not rest:
            return 1.0
        odds = max(-16, min(math.log(self._base(None) / rest), 16))
        inputs = 1.0, math.log((self.novelty + 1e-3) / (1.001 - self.novelty)) - odds
        novel, is_new = (
            logistic(odds + self.lean[0] + self.lean[1] * inputs[1]),
            symbol not in self.codes,
        )
        self.novelty += 0.15 * (is_new - self.novelty)
        for k, x in enumerate(inputs):
            self.squares[k] = 0.9998 * self.squares[k] + ((is_new - novel) * x) ** 2
            self.lean[k] += 0.2 * (is_new - novel) * x / math.sqrt(self.squares[k] + 1)
        if is_new:
            return novel
        return (1 - novel) * self._mixed(symbol, self._base(symbol) / rest, refused)

    def _mixed(self, symbol, base, refused):
        """A known symbol's share by the four estimates. Also learns their shares."""
        centre = self.codes.get(self.recent[0], len(self.codes))
        distances = {y: abs(code - centre) for y, code in self.codes.items() if y not in refused}
        tables = [{y: self._fading(y, growth) for y in distances} for growth in GROWTHS]
        tables.append({y: 1 / (d + 1) / (d + 2) for y, d in distances.items()})
        chances = [base, *((t[symbol] + 1e-6 * base) / (sum(t.values()) + 1e-6) for t in tables)]
        parts = [share * chance for share, chance in zip(self.shares, chances, strict=True)]
        for k, part in enumerate(parts):
            self.shares[k] += 0.05 * (0.001 + 0.996 * part / sum(parts) - self.shares[k])
        return sum(parts)

    def _train(self, questions, symbol):
        for step, question in enumerate(questions):
            answer = question["symbol"] == symbol
            self.misses[step] += (1 - answer - self.misses[step]) / 512
            self.hits = self.hits if step else (2 * self.hits + answer) % 8
            error = answer - question["yes"]
            if abs(error) <= 0.01 and len(self.events) % 16:
                continue
            for chosen in question["sets"]:
                for name, x in question["inputs"].items():
                    weight, rate = self._weight(chosen, name), 0.005 if chosen != "all" else 0.0133
                    weight[1] = 0.99987 * weight[1] + (error * x) ** 2
                    weight[0] += rate * error * x / math.sqrt(weight[1])
            rate = 0.045 * (6 / len(question["biases"])) ** 0.3
            for bias in (self.biases[name] for name in question["biases"]):
                bias[1] = 0.998 * bias[1] + error**2
                bias[0] += rate * error / math.sqrt(bias[1] + 0.133)

    def _remember(self, views, path, symbol):
        new_orders = [name for name, slot in views[:8] if not slot]
        skipped = new_orders[2:] + [name for name, slot in views[9:16] if not (slot or views[2][1])]
        for name, _ in views:
            if name not in skipped:
                self.slots[name] = [symbol, *self.slots.get(name, [])][:14]
        had_seen = [context for context in path if self.counts[context][symbol]]
        for context in path:
            self.weights[context][symbol] += context not in had_seen[:-1]
            self.counts[context][symbol] += 1
        self.codes.setdefault(symbol, len(self.codes) + 1)
