"""A snapshot as bytes: named sections, compressed, behind a version and a checksum."""

import re
import struct
import zlib

import msgspec
import zstandard

from streamphi.core.values import DamagedSnapshot, NewerFormat, Snapshot

_VERSION = 3  # Earlier ones differ in their compression, zlib, which took a fifth of a waking.
_FIRST_LINE = re.compile(rb"streamphi snapshot (\d{1,9})\n")
_NUMBER = struct.Struct("<I")


def pack(sections: Snapshot) -> list[bytes]:
    """In parts, as joining them would copy tens of megabytes while holding the GIL."""
    index = msgspec.json.encode({name: len(body) for name, body in sections.items()})
    plain = _NUMBER.pack(len(index)), index, *sections.values()
    packer = zstandard.ZstdCompressor(level=1).compressobj(sum(map(len, plain)))
    parts = [packer.compress(part) for part in plain]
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
    body = (zstandard if int(line[1]) == _VERSION else zlib).decompress(packed)
    at = _NUMBER.size + _NUMBER.unpack_from(body)[0]
    sections = {}
    for name, size in msgspec.json.decode(body[_NUMBER.size : at], type=dict[str, int]).items():
        sections[name] = body[at : at + size]
        at += size
    return sections
