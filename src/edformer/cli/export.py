import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from edformer.cli.store_options import NO_LEARNERS, Skipped, StoreUrl, existing_store
from edformer.errors import EdFormerError
from edformer.model.ids import tidy
from edformer.model.times import now_ms, time_option, unit_since_1970
from edformer.state.stores.urls import DEFAULT_STORE

OVERLAP = 300_000  # ms, for writes that were under way and for servers whose clocks differ


def command(
    out: Annotated[Path, Option(metavar="FILE", help="A .csv, .csv.gz or .parquet file.")],
    store: StoreUrl = DEFAULT_STORE,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="Only what has changed from then on: milliseconds, or a date."),
    ] = None,
    user: Annotated[str | None, Option(metavar="ID", help="Only this learner.")] = None,
) -> None:
    """Write learners' histories as a log that train and import read."""
    from edformer.model.events import Excerpt
    from edformer.state import backup
    from edformer.state.directory import spellings
    from edformer.state.exporting import excerpts
    from edformer.training.datasets.exports import write_export
    from edformer.training.datasets.files import replacing

    began, start = now_ms(), time_option("--since", since)
    if start is not None and unit_since_1970(start) not in (None, "ms"):
        raise EdFormerError(f"--since {since} is a date in {unit_since_1970(start)}: give it in milliseconds")
    learners, events, removals, skipped = 0, 0, 0, Skipped()

    def counted(parts: Iterator[Excerpt]) -> Iterator[Excerpt]:
        nonlocal learners, events, removals
        for part in parts:
            learners, events = learners + len(part.log.learners), events + len(part.log.events)
            removals += len(part.removals)
            yield part
        skipped.protect(out)
        if not events and start is None and out.is_file():
            raise EdFormerError(NO_LEARNERS)

    with existing_store(store, may_be_empty=True) as source:
        ids = None if user is None else spellings(source, user)
        if ids == []:
            raise EdFormerError(f"the store has no learner {tidy(user or '')!r}")
        write_export(out, counted(excerpts(source, start, ids, skipped)), with_removals=start is not None)
        if is_backup := start is None and user is None:
            with replacing(backup.companion_of(out)) as temporary:
                temporary.write_bytes(backup.dump(source))
    print(f"Wrote {events:,} events of {learners:,} learners to {out}.", file=sys.stderr)
    if is_backup:
        print(
            f"Keep {backup.companion_of(out)} beside it: it has the catalogue, classes and scores.",
            file=sys.stderr,
        )
    if start is not None:
        print(f"It has {removals:,} removals. Next time, give --since {began - OVERLAP}.", file=sys.stderr)
    skipped.check("the export is incomplete")
