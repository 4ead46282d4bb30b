"""Which learner's window each slot of the model's memory holds.

A slot is trusted only as far as its tokens equal the ones asked about. Late feedback, another worker's
writes and eviction therefore cost time, never correctness.
"""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from edformer.features.fingerprints import FINGERPRINT_BYTES
from edformer.features.passage import BOOKMARK_BYTES, Bookmark, Passage
from edformer.features.window import WINDOW

Owner = tuple[str, bytes]
"""A learner's id and birth. One who is erased and comes back is another owner."""

SPARE = 0
"""A slot that nobody owns or trusts: for padding, and for windows that find every other slot lent."""

SLOT_OVERHEAD = WINDOW * FINGERPRINT_BYTES + BOOKMARK_BYTES + 2048
"""The most bytes that a slot takes here: fingerprints, a bookmark, its owner and Python's objects."""


class Loan(NamedTuple):
    slot: int
    known: int  # how many of the tokens, from the first, it already holds


class _Held(NamedTuple):
    slot: int
    fingerprints: bytes = b""
    bookmark: Bookmark | None = None


class Cache:
    """A slot that is lent is out of the cache, so threads never share one and need not take turns."""

    def __init__(self, slots: int) -> None:
        self._free = list(range(slots - 1, SPARE, -1))
        self._held: OrderedDict[Owner, _Held] = OrderedDict()  # least recently used first
        self._lock = threading.Lock()

    def owners(self) -> list[Owner]:
        with self._lock:
            return list(self._held)

    def bookmark(self, owner: Owner) -> Bookmark | None:
        with self._lock:
            return held.bookmark if (held := self._held.get(owner)) else None

    @contextmanager
    def lend(self, windows: Sequence[tuple[Owner, Passage]]) -> Iterator[list[Loan]]:
        """A slot for each window, which the block must make hold all its tokens."""
        with self._lock:
            own = [self._held.pop(owner, None) for owner, _ in windows]
            lent = [held or _Held(self._vacate()) for held in own]
        try:
            yield [
                Loan(slot, _shared_bytes(old, passage.fingerprints) // FINGERPRINT_BYTES)
                for (slot, old, _), (_, passage) in zip(lent, windows, strict=True)
            ]
        except BaseException:
            with self._lock:
                self._free += [held.slot for held in lent if held.slot != SPARE]
            raise
        with self._lock:
            for (slot, _, bookmark), (owner, passage) in zip(lent, windows, strict=True):
                if slot != SPARE:
                    if other := self._held.pop(owner, None):
                        self._free.append(other.slot)
                    self._held[owner] = _Held(slot, passage.fingerprints, passage.bookmark or bookmark)

    @contextmanager
    def dropping(self, owner: Owner) -> Iterator[int]:
        """The owner's slot, or SPARE, to be wiped before anyone else gets it."""
        with self._lock:
            slot = self._held.pop(owner, _Held(SPARE)).slot
            yield slot
            if slot != SPARE:
                self._free.append(slot)

    def _vacate(self) -> int:
        if self._free:
            return self._free.pop()
        return self._held.popitem(last=False)[1].slot if self._held else SPARE


def _shared_bytes(old: bytes, new: bytes) -> int:
    size = min(len(old), len(new))
    if new.startswith(old) or old.startswith(new):
        return size
    return int((np.frombuffer(old, np.uint8, size) != np.frombuffer(new, np.uint8, size)).argmax())
