"""Packed bytes: compressed files, archives, and the limit on what they may unpack to."""

import bz2
import gzip
import io
import lzma
import os
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from typing import IO, cast
from zipfile import ZipFile

from streamphi.files.errors import DAMAGE, FileError, reading_bytes

ZIP = b"PK\x03\x04", b"PK\x05\x06"  # With files, and without.
START_BYTES = 2**16  # What can be looked at before a file is read.
MIB = 2**20
_MOST_TIMES = 200  # Logs and sheets pack to a tenth or a fiftieth, and the same byte to a 1,000th.
_MOST_TIMES_COMPRESSED = 2000  # xz packs a log that repeats itself far tighter than zip can.
_ALWAYS_ALLOWED = 64 * MIB
_LARGEST_COPY = 4096 * MIB
_LARGEST_DIRECTORY = 8 * MIB  # An archive's list of its files, which is held. 50,000 fit.
_OPENERS: dict[bytes, Callable[[IO[bytes]], object]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}


def decompressed(raw: io.BufferedReader) -> io.BufferedReader:
    """The file's bytes, unpacked if it is compressed with gzip, bzip2 or xz."""
    start = raw.peek()
    for magic, opener in _OPENERS.items():
        if re.match(magic, start):
            return buffered(cast("IO[bytes]", opener(raw)))
    return raw


def check_compressed(raw: io.BufferedReader, packed: int) -> None:
    """Refuses a compressed file that unpacks to too much. `packed` is its size on the disk.

    It doesn't say how much it holds, so its start is unpacked on trial. The trial ends where the
    file proves ordinary, and leaves any damage for the reader to report.
    """
    allowed, unpacked = max(_MOST_TIMES_COMPRESSED * packed, _ALWAYS_ALLOWED), 0
    with suppress(*DAMAGE):
        data = decompressed(raw)
        while data is not raw and raw.tell() < MIB and (chunk := data.read(MIB)):
            if (unpacked := unpacked + len(chunk)) > allowed:
                raise _too_much(f"more than {allowed // MIB:,}", _MOST_TIMES_COMPRESSED)


def buffered(data: IO[bytes]) -> io.BufferedReader:
    return io.BufferedReader(cast("io.RawIOBase", data), START_BYTES)


def on_disk(data: io.BufferedReader, stack: ExitStack) -> IO[bytes]:
    """The bytes as a file that can be read in any order: itself if it is one, or else a copy."""
    if isinstance(data.raw, io.FileIO) and data.seekable():
        return data
    copy = stack.enter_context(TemporaryFile())  # noqa: SIM115 (The stack closes it.)
    with reading_bytes():
        while chunk := data.read(MIB):
            if copy.write(chunk) and copy.tell() > _LARGEST_COPY:
                raise FileError(f"has over {_LARGEST_COPY // MIB:,} MiB: name the unpacked file")
    copy.seek(0)
    return copy


def archive(file: IO[bytes]) -> ZipFile:
    """A zip file, unless it says that it unpacks to too much. It gives no more than it says."""
    packed = size_of(file)
    with reading_bytes():
        _check_directory(file, packed)
        opened = ZipFile(file)
    if any(each.flag_bits & 1 for each in opened.infolist()):
        raise FileError("is protected by a password: unpack it first")
    check_unpacked(packed, sum(each.file_size for each in opened.infolist()))
    return opened


def _check_directory(file: IO[bytes], size: int) -> None:
    file.seek(max(size - 2 * START_BYTES, 0))
    _, found, last_record = file.read().rpartition(ZIP[1])
    if found and int.from_bytes(last_record[8:12], "little") > _LARGEST_DIRECTORY:
        raise FileError("is an archive of too many files: unpack it, and name those to read")


def size_of(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def check_unpacked(packed: int, unpacked: int) -> None:
    if unpacked > max(_MOST_TIMES * packed, _ALWAYS_ALLOWED):
        raise _too_much(f"{unpacked // MIB:,}", _MOST_TIMES)


def _too_much(mib: str, times: int) -> FileError:
    return FileError(
        f"unpacks to {mib} MiB, which is over {times:,} times its size: "
        "if you trust it, unpack it or save it as CSV"
    )
