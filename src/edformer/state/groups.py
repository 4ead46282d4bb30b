"""A group's rows in order, kept for a while so that any worker can apply its outcomes by position."""

import threading
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import orjson
from cachetools import LRUCache
from xxhash import xxh3_64_digest

from edformer.errors import Conflict, Damaged, EdFormerError, NewerFormat
from edformer.migrations.groups import converted_places
from edformer.state.fields import Changes, Fields
from edformer.state.stores.store import ABSENT, Read, Store, Write, new_version

FORMAT_VERSION = 2
FIELDS = (_PLACES, _CHECKSUM) = ("p", "k")
PREFIX = "g:"
_PLACE_BYTES = 256  # about what a row takes in memory

Place = tuple[str, int, int, int]
"""A row of a group: the learner's id, the row's and the content's code, and the kind."""

Places = Sequence[Place | None]
"""A group's rows in order, with None for each row of an erased learner."""


class Group(NamedTuple):
    key: str
    version: bytes = ABSENT
    content: Places | EdFormerError | None = None

    def places(self) -> Places | None:
        """None for a group that is unknown, or has expired. One that cannot be read raises here."""
        if isinstance(self.content, EdFormerError):
            raise self.content
        return self.content

    def write(self, places: Places | None, lifetime: float | None) -> Write:
        """With no lifetime, the expiry stays. Writing the same places only checks the version."""
        if places is None or places == self.content:
            return Write.check(self.key, self.version)
        return Write(self.key, self.version, new_version(), encode(places), lifetime)


class RecentGroups:
    """The groups that this worker wrote last, so that their outcomes need no read."""

    def __init__(self, budget: int) -> None:
        self._groups = LRUCache[str, tuple[Group, int]](budget, lambda kept: kept[1])
        self._lock = threading.Lock()

    def take(self, key: str) -> Group | None:
        with self._lock:
            return kept[0] if (kept := self._groups.pop(key, None)) else None

    def put(self, key: str, version: bytes, places: Places) -> None:
        if (size := (1 + len(places)) * _PLACE_BYTES) <= self._groups.maxsize:
            with self._lock:
                self._groups[key] = Group(key, version, places), size

    def clear(self) -> None:
        with self._lock:
            self._groups.clear()


def group_key(stream: str, number: int) -> str:
    digest = blake2b(f"{number} {stream}".encode(), digest_size=8).digest()
    return f"{PREFIX}{int.from_bytes(digest, 'little') >> 2 | 1 << 62:x}"


def read(store: Store, keys: Sequence[str]) -> list[Group]:
    groups = []
    for key, (version, values) in zip(keys, store.read([Read(key, FIELDS) for key in keys]), strict=True):
        try:
            places = None if version == ABSENT else decode(dict(zip(FIELDS, values, strict=True)))
            groups.append(Group(key, version, places))
        except EdFormerError as error:
            groups.append(Group(key, version, error))
    return groups


def check_repeat(known: Places, places: Places) -> None:
    """A group's number may come again only with the same rows."""
    if len(known) != len(places) or any(
        old not in (None, new) for old, new in zip(known, places, strict=True)
    ):
        raise Conflict("this stream already has a group of this number, with other rows", "group_num")


def encode(places: Places) -> Changes:
    content = orjson.dumps([FORMAT_VERSION, places])
    return {_PLACES: content, _CHECKSUM: xxh3_64_digest(content)}


def decode(fields: Fields) -> Places:
    content, stored_checksum = fields.get(_PLACES) or b"", fields.get(_CHECKSUM)
    try:
        version, places = orjson.loads(content)
        if stored_checksum == xxh3_64_digest(content):
            if version > FORMAT_VERSION:
                raise NewerFormat("the stored group", version, FORMAT_VERSION)
            return [place and tuple(place) for place in places]
        if version == 1 and stored_checksum is None:
            return converted_places(places)
    except (ValueError, TypeError, LookupError):
        pass
    raise Damaged(
        "the stored group is damaged: go on in a new stream, and give its outcomes by event", "group_num"
    )
