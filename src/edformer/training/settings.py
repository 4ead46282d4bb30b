"""What a user can choose about a training run, and the one recipe that fills in the rest."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from edformer.errors import EdFormerError
from edformer.model.network.presets import DEFAULT_PRESET, Preset, preset_named

if TYPE_CHECKING:  # the command line reads these settings, and must not wait for Numba
    from edformer.model.folder.contents import ModelFolder

Decay = Literal["cosine", "linear", "inverse-sqrt"]
Devices = Literal["auto", "one", "gpus", "machines", "tpu"]

FINAL_RATE = 0.1  # the last learning rate as a share of the peak, for the cosine and the linear decay
FINE_TUNING_RATE = 0.3  # the peak learning rate of fine-tuning, as a share of a new model's
_BOUNDS = {
    "epochs": (1, 1000),
    "max_steps": (1, math.inf),
    "seed": (0, 2**31 - 1),
    "batch_size": (1, 8192),
    "patience": (1, math.inf),
    "trust": (0, 1),
}


@dataclass(frozen=True)
class TrainSettings:
    """Everything here changes the model that a run gives. None leaves a value to the recipe."""

    preset: str | None = None
    epochs: int | None = None
    max_steps: int | None = None
    seed: int = 0
    batch_size: int | None = None  # windows a step, over all devices
    learning_rate: float | None = None
    decay: Decay = "cosine"
    warmup: float = 0.05  # a share of the run
    patience: int = 4  # epochs without a better validation loss; half as many in which it gets no trust
    current_gap: bool | None = None
    mixed_precision: bool = False
    trust: float | None = None  # in the transformer; None leaves it to validation
    validation_share: float | None = None
    trees: bool = True  # without them, and without the linear model, the transformer starts from Elo

    def __post_init__(self) -> None:
        if self.preset is not None:
            preset_named(self.preset)
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise EdFormerError(f"--learning-rate must be above 0, not {self.learning_rate}")
        for name in "warmup", "validation_share":
            if (share := getattr(self, name)) is not None and not 0 < share < 1:
                raise EdFormerError(f"--{name.replace('_', '-')} must be between 0 and 1, not {share}")
        for name, (least, most) in _BOUNDS.items():
            if (number := getattr(self, name)) is not None and not least <= number <= most:
                raise EdFormerError(
                    f"--{name.replace('_', '-')} must be from {least} to {most}, not {number}"
                )

    def recipe(self, events: int, replicas: int = 1, base: "ModelFolder | None" = None) -> "Recipe":
        preset = self.preset or (base.preset_name if base else DEFAULT_PRESET)
        if base is not None and preset != base.preset_name:
            raise EdFormerError(
                f"{base.path} is a {base.preset_name}, and fine-tuning cannot make it a {preset}"
            )
        if self.batch_size is not None and self.batch_size % replicas:
            raise EdFormerError(
                f"--batch-size {self.batch_size} cannot be shared evenly by {replicas} devices"
            )
        defaults: dict[str, Any] = {
            "preset": preset,
            "epochs": default_epochs(events),
            "batch_size": math.ceil(default_batch_size(events) / replicas) * replicas,
            "learning_rate": default_learning_rate(preset_named(preset)) * (FINE_TUNING_RATE if base else 1),
            "current_gap": base is None or base.features.current_gap,
            "trust": None if self.trees else 1.0,
        }
        chosen = {name: value for name, value in vars(self).items() if value is not None}
        return Recipe(**defaults | chosen)


@dataclass(frozen=True, kw_only=True)
class Recipe(TrainSettings):
    """Settings with nothing left open."""

    preset: str
    epochs: int
    batch_size: int
    learning_rate: float
    current_gap: bool


@dataclass(frozen=True)
class RunOptions:
    """How a run is carried out."""

    resume: bool = False
    checkpoint_seconds: float = 300
    tensorboard: Path | None = None
    from_: Path | None = None  # the model to fine-tune
    force: bool = False
    devices: Devices = "auto"

    def __post_init__(self) -> None:
        if not self.checkpoint_seconds >= 0:
            raise EdFormerError(f"--checkpoint-seconds must be at least 0, not {self.checkpoint_seconds}")


def default_epochs(events: int) -> int:
    """A small log needs more passes to make up enough steps."""
    return min(max(round(60 / math.pow(events, 0.25)), 2), 8)


def default_batch_size(events: int) -> int:
    """A power of two. A larger log gets both more steps and larger batches."""
    return 1 << min(max(round(math.log2(math.sqrt(events) / 55)), 3), 7)


def default_learning_rate(preset: Preset) -> float:
    """Wider and deeper networks need smaller steps."""
    return min(0.256 / (preset.width * preset.layers), 4e-3)


def rate_share(decay: Decay, warmup: float, progress: float) -> float:
    """The share of the peak learning rate when `progress`, from 0 to 1, of the run is done."""
    if progress < warmup:
        return progress / warmup
    if decay == "inverse-sqrt":
        return math.sqrt(warmup / progress)
    left = (1 - progress) / (1 - warmup)
    return FINAL_RATE + (1 - FINAL_RATE) * (left if decay == "linear" else math.sin(left * math.pi / 2) ** 2)
