"""The epochs of a run: steps, validation, early stopping and checkpoints."""

import time
from dataclasses import dataclass
from itertools import accumulate, islice, takewhile
from typing import NamedTuple

import numpy as np

from edformer.errors import EdFormerError
from edformer.model.network.trees import Trees
from edformer.training.evaluation.record import EpochRecord, ValidationScores
from edformer.training.evaluation.scores import Array
from edformer.training.fit.checkpoint import Checkpoint, Progress
from edformer.training.fit.data.batches import Batch, Batches
from edformer.training.fit.monitor import Monitor
from edformer.training.fit.trainer import StepResult, Trainer
from edformer.training.fit.validation import Validation
from edformer.training.settings import FINAL_RATE, Recipe, rate_share

AVERAGED_SHARE = 0.2  # the average of the weights spans about this share of the steps so far


class Result(NamedTuple):
    weights: Array
    trees: Trees
    trust: float
    scores: ValidationScores  # of the best epoch at that trust, before it trained on the held-out answers
    chances: Array  # the predictions that `scores` were computed from
    beats_a_constant: bool


@dataclass(frozen=True)
class Loop:
    recipe: Recipe
    trainer: Trainer
    batches: Batches
    validation: Validation
    checkpoint: Checkpoint | None  # None on a machine that does not write
    checkpoint_seconds: float

    def run(self, progress: Progress, monitor: Monitor) -> None:
        """Trains from where `progress` stands, and keeps it up to date."""
        recipe = self.recipe
        starts = [0, *accumulate(map(self.batches.count, range(recipe.epochs)))]
        steps = min(starts[-1], recipe.max_steps or starts[-1])
        monitor.begin(progress.step, steps)
        saved = self._save(progress)  # save at once, since the trees took long to fit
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

    def finish(self, progress: Progress, rest: Batches) -> Result:
        """Judges the best epoch, and then trains it on `rest`, which has what validation kept back."""
        recipe, trainer, validation = self.recipe, self.trainer, self.validation
        trainer.state = trainer.state._replace(weights=progress.best, average=progress.best)
        corrections = validation.corrections(trainer.forward)
        drift = self._drift(corrections)
        trust = validation.trust(corrections - drift) if recipe.trust is None else recipe.trust
        trusted = trust * (corrections - drift)
        scores, useful = validation.scores(trusted), validation.beats_a_constant(trusted)

        steps = min(rest.count(0), recipe.max_steps - progress.step) if recipe.max_steps else rest.count(0)
        if trust and steps:
            for step, batch in enumerate(islice(rest.epoch(0), steps), progress.step + 1):
                if not trainer.step(batch, step, FINAL_RATE * recipe.learning_rate, _averaging(step)).finite:
                    raise self._diverged(progress)
            drift = self._drift(validation.corrections(trainer.forward))
        trees = progress.trees.mean()
        trees = trees._replace(bias=trees.bias - np.float32(trust * drift))
        return Result(trainer.state.average, trees, trust, scores, validation.chances(trusted), useful)

    def _has_stalled(self, progress: Progress) -> bool:
        done, patience = len(progress.epochs), self.recipe.patience
        untrusted = len(list(takewhile(lambda epoch: epoch.trust == 0, reversed(progress.epochs))))
        return done > 0 and max(done - progress.best_epoch.number, 2 * untrusted) >= patience

    def _drift(self, corrections: Array) -> float:
        """Without trees, the level of the predictions is the transformer's to learn."""
        return self.validation.drift(corrections) if self.recipe.trees else 0.0

    def _step(self, batch: Batch, rate: float, progress: Progress) -> float:
        progress.step += 1
        result = self.trainer.step(batch, progress.step, rate, _averaging(progress.step))
        if not result.finite:
            raise self._diverged(progress)
        return result.loss / max(1, _tally(progress, batch, result))

    def _validate(self, progress: Progress) -> EpochRecord:
        answers = progress.seen[len(progress.epochs)].sum()
        try:
            corrections = self.validation.corrections(self.trainer.forward)
        except FloatingPointError:
            raise self._diverged(progress) from None
        loss = float(progress.epoch_loss / answers) if answers else None
        trust = (
            self.validation.trust(corrections - self._drift(corrections))
            if self.recipe.trust is None
            else None
        )
        record = EpochRecord(
            len(progress.epochs) + 1, progress.step, loss, self.validation.scores(corrections), trust
        )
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


def _averaging(step: int) -> float:
    return 1 / max(1, AVERAGED_SHARE * step)


def _tally(progress: Progress, batch: Batch, result: StepResult) -> int:
    """Adds a step's answers to the current epoch's sums, and counts them."""
    scored = batch.outcome >= 0
    questions = batch.question[scored]
    confidence = np.where(batch.outcome == 1, result.predictions, 1 - result.predictions)[scored]
    np.add.at(progress.seen[len(progress.epochs)], questions, np.float32(1))
    np.add.at(progress.confidence[len(progress.epochs)], questions, confidence)
    progress.epoch_loss += result.loss
    return len(questions)
