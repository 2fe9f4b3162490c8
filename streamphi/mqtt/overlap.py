"""Drops the second copy of a message that an old filter and its successor both bring.

The new filter is subscribed before the old one is given up, so that nothing is lost. In between, a
broker may send a message once for each. In MQTT 5 the new subscription gets an identifier, so the
two copies differ in their properties. MQTT 3.1.1 can't tell a copy from a real repeat.
"""

from streamphi.mqtt.packets import RETAIN, SUBACK, UNSUBACK, Publish
from streamphi.wire.topics import matches


class Overlap:
    """Set `asked` before each SUBSCRIBE or UNSUBSCRIBE, and wait for its answer.

    A copy is looked for only between the two answers, since outside them it may be a real repeat.
    """

    def __init__(self, old: list[str]) -> None:
        self.asked = ""
        self._old = set(old)
        self._new: set[str] = set()
        self._unpaired: dict[bytes, tuple[bytes, bytes]] = {}  # By topic: payload and properties.

    def sift(
        self, messages: list[Publish], others: list[bytes], positions: list[int]
    ) -> tuple[list[Publish], list[int]]:
        """The messages to pass on, and the packet ids to acknowledge at once."""
        passed, done, start = [], [], 0
        # Each other packet's type, with how many messages came before it.
        marks = [(packet[0], before) for packet, before in zip(others, positions, strict=True)]
        for kind, end in [*marks, (0, len(messages))]:
            for message in messages[start:end]:
                if not self._is_copy(message):
                    passed.append(message)
                elif packet_id := message[3]:
                    done.append(packet_id)
            start = end
            if kind == SUBACK:
                self._new.add(self.asked)
            elif kind == UNSUBACK:
                self._old.discard(self.asked)
        return passed, done

    def _is_copy(self, message: Publish) -> bool:
        topic, payload, flags, _, properties = message
        name = topic.decode(errors="replace")
        in_both = all(any(matches(f, name) for f in some) for some in (self._new, self._old))
        if flags & RETAIN or not in_both:
            return False
        first = self._unpaired.pop(topic, None)
        if first and first[0] == payload and first[1] != properties:
            return True
        self._unpaired[topic] = payload, properties
        return False
