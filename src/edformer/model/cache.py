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

from edformer.features.tokens import Tokens
from edformer.features.window import WINDOW
from edformer.model import fingerprints

Owner = tuple[str, bytes]
"""A learner's id and birth. One who is erased and comes back is another owner."""

SPARE = 0
"""A slot that nobody owns or trusts: for padding, and for windows that find every other slot lent."""

SLOT_OVERHEAD = WINDOW * fingerprints.SIZE + 1024
"""Bytes that a slot takes here: its tokens' fingerprints, its owner, and Python's objects."""


class Loan(NamedTuple):
    slot: int
    known: int  # how many of the tokens, from the first, it already holds


class Cache:
    """A slot that is lent is out of the cache, so threads never share one and need not take turns."""

    def __init__(self, slots: int, token_width: int) -> None:
        self._fingerprints = fingerprints.Fingerprints(token_width)
        self._free = list(range(slots - 1, SPARE, -1))
        self._held: OrderedDict[Owner, tuple[int, bytes]] = OrderedDict()  # least recently used first
        self._lock = threading.Lock()

    def owners(self) -> list[Owner]:
        with self._lock:
            return list(self._held)

    @contextmanager
    def lend(self, windows: Sequence[tuple[Owner, Tokens]]) -> Iterator[list[Loan]]:
        """A slot for each window, which the block must make hold all its tokens."""
        asked = [self._fingerprints(tokens) for _, tokens in windows]
        with self._lock:
            own = [self._held.pop(owner, None) for owner, _ in windows]
            held = [entry or (self._vacate(), b"") for entry in own]
        try:
            yield [
                Loan(slot, _shared_bytes(old, new) // fingerprints.SIZE)
                for (slot, old), new in zip(held, asked, strict=True)
            ]
        except BaseException:
            with self._lock:
                self._free += [slot for slot, _ in held if slot != SPARE]
            raise
        with self._lock:
            for (owner, _), (slot, _), new in zip(windows, held, asked, strict=True):
                if slot != SPARE:
                    if other := self._held.pop(owner, None):
                        self._free.append(other[0])
                    self._held[owner] = slot, new

    @contextmanager
    def dropping(self, owner: Owner) -> Iterator[int]:
        """The owner's slot, or SPARE, to be wiped before anyone else gets it."""
        with self._lock:
            slot = self._held.pop(owner, (SPARE,))[0]
            yield slot
            if slot != SPARE:
                self._free.append(slot)

    def _vacate(self) -> int:
        if self._free:
            return self._free.pop()
        return self._held.popitem(last=False)[1][0] if self._held else SPARE


def _shared_bytes(old: bytes, new: bytes) -> int:
    size = min(len(old), len(new))
    if new.startswith(old) or old.startswith(new):
        return size
    return int((np.frombuffer(old, np.uint8, size) != np.frombuffer(new, np.uint8, size)).argmax())
