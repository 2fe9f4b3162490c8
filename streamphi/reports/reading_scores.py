"""How well a replay's readings were forecast, judged by the predictions that were published."""

import math
from collections import Counter, OrderedDict, deque

from msgspec import Struct

from streamphi.core.values import Alert, Event, Prediction, Reading

NEXT = "next"
_MAX_SERIES = 100_000  # Keys' readings that are followed at once. The idlest keys make room.
_MAX_WAITING = 64  # Forecasts of one reading that wait for a horizon. They are spread over it.
_LATEST = 1.5  # Horizons after a forecast, by which a value must have come to judge it.
_TRACED = 400  # The most points of a plot, which has about twice as many pixels.
_MAX_TRACES = 256  # Of which a report plots the most abnormal.


class ForecastScore(Struct):
    """Forecasts of one reach. The errors are mean distances from the value that came.

    Persistence says that the reading stays as it was. `error_ratio` is `error` over its error.
    `inside` is the share of values from p10 to p90, and `unknown` counts those with no forecast.
    """

    scored: int
    unknown: int
    error: float | None
    persistence_error: float | None
    error_ratio: float | None
    inside: float | None


class ReadingScore(Struct):
    """One reading's `values`, the `alerts` that blamed it, and its forecasts by their reach."""

    name: str
    values: int
    lowest: float
    highest: float
    alerts: int
    forecasts: dict[str, ForecastScore]


class Stretch(Struct):
    """Some values in a row, from the time or event number `at` on, with their forecasts' range."""

    at: float
    lowest: float
    highest: float
    low: float
    high: float
    abnormal: bool

    def take(self, other: "Stretch") -> None:
        self.lowest, self.highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.abnormal |= other.abnormal


class Trace:
    """One key's reading over a whole file, in stretches that grow as the file does."""

    def __init__(self, timed: bool) -> None:
        self.timed = timed
        self.stretches: list[Stretch] = []
        self._width = 1
        self._room = 0  # Values that the last stretch can still take.

    def add(self, point: Stretch) -> None:
        if self._room:
            self.stretches[-1].take(point)
        else:
            if len(self.stretches) == _TRACED:
                self._halve()
            self.stretches.append(point)
            self._room = self._width
        self._room -= 1

    def _halve(self) -> None:
        for first, second in zip(self.stretches[::2], self.stretches[1::2], strict=True):
            first.take(second)
        del self.stretches[1::2]
        self._width *= 2


class _Errors(Struct):
    scored: int = 0
    unknown: int = 0
    inside: int = 0
    error: float = 0.0
    persistence_error: float = 0.0

    def add(self, value: float, before: float, forecast: object) -> None:
        if not isinstance(forecast, list):
            self.unknown += 1
            return
        low, middle, high = forecast
        self.scored += 1
        self.inside += low <= value <= high
        self.error += abs(value - middle)
        self.persistence_error += abs(value - before)

    def score(self) -> ForecastScore:
        if not (count := self.scored):
            return ForecastScore(0, self.unknown, None, None, None, None)
        error, plain = self.error / count, self.persistence_error / count
        ratio = error / plain if 0 < plain < math.inf else None
        return ForecastScore(count, self.unknown, error, plain, ratio, self.inside / count)


class _Totals(Struct):
    errors: dict[str, _Errors]
    values: int = 0
    lowest: float = math.inf
    highest: float = -math.inf


class _Series(Struct):
    """One key's reading: its last value, and what was said of those to come."""

    value: float
    next: object = None
    waiting: dict[str, deque[tuple[float, float, object]]] = {}  # A time, its value and forecast.


class ReadingTally:
    """Scores each value by the last forecast before it. `horizons` has the seconds of each.

    If `traced`, `traces` follows the readings of the first keys for plots, by key and name.
    """

    def __init__(self, horizons: dict[str, float], most_names: int, traced: bool = False) -> None:
        self._horizons = horizons
        self._most_names = most_names
        self._traced = traced
        self._totals: dict[str, _Totals] = {}
        self._keys: OrderedDict[str | None, dict[str, _Series]] = OrderedDict()
        self._followed = 0
        self._blamed: Counter[str] = Counter()
        self.traces: dict[tuple[str | None, str], Trace] = {}

    def add(self, event: Event, published: Prediction) -> None:
        """Takes an event that was learnt, and the prediction that followed it."""
        own = self._keys.pop(event.key, {})
        self._followed -= len(own)
        time = event.arrival if event.time is None else event.time
        said = published.readings or {}
        for name, value in (event.readings or {}).items():
            if name not in self._totals and len(self._totals) >= self._most_names:
                continue
            series = own.get(name)
            self._score(name, value, time, series)
            if self._traced:
                abnormal = bool(said.get(name, {}).get("abnormal"))
                self._trace((event.key, name), time, published.seq, value, series, abnormal)
            series = own[name] = series or _Series(value)
            series.value = value
            if time is not None:
                self._await(series, time, said.get(name, {}))
        for name in own.keys() & said.keys():
            own[name].next = said[name].get(NEXT)
        if own and published.key_known is not False:
            self._keys[event.key] = own
            self._followed += len(own)
        while self._followed > _MAX_SERIES:
            self._followed -= len(self._keys.popitem(last=False)[1])

    def note(self, alert: Alert) -> None:
        if alert.state == "raised":
            self._blamed.update(alert.readings or ())

    def report(self) -> list[ReadingScore]:
        return [
            ReadingScore(
                *(name, each.values, each.lowest, each.highest, self._blamed[name]),
                {reach: errors.score() for reach, errors in each.errors.items()},
            )
            for name, each in self._totals.items()
        ]

    def _score(self, name: str, value: float, time: float | None, series: _Series | None) -> None:
        if (totals := self._totals.get(name)) is None:
            errors = {reach: _Errors() for reach in (NEXT, *self._horizons)}
            totals = self._totals[name] = _Totals(errors)
        totals.values += 1
        totals.lowest, totals.highest = min(totals.lowest, value), max(totals.highest, value)
        if series is None:
            return
        totals.errors[NEXT].add(value, series.value, series.next)
        if time is None:
            return
        for reach, waiting in series.waiting.items():
            span = self._horizons[reach]
            while waiting and waiting[0][0] + span <= time:
                made, before, forecast = waiting.popleft()
                if time <= made + _LATEST * span:
                    totals.errors[reach].add(value, before, forecast)

    def _await(self, series: _Series, time: float, said: Reading) -> None:
        for reach, span in self._horizons.items():
            waiting = series.waiting.setdefault(reach, deque(maxlen=2 * _MAX_WAITING))
            if not waiting or abs(time - waiting[-1][0]) >= span / _MAX_WAITING:
                waiting.append((time, series.value, said.get(reach)))

    def _trace(
        self,
        whose: tuple[str | None, str],
        time: float | None,
        seq: int,
        value: float,
        series: _Series | None,
        abnormal: bool,
    ) -> None:
        if (trace := self.traces.get(whose)) is None:
            if len(self.traces) >= _MAX_TRACES:
                return
            trace = self.traces[whose] = Trace(timed=time is not None)
        if (at := time if trace.timed else seq) is not None:
            forecast = series and series.next
            low, _, high = forecast if isinstance(forecast, list) else (math.inf, 0, -math.inf)
            trace.add(Stretch(at, value, value, low, high, abnormal))
