"""Excel workbooks. A sheet is read as the CSV that it would be saved as, a line for each row."""

import csv
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from streamphi.core.values import symbol_text
from streamphi.files.columns import folded
from streamphi.files.errors import NEEDS_EXTRA, FileError
from streamphi.files.source import HEAD_LINES, Source
from streamphi.files.unpacking import MIB, archive

_MAX_ROWS, _MAX_COLUMNS = 2**20, 2**14  # As many as Excel has.
# The parser holds all the shared texts, and one piece at a time: a row, or the list of styles.
_LARGEST_TEXTS, _MAX_TEXTS = 256 * MIB, 2 * _MAX_ROWS
_LARGEST_PIECE, _MAX_TAGS = 16 * MIB, 250_000  # A tag takes up to a KiB once it is parsed.
_PIECE_END = re.compile(rb"</(?:\w{1,9}:)?(?:row|si)>")
_UNREAD = re.compile(  # Parts that the parser leaves alone, however large.
    r"(xl/(media|drawings|embeddings|pivot\w+|externalLinks|model|threadedComments)|customXml)/"
    r"|xl/(calcChain|comments\d*)\.xml|.*\.(bin|jpe?g|png)$"
)


class _Echo:
    """Lets `csv.writer` hand back each line."""

    def write(self, line: str) -> str:
        return line


def lines(source: Source, sheet: str | None, wanted: Sequence[str]) -> Iterator[str]:
    """The rows of the sheet of that name, or else of the first that has the `wanted` columns."""
    file = source.on_disk()
    _check(archive(file))
    with _parsing():
        chosen = _chosen(source, _opened(file).worksheets, sheet, wanted)
        # A column that has nothing in the first rows has no name either.
        used = sorted({place for row in _head(chosen) for place in row})
        write = csv.writer(_Echo(), quoting=csv.QUOTE_ALL, lineterminator="\n").writerow
        rows = chosen.iter_rows(max_col=used[-1] + 1, values_only=True) if used else ()
        for number, cells in enumerate(rows, 1):
            if number > _MAX_ROWS:
                raise FileError(f"has a sheet of more than {_MAX_ROWS:,} rows")
            texts = [_text(cells[place]) for place in used]
            yield write(texts) if any(texts) else "\n"


def _opened(file: IO[bytes]) -> Any:
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise FileError(f"is a workbook, {NEEDS_EXTRA}") from None
    # It warns of the parts that it drops, which hold no cells.
    warnings.filterwarnings("ignore", module="openpyxl")
    return load_workbook(file, read_only=True, data_only=True, keep_links=False)


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except Exception as error:  # The library lets a damaged part raise whatever it meets.
        raise FileError(f"is a damaged workbook: {error!r:.200}") from None


def _check(zipped: ZipFile) -> None:
    """Refuses a document that is no workbook, or whose parts would take too much memory."""
    if not any(re.fullmatch(r"xl/workbook\w*\.xml", name) for name in zipped.namelist()):
        raise FileError("is a document, but no .xlsx workbook: save it as one, or as CSV")
    for entry in zipped.infolist():
        if _UNREAD.match(entry.filename):
            continue
        if "sharedStrings" in entry.filename and entry.file_size > _LARGEST_TEXTS:
            raise _too_large(f"{_LARGEST_TEXTS // MIB} MiB of texts")
        with _parsing(), zipped.open(entry) as part:
            _check_pieces(part)


def _check_pieces(part: IO[bytes]) -> None:
    pieces = size = tags = 0
    while chunk := part.read(MIB // 4):
        if b"<!DOCTYPE" in chunk:  # Its entities can make a small part huge.
            raise FileError("has a DOCTYPE, which workbooks don't use")
        ends = len(_PIECE_END.findall(chunk))
        pieces += ends
        size = 0 if ends else size + len(chunk)
        tags = 0 if ends else tags + chunk.count(b"<")
        if size > _LARGEST_PIECE or tags > _MAX_TAGS:
            limits = f"{_LARGEST_PIECE // MIB} MiB or {_MAX_TAGS:,} tags"
            raise _too_large(f"{limits} in one row, text or list of styles")
        if pieces > _MAX_TEXTS:
            raise _too_large(f"{_MAX_TEXTS:,} rows or texts")


def _too_large(what: str) -> FileError:
    return FileError(f"unpacks to more than {what}: save the sheet as CSV")


def _chosen(source: Source, sheets: list[Any], name: str | None, wanted: Sequence[str]) -> Any:
    if name is not None:
        for sheet in sheets:
            if folded(sheet.title) == folded(name):
                return sheet
        raise FileError(f"has no sheet {name!r}; it has {_titles(sheets)}")
    heads = {sheet: _head(sheet) for sheet in sheets if sheet.sheet_state == "visible"}
    filled = [sheet for sheet, head in heads.items() if any(head)]
    if not filled:
        raise FileError("is empty")
    names = {*map(folded, wanted)}
    fitting = [s for s in filled if any(names <= {*map(folded, row.values())} for row in heads[s])]
    chosen = (fitting or filled)[0]
    if others := [sheet for sheet in filled if sheet is not chosen]:
        # A second sheet with the same columns may hold the rest of the events.
        (source.warnings if len(fitting) > 1 else source.notes).append(
            f"read the sheet {chosen.title!r}, and not {_titles(others)}: --sheet names another"
        )
    return chosen


def _titles(sheets: list[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets[:20])


def _head(sheet: Any) -> list[dict[int, str]]:
    """The first rows, each with the texts of its filled cells by their place."""
    sheet.reset_dimensions()  # Some programs state a size that is too small.
    rows = (row[:_MAX_COLUMNS] for row in islice(sheet.iter_rows(values_only=True), HEAD_LINES))
    return [{n: text for n, cell in enumerate(row) if (text := _text(cell))} for row in rows]


def _text(cell: Any) -> str:
    """A cell's value on one line. A date is spelt so that a column of clock times can follow it.

    >>> import datetime
    >>> _text(datetime.datetime(2024, 3, 11)), _text(7.0), _text("Order\\ndate")
    ('2024-03-11', '7', 'Order date')
    """
    if type(cell) is str:
        return cell.replace("_x000D_", "").replace("\r", "").replace("\n", " ")
    if isinstance(cell, date | time):
        return cell.isoformat().removesuffix("T00:00:00")
    return "" if cell is None else symbol_text(cell)
