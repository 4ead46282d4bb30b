"""Rates a log's learners, by the Rasch model with an effect of repeats.

An answer's logit is the sum of its question's easiness, its learner's ability, and what its kind of attempt
adds. All are fitted together. With their normal priors the problem is strictly convex, so it has one finite
solution on any log. The scale is fixed: the mean ability is 0, and a first attempt adds nothing.

A trained model has a scale already, which its trees depend on. When building on one, what a first attempt
adds is fitted too, and absorbs any difference between that scale and this one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

from edformer.model.blocks import from_places, learner_of_events
from edformer.model.dataset import Dataset, blocks
from edformer.model.difficulty import QUESTION_PRIOR
from edformer.training.evaluation.answers import QuestionNumbers
from edformer.training.evaluation.scores import Array
from edformer.training.fit.items.prior import GROUP_PRIOR, Prior

# The precisions of normal priors around 0, in logits.
ABILITY_PRIOR = 1.5
_ATTEMPT_PRIORS = np.array([GROUP_PRIOR, 1.0, 1.0])  # of all attempts, and of the two kinds of repeat

_SETTLED = 1e-3  # the fit ends when no step is larger than this, in standard errors
_USUAL_INFORMATION = 0.18  # the Fisher information of a typical answer
_ANSWER = np.dtype(
    [("learner", "i4"), ("question", "i4"), ("attempt", "i1"), ("outcome", "i1"), ("new", "?")]
)


class RatedAnswers(NamedTuple):
    """One block's answers to the listed questions."""

    events: Array  # the index of each in its block
    question: Array
    outcome: Array
    new: Array  # whether the base model has yet to learn the answer
    ability: Array  # its learner's ability, judged by their other answers
    advantage: Array  # that ability, plus what the kind of attempt adds


class _Parameters(NamedTuple):
    abilities: Array
    easiness: Array
    attempts: Array
    changes: Array  # to the prior's effects of groups


@dataclass(frozen=True)
class Ratings:
    """The fitted abilities. Iterating over them gives the rated answers of each block of the dataset."""

    dataset: Dataset
    learnt: Sequence[Array]
    prior: Prior
    fitted: _Parameters

    def __iter__(self) -> Iterator[RatedAnswers]:
        fitted, attempts = self.fitted, _added_by_attempt(self.fitted.attempts, self.prior)
        for events, answers in _answers(self.dataset, self.learnt, self.prior):
            learner, outcome = answers["learner"], answers["outcome"].astype(np.int64)
            chance = expit(_logits(answers, fitted, self.prior))
            information = chance * (1 - chance)
            of_others = np.bincount(learner, information)[learner] - information + ABILITY_PRIOR
            ability = fitted.abilities[learner] - (outcome - chance) / of_others
            advantage = ability + attempts[answers["attempt"]]
            yield RatedAnswers(events, answers["question"], outcome, answers["new"], ability, advantage)


def rate(dataset: Dataset, learnt: Sequence[Array], prior: Prior) -> Ratings:
    """Fits abilities. `learnt` says, by block and learner, how many events the prior counts already.

    Those events inform their learner's ability, but not their question's easiness. The answers are kept in a
    temporary file, so that memory does not grow with the log.
    """
    with TemporaryFile() as file, threadpool_limits(1):  # BLAS's threads only slow such short products
        for _, answers in _answers(dataset, learnt, prior):
            np.save(file, answers)

        def saved() -> Iterator[Array]:
            file.seek(0)
            return (np.load(file) for _ in learnt)

        fitted = _fit(saved, sum(map(len, learnt)), prior)
    # Centre the abilities, or the level's prior would make a few learners seem all strong or all weak.
    if not prior.trained:
        rated = fitted.abilities != 0
        mean = fitted.abilities.sum() / max(rated.sum(), 1)
        fitted = fitted._replace(abilities=fitted.abilities - mean * rated, easiness=fitted.easiness + mean)
    return Ratings(dataset, learnt, prior, fitted)


