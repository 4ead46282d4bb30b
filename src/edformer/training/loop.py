"""The epochs of a run: steps, validation, early stopping and checkpoints."""

import time
from dataclasses import dataclass
from itertools import accumulate, islice

import numpy as np

from edformer.errors import EdFormerError
from edformer.evaluation.record import EpochRecord
from edformer.features.inputs import FIRST_CONTENT
from edformer.features.specification import Specification
from edformer.training.checkpoint import Checkpoint, Progress
from edformer.training.data.batches import Batch, Batches
from edformer.training.monitor import Monitor
from edformer.training.settings import Recipe, rate_share
from edformer.training.trainer import StepResult, Trainer
from edformer.training.validation import Validation

AVERAGED_SHARE = 0.2  # the average of the weights spans about this share of the steps so far


@dataclass(frozen=True)
class Loop:
    recipe: Recipe
    spec: Specification
    trainer: Trainer
    batches: Batches
    validation: Validation
    checkpoint: Checkpoint | None  # None on a machine that does not write
    checkpoint_seconds: float

    def run(self, progress: Progress, monitor: Monitor) -> None:
        """Goes on from `progress`, which it keeps up to date."""
        recipe = self.recipe
        starts = [0, *accumulate(map(self.batches.count, range(recipe.epochs)))]
        steps = min(starts[-1], recipe.max_steps or starts[-1])
        monitor.begin(progress.step, steps)
        saved = time.monotonic()
        while progress.step < steps and not self._has_stalled(progress):
            epoch = len(progress.epochs)
            left = self.batches.epoch(epoch, progress.step - starts[epoch])
            for batch in islice(left, steps - progress.step):
                if time.monotonic() - saved >= self.checkpoint_seconds:
                    saved = self._save(progress)
                rate = recipe.learning_rate * rate_share(
                    recipe.decay, recipe.warmup, (progress.step + 0.5) / steps
                )
                loss = self._step(batch, rate, progress)
                monitor.step(progress.step, loss, rate)
            left.close()  # frees its tokens
            monitor.epoch(self._validate(progress))
            saved = self._save(progress)

    def _has_stalled(self, progress: Progress) -> bool:
        done = len(progress.epochs)
        return done > 0 and done - progress.best_epoch.number >= self.recipe.patience

    def _step(self, batch: Batch, rate: float, progress: Progress) -> float:
        progress.step += 1
        result = self.trainer.step(batch, progress.step, rate, 1 / max(1, AVERAGED_SHARE * progress.step))
        if not result.finite:
            raise self._diverged(progress)
        return result.loss / max(1, _tally(progress, batch, self.spec, result))

    def _validate(self, progress: Progress) -> EpochRecord:
        answers = progress.seen[len(progress.epochs)].sum()
        try:
            scores = self.validation.scores(self.trainer.forward, self.recipe.batch_size)
        except FloatingPointError:
            raise self._diverged(progress) from None
        loss = float(progress.epoch_loss / answers) if answers else None
        record = EpochRecord(len(progress.epochs) + 1, progress.step, loss, scores)
        progress.epochs.append(record)
        progress.epoch_loss = 0.0
        if progress.best_epoch is record:
            progress.best = self.trainer.state.average
        return record

    def _save(self, progress: Progress) -> float:
        if self.checkpoint is not None:
            self.checkpoint.save(self.trainer.state, progress)
        return time.monotonic()

    def _diverged(self, progress: Progress) -> EdFormerError:
        return EdFormerError(
            f"training stopped at step {progress.step}, where the loss was not finite, and no model was "
            f"written: try a --learning-rate below {self.recipe.learning_rate:g}"
        )


def _tally(progress: Progress, batch: Batch, spec: Specification, result: StepResult) -> int:
    """Adds a step's answers to the current epoch's sums, and counts them."""
    scored = batch.outcome >= 0
    questions = batch.inputs["ids"][..., spec.place("content")][scored] - FIRST_CONTENT
    confidence = np.where(batch.outcome == 1, result.predictions, 1 - result.predictions)[scored]
    np.add.at(progress.seen[len(progress.epochs)], questions, np.float32(1))
    np.add.at(progress.confidence[len(progress.epochs)], questions, confidence)
    progress.epoch_loss += result.loss
    return len(questions)
