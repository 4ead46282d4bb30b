"""Measures questions again from answers that a model was not trained on.

An answer's logit is the sum of its question's easiness, its learner's ability, and an effect of its kind of
attempt. Newton's method fits them in turn. What the model says of a question is its prior, and the stronger
the more answers it rests on. So the result does not depend on any earlier measuring.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edformer.evaluation.answers import ABILITY_PRIOR
from edformer.evaluation.scores import Array, sigmoid
from edformer.events import answered
from edformer.features.items import item_table
from edformer.features.vocabulary import Figures, Vocabulary
from edformer.ids import code_of
from edformer.logs.blocks import from_places, learner_of_events
from edformer.logs.dataset import Dataset, blocks
from edformer.model.folder import ModelFolder
from edformer.model.marks import Hashes, events_learnt
from edformer.training.items.easiness import (
    GROUP_PRIOR,
    PRIOR_ANSWERS,
    QUESTION_PRIOR,
    USUAL_EASINESS,
    Grouping,
    attempt_kinds,
)
from edformer.tutoring.odds import logit

MOST_ROUNDS = 30
_SETTLED = 0.003  # in logits
_STEP = 0.7  # of the way: questions and attempts both answer to the same residuals
_LEVEL_PRIOR = 20  # answers of the usual easiness


class Remeasured(NamedTuple):
    vocabulary: Vocabulary
    answers: int  # that counted
    unlisted: int  # answers to questions that the model does not have


class _Answers(NamedTuple):
    """One block's answers to the model's questions."""

    learner: Array
    question: Array
    attempt: Array
    outcome: Array
    new: Array  # whether the model was not trained on it. The others only tell the learners' abilities.
    unlisted: int


def remeasured(model: ModelFolder, dataset: Dataset, trained: Hashes) -> Remeasured:
    """`trained` has the marks of the answers that the model's own figures count already."""
    vocabulary = replace(model.vocabulary, remeasured={})
    ids = sorted({*vocabulary.questions, *model.catalogue.questions}, key=code_of)
    codes = np.array([code_of(id_) for id_ in ids], np.int64)
    answers, correct, unlisted = np.zeros(len(ids)), np.zeros(len(ids)), 0
    for some in _answers(dataset, codes, trained):
        answers += np.bincount(some.question, some.new, len(ids))
        correct += np.bincount(some.question, some.new * some.outcome, len(ids))
        unlisted += some.unlisted
    if not answers.any():
        return Remeasured(vocabulary, 0, unlisted)

    groupings = []
    if not vocabulary.questions:  # never trained, so its level, parts and tags are to be measured too
        share = (correct.sum() + _LEVEL_PRIOR * sigmoid(np.array(USUAL_EASINESS))) / (
            answers.sum() + _LEVEL_PRIOR
        )
        vocabulary = replace(
            vocabulary,
            default_easiness=float(logit(share)),
            part_effects=[0.0] * len(vocabulary.parts),
            tag_effects=[0.0] * len(vocabulary.tags),
        )
        contents = [model.catalogue.questions[id_] for id_ in ids]
        groupings = [
            Grouping.of(vocabulary.parts, [[content.part] for content in contents]),
            Grouping.of(vocabulary.tags, [content.tags for content in contents]),
        ]
    items = item_table(model.spec, vocabulary, model.catalogue)[0][2:]
    items = items[np.searchsorted(items["key"], codes)]
    support, share = items["support"].astype(float), sigmoid(items["raw_easiness"].astype(float))
    prior = _Prior(items["easiness"].astype(float), QUESTION_PRIOR + support * share * (1 - share), groupings)
    easiness, effects = _fit(dataset, codes, trained, prior)
    if groupings:
        vocabulary = replace(vocabulary, part_effects=effects[0], tag_effects=effects[1])

    share = np.where(support > 0, share, sigmoid(np.array(vocabulary.default_easiness)))
    raw = logit((correct + (support + PRIOR_ANSWERS) * share) / (answers + support + PRIOR_ANSWERS))
    columns = np.column_stack([easiness, raw, items["discrimination"]]).round(5).tolist()
    figures = {
        ids[at]: Figures._make([*columns[at], int(support[at] + answers[at])])
        for at in np.flatnonzero(answers)
    }
    return Remeasured(replace(vocabulary, remeasured=figures), int(answers.sum()), unlisted)


class _Prior(NamedTuple):
    mean: Array
    precision: Array
    groupings: list[Grouping]  # whose effects are added to the mean


def _fit(dataset: Dataset, codes: Array, trained: Hashes, prior: _Prior) -> tuple[Array, list[list[float]]]:
    """Each question's easiness, and the effects of each grouping."""
    easiness, of_attempt, effects = prior.mean.copy(), np.zeros(3), list[list[float]]()
    for _ in range(MOST_ROUNDS):
        by_question, by_attempt = np.zeros((2, len(codes))), np.zeros((2, 3))
        for some in _answers(dataset, codes, trained):
            chance = _with_abilities(some, easiness[some.question] + of_attempt[some.attempt])
            for row, values in enumerate([some.outcome - chance, chance * (1 - chance)]):
                by_question[row] += np.bincount(some.question, values * some.new, len(codes))
                by_attempt[row] += np.bincount(some.attempt, values, 3)
        slope, information = by_question
        total, shrink = information * easiness + slope, prior.precision / (information + prior.precision)
        mean, effects = prior.mean.copy(), []
        for grouping in prior.groupings:
            of_groups, of_questions = grouping.effects(
                shrink * (total - information * mean), shrink * information
            )
            effects.append(of_groups.round(5).tolist())
            mean += of_questions
        change = (shrink * (total / prior.precision + mean) - easiness).clip(-1, 1)
        easiness += _STEP * change
        slope, information = by_attempt
        of_attempt += _STEP * ((slope - GROUP_PRIOR * of_attempt) / (information + GROUP_PRIOR)).clip(-1, 1)
        if prior.groupings:  # no trained question sets the scale, so it is that of first attempts
            of_attempt[0] = 0
        if abs(change).max() < _SETTLED:
            break
    return easiness, effects


def _with_abilities(answers: _Answers, logits: Array) -> Array:
    """The chance of each answer being right, once its learner's ability is fitted."""
    ability = np.zeros(answers.learner.max(initial=0) + 1)
    for _ in range(4):
        chance = sigmoid(logits + ability[answers.learner])
        slope = np.bincount(answers.learner, answers.outcome - chance, len(ability)) - ABILITY_PRIOR * ability
        information = np.bincount(answers.learner, chance * (1 - chance), len(ability)) + ABILITY_PRIOR
        ability += (slope / information).clip(-1, 1)
    return sigmoid(logits + ability[answers.learner])


def _answers(dataset: Dataset, codes: Array, trained: Hashes) -> Iterator[_Answers]:
    for log in blocks(dataset):
        scored, learner = answered(log.events), learner_of_events(log.offsets)
        new = from_places(log, events_learnt(log, trained))
        listed = scored & np.isin(log.events["content"], codes)
        question, outcome = (
            np.searchsorted(codes, log.events["content"][listed]),
            log.events["outcome"][listed],
        )
        attempt = attempt_kinds(learner[listed] * len(codes) + question, outcome)
        yield _Answers(
            learner[listed], question, attempt, outcome, new[listed], int((scored & ~listed).sum())
        )
