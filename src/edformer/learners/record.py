"""One record of a store, as far as it has been read, with the changes not yet written."""

import os
import random
from collections.abc import Collection, Iterable

from edformer.stores.store import ABSENT, Found, Write

_VERSIONS = random.Random()  # os.urandom would give up the interpreter lock for every record
os.register_at_fork(after_in_child=_VERSIONS.seed)


class Missing(Exception):
    """Work on a record cannot go on until these fields are read. The work is then begun again."""

    def __init__(self, fields: Iterable[str]) -> None:
        self.fields = list(fields)


class Record:
    __slots__ = ("_changes", "_stored", "key", "lifetime", "version")

    def __init__(self, key: str) -> None:
        self.key = key
        self.version: bytes | None = None  # until the first read
        self.lifetime: float | None = None
        self._stored: dict[str, bytes | None] = {}
        self._changes: dict[str, bytes | None] | None = {}  # None: erase it all

    def absorb(self, fields: Iterable[str], found: Found) -> None:
        """Take in a read, and drop the changes: work begins again after each."""
        version, values = found
        read = dict(zip(fields, values, strict=True))
        self._stored = self._stored | read if version == self.version else read  # never mix two versions
        self.version, self._changes = version, {}

    def unread(self, fields: Iterable[str]) -> list[str]:
        if self.version == ABSENT:
            return []
        return [field for field in fields if field not in self._stored]

    def need(self, fields: Collection[str]) -> None:
        """Ask for several fields in one round trip, where `get` would take one for each."""
        if unread := [field for field in self.unread(fields) if field not in (self._changes or ())]:
            raise Missing(unread)

    def get(self, field: str) -> bytes:
        """Empty where there is no such field."""
        if self._changes and field in self._changes:
            return self._changes[field] or b""
        if field in self._stored or self.version == ABSENT:
            return self._stored.get(field) or b""
        raise Missing([field])

    def get_all(self, fields: Iterable[str]) -> list[bytes]:
        if not self._changes:
            try:
                return [self._stored[field] or b"" for field in fields]
            except KeyError:
                pass
        return list(map(self.get, fields))

    def put(self, field: str, value: bytes) -> None:
        """An empty value removes the field."""
        if self._changes is not None:
            self._changes[field] = value or None

    def erase(self) -> None:
        self._changes = None

    def rewind(self, keep: str) -> None:
        """Drop the changes, except any to the field `keep`."""
        self._changes = {keep: self._changes[keep]} if self._changes and keep in self._changes else {}

    def write(self) -> Write | None:
        """What must be written, if anything."""
        expected = self.version or ABSENT
        if self._changes is None:
            return Write(self.key, expected, ABSENT, {})
        unknown = None if expected == ABSENT else b""  # a field that was not read may hold anything
        changes = {name: new for name, new in self._changes.items() if new != self._stored.get(name, unknown)}
        version = _VERSIONS.getrandbits(96).to_bytes(12)
        return Write(self.key, expected, version, changes, self.lifetime) if changes else None
