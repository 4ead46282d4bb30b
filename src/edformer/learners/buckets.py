"""Tables of fixed-size entries, spread over a record's fields so that a lookup reads a small part.

An entry begins with its 64-bit key. A field for each entry would cost Redis some 60 bytes more apiece.
"""

from collections.abc import Iterable

from edformer.learners.record import Record

BUCKETS = 127  # prime, so ids that rise in even steps still spread


class Buckets:
    def __init__(self, letter: str, entry_size: int) -> None:
        self.all_fields = [f"{letter}{number}" for number in range(BUCKETS)]
        self._size = entry_size

    def field(self, key: int) -> str:
        return self.all_fields[key % BUCKETS]

    def get(self, record: Record, key: int) -> bytes | None:
        bucket = record.get(self.field(key))
        at = find_entry(bucket, key, self._size)
        return bucket[at : at + self._size] if at >= 0 else None

    def put(self, record: Record, entries: bytes) -> None:
        for start in range(0, len(entries), self._size):
            entry = entries[start : start + self._size]
            key = int.from_bytes(entry[:8], "little")
            bucket = record.get(self.field(key))
            at = find_entry(bucket, key, self._size)
            record.put(
                self.field(key), bucket + entry if at < 0 else bucket[:at] + entry + bucket[at + self._size :]
            )

    def fields(self, keys: Iterable[int]) -> set[str]:
        return set(map(self.field, keys))

    def clear(self, record: Record) -> None:
        for field in self.all_fields:
            record.put(field, b"")


def find_entry(entries: bytes | bytearray, key: int, size: int) -> int:
    """The offset of the entry with this key, or -1. The search starts from the newest."""
    wanted = key.to_bytes(8, "little")
    at = entries.rfind(wanted)
    while at > 0 and at % size:
        at = entries.rfind(wanted, 0, at - at % size + len(wanted))
    return at
