"""Fits the starting logit by cross-validation over learners.

Each fold's model predicts only the learners whom it left out, so the transformer learns to correct the
errors that the trees make on new learners. The written model is the mean of the folds', which between them
have learnt from every answer. One refit on all learners would have a fifth of the trees, but it lost 0.0002
and 0.0009 of AUC on held-out learners of two real logs, and the trees are a small share of a request's time.
"""

from typing import NamedTuple

import numpy as np

from edformer.model.features.specification import Specification
from edformer.model.network.lanes import LEAVES
from edformer.model.network.trees import Trees, numbers
from edformer.training.evaluation.scores import Array
from edformer.training.fit.trees import regression
from edformer.training.fit.trees.boosting import binned, boost
from edformer.training.fit.trees.sample import MODELS, Sample

MOST_TREES = 2000  # over all the models. Every prediction walks each of them.
RIDGES = 10_000, 2000, 500, 100, 20  # on inputs of variance 1
_FREE = "elo", "raw_easiness"  # even the smallest log can weigh these, so they have the weakest ridge
_RIDGE_ROWS = 50_000  # about how many rows the ridge is chosen on
_TAIL = 0.001  # the share of a column's values that lies beyond each end of its range
_SUREST = 6.0  # the largest logit, of either sign, that ratings alone predict
_TRUST_RIDGE = 20.0  # pulls `_trust` towards trusting each part in full
# The ids that the trees may read. The others have no order, and a question's id would let the trees work out
# its fold's outcomes.
ORDERED_IDS = "part", "correct_option", "previous_outcome", "explanation", "attempt"


class FoldTrees(NamedTuple):
    base: Trees
    models: list[Trees]  # what each fold's model adds to the base

    def without(self, fold: int) -> Trees:
        """The model that has not learnt from this fold of learners."""
        return Trees.sum_of([self.base, self.models[fold % len(self.models)]])

    def mean(self) -> Trees:
        share = 1 / len(self.models)
        return Trees.sum_of([self.base, *(model.scaled(share, share) for model in self.models)])


def fit_trees(sample: Sample, spec: Specification, base: Trees | None, seed: int) -> FoldTrees:
    """Fits what to add to `base`, by default the Elo prediction. This overwrites the sample's tokens."""
    tokens, outcomes = sample.tokens, sample.outcomes
    count = min(MODELS, int(sample.folds.max()) + 1)
    folds = [sample.folds % count == number for number in range(count)]
    few = numbers(spec, tokens[:: 1 + len(tokens) // _RIDGE_ROWS])
    low, high = np.quantile(few, [_TAIL, 1 - _TAIL], 0).astype(np.float32)
    nothing = _linear(low, high, np.zeros(len(low)), 0.0)
    base = Trees.sum_of([base, nothing]) if base else elo(spec, low, high)
    pieces = regression.in_pieces(tokens)
    offsets = np.concatenate([base.logits(spec, piece) for piece in pieces])

    tokens[:, [at for at in range(len(low), tokens.shape[1]) if spec.columns[at].name not in ORDERED_IDS]] = 0
    rows = binned(tokens, outcomes)

    few = few.clip(base.low, base.high)
    centre, scale = few.mean(0), np.where(low < high, 1 / few.std(0).clip(1e-3), 0).astype(np.float32)
    for piece in pieces:
        piece[:, : len(low)] = (numbers(spec, piece).clip(base.low, base.high) - centre) * scale
        piece[:, len(low)] = 1  # for the bias
    inputs = tokens[:, : len(low) + 1]
    free = [*map(spec.index, _FREE), len(low)]
    ridges = [np.where(np.isin(np.arange(len(low) + 1), free), RIDGES[-1], one) for one in RIDGES]
    ridge = _best_ridge(inputs, outcomes, offsets, folds, ridges)
    weights = [regression.fit(inputs, outcomes, offsets, np.flatnonzero(~own), ridge) for own in folds]
    added = [inputs @ own.astype(np.float32) for own in weights]
    room = MOST_TREES - len(base.leaves)
    forests, boosted = boost(rows, folds, [offsets + own for own in added], room, seed)

    trust = _trust(outcomes, offsets, np.select(folds, added), boosted)
    models = []
    for own, (columns, thresholds, leaves) in zip(weights, forests, strict=True):
        linear = _linear(base.low, base.high, own[:-1] * scale, own[-1] - centre @ (own[:-1] * scale))
        models.append(linear._replace(columns=columns, thresholds=thresholds, leaves=leaves).scaled(*trust))
    return FoldTrees(base, models)


def elo(spec: Specification, low: Array, high: Array) -> Trees:
    return _linear(low, high, np.arange(len(low)) == spec.index("elo"), 0.0)


def ratings_only(spec: Specification) -> Trees:
    """The Elo prediction, for a model that has no sample to take the ranges of its inputs from."""
    reach = np.zeros(len(spec.of_kind("count") + spec.of_kind("ratio")), np.float32)
    reach[spec.index("elo")] = _SUREST
    return elo(spec, -reach, reach)


def _linear(low: Array, high: Array, weights: Array, bias: float) -> Trees:
    none = np.zeros((0, LEAVES), np.float32)
    return Trees(
        low, high, weights.astype(np.float32), np.array([bias], np.float32), none.astype(np.int32), none, none
    )


def _best_ridge(
    inputs: Array, outcomes: Array, offsets: Array, folds: list[Array], ridges: list[Array]
) -> Array:
    """Tries ridges from the strongest down, for as long as the loss on held-out learners falls."""
    some = slice(None, None, 1 + len(inputs) // _RIDGE_ROWS)
    inputs, outcomes, offsets = np.ascontiguousarray(inputs[some]), outcomes[some], offsets[some]
    best = np.inf, ridges[0]
    for ridge in ridges:
        loss = 0.0
        for own in (fold[some] for fold in folds):
            weights = regression.fit(inputs, outcomes, offsets, np.flatnonzero(~own), ridge)
            loss += regression.log_loss(outcomes[own], offsets[own] + inputs[own] @ weights)
        if loss > best[0]:
            break
        best = loss, ridge
    return best[1]


def _trust(outcomes: Array, offsets: Array, linear: Array, boosted: Array) -> list[float]:
    """The factors for the linear part and the trees, fitted on learners whom they had not seen."""
    parts = np.column_stack([linear, boosted]).astype(np.float32)
    change = regression.fit(parts, outcomes, offsets + parts.sum(1), np.arange(len(parts)), _TRUST_RIDGE)
    return [max(1 + float(one), 0.0) for one in change]
