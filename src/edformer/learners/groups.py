"""A group's rows in order, kept for a while so that any worker can apply its outcomes by position."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import orjson

from edformer.errors import Conflict, NewerFormat
from edformer.learners.record import Record

FORMAT_VERSION = 1
FIELDS = (_PLACES,) = ("p",)


class GroupRef(NamedTuple):
    code: int  # never 0
    lifetime: float  # seconds


Place = tuple[str, int, int, int]
"""A row of a group: the learner's id, the row's and the content's code, and the kind."""


def group_code(stream: str, number: int) -> int:
    digest = blake2b(f"{number} {stream}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 2 | 1 << 62


def group_key(code: int) -> str:
    return f"g:{code:x}"


def read_places(record: Record) -> list[Place | None] | None:
    """None for an unknown group, and in the places of erased learners."""
    if not (stored := record.get(_PLACES)):
        return None
    version, places = orjson.loads(stored)
    if version > FORMAT_VERSION:
        raise NewerFormat("the stored group", version, FORMAT_VERSION)
    return [place and tuple(place) for place in places]


def claim(record: Record, places: Sequence[Place], lifetime: float) -> None:
    """Remember a new group, or check that a known one has these rows."""
    known = read_places(record)
    if known is None:
        record.lifetime = lifetime
    elif len(known) != len(places) or any(
        old not in (None, new) for old, new in zip(known, places, strict=True)
    ):
        raise Conflict("this stream already has a group of this number, with other rows", "group_num")
    _write(record, places)


def blank(record: Record, learner: str) -> None:
    if known := read_places(record):
        _write(record, [None if place is None or place[0] == learner else place for place in known])


def _write(record: Record, places: Sequence[Place | None]) -> None:
    record.put(_PLACES, orjson.dumps([FORMAT_VERSION, places]))
