"""An epoch's batches, streamed a few blocks at a time.

Histories are laid end to end in a random order and cut into windows. So each event is trained on
exactly once an epoch, the cuts move between epochs, and only the last batch of a pool holds padding.
"""

import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from edformer.model.events import UNKNOWN
from edformer.training.evaluation.answers import QuestionNumbers
from edformer.training.evaluation.scores import Array
from edformer.training.fit.data.folds import FoldInputs
from edformer.training.fit.data.split import SplitDataset

POOL_EVENTS = 1_000_000  # blocks are shuffled together up to this size, which bounds the memory for tokens


class Batch(NamedTuple):
    inputs: dict[str, Array]
    outcome: Array  # [windows, their length]; UNKNOWN where nothing is scored
    option: Array
    question: Array  # its number in the vocabulary


class Batches:
    def __init__(
        self, data: SplitDataset, inputs: FoldInputs, questions: list[str], size: int, seed: int
    ) -> None:
        self._data, self._inputs, self._size, self._seed = data, inputs, size, seed
        self._featuriser, self._numbers = inputs.featurisers[0], QuestionNumbers(questions)
        self._length = self._featuriser.spec.window.length
        # When fine-tuning, up to one stride of the events already learnt is shown, unscored, before the new
        # ones.
        stride = self._featuriser.spec.window.stride
        self._shown = [
            np.where(split.trained > split.learnt, np.minimum(split.learnt, stride), 0)
            + (split.trained - split.learnt)
            for split in data.splits
        ]
        self._events = [int(shown.sum()) for shown in self._shown]

    def count(self, epoch: int) -> int:
        return sum(map(self._count, self._pools(epoch)))

    def epoch(self, epoch: int, skip: int = 0) -> Generator[Batch, None, None]:
        """The same seed and epoch give the same batches, whatever is skipped."""
        for number, pool in enumerate(self._pools(epoch)):
            if skip < self._count(pool):
                yield from self._shuffled(pool, np.random.default_rng([self._seed, epoch, 1 + number]), skip)
            skip = max(skip - self._count(pool), 0)

    def _pools(self, epoch: int) -> list[list[int]]:
        order = np.random.default_rng([self._seed, epoch, 0]).permutation(np.flatnonzero(self._events))
        count = min(math.ceil(sum(self._events) / POOL_EVENTS), len(order))
        return [pool.tolist() for pool in np.array_split(order, count)]

    def _count(self, pool: list[int]) -> int:
        return math.ceil(sum(self._events[block] for block in pool) / (self._size * self._length))

    def _shuffled(self, pool: list[int], random: np.random.Generator, skip: int) -> Iterator[Batch]:
        learners = []
        for block in pool:
            log, split = self._data.dataset.block(block), self._data.splits[block]
            learners += [
                (
                    self._featuriser.attributes.history(log, one)[: split.trained[one]],
                    split.folds[one],
                    split.learnt[one],
                    shown,
                )
                for one, shown in enumerate(self._shown[block].tolist())
                if shown
            ]
        order = random.permutation(len(learners))
        histories, starts = self._inputs.of([learners[number][:2] for number in order])
        events, sizes = histories.events, np.diff(histories.offsets)
        learnt, shown = np.array([learners[number][2:] for number in order]).T
        labels = np.full((3, len(events)), UNKNOWN, np.int32)
        scored, question = self._numbers.of_listed_answers(events)
        labels[:, scored] = events["outcome"][scored], events["option"][scored], question
        labels[:, histories.places < learnt.repeat(sizes)] = UNKNOWN
        places = histories.places - (sizes - shown).repeat(sizes)
        laid = np.flatnonzero(places >= 0)

        rows = np.arange(self._count(pool) * self._size)
        random.shuffle(rows[: math.ceil(len(laid) / self._length)])
        for batch in rows.reshape(-1, self._size)[skip:]:
            index = batch[:, None] * self._length + np.arange(self._length)
            real = index < len(laid)
            index = laid[index * real]
            position = np.minimum(places[index], np.arange(self._length)).astype(np.int32)
            tensors = self._featuriser.tensors(histories.tokens[index])
            yield Batch(
                {**tensors, "position": position, "start": starts[index]},
                *np.where(real, labels[:, index], UNKNOWN),
            )
