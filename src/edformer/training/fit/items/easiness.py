"""Measures questions as item response theory does: allowing for who answered them, and on which attempt.

It works from sums by question, so any set of folds is measured without another pass over the log.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.special import expit, logit

from edformer.model.difficulty import QUESTION_PRIOR, USUAL_EASINESS
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.folder.evidence import PRIOR_ANSWERS
from edformer.training.evaluation.answers import slope_evidence
from edformer.training.evaluation.scores import Array
from edformer.training.fit.items.abilities import RatedAnswers
from edformer.training.fit.items.prior import Prior

DISCRIMINATION_PRIOR = 4.0  # the precision of a normal prior
_MOST_STEPS = 50
_SETTLED = 1e-4  # in logits


class Sums(NamedTuple):
    answers: Array
    correct: Array
    advantage: Array
    advantage_squares: Array
    ability: Array
    ability_squares: Array
    ability_if_correct: Array

    @classmethod
    def of_each(cls, answers: RatedAnswers) -> Self:
        """Each answer's term in each sum. The terms are 0 for an answer that the model has already learnt."""
        outcome, advantage, ability = answers.outcome, answers.advantage, answers.ability
        terms = 1.0, outcome, advantage, advantage**2, ability, ability**2, ability * outcome
        return cls(*(answers.new * term for term in terms))


def measured(prior: Prior, sums: Sums) -> Vocabulary:
    """The prior's vocabulary, with figures that also count these answers."""
    listed = prior.listed
    support, earlier_share = np.array(listed.support), expit(listed.raw_easiness)
    answers = sums.answers + support
    mean = (sums.correct.sum() + support @ earlier_share + 1) / (answers.sum() + 2)
    usual = np.where(support > 0, earlier_share, mean)
    raw = logit((sums.correct + (support + PRIOR_ANSWERS) * usual) / (answers + PRIOR_ANSWERS))

    easiness, changes = _easiness(prior, sums)
    effects = iter((prior.effects + changes).round(5).tolist())
    own = _discrimination(sums)
    discrimination = own + (listed.discrimination - own) * support / answers.clip(1)
    return replace(
        listed,
        easiness=easiness.round(5).tolist(),
        raw_easiness=raw.round(5).tolist(),
        discrimination=discrimination.round(5).tolist(),
        support=answers.astype(int).tolist(),
        default_easiness=USUAL_EASINESS + next(effects),
        part_effects=[next(effects) for _ in listed.parts],
        tag_effects=[next(effects) for _ in listed.tags],
        group_effects={
            name: {one: next(effects) for one in own} for name, own in listed.group_effects.items()
        },
    )


def _easiness(prior: Prior, sums: Sums) -> tuple[Array, Array]:
    """By Newton's method: each question's easiness, and the changes to the effects of its groups."""
    advantage = sums.advantage / sums.answers.clip(1)
    variance = sums.advantage_squares / sums.answers.clip(1) - advantage**2
    # The mean chance of answers whose advantages vary is flatter than the chance at their mean advantage.
    slope = (1 + np.pi / 8 * variance) ** -0.5
    groups, precisions = prior.groups, prior.effect_precisions
    easiness, changes = prior.easiness, np.zeros(len(prior.effects))
    for _ in range(_MOST_STEPS):
        chance = expit(slope * (easiness + advantage))
        information = sums.answers * chance * (1 - chance) * slope
        total = prior.total + information * easiness + sums.correct - sums.answers * chance
        information += prior.information
        shrink = QUESTION_PRIOR / (information + QUESTION_PRIOR)
        curvature = groups.T @ (sparse.diags_array(shrink * information) @ groups)
        pull = (shrink * (total - information * prior.suggested)) @ groups
        changes = cg(curvature + sparse.diags_array(precisions), pull, changes, rtol=1e-8)[0]
        step = shrink * (total / QUESTION_PRIOR + prior.suggested + groups @ changes) - easiness
        easiness += step.clip(-1, 1)
        if abs(step).max() < _SETTLED:
            break
    return easiness, changes


def _discrimination(sums: Sums) -> Array:
    """The slope of the logit of a right answer on ability, less the slope over all questions."""
    covariance, information = slope_evidence(
        sums.answers, sums.correct, sums.ability, sums.ability_squares, sums.ability_if_correct
    )
    common = covariance.sum() / (information.sum() + DISCRIMINATION_PRIOR)
    return 2 * (covariance - common * information) / (information + DISCRIMINATION_PRIOR)  # type: ignore[no-any-return]
