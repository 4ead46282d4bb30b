"""Records in a SQLite file, which the processes of one machine can share."""

import io
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any

import orjson

from edformer.state.stores.sqlite.connections import Connections
from edformer.state.stores.sqlite.file import LOG_BYTES
from edformer.state.stores.store import ABSENT, Found, Read, Record, Write

RESERVE = 16 << 20
"""Bytes of the disk that the file may not grow into: even an erasure needs room in the write-ahead log."""

_ROWS = 128  # the most rows in one statement
_PAGE = 2000  # keys

# Python gives up the GIL for each row of a result, and beside a busy thread waits long to get it back. So the
# result is one row: the places of the values that exist, their sizes, and their bytes end to end.
_READ = """
    SELECT json_group_array(place), json_group_array(length(CAST(value AS BLOB))),
        CAST(group_concat(value, '') AS BLOB)
    FROM (
        SELECT column1 + asked.key AS place, iif(asked.key, fields.value, version) AS value
        FROM (VALUES {}) CROSS JOIN records ON records.key = column2 CROSS JOIN json_each(column3) AS asked
        LEFT JOIN fields ON fields.key = column2 AND name = asked.value
        WHERE (expires IS NULL OR expires > ?) AND (asked.key = 0 OR name IS NOT NULL)
    )
"""
_READ_WHOLE = """
    SELECT version, json_group_array(name), json_group_array(length(CAST(value AS BLOB))),
        CAST(group_concat(value, '') AS BLOB)
    FROM records LEFT JOIN fields USING (key) WHERE key = ? AND (expires IS NULL OR expires > ?)
"""
_VERSIONS = "SELECT key, version, expires FROM (VALUES {}) CROSS JOIN records ON key = column1"
_ERASE = "DELETE FROM records WHERE key IN (VALUES {})"
_STAMP = """
    INSERT INTO records VALUES {}
    ON CONFLICT (key) DO UPDATE SET version = excluded.version, expires = coalesce(excluded.expires, expires)
"""
_SET = "INSERT INTO fields VALUES {} ON CONFLICT (key, name) DO UPDATE SET value = excluded.value"
_REMOVE = """
    DELETE FROM fields WHERE rowid IN
    (SELECT fields.rowid FROM (VALUES {}) CROSS JOIN fields ON key = column1 AND name = column2)
"""
_NOTE = "INSERT INTO changes VALUES {} ON CONFLICT (name) DO UPDATE SET time = max(time, excluded.time)"
_SWEEP = "DELETE FROM records WHERE key IN (SELECT key FROM records WHERE expires <= ? LIMIT ?)"
_KEYS = """
    SELECT key FROM records WHERE key >= ? AND key < ? AND (expires IS NULL OR expires > ?)
    ORDER BY key LIMIT ?
"""


