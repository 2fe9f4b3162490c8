"""The SQLite file's schema and version, and the locks on a state directory."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

FILE = "journal.sqlite"
VERSION = 3
BEHIND = 0.0
"""As a summary's `due`: the journal has rows that the summary doesn't show."""
RECONFIGURED = 1.0
"""As a summary's `due`: the stream is to be woken, since its settings or the clock have changed."""

# What each version adds to the one before. A new database goes through them all.
_STEPS = (
    """
    CREATE TABLE streams (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, latest INTEGER, previous INTEGER
    );
    CREATE TABLE journal (
        stream INTEGER, position INTEGER, checksum INTEGER NOT NULL, records BLOB NOT NULL,
        PRIMARY KEY (stream, position)
    );
    CREATE TABLE receipts (count INTEGER PRIMARY KEY, packets BLOB NOT NULL);
    CREATE TABLE remembered (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    """,
    """
    CREATE TABLE snapshots (
        stream INTEGER, position INTEGER, body BLOB NOT NULL, PRIMARY KEY (stream, position)
    );
    CREATE TABLE summaries (
        stream INTEGER NOT NULL UNIQUE, name TEXT NOT NULL, folded TEXT NOT NULL,
        calm INTEGER NOT NULL, due REAL, last_event REAL, settings TEXT NOT NULL, summary BLOB
    );
    CREATE INDEX listed ON summaries (calm, name, folded);
    CREATE INDEX timers ON summaries (due) WHERE due IS NOT NULL;
    CREATE TABLE settings (fingerprint TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE removals (name TEXT PRIMARY KEY, stream INTEGER, idle_since REAL);
    INSERT OR IGNORE INTO removals (name) SELECT item.value
        FROM notes, json_each(CAST(notes.value AS TEXT)) AS item WHERE notes.name = 'removed';
    """,
    """
    CREATE TABLE alerts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, stream INTEGER NOT NULL, kind TEXT NOT NULL, key TEXT,
        time REAL NOT NULL, alert_id TEXT NOT NULL, filed REAL NOT NULL, standing INTEGER NOT NULL,
        muted INTEGER NOT NULL, cleared REAL, came_true INTEGER, acknowledged REAL, note TEXT,
        body TEXT NOT NULL
    );
    CREATE INDEX alerts_by_kind ON alerts (kind, time);
    CREATE INDEX alerts_by_stream ON alerts (stream, kind, time);
    CREATE INDEX alerts_by_key ON alerts (key, time, id, stream, kind) WHERE key IS NOT NULL;
    CREATE INDEX alerts_by_id ON alerts (stream, alert_id);
    CREATE INDEX alerts_standing ON alerts (stream, muted, standing) WHERE standing;
    CREATE TABLE labels (
        stream INTEGER, signature TEXT, normal INTEGER NOT NULL, PRIMARY KEY (stream, signature)
    );
    CREATE TABLE filed (stream INTEGER PRIMARY KEY, number INTEGER NOT NULL);
    CREATE TABLE history (bytes INTEGER NOT NULL);
    INSERT INTO history VALUES (0);
    """,
)
_ROWS_PER_STATEMENT = 100  # Old builds of SQLite allow 999 values.
_LOG_BYTES = 16 << 20  # What SQLite's log shrinks back to, after a long read has let it grow.
_READER_WAITS_SECONDS = 60  # The daemon holds the readers' lock only while it deletes files.


class StoreError(Exception):
    """One line that says what is wrong with a state directory, and what to do."""


class DiskError(StoreError):
    """The disk or the system failed, which may pass by itself."""


class Damaged(StoreError):
    """A stream can be loaded only with a loss."""


def connect(path: Path, *, upgrade: bool, at_rest: bool = False) -> sqlite3.Connection:
    """Any thread may use the connection, one at a time.

    Without `upgrade` an older database stays as it is, and gets its new tables in memory.
    `at_rest` is for a database that nobody writes: no file is changed or made.
    """
    where = _at_rest(path) if at_rest else path
    db = sqlite3.connect(where, isolation_level=None, check_same_thread=False, uri=at_rest)
    try:
        if at_rest:  # This keeps the log's index in memory, in place of the -shm file.
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
        if (found := version(db)) > VERSION:
            raise StoreError(f"{path} was written by a newer streamphi: upgrade this one")
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            f"PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = {_LOG_BYTES};"
            "PRAGMA temp_store = MEMORY;"
        )
        steps = "".join(_STEPS[found:])
        if steps and upgrade:
            db.executescript(f"BEGIN IMMEDIATE; {steps} PRAGMA user_version = {VERSION}; COMMIT;")
        elif steps:
            db.executescript(steps.replace("CREATE TABLE", "CREATE TEMP TABLE"))
    except BaseException:
        db.close()
        raise
    return db


def _at_rest(path: Path) -> str:
    """A killed daemon's last commits are in the log, which `immutable` would pass over."""
    log = path.with_name(f"{path.name}-wal")
    how = "vfs=unix-none" if log.exists() and log.stat().st_size else "immutable=1"
    return f"{path.absolute().as_uri()}?mode=ro&{how}"


def version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn the disk's and SQLite's errors into a `StoreError`."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        if type(error) is sqlite3.DatabaseError:
            raise StoreError(f"cannot use {folder}: {cause}: restore a backup") from error
        raise DiskError(f"cannot use {folder}: {cause}") from error


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def put(db: sqlite3.Connection, table: str, rows: Sequence[Sequence[object]]) -> None:
    """Insert or replace, many rows a statement: each statement queues for the GIL again."""
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        some = rows[start : start + _ROWS_PER_STATEMENT]
        marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        db.execute(f"REPLACE INTO {table} VALUES {marks}", [v for row in some for v in row])


def for_each(db: sqlite3.Connection, statement: str, values: Sequence[object]) -> None:
    """Run a statement that holds `IN (?)` for all these values."""
    for start in range(0, len(values), _ROWS_PER_STATEMENT):
        some = values[start : start + _ROWS_PER_STATEMENT]
        db.execute(statement.replace("?", ",".join("?" * len(some))), some)


def lock(path: Path, *, shared: bool = False) -> sqlite3.Connection | None:
    """A lock that lasts until it is closed or the process dies, or None if another has it.

    It is an empty database: SQLite's locks work on every platform and need no room on the disk.
    """
    holder = sqlite3.connect(
        path,
        timeout=_READER_WAITS_SECONDS if shared else 0,
        isolation_level=None,
        check_same_thread=False,
    )
    return _locked(holder, "BEGIN" if shared else "BEGIN EXCLUSIVE")


def _locked(holder: sqlite3.Connection, begin: str) -> sqlite3.Connection | None:
    try:
        holder.execute("PRAGMA journal_mode = MEMORY")
        holder.execute(begin)
        holder.execute("SELECT 1 FROM sqlite_master").fetchall()
    except sqlite3.OperationalError as error:
        holder.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return None
    return holder


def keep_out(path: Path) -> sqlite3.Connection | None:
    """Like a shared `lock`, but it neither waits nor writes. A backup has no such file."""
    where = f"{path.absolute().as_uri()}?mode=ro" if path.exists() else ":memory:"
    holder = sqlite3.connect(
        where, timeout=0, isolation_level=None, check_same_thread=False, uri=True
    )
    return _locked(holder, "BEGIN")
