"""Parquet files. Single values are read as the text that a CSV would hold, and groups as JSON's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from streamphi.files.columns import Table
from streamphi.files.errors import NEEDS_EXTRA, FileError
from streamphi.files.source import Row, Source
from streamphi.files.unpacking import MIB, START_BYTES, check_unpacked, size_of

MAGIC = b"PAR1"
_BATCH_CELLS, _BATCH_ROWS = 2**16, 2048  # The most that are made Python's values at once.
_BATCH_BYTES = 256 * MIB  # The most that a column of a batch can unpack to.
_VALUE_BYTES = 32  # What an item of a list takes once it is read.


def table(source: Source, symbol: str) -> Table:
    """The file's rows, numbered from 1. `symbol` is the symbol's column, if there are several."""
    file = source.on_disk()
    with _parsing():
        reader = _opened(file)
        names = reader.schema_arrow.names
        batch_rows = _batch_rows(reader.metadata, size_of(file))

    def rows() -> Iterator[Row]:
        with _parsing():
            batches = reader.iter_batches(batch_rows, use_threads=False)
            cells = (row for b in batches for row in zip(*map(_values, b.columns), strict=True))
            for number, row in enumerate(cells, 1):
                yield number, dict(zip(names, row, strict=True))

    has_groups = any(field.type.num_fields for field in reader.schema_arrow)
    symbol = names[0] if len(names) == 1 else symbol
    return Table(names, rows(), symbol, sampled=has_groups, decimal_mark=".")


def _opened(file: IO[bytes]) -> Any:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise FileError(f"is Parquet, {NEEDS_EXTRA}") from None
    return ParquetFile(file, buffer_size=START_BYTES, pre_buffer=False)


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, NotImplementedError, OverflowError) as error:
        raise FileError(f"is damaged, or Parquet that can't be read: {error!s:.200}") from None


def _batch_rows(metadata: Any, size: int) -> int:
    """How many rows to read at once. Refuses a file that unpacks to too much."""
    unpacked, largest = 0, 1
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            listed = max(chunk.num_values - group.num_rows, 0)
            unpacked += chunk.total_uncompressed_size + _VALUE_BYTES * listed
            if chunk.physical_type == "BYTE_ARRAY":
                # One text may fill the chunk, and be the value of every row.
                largest = max(largest, chunk.total_uncompressed_size)
    check_unpacked(size, unpacked)
    by_cells = _BATCH_CELLS // max(int(metadata.num_columns), 1)
    return max(min(_BATCH_ROWS, by_cells, _BATCH_BYTES // largest), 1)


def _values(column: Any) -> list[Any]:
    from pyarrow import ArrowException, string, types

    if not types.is_nested(column.type):
        try:
            column = column.cast(string())
        except ArrowException:  # Bytes, such as an id's.
            return [each.hex() if type(each) is bytes else each for each in column.to_pylist()]
    values: list[Any] = column.to_pylist()
    return values
