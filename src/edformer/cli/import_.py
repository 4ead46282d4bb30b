import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from edformer.cli.log_options import LogArgument, reads_log
from edformer.cli.progress import progress
from edformer.stores.urls import DEFAULT_STORE


@reads_log
def command(
    log: LogArgument,
    store: Annotated[str, Option(envvar="EDFORMER_STORE", help="The store to fill.")] = DEFAULT_STORE,
    model: Annotated[Path | None, Option(help="Build the aggregates for this model too.")] = None,
) -> None:
    """Add a log to learners' histories. It is safe to run again, and beside a running service."""
    from edformer.learners.transfer import check_import, import_log, logs_to_import
    from edformer.model.folder import read_folder
    from edformer.stores.urls import open_store

    folder = read_folder(model) if model else None
    dataset = log.open(folder.catalogue if folder else None)
    featuriser = folder.featuriser() if folder else None
    added = 0
    with closing(open_store(store)) as target, progress("Importing", dataset.event_count) as advance:
        for block in logs_to_import(dataset):
            check_import(target, block)
        for block in logs_to_import(dataset):
            for rows, new in import_log(target, block, featuriser):
                added += new
                advance(rows)
    print(f"Added {added:,} events; {dataset.event_count - added:,} were already there.", file=sys.stderr)
