"""The argument and the options of every command that reads a log."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from edformer.cli.option_groups import option_group
from edformer.errors import EdFormerError
from edformer.training.datasets.log_files import LogFiles
from edformer.training.datasets.options import (
    Attempts,
    DateOrder,
    DecimalMark,
    LayoutName,
    ReadOptions,
    TimeUnit,
    named_columns,
)


def _option(help_: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help_, metavar=metavar, show_default=False)


LecturesFile = Annotated[Path | None, _option("The catalogue of lectures.", "FILE")]
Decimal = Annotated[DecimalMark | None, _option("The decimal mark of numbers such as 1,234.")]
SkillsFile = Annotated[Path | None, _option("The names of skills, and what each requires.", "FILE")]
TagSeparator = Annotated[str | None, _option("What stands between the tags of a cell.", "TEXT")]
Encoding = Annotated[str | None, _option("The encoding of text files, such as cp1251.", "NAME")]
CatalogueColumns = Annotated[
    list[str] | None, _option("Name a column, as in questions.tags=Skills. Repeatable.", "FIELD=HEADER")
]
VerbatimIds = Annotated[
    bool, typer.Option("--verbatim-ids", help="Keep ids as written: 12.0 is then not 12.")
]
QuestionAttribute = Annotated[
    list[str] | None,
    _option("A column of the log or the catalogue that groups questions. Repeatable.", "COLUMN"),
]


def _attribute_flags(
    *,
    before: Annotated[
        list[str] | None,
        _option("An attribute that is known when a question is shown. Repeatable.", "COLUMN"),
    ] = None,
    surely_before: Annotated[
        list[str] | None, _option("As --before, for a fair attribute that is taken for a leak.", "COLUMN")
    ] = None,
    after: Annotated[
        list[str] | None,
        _option("An attribute of the answer, which only later containers see. Repeatable.", "COLUMN"),
    ] = None,
    question_attribute: QuestionAttribute = None,
) -> ReadOptions:
    flags: dict[str, Any] = {name: tuple(given or ()) for name, given in locals().items()}
    return ReadOptions(**flags)


names_attributes = option_group("attributes", _attribute_flags)
"""Turns a command's `attributes: ReadOptions` parameter into the options above."""


@names_attributes
def _log_argument(
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A log file, a folder of them, or a prepared .h5 file.")
    ],
    *,
    questions: Annotated[Path | None, _option("The catalogue of questions.", "FILE")] = None,
    lectures: LecturesFile = None,
    skills: SkillsFile = None,
    column: Annotated[
        list[str] | None,
        _option(
            "Name a column, as in learner=Pupil, or leave one out, as in time=. Repeatable.", "FIELD=HEADER"
        ),
    ] = None,
    attributes: ReadOptions,
    time_unit: Annotated[TimeUnit | None, _option("The unit of times that are numbers.")] = None,
    elapsed_unit: Annotated[TimeUnit | None, _option("The unit of the time spent on a question.")] = None,
    date_order: Annotated[DateOrder | None, _option("Whether 01/02/2024 has the day or month first.")] = None,
    decimal: Decimal = None,
    pass_mark: Annotated[float | None, _option("The lowest score that counts as correct.", "SCORE")] = None,
    missing: Annotated[
        list[str] | None, _option('An outcome that means "no answer". Repeatable.', "CODE")
    ] = None,
    attempts: Annotated[Attempts | None, _option("Which attempts of one visit to a question count.")] = None,
    layout: Annotated[
        LayoutName | None, _option("Read the log in this layout, whatever it looks like.")
    ] = None,
    no_header: Annotated[bool, typer.Option("--no-header", help="Name the columns 1, 2, and so on.")] = False,
    keep_copies: Annotated[
        bool, typer.Option("--keep-copies", help="Count copies of a row as attempts of their own.")
    ] = False,
    file_order: Annotated[
        bool, typer.Option("--file-order", help="Never read rows with equal times from the bottom up.")
    ] = False,
    tag_separator: TagSeparator = None,
    encoding: Encoding = None,
    sheet: Annotated[str | None, _option("The sheet of a workbook that holds the log.", "NAME")] = None,
    verbatim_ids: VerbatimIds = False,
    max_gib: Annotated[
        float, typer.Option(metavar="N", help="Refuse a file that decompresses to more than this.")
    ] = ReadOptions.max_gib,
) -> LogFiles:
    options = replace(
        attributes,
        columns=named_columns(column or []),
        time_unit=time_unit,
        elapsed_unit=elapsed_unit,
        date_order=date_order,
        decimal=decimal,
        pass_mark=pass_mark,
        tag_separator=tag_separator,
        encoding=encoding,
        sheet=sheet,
        verbatim_ids=verbatim_ids,
        max_gib=max_gib,
        missing=tuple(missing or ()),
        attempts=attempts,
        no_header=no_header,
        layout=layout,
        keep_copies=keep_copies,
        file_order=file_order,
    )
    return LogFiles(log, questions, lectures, options, skills)


reads_log = option_group("log", _log_argument)
"""Turns a command's `log: LogFiles` parameter into the LOG argument and the reading options."""


def catalogue_columns(mappings: list[str] | None, fields: list[str]) -> dict[str, str]:
    """The `--column` options of a command that reads no log."""
    columns = {}
    for mapping in mappings or []:
        name, equals, columns[name] = mapping.partition("=")
        if not equals or name not in fields:
            raise EdFormerError(f"--column {mapping}: write FIELD=HEADER, with one of {', '.join(fields)}")
    return columns
