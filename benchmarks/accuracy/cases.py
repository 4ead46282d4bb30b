"""The logs, and how each is divided into learners to train on and learners to score."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edformer.model.blocks import chosen_events, digest_of, joined, learner_range
from edformer.model.dataset import Dataset, LoadedDataset, blocks
from edformer.model.events import NO_TIME, QUESTION, UNKNOWN, Log, answered
from edformer.training.datasets.files import replacing
from edformer.training.datasets.formats.hdf5 import PreparedWriter
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.source import open_log


def blanked(**fields: float) -> Callable[[Log], Log]:
    def change(log: Log) -> Log:
        events = log.events.copy()
        for name, value in fields.items():
            events[name] = value
        return replace(log, events=events)

    return change


def drawn(name: str) -> float:
    """A number from 0 to 1 that is as good as random, and the same in every run."""
    return int.from_bytes(blake2b(name.encode(), digest_size=4).digest()) / 2**32


def without_details(log: Log) -> Log:
    return replace(log, details=None)


def part_of(whole: Dataset, log: Log) -> LoadedDataset:
    return LoadedDataset(
        log,
        whole.catalogue,
        digest_of([log]),
        times_mark_answers=whole.times_mark_answers,
        pass_mark=whole.pass_mark,
        roles=whole.roles,
    )


@dataclass(frozen=True)
class Case:
    """Paths are within the folder of data."""

    train: str
    test: str | None = None  # without one, the learners are cross-validated
    questions: str | None = None
    lectures: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    folds: int = 3
    seeded: bool = False  # whether it takes every seed though it is cross-validated, as a small gain needs
    learners: int | None = None  # train on only so many
    variant_of: str | None = None  # a case that scores the same answers, with a signal that `change` removes
    change: Callable[[Log], Log] = field(default=blanked())

    def splits(self, data: Path) -> list[tuple[Dataset, Dataset]]:
        """Each is what to train on, and what to score."""
        questions, lectures = (data / name if name else None for name in (self.questions, self.lectures))
        whole = open_log(data / self.train, questions, lectures, self.options)
        log = joined(list(blocks(whole)))
        if self.test:
            test = open_log(data / self.test, questions, lectures, self.options)
            order = np.argsort([blake2b(name.encode()).hexdigest() for name in log.learners])
            return [
                (self._part(whole, log, np.sort(order[: self.learners])) if self.learners else whole, test)
            ]
        # Dealt by their numbers of answers, the folds are of one size.
        order = np.argsort(
            [answered(log.history(one)).sum() for one in range(len(log.learners))], kind="stable"
        )
        dealt = np.argsort(order) % self.folds
        return [
            (
                self._part(whole, log, np.flatnonzero(dealt != fold)),
                self._part(whole, log, np.flatnonzero(dealt == fold)),
            )
            for fold in range(self.folds)
        ]

    def _part(self, whole: Dataset, log: Log, learners: NDArray[np.intp]) -> Dataset:
        return part_of(whole, self.change(joined([learner_range(log, one, one + 1) for one in learners])))


def write(dataset: Dataset, path: Path) -> None:
    with replacing(path) as temporary, PreparedWriter(temporary) as writer:
        for log in blocks(dataset):
            writer.add(log)
        writer.finish(
            dataset.catalogue,
            dataset.digest,
            dataset.has_row_ids,
            dataset.times_mark_answers,
            [],
            dataset.pass_mark,
            dataset.roles,
        )


_STATICS = Case("statics/train.tsv", "statics/test.tsv")
_ALGEBRA = Case("algebra/train.csv.gz", "algebra/test.csv.gz")
_KT1 = Case("ednet/kt1_timed.csv.gz", questions="ednet/questions.csv", folds=2)
_RIIID = Case("riiid/train.csv", questions="riiid/questions.csv", lectures="riiid/lectures.csv")
_FORGET = Case("forget_se/log.csv", options=ReadOptions(pass_mark=0.5))
_HINTS = Case("hints/log.csv", folds=5, seeded=True)

CASES = {
    "ednet": Case("ednet/train.csv.gz", "ednet/test.csv.gz", "ednet/questions.csv"),
    "statics": _STATICS,
    "cloze": Case("cloze/train.csv.gz", "cloze/test.csv.gz"),
    "algebra": _ALGEBRA,
    "statics-25": replace(_STATICS, learners=25),
    "algebra-25": replace(_ALGEBRA, learners=25),
    "kt1": _KT1,
    "kt1-no-times": replace(_KT1, variant_of="kt1", change=blanked(time=NO_TIME, prior_elapsed=np.nan)),
    "kt1-no-options": replace(_KT1, variant_of="kt1", change=blanked(option=UNKNOWN)),
    "riiid": _RIIID,
    "riiid-no-lectures": replace(
        _RIIID, variant_of="riiid", change=lambda log: chosen_events(log, log.events["kind"] == QUESTION)
    ),
    "forget-se": _FORGET,
    "forget-se-no-scores": replace(_FORGET, variant_of="forget-se", change=without_details),
    "hints": _HINTS,
    "hints-no-attributes": replace(_HINTS, variant_of="hints", change=without_details),
    "hints-templates": Case(
        "hints/log.csv", options=ReadOptions(question_attribute=("template_id",)), folds=5
    ),
    "hints-no-templates": Case("hints/log.csv", folds=5, variant_of="hints-templates"),
}
