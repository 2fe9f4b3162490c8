"""Temporary databases, for what must be held until a file's end. They spill to disk."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from streamphi.files.source import FileError


@contextmanager
def database(purpose: str) -> Iterator[sqlite3.Connection]:
    """An empty database. `purpose`, such as "sorted", words the error if the disk is full."""
    try:
        with closing(sqlite3.connect("")) as spool:
            yield spool
    except sqlite3.Error as error:
        raise FileError(f"could not be {purpose} in the temporary folder: {error}") from None
