"""Home Assistant's MQTT discovery: one device a stream.

Each function gives (topic, payload) pairs, to be published retained and in order.
"""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import msgspec

from streamphi.core.options import ModelSettings
from streamphi.stream.summary import Summary
from streamphi.wire.entities import entities, slug, state
from streamphi.wire.forecast_entities import PREFIX, ForecastSensors
from streamphi.wire.topics import Topics

Messages = list[tuple[str, bytes]]

_NAME_LENGTH = 100  # Characters of a stream's name in its device's, which starts each entity's id.
_MOST_STREAMS = 10_000  # That may have forecast sensors. Home Assistant is slow long before.
_ORIGIN = {"name": "streamphi", "sw_version": version("streamphi")}


class _Component(msgspec.Struct):
    platform: str
    name: str = ""


class _Announced(msgspec.Struct):
    state_topic: str
    availability_topic: str
    components: dict[str, _Component]


class HomeAssistant:
    """The discovery messages of the daemon with this client id.

    Subscribe to `subscriptions`. When `online` comes on `birth_topic`, announce and update every
    stream again. Hand the retained messages on the other filter to `tidy`.
    """

    def __init__(self, topics: Topics, client_id: str, discovery_prefix: str) -> None:
        self._topics = topics
        self._availability = topics.status(client_id)
        self._shown: dict[str, tuple[ModelSettings, ForecastSensors]] = {}
        self._devices = f"{discovery_prefix}/device"
        self.birth_topic = f"{discovery_prefix}/status"
        self.subscriptions = [self.birth_topic, f"{self._devices}/+/config"]

    def announce(self, stream: str, settings: ModelSettings) -> Messages:
        self._sensors(stream, settings)
        return [self._config(stream, self._components(stream, settings))]

    def update(self, stream: str, summary: Summary) -> Messages:
        """The stream's state, after any change to its sensors. A repeat need not be sent."""
        fields = state(summary)
        configs: Messages = []
        if stream in self._shown:
            settings, sensors = self._shown[stream]
            any_new, gone = sensors.note(summary.prediction, summary.last_event_time)
            sensors.add_to(fields)
            if any_new or gone:
                configs = self._without(stream, settings, dict.fromkeys(gone, "sensor"))
        return [*configs, (self._topics.homeassistant(stream), msgspec.json.encode(fields))]

    def remove(self, stream: str) -> Messages:
        self._shown.pop(stream, None)
        return [(self._config_topic(stream), b""), (self._topics.homeassistant(stream), b"")]

    def tidy(
        self, topic: str, payload: bytes, shown: Callable[[str], ModelSettings | None]
    ) -> Messages:
        """Remove what an earlier announcement of ours names and is no longer `shown`."""
        try:
            old = msgspec.json.decode(payload, type=_Announced)
        except (ValueError, RecursionError):
            return []
        stream = old.state_topic.removeprefix(self._topics.homeassistant(""))
        if old.availability_topic != self._availability or topic != self._config_topic(stream):
            return []
        if (settings := shown(stream)) is None:
            return self.remove(stream)
        sensors = self._sensors(stream, settings)
        for field, component in old.components.items():
            if field.startswith(PREFIX) and component.name:
                sensors.recall(field, component.name)
        kept = self._components(stream, settings)
        gone = {field: c.platform for field, c in old.components.items() if field not in kept}
        return self._without(stream, settings, gone) if gone else []

    def _sensors(self, stream: str, settings: ModelSettings) -> ForecastSensors:
        """The stream's forecast sensors, which are announced with these settings from now on."""
        sensors = self._shown[stream][1] if stream in self._shown else ForecastSensors()
        if stream in self._shown or len(self._shown) < _MOST_STREAMS:
            self._shown[stream] = settings, sensors
        return sensors

    def _without(self, stream: str, settings: ModelSettings, gone: dict[str, str]) -> Messages:
        """An entity that is merely left out lingers. One cut down to its platform is removed."""
        kept = self._components(stream, settings)
        stubs = {field: {"platform": platform} for field, platform in gone.items()}
        removal = [self._config(stream, kept | stubs)] if gone else []
        return [*removal, self._config(stream, kept)]

    def _config_topic(self, stream: str) -> str:
        return f"{self._devices}/{_device_id(stream)}/config"

    def _config(self, stream: str, components: dict[str, Any]) -> tuple[str, bytes]:
        # Entity ids start with the device's name, which is how `Topics.is_own` knows their echoes.
        device = {"identifiers": [_device_id(stream)], "name": f"streamphi {stream[:_NAME_LENGTH]}"}
        return self._config_topic(stream), msgspec.json.encode(
            {
                "device": device | {"model": "Event forecast"},
                "origin": _ORIGIN,
                "state_topic": self._topics.homeassistant(stream),
                "availability_topic": self._availability,
                "components": components,
            }
        )

    def _components(self, stream: str, settings: ModelSettings) -> dict[str, Any]:
        state_topic = self._topics.homeassistant(stream)
        found = entities(settings, state_topic)
        if stream in self._shown:
            found |= self._shown[stream][1].entities(state_topic)
        return {
            name: entity | {"unique_id": f"{_device_id(stream)}-{name}"}
            for name, entity in found.items()
        }


def _device_id(stream: str) -> str:
    return f"streamphi_{slug(stream)}"
