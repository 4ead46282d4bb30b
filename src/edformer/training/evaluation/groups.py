"""Scores for each value of a column, to show whether a model serves some groups worse than others."""

from dataclasses import dataclass

import numpy as np

from edformer.errors import EdFormerError
from edformer.model.attributes import LABEL, Attributes
from edformer.training.evaluation.scores import (
    Array,
    CalibrationBin,
    Scores,
    auc_interval,
    calibration,
    log_losses,
    margin,
    mean_influence,
    score,
)

MOST_VALUES = 200
NO_VALUE = "(none)"

Interval = tuple[float, float] | None


@dataclass(frozen=True)
class GroupScores:
    """The intervals are of 95%, with learners as the independent draws. One learner gives none."""

    scores: Scores
    learners: int
    auc_interval: Interval
    log_loss_interval: Interval
    predicted: float
    observed: float
    bias: float  # above 0 if the model expects more right answers than there are
    bias_interval: Interval
    calibration: list[CalibrationBin]


class Groups:
    """Numbers the values of one column, as the blocks of a log bring them."""

    def __init__(self, column: str) -> None:
        self.column = column
        self._numbers: dict[str, int] = {}
        self._pieces: list[Array] = []

    def add(self, attributes: list[Attributes]) -> None:
        label, numbers = LABEL + self.column, self._numbers
        values = (one.get(label, one.get(self.column, NO_VALUE)) for one in attributes)
        texts = (str(value).lower() if isinstance(value, bool) else str(value) for value in values)
        self._pieces.append(np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.int32))
        if len(numbers) > MOST_VALUES:
            raise EdFormerError(
                f"--by: {self.column!r} has more values than the limit of {MOST_VALUES}: put them in bands"
            )

    def scores(self, outcomes: Array, predictions: Array, learners: Array) -> dict[str, GroupScores]:
        """The arrays have a row for each that was added. The largest groups come first."""
        if self._numbers.keys() <= {NO_VALUE}:
            raise EdFormerError(f"--by: no answer has a value of {self.column!r}")
        groups = np.concatenate(self._pieces)
        members = sorted(
            ((value, np.flatnonzero(groups == number)) for value, number in self._numbers.items()),
            key=lambda pair: (-len(pair[1]), pair[0]),
        )
        return {value: _scores(outcomes[own], predictions[own], learners[own]) for value, own in members}


def _scores(outcomes: Array, predictions: Array, learners: Array) -> GroupScores:
    names = np.unique(learners)
    chances = predictions.astype(np.float64)

    def interval(values: Array, least: float) -> Interval:
        if len(names) < 2:
            return None
        half = margin(mean_influence(values, learners))
        return max(float(values.mean() - half), least), float(values.mean() + half)

    return GroupScores(
        score(outcomes, chances),
        len(names),
        auc_interval(outcomes, chances, learners),
        interval(log_losses(outcomes, chances), 0),
        float(chances.mean()),
        float(outcomes.mean()),
        float((chances - outcomes).mean()),
        interval(chances - outcomes, -1),
        calibration(outcomes, chances),
    )
