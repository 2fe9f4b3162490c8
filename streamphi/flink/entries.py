"""What Flink's state holds for a stream: a list of entries, each in MessagePack."""

from msgspec import Struct

from streamphi.stream import records
from streamphi.wire.remembered import Change


class Pace(Struct, array_like=True, gc=False):
    """How far time has been passed on, so that it makes no difference when a timer fires."""

    moment: float | None = None  # When the latest run of close events began.
    since: float | None = None  # The earliest time to advance to. None: wait for an event.
    live: bool = False  # Whether the latest event had an arrival time.
    listened: float = 0.0  # The latest moment's arrival time, by which recent ids expire.


class Entry(Struct, array_like=True, gc=False):
    """One item of a stream's state. Only the first may have a snapshot."""

    pace: Pace
    record: records.Record | None = None
    remembered: list[Change] = []
    snapshot: dict[str, bytes] | None = None
