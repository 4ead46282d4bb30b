"""The SQLite file: its schema, how a connection is set up, and how a new file is made."""

import sqlite3
import time
from pathlib import Path

from edformer.errors import EdFormerError, NewerFormat

FORMAT = 1
_APPLICATION = int.from_bytes(b"EdFm")

# Keys are blobs, since SQLite's text cannot hold every Python string. `expires` is in Unix seconds.
_SCHEMA = (
    "CREATE TABLE records (key BLOB PRIMARY KEY, version BLOB NOT NULL, expires REAL) WITHOUT ROWID",
    "CREATE INDEX expiring ON records (expires) WHERE expires IS NOT NULL",
    "CREATE TABLE fields (key BLOB NOT NULL, name TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (key, name))",
    "CREATE TRIGGER erase AFTER DELETE ON records BEGIN DELETE FROM fields WHERE key = old.key; END",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


def connect(path: Path, timeout: float, sync_commits: bool, create: bool) -> sqlite3.Connection:
    """Opens an EdFormer database. With `create`, it makes one where the file is absent or empty."""
    uri = f"{path.as_uri()}?mode={'rwc' if create else 'rw'}"
    connection = sqlite3.connect(uri, timeout, isolation_level=None, check_same_thread=False, uri=True)
    try:
        if _is_empty(connection, path):
            if not create:
                raise EdFormerError(f"cannot open the store {path}: the file is empty")
            _create(connection, path)
        _use_wal(connection, timeout)
        connection.executescript(f"""
            PRAGMA synchronous = {"FULL" if sync_commits else "NORMAL"};
            PRAGMA secure_delete = ON;
            PRAGMA temp_store = MEMORY;
            PRAGMA journal_size_limit = {32 << 20};
        """)
    except BaseException:
        connection.close()
        raise
    return connection


def _is_empty(connection: sqlite3.Connection, path: Path) -> bool:
    try:
        application, version, objects = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise EdFormerError(f"{path} is not an EdFormer store: it is no SQLite database") from None
        raise
    if not (application or version or objects):
        return True
    if application != _APPLICATION:
        raise EdFormerError(f"{path} is not an EdFormer store: it is another program's SQLite database")
    if version > FORMAT:
        raise NewerFormat(str(path), version, FORMAT)
    return False


def _create(connection: sqlite3.Connection, path: Path) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if _is_empty(connection, path):  # another process may have been first
            for statement in _SCHEMA:
                connection.execute(statement)


def _use_wal(connection: sqlite3.Connection, timeout: float) -> None:
    """When two processes change the journal mode at once, SQLite fails one of them without waiting."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
