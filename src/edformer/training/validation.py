"""Scores on what training holds out: new learners, and the latest events of known ones."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from edformer.evaluation.histories import Histories
from edformer.evaluation.record import ValidationScores
from edformer.evaluation.scores import Array, score
from edformer.events import answered
from edformer.features.featuriser import Featuriser
from edformer.features.packing import PackedBatch, Scores, score_packed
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
        self._featuriser = featurisers[0]
        first = self._firsts.repeat(np.diff(self._histories.offsets))
        scored = answered(self._histories.events) & (self._histories.places >= first)
        self._new, self._known = scored & (first == 0), scored & (first > 0)

    def scores(self, forward: Callable[[dict[str, Array]], Scores], batch_size: int) -> ValidationScores:
        """`forward` takes the network's named inputs. Raises FloatingPointError if it gives no number."""

        def score_batch(batch: PackedBatch) -> Scores:
            return forward({**self._featuriser.tensors(batch.tokens), "position": batch.position})

        shapes = [(batch_size, self._featuriser.spec.window.length)]
        score_windows = partial(score_packed, shapes=shapes, forward=score_batch)
        predictions = self._histories.predict(score_windows, self._firsts)[:, 0]
        if not np.isfinite(predictions[self._new | self._known]).all():
            raise FloatingPointError
        outcomes = self._histories.events["outcome"]
        return ValidationScores(
            score(outcomes[self._new], predictions[self._new]),
            score(outcomes[self._known], predictions[self._known]) if self._known.any() else None,
        )