def _fit(answers: Callable[[], Iterable[Array]], learners: int, prior: Prior) -> _Parameters:
    start = _Parameters(np.zeros(learners), prior.easiness, np.zeros(3), np.zeros(len(prior.effects)))
    precisions = _Parameters(
        np.full(learners, ABILITY_PRIOR),
        prior.information + QUESTION_PRIOR,
        _ATTEMPT_PRIORS.copy(),
        prior.effect_precisions + QUESTION_PRIOR * prior.groups.power(2).sum(0),
    )
    for some in answers():
        _add(precisions, some, np.full(len(some), _USUAL_INFORMATION), prior)
    # The optimiser moves each parameter in units of about its standard error, which makes them alike.
    origin, units = np.concatenate(start), np.concatenate(precisions) ** -0.5
    ends = np.cumsum([len(part) for part in start])[:-1]

    def parameters(moves: Array) -> _Parameters:
        return _Parameters(*np.split(origin + moves * units, ends))

    def judged(moves: Array) -> tuple[float, Array]:
        now = parameters(moves)
        loss, gradient = _prior_loss(now, prior)
        for some in answers():
            logits = _logits(some, now, prior)
            loss += np.logaddexp(0, logits).sum() - logits @ some["outcome"]
            _add(gradient, some, expit(logits) - some["outcome"], prior)
        return loss, np.concatenate(gradient) * units

    options = {"gtol": _SETTLED, "ftol": 0}
    return parameters(minimize(judged, 0 * origin, method="L-BFGS-B", jac=True, options=options).x)


def _prior_loss(now: _Parameters, prior: Prior) -> tuple[float, _Parameters]:
    """The negative logarithm of the priors, and its gradient."""
    surprise = now.easiness - prior.suggested - prior.groups @ now.changes
    squares = (
        ABILITY_PRIOR * now.abilities @ now.abilities
        + QUESTION_PRIOR * surprise @ surprise
        + prior.information @ now.easiness**2
        + _ATTEMPT_PRIORS @ now.attempts**2
        + prior.effect_precisions @ now.changes**2
    )
    return squares / 2 - prior.total @ now.easiness, _Parameters(
        ABILITY_PRIOR * now.abilities,
        QUESTION_PRIOR * surprise + prior.information * now.easiness - prior.total,
        _ATTEMPT_PRIORS * now.attempts,
        prior.effect_precisions * now.changes - QUESTION_PRIOR * surprise @ prior.groups,
    )


def _logits(answers: Array, now: _Parameters, prior: Prior) -> Array:
    easiness = np.stack([prior.easiness, now.easiness])[answers["new"].view(np.int8), answers["question"]]
    added = _added_by_attempt(now.attempts, prior)[answers["attempt"]]
    logits: Array = easiness + now.abilities[answers["learner"]] + added
    return logits


def _added_by_attempt(attempts: Array, prior: Prior) -> Array:
    return np.append(0, attempts[1:]) + attempts[0] * prior.trained  # type: ignore[no-any-return]


def _add(sums: _Parameters, answers: Array, values: Array, prior: Prior) -> None:
    """Adds each answer's value to the parameters that its logit is made of."""
    sums.abilities[:] += np.bincount(answers["learner"], values, len(sums.abilities))
    sums.easiness[:] += np.bincount(answers["question"], values * answers["new"], len(sums.easiness))
    sums.attempts[:] += values.sum() * prior.trained, *np.bincount(answers["attempt"], values, 3)[1:]


def _answers(dataset: Dataset, learnt: Sequence[Array], prior: Prior) -> Iterator[tuple[Array, Array]]:
    """For each block: the indices of its answers to listed questions, and those answers."""
    numbers, first_learner = QuestionNumbers(prior.listed.questions), 0
    for log, counts in zip(blocks(dataset), learnt, strict=True):
        events, question = numbers.of_listed_answers(log.events)
        learner, answers = learner_of_events(log.offsets)[events], np.empty(len(events), _ANSWER)
        answers["learner"], answers["question"] = first_learner + learner, question
        answers["outcome"], answers["new"] = log.events["outcome"][events], from_places(log, counts)[events]
        answers["attempt"] = _attempt_kinds(learner * len(prior.suggested) + question, answers["outcome"])
        first_learner += len(log.learners)
        yield events, answers


def _attempt_kinds(pair: Array, outcome: Array) -> Array:
    """Each answer's kind of attempt: 0 for a first one, 1 after a wrong answer, 2 after a right one.

    `pair` numbers each answer's learner and question together.
    """
    order, kinds = np.argsort(pair, kind="stable"), np.zeros(len(pair), np.int64)
    kinds[order[1:]] = np.where(np.diff(pair[order]) == 0, 1 + outcome[order[:-1]], 0)
    return kinds
