"""What `edformer evaluate` and `edformer.evaluate` do: score a model on a log."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from edformer.model.backends.options import BackendName, Device
from edformer.model.folder.contents import ModelFolder, read_folder
from edformer.state.catalogue import as_served
from edformer.state.stores.urls import open_store
from edformer.training.datasets.files import replacing
from edformer.training.datasets.log_files import LogFiles, warn
from edformer.training.datasets.predictions import PredictionsFile
from edformer.training.evaluation.evaluate import Evaluation, Evaluator, evaluate
from edformer.training.evaluation.record import read_record
from edformer.training.retraining.additions import with_new_questions


@dataclass(frozen=True)
class EvaluateOptions:
    predictions: Path | None = None
    report: Path | None = None
    device: Device = "auto"
    backend: BackendName = "auto"
    store: str | None = None
    by: tuple[str, ...] = ()


def evaluate_model(model: Path, log: LogFiles, options: EvaluateOptions) -> tuple[ModelFolder, Evaluation]:
    folder = read_folder(model)
    if options.store:
        with closing(open_store(options.store, create=False)) as store:
            folder = as_served(folder, store)
    dataset = log.expecting(folder.spec.roles, options.by).open(folder.catalogue)
    grown = with_new_questions(folder, dataset.catalogue)
    if added := len(grown.catalogue.questions) - len(folder.catalogue.questions):
        warn(
            f"questions that the model lacks, scored with the part and tags given here: {added:,}. "
            "The service does the same once `edformer add-questions` has been given them"
        )
    with ExitStack() as files:
        rows = (
            files.enter_context(PredictionsFile(options.predictions, folder.vocabulary.scoring))
            if options.predictions
            else None
        )
        page = (
            (files.enter_context(replacing(options.report)), read_record(folder)) if options.report else None
        )

        result = evaluate(
            Evaluator(grown, options.device, options.backend), dataset, rows.add if rows else None, options.by
        )
        if page:
            from edformer.training.evaluation.report import report_page

            page[0].write_text(report_page(folder, page[1], result, log.path.name), encoding="utf-8")
    return folder, result
