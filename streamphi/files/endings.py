"""The ends of a file's cases: each key's last event, which only the whole file shows."""

from collections.abc import Iterable, Iterator

import msgspec

from streamphi.core.values import Event
from streamphi.files.source import FileError
from streamphi.files.spools import database
from streamphi.stream.passing import Numbered

# An event that repeats the id of one before it may be dropped, so it can't be what ends its key.
_WITH_ENDS = """
    SELECT line, event, key, rowid IN (
        SELECT max(place) FROM (
            SELECT key, min(rowid) AS place FROM events GROUP BY key, coalesce(id, rowid)
        ) GROUP BY key
    ) FROM events ORDER BY rowid
"""


def with_ends(events: Iterable[Numbered]) -> Iterator[Numbered]:
    """The events, of which each key's last has `end` set."""
    encode, decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Event).decode
    rows = ((n, encode(e), e.key, None if e.id is None else str(e.id)) for n, e in events)
    with database("held") as spool:
        spool.execute("CREATE TABLE events (line, event, key, id)")
        spool.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
        count, keyed = spool.execute("SELECT count(*), count(key) FROM events").fetchone()
        if count and not keyed:
            raise FileError("has no cases to end: --end-cases needs --key COL")
        for line, encoded, key, is_last in spool.execute(_WITH_ENDS):
            event = decode(encoded)
            event.end |= bool(is_last) and key is not None
            yield line, event
