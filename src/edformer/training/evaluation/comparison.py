"""Two models on the same answers. Learners are the independent draws, and each is scored by both."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from edformer.errors import EdFormerError
from edformer.model.blocks import learner_of_events
from edformer.model.events import Log, answered
from edformer.training.evaluation.evaluate import Evaluator
from edformer.training.evaluation.scores import (
    Array,
    Scores,
    auc_influence,
    log_losses,
    margin,
    mean_influence,
    score,
)
from edformer.training.evaluation.summary import score_table

LEAST_ANSWERS, LEAST_LEARNERS = 100, 5
Verdict = Literal["better", "worse", "unclear"]


class Change(NamedTuple):
    """The new model's score less the old one's, with its 95% interval."""

    estimate: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        return (self.low > 0) - (self.high < 0)

    def __str__(self) -> str:
        return "{:+.4f} (95% interval {:+.4f} to {:+.4f})".format(*self)


@dataclass(frozen=True)
class Comparison:
    versions: tuple[str, str]
    old: Scores
    new: Scores
    learners: int
    log_loss: Change
    auc: Change | None  # None if all outcomes are the same

    @property
    def verdict(self) -> Verdict:
        """Log loss decides, since it also sees calibration. Where it is unclear, AUC does."""
        gain = -self.log_loss.sign or (self.auc.sign if self.auc else 0)
        return "better" if gain > 0 else "worse" if gain < 0 else "unclear"

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "rows": self.old.rows,
            "learners": self.learners,
            "old": {"model_version": self.versions[0], **asdict(self.old)},
            "new": {"model_version": self.versions[1], **asdict(self.new)},
            "log_loss_change": self.log_loss._asdict(),
            "auc_change": self.auc._asdict() if self.auc else None,
        }

    def __str__(self) -> str:
        old, new = self.versions
        return (
            f"{score_table({f'old: {old}': self.old, f'new: {new}': self.new})}\n\n"
            f"Answers: {self.old.rows:,}. Learners: {self.learners:,}.\n"
            f"Change in log loss: {self.log_loss}.\n"
            f"Change in AUC: {self.auc or 'n/a'}.\n"
            f"Verdict on the new model: {self.verdict}."
        )


def check_enough(parts: Iterable[tuple[Log, Array]], which: str, advice: str) -> None:
    """Refuses to compare on too few answers. `which` describes them in the message.

    Each part is a block of a log and, by event, whether it is to be scored.
    """
    answers = learners = 0
    for log, wanted in parts:
        own = learner_of_events(log.offsets)[wanted & answered(log.events)]
        answers, learners = answers + len(own), learners + len(np.unique(own))
    if answers < LEAST_ANSWERS or learners < LEAST_LEARNERS:
        raise EdFormerError(
            f"too few answers to compare: {answers:,} answers from {learners:,} learners {which}, and it "
            f"takes {LEAST_ANSWERS} answers from {LEAST_LEARNERS} learners. {advice}"
        )


def compare(old: Evaluator, new: Evaluator, parts: Iterable[tuple[Log, Array]]) -> Comparison:
    """Compares models on parts that passed `check_enough`. Events that are not scored are still history."""
    pieces, first_learner = [], 0
    for log, wanted in parts:
        if (scored := wanted & answered(log.events)).any():
            chances = [model.predict(log)[1][scored, 0] for model in (old, new)]
            learners = first_learner + learner_of_events(log.offsets)[scored]
            pieces.append((log.events["outcome"][scored], learners, *chances))
        first_learner += len(log.learners)
    return compared((old.folder.version, new.folder.version), *map(np.concatenate, zip(*pieces, strict=True)))


def compared(
    versions: tuple[str, str], outcomes: Array, learners: Array, old: Array, new: Array
) -> Comparison:
    names, learner = np.unique(learners, return_inverse=True)
    losses = log_losses(outcomes, new) - log_losses(outcomes, old)
    log_loss = _change(float(losses.mean()), mean_influence(losses, learner))
    auc = None
    if outcomes.min() != outcomes.max():
        (before, moves), (after, moved) = (auc_influence(outcomes, one, learner) for one in (old, new))
        auc = _change(after - before, moved - moves)
    return Comparison(versions, score(outcomes, old), score(outcomes, new), len(names), log_loss, auc)


def _change(estimate: float, influence: Array) -> Change:
    """Adds the 95% interval, widened for few learners to Student's t (within 1% from five learners up)."""
    freedom = len(influence) - 1
    half = margin(influence) * (1 + 1.2 / freedom + 1.9 / freedom**2) if freedom else np.inf
    return Change(estimate, estimate - half, estimate + half)
