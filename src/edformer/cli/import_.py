import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from edformer.cli.log_options import reads_log
from edformer.cli.progress import progress
from edformer.state.stores.urls import DEFAULT_STORE
from edformer.training.datasets.log_files import LogFiles, warn


@reads_log
def command(
    log: LogFiles,
    store: Annotated[str, Option(envvar="EDFORMER_STORE", help="The store to fill.")] = DEFAULT_STORE,
    model: Annotated[
        Path | None, Option(help="Also read this model's attributes, and store snapshots for it.")
    ] = None,
    lookalikes: Annotated[
        Literal["skip", "add"] | None,
        Option(help="What to do with rows that may be stored events or new attempts. By default it stops."),
    ] = None,
) -> None:
    """Add a log to learners' histories. Events that are there already stay once. A service may be running."""
    from edformer.model.folder.contents import read_folder
    from edformer.state import backup
    from edformer.state.catalogue import as_served
    from edformer.state.importing import import_log, logs_to_import, plan_import
    from edformer.state.stores.urls import open_store

    folder = read_folder(model) if model else None
    log = log.expecting(folder.spec.roles if folder else {})
    dataset = log.open(folder.catalogue if folder else None, with_details=True)
    companion, added = backup.companion_of(log.path), 0
    records = backup.parse(companion) if companion.is_file() else {}
    with closing(open_store(store)) as target, progress("Importing", dataset.event_count) as advance:
        plan = plan_import(target, dataset, lookalikes)
        backup.restore(target, records, warn)
        featuriser = as_served(folder, target).featuriser() if folder else None
        for block in logs_to_import(dataset):
            for rows, new in import_log(target, block, featuriser, plan):
                added += new
                advance(rows)
    print(f"Added {added:,} events; {dataset.event_count - added:,} were already there.", file=sys.stderr)
    if plan.filled:
        print(f"Gave {plan.filled:,} pending questions their outcomes.", file=sys.stderr)
    if plan.described:
        print(
            f"Gave {plan.described:,} stored answers the scores or attributes they lacked.", file=sys.stderr
        )
    if plan.otherwise:
        warn(f"events that the store has with another outcome, which stays: {plan.otherwise:,}")
