"""When Home Assistant is told about streams. `wire.homeassistant` says what it is told."""

import time

from streamphi.core.options import ModelSettings
from streamphi.daemon.config import Config
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import Status
from streamphi.mqtt import Connection, Message
from streamphi.settings import Settings
from streamphi.stream.summary import Summary
from streamphi.wire.homeassistant import HomeAssistant, Messages
from streamphi.wire.topics import matches

_TURN_SECONDS = 0.02  # Of each heartbeat. With very many streams, some wait for a later one.
_STREAMS_PER_PAGE = 50  # The time is looked at only between pages.
_MOST_STATES = 20_000  # Bounds those that wait, and those kept so that none is sent twice.


def assistants(config: Config, former_prefix: str | None) -> dict[str, HomeAssistant]:
    """By the prefixes under which streams are announced, or were by an earlier run."""
    wanted, client_id = config.settings.homeassistant, config.settings.mqtt.client_id
    prefixes = filter(None, (former_prefix, wanted.discovery_prefix if wanted.enabled else None))
    return {prefix: HomeAssistant(config.topics, client_id, prefix) for prefix in prefixes}


class Discovery:
    """Announces streams, sends each one's state at most once a heartbeat, and removes ghosts.

    It reads summaries, so it wakes no stream. `former_prefix` is where an earlier run announced
    them. What it left there is removed even if discovery is now off.
    """

    def __init__(
        self,
        config: Config,
        status: Status,
        connection: Connection,
        registry: Registry,
        former_prefix: str | None,
    ) -> None:
        self._config, self._status = config, status
        self._connection, self._registry = connection, registry
        self._enabled = config.settings.homeassistant.enabled
        self._by_prefix = assistants(config, former_prefix)
        self.prefixes = tuple(f"{prefix}/" for prefix in self._by_prefix)
        if self._enabled:
            prefix = config.settings.homeassistant.discovery_prefix
            self._assistant = self._by_prefix[prefix]
            registry.journal.next.notes["discovery_prefix"] = prefix

        # While every stream is being announced anew: the id of the last one so far.
        self._announced_to: int | None = None
        self._former_settings: list[Settings] = []  # Whose entities may have to go.
        self._subscriptions = 0
        self._to_announce: set[str] = set()
        self._to_update: dict[str, Summary] = {}
        self._sent: dict[str, Messages] = {}

    def handle(self, message: Message) -> bool:
        for assistant in self._by_prefix.values():
            if message.topic == assistant.birth_topic:
                if message.payload == b"online" and not message.retained:
                    self._announced_to = 0
                return True
            if any(matches(wanted, message.topic) for wanted in assistant.subscriptions):
                if message.retained:
                    shown = self._shown if self._enabled and assistant is self._assistant else _none
                    self._deliver(assistant.tidy(message.topic, message.payload, shown))
                return True
        return False

    def reconfigured(self, former: Settings) -> None:
        self._former_settings = [*self._former_settings, former] if self._enabled else []
        self._announced_to = 0

    def removed(self, name: str) -> None:
        if self._enabled:
            self._to_update.pop(name, None)
            self._sent.pop(name, None)
            self._deliver(self._assistant.remove(name))

    def beat(self, begun: set[str], summaries: dict[str, Summary]) -> None:
        """Call every second, with the streams that have begun and changed since."""
        if not self._enabled:
            return
        self._to_announce |= begun
        self._to_update |= summaries
        if self._subscriptions != self._status.subscriptions:
            self._subscriptions, self._announced_to = self._status.subscriptions, 0
        if len(self._to_update) > _MOST_STATES:  # The database has them all, so go through that.
            self._to_announce, self._to_update = set(), {}
            self._announced_to = self._announced_to or 0
        if len(self._sent) > _MOST_STATES:
            self._sent.clear()
        deadline = time.perf_counter() + _TURN_SECONDS
        while self._connection.has_room and time.perf_counter() < deadline:
            if self._to_announce:
                self._announce(self._to_announce.pop())
            elif self._to_update:
                self._update(*self._to_update.popitem())
            elif self._announced_to is not None:
                self._announce_more(self._announced_to)
            else:
                return

    def _announce_more(self, after: int) -> None:
        page = self._registry.catalogue.oldest(_STREAMS_PER_PAGE, after)
        for _, name, stored in page:
            for former in self._former_settings:
                for message in self._assistant.announce(name, former.for_stream(name)):
                    self._deliver(self._assistant.tidy(*message, self._shown))
            self._announce(name)
            if summary := self._registry.summary(name, stored):
                self._update(name, summary)
        self._announced_to = page[-1].id if page else None
        if not page:
            self._former_settings = []

    def _announce(self, name: str) -> None:
        if settings := self._shown(name):
            self._deliver(self._assistant.announce(name, settings))
            self._sent.pop(name, None)

    def _update(self, name: str, summary: Summary) -> None:
        state = self._assistant.update(name, summary)
        if state != self._sent.get(name) and self._shown(name):
            self._sent[name] = state
            self._deliver(state)

    def _shown(self, name: str) -> ModelSettings | None:
        """The settings of a stream that should have a device."""
        exists = name in self._registry.awake or self._registry.catalogue.tail(name)
        shown = exists and self._config.decoder.may_feed(name)
        return self._config.settings.for_stream(name) if shown else None

    def _deliver(self, messages: Messages) -> None:
        for topic, payload in messages:
            self._connection.deliver(topic, payload, retain=True)


def _none(_: str) -> None:
    return None
