"""Tables of fixed-size entries, spread over a record's fields so that a lookup reads a small part.

An entry begins with its 64-bit key. A field for each entry would cost Redis some 60 bytes more apiece.
A table's owner keeps a bitmap of the buckets that exist, by which a lost one is noticed.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edformer.learners.codec.fields import Changes, Fields, intact, with_checksum
from edformer.learners.history import find_entry

BUCKETS = 127  # prime, so ids that rise in even steps still spread
BITMAP_BYTES = 16


class Buckets:
    def __init__(self, letter: str, entry_size: int) -> None:
        self._names = [f"{letter}{number}" for number in range(BUCKETS)]
        self._size = entry_size

    def fields(self, keys: Iterable[int]) -> set[str]:
        return {self._names[key % BUCKETS] for key in keys}

    def read(self, fields: Fields, bitmap: int, keys: Iterable[int]) -> dict[int, bytes] | None:
        """The buckets of these keys, by number, or None if one is damaged."""
        buckets = {}
        for number in {key % BUCKETS for key in keys}:
            if (content := intact(fields, self._names[number]) if bitmap >> number & 1 else b"") is None:
                return None
            buckets[number] = content
        return buckets

    def get(self, buckets: Mapping[int, bytes], key: int) -> bytes:
        """The entry, or nothing."""
        bucket = buckets[key % BUCKETS]
        at = find_entry(bucket, key, self._size)
        return bucket[at : at + self._size] if at >= 0 else b""

    def put(
        self, buckets: Mapping[int, bytes], bitmap: int, keys: NDArray[np.int64], entries: NDArray[Any]
    ) -> tuple[Changes, int]:
        """The fields and the bitmap with these entries added, or in place of those with their keys."""
        changed: dict[int, bytearray] = {}
        packed, size = entries.tobytes(), self._size
        for start, key in zip(range(0, len(packed), size), keys.tolist(), strict=True):
            number = key % BUCKETS
            old = buckets[number] if bitmap >> number & 1 else b""
            if number not in changed:
                changed[number] = bytearray(old)
            at = find_entry(old, key, size) if old else -1
            at = len(changed[number]) if at < 0 else at
            changed[number][at : at + size] = packed[start : start + size]
        changes: Changes = {}
        for number, content in changed.items():
            changes[self._names[number]] = with_checksum(self._names[number], bytes(content))
            bitmap |= 1 << number
        return changes, bitmap

    def clear(self, bitmap: int) -> Changes:
        return {name: None for number, name in enumerate(self._names) if bitmap >> number & 1}
