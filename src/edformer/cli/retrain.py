from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from edformer.cli.log_options import names_attributes
from edformer.cli.output import AsJson, print_json
from edformer.cli.store_options import StoreUrl, stored_edits, stored_histories
from edformer.cli.train_options import TrainingDevices, trains
from edformer.state.stores.urls import DEFAULT_STORE
from edformer.training.datasets.log_files import warn
from edformer.training.datasets.options import ReadOptions


@names_attributes
@trains
def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model folder to renew.")],
    *,
    store: StoreUrl = DEFAULT_STORE,
    as_json: AsJson = False,
    attributes: ReadOptions,
    chosen: dict[str, Any],
    devices: TrainingDevices = "auto",
) -> None:
    """Train on the store's histories, and replace the model if the new one is better on recent answers.

    The catalogue stays. So does each setting that the model was trained with, unless it is given here.
    The attributes in the store are read too: a new one as known after the answer, unless --before names it.
    """
    from edformer.model.folder.contents import read_folder
    from edformer.model.folder.destination import check_destination, check_replaceable
    from edformer.training.retraining.retrain import retrain

    folder = read_folder(model)
    check_replaceable(model)
    check_destination(model)
    edits = stored_edits(store)
    with stored_histories(store, edits.applied(folder.catalogue, folder.vocabulary.questions)) as histories:
        done = retrain(folder, histories, chosen, devices, warn, edits, attributes.roles)
    if as_json:
        print_json(done.to_json())
    elif done.replaced:
        print(
            f"{done.comparison}\nReplaced the model: {done.reason}. `edformer rollback` restores the old one."
        )
    else:
        print(f"{done.comparison}\nKept the old model: {done.reason}.")
