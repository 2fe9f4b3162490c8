"""A stream's model in control mode: it predicts rewards from actions and observations, and advises.

Everything is worked out afresh at each selection from the latest steps, because the rewards'
bins can change. A map that predicts rewards may leave out what only matters on the way to them, so
the plan's places also hold the state of the best map for observations, and the last observation.
"""

import math
import re
from itertools import islice

from streamphi.core.control.advice import advised, rewards_ahead
from streamphi.core.control.contest import COLUMNS
from streamphi.core.control.planning import PLAIN, Place, Plan
from streamphi.core.control.report import FIELDS, StepNames, add_rewards, counted_steps
from streamphi.core.control.rewards import (
    MAX_DISTINCT,
    RewardBins,
    RewardCounts,
    likeliest,
    reward_text,
)
from streamphi.core.control.saved import Saved, Trail
from streamphi.core.control.steps import Steps
from streamphi.core.kit.compiling import Array
from streamphi.core.kit.packing import Section, pack, require
from streamphi.core.map_report import MapReport
from streamphi.core.model import Model
from streamphi.core.options import ModelSettings
from streamphi.core.rows.batch import Batch, Rows
from streamphi.core.rows.layout import BLANK, NO_KEY
from streamphi.core.symbols.engine.alphabet import Alphabet
from streamphi.core.symbols.engine.scores import configure, judge, new_held, new_scores
from streamphi.core.symbols.engine.sections import (
    pack_scores,
    pack_window,
    read_scores,
    read_window,
)
from streamphi.core.symbols.engine.stepping import EXPECTED
from streamphi.core.symbols.readout import reports
from streamphi.core.symbols.readout.chain import Counts
from streamphi.core.symbols.selection.selector import (
    FIRST_INTERVAL,
    STEADY_INTERVAL,
    Progress,
    least_cost,
    select_into,
)
from streamphi.core.values import Event, Outcome, Prediction, Snapshot, Switch

SECTIONS = ("control", "window", "scores")
CONTROL_VERSION = 1
HOPE_STEPS = 1000  # Then optimism fades, or each new map would set off a costly round of tries.
# Each step is learnt in Python and may solve the plan again. This much takes a few milliseconds.
_QUICK_STEPS, _QUICK_PLACES = 5, 100
_GROWTH = 8  # At first, a selection comes whenever the steps have grown by an eighth.
_MOST_ACTIONS = 0xFFF0  # A step's codes have 16 bits, and must stay below UNSEEN.


