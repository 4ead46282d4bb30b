"""How each question's answers relate to the ability of the learners who gave them."""

from dataclasses import dataclass, field

import numpy as np

from edformer.evaluation.scores import Array, sigmoid
from edformer.events import Events, Log, answered
from edformer.features.vocabulary import Vocabulary
from edformer.ids import code_of
from edformer.logs.blocks import learner_of_events
from edformer.logs.dataset import Dataset, blocks

ABILITY_PRIOR = 1.5  # the precision of a normal prior on ability, in logits


class QuestionNumbers:
    """Finds the places in a vocabulary of questions that are all in it."""

    def __init__(self, questions: list[str]) -> None:
        codes = np.array([code_of(id_) for id_ in questions], np.int64)
        self._order = np.argsort(codes)
        self._codes = codes[self._order]

    def of_answers(self, events: Events) -> Array:
        return self._order[np.searchsorted(self._codes, events["content"][answered(events)])]


def abilities(log: Log, easiness: Array) -> Array:
    """For each answer, whose question has this easiness: its learner's ability, by their other answers."""
    scored = answered(log.events)
    learner = learner_of_events(log.offsets)[scored]
    expected = sigmoid(easiness)

    def of_others(values: Array) -> Array:
        return np.bincount(learner, values)[learner] - values

    residuals = of_others(log.events["outcome"][scored] - expected)
    return residuals / (of_others(expected * (1 - expected)) + ABILITY_PRIOR)


@dataclass(frozen=True)
class AnswerSums:
    """Sums over the log's answers, with a row for each question."""

    by_outcome: Array  # [questions, 2]: how many were wrong, and right
    ability_by_outcome: Array
    ability_squares: Array  # [questions]
    by_option: Array  # [questions, options]
    ability_by_option: Array
    right_by_option: Array = field(default_factory=lambda: np.empty((0, 0)))  # older records lack it


def sum_answers(dataset: Dataset, vocabulary: Vocabulary) -> AnswerSums:
    numbers, easiness = QuestionNumbers(vocabulary.questions), np.array(vocabulary.easiness)
    widths = [(2,), (2,), (), *[(vocabulary.options,)] * 3]
    sums = AnswerSums(*(np.zeros((len(easiness), *width)) for width in widths))
    for log in blocks(dataset):
        answers, question = log.events[answered(log.events)], numbers.of_answers(log.events)
        ability = abilities(log, easiness[question])
        np.add.at(sums.by_outcome, (question, answers["outcome"]), 1.0)
        np.add.at(sums.ability_by_outcome, (question, answers["outcome"]), ability)
        np.add.at(sums.ability_squares, question, ability**2)
        chose = answers["option"] >= 0
        np.add.at(sums.by_option, (question[chose], answers["option"][chose]), 1.0)
        np.add.at(sums.ability_by_option, (question[chose], answers["option"][chose]), ability[chose])
        np.add.at(
            sums.right_by_option, (question[chose], answers["option"][chose]), answers["outcome"][chose]
        )
    return sums


def slope_evidence(
    answers: Array, correct: Array, ability: Array, squares: Array, ability_if_correct: Array
) -> tuple[Array, Array]:
    """From sums by question, two more: their ratio is the slope of the logit of a right answer on ability.

    The second is also that slope's precision.
    """
    mean, share = ability / answers.clip(1), (correct + 1) / (answers + 2)
    return ability_if_correct - mean * correct, (squares - mean * ability) * share * (1 - share)
