from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from edformer.catalogue import Content
from edformer.cli.log_options import LogArgument, reads_log
from edformer.errors import EdFormerError
from edformer.training.settings import Decay, Devices, RunOptions, TrainSettings


@reads_log
def command(
    log: LogArgument,
    out: Annotated[Path, Option(metavar="MODEL", help="The model folder to write, or to replace.")],
    preset: Annotated[
        str | None,
        Option(
            metavar="P",
            help="The network's size, from baby and t-0 up to m-4. The default is t-1.",
        ),
    ] = None,
    epochs: Annotated[
        int | None, Option(min=1, max=1000, help="Passes over the log. The default falls as logs grow.")
    ] = None,
    max_steps: Annotated[int | None, Option(min=1, help="Fit the run into this many steps.")] = None,
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="The same seed repeats a run.")] = 0,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the checkpoint of a run that was cut off.")
    ] = False,
    base: Annotated[Path | None, Option("--from", metavar="MODEL", help="Fine-tune this model.")] = None,
    current_gap: Annotated[
        bool | None,
        Option(
            "--current-gap/--no-current-gap",
            help="Whether a prediction may use its own event's time. Say no if that time marks the answer.",
        ),
    ] = None,
    batch_size: Annotated[
        int | None,
        Option(min=1, max=8192, help="Windows a step, over all devices. The default grows with the log."),
    ] = None,
    learning_rate: Annotated[float | None, Option(help="The peak. The default follows the preset.")] = None,
    decay: Annotated[Decay, Option(help="How the learning rate falls after warm-up.")] = TrainSettings.decay,
    warmup: Annotated[float, Option(help="The share of the run that warms up.")] = TrainSettings.warmup,
    patience: Annotated[
        int, Option(min=1, help="Stop after this many epochs without a better validation loss.")
    ] = TrainSettings.patience,
    validation_share: Annotated[
        float | None,
        Option(help="The share of learners held out. The default is 0.1, or less for a large log."),
    ] = None,
    trust: Annotated[
        float | None,
        Option(help="The share of the transformer's correction to the trees. By default validation decides."),
    ] = None,
    mixed_precision: Annotated[
        bool, Option("--mixed-precision", help="Compute in bfloat16. The model is still written in float32.")
    ] = False,
    devices: Annotated[Devices, Option(help="What to train on.")] = "auto",
    checkpoint_seconds: Annotated[
        float, Option(min=0, help="Write a checkpoint this often, and after each epoch.")
    ] = RunOptions.checkpoint_seconds,
    tensorboard: Annotated[Path | None, Option(metavar="DIR", help="Write TensorBoard logs here.")] = None,
) -> None:
    """Train a model on a log, validating on learners that are held out of it."""
    from edformer.inference.tensorflow.start import load_tensorflow
    from edformer.model.destination import check_destination
    from edformer.model.folder import read_folder
    from edformer.training.data.split import split_learners

    settings = TrainSettings(
        preset=preset,
        epochs=epochs,
        max_steps=max_steps,
        seed=seed,
        batch_size=batch_size,
        learning_rate=learning_rate,
        decay=decay,
        warmup=warmup,
        patience=patience,
        current_gap=current_gap,
        mixed_precision=mixed_precision,
        trust=trust,
    )
    if validation_share is not None and not 0 < validation_share < 1:
        raise EdFormerError(f"--validation-share must be between 0 and 1, not {validation_share}")
    check_destination(out)
    earlier = read_folder(base) if base else None
    known = earlier.catalogue if earlier else None
    if earlier and log.skills:  # where each question is a skill, it may be one that only the base has met
        trained = dict.fromkeys(earlier.vocabulary.questions, Content())
        known = replace(earlier.catalogue, questions=trained | earlier.catalogue.questions)
    dataset = log.open(known)
    if dataset.times_mark_answers and current_gap is None:
        settings = replace(settings, current_gap=False)
    data = split_learners(dataset, validation_share)

    load_tensorflow(training=True)  # it takes seconds, so it waits until the input is known to be good
    from edformer.training.distribution import strategy_for
    from edformer.training.run import train

    train(
        data,
        out,
        settings,
        RunOptions(resume, checkpoint_seconds, tensorboard),
        earlier,
        strategy_for(devices),
    )
