"""The readings of the latest predictions, for the page's plots. They are in memory alone."""

import math
import struct

from streamphi.core.values import Prediction
from streamphi.reports.reading_scores import NEXT, Stretch

POINTS = 240  # Of one key's reading. A plot has about as many pixels on a phone.
MOST_SERIES = 2048  # Of all streams, which is 16 MiB.
_POINT = struct.Struct("<4d?")  # A time, the value, the next one's p10 and p90, and `abnormal`.
_NO_RANGE = math.inf, -math.inf

_Series = dict[str, bytearray]  # One key's points, by the reading's name.


class RecentReadings:
    """Once it is full, a further key gets room only if it is abnormal or someone looks at it.

    Taking turns instead would leave each key of a large fleet with a single point.
    """

    def __init__(self) -> None:
        self._streams: dict[str, dict[str | None, _Series]] = {}
        self._count = 0

    def add(self, stream: str, prediction: Prediction, time: float) -> None:
        readings = prediction.readings or {}
        series = self._streams.get(stream, {}).get(prediction.key)
        if series is None or series.keys() != readings.keys():
            fits = self._count + len(readings) <= MOST_SERIES
            if series is None and not fits and not any(r["abnormal"] for r in readings.values()):
                return
            series = self._follow(stream, prediction)
        for name, reading in readings.items():
            points, forecast = series[name], reading[NEXT]
            low, high = forecast[::2] if isinstance(forecast, list) else _NO_RANGE
            points += _POINT.pack(time, reading["value"], low, high, reading["abnormal"])
            del points[: -POINTS * _POINT.size]

    def look_at(self, stream: str, prediction: Prediction) -> dict[str, list[Stretch]]:
        """The readings of a prediction's key, each value with its forecast range."""
        if not prediction.readings:
            return {}
        return {name: _stretches(p) for name, p in self._follow(stream, prediction).items()}

    def forget(self, stream: str) -> None:
        self._count -= sum(map(len, self._streams.pop(stream, {}).values()))

    def _follow(self, stream: str, prediction: Prediction) -> _Series:
        """Put a key last in the queue of those that make room."""
        keys = self._streams.pop(stream, {})
        old = keys.pop(prediction.key, {})
        series = {name: old.get(name, bytearray()) for name in prediction.readings or ()}
        keys[prediction.key], self._streams[stream] = series, keys
        self._count += len(series) - len(old)
        while self._count > max(MOST_SERIES, len(series)):
            first, its_keys = next(iter(self._streams.items()))
            self._count -= len(its_keys.pop(next(iter(its_keys))))
            if not its_keys:
                del self._streams[first]
        return series


def _stretches(points: bytearray) -> list[Stretch]:
    stretches, forecast = [], _NO_RANGE
    for time, value, low, high, abnormal in _POINT.iter_unpack(points):
        stretches.append(Stretch(time, value, value, *forecast, abnormal))
        forecast = low, high
    return stretches
