"""A run of one learner's events, packed so that a request can copy it and add to it in microseconds."""

import struct
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from edformer.events import EVENT, Event, Events
from edformer.ids import FIRST_HASHED, NO_ID, Id, as_id

ENTRY = np.dtype([("event", f"V{EVENT.itemsize}"), ("prediction", "<f4"), ("group", "<i8")])
_LETTERS = {"<i8": "q", "<f4": "f", "|i1": "b"}
_ENTRY = struct.Struct("<" + "".join(_LETTERS[field[1]] for field in [*EVENT.descr, *ENTRY.descr[1:]]))
_SEARCHED_BYTES = 1 << 16  # to search more, one pass with NumPy is quicker than one for each row


class Entry(NamedTuple):
    event: Event
    prediction: float  # what was served for it, or NaN
    group: int  # the code of the group that brought it, or 0


@dataclass(slots=True)
class History:
    """The events from index `start` on. Indices always count from the learner's first event."""

    start: int
    packed: bytearray  # an ENTRY for each event
    texts: list[bytes]  # for each event: see `id_texts`

    @property
    def stop(self) -> int:
        return self.start + len(self.texts)

    def part(self, start: int, stop: int) -> "History":
        """A copy of the events `start:stop`."""
        packed = self.packed[self._offset(start) : self._offset(stop)]
        return History(start, packed, self.texts[start - self.start : stop - self.start])

    def copy(self) -> "History":
        return History(self.start, self.packed.copy(), self.texts.copy())

    def entries(self) -> NDArray[Any]:
        """A view, which must be dropped before the history grows or shrinks."""
        return np.frombuffer(self.packed, ENTRY)

    def events(self) -> Events:
        return np.frombuffer(self.entries()["event"].copy(), EVENT)

    def locate(self, rows: Collection[int]) -> dict[int, int]:
        """The indices of those of these row codes that are here."""
        if len(rows) * len(self.packed) <= _SEARCHED_BYTES:
            found = [(row, find_entry(self.packed, row, ENTRY.itemsize)) for row in rows]
            return {row: self.start + at // ENTRY.itemsize for row, at in found if at >= 0}
        codes = self.events()["row"]
        places = np.flatnonzero(np.isin(codes, list(rows), kind="sort"))
        return dict(zip(codes[places].tolist(), (self.start + places).tolist(), strict=True))

    def get(self, index: int) -> Entry:
        fields = _ENTRY.unpack_from(self.packed, self._offset(index))
        return Entry(Event._make(fields[:-2]), fields[-2], fields[-1])

    def container(self, index: int) -> int:
        return _ENTRY.unpack_from(self.packed, self._offset(index))[2]  # type: ignore[no-any-return]

    def ids(self, index: int) -> tuple[Id, Id, Id | None]:
        """The event's row, content and container as the client named them."""
        texts = iter(orjson.loads(b"[%s]" % self.texts[index - self.start]))
        codes = self.get(index).event[:3]
        row, content, container = (as_id(next(texts)) if code >= FIRST_HASHED else code for code in codes)
        return row, content, None if codes[2] == NO_ID else container

    def names(self) -> dict[int, str]:
        """The text of every hashed code."""
        events = self.events()
        codes = np.column_stack([events["row"], events["content"], events["container"]])
        texts = orjson.loads(b"[%s]" % b",".join(filter(None, self.texts)))
        return dict(zip(codes[codes >= FIRST_HASHED].tolist(), texts, strict=True))

    def append(self, entry: Entry, names: Mapping[int, str]) -> None:
        self.packed += _ENTRY.pack(*entry.event, entry.prediction, entry.group)
        self.texts.append(id_texts(entry.event[:3], names))

    def put(self, index: int, entry: Entry) -> None:
        """Its ids must stay the same."""
        _ENTRY.pack_into(self.packed, self._offset(index), *entry.event, entry.prediction, entry.group)

    def set_prediction(self, index: int, prediction: float) -> None:
        struct.pack_into("<f", self.packed, self._offset(index) + EVENT.itemsize, prediction)

    def remove(self, index: int) -> None:
        del self.packed[self._offset(index) : self._offset(index + 1)], self.texts[index - self.start]

    def _offset(self, index: int) -> int:
        if index < self.start:
            raise IndexError(f"event {index} was not loaded: this history starts at {self.start}")
        return (index - self.start) * ENTRY.itemsize


def id_texts(codes: Collection[int], names: Mapping[int, str]) -> bytes:
    """The text of those codes that are hashed: JSON strings, with commas between them."""
    return b",".join([orjson.dumps(names[code]) for code in codes if code >= FIRST_HASHED])


def find_entry(entries: bytes | bytearray, key: int, size: int) -> int:
    """The offset of the entry that begins with this 64-bit key, or -1. The search starts from the newest."""
    wanted = key.to_bytes(8, "little")
    at = entries.rfind(wanted)
    while at > 0 and at % size:
        at = entries.rfind(wanted, 0, at - at % size + len(wanted))
    return at
