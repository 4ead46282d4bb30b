import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from edformer.cli.log_options import LogArgument, reads_log
from edformer.cli.train_options import TrainingDevices, trains
from edformer.errors import EdFormerError
from edformer.training.settings import RunOptions, TrainSettings


@reads_log
@trains
def command(
    out: Annotated[Path, Option(metavar="MODEL", help="The model folder to write, or to replace.")],
    chosen: dict[str, Any],
    log: LogArgument,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the checkpoint of a run that was cut off.")
    ] = False,
    base: Annotated[Path | None, Option("--from", metavar="MODEL", help="Fine-tune this model.")] = None,
    devices: TrainingDevices = "auto",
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
    from edformer.upkeep.losses import lost_skills, worse_validation

    share = chosen.pop("validation_share", None)
    settings = TrainSettings(**chosen)
    check_destination(out)
    replaced = None
    with suppress(EdFormerError):  # there may be none, and one that is damaged is still replaced
        replaced = read_folder(out)
    earlier = read_folder(base) if base else None
    known = earlier.catalogue if earlier else None
    if earlier and log.skills:  # where each question is a skill, it may be one that only the base has met
        known = earlier.whole_catalogue()
    dataset = log.open(known)
    if dataset.times_mark_answers and settings.current_gap is None:
        settings = replace(settings, current_gap=False)
    data = split_learners(dataset, share)
    if replaced and (lost := " and ".join(lost_skills(replaced.catalogue, dataset.catalogue))):
        _say(
            f"warning: the model in {out} will lose {lost}. To keep them, give --questions and --skills "
            "the files that `edformer catalogue` writes, or use `edformer retrain`"
        )

    load_tensorflow(training=True)  # it takes seconds, so it waits until the input is known to be good
    from edformer.training.distribution import is_chief, strategy_for
    from edformer.training.run import train

    strategy = strategy_for(devices)
    model = train(data, out, settings, RunOptions(resume, checkpoint_seconds, tensorboard), earlier, strategy)
    if not is_chief(strategy):
        return
    _say(f"Wrote model {model.version} to {out}")
    if replaced and (aucs := worse_validation(replaced, model)):
        _say(
            "warning: this model is clearly worse than the one that it replaced: its validation AUC is "
            "{1:.3f}, against {0:.3f}. `edformer rollback` restores that one".format(*aucs)
        )


def _say(line: str) -> None:
    print(line, file=sys.stderr)
