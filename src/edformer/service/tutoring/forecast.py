"""The result of a test, from each question's chance.

Answers are not independent: if the learner is better than we think, they are so on every question. So all the
chances share one unknown shift, and the result's distribution is averaged over it.
"""

import math
from typing import NamedTuple

import numpy as np

from edformer.model.skills.odds import Array, logit, sigmoid

TAIL = 0.1  # the probability that lies beyond each end of the interval
# The shift's variance is a share of what the skills' states leave unknown, since the model knows more than
# they do, plus a part that no history can tell. Both were chosen on validation learners of four real logs.
UNKNOWN_SHARE, DAY_VARIANCE = 0.5, 0.03

_SHIFTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(31)
_WEIGHTS /= _WEIGHTS.sum()


class Forecast(NamedTuple):
    """All but the last are shares of the questions."""

    expected: float
    low: float
    high: float
    chance_to_pass: float


def forecast(chances: Array, variance: float, pass_mark: float) -> Forecast:
    """`variance` is that of the learner's level in the test's skills together."""
    variance = UNKNOWN_SHARE * variance + DAY_VARIANCE
    # The logits are widened, so that each question's chance stays the same on average.
    given = sigmoid(
        logit(chances)[:, None] * math.sqrt(1 + math.pi * variance / 8) + math.sqrt(variance) * _SHIFTS
    )
    by_count = np.zeros((len(chances) + 1, len(_SHIFTS)))
    by_count[0] = 1
    for chance in given:
        moved = by_count[:-1] * chance
        by_count[:-1] -= moved
        by_count[1:] += moved
    at_most, shares = (by_count @ _WEIGHTS).cumsum(), np.arange(len(chances) + 1) / len(chances)
    low, high = shares[np.searchsorted(at_most, [TAIL, 1 - TAIL])]
    failing = int((shares < pass_mark - 1e-9).sum())
    passing = 1 - at_most[failing - 1] if failing else 1.0
    return Forecast(*(round(max(float(one), 0.0), 4) for one in (chances.mean(), low, high, passing)))
