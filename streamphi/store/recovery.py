"""A stored stream comes back as its last sound snapshot plus the journal's rows after it."""

import logging
import time
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from streamphi.core.learner import Learner
from streamphi.core.options import ModelSettings
from streamphi.core.values import DamagedSnapshot, NewerFormat
from streamphi.settings import Limits
from streamphi.store import snapshots
from streamphi.store.catalogue import Catalogue
from streamphi.store.journal import ROW_BYTES, Tail
from streamphi.stream.records import Interrupt, Record
from streamphi.stream.stream import Effects, Stream
from streamphi.stream.telling import catching_up

log = logging.getLogger("streamphi")

_PREDICTED_ROWS = 1000  # Of the unpublished rows, older ones give only their alerts and maps.
_decode = msgspec.json.Decoder(list[Record]).decode


@dataclass
class Recovered:
    """A loaded stream, the `damaged` snapshots that were passed over, and what that has `lost`."""

    stream: Stream
    damaged: dict[str, bytes] = field(default_factory=dict)  # By their files' names.
    lost: str | None = None
    faults: list[Exception] = field(default_factory=list)
    unpublished: list[tuple[Record, Effects]] = field(default_factory=list)
    new_bytes: int = 0  # Of the rows after that snapshot,
    old_bytes: int = 0  # and of those before.


def recover(
    catalogue: Catalogue,
    folder: Path,
    tail: Tail,
    limits: Limits,
    fallback: ModelSettings,
    published: int,
) -> Recovered:
    """The stream with the settings that it last had, or `fallback` if even those are lost.

    The outputs of the rows after the position `published` are kept in `unpublished`. So are the
    alerts of earlier rows that the history lacks, as after a kill.
    """
    stream, start, damaged = None, 0, {}
    for position in filter(None, (tail.latest, tail.previous)):
        path = folder / tail.file(position)
        data = catalogue.snapshot(tail, position) or (path.read_bytes() if path.exists() else b"")
        try:
            stream = Stream.load(tail.name, snapshots.unpack(data), limits, time.perf_counter)
            start = position
            break
        except DamagedSnapshot as error:
            why = error if data else "it is missing or empty"
            log.error("Stream %r: the snapshot %s is damaged: %s", tail.name, path.name, why)
            damaged[path.name] = data
    lost = "both of its snapshots are damaged" if stream is None and tail.previous else None
    stream = stream or Stream(tail.name, Learner(fallback), limits, time.perf_counter)
    found = Recovered(stream, damaged, lost, old_bytes=catalogue.journal_bytes(tail, start))
    filed, unfiled = catalogue.filed(tail), Effects()
    if stream.own.alerts.added > (filed or 0) or filed is None:
        unfiled.entries = catching_up(stream.own, stream.learner, filed)

    for expected, (position, checksum, body) in enumerate(
        catalogue.journal(tail, start), start + 1
    ):
        sound = zlib.crc32(body) == checksum
        if not sound or position != expected:
            found.lost = found.lost or f"row {expected} of its journal is damaged"
        found.new_bytes += len(body) + ROW_BYTES
        for record in _records(body) if sound else ():
            if position <= published:
                effects = stream.apply(record, predict=False, report=False)
                found.faults += effects.faults
                if effects.entries and effects.entries[-1].number > (filed or 0):
                    unfiled.entries += effects.entries
                    # Without any entry, it may be an earlier release that published them.
                    unfiled.outputs += effects.outputs if filed is not None else []
            else:
                recent = position > tail.position - _PREDICTED_ROWS
                found.unpublished.append((record, stream.apply(record, predict=recent)))
    if filed is not None and (found.lost or stream.own.alerts.added < filed):
        unfiled = Effects(entries=catching_up(stream.own, stream.learner, filed))
    if unfiled.entries:
        stream.own.alerts.added = max(stream.own.alerts.added, unfiled.entries[-1].number)
        found.unpublished.insert(0, (Interrupt(), unfiled))
    return found


def _records(body: bytes) -> list[Record]:
    try:
        return _decode(body)
    except msgspec.ValidationError:  # The checksum was right, so this is no damage.
        raise NewerFormat("its journal was written by a newer streamphi") from None
