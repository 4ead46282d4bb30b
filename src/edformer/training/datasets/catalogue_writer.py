"""Writes a catalogue as files that read back unchanged."""

from collections.abc import Mapping
from pathlib import Path

import orjson
import polars as pl

from edformer.model.catalogue import Catalogue
from edformer.model.ids import ROUNDED
from edformer.training.datasets.layouts.columns import POSITION
from edformer.training.datasets.layouts.totals import is_total_label
from edformer.training.datasets.parsing import values
from edformer.training.datasets.parsing.attributes import OBJECT
from edformer.training.datasets.parsing.tags import tags_cell
from edformer.training.datasets.writer import escape_for, write_table

_YES_OR_NO: dict[bool | None, str] = {True: "yes", False: "no"}


def write_catalogue(questions: Path, lectures: Path | None, catalogue: Catalogue) -> None:
    contents = catalogue.questions.values()
    attributes = [orjson.dumps(c.attributes).decode() if c.attributes else None for c in contents]
    _write(
        questions,
        {
            "question_id": list(catalogue.questions),
            "correct_answer": [None if c.correct_option is None else str(c.correct_option) for c in contents],
            "part": [c.part for c in contents],
            "tags": [tags_cell(c.tags) for c in contents],
            "title": [c.title for c in contents],
            "retired": [_YES_OR_NO.get(c.retired) for c in contents],
            **({OBJECT: attributes} if any(attributes) else {}),
        },
    )
    if lectures:
        contents = catalogue.lectures.values()
        tags, parts = [tags_cell(c.tags) for c in contents], [c.part for c in contents]
        _write(lectures, {"lecture_id": list(catalogue.lectures), "tags": tags, "part": parts})


def write_skills(path: Path, catalogue: Catalogue) -> None:
    skills = catalogue.skills.values()
    names, requires = [one.name for one in skills], [tags_cell(one.requires, ";") for one in skills]
    _write(path, {"skill_id": list(catalogue.skills), "name": names, "requires": requires})


def _write(path: Path, columns: Mapping[str, list[str | None] | list[str]]) -> None:
    """The first column has the ids. The file is marked as exact only if it would be misread otherwise."""
    escape, schema = escape_for(path), dict.fromkeys(columns, pl.String)
    frame = pl.DataFrame(
        {name: [cell and escape(cell) for cell in columns[name]] for name in columns}, schema
    )
    ids = frame.to_series()
    plain = ids.equals(values.tidy(ids)) and not (ids.str.contains(ROUNDED) | is_total_label(ids)).any()
    if not plain or not frame.equals(pl.DataFrame(columns, schema)):
        frame = frame.with_columns(pl.int_range(pl.len()).alias(POSITION))
    write_table(path, [frame])
