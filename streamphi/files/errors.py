"""The error for a file that can't be used, and the faults of libraries that come down to it."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

NEEDS_EXTRA = "which needs an extra: pip install 'streamphi[files]'"
DAMAGE = OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile


class FileError(Exception):
    """The file can't be used. The message names the cause, and reads on from the file's name.

    `file` is that name, where it is one of several.
    """

    file: str | None = None


@contextmanager
def reading_bytes() -> Iterator[None]:
    """Turns a fault of the disk or of a compressed file into a `FileError`."""
    try:
        yield
    except DAMAGE as error:
        raise FileError(f"is damaged or cut short: {error}") from None


@contextmanager
def blaming(file: str | None) -> Iterator[None]:
    """Names the file in a `FileError` that names none yet."""
    try:
        yield
    except FileError as error:
        error.file = error.file or file
        raise
