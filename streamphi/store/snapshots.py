"""A snapshot as bytes: named sections, compressed, behind a version and a checksum."""

import re
import struct
import zlib

import msgspec

from streamphi.core.values import DamagedSnapshot, NewerFormat, Snapshot

_VERSION = 3  # Earlier ones have the same envelope.
_FIRST_LINE = re.compile(rb"streamphi snapshot (\d{1,9})\n")
_NUMBER = struct.Struct("<I")


def pack(sections: Snapshot) -> list[bytes]:
    """In parts, as joining them would copy tens of megabytes while holding the GIL."""
    index = msgspec.json.encode({name: len(body) for name, body in sections.items()})
    packer = zlib.compressobj(zlib.Z_BEST_SPEED)
    parts = [packer.compress(p) for p in (_NUMBER.pack(len(index)), index, *sections.values())]
    parts.append(packer.flush())
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return [b"streamphi snapshot %d\n" % _VERSION, _NUMBER.pack(checksum), *parts]


def unpack(data: bytes) -> Snapshot:
    """Raises `DamagedSnapshot` or `NewerFormat`."""
    if (line := _FIRST_LINE.match(data)) is None:
        raise DamagedSnapshot("it doesn't begin as a snapshot does")
    if int(line[1]) > _VERSION:
        raise NewerFormat("its snapshot was written by a newer streamphi")
    start = line.end() + _NUMBER.size
    packed = data[start:]
    if data[line.end() : start] != _NUMBER.pack(zlib.crc32(packed)) or not packed:
        raise DamagedSnapshot("its checksum is wrong")
    body = zlib.decompress(packed)
    at = _NUMBER.size + _NUMBER.unpack_from(body)[0]
    sections = {}
    for name, size in msgspec.json.decode(body[_NUMBER.size : at], type=dict[str, int]).items():
        sections[name] = body[at : at + size]
        at += size
    return sections
