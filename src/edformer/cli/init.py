import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from edformer.cli.log_options import (
    CatalogueColumns,
    Decimal,
    Encoding,
    LecturesFile,
    SkillsFile,
    TagSeparator,
    VerbatimIds,
    catalogue_columns,
)
from edformer.errors import EdFormerError
from edformer.model.catalogue import Catalogue
from edformer.training.datasets.log_files import warn
from edformer.training.datasets.options import ReadOptions


def command(
    questions: Annotated[
        Path, Option(metavar="FILE", help="The catalogue, with difficulties if you have any.")
    ],
    out: Annotated[Path, Option(metavar="MODEL", help="The model folder to write, or to replace.")],
    lectures: LecturesFile = None,
    skills: SkillsFile = None,
    column: CatalogueColumns = None,
    tag_separator: TagSeparator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    verbatim_ids: VerbatimIds = False,
    force: Annotated[bool, Option("--force", help="Replace a model that has learnt from answers.")] = False,
) -> None:
    """Make a model from a catalogue alone, to serve until there are answers to train on."""
    from edformer.model.backends.tensorflow.start import load_tensorflow
    from edformer.model.folder.contents import read_folder
    from edformer.model.folder.destination import check_destination
    from edformer.training.datasets.layouts.catalogues import CATALOGUE_FIELDS, read_catalogue
    from edformer.training.datasets.layouts.difficulties import DIFFICULTY_FIELD, read_easiness
    from edformer.training.datasets.layouts.skill_names import read_skills
    from edformer.training.datasets.notes import Notes
    from edformer.training.datasets.skills import with_skills

    columns, note = catalogue_columns(column, [*CATALOGUE_FIELDS, DIFFICULTY_FIELD]), Notes(warn).say
    options = ReadOptions(
        columns, decimal=decimal, tag_separator=tag_separator, encoding=encoding, verbatim_ids=verbatim_ids
    )
    catalogue = read_catalogue(questions, lectures, options, note, bare=True)
    if skills:
        catalogue = with_skills(catalogue, Catalogue(), [read_skills(skills, options, note)], tuple, note)
    if catalogue.skill_kind == "question":
        note("no question has tags or a part, so each is a skill: --column questions.tags=HEADER names them")
    easiness = read_easiness(questions, options, note)
    check_destination(out)
    has_learnt = False
    with suppress(EdFormerError):  # there may be no model yet
        has_learnt = bool(read_folder(out).vocabulary.figures())
    if has_learnt and not force:
        raise EdFormerError(
            f"the model in {out} has learnt from answers, and a new one would not have. "
            "`edformer add-questions` changes its catalogue, and --force replaces it"
        )

    load_tensorflow(training=True)
    from edformer.training.fit.untrained import write_untrained

    model = write_untrained(out, catalogue, easiness)
    print(
        f"Wrote model {model.version}, of {len(catalogue.questions):,} questions, to {out}", file=sys.stderr
    )
