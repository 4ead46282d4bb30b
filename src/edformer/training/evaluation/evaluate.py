"""Scores a model on a log through a back end, each learner from an empty history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edformer.model.attributes import parsed
from edformer.model.backends.choice import open_backend
from edformer.model.backends.options import BackendName, BackendOptions, Device
from edformer.model.blocks import learner_of_events
from edformer.model.dataset import Dataset, blocks
from edformer.model.events import Log, answered, blank_details
from edformer.model.features.attribute_inputs import slots_of
from edformer.model.features.inputs import UNKNOWN_QUESTION
from edformer.model.folder.contents import ModelFolder
from edformer.model.scoring import Scoring
from edformer.training.evaluation.groups import Groups, GroupScores
from edformer.training.evaluation.histories import Histories
from edformer.training.evaluation.scores import (
    Array,
    CalibrationBin,
    Scores,
    auc_interval,
    calibration,
    score,
    sigmoid,
)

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
    by: dict[str, dict[str, GroupScores]]  # by column, and then by value
    attributes_found: dict[str, float]  # for each that the model reads: the share with a value that it knows
    score_error: float | None  # the root mean square of `expected_score` less the score, if both exist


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
    score_error: Array  # only of the rows with a score


class Evaluator:
    """A model, loaded to score whole logs."""

    def __init__(self, folder: ModelFolder, device: Device = "auto", backend: BackendName = "auto") -> None:
        self.folder, self._featuriser = folder, folder.featuriser()
        self._backend = open_backend(
            folder, self._featuriser.tag_sets, BackendOptions(device, backend, bulk=True)
        )

    def predict(self, log: Log) -> tuple[Histories, Array]:
        """The tokens, and the scores of each of `log.events`. Those of a lecture mean nothing."""
        histories = Histories.of_log(log, self._featuriser)
        return histories, histories.predict(self._backend.windows)


def evaluate(
    model: Evaluator,
    dataset: Dataset,
    on_block: Callable[[Log, Array], None] | None = None,
    by: Sequence[str] = (),
) -> Evaluation:
    """`on_block` gets each block of the log, with each event's probability of a right answer."""
    folder, pieces, learners = model.folder, [], 0
    columns = list(map(Groups, dict.fromkeys(by)))
    found = dict.fromkeys(folder.spec.attributes, 0)
    for log in blocks(dataset):
        details = (blank_details(log.events) if log.details is None else log.details)[answered(log.events)]
        given = parsed(details["attributes"]) if columns or found else []
        for column in columns:
            column.add(given)
        for one in found:
            slots = slots_of(one.values_in(details["score"].tolist(), given), one.categories)
            found[one] += int((slots == 1 if one.categories else ~np.isnan(slots)).sum())
        histories, predictions = model.predict(log)
        if on_block is not None:
            on_block(log, predictions[:, 0])
        pieces.append(_answers(histories, predictions, learners, details["score"], folder.vocabulary.scoring))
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
        by={one.column: one.scores(rows.outcome, rows.prediction, rows.learner) for one in columns},
        attributes_found={one.name or "score": count / len(rows.outcome) for one, count in found.items()},
        score_error=float(np.sqrt((rows.score_error**2).mean())) if len(rows.score_error) else None,
    )


def _answers(
    histories: Histories, predictions: Array, first_learner: int, scores: Array, scoring: Scoring | None
) -> _Answers:
    events, scored = histories.events, answered(histories.events)
    chose = scored & (events["option"] >= 0)
    errors = np.empty(0)
    if scoring:
        errors = scoring.expected(events["content"][scored].tolist(), predictions[scored, 0]) - scores

    def column(name: str) -> Array:
        return histories.tokens[scored, histories.spec.index(name)]

    return _Answers(
        outcome=events["outcome"][scored],
        prediction=predictions[scored, 0],
        learner=(first_learner + learner_of_events(histories.offsets)[scored]).astype(np.int32),
        part=column("part").astype(np.int32),
        history=np.digitize(histories.places[scored], HISTORY_BOUNDS[1:]).astype(np.int8),
        known=column("content") != UNKNOWN_QUESTION,
        question_mean=sigmoid(column("raw_easiness")),
        elo=sigmoid(column("easiness") + column("rating")),
        learner_mean=(1 + column("overall.accuracy")) / 2,
        option_hit=predictions[chose, 1:].argmax(-1) == events["option"][chose],
        score_error=errors[~np.isnan(errors)],
    )
