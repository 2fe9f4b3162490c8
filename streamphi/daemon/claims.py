"""Notices a second replica that feeds one of our streams.

Each replica names the streams that get events on `<prefix>/claims/<client_id>`, at once and then
once a minute. Nothing is retained, so a stream that has moved leaves no claim behind.
"""

import time
from collections import OrderedDict
from collections.abc import Iterable

import msgspec

from streamphi.daemon.config import Config
from streamphi.daemon.logs import log
from streamphi.daemon.status import Status
from streamphi.mqtt import Connection, Message

_REPEAT_SECONDS = 60
_CONFLICT_SECONDS = 600  # How long a conflict stands after the other's last claim.
_NAMES_PER_MESSAGE = 100  # Some 25 KB at most, which brokers take.
_MOST_NAMES, _LONGEST_NAME = 100_000, 255  # Bound the names kept: ours, and other replicas'.


class Claims:
    def __init__(self, config: Config, status: Status, connection: Connection) -> None:
        self._config, self._status, self._connection = config, status, connection
        self._inputs = config.settings.inputs  # Those under which the claims were made.
        self._root = config.topics.claims("")
        self._own = self._root + config.settings.mqtt.client_id
        self.prefixes: tuple[str, ...] = (self._root,)
        self._claimed: OrderedDict[str, float] = OrderedDict()
        self._disputed: dict[str, float] = {}
        self.elsewhere: set[str] = set()  # Streams that other replicas have claimed.

    def beat(self, fed: Iterable[str]) -> None:
        """Call every second, with the streams that have had events since."""
        now = time.monotonic()
        long_ago = now - _REPEAT_SECONDS
        if self._connection.online:
            self._claim([name for name in fed if self._claimed.get(name, long_ago) <= long_ago])
        if self._inputs != self._config.settings.inputs:
            # A stream may be another's now. Each that is still ours is claimed at its next event.
            self._inputs = self._config.settings.inputs
            self._claimed.clear()
        for name in [n for n, at in self._disputed.items() if now - at > _CONFLICT_SECONDS]:
            del self._disputed[name], self._status.conflicts[name]

    def handle(self, message: Message) -> bool:
        if not message.topic.startswith(self._root):
            return False
        if message.topic == self._own or message.retained:
            return True
        try:
            names = msgspec.json.decode(message.payload, type=list[str])
        except ValueError:
            return True
        if len(self.elsewhere) > _MOST_NAMES:
            self.elsewhere.clear()
        self.elsewhere.update(name for name in names if len(name) <= _LONGEST_NAME)
        other = message.topic.removeprefix(self._root)[:_LONGEST_NAME]
        ours = {name for name in names if name in self._claimed}
        new = [name for name in ours if name not in self._disputed]
        for name in ours:
            self._disputed[name], self._status.conflicts[name] = time.monotonic(), other
        for name in new:
            log.error(
                "The replica %r claims stream %.100r too: give each its own topics and streams",
                other,
                name,
            )
        self._claim(new)  # So that the other knows as well.
        return True

    def _claim(self, names: list[str]) -> None:
        for name in names:
            self._claimed[name] = time.monotonic()
            self._claimed.move_to_end(name)
        while len(self._claimed) > _MOST_NAMES:
            self._claimed.popitem(last=False)
        for start in range(0, len(names), _NAMES_PER_MESSAGE):
            payload = msgspec.json.encode(names[start : start + _NAMES_PER_MESSAGE])
            self._connection.send(self._own, payload, retain=False)
