"""The journal's unwritten end: changes gather here and leave as one commit. There is no I/O."""

import zlib
from collections import Counter
from dataclasses import dataclass, field

import msgspec

from streamphi.core.options import ModelSettings
from streamphi.store.database import BEHIND, RECONFIGURED
from streamphi.stream import records, summary
from streamphi.stream.entries import Entry
from streamphi.stream.records import Record
from streamphi.stream.summary import Summary

_encode = msgspec.json.Encoder().encode
ROW_BYTES = 32  # What SQLite adds to a row, roughly.


@dataclass(slots=True, eq=False)
class Tail:
    """Where one stream stands in the store, once the next commit is written.

    Its rows are numbered from 1. `latest` and `previous` are the positions of its snapshots.
    """

    id: int
    name: str
    latest: int | None = None
    previous: int | None = None
    position: int = 0
    settings: str = ""  # Their fingerprint.
    due: float | None = None
    summary: Summary | None = None
    new_bytes: int = 0  # Since the latest snapshot.
    old_bytes: int = 0  # Between the last two snapshots, kept in case the latest is damaged.
    tracked: bool = True  # Whether its rows count in `kept_bytes`: only a snapshot frees them.
    pending: list[Record] = field(default_factory=list)

    def file(self, position: int) -> str:
        return f"{self.id}-{position}.snapshot"

    @property
    def files(self) -> list[str]:
        """Where its snapshots lie, if they are too large for the database."""
        return [self.file(position) for position in (self.latest, self.previous) if position]


@dataclass(slots=True)
class Commit:
    """What one transaction writes: mostly rows for the table of that name. It may be repeated."""

    streams: dict[int, tuple[int, str, int | None, int | None]] = field(default_factory=dict)
    journal: list[tuple[int, int, int, bytes]] = field(default_factory=list)
    snapshots: list[tuple[int, int, bytes]] = field(default_factory=list)
    summaries: list[tuple[object, ...]] = field(default_factory=list)
    settings: dict[str, bytes] = field(default_factory=dict)
    remembered: dict[str, bytes | None] = field(default_factory=dict)
    notes: dict[str, object] = field(default_factory=dict)
    entries: list[tuple[str, Entry]] = field(default_factory=list)  # Each after its stream's name.
    acknowledged: dict[int, tuple[float, str | None]] = field(default_factory=dict)  # By row.
    expired_before: float | None = None  # Some of the alerts that were filed before then go.
    receipts: tuple[int, bytes] | None = None
    reconfigured: list[int] = field(default_factory=list)
    all_timers_due: bool = False
    removed: dict[int, str] = field(default_factory=dict)
    removals_done: list[str] = field(default_factory=list)
    unused_files: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self != _NOTHING


_NOTHING = Commit()


class Journal:
    """Builds the next commit. `sums` adds up all summaries, and `kept_bytes` the tracked rows."""

    def __init__(self, last_id: int, count: int, sums: dict[str, float]) -> None:
        self.next = Commit()
        self.count, self.kept_bytes = count, 0
        self.sums: Counter[str] = Counter(sums)
        self.grown: set[Tail] = set()  # Whoever decides on snapshots empties this.
        self._last_id = last_id
        self._waiting: set[Tail] = set()
        self._relisted: set[Tail] = set()  # Their rows among the summaries have changed.
        self._fingerprints: set[str] = set()

    def add(self, name: str) -> Tail:
        self._last_id += 1
        self.count += 1
        tail = Tail(self._last_id, name)
        self._place(tail)
        return tail

    def track(self, tail: Tail, new_bytes: int, old_bytes: int) -> None:
        """Count the rows that a stream had when it woke."""
        tail.new_bytes += new_bytes
        tail.old_bytes += old_bytes
        self.kept_bytes += new_bytes + old_bytes
        self.grown.add(tail)

    def untrack(self, tail: Tail) -> None:
        self.track(tail, -tail.new_bytes, -tail.old_bytes)
        self.grown.discard(tail)
        tail.tracked = False

    def append(self, tail: Tail, record: Record) -> None:
        if not tail.pending:
            self._waiting.add(tail)
        tail.pending.append(record)
        if tail.due != BEHIND:
            tail.due = BEHIND
            self._relisted.add(tail)

    def use_settings(self, tail: Tail, settings: ModelSettings) -> dict[str, object]:
        """Note that the stream is getting these settings, and spell them for its record."""
        values, tail.settings = records.stored(settings)
        self._relisted.add(tail)
        if tail.settings not in self._fingerprints:
            self._fingerprints.add(tail.settings)
            self.next.settings[tail.settings] = _encode(values)
        return values

    def seal(self, tail: Tail) -> int:
        """End the stream's row here, even if it is empty, and return its position."""
        body, tail.pending = _encode(tail.pending), []
        tail.position += 1
        if tail.tracked:
            self.track(tail, len(body) + ROW_BYTES, 0)
        self.next.journal.append((tail.id, tail.position, zlib.crc32(body), body))
        return tail.position

    def adopt(self, tail: Tail, position: int, covered_bytes: int, body: bytes | None) -> None:
        """Make a snapshot the latest. It covers that much of the new rows, and the old ones go.

        Without a `body`, it is a file that is on the disk already.
        """
        self.next.unused_files += tail.files[1:]
        tail.latest, tail.previous = position, tail.latest
        self._place(tail)
        if body is not None:
            self.next.snapshots.append((tail.id, position, body))
        self.track(tail, -covered_bytes, covered_bytes - tail.old_bytes)

    def summarise(self, tail: Tail, new: Summary, *, behind: bool = False) -> None:
        summary.add(self.sums, tail.summary, -1)
        summary.add(self.sums, new)
        tail.summary, self.next.notes["sums"] = new, None
        # A time that long ago is as good as any other in the past, and can't pass for a mark.
        due = None if new.due is None else max(new.due, RECONFIGURED)
        tail.due = BEHIND if behind else due
        self._relisted.add(tail)

    def remove(self, tail: Tail) -> None:
        summary.add(self.sums, tail.summary, -1)
        self.untrack(tail)
        self.count -= 1
        tail.pending, self.next.notes["sums"] = [], None
        self.next.streams.pop(tail.id, None)  # Its name may be another's within this commit.
        self.next.entries = [each for each in self.next.entries if each[0] != tail.name]
        self.next.removed[tail.id] = tail.name
        self.next.unused_files += tail.files

    def take(self) -> Commit:
        """All that has gathered."""
        for tail in self._waiting:
            if tail.pending:
                self.seal(tail)
        self._waiting.clear()
        commit, self.next = self.next, Commit()
        commit.summaries = list(map(_summary_row, self._relisted))
        self._relisted.clear()
        if "sums" in commit.notes:
            commit.notes["sums"] = {name: value for name, value in self.sums.items() if value}
        return commit

    @property
    def has_news(self) -> bool:
        return bool(self._waiting or self._relisted or self.next)

    def _place(self, tail: Tail) -> None:
        self.next.streams[tail.id] = tail.id, tail.name, tail.latest, tail.previous


def _summary_row(tail: Tail) -> tuple[object, ...]:
    known = tail.summary
    return (
        *(tail.id, tail.name, tail.name.casefold(), not (known and known.standing), tail.due),
        *(known and known.last_event_time, tail.settings, known and msgspec.msgpack.encode(known)),
    )
