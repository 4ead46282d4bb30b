"""Fields that end in a checksum, so that damage is noticed before they are read."""

from collections.abc import Mapping
from functools import lru_cache

from xxhash import xxh3_64_digest

from edformer.errors import Damaged

Fields = Mapping[str, bytes | None]
"""What was read of a record. None, or no entry, stands for a field that the record lacks."""

Changes = dict[str, bytes | None]
"""What to write. None removes a field."""

HEAD = "h"
"""The field that every learner's record has. It begins with the format's version."""

CHECKSUM_BYTES = 8


@lru_cache(1024)
def _seed(name: str) -> int:
    return int.from_bytes(name.encode())


def with_checksum(name: str, content: bytes) -> bytes:
    """Appends a checksum that depends on the field's name, so content in the wrong field fails it."""
    return content + xxh3_64_digest(content, _seed(name))


def intact(fields: Fields, name: str) -> bytes | None:
    """The field's content, or None if it is missing or damaged."""
    value = fields.get(name) or b""
    content = value[:-CHECKSUM_BYTES]
    return content if value[-CHECKSUM_BYTES:] == xxh3_64_digest(content, _seed(name)) else None


def damaged(cause: str) -> Damaged:
    return Damaged(f"the learner's stored history is damaged: {cause}. Restore it, or erase the learner")
