"""CSV in its many dialects: finding the header and the separator, then reading the rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

from streamphi.files.columns import Table, find, folded
from streamphi.files.source import HEAD_LINES, MAX_LINE, FileError, Row, Source
from streamphi.wire.times import number

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # For a single column: `csv` needs a separator, and no one types this one.
_TOTALS = {
    word + colon for word in ("Total", "TOTAL", "total", "Grand Total") for colon in ("", ":")
}
_FENCE = "```"  # Around a table that was copied from a page.
_TITLE = re.compile(f"^(#|sep=|{_FENCE})")
_LONGEST_FOOTER = 5  # Rows: a total and a few notes. Any more such rows are data.
# Of the first lines, this share must have the same width, not counting a few lines of titles.
_REGULAR_SHARE, _TITLE_LINES = 0.8, 3
_MAX_COLUMNS = 100_000  # Six times a spreadsheet's.
# In one row, quoted ones too: a cell may hold a document. A short cell takes 40 times its text.
_MAX_SEPARATORS = 2**20


class Header(NamedTuple):
    """A table's column names, and their line from 1. A lone column without a header has line 0."""

    line: int
    separator: str
    names: list[str]


def header_with(source: Source, columns: Sequence[str]) -> Header | None:
    """The first of the head's lines that has all these columns. Titles may stand above it."""
    wanted = {folded(column) for column in columns}
    for line, text in enumerate(source.head, 1):
        splits = [Header(line, sep, _cells(text, sep)) for sep in (_NO_SEPARATOR, *_SEPARATORS)]
        if fitting := [header for header in splits if wanted <= {*map(folded, header.names)}]:
            return max(fitting, key=lambda header: len(header.names))
    return None


def likely_header(source: Source) -> Header | None:
    """The first line of the usual width, if one separator cuts most lines into as many cells."""
    filled = [(line, text) for line, text in enumerate(source.head, 1) if text.strip()]
    best, most = None, 0
    for separator in _SEPARATORS:
        rows = [Header(line, separator, _cells(text, separator)) for line, text in filled]
        widths = Counter(len(row.names) for row in rows)
        for width, count in widths.most_common(1):
            needed = max(_REGULAR_SHARE * len(rows) - _TITLE_LINES, len(rows) / 2)
            if width > 1 and count > max(most, needed):
                most = count
                best = next(row for row in rows if len(row.names) == width)
    return best


def single_column(source: Source) -> Header:
    """The header of a one-column file. A value that is a number or comes again is data."""
    cells = [_cells(text, _NO_SEPARATOR)[0] for text in source.head]
    counts = Counter(cells)
    line = 0
    for index, cell in enumerate(cells):
        if not cell:
            continue
        if counts[cell] > 1 or number(cell) is not None:
            break
        # What stood before was a title only if it looks like one, or an empty row follows it.
        if line and cells[index - 1] and not _TITLE.search(cells[line - 1]):
            break
        line = index + 1
    if not line:
        return Header(0, _NO_SEPARATOR, ["symbol"])
    name = cells[line - 1]
    source.notes.append(f"took {name[:40]!r} as the header; --format lines reads it as a symbol")
    return Header(line, _NO_SEPARATOR, [name])


def table(source: Source, header: Header, symbol: str, control: bool) -> Table:
    """The rows below the header."""
    names = _names(source, header)
    reward = find("reward", names) if control else None

    def rows() -> Iterator[Row]:
        for line, cells in _body(source, header, len(names)):
            if reward is not None:
                cells[reward] = _plain_number(cells[reward], header.separator == ";")
            yield line, dict(zip(names, cells, strict=False))

    return Table(names, rows(), symbol, decimal_mark="," if header.separator == ";" else None)


def is_unnamed(column: str) -> bool:
    """Whether this is what a column without a name is called."""
    return bool(re.fullmatch(r"column\d+", folded(column)))


