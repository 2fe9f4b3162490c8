"""The files that make up one history: those named, and those in folders and archives, in order."""

import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple
from zipfile import ZipFile, ZipInfo

from streamphi.files.errors import FileError, blaming, reading_bytes
from streamphi.files.unpacking import (
    START_BYTES,
    ZIP,
    archive,
    buffered,
    check_compressed,
    decompressed,
    on_disk,
    size_of,
)

MAX_FILES = 10_000
_PACKED = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
_ROTATED = re.compile(r"\.(\d{1,3})(?=(\.[A-Za-z]+)?$)")  # app.log.2 or app.2.log
_DATED = re.compile(r"[-_.](\d{4}-?\d\d-?\d\d[-_.T\d]*?)(?=(\.[A-Za-z]+)?$)")
_FIRST_TIME = re.compile(rb"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)")
_COMPANION = re.compile(r"(readme|licen[cs]e)(\.md|\.txt)?|thumbs\.db|desktop\.ini", re.IGNORECASE)
_OFFICE_PARTS = {"[Content_Types].xml", "mimetype"}  # These make a zip file one document.


class Member(NamedTuple):
    """One file. Its `size` is unknown if it is a pipe, which can be opened only once."""

    name: str
    size: int | None
    open: Callable[[], io.BufferedReader]

    @property
    def suffix(self) -> str:
        """The ending that tells its format, as `.csv` does in `events.csv.2.gz`."""
        return PurePath(_rotation(self.name)[0]).suffix.lower()


def gathered(paths: Sequence[Path], stack: ExitStack) -> list[Member]:
    """The files under these paths, the oldest first. `-` is the standard input."""
    files = list(_distinct(file for path in paths for file in _files_in(path)))
    members: list[Member] = []
    for file in files:
        with blaming(str(file) if [file] != [*paths] else None):
            members += _members(file, stack)
        if len(members) > MAX_FILES:
            raise FileError(f"holds more than {MAX_FILES:,} files")
    if not members:
        raise FileError("holds no files")
    filled = [member for member in members if member.size != 0]  # A log that was just rotated.
    return _oldest_first(filled) if len(filled) > 1 else filled or members[:1]


def _files_in(path: Path) -> Iterator[Path]:
    if str(path) == "-" or not path.is_dir():
        yield path
        return
    found = (each for each in path.rglob("*") if not _is_aside(each.relative_to(path)))
    yield from sorted((each for each in found if each.is_file()), key=_natural)


def _distinct(files: Iterator[Path]) -> Iterator[Path]:
    """Each file once, though a link or a second argument may name it again."""
    seen: set[str] = set()
    for file in files:
        if (real := os.path.realpath(file)) not in seen:
            seen.add(real)
            yield file


def _is_aside(path: PurePath) -> bool:
    """Whether it only comes with the data: a README, or what macOS and Excel leave behind."""
    hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    return hidden or bool(_COMPANION.fullmatch(path.name))


def _members(path: Path, stack: ExitStack) -> list[Member]:
    """The file itself or, if it is an archive, those in it."""
    with ExitStack() as own:
        raw = own.enter_context(_opened(path))
        is_pipe = str(path) == "-" or not stat.S_ISREG(os.fstat(raw.fileno()).st_mode)
        with reading_bytes():
            is_zip = raw.peek().startswith(ZIP)
        if is_zip:
            file = on_disk(raw, own)
            zipped = archive(file)
            if _OFFICE_PARTS.isdisjoint(zipped.namelist()):
                stack.push(own.pop_all())
                return _archived(path, zipped)
            file.seek(0)
            raw = buffered(file) if file is not raw else raw
        if is_pipe:
            stack.push(own.pop_all())
            return [Member(str(path), None, lambda: raw)]
        with _opened(path) as trial:
            check_compressed(trial, size_of(raw))
        return [Member(str(path), size_of(raw), partial(_opened, path))]


def _opened(path: Path) -> io.BufferedReader:
    try:
        name = sys.stdin.fileno() if str(path) == "-" else path
        return io.BufferedReader(io.FileIO(name, closefd=name is path), START_BYTES)
    except OSError as error:
        raise FileError(f"cannot be read: {error.strerror}") from None


def _archived(path: Path, zipped: ZipFile) -> list[Member]:
    def opened(entry: ZipInfo) -> io.BufferedReader:
        try:
            return buffered(zipped.open(entry))
        except NotImplementedError as error:
            raise FileError(f"can't be unpacked here ({error}): unpack it first") from None

    files = (each for each in zipped.infolist() if not each.is_dir())
    wanted = [each for each in files if not _is_aside(PurePath(each.filename))]
    for entry in wanted:
        with blaming(f"{path}/{entry.filename}"), reading_bytes(), opened(entry) as trial:
            check_compressed(trial, entry.compress_size)
    members = (Member(f"{path}/{e.filename}", e.file_size, partial(opened, e)) for e in wanted)
    return sorted(members, key=lambda member: _natural(member.name))


def _oldest_first(members: list[Member]) -> list[Member]:
    """By the first time in each if all have one, and else as the names of rotated logs tell."""
    logs = {log: place for place, log in enumerate(_rotation(each.name)[0] for each in members)}
    members = sorted(members, key=lambda m: (logs[(named := _rotation(m.name))[0]], named[1]))
    starts = {member: _first_time(member) for member in members}
    return sorted(members, key=starts.__getitem__) if all(starts.values()) else members


def _rotation(name: str) -> tuple[str, tuple[int, str]]:
    """The name of the log that a file was rotated from, and a key that puts the oldest first.

    >>> _rotation("app.log.10.gz") < _rotation("app.log.2") < _rotation("app.log")
    True
    >>> _rotation("app-2026-03-11.log")
    ('app.log', (0, '2026-03-11'))
    """
    name = _PACKED.sub("", name)
    if name.endswith(".old"):
        return name.removesuffix(".old"), (-1, "")
    if found := _DATED.search(name):
        return _DATED.sub("", name), (0, found[1])
    if found := _ROTATED.search(name):
        return _ROTATED.sub("", name), (-int(found[1]), "")
    return name, (1, "")


def _first_time(member: Member) -> tuple[bytes, ...]:
    if member.size is None:
        return ()
    with blaming(member.name), reading_bytes(), member.open() as raw:
        found = _FIRST_TIME.search(decompressed(raw).peek())
    return found.groups() if found else ()


def _natural(name: object) -> list[str]:
    """A key that sorts part 2 before part 10."""
    return [
        piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", str(name))
    ]
