from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edformer.cli.log_options import reads_log
from edformer.cli.output import AsJson, print_json
from edformer.model.backends.options import BACKEND_HELP, DEVICE_HELP, BackendName, Device
from edformer.model.catalogue import Catalogue, Content
from edformer.model.times import TIME_FORMS, time_option
from edformer.training.datasets.log_files import LogFiles, warn


@reads_log
def command(
    old: Annotated[Path, Argument(metavar="OLD", help="A model folder.")],
    new: Annotated[Path, Argument(metavar="NEW", help="Another.")],
    log: LogFiles,
    since: Annotated[
        str | None, Option(metavar="TIME", help="Score the answers from then on: milliseconds, or a date.")
    ] = None,
    as_json: AsJson = False,
    device: Annotated[Device, Option(help=DEVICE_HELP)] = "auto",
    backend: Annotated[BackendName, Option(help=BACKEND_HELP)] = "auto",
) -> None:
    """Say whether one model is better than another, on a log's answers that neither has learnt from."""
    from edformer.model.blocks import from_places
    from edformer.model.dataset import blocks
    from edformer.model.events import Log, answered
    from edformer.model.folder.contents import read_folder
    from edformer.model.folder.watermarks import events_learnt, read_watermarks
    from edformer.training.evaluation.comparison import check_enough, compare
    from edformer.training.evaluation.evaluate import Evaluator
    from edformer.training.evaluation.scores import Array
    from edformer.training.retraining.additions import with_new_questions

    first, models = time_option("--since", since), [read_folder(old), read_folder(new)]
    watermarks = list(map(read_watermarks, models))
    # The log may need the models' answer keys to derive its outcomes. It gets nothing else from their
    # catalogues, or one model would get the other's tags.
    keys = {id_: one.correct_option for model in models for id_, one in model.catalogue.questions.items()}
    dataset = log.expecting(models[0].spec.roles | models[1].spec.roles).open(
        Catalogue({id_: Content(correct_option=key) for id_, key in keys.items() if key is not None})
    )

    def unseen(block: Log) -> Array:
        return from_places(
            block, events_learnt(block, [own for one in watermarks for own in one.trained + one.remeasured])
        )

    def parts() -> Iterator[tuple[Log, Array]]:
        for block in blocks(dataset):
            yield block, unseen(block) if first is None else block.events["time"] >= first

    if first is None:
        check_enough(
            parts(), "are new to both models", "Give a log that they have not learnt from, or --since"
        )
    else:
        check_enough(parts(), f"have a time from {since} on", "Give an earlier --since, or a log with times")
        if all(wanted.all() for _, wanted in parts()):
            warn(f"--since {since} is before every event. {TIME_FORMS}")
    learnt = sum(
        int((answered(block.events) & ~unseen(block) & (wanted | (first is None))).sum())
        for block, wanted in parts()
    )
    if learnt:
        fate = "are only history" if first is None else "are scored all the same, which favours it"
        warn(f"answers that a model has learnt from, and that {fate}: {learnt:,}")
    for model, own in zip(models, watermarks, strict=True):
        if not own.complete and first is None:
            warn(f"{model.path} does not record all that it was trained on: --since leaves that out")
    before, after = (Evaluator(with_new_questions(one, dataset.catalogue), device, backend) for one in models)
    result = compare(before, after, parts())
    if as_json:
        print_json(result.to_json())
    else:
        print(result)