def _names(source: Source, header: Header) -> list[str]:
    """The header's names, and one for a last column that it leaves unnamed, as Windows' logs do."""
    names = header.names if header.names[-1] else header.names[:-1]
    rows = [cells for cells in _head_rows(source, header) if len(cells) > 1]
    last = [cells[-1].strip() for cells in rows if len(cells) == len(names) + 1]
    if len(last) < max(len(rows), 2) or not any(last):
        return header.names
    # A decimal comma without quotes leaves digits there, and R numbers its rows in front.
    numbered = [cells[0] for cells in rows] == [str(n) for n, _ in enumerate(rows, 1)]
    if names is header.names and (all(map(str.isdigit, filter(None, last))) or numbered):
        return header.names
    source.notes.append(f"the last column has no name, so it is called column {len(names) + 1}")
    return [*names, f"column {len(names) + 1}"]


def _head_rows(source: Source, header: Header) -> list[list[str]]:
    """The rows below the header that the head surely holds whole."""
    lines = source.head[header.line :]
    if any(text.count(header.separator) >= _MAX_COLUMNS for text in lines):
        return []
    try:
        rows = list(csv.reader(lines, delimiter=header.separator, skipinitialspace=True))
    except csv.Error:
        return []
    return rows if len(source.head) < HEAD_LINES else rows[:-1]


def _body(source: Source, header: Header, width: int) -> Iterator[tuple[int, list[str]]]:
    """The rows of data, each `width` cells wide."""
    held: list[tuple[int, list[str]]] = []  # Rows that are a footer unless data follows them.
    footers = width > 1
    for line, cells in _split(source, header):
        if not (cells and cells[0].strip()) and not "".join(cells).strip():
            continue
        if cells == header.names and width > 1:
            source.skip("header", line)
            continue
        is_footer = cells == [_FENCE] or (footers and (len(cells) == 1 or cells[0] in _TOTALS))
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                source.skip("bad_row", line)
                continue
            cells += [""] * (width - len(cells))
        if is_footer and len(held) < _LONGEST_FOOTER:
            held.append((line, cells))
            continue
        if held:
            yield from held
            held.clear()
            footers = False  # In this file, such rows are data.
        yield line, cells
    for line, _ in held:
        source.skip("footer", line)


def _split(source: Source, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line and its cells. Quotes let a row span lines, so it has its own limits."""
    line, size, separators = header.line, 0, 0

    def lines() -> Iterator[str]:
        nonlocal size, separators
        for text in islice(source.lines, header.line, None):
            size += len(text)
            separators += text.count(header.separator)
            if size > MAX_LINE or separators > _MAX_SEPARATORS:
                raise FileError(
                    f"has more than {MAX_LINE:,} characters or {_MAX_SEPARATORS:,} separators in "
                    f"the row on line {line + 1}: is a quote left open?"
                )
            yield text

    reader = csv.reader(lines(), delimiter=header.separator, skipinitialspace=True, strict=True)
    csv.field_size_limit(MAX_LINE)
    try:
        for cells in reader:
            line, size, separators = header.line + reader.line_num, 0, 0
            yield line, cells
    except csv.Error as error:
        raise FileError(f"has a stray or unclosed quote on line {line + 1} ({error})") from None


def _plain_number(cell: str, decimal_comma: bool) -> str:
    """A number without its grouping and with a point. A comma that may be either stays.

    >>> [_plain_number(n, False) for n in ("1,200.5", "1.200,5", "1 200", "0,25", "1,200")]
    ['1200.5', '1200.5', '1200', '0.25', '1,200']
    """
    text = re.sub(r"[\s']", "", normalize("NFKC", cell)).replace("\N{MINUS SIGN}", "-")
    if "," in text and text.rfind(".") > text.rfind(","):
        return text.replace(",", "")
    if "," in text and (decimal_comma or not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text)):
        return text.replace(".", "").replace(",", ".")
    return text


def _cells(line: str, separator: str) -> list[str]:
    """The cells of one of the head's lines. One that can't be a header has a single empty cell."""
    if line.count(separator) >= _MAX_COLUMNS:
        return [""]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        cells = []
    return [cell.strip() for cell in cells] or [""]
