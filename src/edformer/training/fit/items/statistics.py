"""Counts what a log holds, to give the vocabulary and each question's easiness."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edformer.model.catalogue import Catalogue, Content
from edformer.model.dataset import Dataset, blocks
from edformer.model.difficulty import QUESTION_PRIOR
from edformer.model.events import LECTURE, QUESTION
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.ids import id_of
from edformer.training.evaluation.answers import AnswerSums
from edformer.training.evaluation.scores import Array
from edformer.training.fit.data.split import FOLDS, SplitDataset
from edformer.training.fit.items.abilities import Ratings, rate
from edformer.training.fit.items.easiness import Sums, measured
from edformer.training.fit.items.prior import Prior

EMPTY = Vocabulary([], [], [], [], 0, [], [], [], [], 0.0)
_LIKENESS = 0.02, 0.8  # its bounds


@dataclass(frozen=True)
class ItemStatistics:
    ratings: Ratings
    sums: Array  # [the groups of `event_groups`, the fields of Sums, questions]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The vocabulary that rests on every answer, those held out too."""
        return self.of_groups(range(len(self.sums)))

    def of_groups(self, groups: Iterable[int], unmet: Array | None = None) -> Vocabulary:
        """A vocabulary measured on these groups alone, as if nobody had answered the questions `unmet`."""
        sums = self.sums[list(groups)].sum(0)
        if unmet is not None:
            sums[:, unmet] = 0
        return measured(self.ratings.prior, Sums(*sums))

    def answer_sums(self) -> AnswerSums:
        """The sums over the whole log, for the audit."""
        listed = self.ratings.prior.listed
        widths = [(2,), (2,), (), *[(listed.options,)] * 3]
        sums = AnswerSums(*(np.zeros((len(listed.questions), *width)) for width in widths))
        for log, rated in zip(blocks(self.ratings.dataset), self.ratings, strict=True):
            np.add.at(sums.by_outcome, (rated.question, rated.outcome), 1.0)
            np.add.at(sums.ability_by_outcome, (rated.question, rated.outcome), rated.ability)
            np.add.at(sums.ability_squares, rated.question, rated.ability**2)
            option = log.events["option"][rated.events]
            chose = option >= 0
            chosen = rated.question[chose], option[chose]
            np.add.at(sums.by_option, chosen, 1.0)
            np.add.at(sums.ability_by_option, chosen, rated.ability[chose])
            np.add.at(sums.right_by_option, chosen, rated.outcome[chose])
        return sums


def item_statistics(
    data: SplitDataset, base: Vocabulary = EMPTY, groups: Sequence[str] = ()
) -> ItemStatistics:
    """Measures the log's questions. All that `base` lists keeps its place, so its weights can be reused."""
    listed, catalogue = _list_content(data.dataset, base, groups), data.dataset.catalogue
    prior = Prior.of(listed, catalogue)
    if groups:  # one template may fix a question's difficulty, and another attribute say nothing of it
        plain = _statistics(data, Prior.of(replace(listed, group_effects={}), catalogue)).vocabulary
        prior = replace(prior, likeness={name: _likeness(plain, catalogue, name) for name in groups})
    return _statistics(data, prior)


def _likeness(vocabulary: Vocabulary, catalogue: Catalogue, attribute: str) -> float:
    """The correlation between two questions of a group, in what their parts and tags do not explain."""
    surprises = np.array(vocabulary.easiness) - Prior.of(vocabulary, catalogue).suggested
    values = [catalogue.questions.get(id_, Content()).group(attribute) for id_ in vocabulary.questions]
    grouped = [at for at, value in enumerate(values) if value is not None]
    group, own = np.unique([str(values[at]) for at in grouped], return_inverse=True)[1], surprises[grouped]
    others = np.bincount(group)[group] - 1
    products = own * (np.bincount(group, own)[group] - own) / others.clip(1)
    return float(np.clip(products.sum() / (own**2 @ (others > 0) + QUESTION_PRIOR**-1), *_LIKENESS))


def _statistics(data: SplitDataset, prior: Prior) -> ItemStatistics:
    ratings = rate(data.dataset, [split.learnt for split in data.splits], prior)
    sums = np.zeros((2 * FOLDS, len(Sums._fields), len(prior.suggested)))
    for (log, split), answers in zip(data, ratings, strict=True):
        place = split.event_groups(log)[answers.events] * len(prior.suggested) + answers.question
        for field, values in enumerate(Sums.of_each(answers)):
            sums[:, field] += np.bincount(place, values, sums[:, field].size).reshape(len(sums), -1)
    return ItemStatistics(ratings, sums)


def _list_content(dataset: Dataset, base: Vocabulary, groups: Sequence[str]) -> Vocabulary:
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

    def effects(name: str) -> dict[str, float]:
        values = {catalogue.questions.get(id_, Content()).group(name) for id_ in met[QUESTION]}
        return dict.fromkeys(sorted(one for one in values if one is not None), 0.0) | base.group_effects.get(
            name, {}
        )

    return replace(
        base,
        group_effects={name: effects(name) for name in groups},
        questions=grown(base.questions, sorted(met[QUESTION])),
        lectures=grown(base.lectures, sorted(met[LECTURE])),
        parts=grown(base.parts, sorted(parts, key=lambda part: (-parts[part], part))),
        tags=grown(base.tags, sorted(tags)),
        remeasured={},  # a fine-tuning log holds those answers
        options=max([base.options, highest_chosen + 1, *(key + 1 for key in keys if key is not None)]),
    )
