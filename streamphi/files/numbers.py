"""A column's cells as readings. The whole column shows whether a comma or a point is decimal."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any
from unicodedata import normalize

from streamphi.files.columns import Table
from streamphi.files.source import FileError, Row, Source
from streamphi.wire.numbers import reading
from streamphi.wire.skips import Skip

_SAMPLE = 200  # Rows that are searched for a number that shows its decimal mark.
_LONGEST = 64  # Characters. No number is longer.
_GAPS = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unavailable", "unknown"}
_SPACED = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_DIGITS = re.compile(r"[\d.,]*\d")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_BRACKETED = re.compile(r"\((.*\d.*)\)")  # How accounts write a negative amount.


def number_key(column: str) -> str:
    """The name under which `with_numbers` puts a column's number in each row."""
    return f"number in {column}"


def with_numbers(source: Source, table: Table, columns: Iterable[str]) -> Table:
    """The table with a further column for each of these: its cell as a number, or None."""
    head = list(islice(table.rows, _SAMPLE))
    readers = {number_key(column): _Column(source, table, column, head) for column in columns}

    def rows() -> Iterator[Row]:
        for line, row in chain(head, table.rows):
            for key, column in readers.items():
                row[key] = column.number(row, line)
            yield line, row
        for column in readers.values():
            column.account()

    return replace(table, rows=rows(), made=frozenset(readers))


def decimal_mark(text: str) -> str | None:
    """The decimal mark that a typed number shows, if it shows one.

    >>> [decimal_mark(n) for n in ("21,5", "1.234,5 kWh", "1,234,567", "0.125", "1,234", "7")]
    [',', ',', '.', '.', None, None]
    """
    found = _DIGITS.search(text)
    marks = re.sub(r"\d", "", found[0]) if found else ""
    if not (found and marks) or _EITHER.fullmatch(found[0]):
        return None
    groups_only = len(marks) > 1 and marks[-1] == marks[0]
    return {",": ".", ".": ","}[marks[0]] if groups_only else marks[-1]


def _tidied(cell: str) -> str:
    text = _SPACED.sub("", normalize("NFKC", cell[: _LONGEST + 1])).removeprefix("'")
    return f"-{negative[1]}" if (negative := _BRACKETED.fullmatch(text)) else text


class _Column:
    """Reads one column's numbers, and counts the cells that hold something else."""

    def __init__(self, source: Source, table: Table, name: str, head: list[Row]) -> None:
        self._source = source
        self._name = name
        self._cell = table.getter(name)
        cells = (self._cell(row) for _, row in head)
        shown = [decimal_mark(_tidied(cell)) for cell in cells if type(cell) is str]
        self._mark = max(",.", key=shown.count) if any(shown) else None
        self._usual_mark = table.decimal_mark
        self._has_number = False
        self._others = 0
        self._first_other = ""

    def number(self, row: dict[str, Any], line: int) -> float | None:
        if (cell := self._cell(row)) is None:
            return None
        try:
            number = float(cell if self._mark != "," else self._typed(cell, line))
        except (ValueError, TypeError, OverflowError):
            number = self._typed(cell, line)
        if math.isfinite(number):
            self._has_number = True
            return number
        if str(cell).lower() not in _GAPS:
            self._others += 1
            if not self._first_other:
                self._first_other = f"{self._source.place(line)} has {str(cell)[:40]!r}"
        return None

    def _typed(self, cell: object, line: int) -> float:
        """The number in a cell that is typed with grouping or a unit, or else NaN."""
        if type(cell) is str:
            text = _tidied(cell)
            digits = _DIGITS.search(text)
            if digits and _EITHER.fullmatch(digits[0]):
                text = text.replace("," if self._known_mark(cell, line) == "." else ".", "", 1)
                text = text.replace(",", ".", 1)
            elif digits:
                self._mark = self._mark or decimal_mark(text)
            cell = text
        try:
            return reading(cell)
        except Skip:
            return math.nan

    def _known_mark(self, cell: str, line: int) -> str:
        if mark := self._mark or ("." if "," not in cell else self._usual_mark):
            return mark
        raise FileError(
            f"has {cell[:40]!r} in {self._name} on {self._source.place(line)}, where the comma "
            "may mark thousands or decimals: save the numbers without grouping, or with a point"
        )

    def account(self) -> None:
        source = self._source
        if self._others:
            source.warnings.append(
                f"{self._others:,} of the cells of {self._name} hold no number, "
                f"and gave no reading: {self._first_other}"
            )
        elif not self._has_number:
            source.warnings.append(f"the column {self._name} is empty, so it gave no reading")
