"""An entry is all that is known of one event. The log stores entries, and a history holds them as bytes."""

import math
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from edformer.model.attributes import Attributes
from edformer.model.events import DETAIL, EVENT, Event
from edformer.model.ids import FIRST_HASHED


class Entry(NamedTuple):
    """The fields of an `Event`, its number, and those of its `DETAIL` that have a fixed size."""

    row: int
    content: int
    container: int
    time: int
    prior_elapsed: float
    kind: int
    outcome: int
    option: int
    prior_explanation: int
    number: int  # how many of the learner's events arrived before it
    served: float
    received: int
    elapsed: float
    score: float
    version: bytes
    derives: bool

    @classmethod
    def of(cls, event: Event, number: int, now: int) -> "Entry":
        return cls(*event, number, math.nan, now, math.nan, math.nan, b"", math.isnan(event.prior_elapsed))


DETAILS = Entry._fields[len(Event._fields) + 1 :]
ENTRY = np.dtype([*EVENT.descr, ("number", "<u4"), *((name, DETAIL[name]) for name in DETAILS)])
PACKED = struct.Struct("<qqqqfbbbbIfqdd15s?")
"""The same layout as ENTRY. It is stored, so it must never change."""
Entries = NDArray[Any]

_WHOLE = np.dtype((np.void, ENTRY.itemsize))  # NumPy copies records field by field, and these at once
_EVENT_PART = np.dtype({"names": ["event"], "formats": [f"V{EVENT.itemsize}"], "itemsize": ENTRY.itemsize})


def taken(packed: Any, numbers: Any) -> Entries:
    """A copy of the entries at these places in a buffer of them."""
    return np.frombuffer(np.frombuffer(packed, _WHOLE).take(numbers), ENTRY)


def events_of(packed: Any, numbers: Any = slice(None)) -> NDArray[Any]:
    """Like `taken`, but only the part of each entry that is an event."""
    return np.frombuffer(np.frombuffer(packed, _EVENT_PART)["event"][numbers].copy(), EVENT)


def entries_of(events: NDArray[Any], details: NDArray[Any]) -> Entries:
    """Entries that have no numbers yet."""
    entries = np.zeros(len(events), ENTRY)
    entries[list(Event._fields)], entries[list(DETAILS)] = events, details[list(DETAILS)]
    return entries


class Text(NamedTuple):
    """What an entry has no room for: its hashed ids as they were written, and its attributes."""

    row: str | None = None
    content: str | None = None
    container: str | None = None
    attributes: Attributes | None = None

    @classmethod
    def parse(cls, line: bytes) -> "Text":
        return cls(*orjson.loads(line)) if line else cls()

    def line(self) -> bytes:
        """It is JSON, and so holds no line break. It is empty if there is nothing to say."""
        return orjson.dumps(tuple(self)) if any(self) else b""


def line_of(event: Event, names: Mapping[int, str], attributes: Attributes | None) -> bytes:
    row, content, container = event[:3]
    if attributes or row >= FIRST_HASHED or content >= FIRST_HASHED or container >= FIRST_HASHED:
        return orjson.dumps((names.get(row), names.get(content), names.get(container), attributes or None))
    return b""
