"""A model's skills and questions as arrays. Skills go by their numbers, and questions by their codes."""

from collections.abc import Iterable
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from edformer.model.catalogue import Catalogue, Content, Skill
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.ids import as_id, natural_order
from edformer.model.skills.odds import Array, logit, sigmoid
from edformer.model.skills.questions import QuestionTable

_BARE = Content()


class Pool(NamedTuple):
    """Some questions, and one (question, skill) pair for each skill of each question."""

    codes: Array
    easiness: Array
    question: Array  # by pair: an index into `codes` and `easiness`
    skill: Array  # by pair

    def by_skill(self) -> "Pool":
        order = np.argsort(self.skill, kind="stable")
        return self._replace(question=self.question[order], skill=self.skill[order])

    def totals(self, by_pair: Array, size: int) -> Array:
        return np.bincount(self.skill, by_pair, size)


class Curriculum:
    """A skill is a tag; without tags, a part; without either, a question.

    The last number, `no_skill`, gathers the questions that have none, and those that the model does not know.
    """

    def __init__(
        self, vocabulary: Vocabulary, catalogue: Catalogue, table: QuestionTable | None = None
    ) -> None:
        self.table = table = table or QuestionTable(vocabulary, catalogue)
        self.texts, self.contents, self.kind = table.texts, table.contents, table.kind
        """The questions' ids, and so on. Lists and arrays by question have one order."""
        self.codes, self.retired, self.answers = (
            table.rows[name].copy() for name in ("code", "retired", "answers")
        )
        self.easiness, self._default_easiness = _measures(table.rows, vocabulary.default_easiness)
        self._by_code = np.argsort(self.codes)
        self._sorted_codes = self.codes[self._by_code]

        # One extra entry follows the questions, and stands for any question that is unknown.
        sets, owned = list(table.skill_sets), np.append(table.rows["skills"], 0)
        in_use = np.flatnonzero(np.bincount(owned)).tolist()
        self.skills = sorted({skill for number in in_use for skill in sets[number]}, key=natural_order)
        self.ids = [as_id(skill) for skill in self.skills]
        self.numbers = {skill: number for number, skill in enumerate(self.skills)}
        self.no_skill, self.size = len(self.skills), len(self.skills) + 1
        described = [catalogue.skills.get(skill) or Skill() for skill in self.skills]
        titled = catalogue.questions if self.kind == "question" else {}
        self.names = [
            one.name or titled.get(skill, _BARE).title or None
            for skill, one in zip(self.skills, described, strict=True)
        ]
        self.requires = [self._known(one.requires) for one in described]
        graph = {number: others for number, others in enumerate(self.requires) if others}
        self.requiring = [number for number in TopologicalSorter(graph).static_order() if number in graph]
        """The skills that have requirements, in an order that puts each after those that it requires."""
        self.depth = np.zeros(self.size, np.int64)  # the length of each skill's chain of requirements
        for number in self.requiring:
            self.depth[number] = 1 + self.depth[graph[number]].max()

        numbered = [self._known(own) or [self.no_skill] for own in sets]
        counts = np.array([len(own) for own in numbered])
        self.skill_counts, self._first_skills = counts[owned], (np.cumsum(counts) - counts)[owned]
        self._skills = np.array([skill for own in numbered for skill in own])
        suggested = self._suggested_easiness() + table.rows["authored"]
        self.easiness = np.where(np.isnan(self.easiness), suggested, self.easiness)
        self._whole = self.pool(self.codes).by_skill()
        self.in_use = self.pool(self._sorted_codes[~self.retired[self._by_code]]).by_skill()
        self.typical = self._typical_easiness()

    def rows(self, codes: Array) -> Array:
        """The index of each question, or -1."""
        if not len(self.codes):
            return np.full(len(codes), -1)
        at = np.searchsorted(self._sorted_codes, codes).clip(max=len(self.codes) - 1)
        return np.where(self._sorted_codes[at] == codes, self._by_code[at], -1)

    def pool(self, codes: Array) -> Pool:
        rows = self.rows(codes)
        counts = self.skill_counts[rows]
        question = np.arange(len(rows)).repeat(counts)
        places = np.arange(len(question)) + (self._first_skills[rows] - np.cumsum(counts) + counts)[question]
        return Pool(codes, self.easiness_of(rows), question, self._skills[places])

    def easiness_of(self, rows: Array) -> Array:
        easiness = np.full(len(rows), self._default_easiness)
        easiness[rows >= 0] = self.easiness[rows[rows >= 0]]
        return easiness

    def skills_of(self, code: int) -> Array:
        [row] = self.rows(np.array([code]))
        return self._skills[self._first_skills[row] :][: self.skill_counts[row]]

    def questions_of(self, skill: int) -> Array:
        """The indices of the skill's questions, in rising order, retired ones included."""
        return self._whole.question[slice(*np.searchsorted(self._whole.skill, [skill, skill + 1]))]

    def _known(self, skills: Iterable[str]) -> list[int]:
        return [self.numbers[skill] for skill in dict.fromkeys(skills) if skill in self.numbers]

    def _suggested_easiness(self) -> Array:
        """For each question, the mean easiness of its skills' questions, weighted by their answers."""
        pool = self.pool(self.codes)
        answers = self.answers[pool.question]
        sums = (
            pool.totals(answers * np.nan_to_num(pool.easiness[pool.question]), self.size)
            + self._default_easiness
        )
        of_skills = sums / (pool.totals(answers, self.size) + 1)
        return np.bincount(pool.question, of_skills[pool.skill]) / np.bincount(pool.question)

    def _typical_easiness(self) -> Array:
        """By skill: that of its mean chance. Questions are weighted by how often training met them."""
        question, skill = self._whole.question, self._whole.skill
        in_use = np.bincount(skill, ~self.retired[question], self.size) > 0
        weight = (1.0 + self.answers[question]) * ~(self.retired[question] & in_use[skill])
        total, chance = np.bincount(skill, weight, self.size), sigmoid(self.easiness[question])
        typical = np.full(self.size, self._default_easiness)
        typical[total > 0] = logit(
            np.bincount(skill, weight * chance, self.size)[total > 0] / total[total > 0]
        )
        return typical


def _measures(rows: Array, default: float) -> tuple[Array, float]:
    """Each question's easiness or NaN, and the easiness of an unknown question.

    Training's easiness is of first attempts, but a learner's evidence includes repeats. So all are shifted
    alike, to have the same mean as the raw easiness, which counts every answer.
    """
    easiness, raw, support = rows["easiness"], rows["raw_easiness"], rows["answers"]
    shift = (np.nan_to_num(raw - easiness) * support).sum() / max(support.sum(), 1)
    usual = logit(np.average(sigmoid(raw), weights=support)) if support.any() else default
    return easiness + shift * (support > 0), float(usual)
