"""Recorded MQTT messages: the lines of `mosquitto_sub -F %j`, or of `mosquitto_sub -v`."""

from collections.abc import Iterable, Iterator
from datetime import UTC
from typing import Any, NamedTuple

import msgspec

from streamphi.files import objects
from streamphi.files.source import Source
from streamphi.wire.times import unix_time

_LONGEST_TOPIC = 65_535  # MQTT gives its length two bytes.


class Recorded(NamedTuple):
    line: int
    topic: str
    payload: bytes
    retained: bool = False
    arrival: float | None = None


class Listening:
    """Notes the first and the last arrival of the messages that pass through it."""

    def __init__(self) -> None:
        self.span: tuple[float, float] | None = None

    def to(self, messages: Iterable[Recorded]) -> Iterator[Recorded]:
        for message in messages:
            if (time := message.arrival) is not None:
                first, last = self.span or (time, time)
                self.span = min(first, time), max(last, time)
            yield message


def is_message(item: Any) -> bool:
    return (
        isinstance(item, dict)
        and isinstance(item.get("topic"), str)
        and ("payload" in item or "payload_hex" in item)
    )


def messages(source: Source) -> Iterator[Recorded]:
    """The file's messages, in whichever of the two forms it has."""
    for message in _recorded(source):
        if len(message.topic) > _LONGEST_TOPIC:
            source.skip("not_a_message", message.line)
        else:
            yield message


def _recorded(source: Source) -> Iterator[Recorded]:
    if any(text.lstrip().startswith(("{", "[")) for text in source.head):
        for line, item in objects.items(source):
            try:
                yield _from_json(line, item)
            except ValueError:
                source.skip("not_a_message", line)
    else:
        for line, text in enumerate(source.lines, 1):
            if words := text.split(maxsplit=1):
                yield Recorded(line, words[0], "".join(words[1:]).strip().encode())


def _from_json(line: int, item: Any) -> Recorded:
    if not is_message(item):
        raise ValueError("not a message")
    given = item.get("payload")
    if "payload_hex" in item:
        payload = bytes.fromhex(str(item["payload_hex"]))
    elif given is None or isinstance(given, str):
        payload = (given or "").encode()
    else:
        payload = msgspec.json.encode(given)
    # Mosquitto 2.0 writes a Z between its local time and the offset.
    time = item.get("tst", item.get("time"))
    if isinstance(time, str):
        time = time.replace("Z+", "+").replace("Z-", "-")
    arrival = None if time is None else unix_time(time, UTC)
    return Recorded(line, item["topic"], payload, bool(item.get("retain")), arrival)
