"""A model's skills and questions as arrays. Skills go by their numbers, and questions by their codes."""

from bisect import insort
from collections.abc import Iterable
from graphlib import TopologicalSorter
from itertools import chain
from typing import NamedTuple

import numpy as np

from edformer.model.catalogue import Catalogue, Content, Skill, SkillKind
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.ids import as_id, code_of, natural_order
from edformer.model.skills.odds import Array, logit, sigmoid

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
        self, vocabulary: Vocabulary, catalogue: Catalogue, earlier: "Curriculum | None" = None
    ) -> None:
        """An `earlier` one saves hashing and sorting the ids that it has."""
        ids = catalogue.questions.keys() | vocabulary.questions
        codes = dict(zip(earlier.texts, earlier.codes.tolist(), strict=True)) if earlier else {}
        self.texts: list[str] = _merged([text for text in codes if text in ids], ids - codes.keys())
        """The questions' ids. Lists and arrays by question have this order."""
        self.contents = [catalogue.questions.get(text, _BARE) for text in self.texts]
        self.codes: Array = np.array([codes.get(text) or code_of(text) for text in self.texts], np.int64)
        self.retired = np.array([bool(content.retired) for content in self.contents], bool)
        self.easiness, self.answers, self._default_easiness = _measures(vocabulary, self.texts)
        self._by_code = np.argsort(self.codes)
        self._sorted_codes = self.codes[self._by_code]

        self.kind = catalogue.skill_kind
        owned, titles = _skills_of_each(self.kind, self.texts, self.contents)
        self.skills = sorted({skill for own in owned for skill in own}, key=natural_order)
        self.ids = [as_id(skill) for skill in self.skills]
        self.numbers = {skill: number for number, skill in enumerate(self.skills)}
        self.no_skill, self.size = len(self.skills), len(self.skills) + 1
        described = [catalogue.skills.get(skill) or Skill() for skill in self.skills]
        self.names = [
            one.name or titles.get(skill) for skill, one in zip(self.skills, described, strict=True)
        ]
        self.requires = [self._known(one.requires) for one in described]
        graph = {number: others for number, others in enumerate(self.requires) if others}
        self.requiring = [number for number in TopologicalSorter(graph).static_order() if number in graph]
        """The skills that have requirements, in an order that puts each after those that it requires."""
        self.depth = np.zeros(self.size, np.int64)  # the length of each skill's chain of requirements
        for number in self.requiring:
            self.depth[number] = 1 + self.depth[graph[number]].max()

        # One extra entry follows the questions, and stands for any question that is unknown.
        known = {own: self._known(own) or [self.no_skill] for own in {*owned, ()}}
        numbered = [known[own] for own in (*owned, ())]
        self.skill_counts = np.array([len(own) for own in numbered])
        self._first_skills = np.cumsum(self.skill_counts) - self.skill_counts
        self._skills = np.array([skill for own in numbered for skill in own])
        authored = np.array([vocabulary.authored.get(text, 0.0) for text in self.texts])
        self.easiness = np.where(
            np.isnan(self.easiness), self._suggested_easiness() + authored, self.easiness
        )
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


def _skills_of_each(
    kind: SkillKind, texts: list[str], contents: list[Content]
) -> tuple[list[tuple[str, ...]], dict[str, str]]:
    """Each question's skills, and the questions' titles by id if questions are their own skills."""
    if kind == "tag":
        return [content.tags for content in contents], {}
    if kind == "part":
        return [() if content.part is None else (content.part,) for content in contents], {}
    titles = {text: content.title for text, content in zip(texts, contents, strict=True) if content.title}
    return [(text,) for text in texts], titles


def _measures(vocabulary: Vocabulary, texts: list[str]) -> tuple[Array, Array, float]:
    """Each question's easiness or NaN, the answers that it rests on, and the easiness of an unknown question.

    Training's easiness is of first attempts, but a learner's evidence includes repeats. So all are shifted
    alike, to have the same mean as the raw easiness, which counts every answer.
    """
    own = vocabulary.easiness, vocabulary.raw_easiness, vocabulary.discrimination, vocabulary.support
    later = np.fromiter(chain.from_iterable(vocabulary.remeasured.values()), float).reshape(-1, 4)
    figures = np.vstack([np.array(own).T, later, [np.nan, 0, 0, 0]])
    places = dict(zip([*vocabulary.questions, *vocabulary.remeasured], range(len(figures)), strict=False))
    at = np.array([places.get(text, -1) for text in texts], np.int64)
    easiness, raw, support = figures[at, 0], figures[at, 1], figures[at, 3].astype(np.int64)
    shift = np.nan_to_num(raw - easiness) @ support / max(support.sum(), 1)
    easiness = np.where(
        support > 0, easiness + shift, np.where(at >= len(vocabulary.questions), easiness, np.nan)
    )
    usual = logit(np.average(sigmoid(raw), weights=support)) if support.any() else vocabulary.default_easiness
    return easiness, support, float(usual)


def _merged(ordered: list[str], new: set[str]) -> list[str]:
    if len(new) > len(ordered) // 32:
        return sorted([*ordered, *new], key=natural_order)
    for text in new:
        insort(ordered, text, key=natural_order)
    return ordered
