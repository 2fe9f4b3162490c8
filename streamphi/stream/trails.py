"""A stream's latest events that have a key, so that a key can be looked at after it has ended.

They are held as lines of JSON. So adding is one call, and a key's are found without decoding any.
"""

import math
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import msgspec
from msgspec import field

from streamphi.core.values import Event, Stored

KEPT_BYTES = 128 << 10  # About 3,000 events.
_SLACK_BYTES = KEPT_BYTES // 4  # So that the oldest are seldom cut off.
_encoder = msgspec.json.Encoder()


class Step(NamedTuple):
    """One event of a key. `time` is the producer's where it is used, or else the arrival's."""

    key: str
    seq: int
    symbol: str
    time: int
    surprise_decibits: int


_decode = msgspec.json.Decoder(Step).decode
_decode_all = msgspec.json.Decoder(Step).decode_lines


class Trails(Stored):
    """Lines of `Step`s, oldest first, each after a line break.

    >>> trails = Trails()
    >>> events = [Event("a", key="k"), Event("b", key="j"), Event("c", key="k")]
    >>> trails.add(events, [0, 1, 2], first_seq=1, now=9)
    >>> [step.symbol for step in trails.of("k", 5)], trails.keys()
    (['a', 'c'], ['k', 'j'])
    >>> [step.symbol for step in trails.of("k", 5, last_seq=2)]
    ['a']
    """

    lines: bytearray = field(default_factory=lambda: bytearray(b"\n"))

    def __bool__(self) -> bool:
        return len(self.lines) > 1

    def add(
        self, events: list[Event], surprise_bits: list[float], first_seq: int, now: float
    ) -> None:
        if len(events) == 1 and events[0].key is None:  # The commonest record.
            return
        steps = [
            (e.key, seq, e.symbol, int(e.time or now), int(10 * bits))
            for seq, e, bits in zip(count(first_seq), events, surprise_bits, strict=False)
            if e.key is not None and e.symbol is not None
        ]
        if steps:
            lines = self.lines
            lines += _encoder.encode_lines(steps)
            if len(lines) > KEPT_BYTES + _SLACK_BYTES:
                self.lines = lines[lines.index(b"\n", -KEPT_BYTES) :]

    def of(self, key: str, most: int, last_seq: float = math.inf) -> list[Step]:
        """The key's latest events, oldest first."""
        steps = (step for step in self._backwards(key) if step.seq <= last_seq)
        return [*islice(steps, most)][::-1]

    def _backwards(self, key: str) -> Iterator[Step]:
        lines, opening = self.lines, b"\n[%s," % _encoder.encode(key)
        at = len(lines)
        while (at := lines.rfind(opening, 0, at)) >= 0:
            yield _decode(lines[at : lines.index(b"\n", at + 1)])

    def keys(self) -> list[str]:
        """The latest first."""
        return [*dict.fromkeys(step.key for step in reversed(_decode_all(self.lines)))]
