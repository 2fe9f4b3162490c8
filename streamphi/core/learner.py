"""The learner of one stream: the library's public face. It does no I/O and reads no clock."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamphi.core import saving
from streamphi.core.arguments import Side, Time, batch_of, side_texts, text_of, unix_seconds
from streamphi.core.control.controller import Controller
from streamphi.core.explanation import Explanation, TargetExplanation, explain_target
from streamphi.core.flow import Flow, flow
from streamphi.core.kit.calibration import calibration
from streamphi.core.kit.compiling import Array, Item
from streamphi.core.map_report import MapReport
from streamphi.core.options import MAX_STEPS, ModelSettings
from streamphi.core.pipeline import Pipeline
from streamphi.core.ranked import OpenKey
from streamphi.core.ranking import describe, rank
from streamphi.core.rows.batch import Batch
from streamphi.core.rows.layout import MISSED
from streamphi.core.symbol_model import SymbolModel
from streamphi.core.values import (
    Alert,
    CalibrationBin,
    Event,
    Events,
    JudgedSession,
    Outcome,
    Prediction,
    Scalar,
    Snapshot,
    Switch,
    TargetScore,
    Totals,
    symbol_text,
)
from streamphi.core.waits.factors import Wording

_LONGEST_BATCH = 4096  # Events that are turned into columns at once.
_QUICK_WORK = 400  # What takes a few milliseconds: so many predictions, or readings of a curve.
_WORK_PER_STEP = 2  # Of a forecast.
_PAST_ROUNDING = 1e-5  # Seconds, so that adding the clock's offset again reaches what is due.
_DEFAULTS = ModelSettings()
_REFUSALS = {
    "missing_field": "in control mode, an event needs its observation as a symbol",
    "unknown_action": "in control mode, action should be one of the setting actions",
    "missing_reward": "in control mode, reward should be a finite number",
}


class Learner:
    """Scores each event, then learns it. Takes any model setting as a keyword.

    One thread may use it at a time, except that `totals` and `highest_targets` are always safe.

    >>> learner = Learner(max_depth=8)
    >>> surprise_bits = learner.learn_many(["idle", "run", "stop"] * 50)
    >>> learner.learn_one("idle") < 0.1
    True
    >>> learner.predict().next
    'run'
    """

    def __init__(self, settings: ModelSettings | None = None, /, **overrides: Any) -> None:
        if overrides:
            settings = ModelSettings.model_validate({**dict(settings or {}), **overrides})
        settings = settings or _DEFAULTS
        kind = Controller if settings.mode == "control" else SymbolModel
        self._adopt(Pipeline(settings, kind(settings, {}), {}))

    def _adopt(self, pipeline: Pipeline) -> None:
        self.settings, self._pipeline, self._model = pipeline.settings, pipeline, pipeline.model
        self._refreshed: list[str | None] = []
        self._plain = self.settings.mode == "predict"
        curves = len(pipeline.waits.parts) + len(self.settings.targets)
        self._work_per_event = 1 + curves + self.settings.horizon * _WORK_PER_STEP

    # Learning

    def learn_one(
        self,
        symbol: Scalar | None,
        *,
        side: Side | None = None,
        key: Scalar | None = None,
        time: Time | None = None,
        action: Scalar | None = None,
        reward: float | None = None,
        readings: Mapping[str, float | None] | None = None,
        due: Time | None = None,
    ) -> float:
        """Learn one event and return its surprise in bits. `time` is a datetime or Unix seconds.

        An event with `readings` needs no symbol, and then has a surprise of 0. `due` is when its
        key should have ended. In control mode `symbol` is the observation that came with
        `reward`, after `action`.
        """
        text = symbol if type(symbol) is str else text_of(symbol)
        if not self._plain:
            event = Event(
                text, None, text_of(key), side_texts(side), unix_seconds(self.settings, time)
            )
            event.action, event.reward = text_of(action), None if reward is None else float(reward)
            return self.learn([event]).surprise_bits[0]
        batch = Batch([text])
        if key is not None:
            batch.keys = [symbol_text(key)]
        if side:
            batch.sides = [side_texts(side)]
        if time is not None:
            batch.times = [unix_seconds(self.settings, time)]
        if readings:
            batch.readings = {name: np.array([value], float) for name, value in readings.items()}
        if due is not None:
            batch.dues = [unix_seconds(self.settings, due)]
        bits: float = self._pipeline.learn(batch, 0, None).first.surprise_bits
        return bits

    def learn_many(
        self,
        symbols: Iterable[Scalar | None] | None,
        *,
        sides: Iterable[Side | None] | None = None,
        keys: Iterable[Scalar | None] | None = None,
        times: Iterable[Time | None] | None = None,
        readings: Mapping[str, ArrayLike] | None = None,
        dues: Iterable[Time | None] | None = None,
    ) -> Array:
        """The same as `learn_one` for each event, but faster. Returns their surprises.

        With symbols alone it doesn't work out each likeliest symbol, so it adds nothing to the
        hits and the calibration.
        """
        batch = batch_of(
            self.settings,
            symbols,
            sides=sides,
            keys=keys,
            times=times,
            readings=readings,
            dues=dues,
        )
        if not self._plain and batch.symbols:
            raise ValueError(_REFUSALS["unknown_action"])
        bits, done = np.empty(len(batch.symbols)), 0
        while done < len(bits):
            rows = self._pipeline.learn(batch, done, None)
            bits[done : done + rows.count] = rows.table["surprise_bits"]
            done += rows.count
        return bits

    def learn(
        self, events: Events, *, until_switch: bool = False, into: Outcome | None = None
    ) -> Outcome:
        """Learn events in order, or only up to the first that makes the active map switch.

        An empty outcome given as `into` keeps what the earlier events gave if a later one raises.
        """
        outcome = into or Outcome()
        for reason in () if self._plain else filter(None, map(self.settings.refusal, events)):
            raise ValueError(_REFUSALS[reason])
        taken, count = 0, len(events)
        while taken < count and not (until_switch and outcome.switches):
            some = (
                events[taken : taken + _LONGEST_BATCH]
                if taken or count > _LONGEST_BATCH
                else events
            )
            batch, done = Batch.of(some), 0
            while done < len(batch.symbols) and not (until_switch and outcome.switches):
                done += self._pipeline.learn(batch, done, outcome).count
            taken += done
        return outcome

    def select(self) -> Switch | None:
        """Compare Costs now, without waiting for the next selection to fall due."""
        return self._model.select()

    def label(self, signature: str, *, normal: bool | None) -> None:
        """Mark the sessions with this signature, or with None take that back.

        Raises ValueError if it is malformed.
        """
        self._pipeline.sessions.judge.label(signature, normal)

    def labels(self) -> dict[str, bool]:
        """Each labelled signature, and whether it is normal."""
        return dict(self._pipeline.sessions.judge.labels)

    def excuse(self, periods: Iterable[tuple[float, float]]) -> None:
        """Set the periods, in Unix seconds, that teach nothing about silence or rates."""
        self._pipeline.sequencer.excused[:] = sorted(periods)

    def session_notes(self) -> list[str]:
        """Plain sentences on what limits this stream's verdicts on sessions, if anything does."""
        return self._pipeline.sessions.notes()

    def judged_sessions(self) -> list[JudgedSession]:
        """The verdicts since the last call. They are collected from the first call on."""
        sessions = self._pipeline.sessions
        judged, sessions.judged = sessions.judged or [], []
        return judged

    def worth_halving(self) -> tuple[bool, bool]:
        """Whether `shrink` would now halve the keys, and whether what was learnt.

        Either is spared if it is under a third of all.
        """
        keyed, other = self._pipeline.sizes()
        return 2 * keyed >= other, 2 * other >= keyed

    def shrink(self, halves: tuple[bool, bool] | None = None) -> list[Alert]:
        """Free about half of the memory, by dropping the least used contexts or the idlest keys.

        Returns the alerts that were cleared because their keys went.
        """
        return self._pipeline.shrink(*(halves or self.worth_halving()))

    @property
    def frozen(self) -> bool:
        """While this is set, events are scored and predictions follow, but nothing is learnt."""
        return self._model.frozen

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._model.freeze(frozen)

    # Time

    def advance(self, now: float) -> list[Alert]:
        """Nothing has come until the arrival time `now`. Refreshes the timed targets."""
        pipeline, refreshed = self._pipeline, self._pipeline.timed_targets.refreshed
        refreshed.clear()
        alerts = pipeline.run(pipeline.sequencer.advance(now + pipeline.clock.offset))
        self._refreshed = sorted(refreshed, key=lambda key: key or "")
        return alerts

    def refreshed_keys(self) -> list[str | None]:
        """The keys whose timed targets the last `advance` refreshed."""
        return self._refreshed

    def interrupt(self, *, events_kept: bool = False) -> None:
        """Nobody was listening from the last known time until the next, so that is no silence.

        Unless its events were kept and will follow, the open sessions count as seen only in part.
        """
        pipeline, sequencer = self._pipeline, self._pipeline.sequencer
        missed = [] if events_kept else [sequencer.signal(MISSED, math.nan)]
        pipeline.book.untold = pipeline.run(chain(sequencer.interrupt(), missed))

    @property
    def next_due(self) -> float:
        """The arrival time at which `advance` next has work, or infinity."""
        return float(self._pipeline.due - self._pipeline.clock.offset + _PAST_ROUNDING)

    # Reading. None of it changes anything.

    def predict(self, key: Scalar | None = None) -> Prediction:
        """What comes next for a key. One that is unknown or has ended is taken as a new one."""
        return self._pipeline.predict(None if key is None else symbol_text(key))

    def keys(
        self, by: str = "surprise", limit: int | None = None, *, now: float | None = None
    ) -> list[OpenKey]:
        """The open keys, the worst first by a target's name, "surprise" or "overdue".

        Waits are measured up to the arrival time `now`, or else up to the last known time.
        """
        return rank(self._pipeline, by, limit, now)

    def key_names(self) -> list[str]:
        """The open keys, the longest idle first."""
        return list(self._pipeline.keys.open_keys())

    def open_key(self, key: str) -> OpenKey | None:
        """One key's history and forecast, without a score. None if it is not open."""
        is_open = key in self._pipeline.keys.slots
        return describe(self._pipeline, key, math.nan, math.nan) if is_open else None

    def explain(self, key: Scalar | None = None) -> Explanation:
        """What moved a key's prediction and each of its targets, strongest first."""
        said, slot = self.predict(key), self._slot(key)
        targets = {name: self._why(name, chance) for name, chance in (said.targets or {}).items()}
        why = self._model.explain(slot, said)
        return Explanation(
            seq=said.seq, key=said.key, key_known=said.key_known, next=why, targets=targets
        )

    def _why(self, name: str, probability: float | None) -> TargetExplanation:
        """A stage yet to hear of the key's last event could only explain the one before."""
        pipeline, slot = self._pipeline, self._pipeline.reading.first.slot
        stage, doubted = pipeline.targets_of(name), pipeline.is_doubted(slot)
        known = probability is not None and not (doubted and stage.waits_for_time)
        wording = Wording(self._model, pipeline.attributes.words)
        factors = stage.factors(name, pipeline.reading, wording) if known else []
        precursors = [] if doubted else pipeline.precursors.of(name, slot)
        return explain_target(name, probability, factors, precursors)

    def forecast(self, steps: int, key: Scalar | None = None) -> list[dict[str, float]]:
        """The `top` likeliest symbols at each of the next steps. Step 1 is the prediction."""
        return self._model.forecast(self._slot(key), _checked(steps))

    def sequence_probability(self, symbols: Iterable[Scalar], key: Scalar | None = None) -> float:
        """The probability that exactly these symbols come next."""
        texts = list(map(symbol_text, symbols))
        return self._model.sequence_probability(self._slot(key), texts) if texts else 1.0

    def continuations(
        self, steps: int, count: int = 5, key: Scalar | None = None
    ) -> list[tuple[list[str], float]]:
        """The likeliest sequences of `steps` symbols, each with its probability."""
        return self._model.continuations(self._slot(key), _checked(steps), count)

    def _slot(self, key: Scalar | None) -> int:
        return self._pipeline.keys.slot(text_of(key))

    def report(self, limit: int | None = None) -> MapReport:
        """The active map and its rivals at the present counts, with lists cut to `limit`."""
        return self._model.report(self._slot(self.latest_key), limit)

    def flow(self, most: int) -> Flow | None:
        """Which of the `most` frequent symbols followed which, how often and how soon."""
        return flow(self._pipeline, most)

    def cleared(self) -> list[Alert]:
        """Take the clearings that new settings caused. If left, they come with the next alerts."""
        return self._pipeline.book.drain()

    def clear_all(self) -> list[Alert]:
        """End every alert that stands, as before a learner is thrown away."""
        self._pipeline.clear_alerts(but=[])
        return self.cleared()

    def raised(self) -> list[Alert]:
        """The alerts that stand."""
        return self._pipeline.book.raised()

    def calibration(self) -> tuple[float, list[CalibrationBin]]:
        """The likeliest symbol's calibration error, and the bins behind it."""
        return calibration(self._model.scores["calibration"][0])

    def highest_targets(self) -> dict[str, float | None]:
        """Each target's highest probability among the open keys, as last worked out for each."""
        names = (target.name for target in self.settings.targets)
        return {name: self._pipeline.targets_of(name).highest(name) for name in names}

    def target_records(self) -> dict[str, tuple[float, int, int]]:
        """Each target's threshold, episodes and episodes warned of: the gist of its score."""
        names = (target.name for target in self.settings.targets)
        return {name: self._pipeline.targets_of(name).warnings(name).record() for name in names}

    def target_scores(self) -> list[TargetScore]:
        days = self._pipeline.clock.listened / 86_400
        names = (target.name for target in self.settings.targets)
        scores = [self._pipeline.targets_of(name).score(name, days) for name in names]
        for score in scores:
            score.precursors = self._pipeline.precursors.of(score.name)
            score.settles_in = (
                self._pipeline.waits.median_to_end() if score.open_questions else None
            )
        return scores

    @property
    def seq(self) -> int:
        """How many events there have been."""
        return self._model.seq

    @property
    def latest_key(self) -> str | None:
        return self._pipeline.sequencer.latest.key

    @property
    def timezone(self) -> str | None:
        return self.settings.timezone

    @property
    def memory_bytes(self) -> int:
        """An estimate of all that the learner holds."""
        return sum(self._pipeline.sizes())

    def totals(self) -> Totals:
        model, keys = self._model, self._pipeline.keys
        surprise, active, _, baseline, last_symbol, hits, repeats, unusual, table, *_ = (
            model.scores.item()
        )
        progress = model.progress
        return Totals(
            *(model.seq, surprise, active, baseline, last_symbol),
            *(int(table[:, 0].sum()), hits, repeats, unusual),
            *(progress.switches, progress.selections, progress.changes),
            *model.counts(),
            *(len(keys), keys.head.evicted, keys.head.expired, self.memory_bytes),
            *(progress.name, progress.states, progress.cost_bits),
            *self._pipeline.sessions.totals(),
            unscored=int(model.scores["unscored"][0]),
            readings_skipped=self._pipeline.readings.skipped,
        )

    # Running in a daemon

    @property
    def clock(self) -> Item:
        """The record that `rows/clock.py` describes, to be read only."""
        return self._pipeline.clock

    def time_selections(self, timer: Callable[[], float]) -> None:
        """Have `learn` report how long each selection took, by this clock."""
        self._model.timer = timer

    def is_slow(self, count: int) -> bool:
        """Whether learning that many events and predicting might take over a few milliseconds."""
        pipeline = self._pipeline
        ticks = len(pipeline.keys) * len(pipeline.timed_targets.parts) // 4  # They read nothing.
        return count * self._work_per_event + ticks > _QUICK_WORK or self._model.is_slow(count)

    def snapshot(self) -> Snapshot:
        """Everything that the learner knows."""
        return saving.save(self._pipeline)

    @classmethod
    def restore(
        cls, snapshot: Snapshot, settings: ModelSettings | None = None, *, accept_loss: bool = False
    ) -> Self:
        """A learner that goes on exactly as the saved one would have, or under new settings.

        Raises `DamagedSnapshot`, or `WouldLose` if the settings can't keep all that was learnt.
        """
        learner = cls.__new__(cls)
        learner._adopt(saving.load(snapshot, settings, accept_loss))
        return learner


def _checked(steps: int) -> int:
    if not 1 <= steps <= MAX_STEPS:
        raise ValueError(f"steps should be 1 to {MAX_STEPS}")
    return steps
