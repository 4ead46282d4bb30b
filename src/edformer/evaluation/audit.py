"""Finds the questions whose key looks wrong or that behave oddly, from what training recorded."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edformer.catalogue import Content
from edformer.evaluation.answers import AnswerSums, slope_evidence
from edformer.evaluation.record import TrainingRecord
from edformer.evaluation.scores import Array, sigmoid
from edformer.files import replacing
from edformer.model.folder import ModelFolder
from edformer.spreadsheet import as_text

WRONG_KEY_SHARE = 0.02  # believed before any answer is seen
SLOPE_SPREAD = 0.45  # between questions, as a share of the typical slope
ENOUGH_ANSWERS = 20
SURE = 3  # standard errors


class Verdict(NamedTuple):
    """A row of the audit."""

    content_id: str
    suspicion: float  # the log odds that the key is wrong
    findings: str
    answers: int
    accuracy: float
    discrimination: float  # the slope of the logit of a right answer on ability
    confidence: float
    variability: float
    correct_option: int | None
    suggested_option: int | None


def audit(folder: ModelFolder, record: TrainingRecord) -> list[Verdict]:
    """Every question that was answered in training, the most suspect first."""
    sums = record.answers
    answers = sums.by_outcome.sum(1)
    accuracy = sums.by_outcome[:, 1] / answers.clip(1)
    covariance, information = slope_evidence(
        answers,
        sums.by_outcome[:, 1],
        sums.ability_by_outcome.sum(1),
        sums.ability_squares,
        sums.ability_by_outcome[:, 1],
    )
    slope, variance = covariance / information.clip(1e-6), 1 / information.clip(1e-6)
    typical = covariance.sum() / (information.sum() + 1)

    # A sound question rewards ability as others do. Under a wrong key, only those who do not know are right.
    spread = 2 * (variance + (SLOPE_SPREAD * typical) ** 2)
    evidence = ((slope - typical) ** 2 - (slope + typical / 2) ** 2) / spread
    suspicion = evidence + math.log(WRONG_KEY_SHARE / (1 - WRONG_KEY_SHARE))
    steady = record.variability[(answers >= ENOUGH_ANSWERS) & np.isfinite(record.variability)]
    unsteady = 4 * np.median(steady) if len(steady) else math.inf

    def findings(number: int, suggested: int | None) -> Iterator[str]:
        error = math.sqrt(variance[number])
        if sigmoid(suspicion[number]) > 0.5:
            yield "strong learners fail it"
        elif slope[number] < typical / 4 and slope[number] + SURE * error < typical:
            yield "ability makes little difference"
        if suggested is not None:
            yield f"the strongest learners choose option {suggested}"
        if answers[number] >= ENOUGH_ANSWERS:
            if accuracy[number] < 0.05:
                yield "almost nobody is right"
            if record.variability[number] > unsteady > 0:
                yield "predictions swing between epochs"

    verdicts = []
    for number in np.argsort(-suspicion, kind="stable").tolist():
        if answers[number]:
            id_ = folder.vocabulary.questions[number]
            suggested = _rival(sums, number)
            verdicts.append(
                Verdict(
                    id_,
                    float(suspicion[number]),
                    "; ".join(findings(number, suggested)),
                    int(answers[number]),
                    float(accuracy[number]),
                    float(slope[number]) if information[number] >= 1 else math.nan,
                    float(record.confidence[number]),
                    float(record.variability[number]),
                    folder.catalogue.questions.get(id_, Content()).correct_option,
                    suggested,
                )
            )
    return verdicts


def _rival(sums: AnswerSums, number: int) -> int | None:
    """The option whose choosers are surely abler than the learners who were marked right, if there is one."""
    answers, right = sums.by_outcome[number].sum(), sums.by_outcome[number, 1]
    variance = sums.ability_squares[number] / answers - (sums.ability_by_outcome[number].sum() / answers) ** 2
    chosen: Array = sums.by_option[number]
    if not right or not chosen.any() or variance <= 1e-9:
        return None
    lead = sums.ability_by_option[number] / chosen.clip(1) - sums.ability_by_outcome[number, 1] / right
    certainty = lead * np.sqrt(chosen * right / (chosen + right) / variance)
    return int(certainty.argmax()) if certainty.max() > SURE else None


def write_audit(path: Path, verdicts: list[Verdict]) -> None:
    def cell(value: object) -> object:
        if isinstance(value, float):
            return "" if math.isnan(value) else round(value, 4)
        return as_text(value) if isinstance(value, str) else value

    with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([Verdict._fields, *(map(cell, verdict) for verdict in verdicts)])
