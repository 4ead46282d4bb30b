import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edformer.cli.log_options import Encoding, TagSeparator, VerbatimIds
from edformer.errors import EdFormerError
from edformer.logs.options import ReadOptions

LISTED = 20  # unseen names in one message


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model folder to change.")],
    file: Annotated[
        Path, Argument(metavar="FILE", help="Questions with their part, tags and correct option.")
    ],
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=HEADER", help="Name a column, as in questions.tags=Skills. Repeatable."),
    ] = None,
    tag_separator: TagSeparator = None,
    encoding: Encoding = None,
    verbatim_ids: VerbatimIds = False,
) -> None:
    """Add questions to a model, or update them, without retraining. A running service follows."""
    from edformer.logs.layouts.catalogues import CATALOGUE_FIELDS, read_catalogue
    from edformer.model.additions import add_questions

    say = partial(print, file=sys.stderr)
    fields, columns = [field for field in CATALOGUE_FIELDS if field.startswith("questions.")], {}
    for mapping in column or []:
        field, equals, columns[field] = mapping.partition("=")
        if not equals or field not in fields:
            raise EdFormerError(f"--column {mapping}: write FIELD=HEADER, with one of {', '.join(fields)}")
    options = ReadOptions(columns, tag_separator=tag_separator, encoding=encoding, verbatim_ids=verbatim_ids)
    catalogue = read_catalogue(file, None, options, partial(say, "note:"))
    done = add_questions(model, catalogue.questions)
    say(
        f"Added {done.added:,} questions and updated {done.updated:,}. The model's version is {done.version}."
    )
    unseen = {"parts": done.unseen_parts, "tags": done.unseen_tags, "correct options": done.unseen_options}
    for kind, names in unseen.items():
        if names:
            more = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
            say(
                f"note: the model has never seen these {kind}, so they affect no prediction until it is "
                f"trained again: {', '.join(map(repr, names[:LISTED]))}{more}"
            )
