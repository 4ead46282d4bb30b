"""How the answers that a question gets while it is served change its figures.

Each answer is set against the prediction that it was served, which already allows for the learner and for
repeats. Its offset is that prediction's logit, less the easiness that the question had then. A few sums over
those are enough to find the easiness at which the predictions would have been right on average.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from edformer.model.difficulty import QUESTION_PRIOR
from edformer.model.features.vocabulary import Figures

PRIOR_ANSWERS = 5  # raw easiness is smoothed as if this many more answers were of the average
# Each publication makes those who met the question count their history again, so small moves wait.
LEAST_MOVE, LEAST_GROWTH = 0.05, 1.25  # of the easiness in logits, and of the number of answers
_FURTHEST = 6.0


class Evidence(NamedTuple):
    """`basis` names the figures that it adds to. A model that has since learnt these answers has another."""

    basis: float
    answers: float = 0
    correct: float = 0
    offsets: float = 0
    squares: float = 0  # of the offsets

    def plus(self, sums: Sequence[float]) -> "Evidence":
        return Evidence(self.basis, *(round(a + b, 4) for a, b in zip(self[1:], sums, strict=True)))


def sums_of(served: float, outcome: int, easiness: float) -> tuple[float, ...]:
    """What one answer adds to its question's evidence."""
    offset = _logit(min(max(served, 1e-4), 1 - 1e-4)) - easiness
    return 1, outcome, offset, offset**2


def with_evidence(before: Figures, evidence: Evidence) -> Figures:
    _, answers, correct, offsets, squares = evidence
    if not answers:
        return before
    share, offset = _sigmoid(before.raw_easiness), offsets / answers
    precision = QUESTION_PRIOR + before.support * share * (1 - share)
    # The mean chance of answers whose offsets vary is flatter than the chance at their mean offset.
    slope, easiness = (1 + math.pi / 8 * max(squares / answers - offset**2, 0)) ** -0.5, before.easiness
    for _ in range(50):
        chance = _sigmoid(slope * (easiness + offset))
        pull = correct - answers * chance - precision * (easiness - before.easiness)
        step = pull / (precision + answers * slope * chance * (1 - chance))
        easiness += min(max(step, -1), 1)
        if abs(step) < 1e-4:
            break
    weight = before.support + PRIOR_ANSWERS
    raw = _logit((correct + weight * share) / (answers + weight))
    easiness = min(max(easiness, -_FURTHEST), _FURTHEST)
    return Figures(round(easiness, 5), round(raw, 5), before.discrimination, before.support + int(answers))


def is_worth_publishing(shown: Figures, latest: Figures) -> bool:
    return (
        abs(latest.easiness - shown.easiness) >= LEAST_MOVE or latest.support > LEAST_GROWTH * shown.support
    )


def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


def _logit(chance: float) -> float:
    return math.log(chance / (1 - chance))
