"""Scores a model on a log through its exported SavedModel, each learner from an empty history."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edformer.evaluation.histories import Histories, Predictions
from edformer.evaluation.scores import (
    Array,
    CalibrationBin,
    Scores,
    auc_interval,
    calibration,
    score,
    sigmoid,
)
from edformer.events import Log, answered
from edformer.features import tokens as t
from edformer.features.featuriser import Featuriser
from edformer.inference.tensorflow.signatures import Signatures
from edformer.logs.blocks import learner_of_events
from edformer.logs.dataset import Dataset, blocks
from edformer.model.folder import ModelFolder

BATCH_SIZE = 16
HISTORY_BOUNDS = [0, 10, 30, 100, 300, 1000]  # in earlier events


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    learners: int
    auc_interval: tuple[float, float] | None
    option_accuracy: float | None  # None unless both the model and the log have chosen options
    unknown_rows: int  # on questions that the model was not trained on
    baselines: dict[str, Scores]
    calibration: list[CalibrationBin]
    by_part: dict[str, Scores]
    by_history: dict[str, Scores]


class _Answers(NamedTuple):
    """A row for each scored event, in types small enough for a very long log."""

    outcome: Array
    prediction: Array
    learner: Array
    part: Array
    history: Array  # a bin of HISTORY_BOUNDS
    known: Array
    question_mean: Array  # this and the next two are the baselines' predictions
    elo: Array
    learner_mean: Array
    option_hit: Array  # only of the rows with a chosen option


def predict_log(folder: ModelFolder, signatures: Signatures, log: Log) -> Array:
    """The probability of a right answer, for each of `log.events`. It means nothing for a lecture."""
    return _predict(folder.featuriser(), signatures, log)[1].correct


def evaluate(
    folder: ModelFolder,
    signatures: Signatures,
    dataset: Dataset,
    on_block: Callable[[Log, Array], None] | None = None,
) -> Evaluation:
    featuriser = folder.featuriser()
    pieces, learners = [], 0
    for log in blocks(dataset):
        histories, predictions = _predict(featuriser, signatures, log)
        if on_block is not None:
            on_block(log, predictions.correct)
        pieces.append(_answers(histories, predictions, learners))
        learners += len(log.learners)
        del histories  # or two blocks' tokens would be held at once
    rows = _Answers(*map(np.concatenate, zip(*pieces, strict=True)))

    def by_group(groups: Array, names: list[str]) -> dict[str, Scores]:
        members = ((names[group], groups == group) for group in np.unique(groups))
        return {name: score(rows.outcome[own], rows.prediction[own]) for name, own in members}

    lengths = [
        *(f"{low} to {high - 1}" for low, high in pairwise(HISTORY_BOUNDS)),
        f"{HISTORY_BOUNDS[-1]} or more",
    ]
    has_options = folder.features.chosen_options and len(rows.option_hit) > 0
    return Evaluation(
        scores=score(rows.outcome, rows.prediction),
        learners=len(np.unique(rows.learner)),
        auc_interval=auc_interval(rows.outcome, rows.prediction, rows.learner),
        option_accuracy=float(rows.option_hit.mean()) if has_options else None,
        unknown_rows=int((~rows.known).sum()),
        baselines={
            "learner_mean": score(rows.outcome, rows.learner_mean),
            "question_mean": score(rows.outcome, rows.question_mean),
            "elo": score(rows.outcome, rows.elo),
        },
        calibration=calibration(rows.outcome, rows.prediction),
        by_part=by_group(rows.part, ["(none)", *folder.vocabulary.parts]) if rows.part.any() else {},
        by_history=by_group(rows.history, lengths),
    )


def _predict(featuriser: Featuriser, signatures: Signatures, log: Log) -> tuple[Histories, Predictions]:
    def forward(inputs: dict[str, Array]) -> Predictions:
        outputs = signatures["serving_default"](**inputs)
        return Predictions(outputs["answered_correctly"].numpy(), outputs["answer_probabilities"].numpy())

    histories = Histories.of([(log.history(learner), featuriser) for learner in range(len(log.learners))])
    return histories, histories.predict(forward, BATCH_SIZE)


def _answers(histories: Histories, predictions: Predictions, first_learner: int) -> _Answers:
    events, scored = histories.events, answered(histories.events)
    chose = scored & (events["option"] >= 0)

    def column(number: int) -> Array:
        return histories.tokens[scored, number]

    return _Answers(
        outcome=events["outcome"][scored],
        prediction=predictions.correct[scored],
        learner=(first_learner + learner_of_events(histories.offsets)[scored]).astype(np.int32),
        part=column(t.PART).astype(np.int32),
        history=np.digitize(histories.places[scored], HISTORY_BOUNDS[1:]).astype(np.int8),
        known=column(t.CONTENT) != t.UNKNOWN_QUESTION,
        question_mean=sigmoid(column(t.RAW_EASINESS)),
        elo=sigmoid(column(t.EASINESS) + column(t.RATING)),
        learner_mean=(1 + column(t.LEVEL_RATIOS + t.ACCURACY)) / 2,
        option_hit=predictions.options[chose].argmax(-1) == events["option"][chose],
    )
