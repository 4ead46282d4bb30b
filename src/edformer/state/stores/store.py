"""The store interface: records of named binary fields, each written only if its version is unchanged.

A store knows nothing of events. Learners and groups are both records.
"""

import os
import random
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, Protocol

ABSENT = b""
"""The version of a record that does not exist."""

ORDERED = "u:"
"""Keys that start with this can be listed in order. Their records must have no lifetime."""

CHECK: Mapping[str, bytes | None] = MappingProxyType({})
"""The fields of a write that only checks a version."""

_VERSIONS = random.Random()  # os.urandom would give up the interpreter lock for every record
os.register_at_fork(after_in_child=_VERSIONS.seed)


class Read(NamedTuple):
    key: str
    fields: Sequence[str]


class Found(NamedTuple):
    """One consistent view of a record."""

    version: bytes
    values: Sequence[bytes | None]  # in the order of `Read.fields`; None where there is no such field


class Record(NamedTuple):
    """One consistent view of a record, with all its fields."""

    version: bytes
    fields: dict[str, bytes]


class Write(NamedTuple):
    key: str
    expected: bytes
    version: bytes  # random, so never reused; ABSENT erases the record with all its fields
    fields: Mapping[str, bytes | None]  # None removes a field; those not named are kept
    lifetime: float | None = None  # seconds until the whole record expires
    # A name and a time in ms for the index of changes. An erasure takes the record's own key out of that
    # index.
    noted: tuple[str, int] | None = None

    @classmethod
    def check(cls, key: str, version: bytes) -> "Write":
        """It changes nothing, but makes a record that was read as safe to answer from as a written one.

        A read may come from a server that is no longer the primary, or show a write that no replica has yet.
        """
        return cls(key, version, version, CHECK)


def new_version() -> bytes:
    return _VERSIONS.getrandbits(96).to_bytes(12)


class Store(Protocol):
    """Calls block, may come from several threads, and cost one round trip however many records they name.

    Only on a Redis Cluster does a write that changes an index take a few more. Waiting
    for replicas takes one more, and waiting for their disks another.

    Keys are any text. Field names are short ASCII words that do not start with `_`. Any failure of the
    store, a timeout too, raises `Unavailable`, and a later call reconnects.
    """

    @property
    def is_atomic(self) -> bool:
        """Whether it can write several records `together`. A Cluster cannot."""

    def read(self, reads: Sequence[Read]) -> list[Found]: ...

    def read_whole(self, keys: Sequence[str]) -> list[Record]: ...

    def write(self, writes: Sequence[Write], together: bool = False) -> list[bool]:
        """Applies each write atomically, on its own; False where the record's version was not `expected`.

        A write that finds its own `version` in place was already applied, and is True. With `together`, none
        is applied unless all can be.
        """

    def purge(self, traces: Sequence[bytes]) -> None:
        """Removes what EdFormer's files still hold of erased, changed or expired records with these bytes.

        The cost may grow with the store.
        """

    def keys(self, prefix: str) -> Iterator[str]:
        """Each live key that starts with `prefix`, once, in no order."""

    def ordered_keys(self, prefix: str, after: str | None, limit: int) -> list[str]:
        """The first `limit` keys that start with `prefix` and follow `after`, ordered by their UTF-8 bytes.

        `prefix` must start with ORDERED. The cost does not grow with the store. A key may be that of a record
        that is gone.
        """

    def changed_since(self, time: int) -> list[tuple[str, int]]:
        """The names that writes have noted with this time or a later one, each with its latest."""

    def rebuild_index(self) -> None:
        """Makes whatever `ordered_keys` reads agree with the records, however long that takes."""

    def ping(self) -> None:
        """Raises unless records can be read and written. A store that is merely full passes."""

    def close(self) -> None: ...
