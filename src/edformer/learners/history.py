"""A learner's events as they lie in a record. They do not depend on any model.

Recent events are the tail, which every request reads. Older ones are sealed into compressed chunks, which
are read only when an old event is wanted, and their row ids go into an index.
"""

import os
import struct
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from edformer.errors import NewerFormat
from edformer.events import EVENT, Event, Events
from edformer.ids import FIRST_HASHED, code_of
from edformer.learners.buckets import Buckets, find_entry
from edformer.learners.record import Record

FORMAT_VERSION = 1

ENTRY = np.dtype([("event", f"V{EVENT.itemsize}"), ("prediction", "<f4"), ("group", "<i8")])
"""An event, what was predicted for it (or NaN) and the code of the group that brought it (or 0)."""
_ENTRY = struct.Struct("<qqqqfbbbbfq")
_ANSWER_OFFSET = struct.calcsize("<qqqqfb")  # of the outcome, which the option follows
_HEAD = struct.Struct("<H8sQI")  # format version, birth, sealed events, chunks

HEAD, _NAMES = "h", "n"
_PAGES = ("t0", "t1", "t2", "t3")  # the tail is paged, so that adding an event rewrites little
_PAGE_BYTES = 32 * ENTRY.itemsize
_SPANS = [  # the last page takes all the rest
    (page, slice(number * _PAGE_BYTES, None if page == _PAGES[-1] else (number + 1) * _PAGE_BYTES))
    for number, page in enumerate(_PAGES)
]
_CHUNK_EVENTS = 256
_SEARCHED_BYTES = 256 * ENTRY.itemsize  # a longer tail is worth an index
FIELDS = (HEAD, _NAMES, *_PAGES)
ROWS = Buckets("r", 8)


def birth_of(head: bytes) -> bytes:
    """Random at each learner's first event, so it tells an erased learner from a new one with their id."""
    return head[2:10]


class History:
    """Indices count from the learner's first event. Only those from `sealed` on can be read or changed."""

    __slots__ = ("_chunks", "_names", "_record", "_rows", "_saved", "_tail", "birth", "sealed")

    def __init__(self, record: Record) -> None:
        self._record = record
        head, names, *pages = record.get_all(FIELDS)
        head = head or _HEAD.pack(FORMAT_VERSION, os.urandom(8), 0, 0)
        if (version := int.from_bytes(head[:2], "little")) > FORMAT_VERSION:
            raise NewerFormat("the learner's stored history", version, FORMAT_VERSION)
        self.birth: bytes
        self.sealed: int
        _, self.birth, self.sealed, self._chunks = _HEAD.unpack(head)
        self._tail = bytearray().join(pages)
        self._saved = len(self._tail)  # so many bytes of the tail are as the record has them
        self._names = [names]  # the text of hashed ids: JSON strings, each followed by a comma
        self._rows: dict[int, int] | None = None

    def __len__(self) -> int:
        return self.sealed + len(self._tail) // ENTRY.itemsize

    def entries(self) -> NDArray[Any]:
        return np.frombuffer(bytes(self._tail), ENTRY)

    def events(self) -> Events:
        return np.frombuffer(np.frombuffer(self._tail, ENTRY)["event"].copy(), EVENT)

    def names(self) -> dict[int, str]:
        return {code_of(text): text for text in orjson.loads(b"[%s]" % b"".join(self._names)[:-1])}

    def find(self, row: int) -> int | None:
        """The index of the unsealed event with this row code."""
        if len(self._tail) <= _SEARCHED_BYTES:
            at = find_entry(self._tail, row, ENTRY.itemsize)
            return self.sealed + at // ENTRY.itemsize if at >= 0 else None
        if self._rows is None:
            codes = np.ndarray(len(self) - self.sealed, "<i8", self._tail, 0, ENTRY.itemsize).tolist()
            self._rows = dict(zip(codes, range(self.sealed, len(self)), strict=True))
        return self._rows.get(row)

    def has_sealed(self, row: int) -> bool:
        return self.sealed > 0 and ROWS.get(self._record, row) is not None

    def get(self, index: int) -> tuple[Event, float, int]:
        entry = _ENTRY.unpack_from(self._tail, self._offset(index))
        return Event._make(entry[:-2]), entry[-2], entry[-1]

    def append(self, event: Event, names: Mapping[int, str], group: int) -> int:
        index = len(self)
        self._tail += _ENTRY.pack(*event, np.nan, group)
        if names:
            self._names += [orjson.dumps(names[code]) + b"," for code in event[:3] if code >= FIRST_HASHED]
        if self._rows is not None:
            self._rows[event.row] = index
        return index

    def set_answer(self, index: int, outcome: int, option: int) -> None:
        struct.pack_into("bb", self._tail, self._changing(index) + _ANSWER_OFFSET, outcome, option)

    def set_prediction(self, index: int, prediction: float) -> None:
        struct.pack_into("<f", self._tail, self._changing(index) + EVENT.itemsize, prediction)

    def remove(self, index: int) -> None:
        del self._tail[self._changing(index) : self._offset(index + 1)]
        self._names, self._rows = [_texts(self.events(), self.names())], None

    def unseal(self) -> None:
        """Make the whole history the tail."""
        fields = [f"c{number}" for number in range(self._chunks)]
        self._record.need(fields)
        entries, names = [], []
        for field in fields:
            chunk = zlib.decompress(self._record.get(field))
            stop = 4 + int.from_bytes(chunk[:4], "little") * ENTRY.itemsize
            entries.append(chunk[4:stop])
            names.append(chunk[stop:])
            self._record.put(field, b"")
        ROWS.clear(self._record)
        self._tail, self._names = bytearray().join([*entries, self._tail]), names + self._names
        self.sealed, self._chunks, self._saved, self._rows = 0, 0, 0, None

    def seal(self, count: int) -> None:
        """Move the first `count` events out of the tail. Their buckets of `ROWS` must have been read."""
        events, names = self.events(), self.names()
        for start in range(0, count, _CHUNK_EVENTS):
            stop = min(start + _CHUNK_EVENTS, count)
            entries = self._tail[start * ENTRY.itemsize : stop * ENTRY.itemsize]
            chunk = (stop - start).to_bytes(4, "little") + entries + _texts(events[start:stop], names)
            self._record.put(f"c{self._chunks}", zlib.compress(chunk, 1))
            self._chunks += 1
        ROWS.put(self._record, events["row"][:count].tobytes())
        del self._tail[: count * ENTRY.itemsize]
        self.sealed += count
        self._names, self._saved, self._rows = [_texts(events[count:], names)], 0, None

    def save(self) -> None:
        put = self._record.put
        put(HEAD, _HEAD.pack(FORMAT_VERSION, self.birth, self.sealed, self._chunks))
        put(_NAMES, b"".join(self._names))
        for page, span in _SPANS[min(self._saved // _PAGE_BYTES, len(_PAGES) - 1) :]:
            put(page, bytes(self._tail[span]))

    def _changing(self, index: int) -> int:
        """The offset of an entry that is about to change."""
        offset = self._offset(index)
        self._saved = min(self._saved, offset)
        return offset

    def _offset(self, index: int) -> int:
        return (index - self.sealed) * ENTRY.itemsize


def _texts(events: Events, names: Mapping[int, str]) -> bytes:
    codes: Iterable[int] = np.unique([events["row"], events["content"], events["container"]]).tolist()
    return b"".join([orjson.dumps(names[code]) + b"," for code in codes if code >= FIRST_HASHED])