class Controller(Model):
    """The `Model` of control mode. Its symbols are the rewards' bins."""

    def __init__(self, settings: ModelSettings, snapshot: Snapshot) -> None:
        self.settings, self.recodings = settings, {}  # It hands out no codes.
        if snapshot:
            section = Section(snapshot, "control", CONTROL_VERSION)
            s = self._saved = section.values(Saved)
            self.scores, self._unranked = read_scores(snapshot)
            window = read_window(snapshot)
            require(window.rows.shape[1] == len(COLUMNS), "steps")
            self._steps = Steps(s, window, section.take("rewards"))
            section.finish()
        else:
            bins = RewardBins([], list(settings.reward_edges))
            s = self._saved = Saved(Plan(settings.discount), Progress(), bins)
            self.scores, self._unranked, self._steps = new_scores(), new_held(), Steps.empty(s)
        configure(self.scores, settings.false_alarm_rate, settings.warm_up)
        self.observations = Alphabet(settings.max_symbols, s.observations, s.overflowed)
        self._actions = Alphabet(_MOST_ACTIONS, s.actions)
        self._allowed = [self._actions.code(action) for action in settings.actions]
        self.progress, self.seq, self.frozen = s.progress, s.seq, s.frozen
        edges = list(settings.reward_edges)
        if s.plan.discount != settings.discount or (edges and edges != s.bins.edges):
            self.select()

    def freeze(self, frozen: bool) -> None:
        self._saved.frozen = self.frozen = frozen

    def keep_keys(self, slots: Array, length: int) -> None:
        trails = self._saved.trails
        self._saved.trails = {
            n: trails[old] for n, old in enumerate(slots.tolist()) if old in trails
        }

    # Learning

    def room(self, batch: Batch, start: int, stop: int) -> int:
        return start + 1

    def take(self, rows: Rows, outcome: Outcome | None) -> None:
        """The row's symbol becomes its reward's name, since that is what is predicted."""
        assert rows.batch.events
        event, row = rows.batch.events[rows.start], rows.first
        if row.opens:
            self._saved.trails.pop(row.slot, None)
        try:
            self._learn(event, rows, outcome)
        except Exception as fault:
            if self.seq == self._saved.seq:
                raise
            self.fault = fault
        self.seq, rows.symbols = self._saved.seq, [self._reward_name(event.reward or 0.0)]
        if rows.predictions is not None:
            said = self._predict(
                BLANK if row.ends else row.slot, rows.symbols[0], row.surprise_bits
            )
            if event.key is not None:
                said.key, said.key_known = event.key, not row.ends
            rows.predictions.append(said)

    def _learn(self, event: Event, rows: Rows, outcome: Outcome | None) -> None:
        s, reward = self._saved, float(event.reward or 0.0)
        trail = s.trails.setdefault(rows.first.slot, Trail())
        action, code = self._actions.codes[event.action or ""], s.bins.code(reward)
        before = s.place(trail)
        self._score(rows, trail, before, action, code)
        # Side values are more of what was observed.
        seen = " ".join(
            [event.symbol or "", *(f"{n}={v}" for n, v in sorted((event.side or {}).items()))]
        )
        observation = self.observations.peek(seen) if s.frozen else self.observations.code(seen)
        trail.steps = [(observation, action, reward), *trail.steps[: self.settings.max_depth]]
        if s.frozen:
            trail.last = 0
            return

        if not s.bins.edges and code > len(s.bins.values):
            s.bins.values.append(reward)
        s.counts.add(s.active.source(before[0]), action, code, 1)
        s.plan.back_up(s.plan.add(before, action, s.place(trail), [reward]), self._allowed)
        self._steps.add(trail, (code, observation, action, code), reward)
        if s.learnt >= self.progress.select_at or len(s.bins.values) > MAX_DISTINCT:
            select_into(outcome, self.select, self.timer)

    def _score(self, rows: Rows, trail: Trail, place: Place, action: int, code: int) -> None:
        """Fill in the step's row. With no blend, the active map's surprise stands for both."""
        s, scores = self._saved, self.scores[0]
        s.seq += 1
        expected = s.counts.expected(s.active.source(place[0]), action)
        by_action = s.counts.expected(None, action)
        bits, baseline = (abs(math.log2(p.get(code, p[0]))) for p in (expected, by_action))
        ranking = likeliest(expected, EXPECTED)
        top, chance = ranking[0] if ranking else (0, 0.0)
        unusual = judge(self.scores, self._unranked, s.seq, bits, chance, top == code, s.frozen)
        for name in ("surprise", "active", "blend"):
            scores[name] += bits
        for name in ("baseline", "last_symbol"):
            scores[name] += baseline
        scores["repeats"] += bool(trail.steps) and s.bins.code(trail.steps[0][2]) == code
        trail.surprise = bits
        row = rows.first
        row.seq, row.symbol, row.baseline_bits = s.seq, code, baseline
        row.surprise_bits = row.active_bits = row.loss_bits = bits
        rows.expected = {0: {self.name(each): p for each, p in ranking if p}} if unusual else None

    def select(self) -> Switch | None:
        s, steps, settings = self._saved, self._steps, self.settings
        if self.observations.full and self.observations.overflowed > s.overflowed_before:
            steps.forget_observations(self.observations)
        steps.refit_bins(settings.reward_edges)
        rivals, s.dynamics = steps.contest(settings)
        winner = least_cost([candidate for candidate, _ in rivals], settings.switch_margin_bits)
        chosen, s.active = rivals[winner]
        s.progress.note(chosen, switched=winner > 0)
        interval = min(s.learnt // _GROWTH, STEADY_INTERVAL)
        s.progress.select_at = s.learnt + max(interval, FIRST_INTERVAL)
        hope = min(1, HOPE_STEPS / (s.learnt + 1))
        s.counts, s.plan = RewardCounts(), Plan(settings.discount, hope)
        if steps.held:
            steps.recount()
            s.plan.solve(self._allowed)
        return Switch(s.seq, chosen.name, chosen.states) if winner else None

    def shrink(self) -> None:
        """The window bounds everything here."""

    def is_slow(self, count: int) -> bool:
        s = self._saved
        full = len(s.bins.values) + count > MAX_DISTINCT and not s.bins.edges
        return (
            count > _QUICK_STEPS
            or len(s.plan.options) > _QUICK_PLACES
            or s.learnt + count >= self.progress.select_at
            or full
        )

    # Reading

    def _place(self, slot: int) -> Place:
        return self._saved.place(self._saved.trails.get(slot, Trail()))

    def name(self, code: int) -> str:
        return self._saved.bins.name(code)

    def _reward_name(self, reward: float) -> str:
        bins = self._saved.bins
        return bins.name(bins.code(reward)) if bins.edges else reward_text(reward)

    def last(self, slot: int) -> tuple[str | None, float | None]:
        trail = self._saved.trails.get(slot, Trail())
        symbol = self._reward_name(trail.steps[0][2]) if trail.steps else None
        return symbol, trail.surprise

    def _listed(self, chances: Counts) -> dict[str, float]:
        name = self._saved.bins.name
        return {name(code): p for code, p in likeliest(chances, self.settings.top or None)}

    def read(self, rows: Rows, symbol: str | None, surprise: float | None) -> Prediction:
        return self._predict(rows.first.slot, symbol, surprise)

    def _predict(self, slot: int, symbol: str | None, surprise: float | None) -> Prediction:
        """The advised action, and the reward that it is expected to bring."""
        s = self._saved
        place = self._place(slot)
        action, state = advised(s, place, self._allowed), s.active.source(place[0])
        chances = s.counts.expected(state, action)
        listed, values = self._listed(chances), s.plan.values(place, PLAIN, self._allowed)
        return Prediction(
            seq=s.seq,
            symbol=symbol,
            surprise_bits=surprise,
            next=next(iter(listed), None),
            probabilities=listed,
            other=max(1 - chances[0] - sum(listed.values()), 0.0),
            novel=chances[0],
            map=self.progress.name,
            state=self._names().name(state),
            warming_up=s.seq < self.settings.warm_up,
            action=self._actions.name(action),
            action_values=dict(zip(self.settings.actions, values, strict=True)),
        )

    def forecast(self, slot: int, steps: int) -> list[dict[str, float]]:
        """The rewards after the advised action, and then after the best ones."""
        is_end = (lambda _: False) if slot == NO_KEY else self._ends_key
        ahead = rewards_ahead(self._saved, self._place(slot), self._allowed, is_end)
        return [self._listed(chances) for chances in islice(ahead, steps)]

    def _ends_key(self, observation: int) -> bool:
        """Whether it is an end symbol, alone or with side values after it."""
        text = self.observations.name(observation)
        ends = self.settings.end_symbols
        return any(re.fullmatch(rf"{re.escape(end)}( \S+=.*)?", text, re.DOTALL) for end in ends)

    def _names(self) -> StepNames:
        return StepNames(self._saved.active, self.observations, self._actions, self._saved.bins)

    def report(self, slot: int, limit: int | None) -> MapReport:
        s, steps, names = self._saved, self._steps, self._names()
        data = steps.episodes() if s.learnt else None
        report = reports.map_report(
            counted := counted_steps(s.active, s.counts, data),
            names,
            self._place(slot)[0],
            [candidate for candidate, _ in steps.contest(self.settings).rivals],
            seq=s.seq,
            criterion=self.settings.criterion,
            memory=reports.tree_memory(s.active),
            fields=[FIELDS[column] for column in reports.used_columns(s.active)],
            values={},
            limit=limit,
        )
        return add_rewards(report, counted, names, data, steps.rewards_of(data) if data else [])

    def counts(self) -> tuple[int, int, int, int, int]:
        rewards = len(self._saved.counts.rows.get((None, 0), ()))
        return rewards, self.observations.overflowed, 0, len(self._saved.plan.options), 0

    def sizes(self) -> tuple[int, int]:
        tables = self._saved.memory_bytes(len(self._allowed))
        return 0, self._steps.memory_bytes + tables + self.observations.memory_bytes

    def snapshot(self) -> Snapshot:
        s, seen = self._saved, self.observations
        s.observations, s.overflowed, s.actions = seen.names, seen.overflowed, self._actions.names
        return {
            "control": pack(CONTROL_VERSION, s, {"rewards": self._steps.rewards[: s.learnt]}),
            "window": pack_window(self._steps.window, s.learnt),
            "scores": pack_scores(self.scores, self._unranked),
        }
