import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from edformer.cli.store_options import StoreUrl, stored_edits, stored_histories
from edformer.state.stores.urls import DEFAULT_STORE
from edformer.training.datasets.log_files import warn


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model folder to change.")],
    store: StoreUrl = DEFAULT_STORE,
) -> None:
    """Update questions' difficulty from the store's answers, with no training. A running service follows."""
    from edformer.model.dataset import blocks
    from edformer.model.folder.contents import read_folder
    from edformer.model.folder.destination import taking_turns
    from edformer.model.folder.revision import read_again, write_revision
    from edformer.model.folder.watermarks import read_watermarks, watermarks_of
    from edformer.training.retraining.difficulty import remeasured

    folder = read_folder(model)
    watermarks = read_watermarks(folder)
    catalogue = stored_edits(store).applied(folder.catalogue, folder.vocabulary.questions)
    with stored_histories(store, catalogue) as histories:
        vocabulary, answers, unlisted = remeasured(
            replace(folder, catalogue=catalogue), histories, watermarks.trained
        )
        watermarks = watermarks._replace(remeasured=(watermarks_of(blocks(histories)),))
    if unlisted:
        warn(f"answers left out until `edformer add-questions` gives the model their questions: {unlisted:,}")
    if not answers or vocabulary == folder.vocabulary:
        print(
            f"The store has no answers that are new to model {folder.version}, which stays.", file=sys.stderr
        )
        return
    if not watermarks.complete:
        warn("the model does not record all that it was trained on, so any of that in the store counts twice")
    with taking_turns(model):
        latest = read_again(folder)
        catalogue = stored_edits(store).applied(latest.catalogue, vocabulary.questions)
        changed = replace(latest, vocabulary=vocabulary, catalogue=catalogue)
        version = write_revision(changed, model, watermarks).version
    print(
        f"Measured {len(vocabulary.remeasured):,} questions on {answers:,} answers that the model was not "
        f"trained on. Its version is {version}.",
        file=sys.stderr,
    )
