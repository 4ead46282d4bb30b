"""Counts what a log holds, to give the vocabulary and each question's easiness."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edformer.catalogue import Content
from edformer.evaluation.answers import QuestionNumbers
from edformer.evaluation.scores import Array
from edformer.events import LECTURE, QUESTION, answered
from edformer.features.vocabulary import Vocabulary
from edformer.ids import id_of
from edformer.logs.dataset import Dataset, blocks
from edformer.training.data.split import FOLDS, HELD_OUT, SplitDataset
from edformer.training.items.easiness import Grouping, Sums, measured

ROUNDS = 3  # of judging learners by the questions, then questions by the learners
EMPTY = Vocabulary([], [], [], [], 0, [], [], [], [], 0.0)


@dataclass(frozen=True)
class ItemStatistics:
    listed: Vocabulary  # with the figures that the base model gave its questions, if there is one
    chosen_options: bool
    groups: list[Grouping]
    sums: Array  # [FOLDS + 1, the fields of Sums, questions]: the last row is of what is held out

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The finished model's. It rests on every answer, those held out too."""
        return self._counting(range(FOLDS + 1))

    def without(self, fold: int) -> Vocabulary:
        """For a learner of this fold, whose own answers would leak their labels through the easiness."""
        return self._counting(other for other in range(HELD_OUT) if other != fold)

    def _counting(self, folds: Iterable[int]) -> Vocabulary:
        return measured(self.listed, Sums(*self.sums[list(folds)].sum(0)), self.groups)


def item_statistics(data: SplitDataset, base: Vocabulary = EMPTY) -> ItemStatistics:
    """All that `base` lists keeps its place, so that a model can grow onto the result."""
    listed, chosen_options = _list_content(data.dataset, base)
    contents = [data.dataset.catalogue.questions.get(id_, Content()) for id_ in listed.questions]
    groups = [
        Grouping.of([[content.part] if content.part else [] for content in contents]),
        Grouping.of([content.tags for content in contents]),
    ]
    shape = FOLDS + 1, len(Sums._fields), len(listed.questions)
    statistics = ItemStatistics(listed, chosen_options, groups, np.zeros(shape))
    numbers = QuestionNumbers(listed.questions)
    for _ in range(ROUNDS):
        easiness, sums = np.array(statistics.without(HELD_OUT).easiness), np.zeros(shape)
        for log, split in data:
            question = numbers.of_answers(log)
            place = split.event_folds(log)[answered(log.events)] * len(easiness) + question
            for field, values in enumerate(Sums.of_each_answer(log, question, easiness)):
                sums[:, field] += np.bincount(place, values, sums[:, field].size).reshape(FOLDS + 1, -1)
        statistics = replace(statistics, sums=sums)
    return statistics


def _list_content(dataset: Dataset, base: Vocabulary) -> tuple[Vocabulary, bool]:
    met: dict[int, Counter[str]] = {QUESTION: Counter(), LECTURE: Counter()}
    highest_chosen = -1
    for log in blocks(dataset):
        for kind, counter in met.items():
            codes, counts = np.unique(log.events["content"][log.events["kind"] == kind], return_counts=True)
            ids = (str(id_of(code, log.names)) for code in codes.tolist())
            counter.update(dict(zip(ids, counts.tolist(), strict=True)))
        highest_chosen = int(log.events["option"].max(initial=highest_chosen))

    catalogue = dataset.catalogue
    parts: Counter[str] = Counter()
    tags: set[str] = set()
    for kind, described in [(QUESTION, catalogue.questions), (LECTURE, catalogue.lectures)]:
        for id_, count in met[kind].items():
            content = described.get(id_, Content())
            tags.update(content.tags)
            if content.part:
                parts[content.part] += count
    keys = [content.correct_option for content in catalogue.questions.values()]

    def grown(old: list[str], new: Iterable[str]) -> list[str]:
        return list(dict.fromkeys([*old, *new]))

    listed = replace(
        base,
        questions=grown(base.questions, sorted(met[QUESTION])),
        lectures=grown(base.lectures, sorted(met[LECTURE])),
        parts=grown(base.parts, sorted(parts, key=lambda part: (-parts[part], part))),
        tags=grown(base.tags, sorted(tags)),
        options=max([base.options, highest_chosen + 1, *(key + 1 for key in keys if key is not None)]),
    )
    return listed, highest_chosen >= 0
