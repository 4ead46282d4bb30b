import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edformer.cli.store_options import Skipped, StoreUrl, existing_store
from edformer.model.times import TIME_FORMS, time_option
from edformer.service.settings import DEFAULTS, Settings
from edformer.state.stores.urls import DEFAULT_STORE
from edformer.training.datasets.log_files import warn


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model folder.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .csv, .csv.gz or .parquet file.")],
    store: StoreUrl = DEFAULT_STORE,
    at: Annotated[
        str | None,
        Option(metavar="TIME", help="Milliseconds, or a date. The default is each learner's last event."),
    ] = None,
    mastery: Annotated[
        float, Option(envvar="EDFORMER_MASTERY", help="The chance from which a skill counts as mastered.")
    ] = DEFAULTS.mastery,
) -> None:
    """Write where every learner stands in every skill."""
    from edformer.cli.scores.table import write_scores
    from edformer.service.engine.model import Model
    from edformer.state.catalogue import StoredCatalogue

    time, settings, skipped = time_option("--at", at), Settings(mastery=mastery, cache_mb=16), Skipped()
    with existing_store(store) as opened:
        loaded = Model(model, settings.backend_options).edited(StoredCatalogue(opened).read())
        learners, attempts = write_scores(out, loaded, opened, time, mastery, skipped, skipped.protect)
    skills = len(loaded.curriculum.skills)
    print(f"Wrote {skills:,} skills of {learners:,} learners to {out}.", file=sys.stderr)
    if at and not attempts:
        warn(f"--at {at} is before every answer. {TIME_FORMS}")
    skipped.check("the scores are incomplete")
