"""A stream's readings in Home Assistant: a sensor for each key, reading and horizon.

No setting lists the keys, so a sensor appears with its first forecast.
"""

import math
from collections.abc import Iterator

from msgspec import Struct

from streamphi.core.values import Prediction
from streamphi.wire.entities import MAX_STATE, Json, slug, templates
from streamphi.wire.scalars import shortened

PREFIX = "forecast_"
MOST = 64  # Sensors of one stream.
_KEPT_SECONDS = 30 * 86_400  # Without a forecast, after which a sensor is removed.


class _Sensor(Struct):
    name: str
    heard: float | None = None
    forecast: list[float] | None = None


class ForecastSensors:
    """The forecast sensors of one stream, by the field of the state that each shows."""

    def __init__(self) -> None:
        self._sensors: dict[str, _Sensor] = {}

    def recall(self, field: str, name: str) -> None:
        """Keep a sensor that an earlier run announced."""
        if len(self._sensors) < MOST:
            self._sensors.setdefault(field, _Sensor(name))

    def note(self, prediction: Prediction, now: float | None) -> tuple[bool, list[str]]:
        """Take in a prediction. Gives whether a sensor is new, and the fields that have gone."""
        sensors, gone = self._sensors, []
        if now is not None:
            for field, sensor in [*sensors.items()]:
                sensor.heard = sensor.heard or now
                if now - sensor.heard > _KEPT_SECONDS:
                    gone.append(field)
                    del sensors[field]
        known = len(sensors)
        for name, forecast in _forecasts(prediction):
            field = PREFIX + slug(name)
            if field in sensors or (forecast and len(sensors) < MOST):
                sensors[field] = _Sensor(shortened(name, MAX_STATE), now, forecast)
        return len(sensors) > known, [field for field in gone if field not in sensors]

    def entities(self, state_topic: str) -> dict[str, Json]:
        found = {}
        for field, sensor in self._sensors.items():
            entity = {"platform": "sensor", "name": sensor.name, "state_class": "measurement"}
            entity["json_attributes_topic"] = state_topic
            found[field] = entity | templates(field, entity)
        return found

    def add_to(self, state: Json) -> None:
        for field, sensor in self._sensors.items():
            if sensor.forecast:
                low, state[field], high = _coarse(sensor.forecast)
                state["about"][field] = {"low": low, "high": high}


def _forecasts(prediction: Prediction) -> Iterator[tuple[str, list[float] | None]]:
    """Each by its sensor's name. The next value is shown only where there is no horizon."""
    for name, reading in (prediction.readings or {}).items():
        horizons = [each for each in reading if each not in ("value", "abnormal", "next")]
        whose = name if prediction.key is None else f"{prediction.key} {name}"
        for horizon in horizons or ["next"]:
            forecast = reading.get(horizon)
            when = f"in {horizon}" if horizons else "next"
            yield f"{whose} {when}", forecast if isinstance(forecast, list) else None


def _coarse(forecast: list[float]) -> list[float]:
    """Without the digits that its range makes meaningless, which the recorder would store.

    >>> _coarse([20.1234, 21.5678, 23.4567]), _coarse([1234.5, 1555.5, 2999.0])
    ([20.1, 21.6, 23.5], [1200.0, 1600.0, 3000.0])
    """
    width = forecast[-1] - forecast[0]
    if not 0 < width < math.inf:
        return forecast
    digits = 1 - math.floor(math.log10(width))
    return [round(number, digits) if abs(number) < 1e300 else number for number in forecast]
