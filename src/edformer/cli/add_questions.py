import sys
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument

from edformer.cli.log_options import (
    CatalogueColumns,
    Encoding,
    QuestionAttribute,
    SkillsFile,
    TagSeparator,
    VerbatimIds,
    catalogue_columns,
)
from edformer.cli.store_options import CatalogueUrl, with_catalogue
from edformer.errors import EdFormerError
from edformer.state.stores.urls import open_store
from edformer.training.datasets.log_files import warn
from edformer.training.datasets.options import ReadOptions

LISTED = 20  # the most names that one message lists


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model folder to change.")],
    file: Annotated[
        Path | None,
        Argument(
            metavar="FILE", help="Questions, with any of part, tags, key, title, difficulty and retired."
        ),
    ] = None,
    skills: SkillsFile = None,
    column: CatalogueColumns = None,
    question_attribute: QuestionAttribute = None,
    tag_separator: TagSeparator = None,
    encoding: Encoding = None,
    verbatim_ids: VerbatimIds = False,
    store: CatalogueUrl = None,
) -> None:
    """Add or update questions and skills, in the store or else in the model. A running service follows."""
    from edformer.model.folder.contents import read_folder
    from edformer.training.datasets.layouts.catalogues import CATALOGUE_FIELDS, read_catalogue
    from edformer.training.datasets.layouts.difficulties import DIFFICULTY_FIELD, read_easiness
    from edformer.training.datasets.layouts.skill_names import read_skills
    from edformer.training.datasets.notes import Notes
    from edformer.training.retraining.additions import add_questions

    if not file and not skills:
        raise EdFormerError("give a FILE of questions, or --skills FILE, or both")
    say = partial(print, file=sys.stderr)
    columns = catalogue_columns(
        column, [name for name in (*CATALOGUE_FIELDS, DIFFICULTY_FIELD) if not name.startswith("lectures.")]
    )
    options = ReadOptions(
        columns,
        tag_separator=tag_separator,
        encoding=encoding,
        verbatim_ids=verbatim_ids,
        question_attribute=tuple(question_attribute or ()),
        expected=read_folder(model).spec.roles,
    )
    note = Notes(warn).say
    questions = read_catalogue(file, None, options, note).questions
    for name in options.question_attribute:
        if all(content.group(name) is None for content in questions.values()):
            raise EdFormerError(f"--question-attribute: no question in the file has a value of {name!r}")
    easiness = read_easiness(file, options, note) if file else {}
    rows, url = read_skills(skills, options, note) if skills else None, with_catalogue(store)
    with closing(open_store(url, create=False)) if url else nullcontext() as opened:
        done = add_questions(model, questions, rows, note, easiness, opened)
    summary = [f"Added {done.added:,} questions and updated {done.updated:,}."] if file else []
    summary += [f"Updated {done.skills:,} skills."] if skills else []
    say(*summary, done.version)
    unseen = {"parts": done.unseen_parts, "tags": done.unseen_tags, "correct options": done.unseen_options}
    for kind, names in unseen.items():
        if names:
            say(
                f"note: the model has never seen these {kind}, so they affect no prediction until it is "
                f"trained again: {_listed(names)}"
            )
    if done.bare:
        say(f"note: these ids were added as new questions, with no part or tags: {_listed(done.bare)}")
    if done.rekeyed:
        say(f"note: `edformer regrade` marks stored answers by these new keys: {_listed(done.rekeyed)}")


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
    return ", ".join(map(repr, names[:LISTED])) + more
