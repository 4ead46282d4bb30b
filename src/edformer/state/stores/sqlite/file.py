"""The SQLite file: its schema, how a connection is set up, and how a new file is made."""

import sqlite3
from pathlib import Path

from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from edformer.errors import EdFormerError, NewerFormat
from edformer.migrations.sqlite_files import upgrade

FORMAT = 2
LOG_BYTES = 4 << 20  # a longer write-ahead log is due for a checkpoint, and is cut back to this after it
_OLDEST_SQLITE = 3, 32  # the first with iif()
_APPLICATION = int.from_bytes(b"EdFm")

# Keys are blobs, since SQLite's text cannot hold every Python string. `expires` is in Unix seconds.
_SCHEMA = (
    "CREATE TABLE records (key BLOB PRIMARY KEY, version BLOB NOT NULL, expires REAL) WITHOUT ROWID",
    "CREATE INDEX expiring ON records (expires) WHERE expires IS NOT NULL",
    "CREATE TABLE fields (key BLOB NOT NULL, name TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (key, name))",
    "CREATE TRIGGER erase AFTER DELETE ON records BEGIN DELETE FROM fields WHERE key = old.key; END",
    f"PRAGMA application_id = {_APPLICATION}",
)
_INDEX_OF_CHANGES = (
    "CREATE TABLE changes (name BLOB PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE INDEX changes_by_time ON changes (time)",
    "CREATE TRIGGER unnote AFTER DELETE ON records BEGIN DELETE FROM changes WHERE name = old.key; END",
    f"PRAGMA user_version = {FORMAT}",
)


def check_openable(path: Path, create: bool) -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        cause = (
            f"it needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this Python has "
            f"{'.'.join(map(str, sqlite3.sqlite_version_info))}. Use a newer build of Python, or Redis"
        )
    elif not path.parent.is_dir():
        cause = f"there is no folder {path.parent}"
    elif path.is_dir():
        cause = "it is a folder"
    elif not (create or path.exists()):
        cause = "there is no such file"
    else:
        return
    raise EdFormerError(f"cannot open the store {path}: {cause}")


def connect(path: Path, timeout: float, create: bool) -> sqlite3.Connection:
    """Opens an EdFormer database. With `create`, it makes one where the file is empty."""
    uri = f"{path.as_uri()}?mode=rw"
    connection = sqlite3.connect(uri, timeout, isolation_level=None, check_same_thread=False, uri=True)
    try:
        if not (version := _version(connection, path)):
            if not create:
                raise EdFormerError(f"cannot open the store {path}: the file is empty")
            _create(connection, path)
        _use_wal(connection, timeout)
        if 0 < version < FORMAT:
            upgrade(connection, _INDEX_OF_CHANGES)
        connection.executescript(f"""
            PRAGMA secure_delete = ON;
            PRAGMA temp_store = MEMORY;
            PRAGMA wal_autocheckpoint = 0;
            PRAGMA journal_size_limit = {LOG_BYTES};
            PRAGMA user_version;  -- a read, which opens the log
        """)
    except BaseException:
        connection.close()
        raise
    return connection


def _version(connection: sqlite3.Connection, path: Path) -> int:
    """The version of the file's format, or 0 if it is empty."""
    try:
        application, version, objects = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise EdFormerError(f"{path} is not an EdFormer store: it is no SQLite database") from None
        raise
    if not (application or version or objects):
        return 0
    if application != _APPLICATION:
        raise EdFormerError(f"{path} is not an EdFormer store: it is another program's SQLite database")
    if version > FORMAT:
        raise NewerFormat(str(path), version, FORMAT)
    return int(version)


def _create(connection: sqlite3.Connection, path: Path) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if not _version(connection, path):  # another process may have been first
            for statement in *_SCHEMA, *_INDEX_OF_CHANGES:
                connection.execute(statement)


def _use_wal(connection: sqlite3.Connection, timeout: float) -> None:
    """Turns WAL on, with retries: if two processes do so at once, SQLite fails one without waiting."""
    busy = retry_if_exception(lambda error: getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"))
    retrying = Retrying(retry=busy, stop=stop_after_delay(timeout), wait=wait_fixed(0.005), reraise=True)
    retrying(lambda: connection.execute("PRAGMA journal_mode = WAL").fetchall())
