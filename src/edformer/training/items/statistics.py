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
from edformer.training.data.split import FOLDS, SplitDataset
from edformer.training.items.easiness import Grouping, Sums, measured

ROUNDS = 3  # of judging learners by the questions, then questions by the learners
EMPTY = Vocabulary([], [], [], [], 0, [], [], [], [], 0.0)


@dataclass(frozen=True)
class ItemStatistics:
    listed: Vocabulary  # with the figures that the base model gave its questions, if there is one
    parts: Grouping
    tags: Grouping
    sums: Array  # [the groups of `event_groups`, the fields of Sums, questions]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The finished model's. It rests on every answer, those held out too."""
        return self.of_groups(range(len(self.sums)))

    def of_groups(self, groups: Iterable[int], unmet: Array | None = None) -> Vocabulary:
        """Measured on some groups alone, and as if nobody in them had answered the questions `unmet`."""
        sums = self.sums[list(groups)].sum(0)
        if unmet is not None:
            sums[:, unmet] = 0
        return measured(self.listed, Sums(*sums), self.parts, self.tags)


def item_statistics(data: SplitDataset, base: Vocabulary = EMPTY) -> ItemStatistics:
    """All that `base` lists keeps its place, so that a model can grow onto the result."""
    listed = _list_content(data.dataset, base)
    contents = [data.dataset.catalogue.questions.get(id_, Content()) for id_ in listed.questions]
    parts = Grouping.of(listed.parts, [[content.part] for content in contents])
    tags = Grouping.of(listed.tags, [content.tags for content in contents])
    shape = 2 * FOLDS, len(Sums._fields), len(listed.questions)
    statistics = ItemStatistics(listed, parts, tags, np.zeros(shape))
    numbers = QuestionNumbers(listed.questions)
    for _ in range(ROUNDS):
        easiness, sums = np.array(statistics.of_groups(range(FOLDS)).easiness), np.zeros(shape)
        for log, split in data:
            question = numbers.of_answers(log.events)
            place = split.event_groups(log)[answered(log.events)] * len(easiness) + question
            for field, values in enumerate(Sums.of_each_answer(log, question, easiness)):
                sums[:, field] += np.bincount(place, values, sums[:, field].size).reshape(len(sums), -1)
        statistics = replace(statistics, sums=sums)
    return statistics


def _list_content(dataset: Dataset, base: Vocabulary) -> Vocabulary:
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

    return replace(
        base,
        questions=grown(base.questions, sorted(met[QUESTION])),
        lectures=grown(base.lectures, sorted(met[LECTURE])),
        parts=grown(base.parts, sorted(parts, key=lambda part: (-parts[part], part))),
        tags=grown(base.tags, sorted(tags)),
        remeasured={},  # a fine-tuning log holds those answers
        options=max([base.options, highest_chosen + 1, *(key + 1 for key in keys if key is not None)]),
    )
