"""Which learner each slot of the attention cache belongs to."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from edformer.model.features.running import RunningScan

SPARE = 0
"""A slot that nobody owns or trusts. It takes padding, and windows that get no slot."""


def slots_within(budget: int, slot_bytes: int) -> int:
    """How many slots fit in the budget. There is always one, for SPARE."""
    return max(1, budget // slot_bytes)


class Cache:
    """A slot that is in use is out of the cache, so no other thread takes it away."""

    def __init__(self, slots: int) -> None:
        self._slots, self._free = slots, list[int]()
        self._held: OrderedDict[RunningScan, int] = OrderedDict()  # least recently used first
        self._lock = threading.Lock()
        self.touched = 0
        """How many slots have ever been lent. The others take no memory yet."""

    @contextmanager
    def lend(self, owners: Sequence[RunningScan]) -> Iterator[list[int]]:
        """Lends each owner a slot. For one that is not theirs already, their `cached` is emptied."""
        with self._lock:
            slots = [self._held.pop(owner, SPARE) for owner in owners]
            for at, owner in enumerate(owners):
                if slots[at] == SPARE:
                    slots[at], owner.cached = self._vacate(), range(0)
        try:
            yield slots
        finally:
            with self._lock:
                self._held.update(pair for pair in zip(owners, slots, strict=True) if pair[1] != SPARE)

    @contextmanager
    def dropping(self, owner: RunningScan) -> Iterator[int]:
        """The owner's slot, or SPARE, to be cleared before anyone else gets it."""
        with self._lock:
            number = self._held.pop(owner, SPARE)
            yield number
            if number != SPARE:
                self._free.append(number)

    def _vacate(self) -> int:
        if self._free:
            return self._free.pop()
        if self.touched + 1 < self._slots:
            self.touched += 1
            return self.touched
        return self._held.popitem(last=False)[1] if self._held else SPARE
