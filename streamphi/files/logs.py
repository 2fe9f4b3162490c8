"""Raw logs, whose records may go on over several lines, as one with a stack trace does."""

import re
from collections.abc import Callable, Iterator

from streamphi.files.source import Row, Source
from streamphi.wire.masks import without_colours

_TIME = re.compile(r"\d:\d\d:\d\d|\d{4}[-/.]\d\d[-/.]\d\d|^\d{6} \d{6}|^\W?\d{10}|^\[ *\d+\.\d{3}")
_PADDED_TIME = re.compile(r" +\W?[\d/.-]*[ T]?\d?\d:\d\d:\d\d")
_START = 120  # Characters at the start of a line, where a record has its time.
_TRACE_OPENERS = ("Caused by: ", "Traceback (most recent call last):")
_EXCEPTION = re.compile(r"[\w.$]+(Exception|Error): ")  # Its message may quote a time.
_TIMED_SHARE = 0.25  # Of the lines that aren't indented. A trace has two or three such lines.


def records(source: Source) -> Iterator[Row]:
    """Each record's first line, as the column `line`. Its further lines are counted."""
    begins = _test_for_beginnings(source.head)
    for number, text in enumerate(source.lines, 1):
        if text.isspace():
            continue
        if begins(text):
            yield number, {"line": text}
        else:
            source.skip("continued", number)


def _test_for_beginnings(head: list[str]) -> Callable[[str], bool]:
    """How this log's records begin: with a time if they have one, or else at the margin."""
    filled = [text for text in head if not text.isspace()]
    flush = [text for text in filled if _is_flush(text)]
    timed = sum(map(_has_time, filled))
    if timed and timed >= _TIMED_SHARE * len(flush):
        return _has_time
    return _is_flush if filled and _is_flush(filled[0]) else lambda _: True


def _is_flush(line: str) -> bool:
    line = _plain(line)
    return not (line[:1].isspace() or line.startswith(_TRACE_OPENERS))


def _has_time(line: str) -> bool:
    """Whether a line has a record's time. An indented one has that only at its very start."""
    line = _plain(line)
    if _EXCEPTION.match(line):
        return False
    return bool(_TIME.search(line, 0, _START) if _is_flush(line) else _PADDED_TIME.match(line))


def _plain(line: str) -> str:
    return without_colours(line[: 4 * _START])
