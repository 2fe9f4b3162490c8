"""A stream's latest alerts, which travel with it from Flink or another state directory.

Each kind has room of its own, so a flood of one costs no other.
"""

import msgspec

from streamphi.core.values import Alert, Stored

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Alert).decode
_ENTRY_BYTES = 130  # What Python adds to each: a tuple, a number and the head of the bytes.
_ACCEPTING = ("session", "reading", "rate")
KEPT_ALERTS, KEPT_BYTES = 100, 32_768  # Of each kind. The latest is kept whatever its size.


def is_new_normal(alert: Alert) -> bool:
    """Whether this is the notice that a fault was accepted as normal, and not mended."""
    return alert.state == "cleared" and alert.kind in _ACCEPTING and bool(alert.message)


class RecentAlerts(Stored):
    """Alerts are held encoded, so that their size is known and a snapshot only copies them.

    >>> recent = RecentAlerts()
    >>> [recent.add(Alert(kind=kind, state="raised", seq=1)) for kind in ("silence", "unusual")]
    [1, 2]
    >>> [(number, alert.kind) for number, alert in recent.numbered(after=1)]
    [(2, 'unusual')]
    """

    added: int = 0  # The number of the stream's latest entry in the history.
    rooms: dict[str, list[tuple[int, bytes]]] = {}  # Each alert after its number, oldest first.
    sizes: dict[str, int] = {}

    def add(self, alert: Alert) -> int:
        """Gives the alert's number."""
        name, body = alert.kind, _encode(alert)
        self.added += 1
        entries, size = self.rooms.setdefault(name, []), self.sizes.get(name, 0) + len(body)
        while entries and (len(entries) >= KEPT_ALERTS or size > KEPT_BYTES):
            size -= len(entries.pop(0)[1])
        entries.append((self.added, body))
        self.sizes[name] = size
        return self.added

    def numbered(self, after: int = 0) -> list[tuple[int, Alert]]:
        """Oldest first."""
        entries = sorted(entry for room in self.rooms.values() for entry in room)
        return [(number, _decode(body)) for number, body in entries if number > after]

    @property
    def memory_bytes(self) -> int:
        return sum(self.sizes.values()) + _ENTRY_BYTES * sum(map(len, self.rooms.values()))
