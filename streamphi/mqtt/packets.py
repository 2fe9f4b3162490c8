"""The few MQTT packets that come or go with every event, without I/O.

paho spends some 150 µs on a message, in one-byte reads and objects that we have no use for. So
PUBLISH, PUBACK and PING are framed here, and paho keeps every other packet.
"""

import struct
from contextlib import suppress
from functools import lru_cache

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

PUBLISH, PUBACK, PUBREC, SUBACK, UNSUBACK, PINGRESP = 0x30, 0x40, 0x50, 0x90, 0xB0, 0xD0
RETAIN, QOS_1, QOS_2, DUP = 0x01, 0x02, 0x04, 0x08
PING = b"\xc0\x00"
FIRST_REFUSAL = 128  # Reason codes from here up are refusals.
LARGEST_LENGTH = 268_435_455  # What a variable byte integer holds.

Publish = tuple[bytes, bytes, int, int, bytes]
"""Topic, payload, the packet's first byte, its id (0 at QoS 0), and any properties, packed."""

_HEADER_ROOM = 2 * 65_536  # For a topic, and MQTT 5's properties.
_ACK = struct.Struct("!BBH").pack


class MalformedPacket(ValueError):
    pass


class Framer:
    """Cuts the bytes from a broker into packets, wherever the reads happen to end.

    A message far past `max_payload` is never held: it comes out as `max_payload + 1` zeros.

    >>> Framer(v5=False, max_payload=100).feed(publish(b"a/b", b"on", False, v5=False))
    ([(b'a/b', b'on', 48, 0, b'')], [])
    """

    def __init__(self, *, v5: bool, max_payload: int) -> None:
        self.positions: list[int] = []  # For each other packet of a feed, the messages before it.
        self._v5 = v5
        self._max_payload = max_payload
        self._max_held = max_payload + _HEADER_ROOM
        self._held = bytearray()
        self._wanted = 0
        self._to_skip = 0

    def feed(self, data: bytes) -> tuple[list[Publish], list[bytes]]:
        """The messages that these bytes complete, and the other packets, whole."""
        self.positions.clear()
        if self._to_skip:
            data, self._to_skip = data[self._to_skip :], max(0, self._to_skip - len(data))
        if self._held:
            self._held += data
            if len(self._held) < self._wanted:
                return [], []
            data = bytes(self._held)
        messages: list[Publish] = []
        others: list[bytes] = []
        start, size, self._wanted = 0, len(data), 0
        try:
            while start + 1 < size:
                first, length, at = data[start], data[start + 1], start + 2
                if length > 127:
                    length, at = _length_at(data, start + 1)
                    if at > size:
                        break
                end = at + length
                if end > size and size - at < self._max_held:
                    self._wanted = at - start + min(length, self._max_held)
                    break
                if first & 0xF0 == PUBLISH:
                    topic = data[at + 2 : (at := at + 2 + (data[at] << 8 | data[at + 1]))]
                    packet_id, properties = 0, b""
                    if first & (QOS_1 | QOS_2):
                        packet_id = data[at] << 8 | data[at + 1]
                        at += 2
                    if self._v5 and data[at]:
                        properties = data[at : (at := sum(_length_at(data, at)))]
                    elif self._v5:
                        at += 1
                    fits = length < self._max_held
                    payload = data[at:end] if fits else bytes(self._max_payload + 1)
                    messages.append((topic, payload, first, packet_id, properties))
                else:
                    others.append(data[start:end])
                    self.positions.append(len(messages))
                start = end
        except IndexError:
            raise MalformedPacket("the broker sent a malformed packet") from None
        self._to_skip += max(0, start - size)
        if self._held or start < size:
            self._held = bytearray(data[start:])
        return messages, others


def publish(
    topic: bytes,
    payload: bytes,
    retain: bool,
    packet_id: int = 0,
    properties: bytes = b"",
    *,
    v5: bool,
) -> bytes:
    """At QoS 1 if it has a packet id, and otherwise at QoS 0."""
    middle = (packet_id.to_bytes(2) if packet_id else b"") + (properties or b"\0" if v5 else b"")
    first = PUBLISH | retain | (QOS_1 if packet_id else 0)
    length = 2 + len(topic) + len(middle) + len(payload)
    return b"".join((_head(first, length, len(topic)), topic, middle, payload))


@lru_cache(maxsize=4096)  # Predictions differ little in length.
def _head(first: int, length: int, topic_length: int) -> bytes:
    head = [first]
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes((*head, length, *divmod(topic_length, 256)))


def acknowledgements(packet_ids: list[int], kind: int = PUBACK) -> bytes:
    return b"".join([_ACK(kind, 2, packet_id) for packet_id in packet_ids])


def acknowledged(packet: bytes) -> tuple[int, int]:
    """A PUBACK's packet id and reason code."""
    body = packet[_length_at(packet, 1)[1] :]
    return int.from_bytes(body[:2]), body[2] if len(body) > 2 else 0


def reason_text(code: int) -> str:
    """A refusal in words. Brokers also put codes into a PUBACK that are meant for other packets.

    >>> reason_text(0x95), reason_text(0xFE)
    ('Packet too large', 'reason 0xFE')
    """
    for kind in (PacketTypes.PUBACK, PacketTypes.DISCONNECT):
        with suppress(KeyError, ValueError):
            return str(ReasonCode(kind, identifier=code))
    return f"reason 0x{code:02X}"


def reply_wishes(properties: bytes) -> tuple[str | None, bytes]:
    """A request's Response Topic, and the answer's properties, which echo its Correlation Data."""
    asked, answer = (Properties(PacketTypes.PUBLISH) for _ in range(2))  # type: ignore[no-untyped-call]
    try:
        asked.unpack(properties or b"\0")  # type: ignore[no-untyped-call]
    except Exception:  # paho has no one error for properties that are malformed.
        return None, b""
    if hasattr(asked, "CorrelationData"):
        answer.CorrelationData = asked.CorrelationData
    return getattr(asked, "ResponseTopic", None), answer.pack()  # type: ignore[no-untyped-call]


def _length_at(data: bytes, at: int) -> tuple[int, int]:
    """A variable byte integer and where it ends, which is past the data if it is incomplete."""
    length = 0
    for count, byte in enumerate(data[at : at + 4]):
        length |= (byte & 127) << 7 * count
        if byte < 128:
            return length, at + count + 1
    if at + 4 <= len(data):
        raise MalformedPacket("the broker sent a malformed packet")
    return 0, len(data) + 1
