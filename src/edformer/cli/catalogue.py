import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edformer.cli.store_options import CatalogueUrl, served_model, with_catalogue
from edformer.errors import EdFormerError
from edformer.training.datasets.log_files import warn


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model folder.")],
    out: Annotated[Path, Option(metavar="FILE", help="For its questions: a .csv, .csv.gz or .parquet file.")],
    lectures: Annotated[Path | None, Option(metavar="FILE", help="For its lectures.")] = None,
    skills: Annotated[Path | None, Option(metavar="FILE", help="For skills' names and requirements.")] = None,
    store: CatalogueUrl = None,
) -> None:
    """Write a model's catalogue, with the store's edits, as the files that train and init read."""
    from edformer.training.datasets.catalogue_writer import write_catalogue, write_skills
    from edformer.training.datasets.writer import escape_for

    folder, paths = (
        served_model(model, with_catalogue(store)),
        [path for path in (out, lectures, skills) if path],
    )
    catalogue = folder.whole_catalogue()
    if len({path.resolve() for path in paths}) < len(paths):
        raise EdFormerError("--out, --lectures and --skills must name different files")
    for one in paths:
        escape_for(one)  # refuses a name before any file is written
    write_catalogue(out, lectures if catalogue.lectures else None, catalogue)
    if skills and catalogue.skills:
        write_skills(skills, catalogue)
    print(f"Wrote {len(catalogue.questions):,} questions to {out}.", file=sys.stderr)
    if folder.vocabulary.authored:
        warn("the difficulties that authors gave are not written: only `edformer retrain` keeps them")
    for flag, path, held, what in (
        ("--lectures", lectures, catalogue.lectures, "lectures"),
        ("--skills", skills, catalogue.skills, "names or requirements of skills"),
    ):
        if held and not path:
            warn(f"the model also has {what}, which {flag} FILE writes")
        elif path and not held:
            warn(f"the model has no {what}, so {path} was not written")
