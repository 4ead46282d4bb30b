"""The checkpoint that sums up a learner's sealed events, stamped with the featuriser that made it.

The cells of parts and tags are always read. Of the questions' cells, which can be very many, a request reads
a copy of those that the tail needs, and the buckets of the questions that it brings. All of this can be made
again from the events, so whatever is stale or damaged here is simply not used.
"""

import struct
from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

import numpy as np

from edformer.events import EVENT, Events
from edformer.features.cells import CELL, Cells
from edformer.features.scan import Checkpoint
from edformer.learners.codec.buckets import BITMAP_BYTES, Buckets
from edformer.learners.codec.fields import Changes, Fields, intact, with_checksum
from edformer.learners.history import find_entry

GENERAL, RECENT = FIELDS = ("a", "w")
_CELLS, _FROZEN = Buckets("q", CELL.itemsize), Buckets("f", CELL.itemsize)

# The stamp, `start`, `opened`, the bitmaps of both tables, and the bytes of the context and of the cells.
# The context, the cells and the frozen cells follow.
_GENERAL = struct.Struct(f"<8sQQ{BITMAP_BYTES}s{BITMAP_BYTES}sII")
_RECENT = struct.Struct("<QI")  # `start`, and the bytes of the cells. They follow, and then the frozen ones.


def bucket_fields(questions: Collection[int]) -> set[str]:
    return _CELLS.fields(questions) | _FROZEN.fields(questions)


class Aggregates(NamedTuple):
    """As far as they were read."""

    checkpoint: Checkpoint
    recent: bytes  # the cells of the tail's questions, and of those that were asked for
    recent_frozen: bytes
    cells_bitmap: int
    frozen_bitmap: int
    cells_buckets: dict[int, bytes]
    frozen_buckets: dict[int, bytes]

    @classmethod
    def decode(
        cls, fields: Fields, stamp: bytes, start: int, questions: Collection[int], sealing: Iterable[int] = ()
    ) -> Self | None:
        """With the cells of `questions`, and the buckets that `sealing` will change. None if unusable."""
        general, recent = intact(fields, GENERAL), intact(fields, RECENT)
        if general is None or recent is None:
            return None
        own_stamp, own_start, opened, *bitmaps, context_bytes, cells_bytes = _GENERAL.unpack_from(general)
        recent_start, recent_bytes = _RECENT.unpack_from(recent)
        if (own_stamp, own_start, recent_start) != (stamp, start, start):
            return None
        cells_bitmap, frozen_bitmap = map(int.from_bytes, bitmaps)
        keys = [*questions, *sealing]
        cells_buckets = _CELLS.read(fields, cells_bitmap, keys)
        frozen_buckets = _FROZEN.read(fields, frozen_bitmap, keys)
        if cells_buckets is None or frozen_buckets is None:
            return None

        split = _RECENT.size + recent_bytes
        cells, frozen = recent[_RECENT.size : split], recent[split:]
        sealed = [key for key in questions if _CELLS.get(cells_buckets, key)]
        if fetched := [key for key in sealed if find_entry(cells, key, CELL.itemsize) < 0]:
            cells += b"".join([_CELLS.get(cells_buckets, key) for key in fetched])
            frozen += b"".join([_FROZEN.get(frozen_buckets, key) for key in fetched])

        body = bytearray(general)  # Numba would compile the scan again for arrays that are read-only
        first, split = _GENERAL.size + context_bytes, _GENERAL.size + context_bytes + cells_bytes
        checkpoint = Checkpoint(
            start,
            opened,
            np.frombuffer(body[first:split] + cells, CELL),
            np.frombuffer(body[split:] + frozen, CELL),
            np.frombuffer(body[_GENERAL.size : first], EVENT),
        )
        return cls(checkpoint, cells, frozen, cells_bitmap, frozen_bitmap, cells_buckets, frozen_buckets)

    def with_fetched(self) -> Changes:
        """After questions have joined the tail, but nothing was sealed."""
        return {RECENT: _recent(self.checkpoint.start, self.recent, self.recent_frozen)}

    def advanced(self, stamp: bytes, new: Checkpoint, sealing: Events, tail: Events) -> Changes:
        """After `sealing` has left the tail, and `new` counts it."""
        changes: Changes = {}
        frozen_bitmap = self.frozen_bitmap
        if new.opened != self.checkpoint.opened:  # the container that they were frozen for has ended
            changes, frozen_bitmap = _FROZEN.clear(frozen_bitmap), 0
        cells, frozen = _of(new.cells, sealing), _of(new.frozen, sealing)
        cells_changes, cells_bitmap = _CELLS.put(self.cells_buckets, self.cells_bitmap, cells["key"], cells)
        frozen_changes, frozen_bitmap = _FROZEN.put(self.frozen_buckets, frozen_bitmap, frozen["key"], frozen)

        context = new.context.tobytes()
        general, general_frozen = (part[part["key"] < 0].tobytes() for part in (new.cells, new.frozen))
        bitmaps = (bitmap.to_bytes(BITMAP_BYTES) for bitmap in (cells_bitmap, frozen_bitmap))
        header = _GENERAL.pack(stamp, new.start, new.opened, *bitmaps, len(context), len(general))
        changes[GENERAL] = with_checksum(GENERAL, header + context + general + general_frozen)
        changes[RECENT] = _recent(new.start, _of(new.cells, tail).tobytes(), _of(new.frozen, tail).tobytes())
        return changes | cells_changes | frozen_changes


def _of(cells: Cells, events: Events) -> Cells:
    return cells[np.isin(cells["key"], events["content"], kind="sort")] if len(cells) else cells


def _recent(start: int, cells: bytes, frozen: bytes) -> bytes:
    return with_checksum(RECENT, _RECENT.pack(start, len(cells)) + cells + frozen)
