"""Which events are trained on, and which are held out for validation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from edformer.errors import EdFormerError
from edformer.events import Log, answered, container_starts
from edformer.logs.blocks import learner_of_events
from edformer.logs.dataset import Dataset, blocks

FOLDS = 10
MIN_ANSWERS = 100
LATEST_SHARE = 0.1
_WITHOUT_A_LOG = "Until there are more, `edformer init` makes a model from the catalogue alone"


@dataclass(frozen=True)
class BlockSplit:
    """Arrays by learner. A learner's first `trained` events train the network, and the rest validate it."""

    folds: NDArray[np.int64]  # nothing that is measured on a learner's own fold is used to predict them
    trained: NDArray[np.int64]
    sizes: NDArray[np.int64]

    def held_out(self, log: Log) -> NDArray[np.bool_]:
        """By event."""
        return np.arange(len(log.events)) >= (log.offsets[:-1] + self.trained).repeat(self.sizes)

    def event_groups(self, log: Log) -> NDArray[np.int64]:
        """Each event's fold, plus FOLDS if it is held out. Statistics are summed by these groups."""
        return self.folds.repeat(self.sizes) + FOLDS * self.held_out(log)


@dataclass(frozen=True)
class SplitDataset:
    dataset: Dataset
    splits: list[BlockSplit]
    share: float | None = None  # of learners to hold out, if the user chose it

    def __iter__(self) -> Iterator[tuple[Log, BlockSplit]]:
        return zip(blocks(self.dataset), self.splits, strict=True)

    def rest(self) -> "SplitDataset":
        """The split that trains on the learners who have events held out, and on no others."""
        splits = [
            replace(split, trained=split.sizes * (split.trained < split.sizes)) for split in self.splits
        ]
        return SplitDataset(self.dataset, splits)


def groups_outside(fold: int, held_out: bool) -> list[int]:
    """Those whose answers may be measured for a learner of this fold."""
    return [group for group in range(2 * FOLDS if held_out else FOLDS) if group % FOLDS != fold]


def split_learners(dataset: Dataset, share: float | None = None) -> SplitDataset:
    """Holds out `share` of the learners whole, and the latest events of as many others.

    Learners are drawn by a hash of their id, so neither the seed nor the order of the rows changes who is.
    """
    surveys = [_survey(log) for log in blocks(dataset)]
    draws, sizes, cuts, answers, correct = np.concatenate(surveys).T
    _check(answers, correct)
    chosen = share
    if share is None:
        share = min(np.clip(0.05 * sizes.sum(), 40_000, 200_000) / sizes.sum(), 0.1)

    order = np.lexsort([draws, answers == 0])
    count = min(math.ceil(share * np.count_nonzero(answers)), np.count_nonzero(answers) - 1)
    new, others = order[:count], order[count:]
    known = others[cuts[others] > 0][:count]
    folds = np.argsort(order) % FOLDS
    trained = sizes.copy()
    trained[new], trained[known] = 0, cuts[known]

    ends = np.cumsum([len(survey) for survey in surveys])[:-1]
    columns = (np.split(column, ends) for column in (folds, trained, sizes.copy()))
    return SplitDataset(dataset, list(map(BlockSplit, *columns)), chosen)


def _survey(log: Log) -> NDArray[np.int64]:
    """A row a learner: their draw, events, first latest event, answers and right answers."""
    learner, count = learner_of_events(log.offsets), len(log.learners)
    sizes = np.diff(log.offsets)
    opens = container_starts(log.events)
    opens[log.offsets[:-1]] = True
    starts = np.flatnonzero(opens)
    latest = log.offsets[:-1] + (sizes * (1 - LATEST_SHARE)).astype(np.int64)
    scored = answered(log.events)
    return np.column_stack(
        [
            [int.from_bytes(blake2b(name.encode(), digest_size=7).digest()) for name in log.learners],
            sizes,
            starts[np.searchsorted(starts, latest, "right") - 1] - log.offsets[:-1],
            np.bincount(learner[scored], minlength=count),
            np.bincount(learner[scored & (log.events["outcome"] == 1)], minlength=count),
        ]
    )


def _check(answers: NDArray[np.int64], correct: NDArray[np.int64]) -> None:
    if answers.sum() < MIN_ANSWERS:
        raise EdFormerError(
            f"the log has {answers.sum()} answered questions: training needs at least {MIN_ANSWERS}. "
            + _WITHOUT_A_LOG
        )
    if np.count_nonzero(answers) < 2:
        raise EdFormerError(
            "the log has answers of only one learner: training needs at least 2, to validate on one of them. "
            + _WITHOUT_A_LOG
        )
    if correct.sum() in (0, answers.sum()):
        raise EdFormerError(
            f"every answer in the log is {'right' if correct.any() else 'wrong'}: "
            "training needs both right and wrong answers"
        )
