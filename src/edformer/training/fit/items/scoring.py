"""Measures the scores of a log, given their outcomes: see `model.scoring`."""

import numpy as np
from scipy.special import expit

from edformer.model.dataset import blocks
from edformer.model.scoring import LEVELS, STEPS, Scoring
from edformer.training.fit.items.statistics import ItemStatistics

# A question's offset is shrunk as if so many more answers had the usual score. The slope has a prior too.
PRIOR_ANSWERS, _SLOPE_PRIOR = 5, 1.0


def fit_scoring(statistics: ItemStatistics, base: Scoring | None) -> Scoring | None:
    """Questions that the log has no scores of keep the offsets of `base`, the model that is fine-tuned."""
    questions, easiness = statistics.vocabulary.questions, np.array(statistics.vocabulary.easiness)
    sums, counts = np.zeros((5, 2, len(questions))), np.zeros((2, len(LEVELS)))
    for log, rated in zip(blocks(statistics.ratings.dataset), statistics.ratings, strict=True):
        if log.details is not None:
            known = ~np.isnan(score := log.details["score"][rated.events])
            score, outcome, question = score[known], rated.outcome[known], rated.question[known]
            chance = expit(easiness[question] + rated.advantage[known])
            for total, terms in zip(sums, (1.0, chance, score, chance**2, chance * score), strict=True):
                np.add.at(total, (outcome, question), terms)
            # A score between two levels is shared between them, which keeps the mean.
            below = np.minimum(np.floor(steps := (score * STEPS).round(6)), STEPS - 1).astype(int)
            np.add.at(counts, (outcome, below), below + 1 - steps)
            np.add.at(counts, (outcome, below + 1), steps - below)
    if not counts.any():
        return base
    counts[[0, 1], [0, -1]] += ~counts.any(1)  # an outcome that has no scores gets none, or full marks

    answers, chances, scores, squares, products = sums
    shrink = 1 / (answers + PRIOR_ANSWERS)
    intercepts, slopes = [], []
    for at in range(2):  # least squares, from which the offsets have been eliminated
        own = np.array([answers[at], chances[at]])
        plain = [[answers[at].sum(), chances[at].sum()], [chances[at].sum(), squares[at].sum()]]
        curvature = plain - own * shrink[at] @ own.T + np.diag([1e-9, _SLOPE_PRIOR])
        pull = [scores[at].sum(), products[at].sum()] - own @ (shrink[at] * scores[at])
        intercept, slope = np.linalg.solve(curvature, pull).round(5).tolist()
        intercepts.append(intercept)
        slopes.append(slope)
    offsets = shrink * (scores - answers * np.c_[intercepts] - chances * np.c_[slopes])
    measured = {
        id_: own
        for id_, own, met in zip(questions, offsets.T.round(4).tolist(), answers.sum(0), strict=True)
        if met
    }
    shares = (counts / counts.sum(1, keepdims=True)).tolist()
    return Scoring(shares, intercepts, slopes, (base.offsets if base else {}) | measured)
