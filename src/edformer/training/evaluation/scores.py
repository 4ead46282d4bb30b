"""Scores of how good predictions are. This module needs only NumPy, so that `replay` can share it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edformer.errors import EdFormerError

Array = NDArray[Any]
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Scores:
    rows: int
    auc: float | None  # None if all outcomes are the same
    log_loss: float
    accuracy: float
    calibration_error: float


class CalibrationBin(NamedTuple):
    rows: int
    predicted: float
    observed: float


def sigmoid(logits: Array) -> Array:
    chances: Array = 1 / (1 + np.exp(-logits))
    return chances


def score(outcomes: Array, predictions: Array) -> Scores:
    """`outcomes` holds 0 and 1, and `predictions` the probability of each being 1."""
    if not len(outcomes):
        raise EdFormerError("there is nothing to score: no question has a known outcome")
    right = outcomes == 1
    chances = predictions.astype(np.float64)
    mixed = right.any() and not right.all()
    gaps = sum(bin_.rows * abs(bin_.predicted - bin_.observed) for bin_ in calibration(outcomes, chances))
    return Scores(
        rows=len(outcomes),
        auc=float(_share_below(chances[right], chances[~right]).mean()) if mixed else None,
        log_loss=float(log_losses(outcomes, chances).mean()),
        accuracy=float(((chances >= 0.5) == right).mean()),
        calibration_error=gaps / len(outcomes),
    )


def log_losses(outcomes: Array, predictions: Array) -> Array:
    chances = predictions.astype(np.float64)
    return -np.log(np.where(outcomes == 1, chances, 1 - chances).clip(1e-15))  # type: ignore[no-any-return]


def calibration(outcomes: Array, predictions: Array) -> list[CalibrationBin]:
    """Bins of equal count, from the lowest predictions to the highest. Equal predictions share a bin."""
    edges = np.quantile(predictions, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)
    bins = np.searchsorted(edges, predictions)
    sums = zip(np.bincount(bins), np.bincount(bins, predictions), np.bincount(bins, outcomes), strict=True)
    return [CalibrationBin(int(n), float(said / n), float(seen / n)) for n, said, seen in sums if n]


def auc_interval(outcomes: Array, predictions: Array, learners: Array) -> tuple[float, float] | None:
    """A 95% interval in which learners, not rows, are the independent draws."""
    if len(np.unique(learners)) < 2 or len(np.unique(outcomes)) < 2:
        return None
    auc, influence = auc_influence(outcomes, predictions, learners)
    return max(auc - margin(influence), 0.0), min(auc + margin(influence), 1.0)


def auc_influence(outcomes: Array, predictions: Array, learners: Array) -> tuple[float, Array]:
    """The AUC, and how far each learner moves it. Two predictors' influences subtract, for a paired test."""
    right = outcomes == 1
    names, learner = np.unique(learners, return_inverse=True)
    beats = _share_below(predictions[right], predictions[~right])
    beaten = 1 - _share_below(predictions[~right], predictions[right])
    auc = beats.mean()
    influence = np.bincount(learner[right], (beats - auc) / len(beats), len(names))
    influence += np.bincount(learner[~right], (beaten - auc) / len(beaten), len(names))
    return float(auc), influence


def mean_influence(values: Array, learners: Array) -> Array:
    """How far each learner moves the mean of the values."""
    return np.bincount(np.unique(learners, return_inverse=True)[1], values - values.mean()) / len(values)


def margin(influence: Array) -> float:
    """Half the width of the 95% interval: DeLong's variance, for clustered data."""
    return float(1.96 * np.sqrt((influence**2).sum() * len(influence) / (len(influence) - 1)))


def _share_below(values: Array, others: Array) -> Array:
    """For each value, the share of `others` below it. A tie counts half."""
    others = np.sort(others)
    below: Array = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return below / (2 * len(others))
