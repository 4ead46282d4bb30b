"""A log of any size, read a block of whole learners at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from edformer.model.attributes import Roles
from edformer.model.blocks import block_ranges, learner_range
from edformer.model.catalogue import Catalogue
from edformer.model.events import Log


class Dataset(Protocol):
    """Blocks hold about a million events or fewer, and no learner is in two of them."""

    @property
    def catalogue(self) -> Catalogue:
        """The catalogue files, completed by the parts and tags that the log's own columns give."""

    @property
    def digest(self) -> str:
        """Identifies the log's events: the same for a log and its prepared form, different between logs."""

    @property
    def has_row_ids(self) -> bool:
        """Whether the log has row ids. If not, each event's `row` is the 0-based index of its data row."""

    @property
    def times_mark_answers(self) -> bool:
        """Whether events are timed when they are answered, and not when they are shown.

        If so, the gap before an event includes the time spent on it, which hints at its outcome.
        """

    @property
    def pass_mark(self) -> float | None:
        """The grade from which an answer was read as right, if the log has grades."""

    @property
    def roles(self) -> Roles:
        """The attributes that the user or a model named. Any other of an event is known only after it."""

    @property
    def event_count(self) -> int: ...

    @property
    def block_count(self) -> int: ...

    def block(self, index: int) -> Log: ...


@dataclass(frozen=True)
class LoadedDataset:
    """A log that is whole in memory."""

    log: Log
    catalogue: Catalogue
    digest: str
    has_row_ids: bool = True
    block_events: int = 700_000  # with rounding, a block then has about a million events at most
    times_mark_answers: bool = False
    pass_mark: float | None = None
    roles: Roles = field(default_factory=dict)

    @property
    def event_count(self) -> int:
        return len(self.log.events)

    @property
    def block_count(self) -> int:
        return len(self._ranges)

    def block(self, index: int) -> Log:
        return learner_range(self.log, *self._ranges[index])

    @cached_property
    def _ranges(self) -> list[tuple[int, int]]:
        return block_ranges(np.diff(self.log.offsets), self.block_events)


def blocks(dataset: Dataset) -> Iterator[Log]:
    return map(dataset.block, range(dataset.block_count))
