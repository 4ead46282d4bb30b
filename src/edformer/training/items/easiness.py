"""Measures questions as item response theory does: allowing for who answered them, and on which attempt.

It works from sums by question, so any set of folds is measured without another pass over the log.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from edformer.evaluation.answers import abilities, slope_evidence
from edformer.evaluation.scores import Array, sigmoid
from edformer.events import Log, answered
from edformer.features.vocabulary import Vocabulary
from edformer.logs.blocks import learner_of_events

USUAL_EASINESS = 0.6  # where nothing is known: about 65% right
PRIOR_ANSWERS = 5  # raw easiness is smoothed as if this many more answers were of the average
# The precisions of normal priors, in logits.
QUESTION_PRIOR = 1.2  # around what its part and tags suggest
GROUP_PRIOR = 8.0
DISCRIMINATION_PRIOR = 4.0


class Sums(NamedTuple):
    answers: Array
    correct: Array
    advantage: Array  # in logits: the learner's ability, plus what having met the question before adds
    ability: Array
    ability_squares: Array
    ability_if_correct: Array

    @classmethod
    def of_each_answer(cls, log: Log, question: Array, easiness: Array) -> Self:
        scored = answered(log.events)
        outcome = log.events["outcome"][scored].astype(np.int64)
        ability = abilities(log, easiness[question])

        attempt = attempt_kinds(learner_of_events(log.offsets)[scored] * len(easiness) + question, outcome)
        effect = np.zeros(3)
        for _ in range(3):
            expected = sigmoid(easiness[question] + ability + effect[attempt])
            information = np.bincount(attempt, expected * (1 - expected), 3) + GROUP_PRIOR
            effect += (np.bincount(attempt, outcome - expected, 3) / information).clip(-1, 1)
        advantage = ability + effect[attempt] - effect[0]
        return cls(np.ones(len(outcome)), outcome, advantage, ability, ability**2, ability * outcome)


def attempt_kinds(pair: Array, outcome: Array) -> Array:
    """By answer, whose `pair` numbers its learner and question: 0 if it is the first, and then 1 after a
    wrong answer, or 2 after a right one."""
    order, kinds = np.argsort(pair, kind="stable"), np.zeros(len(pair), np.int64)
    kinds[order[1:]] = np.where(np.diff(pair[order]) == 0, 1 + outcome[order[:-1]], 0)
    return kinds


class Grouping(NamedTuple):
    """Which question is in which group (a part, or a tag), a pair at a time."""

    questions: Array
    groups: Array
    size: int

    @classmethod
    def of(cls, names: Sequence[str], groups_of_questions: Sequence[Sequence[str | None]]) -> Self:
        """Groups that are not among `names` are left out."""
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
        pairs = [
            (question, numbers[name])
            for question, groups in enumerate(groups_of_questions)
            for name in dict.fromkeys(groups)
            if name in numbers
        ]
        questions, groups = np.array(pairs, np.int64).reshape(-1, 2).T
        return cls(questions, groups, len(names))

    def effects(self, totals: Array, weights: Array) -> tuple[Array, Array]:
        """Each group's shrunken `totals / weights`, and for each question the mean of its groups'."""
        total, weight = (
            np.bincount(self.groups, one[self.questions], self.size) for one in (totals, weights)
        )
        effects, counts = total / (weight + GROUP_PRIOR), np.bincount(self.questions, minlength=len(totals))
        return effects, np.bincount(self.questions, effects[self.groups], len(totals)) / counts.clip(1)


def measured(listed: Vocabulary, sums: Sums, parts: Grouping, tags: Grouping) -> Vocabulary:
    """`listed` with figures for all its questions. Those that it has already count as earlier answers."""

    def earlier(values: Sequence[float]) -> Array:
        return np.pad(np.array(values, float), (0, len(listed.questions) - len(values)))

    support, earlier_raw = earlier(listed.support), earlier(listed.raw_easiness)
    answers, correct = sums.answers + support, sums.correct + support * sigmoid(earlier_raw)
    advantage = (sums.advantage + support * (earlier_raw - earlier(listed.easiness))) / answers.clip(1)
    mean = (correct.sum() + 1) / (answers.sum() + 2)
    share = (correct + PRIOR_ANSWERS * mean) / (answers + PRIOR_ANSWERS)
    raw, default = np.log(share / (1 - share)), float(np.log(mean / (1 - mean)))

    easiness = raw - advantage
    for _ in range(6):  # Newton's method
        expected = sigmoid(easiness + advantage)
        information = answers * expected * (1 - expected)
        total = information * easiness + correct - answers * expected
        shrink = QUESTION_PRIOR / (information + QUESTION_PRIOR)
        prior = np.full(len(raw), default)
        effects = []
        for grouping in parts, tags:
            of_groups, of_questions = grouping.effects(
                shrink * (total - information * prior), shrink * information
            )
            effects.append(of_groups.round(5).tolist())
            prior += of_questions
        easiness += (shrink * (total / QUESTION_PRIOR + prior) - easiness).clip(-1, 1)

    own = _discrimination(sums)
    discrimination = own + (earlier(listed.discrimination) - own) * support / answers.clip(1)
    return replace(
        listed,
        easiness=easiness.round(5).tolist(),
        raw_easiness=raw.round(5).tolist(),
        discrimination=discrimination.round(5).tolist(),
        support=answers.astype(int).tolist(),
        default_easiness=default,
        part_effects=effects[0],
        tag_effects=effects[1],
    )


def _discrimination(sums: Sums) -> Array:
    """The slope of the logit of a right answer on ability, less the slope over all questions."""
    covariance, information = slope_evidence(
        sums.answers, sums.correct, sums.ability, sums.ability_squares, sums.ability_if_correct
    )
    common = covariance.sum() / (information.sum() + DISCRIMINATION_PRIOR)
    return 2 * (covariance - common * information) / (information + DISCRIMINATION_PRIOR)  # type: ignore[no-any-return]
