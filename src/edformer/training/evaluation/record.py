"""What a model folder keeps of its training, for reports and audits. Serving does not read it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import orjson

from edformer.errors import EdFormerError
from edformer.model.folder.contents import ModelFolder
from edformer.model.folder.files import RECORD, read_json
from edformer.training.evaluation.answers import AnswerSums
from edformer.training.evaluation.scores import Array, Scores


@dataclass(frozen=True)
class ValidationScores:
    new_learners: Scores | None  # None if the log has only one learner
    known_learners: Scores | None  # None if no history is long enough to cut

    @property
    def deciding(self) -> Scores:
        """The scores by which the best epoch is chosen."""
        scores = self.new_learners or self.known_learners
        assert scores is not None
        return scores


@dataclass(frozen=True)
class EpochRecord:
    number: int  # from 1
    step: int
    training_loss: float | None  # None if a run cut short scored nothing in this epoch
    validation: ValidationScores
    trust: float | None = None  # what validation would give this epoch, if the choice was left to it

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        scores = {name: Scores(**fields) if fields else None for name, fields in data["validation"].items()}
        return cls(**{**data, "validation": ValidationScores(**scores)})


@dataclass(frozen=True)
class TrainingRecord:
    """Arrays are by question, in the vocabulary's order."""

    settings: dict[str, Any]
    epochs: list[EpochRecord]
    confidence: Array  # the mean over epochs of the probability given to the logged outcome, or NaN
    variability: Array  # its standard deviation over epochs
    answers: AnswerSums
    chosen: dict[str, Any]  # the user's own settings, with None for what was left to the recipe

    def to_bytes(self) -> bytes:
        return orjson.dumps(self, option=orjson.OPT_SERIALIZE_NUMPY)


def read_record(folder: ModelFolder) -> TrainingRecord:
    path = folder.path / RECORD
    if not folder.scores:
        raise EdFormerError(
            f"the model in {folder.path} was made by init: a report or an audit needs a trained one"
        )
    try:
        data = read_json(folder.path, RECORD)
        return TrainingRecord(
            data["settings"],
            list(map(EpochRecord.from_json, data["epochs"])),
            np.array(data["confidence"], float),
            np.array(data["variability"], float),
            AnswerSums(**{name: np.array(sums, float) for name, sums in data["answers"].items()}),
            data["chosen"],
        )
    except (KeyError, TypeError, ValueError) as error:
        raise EdFormerError(f"{path} is damaged: {error}") from error