class SQLiteStore:
    is_atomic = True

    def __init__(self, path: Path, timeout: float, sync_commits: bool, create: bool) -> None:
        self._path, self._timeout, self._sync_commits = path, timeout, sync_commits
        self._connections = Connections(path, timeout, create)
        self._writing = threading.Lock()  # threads queue here, where SQLite would have them sleep and poll
        self.read([Read("", ())])

    def read(self, reads: Sequence[Read]) -> list[Found]:
        with self._connections.borrow() as connection:
            return _read(connection, reads, time.time())

    def read_whole(self, keys: Sequence[str]) -> list[Record]:
        with self._connections.borrow() as connection:
            return [_read_whole(connection, key, time.time()) for key in keys]

    def write(self, writes: Sequence[Write], together: bool = False) -> list[bool]:
        if not writes:
            return []
        with self._transaction() as connection:
            now = time.time()
            changes = _Changes(connection, [_encode(write.key) for write in writes], now)
            results = [changes.add(write) for write in writes]
            if together and not all(results):
                return [False] * len(writes)
            connection.execute(_SWEEP, (now, 2 * len(writes) + 16))  # removes more than a write can add
            is_limited = (
                any(write.version for write in writes) and shutil.disk_usage(self._path).free < RESERVE
            )
            most_pages = _pages(connection) if is_limited else None
            changes.save()
            if most_pages is not None and _pages(connection) > most_pages:
                cause = f"it is full (under {RESERVE >> 20} MiB of its disk is free)"
                raise self._connections.unavailable(cause)
            return results

    def purge(self, traces: Sequence[bytes]) -> None:
        """SQLite zeroes deleted rows, but the log still has their earlier pages, so it is emptied too."""
        with self._transaction() as connection:
            connection.execute(_SWEEP, (time.time(), -1))
        self._empty_log()
        try:
            if self._connections.file.has_left_over(traces):
                with self._turn() as connection:
                    # VACUUM's copy of the database may not fit in memory, so it goes to a temporary file,
                    # which has no name.
                    connection.executescript("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY")
        finally:
            self._empty_log()

    def keys(self, prefix: str) -> Iterator[str]:
        """Page by page, since an open cursor would keep the write-ahead log from being reused."""
        after = None
        while True:
            page = self.ordered_keys(prefix, after, _PAGE)
            yield from page
            if len(page) < _PAGE:
                return
            after = page[-1]

    def ordered_keys(self, prefix: str, after: str | None, limit: int) -> list[str]:
        start = _encode(prefix)
        end = start + b"\xff"  # a byte that UTF-8 never uses
        if after is not None:
            start = max(start, _encode(after) + b"\0")
        with self._connections.borrow() as connection:
            page = connection.execute(_KEYS, (start, end, time.time(), limit)).fetchall()
        return [key.decode("utf-8", "surrogatepass") for (key,) in page]

    def changed_since(self, time: int) -> list[tuple[str, int]]:
        with self._connections.borrow() as connection:
            rows = connection.execute("SELECT name, time FROM changes WHERE time >= ?", (time,)).fetchall()
        return [(name.decode("utf-8", "surrogatepass"), moment) for name, moment in rows]

    def rebuild_index(self) -> None:
        """SQLite keeps its keys in order itself."""

    def ping(self) -> None:
        self.read([Read("", ())])
        with self._transaction() as connection:
            connection.execute("DELETE FROM records WHERE false")  # BEGIN alone passes on a read-only file

    def close(self) -> None:
        self._connections.close()

    @contextmanager
    def _turn(self) -> Iterator[sqlite3.Connection]:
        if not self._writing.acquire(timeout=self._timeout):
            raise self._connections.unavailable("database is locked")
        try:
            with self._connections.borrow() as connection:
                yield connection
        finally:
            self._writing.release()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._turn() as connection:
            if self._connections.log.stat().st_size > LOG_BYTES:
                self._checkpoint(connection)
            connection.execute(f"PRAGMA synchronous = {'FULL' if self._sync_commits else 'NORMAL'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def _checkpoint(self, connection: sqlite3.Connection) -> None:
        """Copies the log into the file, while `connection` holds the write lock.

        SQLite's automatic checkpoints do not hold that lock. Before 3.51.3, a commit by another process at
        their start can then corrupt the file: https://sqlite.org/wal.html#walresetbug
        """
        self._connections.check()  # or a file that was overwritten would get its header back
        with connection, self._connections.borrow() as other:
            connection.execute("BEGIN IMMEDIATE")
            with suppress(sqlite3.OperationalError):  # on a full disk, the log may still have room
                other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _empty_log(self) -> None:
        """A TRUNCATE checkpoint takes the write lock and waits for readers, but not for other checkpoints."""
        deadline = time.monotonic() + self._timeout
        with self._turn() as connection:
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                if time.monotonic() > deadline:
                    raise self._connections.unavailable("another program keeps its log from being emptied")
                time.sleep(0.005)


class _Changes:
    """The net effect of the writes of one transaction, so that a few statements can save them all."""

    def __init__(self, connection: sqlite3.Connection, keys: Sequence[bytes], now: float) -> None:
        self._connection = connection
        self._now = now
        self._versions: dict[bytes, bytes] = {}
        self._erased: set[bytes] = set()
        self._written: dict[bytes, Write] = {}
        self._noted: list[tuple[bytes, int]] = []
        for key, version, expires in _execute(connection, _VERSIONS, [(key,) for key in keys]):
            if expires is None or expires > now:
                self._versions[key] = version
            else:
                self._erased.add(key)

    def add(self, write: Write) -> bool:
        key = _encode(write.key)
        current = self._versions.get(key, ABSENT)
        if current == write.version:
            return True
        if current != write.expected:
            return False
        self._versions[key] = write.version
        if write.noted:
            self._noted.append((_encode(write.noted[0]), write.noted[1]))
        earlier = self._written.pop(key, None)
        if write.version == ABSENT:
            self._erased.add(key)
        elif earlier is None:
            self._written[key] = write
        else:
            lifetime = earlier.lifetime if write.lifetime is None else write.lifetime
            self._written[key] = write._replace(fields={**earlier.fields, **write.fields}, lifetime=lifetime)
        return True

    def save(self) -> None:
        stamps = [
            (key, write.version, None if write.lifetime is None else self._now + write.lifetime)
            for key, write in self._written.items()
        ]
        fields = [(key, *field) for key, write in self._written.items() for field in write.fields.items()]
        _execute(self._connection, _ERASE, [(key,) for key in self._erased])
        _execute(self._connection, _STAMP, stamps)
        _execute(self._connection, _NOTE, self._noted)
        _execute(self._connection, _REMOVE, [field[:2] for field in fields if field[2] is None])
        _execute(self._connection, _SET, [field for field in fields if field[2] is not None])


def _read(connection: sqlite3.Connection, reads: Sequence[Read], now: float) -> list[Found]:
    bounds = list(accumulate((1 + len(read.fields) for read in reads), initial=0))
    asked = [
        (start, _encode(read.key), orjson.dumps(("_v", *read.fields)).decode())
        for start, read in zip(bounds, reads, strict=False)
    ]
    values: list[bytes | None] = [None] * bounds[-1]  # of each record: its version, then its fields
    for places, sizes, joined in _execute(connection, _READ, asked, now):
        take = io.BytesIO(joined).read
        for place, size in zip(orjson.loads(places), orjson.loads(sizes), strict=True):
            values[place] = take(size)
    return [Found(values[start] or ABSENT, values[start + 1 : end]) for start, end in pairwise(bounds)]


def _read_whole(connection: sqlite3.Connection, key: str, now: float) -> Record:
    [(version, names, sizes, joined)] = connection.execute(_READ_WHOLE, (_encode(key), now)).fetchall()
    take = io.BytesIO(joined).read
    fields = zip(orjson.loads(names), orjson.loads(sizes), strict=True)
    return Record(version or ABSENT, {name: take(size) for name, size in fields if name is not None})


def _execute(
    connection: sqlite3.Connection, template: str, rows: Sequence[tuple[Any, ...]], *more: Any
) -> list[Any]:
    """Runs a statement with `rows` in place of its {}, and `more` for the parameters after them."""
    results = []
    for start in range(0, len(rows), _ROWS):
        chunk = rows[start : start + _ROWS]
        marks = ",".join([f"({','.join('?' * len(chunk[0]))})"] * len(chunk))
        results += connection.execute(template.format(marks), [*chain.from_iterable(chunk), *more]).fetchall()
    return results


def _pages(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA page_count").fetchone()[0])


def _encode(key: str) -> bytes:
    return key.encode("utf-8", "surrogatepass")
