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
ALL_OR_NOTHING = np.eye(2)[None]
_FREQUENCIES_AT_ONCE = 64


class Forecast(NamedTuple):
    """All but the last are shares of the full marks."""

    expected: float
    low: float
    high: float
    chance_to_pass: float


def forecast(chances: Array, variance: float, pass_mark: float, scores: Array = ALL_OR_NOTHING) -> Forecast:
    """`variance` is that of the learner's level in the test's skills together.

    `scores` is [questions, outcomes, levels]: the chance of each score, in even steps from 0 to 1.
    """
    variance = UNKNOWN_SHARE * variance + DAY_VARIANCE
    # The logits are widened, so that each question's chance stays the same on average.
    given = sigmoid(
        logit(chances)[:, None] * math.sqrt(1 + math.pi * variance / 8) + math.sqrt(variance) * _SHIFTS
    )
    steps = len(chances) * (scores.shape[-1] - 1)
    at_most, shares = _of_sums(given, scores, steps).cumsum(), np.arange(steps + 1) / steps
    if_wrong, if_right = (scores @ np.linspace(0, 1, scores.shape[-1])).T
    expected = (if_wrong + chances * (if_right - if_wrong)).mean()
    low, high = shares[np.searchsorted(at_most, [TAIL, 1 - TAIL])]
    failing = int((shares < pass_mark - 1e-9).sum())
    passing = 1 - at_most[failing - 1] if failing else 1.0
    return Forecast(*(round(max(float(one), 0.0), 4) for one in (expected, low, high, passing)))


def _of_sums(given: Array, scores: Array, steps: int) -> Array:
    """The chance of each sum of levels. At one shift, the questions' Fourier transforms multiply."""
    frequencies, spectrum = np.arange((steps + 1) // 2 + 1) / (steps + 1), []
    for first in range(0, len(frequencies), _FREQUENCIES_AT_ONCE):
        some = frequencies[first : first + _FREQUENCIES_AT_ONCE]
        waves = np.exp(-2j * np.pi * np.arange(scores.shape[-1])[:, None] * some)
        if_wrong, if_right = (scores @ waves).transpose(1, 0, 2)[..., None]  # [questions, frequencies, 1]
        spectrum.append((if_wrong + given[:, None] * (if_right - if_wrong)).prod(0) @ _WEIGHTS)
    return np.fft.irfft(np.concatenate(spectrum), steps + 1)
