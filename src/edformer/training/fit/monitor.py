"""Shows a run's progress on stderr, and logs it for TensorBoard."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from tensorboard.summary import Writer

from edformer.training.evaluation.record import EpochRecord, ValidationScores

QUIET_SECONDS = 60  # where there is no terminal for a bar, a line is printed this often


class Monitor:
    def __init__(self, bar: Progress, writer: Writer | None) -> None:
        self._bar, self._writer = bar, writer
        self._task = bar.add_task("training", total=None)
        self._steps = 0
        self._spoke = time.monotonic()

    def say(self, line: str) -> None:
        self._bar.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._spoke = time.monotonic()

    def begin(self, step: int, steps: int) -> None:
        self._steps = steps
        self._bar.reset(self._task, total=steps, completed=step)

    def step(self, step: int, loss: float, rate: float) -> None:
        self._bar.update(self._task, completed=step, description=f"loss {loss:.3f}")
        self._log(step, {"training/loss": loss, "training/learning_rate": rate})
        if self._bar.disable and time.monotonic() - self._spoke > QUIET_SECONDS:
            self.say(f"step {step:,} of {self._steps:,}")

    def epoch(self, record: EpochRecord) -> None:
        loss = "" if record.training_loss is None else f", training loss {record.training_loss:.4f}"
        trust = "" if record.trust is None else f", trust {record.trust:.0%}"
        self.scores(
            f"epoch {record.number}, step {record.step:,} of {self._steps:,}{loss}{trust}", record.validation
        )
        for name, scores in vars(record.validation).items():
            if scores is not None:
                self._log(record.step, {f"{name}/loss": scores.log_loss, f"{name}/auc": scores.auc})
        if self._writer is not None:
            self._writer.flush()

    def scores(self, heading: str, validation: ValidationScores) -> None:
        parts = []
        for name, scores in vars(validation).items():
            if scores is not None:
                auc = "" if scores.auc is None else f", AUC {scores.auc:.4f}"
                parts.append(f"{name.replace('_', ' ')}: loss {scores.log_loss:.4f}{auc}")
        self.say(f"{heading}: {'; '.join(parts)}")

    def _log(self, step: int, values: dict[str, float | None]) -> None:
        for tag, value in values.items():
            if self._writer is not None and value is not None:
                self._writer.add_scalar(tag, value, step)


@contextmanager
def monitoring(tensorboard: Path | None) -> Iterator[Monitor]:
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with ExitStack() as stack:
        writer = None
        if tensorboard is not None:
            tensorboard.mkdir(parents=True, exist_ok=True)
            writer = stack.enter_context(closing(Writer(str(tensorboard))))
        if not bar.disable:
            stack.enter_context(bar)
        yield Monitor(bar, writer)
