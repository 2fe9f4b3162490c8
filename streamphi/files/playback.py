"""Running a learner over a file's events, and gathering how it did."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from typing import IO, Any, NamedTuple

import msgspec
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from streamphi.core.options import seconds
from streamphi.core.values import Alert, Event, Prediction, Totals
from streamphi.files import pacing
from streamphi.files.source import FileError, Source
from streamphi.files.stats import FileStats
from streamphi.reports.reading_scores import ReadingTally
from streamphi.reports.result import Baselines, Frozen, Result, per_week
from streamphi.reports.scores import UNKNOWN, scores
from streamphi.reports.tallies import AlertTally, SessionTally
from streamphi.stream.entries import for_json
from streamphi.stream.passing import Moment, Numbered, moments, times_before
from streamphi.stream.records import Advance, Freeze, Heard, Learn, Record
from streamphi.stream.stream import Effects, Stream

_CHUNK = 4096  # Events between two updates of the file's figures and the progress bar.
_LIMITS = {  # A warning for each of the learner's totals that counts what passed a limit.
    "overflowed": "{:,} events had a new symbol past max_symbols, so some were forgotten: "
    "use a template or bins that give fewer kinds",
    "side_overflowed": "{:,} side values came past max_symbols or max_side_fields, "
    "so some were forgotten or ignored: put numbers into bins",
    "keys_evicted": "{:,} keys were forgotten to stay within max_keys: "
    "name end_symbols if they had ended, or else raise it",
}
_JSON = msgspec.json.Encoder()
_ALL_FIRST = "No key has a second event, so nothing was predicted. Is that the right key?"


class Outputs(NamedTuple):
    """The files that get a line of JSON for each prediction, alert and judged session."""

    predictions: IO[bytes] | None = None
    alerts: IO[bytes] | None = None
    sessions: IO[bytes] | None = None


@contextmanager
def progress(source: Source, outputs: Outputs) -> Iterator[Callable[[int], None]]:
    """A bar on the terminal. Call what it gives with the number of events so far."""
    console = Console(stderr=True)
    bar = Progress(
        *(BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal or any(each and each.isatty() for each in outputs),
    )
    with bar:
        history = source.history
        task = bar.add_task("", total=history.size)
        yield lambda n: bar.update(task, completed=history.position, description=f"{n:,} events")


def no_events(source: Source) -> FileError:
    why = source.skip_lines(routine=False) or source.skip_lines(routine=True)
    return FileError("; ".join(["has no events", *why[:2]]))


class Playback:
    """One pass of a learner, new or stored, over a file. The files are those of `Outputs`.

    With `traced`, it follows the readings for plots. `on_alert` hears of every alert too.
    """

    def __init__(
        self,
        stream: Stream,
        source: Source,
        *,
        predictions: IO[bytes] | None = None,
        alerts: IO[bytes] | None = None,
        sessions: IO[bytes] | None = None,
        freeze_after: int | None = None,
        traced: bool = False,
        on_alert: Callable[[Alert], None] | None = None,
    ) -> None:
        self._outputs = Outputs(predictions, alerts, sessions)
        if sessions:
            stream.learner.judged_sessions()  # They are collected from now on.
        self._freeze_after = math.inf if freeze_after is None else freeze_after
        self._at_freeze: Totals | None = None
        self._stream, self._learner, self._source = stream, stream.learner, source
        self._before = stream.learner.totals()
        self.alerts = AlertTally()
        self._sessions, self._keyed = SessionTally(), False
        model = stream.learner.settings
        horizons = {str(reach): seconds(reach) for reach in model.reading_horizons}
        self.readings = ReadingTally(horizons, model.max_readings, traced)
        self._listeners: list[Callable[[Alert], None]] = [
            self.alerts.add,
            self._sessions.add,
            self.readings.note,
        ]
        self._listeners += [on_alert] if on_alert else []
        self._has_readings = False
        self._listened = 0.0
        self._stats = FileStats()

    def play(self, numbered: Iterable[Numbered]) -> None:
        """Learn all the events. Raises `FileError` if there are none."""
        with progress(self._source, self._outputs) as show:
            self.take(numbered, show)
        if self._at_freeze:
            self._apply(Freeze(False))  # A stored stream goes on learning.
        if not self._events:
            raise no_events(self._source)

    def take(self, numbered: Iterable[Numbered], show: Callable[[int], None] | None = None) -> None:
        """Learn some more events."""
        chunk: list[Event] = []
        for step in pacing.steps(self._moments(numbered), self._learner):
            if not isinstance(step, list):
                self._apply(Advance(step))
                continue
            for run in self._runs(step):
                self._learn(run)
            chunk += [event for _, event in step]
            if len(chunk) >= _CHUNK:
                self._stats.add(chunk)
                chunk = []
                if show:
                    show(self._events)
        self._stats.add(chunk)

    def _moments(self, numbered: Iterable[Numbered]) -> Iterator[Moment]:
        """The events' moments, of which the first follows the events that came before."""
        found = moments(numbered)
        for first in islice(found, 1):
            first.before = self._listened or None
            yield first
        yield from found

    def listen_until(self, time: float) -> None:
        """Pass the time from the last event to the end of its recording."""
        end = Moment([(0, Event(arrival=time))], self._listened or None, time)
        for due in times_before(end, self._learner):
            self._apply(Advance(due))

    def finish(self, with_file: bool = True) -> Result:
        """Run one last selection, and report. Only `with_file` does that say how the file read."""
        learner, source, before = self._learner, self._source, self._before
        totals, prediction = learner.totals(), learner.predict(learner.latest_key)
        events = self._events

        def gained(name: str) -> Any:
            return getattr(totals, name) - getattr(before, name)

        score = scores(totals, before) or UNKNOWN
        frozen = self._at_freeze and scores(totals, self._at_freeze)
        calibration_error, calibration = learner.calibration()
        targets = learner.target_scores()
        learner.select()
        report = learner.report()
        first_time, last_time = self._stats.span or (None, None)
        control = learner.settings.mode == "control"
        notes, warnings = source.history.account.told() if with_file else ([], [])
        if before.events:
            notes.append("calibration and targets also cover the stream's earlier events")
        prediction.stream = self._stream.name
        sessions = self._sessions.report(gained("sessions_judged"), totals.keys)
        sessions.notes = learner.session_notes()
        # Also where no key ever closes: the report then says which settings would close them.
        could_judge = "session" in learner.settings.alerts and not control
        has_sessions = could_judge and ((self._keyed and totals.symbols) or sessions.judged)
        readings = self.readings.report()
        unscored = self._stats.not_symbols(before.events)
        if totals.symbols and not (score.events or readings):
            unscored = _ALL_FIRST
        return Result(
            stream=self._stream.name,
            events=events,
            scored=score.events,
            without_symbol=self._stats.without_symbol,
            seq=learner.seq,
            symbols=totals.symbols,
            log_loss_bits=score.log_loss_bits,
            active_log_loss_bits=score.active_bits,
            accuracy=score.accuracy,
            switches=gained("switches"),
            changes=gained("changes"),
            baselines=Baselines(
                math.log2(max(totals.symbols, 1)),
                score.baseline_bits,
                score.last_symbol_bits,
                score.same_as_last_accuracy,
            ),
            skill=None if unscored else score.skill,
            unscored=unscored,
            numeric=self._stats.numeric,
            frozen=Frozen(frozen.events, frozen.log_loss_bits, frozen.accuracy) if frozen else None,
            calibration_error=calibration_error,
            calibration=calibration,
            readings=readings,
            targets=targets,
            sessions=sessions if has_sessions else None,
            alerts=dict(self.alerts.counts),
            alerts_per_week=per_week(self.alerts.counts, self._stats.span),
            mean_reward=self._stats.reward_sum / events if control else None,
            timezone=learner.timezone,
            first_time=first_time,
            last_time=last_time,
            skipped=dict(source.skipped) if with_file else {},
            notes=notes,
            warnings=[
                *filter(None, [unscored]),
                *warnings,
                *self._stats.doubts(learner.settings),
                *(text.format(gained(name)) for name, text in _LIMITS.items() if gained(name)),
            ],
            prediction=prediction,
            map_events=round(sum(sum(state.counts.values()) for state in report.contexts)),
            map=report,
        )

    @property
    def _events(self) -> int:
        return self._learner.seq - self._before.events

    def _runs(self, events: list[Numbered]) -> Iterator[list[Numbered]]:
        """The events in batches. One that may be dropped goes alone, so that its line is known."""
        singly = self._learner.settings.mode == "control"
        for alone, group in groupby(events, lambda pair: singly or pair[1].id is not None):
            run = list(group)
            yield from ([pair] for pair in run) if alone else [run]

    def _learn(self, run: list[Numbered]) -> None:
        if not self._at_freeze and (room := self._freeze_after - self._events) < len(run):
            if room:
                self._learn(run[: int(room)])
                self._learn(run[int(room) :])
                return
            self._at_freeze = self._learner.totals()
            self._apply(Freeze(True))
        events, by_event_time = [event for _, event in run], self._learner.settings.time == "event"
        for event in events:
            if by_event_time and event.arrival == event.time:
                event.arrival = None  # A row's time only stood in for it.
            self._listened = event.arrival or self._listened
            self._keyed |= event.key is not None
            self._has_readings |= bool(event.readings)
        record = Learn(events, Heard(listened=self._listened))
        effects = self._apply(record, each=self._has_readings or bool(self._outputs.predictions))
        for reason in effects.skips:
            self._source.skip(reason, run[0][0])
        if self._has_readings and not effects.skips:
            published = (each for each in effects.outputs if isinstance(each, Prediction))
            for event, prediction in zip(events, published, strict=True):
                self.readings.add(event, prediction)

    def _apply(self, record: Record, each: bool = False) -> Effects:
        """Applies a record and writes its outputs. With `each`, every event gets a prediction."""
        effects = self._stream.apply(record, predict=False, report=False, each=each)
        for fault in effects.faults:
            raise fault
        for output in effects.outputs:
            lines = self._outputs.predictions
            if isinstance(output, Alert):
                lines = self._outputs.alerts
                for listener in self._listeners:
                    listener(output)
            if lines:
                told = for_json(output) if isinstance(output, Alert) else output
                lines.write(_JSON.encode(told) + b"\n")
        if self._outputs.sessions:
            self._outputs.sessions.write(_JSON.encode_lines(self._learner.judged_sessions()))
        return effects
