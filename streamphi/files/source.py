"""An open file, as bytes or as lines of text, and the files that follow it in one history."""

import io
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from streamphi.files import unpacking
from streamphi.files.account import FILE_LINES, Account
from streamphi.files.errors import FileError as FileError
from streamphi.files.errors import blaming, reading_bytes
from streamphi.files.members import Member, gathered

MAX_LINE = 16 * 2**20  # Characters: 16 times the largest message that the daemon takes by default.
HEAD_LINES = 100  # The format is judged from these, so they must reach well past any titles.
_HEAD_SIZE = 4 * 2**20  # Characters after which the head ends early, as all of it is held at once.
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_MOST_STRAYS = 20  # Lines of a log's head. With more, it has another encoding.
_RECORD_AS_HEX = (
    "a binary payload needs payload_hex, as from "
    """mosquitto_sub -F '{"tst":%U,"topic":"%t","retain":%r,"payload_hex":"%x"}'"""
)

Row = tuple[int, dict[str, Any]]
"""A line's number, and its values by name."""


class History:
    """The files that are read as one, and how far the reading has come."""

    def __init__(self, members: list[Member], encoding: str | None, recording: bool) -> None:
        self.members = members
        self.encoding = encoding
        self.recording = recording
        self.account = Account([member.name for member in members])
        sizes = [member.size for member in members]
        self.size = None if None in sizes else sum(filter(None, sizes))
        self._passed = 0  # The bytes of the files before the one that is open.
        self._raw: IO[bytes] | None = None

    @property
    def position(self) -> int:
        """How many of `size` bytes have been read."""
        return self._passed + (self._raw.tell() if self.size and self._raw else 0)

    @contextmanager
    def source(self, index: int) -> Iterator["Source"]:
        with ExitStack() as stack:
            with reading_bytes():
                raw = self._raw = stack.enter_context(self.members[index].open())
                source = Source(self, index, unpacking.decompressed(raw), stack)
            self._passed = sum(member.size or 0 for member in self.members[:index])
            yield source
            self._passed += self.members[index].size or 0
            self._raw = None

    def blaming(self, index: int) -> AbstractContextManager[None]:
        """A context in which an error names this file, if there are others."""
        return blaming(self.members[index].name if len(self.members) > 1 else None)


class Source:
    """One file. `start` has its first bytes. `head` has its first lines, which `lines` gives again.

    Set `is_log` before any is read, and a stray byte costs its line and not the file.
    """

    def __init__(
        self, history: History, index: int, data: io.BufferedReader, stack: ExitStack
    ) -> None:
        self.history = history
        self.suffix = history.members[index].suffix
        self.start = data.peek()
        self.is_log = False
        self.lines_before = index * FILE_LINES
        self.skipped = history.account.skipped
        self.notes = history.account.notes
        self.warnings = history.account.warnings
        self.skip_lines = history.account.skip_lines
        self._data = data
        self._stack = stack
        self._rest = self._text_lines()

    def skip(self, reason: str, line: int) -> None:
        self.history.account.skip(reason, self.lines_before + line)

    def place(self, line: int) -> str:
        return self.history.account.place(self.lines_before + line)

    @cached_property
    def head(self) -> list[str]:
        head, size = [], 0
        for line in self._rest:
            head.append(line)
            size += len(line)
            if len(head) == HEAD_LINES or size > _HEAD_SIZE:
                break
        return head

    @cached_property
    def lines(self) -> Iterator[str]:
        return chain(self.head, self._rest)

    def read_from(self, lines: Iterator[str]) -> None:
        """Take these as the file's lines, in place of its own text."""
        self._rest = lines

    def chunks(self, size: int) -> Iterator[bytes]:
        """The file's bytes, in place of its lines."""
        with reading_bytes():
            yield from iter(partial(self._data.read, size), b"")

    def on_disk(self) -> IO[bytes]:
        """The file's bytes, for a reader that moves about in them."""
        return unpacking.on_disk(self._data, self._stack)

    def _text_lines(self) -> Iterator[str]:
        text = io.TextIOWrapper(self._data, self.history.encoding or "utf-8", "surrogateescape")
        self._stack.enter_context(text)
        recording, strays, number = self.history.recording, 0, 0
        try:
            with reading_bytes():
                for number, line in enumerate(iter(partial(text.readline, MAX_LINE), ""), 1):
                    if len(line) == MAX_LINE:
                        raise FileError(f"has more than {MAX_LINE:,} characters on line {number}")
                    if number == 1:
                        line = line.removeprefix("\ufeff")
                        recording |= line[:2] == '{"' and '"topic"' in line and '"payload' in line
                    if not line.isascii() and _STRAY_BYTE.search(line):
                        strays += number <= HEAD_LINES
                        self._skip_undecodable(number, line, recording, strays)
                        line = "\n"
                    yield line
        except UnicodeError:
            raise self._undecodable(number + 1, recording) from None

    def _skip_undecodable(self, number: int, line: str, recording: bool, strays: int) -> None:
        """Skips a line of JSON, as a binary payload gives, or of a log. Refuses any other."""
        is_wide = number == 1 and "\0" in line  # UTF-16, whose other lines would pass.
        is_stray = self.is_log and strays <= _MOST_STRAYS and not is_wide
        if not (is_stray or line.startswith('{"')):
            raise self._undecodable(number, recording)
        if recording:
            self.history.account.reasons["undecodable"] = f"not UTF-8 text: {_RECORD_AS_HEX}"
        self.skip("undecodable", number)

    def _undecodable(self, number: int, recording: bool) -> FileError:
        advice = "save it as UTF-8, or name its encoding with --encoding, such as cp1252 or utf-16"
        encoding = self.history.encoding or "UTF-8"
        return FileError(
            f"is not {encoding} text (line {number}): {_RECORD_AS_HEX if recording else advice}"
        )


@contextmanager
def opened(*paths: Path, encoding: str | None = None, recording: bool = False) -> Iterator[Source]:
    """The oldest of the files at these paths. Its `history` has the others.

    A path may be a folder, an archive or `-` for the standard input, and a file may be compressed.
    `recording` says that it holds MQTT messages, which only their JSON form shows by itself.
    """
    with ExitStack() as stack:
        history = History(gathered(paths, stack), encoding, recording)
        with history.blaming(0):
            source = stack.enter_context(history.source(0))
        yield source
