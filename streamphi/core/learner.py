"""The learner of one stream: the library's public face. It does no I/O and reads no clock."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, Self

import numpy as np

from streamphi.core import saving
from streamphi.core.control.controller import Controller
from streamphi.core.explanation import Explanation
from streamphi.core.flow import Flow, flow
from streamphi.core.kit.calibration import calibration
from streamphi.core.kit.compiling import Array
from streamphi.core.map_report import MapReport
from streamphi.core.options import MAX_STEPS, ModelSettings
from streamphi.core.ranked import OpenKey
from streamphi.core.ranking import rank
from streamphi.core.rows.clock import EventClock
from streamphi.core.symbols.engine.stepping import SURPRISE
from streamphi.core.symbols.model import SymbolModel
from streamphi.core.timeline.batches import learn_batch, learn_run, note_bits, run_of
from streamphi.core.timeline.explaining import explain
from streamphi.core.timeline.predicting import note_prediction, predict
from streamphi.core.timeline.timeline import Timeline
from streamphi.core.values import (
    Alert,
    BareEvents,
    CalibrationBin,
    Event,
    Events,
    Outcome,
    Prediction,
    Scalar,
    Snapshot,
    Switch,
    TargetScore,
    Totals,
    symbol_text,
)

Side = Mapping[str, Scalar | None]
Time = float | datetime
_BATCH_FROM = 6  # Fewer events than this are quicker one by one.
_LONGEST_BATCH = 4096  # Its arrays stay in the processor's cache.
# What takes a few milliseconds: so many questions of targets, or so many events with keys.
_QUICK_QUESTIONS, _QUICK_KEYED_EVENTS = 50, 200
_STEPS_PER_QUESTION = 4  # A forecast of this many steps costs about as much as a question.
_PAST_ROUNDING = 1e-5  # Seconds, so that adding the clock's offset again reaches what is due.
_DEFAULTS = ModelSettings()
_REFUSALS = {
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
        model = Controller(settings) if settings.mode == "control" else SymbolModel(settings)
        self._adopt(Timeline(settings, model))

    def _adopt(self, timeline: Timeline) -> None:
        self.settings, self._timeline, self._model = timeline.settings, timeline, timeline.model
        self._refreshed: list[str | None] = []
        self._timed_curves = len(timeline.observers.timed_targets.curves)
        forecasts = self.settings.horizon // _STEPS_PER_QUESTION
        self._questions_per_event = len(self.settings.targets) + forecasts

    # Learning

    def learn_one(
        self,
        symbol: Scalar,
        *,
        side: Side | None = None,
        key: Scalar | None = None,
        time: Time | None = None,
        action: Scalar | None = None,
        reward: float | None = None,
    ) -> float:
        """Learn one event and return its surprise in bits. `time` is a datetime or Unix seconds.

        In control mode `symbol` is the observation that came with `reward`, after `action`.
        """
        text, timeline = symbol if type(symbol) is str else symbol_text(symbol), self._timeline
        bare = side is None and key is None and time is None and timeline.clock.now is None
        if bare and timeline.observers.take_symbols and self._model.plain:
            return timeline.learn_symbol(text)
        event = Event(text, side=_side_texts(side), time=self._seconds(time))
        event.key = None if key is None else symbol_text(key)
        event.action = None if action is None else symbol_text(action)
        event.reward = None if reward is None else float(reward)
        return self.learn([event]).surprise_bits[0]

    def learn_many(
        self,
        symbols: Iterable[Scalar],
        *,
        sides: Iterable[Side | None] | None = None,
        keys: Iterable[Scalar | None] | None = None,
        times: Iterable[Time | None] | None = None,
    ) -> Array:
        """The same as `learn_one` for each event, but faster. Returns their surprises.

        With symbols alone it doesn't work out each likeliest symbol, so it adds nothing to the
        hits and the calibration.
        """
        given: list[Any] = symbols.tolist() if isinstance(symbols, np.ndarray) else list(symbols)
        texts = given if set(map(type, given)) <= {str} else list(map(symbol_text, given))
        in_runs = self._timeline.observers.take_batches and self._model.plain
        if sides is keys is times is None and texts and in_runs:
            outcome = Outcome([], [], [])
            runs = learn_run(self._timeline, BareEvents(texts), texts, outcome, judge=False)
            return np.concatenate([rows[:, SURPRISE].copy() for rows in runs])
        events = list(map(Event, texts))
        for event, side in zip(events, sides, strict=True) if sides is not None else ():
            event.side = _side_texts(side)
        for event, key in zip(events, keys, strict=True) if keys is not None else ():
            event.key = key if key is None or type(key) is str else symbol_text(key)
        for event, time in zip(events, times, strict=True) if times is not None else ():
            event.time = time if type(time) is float else self._seconds(time)
        return np.array(self.learn(events).surprise_bits)

    def _seconds(self, time: Time | None) -> float | None:
        if isinstance(time, datetime):
            return time.replace(tzinfo=time.tzinfo or self.settings.zone).timestamp()
        return None if time is None else float(time)

    def learn(
        self, events: Events, *, until_switch: bool = False, into: Outcome | None = None
    ) -> Outcome:
        """Learn events in order, or only up to the first that makes the active map switch.

        An empty outcome given as `into` keeps what the earlier events gave if a later one raises.
        """
        outcome = into or Outcome([], [], [])
        if self.settings.mode == "control":
            for reason in filter(None, map(self.settings.refusal, events)):
                raise ValueError(_REFUSALS[reason])
        timeline, model, done = self._timeline, self._model, 0
        batches = len(events) >= _BATCH_FROM and timeline.observers.take_batches
        if batches and outcome.predictions is not None:
            batches = not (self.settings.targets or self.settings.horizon)
        elif batches and model.plain and (symbols := run_of(events)):
            for rows in learn_run(timeline, events, symbols, outcome, judge=True):
                note_bits(rows, outcome)
                if until_switch and outcome.switches:
                    break
            return outcome
        while done < len(events) and not (until_switch and outcome.switches):
            many = batches and len(events) - done >= _BATCH_FROM
            if many and (room := min(model.batch_room(), _LONGEST_BATCH)) >= _BATCH_FROM:
                done += learn_batch(timeline, events[done : done + room], outcome)
            else:
                timeline.learn(events[done], outcome)
                note_prediction(timeline, outcome)
                done += 1
        return outcome

    def select(self) -> Switch | None:
        """Compare Costs now, without waiting for the next selection to fall due."""
        return self._model.select()

    def label(self, signature: str, *, normal: bool) -> None:
        """Mark the sessions with this signature for good. Raises ValueError if it is malformed."""
        self._timeline.observers.sessions.judge.label(signature, normal)

    def worth_halving(self) -> tuple[bool, bool]:
        """Whether `shrink` would now halve the keys, and whether what was learnt."""
        return self._timeline.worth_halving()

    def shrink(self, halves: tuple[bool, bool] | None = None) -> list[Alert]:
        """Free about half of the memory, by dropping the least used contexts or the idlest keys.

        Returns the alerts that were cleared because their keys went.
        """
        alerts: list[Alert] = []
        self._timeline.shrink(*(halves or self.worth_halving()), alerts)
        return alerts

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
        alerts: list[Alert] = []
        refreshed = self._timeline.observers.timed_targets.refreshed
        refreshed.clear()
        self._timeline.advance(now + self._timeline.clock.offset, alerts)
        self._refreshed = sorted(refreshed, key=lambda key: key or "")
        return alerts

    def refreshed_keys(self) -> list[str | None]:
        """The keys whose timed targets the last `advance` refreshed."""
        return self._refreshed

    def interrupt(self, *, events_kept: bool = False) -> None:
        """Nobody was listening from the last known time until the next, so that is no silence.

        Unless its events were kept and will follow, the open sessions count as seen only in part.
        """
        self._timeline.interrupt()
        if not events_kept:
            self._timeline.observers.sessions.events_missed(self.seq)

    @property
    def next_due(self) -> float:
        """The arrival time at which `advance` next has work, or infinity."""
        return self._timeline.due - self._timeline.clock.offset + _PAST_ROUNDING

    # Reading. None of it changes anything.

    def predict(self, key: Scalar | None = None) -> Prediction:
        """What comes next for a key. One that is unknown or has ended is taken as a new one."""
        text = None if key is None else symbol_text(key)
        return predict(self._timeline, text, self.settings.horizon)

    def keys(
        self, by: str = "surprise", limit: int | None = None, *, now: float | None = None
    ) -> list[OpenKey]:
        """The open keys, the worst first by a target's name, "surprise" or "overdue".

        Waits are measured up to the arrival time `now`, or else up to the last known time.
        """
        return rank(self._timeline, by, limit, now)

    def explain(self, key: Scalar | None = None) -> Explanation:
        """What moved a key's prediction and each of its targets, strongest first."""
        return explain(self._timeline, self._slot(key), self.predict(key))

    def forecast(self, steps: int, key: Scalar | None = None) -> list[dict[str, float]]:
        """The `top` likeliest symbols at each of the next steps. Step 1 is the prediction."""
        return self._model.forecast(self._slot(key), _checked(steps), fresh=True)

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
        return self._timeline.keys.slot(None if key is None else symbol_text(key))

    def report(self, limit: int | None = None) -> MapReport:
        """The active map and its rivals at the present counts, with lists cut to `limit`."""
        return self._model.report(self._slot(self._timeline.latest.key), limit)

    def flow(self, most: int) -> Flow | None:
        """Which of the `most` frequent symbols followed which, how often and how soon."""
        return flow(self._timeline, most)

    def raised(self) -> list[Alert]:
        """The alerts that stand."""
        return self._timeline.observers.raised()

    def calibration(self) -> tuple[float, list[CalibrationBin]]:
        """The likeliest symbol's calibration error, and the bins behind it."""
        return calibration(self._model.scores["calibration"][0])

    def highest_targets(self) -> dict[str, float | None]:
        """Each target's highest probability among the open keys, as last worked out for each."""
        names = (target.name for target in self.settings.targets)
        return {name: self._timeline.observers.of_target(name).highest(name) for name in names}

    def target_records(self) -> dict[str, tuple[float, int, int]]:
        """Each target's threshold, episodes and episodes warned of: the gist of its score."""
        names, of = (target.name for target in self.settings.targets), self._timeline.observers
        return {name: of.of_target(name).warnings(name).record() for name in names}

    def target_scores(self) -> list[TargetScore]:
        days = self._timeline.clock.listened / 86_400
        names = (target.name for target in self.settings.targets)
        scores = [self._timeline.observers.of_target(name).score(name, days) for name in names]
        for score in scores:
            score.precursors = self._timeline.observers.precursors.of(score.name)
        return scores

    @property
    def seq(self) -> int:
        """How many events there have been."""
        return self._model.seq

    @property
    def latest_key(self) -> str | None:
        return self._timeline.latest.key

    @property
    def timezone(self) -> str | None:
        return self.settings.timezone

    @property
    def memory_bytes(self) -> int:
        """An estimate of all that the learner holds."""
        return sum(self._timeline.sizes())

    def totals(self) -> Totals:
        model, keys = self._model, self._timeline.keys
        surprise, active, _, baseline, last_symbol, hits, repeats, unusual, table, *_ = (
            model.scores.item()
        )
        progress = model.progress
        return Totals(
            *(model.seq, surprise, active, baseline, last_symbol),
            *(int(table[:, 0].sum()), hits, repeats, unusual),
            *(progress.switches, progress.selections, progress.changes),
            *model.sizes(),
            *(len(keys), keys.evicted, keys.expired, self.memory_bytes),
            *(progress.name, progress.states, progress.cost_bits),
            *self._timeline.observers.sessions.totals(),
        )

    # Running in a daemon

    @property
    def clock(self) -> EventClock:
        """To be read only."""
        return self._timeline.clock

    def time_selections(self, timer: Callable[[], float]) -> None:
        """Have `learn` report how long each selection took, by this clock."""
        self._model.timer = timer

    def is_slow(self, count: int) -> bool:
        """Whether learning that many events and predicting might take over a few milliseconds."""
        keys, timed = len(self._timeline.keys.watched), self._timed_curves
        if count * self._questions_per_event + keys * timed > _QUICK_QUESTIONS:
            return True
        return (count > _QUICK_KEYED_EVENTS and keys > 0) or self._model.is_slow(count)

    def snapshot(self) -> Snapshot:
        """Everything that the learner knows."""
        return saving.save(self._timeline)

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


def _side_texts(side: Side | None) -> dict[str, str] | None:
    return {name: symbol_text(v) for name, v in side.items() if v is not None} if side else None


def _checked(steps: int) -> int:
    if not 1 <= steps <= MAX_STEPS:
        raise ValueError(f"steps should be 1 to {MAX_STEPS}")
    return steps
