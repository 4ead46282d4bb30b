"""The scan of one learner, kept between requests so that a new event costs only its own token."""

from collections.abc import Callable

import numpy as np

from edformer.model.events import Events
from edformer.model.features.featuriser import Featuriser
from edformer.model.features.scan import State
from edformer.model.features.specification import Tokens

Read = Callable[[int, int], Events]
"""Gives the learner's events `start:stop`."""

_NO_TOKENS = np.arange(0)


class RunningScan:
    """Keeps two states. Only one thread may use it at a time.

    `base` has every cell, and stays a stride before the window, so that a window can be made again and a
    recent event can change without going back to the beginning. The head is at the last container. It copies
    a question's cells from the base when it needs one, so it stays small however long the history is.
    """

    __slots__ = "_head", "_target", "base", "cached", "featuriser", "read", "work"

    def __init__(self, featuriser: Featuriser, read: Read, base: State | None = None) -> None:
        self.featuriser, self.read, self.base = featuriser, read, base or State()
        self._head: State | None = None
        self._target = self.base.counted  # the base is at the start of this event's container
        self.cached = range(0)
        """The events whose tokens are in this learner's slot of the attention cache, if they have one."""
        self.work = 0
        """How many events the base has counted here, which a snapshot would save counting again."""

    @classmethod
    def of(cls, featuriser: Featuriser, events: Events) -> "RunningScan":
        return cls(featuriser, lambda start, stop: events[start:stop])

    @property
    def nbytes(self) -> int:
        return self.base.nbytes + (self._head.nbytes if self._head else 0)

    def rewind(self, index: int) -> None:
        """Forgets what is out of date, now that the tokens from `index` on may be different."""
        if index < self.cached.stop:
            self.cached = range(self.cached.start, max(index, self.cached.start))
        if self._head and index <= self._head.counted:
            self._head = None
        if index <= self.base.counted:
            self._begin_again()

    def tokens(self, first: int, stop: int) -> Tokens:
        """The tokens of the events `first:stop`, which lie in one window."""
        head = self._head_before(first, stop)
        events = self.read(head.first_needed, stop)
        return self.featuriser.scan(head, events, np.arange(first, stop), self.base)

    def candidates(self, size: int, candidates: Events) -> Tokens:
        """The token that each candidate would have as the next event after `size`, in a new container."""
        head = self._head_before(size, size)
        events = self.read(head.first_needed, size).tobytes() + candidates.tobytes()  # NumPy joins slowly
        joined = np.frombuffer(bytearray(events), candidates.dtype)
        wanted = np.arange(size, size + len(candidates))
        return self.featuriser.scan(State(head.cells, head.cursor), joined, wanted, self.base, len(wanted))

    def follow(self, stop: int) -> None:
        """Moves the base up to its place behind the window of the event before `stop`."""
        rule, base = self.featuriser.spec.window, self.base
        if (target := rule.anchor(stop - 1) - rule.stride) > self._target:
            before = base.counted
            self.featuriser.scan(base, self.read(base.first_needed, target + 1), _NO_TOKENS)
            if len(base.table) > 1.5 * len(base.cells) + 512:  # a long scan makes room for the worst case
                base.resize(0)
            self._head, self._target, self.work = None, target, self.work + base.counted - before

    def _begin_again(self) -> None:
        self.base, self._head, self._target, self.work = State(), None, 0, 0

    def _head_before(self, first: int, stop: int) -> State:
        if first < self.base.counted:
            self._begin_again()
        self.follow(stop)
        if self._head is None or first < self._head.counted:
            self._head = State(self.base.cells, self.base.cursor, questions=False)
            if first == stop:  # or every call for candidates would count the window again
                self.featuriser.scan(
                    self._head, self.read(self.base.first_needed, stop), _NO_TOKENS, self.base
                )
        return self._head
