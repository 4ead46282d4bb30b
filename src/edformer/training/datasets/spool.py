"""Keeps a stream of histories, such as a store's, in a temporary file that can be read as a dataset."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO

from edformer.model.attributes import Roles
from edformer.model.blocks import batched, digest_of, joined
from edformer.model.catalogue import Catalogue
from edformer.model.dataset import LoadedDataset, blocks
from edformer.model.events import Log


@dataclass
class Spooled:
    file: IO[bytes]
    starts: list[int]  # of each block in the file
    catalogue: Catalogue
    event_count: int
    roles: Roles = field(default_factory=dict)
    pass_mark: float | None = None
    has_row_ids = True
    times_mark_answers = False

    @cached_property
    def digest(self) -> str:
        return digest_of(blocks(self))

    @property
    def block_count(self) -> int:
        return len(self.starts)

    def block(self, index: int) -> Log:
        self.file.seek(self.starts[index])
        return pickle.load(self.file)  # type: ignore[no-any-return]


@contextmanager
def spooled(logs: Iterable[Log], catalogue: Catalogue) -> Iterator[Spooled]:
    """The file has no name, so a process that is killed leaves no learner's data behind."""
    with TemporaryFile() as file:
        dataset = Spooled(file, [], catalogue, 0)
        for log in map(joined, batched(logs, lambda log: len(log.events), LoadedDataset.block_events)):
            dataset.starts.append(file.tell())
            dataset.event_count += len(log.events)
            pickle.dump(log, file)
        yield dataset
