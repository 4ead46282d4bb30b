"""Brings a SQLite file of format 1 up to date. It lacks only the index of changes."""

import sqlite3
from collections.abc import Sequence


def upgrade(connection: sqlite3.Connection, index_of_changes: Sequence[str]) -> None:
    """Runs the statements in one transaction. A read-only file is left, and can still be read."""
    try:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if connection.execute("PRAGMA user_version").fetchone() == (1,):  # or another process was first
                for statement in index_of_changes:
                    connection.execute(statement)
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_READONLY"):
            raise
