"""One learner's events in memory. A request adds to them or changes them in microseconds."""

import math
import struct
import sys
from array import array
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from edformer.model.events import EVENT, NO_TIME, Event, Events
from edformer.model.features.attribute_inputs import AttributeInputs
from edformer.model.ids import FIRST_HASHED, NO_ID
from edformer.state.elapsed import derive
from edformer.state.entries import ENTRY, PACKED, Entries, Entry, Text, events_of, taken
from edformer.state.lines import Lines
from edformer.state.order import in_time_order

UNCHANGED = sys.maxsize

_SIZE, _EVENT_SIZE = ENTRY.itemsize, EVENT.itemsize
_NO_INPUTS = AttributeInputs()
_FEW = 256  # events
_CODE, _SERVED, _VERSION = struct.Struct("<q"), struct.Struct("<f"), struct.Struct("15s")
_SCORE = struct.Struct("<d")
_AT = {name: place[1] for name, place in (ENTRY.fields or {}).items()}


class History:
    """An event's `number` counts in the order of arrival, and its `index` in the order of the history.

    After `put` or `extend`, `settle` must be called before anything that goes by index.
    """

    def __init__(self) -> None:
        self.packed = bytearray()
        """An ENTRY for each number."""
        self.lines = Lines()
        """The line of a `Text` for each number."""
        self.inputs = _NO_INPUTS
        """The attributes that the model reads."""
        self._rows, self._highest_row = bytearray(), -1  # the row codes again, since they are searched
        self._order, self._indices = array("i"), array("i")  # from indices to numbers, and back
        self._latest = NO_TIME  # the latest time of any event
        self._last_is_latest = True  # whether the last arrival is known to end the history
        self._in_order, self._has_elapsed = True, False
        self._changed = self._added = UNCHANGED  # the first indices of each kind, since the last `settle`

    def __len__(self) -> int:
        return len(self._order)

    @property
    def nbytes(self) -> int:
        return ((_SIZE + 32) * len(self._order) + self.lines.text_bytes) * 9 // 8

    @property
    def is_settled(self) -> bool:
        return self._changed == self._added == UNCHANGED

    def find(self, row: int) -> int | None:
        """The number of the event with this row code. The search starts from the newest."""
        if row > self._highest_row:
            return None
        wanted = row.to_bytes(8, "little")
        at = self._rows.rfind(wanted)
        while at > 0 and at % 8:
            at = self._rows.rfind(wanted, 0, at - at % 8 + 8)
        return at // 8 if at >= 0 else None

    def find_all(self, rows: Collection[int]) -> dict[int, int]:
        """The numbers of those of the rows that the history has."""
        stored = np.frombuffer(self._rows, np.int64)
        numbers = np.flatnonzero(np.isin(stored, np.fromiter(rows, np.int64)))
        return dict(zip(stored[numbers].tolist(), numbers.tolist(), strict=True))

    def entry(self, number: int) -> Entry:
        return Entry._make(PACKED.unpack_from(self.packed, number * _SIZE))

    def container(self, number: int) -> int:
        return _CODE.unpack_from(self.packed, number * _SIZE + _AT["container"])[0]  # type: ignore[no-any-return]

    def index(self, number: int) -> int:
        return self._indices[number]

    def number(self, index: int) -> int:
        return self._order[index]

    def numbers(self) -> NDArray[np.int32]:
        """The number of the event at each index."""
        return np.array(self._order, np.int32)

    def events(self, start: int = 0, stop: int | None = None) -> Events:
        """A copy of the events with the indices `start:stop`."""
        numbers, packed = self._order[start:stop], self.packed
        if len(numbers) > _FEW:
            return events_of(packed, np.frombuffer(numbers, np.int32))
        # NumPy would give up the GIL, and getting it back takes longer than this.
        parts = [packed[number * _SIZE : number * _SIZE + _EVENT_SIZE] for number in numbers]
        return np.frombuffer(bytearray().join(parts), EVENT)

    def for_scan(self, start: int = 0, stop: int | None = None) -> Events:
        """Like `events`, with the values of the model's attributes."""
        events = self.events(start, stop)
        return self._with_values(events, self._order[start:stop]) if self.inputs.attributes else events

    def entries(self, start: int = 0, stop: int | None = None) -> Entries:
        """A copy of the entries with the indices `start:stop`."""
        return taken(self.packed, np.frombuffer(self._order[start:stop], np.int32))

    def last_time(self) -> int:
        """The time of the last event, or NO_TIME."""
        if not self._order:
            return NO_TIME
        return _CODE.unpack_from(self.packed, self._order[-1] * _SIZE + _AT["time"])[0]  # type: ignore[no-any-return]

    def latest_time(self) -> int:
        return self._latest

    def names(self, numbers: Sequence[int]) -> dict[int, str]:
        """The text of every hashed code in the events with these numbers."""
        texts = self._texts(numbers)
        codes = taken(self.packed, numbers)[["row", "content", "container"]].tolist() if any(texts) else ()
        pairs = (
            pair for own, text in zip(codes, texts, strict=False) for pair in zip(own, text, strict=False)
        )
        return {code: text for code, text in pairs if code >= FIRST_HASHED}

    def put(self, entry: Entry, line: bytes) -> None:
        """Adds the next event, or replaces one. An event's ids and time never change."""
        number = entry.number
        if entry.elapsed >= 0:
            self._has_elapsed = True
        if number < len(self._order):
            PACKED.pack_into(self.packed, number * _SIZE, *entry)
            if self.inputs.shown and self._shown(line) != self._shown(self.lines[number]):
                self._added = min(self._added, self._indices[number])  # its own token changes
            self.lines[number] = line
            self._changed = min(self._changed, self._indices[number])
            return
        if entry.time == NO_TIME:
            self._in_order &= self._last_is_latest
        elif entry.time < self._latest:
            self._in_order = False
        else:
            self._in_order &= (
                self._last_is_latest or not entry.container == self.container(number - 1) != NO_ID
            )
            self._latest, self._last_is_latest = entry.time, True
        self.packed += PACKED.pack(*entry)
        self._rows += _CODE.pack(entry.row)
        self._highest_row, self._added = max(self._highest_row, entry.row), min(self._added, number)
        self.lines.append(line)
        self._order.append(number)
        self._indices.append(number)

    def extend(self, entries: Entries, lines: Lines) -> range:
        """Adds many events at once, and returns the numbers that it gives them."""
        numbers = range(len(self), len(self) + len(entries))
        if numbers:
            entries["number"] = counted = np.arange(numbers.start, numbers.stop, dtype=np.int32)
            self.packed += entries.data
            self._rows += (rows := entries["row"].copy()).data
            self.lines.extend(lines)
            self._order.frombytes(counted.tobytes())
            self._indices.frombytes(counted.tobytes())
            self._highest_row = max(self._highest_row, int(rows.max()))
            self._latest = max(self._latest, int(entries["time"].max()))
            self._has_elapsed |= bool((entries["elapsed"] >= 0).any())
            self._in_order, self._added = False, min(self._added, numbers.start)
        return numbers

    def without(self, number: int) -> "History":
        """A history in which that event never arrived."""
        other, kept = History(), np.delete(np.arange(len(self)), number)
        other.extend(taken(self.packed, kept), Lines(map(self.lines.__getitem__, kept.tolist())))
        return other

    def set_served(self, number: int, prediction: float, version: bytes) -> None:
        _SERVED.pack_into(self.packed, number * _SIZE + _AT["served"], prediction)
        _VERSION.pack_into(self.packed, number * _SIZE + _AT["version"], version)

    def settle(self) -> tuple[int, int]:
        """Puts the events in order, and derives their `prior_elapsed`.

        It returns the indices of the first event that has changed or moved, and of the first token. A token
        shows no answer of its own container, so an answer that comes on time changes none.
        """
        changed, moved = self._changed, self._added if self._in_order else min(self._added, self._sort())
        self._changed = self._added = UNCHANGED
        first = min(changed, moved)
        if self._has_elapsed and first != UNCHANGED:
            derive(np.frombuffer(self.packed, ENTRY), np.frombuffer(self._order, np.int32), first)
        if changed >= moved:
            return first, moved
        stop, order = changed + 1, self._order
        if stop < len(order) and (container := self.container(order[changed])) != NO_ID:
            while stop < len(order) and self.container(order[stop]) == container:
                stop += 1
        return first, min(stop, moved)

    def as_next(self, event: Event) -> tuple[Event, Events | None]:
        """A question as it would be recorded in a new container, and the events that would come before it.

        Those are None if it would follow them all, as one without a time is taken to do.
        """
        packed, order = self.packed, np.frombuffer(self._order, np.int32)
        if is_late := NO_TIME < event.time < self._latest:
            later = in_time_order(np.concatenate([events_of(packed), np.array([event], EVENT)]))
            order = later[: later.argmax()].astype(np.int32)
        if self._has_elapsed and math.isnan(event.prior_elapsed):
            event = event._replace(prior_elapsed=derive(np.frombuffer(packed, ENTRY), order, len(order)))
        return event, self._with_values(events_of(packed, order), order.tolist()) if is_late else None

    def _texts(self, numbers: Sequence[int]) -> list[list[Any]]:
        """The fields of each event's `Text`, or none."""
        return orjson.loads(b"[%s]" % b",".join([self.lines[number] or b"[]" for number in numbers]))  # type: ignore[no-any-return]

    def _with_values(self, events: Events, numbers: Sequence[int]) -> Events:
        if not self.inputs.attributes:
            return events
        scores = [_SCORE.unpack_from(self.packed, number * _SIZE + _AT["score"])[0] for number in numbers]
        return self.inputs.added_to(
            events, scores, [Text(*text).attributes or {} for text in self._texts(numbers)]
        )

    def _shown(self, line: bytes) -> list[Any]:
        return list(map((Text.parse(line).attributes or {}).get, self.inputs.shown))

    def _sort(self) -> int:
        """Returns the index of the first event that moved."""
        order: NDArray[np.int32] = in_time_order(np.frombuffer(self.packed, ENTRY)).astype(np.int32)
        moved, indices = order != np.frombuffer(self._order, np.int32), np.arange(len(order), dtype=np.int32)
        self._in_order, self._last_is_latest = True, bool((order == indices).all())
        if not moved.any():
            return UNCHANGED
        indices[order] = indices.copy()
        self._order, self._indices = array("i", order.tobytes()), array("i", indices.tobytes())
        return int(moved.argmax())


def warm() -> None:
    """Compiles what a history needs, or reads it from Numba's cache."""
    derive(np.empty(0, ENTRY), np.empty(0, np.int32), 0)
