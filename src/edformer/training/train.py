"""What `edformer train` and `edformer.train` do: read the log, fit a model, and put it in place."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edformer.errors import EdFormerError
from edformer.model.backends.tensorflow.start import load_tensorflow
from edformer.model.folder.contents import ModelFolder, read_folder
from edformer.model.folder.destination import check_destination
from edformer.training.datasets.log_files import LogFiles
from edformer.training.evaluation.scores import Array
from edformer.training.fit.data.split import split_learners
from edformer.training.retraining.fine_tuning import split_new_events
from edformer.training.retraining.losses import lost_skills
from edformer.training.retraining.replacement import objection
from edformer.training.settings import RunOptions, TrainSettings


def train(log: LogFiles, out: Path, settings: TrainSettings, options: RunOptions) -> ModelFolder:
    check_destination(out)
    replaced = None
    with suppress(EdFormerError):  # there may be no model yet, and a damaged one is still replaced
        replaced = read_folder(out)
    base = read_folder(options.from_) if options.from_ else None
    known = base.catalogue if base else None
    if base and log.skills:  # if questions are skills, the file may name one that only the base has met
        known = base.whole_catalogue()
    dataset, share = log.expecting(base.spec.roles if base else {}).open(known), settings.validation_share
    if dataset.times_mark_answers and settings.current_gap is None:
        settings = replace(settings, current_gap=False)
    data = (
        split_new_events(base, dataset, share, options.force, _say)
        if base
        else split_learners(dataset, share)
    )
    if replaced and (lost := " and ".join(lost_skills(replaced.catalogue, dataset.catalogue))):
        _say(
            f"warning: the model in {out} will lose {lost}. To keep them, give --questions and --skills "
            "the files that `edformer catalogue` writes, or use `edformer retrain`"
        )

    load_tensorflow(training=True)  # it takes seconds, so it waits until the input is known to be good
    from edformer.training.fit.distribution import is_chief, strategy_for
    from edformer.training.fit.run import fit

    reasons: list[str] = []

    def destination(model: ModelFolder, chances: Array) -> Path:
        if options.force or not (reason := objection(model, data, chances)):
            return out
        reasons.append(reason)
        return out.resolve().with_name(f"{out.resolve().name}-{model.version}")

    strategy = strategy_for(options.devices)
    model = fit(data, out, settings, options, base, strategy, destination)
    if reasons:
        raise EdFormerError(
            f"the model in {out} seems the better one, so it stays: {reasons[0]}. The new one is in "
            f"{model.path}. To put it in place all the same, run this command again with --resume --force"
        )
    if is_chief(strategy):
        _say(f"Wrote model {model.version} to {out}")
    return model


def _say(line: str) -> None:
    print(line, file=sys.stderr)
