"""Scores on what the network's training holds out: new learners, and the latest events of known ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from edformer.model.blocks import learner_of_events
from edformer.model.events import answered
from edformer.model.features.packing import PackedBatch, Scores, score_packed
from edformer.training.evaluation.record import ValidationScores
from edformer.training.evaluation.scores import Array, score, sigmoid
from edformer.training.fit.data.folds import FoldInputs
from edformer.training.fit.data.split import SplitDataset


class Validation:
    def __init__(self, data: SplitDataset, inputs: FoldInputs, batch_size: int) -> None:
        learners, firsts, whole = [], [], []
        for log, split in data:
            for learner in np.flatnonzero(split.trained < split.sizes).tolist():
                learners.append(
                    (inputs.featurisers[0].attributes.history(log, learner).copy(), split.folds[learner])
                )
                firsts.append(split.trained[learner])
                whole.append(split.trained[learner] == split.learnt[learner])
        histories, starts = inputs.of(learners)
        self._histories = replace(histories, tokens=np.column_stack([starts, histories.tokens]))
        self._featuriser, self._firsts, self._batch_size = inputs.featurisers[0], np.array(firsts), batch_size
        first = self._firsts.repeat(np.diff(histories.offsets))
        self._scored = answered(histories.events) & (histories.places >= first)
        self._new = np.repeat(whole, np.diff(histories.offsets))[self._scored]
        self._outcomes = histories.events["outcome"][self._scored]
        self._starts = starts[self._scored].astype(np.float64)

    def sample(self) -> dict[str, Array]:
        """The network's named inputs for a few thousand of the tokens, as one row."""
        tokens = self._histories.tokens[None, :: 1 + len(self._histories.tokens) // 5000]
        return self._inputs(tokens, np.zeros(tokens.shape[:2], np.int32))

    def corrections(self, forward: Callable[[dict[str, Array]], Scores]) -> Array:
        """What the network adds to the starting logit of each answer.

        `forward` takes the network's named inputs, and gives logits. Raises FloatingPointError if a logit is
        not finite.
        """

        def score_batch(batch: PackedBatch) -> Scores:
            return forward(self._inputs(batch.tokens, batch.position))[..., None]

        shapes = [(self._batch_size, self._featuriser.spec.window.length)]
        score_windows = partial(score_packed, shapes=shapes, forward=score_batch)
        logits = self._histories.predict(score_windows, self._firsts)[self._scored, 0]
        if not np.isfinite(logits).all():
            raise FloatingPointError
        return logits - self._starts

    def chances(self, corrections: Array | float) -> Array:
        """The predicted chance of each answer that is held out, in the dataset's order."""
        return sigmoid((self._starts + corrections).clip(-50, 50))

    def scores(self, corrections: Array | float) -> ValidationScores:
        chances, groups = self.chances(corrections), (self._new, ~self._new)
        return ValidationScores(
            *(score(self._outcomes[own], chances[own]) if own.any() else None for own in groups)
        )

    def beats_a_constant(self, corrections: Array | float) -> bool:
        """Whether the log loss is below that of always guessing the share right, by more than its noise."""
        right, logits = self._outcomes == 1, self._starts + corrections
        share = (right.sum() + 0.5) / (len(right) + 1)
        gains = -np.log(np.where(right, share, 1 - share)) - np.logaddexp(0, np.where(right, -logits, logits))
        return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))

    def drift(self, corrections: Array) -> float:
        """What the corrections add to all logits alike.

        The trees have already set that level from every answer, so this is only the noise of the network's
        last steps.
        """
        chances = sigmoid(self._starts)
        return float(np.average(corrections, weights=chances * (1 - chances)))

    def trust(self, corrections: Array) -> float:
        """The share of the corrections, from 0 to 1, that serves these learners best.

        The share is shrunk by its variance between learners, so several of them must agree before it counts.
        """
        chances = sigmoid(self._starts)
        learners = learner_of_events(self._histories.offsets)[self._scored]
        gains = np.bincount(learners, corrections * (self._outcomes - chances))
        curvatures = np.bincount(learners, corrections**2 * chances * (1 - chances))
        if gains.sum() <= 0 or (count := np.count_nonzero(curvatures)) < 2:
            return 0.0
        best = gains.sum() / curvatures.sum()  # one step of Newton's method, from 0
        variance = ((gains - best * curvatures) ** 2).sum() / curvatures.sum() ** 2 * count / (count - 1)
        return round(float(np.clip(best - variance / best, 0, 1)), 3)

    def _inputs(self, tokens: Array, position: Array) -> dict[str, Array]:
        """The network's named inputs, from tokens whose first column is their starting logit."""
        return {**self._featuriser.tensors(tokens[..., 1:]), "position": position, "start": tokens[..., 0]}
