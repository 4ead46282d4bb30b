"""Scores on what training holds out: new learners, and the latest events of known ones."""

from collections.abc import Sequence

import numpy as np

from edformer.evaluation.histories import Forward, Histories
from edformer.evaluation.record import ValidationScores
from edformer.evaluation.scores import score
from edformer.events import answered
from edformer.features.featuriser import Featuriser
from edformer.training.data.split import SplitDataset


class Validation:
    def __init__(self, data: SplitDataset, featurisers: Sequence[Featuriser]) -> None:
        """`featurisers` has one for each fold, then one for the learners who are held out."""
        histories, firsts = [], []
        for log, split in data:
            for learner in np.flatnonzero(split.trained < split.sizes).tolist():
                histories.append((log.history(learner).copy(), featurisers[split.folds[learner]]))
                firsts.append(split.trained[learner])
        self._histories, self._firsts = Histories.of(histories), np.array(firsts)
        first = self._firsts.repeat(np.diff(self._histories.offsets))
        scored = answered(self._histories.events) & (self._histories.places >= first)
        self._new, self._known = scored & (first == 0), scored & (first > 0)

    def scores(self, forward: Forward, batch_size: int) -> ValidationScores:
        """Raises FloatingPointError if a prediction is not a number."""
        predictions = self._histories.predict(forward, batch_size, self._firsts).correct
        if not np.isfinite(predictions[self._new | self._known]).all():
            raise FloatingPointError
        outcomes = self._histories.events["outcome"]
        return ValidationScores(
            score(outcomes[self._new], predictions[self._new]),
            score(outcomes[self._known], predictions[self._known]) if self._known.any() else None,
        )
