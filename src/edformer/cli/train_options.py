"""The options that change what a training run gives."""

from typing import Annotated, Any

from typer import Option

from edformer.cli.option_groups import option_group
from edformer.training.settings import Decay, Devices, TrainSettings

TrainingDevices = Annotated[Devices, Option(help="What to train on.")]


def _chosen(
    *,
    preset: Annotated[
        str | None,
        Option(
            metavar="P",
            help="The network's size, from baby and t-0 up to m-4. The default is t-1.",
        ),
    ] = None,
    epochs: Annotated[int | None, Option(help="Passes over the log. The default falls as logs grow.")] = None,
    max_steps: Annotated[int | None, Option(help="Fit the run into this many steps.")] = None,
    seed: Annotated[int | None, Option(help="The same seed repeats a run.")] = None,
    current_gap: Annotated[
        bool | None,
        Option(
            "--current-gap/--no-current-gap",
            help="Whether a prediction may use its own event's time. Say no if that time marks the answer.",
        ),
    ] = None,
    batch_size: Annotated[
        int | None,
        Option(help="Windows a step, over all devices. The default grows with the log."),
    ] = None,
    learning_rate: Annotated[float | None, Option(help="The peak. The default follows the preset.")] = None,
    decay: Annotated[Decay | None, Option(help="How the learning rate falls. The default is cosine.")] = None,
    warmup: Annotated[
        float | None, Option(help="The share of the run that warms up. The default is 0.05.")
    ] = None,
    patience: Annotated[
        int | None, Option(help="Stop after this many epochs without a better loss. The default is 4.")
    ] = None,
    validation_share: Annotated[
        float | None,
        Option(help="The share of learners held out. The default is 0.1, or less for a large log."),
    ] = None,
    trust: Annotated[
        float | None,
        Option(help="The share of the transformer's correction to the trees. By default validation decides."),
    ] = None,
    trees: Annotated[
        bool | None, Option("--trees/--no-trees", help="Say no to train and serve the transformer alone.")
    ] = None,
    mixed_precision: Annotated[
        bool | None, Option(help="Compute in bfloat16. The model is still written in float32.")
    ] = None,
) -> dict[str, Any]:
    chosen = {name: value for name, value in locals().items() if value is not None}
    TrainSettings(**chosen)  # checks them
    return chosen


trains = option_group("chosen", _chosen)
"""Turns a command's `chosen` parameter into the options above. It gets those that were given, by name."""
