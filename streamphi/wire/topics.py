"""The names of streamphi's topics, and what MQTT's topic filters match."""

import re
from collections.abc import Iterable
from itertools import zip_longest

MAX_LEVELS = 100  # In a stream's name. Mosquitto disconnects a client that publishes past 200.

# Wildcards, and the characters for which MQTT lets a broker close the connection.
_NON_CHARACTERS = "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
_UNPUBLISHABLE = re.compile(f"[+#\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_NON_CHARACTERS}]")

# Our discovery messages, and our entities' states as Home Assistant's statestream repeats them.
_HOME_ASSISTANT_ECHO = re.compile(r"/(?:device|sensor|binary_sensor)/streamphi_")
_OWN = "predictions maps alerts status owner claims request response homeassistant"


class Topics:
    """Every topic under one prefix.

    >>> Topics("streamphi").predictions("plant/line1")
    'streamphi/predictions/plant/line1'
    """

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.all_events = self.events("#")
        self.all_requests = self.request("+")
        self._own = tuple(f"{prefix}/{kind}/" for kind in _OWN.split())

    def events(self, stream: str) -> str:
        return f"{self.prefix}/events/{stream}"

    def predictions(self, stream: str) -> str:
        return f"{self.prefix}/predictions/{stream}"

    def maps(self, stream: str) -> str:
        return f"{self.prefix}/maps/{stream}"

    def alerts(self, stream: str) -> str:
        return f"{self.prefix}/alerts/{stream}"

    def status(self, client_id: str) -> str:
        return f"{self.prefix}/status/{client_id}"

    def owner(self, client_id: str) -> str:
        return f"{self.prefix}/owner/{client_id}"

    def claims(self, client_id: str) -> str:
        return f"{self.prefix}/claims/{client_id}"

    def request(self, verb: str) -> str:
        return f"{self.prefix}/request/{verb}"

    def response(self, verb: str) -> str:
        return f"{self.prefix}/response/{verb}"

    def homeassistant(self, stream: str) -> str:
        return f"{self.prefix}/homeassistant/{stream}"

    def verb(self, topic: str) -> str | None:
        """The verb of a request's topic, or None for any other topic."""
        head, _, verb = topic.rpartition("/")
        return verb if head == f"{self.prefix}/request" else None

    def is_own(self, topic: str) -> bool:
        """Whether the topic carries streamphi's own traffic, which is never an event."""
        return topic.startswith(self._own) or _HOME_ASSISTANT_ECHO.search(topic) is not None


class ResponseTopics:
    """Where a request may ask to be answered: under the prefix, or on an `allowed` filter.

    Otherwise whoever may ask could publish, with streamphi's rights, to a machine's topic.
    `taken` are further filters that streamphi reads or writes.
    """

    def __init__(self, topics: Topics, allowed: Iterable[str], taken: Iterable[str]) -> None:
        self._topics = topics
        self._allowed = [f"{topics.prefix}/#", *allowed]
        self._taken = [*taken, *(f"{topics.prefix}/{kind}/#" for kind in ["events", *_OWN.split()])]

    def objection(self, topic: str) -> str | None:
        if not publishable(topic):
            return "no message can be published there"
        if topic.startswith(self._topics.response("")):
            return None  # No input reads these, whatever its filter.
        if self._topics.is_own(topic) or any(matches(taken, topic) for taken in self._taken):
            return "streamphi reads that topic, or keeps its own output there"
        if not any(matches(allowed, topic) for allowed in self._allowed):
            return "it is neither under mqtt.prefix nor in mqtt.response_topics"
        return None


def has_wildcard(topic_filter: str) -> bool:
    return "+" in topic_filter or "#" in topic_filter


def publishable(stream: str) -> bool:
    """Whether a stream's name can end a topic that we publish to."""
    return bool(stream) and not _UNPUBLISHABLE.search(stream) and stream.count("/") < MAX_LEVELS


def matches(topic_filter: str, topic: str) -> bool:
    """Whether a subscription to the filter receives the topic.

    >>> matches("home/#", "home"), matches("home/+", "home/a/b"), matches("#", "$SYS/uptime")
    (True, False, False)
    """
    return _overlap(topic_filter, topic)


def excludes(pattern: str, topic: str) -> bool:
    """Like `matches`, but a leading `#/` stands for any number of first levels.

    >>> excludes("#/set", "zigbee2mqtt/ground/lamp/set"), excludes("#/set", "zigbee2mqtt/sunset")
    (True, False)
    """
    if not pattern.startswith("#/"):
        return matches(pattern, topic)
    levels = topic.split("/")
    return any(matches(pattern[2:], "/".join(levels[start:])) for start in range(len(levels)))


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that receive all that the given ones do, and no message twice.

    A broker may deliver a message once for each subscription that it matches, and the copies look
    like real repeats. So filters that overlap give way to the narrowest one that covers them.

    >>> disjoint(["plant/+/state", "plant/oven/+", "home/#", "home/hall"])
    ['plant/+/+', 'home/#']
    """
    kept: list[str] = []
    for new in filters:
        while rival := next((old for old in kept if _overlap(old, new)), None):
            kept.remove(rival)
            new = _cover(rival, new)
        kept.append(new)
    return kept


def _overlap(one: str, other: str) -> bool:
    if one.startswith("$") != other.startswith("$"):
        return False  # A leading wildcard leaves out the broker's own topics.
    for a, b in zip_longest(one.split("/"), other.split("/")):
        if "#" in (a, b):
            return True
        if a is None or b is None or (a != b and "+" not in (a, b)):
            return False
    return True


def _cover(one: str, other: str) -> str:
    levels: list[str] = []
    for a, b in zip_longest(one.split("/"), other.split("/")):
        if "#" in (a, b):
            return "/".join([*levels, "#"])
        levels.append(a if a == b else "+")
    return "/".join(levels)
