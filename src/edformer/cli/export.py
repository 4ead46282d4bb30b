import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from edformer.stores.urls import DEFAULT_STORE


def command(
    out: Annotated[Path, Option(metavar="FILE", help="A .csv, .csv.gz or .parquet file.")],
    store: Annotated[str, Option(envvar="EDFORMER_STORE", help="The store to read.")] = DEFAULT_STORE,
) -> None:
    """Write every learner's history as a log that train and import read."""
    from edformer.events import Log
    from edformer.learners.transfer import export_logs
    from edformer.logs.writer import write_log
    from edformer.stores.urls import open_store

    learners = events = skipped = 0

    def counted(logs: Iterator[Log]) -> Iterator[Log]:
        nonlocal learners, events
        for log in logs:
            learners, events = learners + len(log.learners), events + len(log.events)
            yield log

    def skip(error: Exception) -> None:
        nonlocal skipped
        skipped += 1
        print(f"Skipped {error}", file=sys.stderr)

    with closing(open_store(store)) as source:
        write_log(out, counted(export_logs(source, skip)))
    damaged = f", and skipped {skipped:,} whose records are damaged" if skipped else ""
    print(f"Wrote {events:,} events of {learners:,} learners to {out}{damaged}.", file=sys.stderr)
