from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edformer.cli.log_options import reads_log
from edformer.cli.output import AsJson, print_json
from edformer.model.backends.options import BACKEND_HELP, DEVICE_HELP, BackendName, Device
from edformer.training.datasets.log_files import LogFiles


@reads_log
def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model folder.")],
    log: LogFiles,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Write every prediction to a CSV file.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write a self-contained HTML report.")] = None,
    device: Annotated[Device, Option(help=DEVICE_HELP)] = "auto",
    backend: Annotated[BackendName, Option(help=BACKEND_HELP)] = "auto",
    store: Annotated[
        str | None,
        Option(
            metavar="URL", help="Use this store's catalogue and learnt difficulties, as its service does."
        ),
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Also score each value of this column. Repeatable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on a log, starting each learner from an empty history."""
    from edformer.training.evaluate import EvaluateOptions, evaluate_model
    from edformer.training.evaluation.summary import json_summary, text_summary

    options = EvaluateOptions(predictions, report, device, backend, store, tuple(by or ()))
    folder, result = evaluate_model(model, log, options)
    if as_json:
        print_json(json_summary(folder, result))
    else:
        print(text_summary(result))
