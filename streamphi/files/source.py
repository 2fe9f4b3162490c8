"""A file's lines, and the account of what was left out of them."""

import gzip
import io
import os
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

from streamphi.reports.result import ROUTINE
from streamphi.wire import skips

MAX_LINE = 16 * 2**20  # Characters: 16 times the largest message that the daemon takes by default.
_HEAD_LINES = 100  # The format is judged from these, so they must reach well past any titles.
_HEAD_SIZE = 4 * 2**20  # Characters after which the head ends early, as all of it is held at once.
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_GZIP = b"\x1f\x8b"
_RECORD_AS_HEX = (
    "a binary payload needs payload_hex, as from "
    """mosquitto_sub -F '{"tst":%U,"topic":"%t","retain":%r,"payload_hex":"%x"}'"""
)

REASONS = skips.REASONS | {
    "empty": "no symbol: its cell or value is empty",
    "no_reading": "neither a symbol nor a reading: their cells are empty",
    "bad_row": "more cells than the header has columns (a separator without quotes?)",
    "too_many_values": "too many lists and objects on one line, or side values in one event",
    "no_match": "the regex doesn't match the line",
    "header": "the header again",
    "footer": "a total or a note below the table",
    "other_stream": "an event of another stream",
    "not_a_message": 'not a recorded message, which needs a "topic", and a "payload" '
    'or a valid "payload_hex"',
}

Row = tuple[int, dict[str, Any]]
"""A line's number, and its values by name."""


class FileError(Exception):
    """The file can't be used. The message names the cause, and reads on from the file's name."""


class Source:
    """Lines of text. `head` holds the first ones, which `lines` gives again."""

    def __init__(self, path: Path, raw: IO[bytes], text: IO[str], recording: bool) -> None:
        name = path.name.lower().removesuffix(".gz")
        self.suffix = Path(name).suffix
        self.size = os.fstat(raw.fileno()).st_size if raw.seekable() else None
        self.skipped: Counter[str] = Counter()
        self.first_skipped: dict[str, int] = {}
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.renamed: dict[str, str] = {}  # Reasons for skips that go by another name in this file.
        self._raw = raw
        self._reasons = dict(REASONS)
        rest = self._read(text, recording)
        self.head = _head(rest)
        self.lines = chain(self.head, rest)

    @property
    def position(self) -> int:
        """How many of `size` bytes have been read."""
        return self._raw.tell() if self.size else 0

    def skip(self, reason: str, line: int) -> None:
        reason = self.renamed.get(reason, reason)
        self.skipped[reason] += 1
        self.first_skipped.setdefault(reason, line)

    def skip_lines(self, routine: bool) -> list[str]:
        """One sentence for each reason that is, or is not, a routine one."""
        return [
            f"skipped {count:,} (first on line {self.first_skipped[reason]}): "
            f"{self._reasons.get(reason, reason.replace('_', ' '))}"
            for reason, count in self.skipped.most_common()
            if (reason in ROUTINE) == routine
        ]

    def _read(self, text: IO[str], recording: bool) -> Iterator[str]:
        try:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise FileError(f"has more than {MAX_LINE:,} characters on line {number}")
                if number == 1 and line.startswith('{"'):
                    recording |= '"topic"' in line and '"payload' in line
                if not line.isascii() and _STRAY_BYTE.search(line):
                    self._skip_undecodable(number, line, recording)
                    line = "\n"
                yield line
        except (OSError, EOFError, zlib.error) as error:
            raise FileError(f"is damaged or cut short: {error}") from None

    def _skip_undecodable(self, number: int, line: str, recording: bool) -> None:
        """Skips a line of JSON that isn't UTF-8, as a binary payload gives. Refuses any other."""
        if not line.startswith('{"'):
            advice = _RECORD_AS_HEX if recording else "save it as UTF-8"
            raise FileError(f"is not UTF-8 text (line {number}): {advice}")
        if recording:
            self._reasons["undecodable"] = f"not UTF-8 text: {_RECORD_AS_HEX}"
        self.skip("undecodable", number)


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) == _HEAD_LINES or size > _HEAD_SIZE:
            break
    return head


@contextmanager
def opened(path: Path, *, recording: bool = False) -> Iterator[Source]:
    """The file, gzipped or not. `-` is the standard input.

    `recording` says that it holds MQTT messages, which only their JSON form shows by itself.
    """
    with ExitStack() as stack:
        try:
            name = sys.stdin.fileno() if str(path) == "-" else path
            raw = stack.enter_context(open(name, "rb", closefd=name is path))
            zipped = raw.peek(2).startswith(_GZIP)
        except OSError as error:
            raise FileError(f"cannot be read: {error.strerror}") from None
        data = cast("IO[bytes]", gzip.GzipFile(fileobj=raw)) if zipped else raw
        text = stack.enter_context(io.TextIOWrapper(data, "utf-8-sig", "surrogateescape"))
        yield Source(path, raw, text, recording)
