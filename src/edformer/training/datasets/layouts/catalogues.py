"""Reads catalogue files, and the parts and tags that a log's own columns give."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import orjson
import polars as pl

from edformer.errors import EdFormerError
from edformer.model.attributes import Attributes
from edformer.model.catalogue import Catalogue, Content
from edformer.model.events import UNKNOWN
from edformer.training.datasets.formats.chunks import Chunk, place_of
from edformer.training.datasets.formats.parquet import PARQUET
from edformer.training.datasets.formats.tables import read_table
from edformer.training.datasets.layouts.columns import (
    LECTURE_HEADERS,
    POSITION,
    QUESTION_HEADERS,
    SKILL_HEADERS,
    Vocabulary,
    describe,
)
from edformer.training.datasets.layouts.q_matrix import marked_skills, skill_columns
from edformer.training.datasets.layouts.totals import is_total_label
from edformer.training.datasets.notes import Warn
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.parsing import values
from edformer.training.datasets.parsing.attributes import has_objects, objects_of, question_attributes
from edformer.training.datasets.parsing.tags import parts_of, split_tags, tags_of

Contents = dict[str, Content]

_HEADERS = {"questions": QUESTION_HEADERS, "lectures": LECTURE_HEADERS, "skills": SKILL_HEADERS}
CATALOGUE_FIELDS = [f"{name}.{field}" for name, headers in _HEADERS.items() for field in headers]


def read_catalogue(
    questions: Path | None, lectures: Path | None, options: ReadOptions, warn: Warn, bare: bool = False
) -> Catalogue:
    """With `bare`, which is for `init`, a file of questions may have nothing but their ids."""
    return Catalogue(
        _read(questions, "questions", options, warn, bare) if questions else {},
        _read(lectures, "lectures", options, warn) if lectures else {},
    )


def completed(catalogue: Catalogue, rest: Catalogue) -> Catalogue:
    """`catalogue`, with whatever its questions and lectures lack taken from `rest`. Its skills stay."""

    def complete(own: Contents, other: Contents) -> Contents:
        result = own | {id_: content for id_, content in other.items() if id_ not in own}
        for id_ in own.keys() & other.keys():
            pairs = zip(own[id_], other[id_], strict=True)
            result[id_] = Content._make(theirs if ours in (None, ()) else ours for ours, theirs in pairs)
            if own[id_].attributes:
                result[id_] = result[id_]._replace(attributes=_merged(own[id_], other[id_]))
        return result

    return replace(
        catalogue,
        questions=complete(catalogue.questions, rest.questions),
        lectures=complete(catalogue.lectures, rest.lectures),
    )


def add_content(contents: Contents, id_: str, new: Content) -> None:
    """Adds a row for a question or lecture. Tags add up, and every other field keeps its first value."""
    old = contents.get(id_, new)
    contents[id_] = Content(
        old.part or new.part,
        tuple(dict.fromkeys(old.tags + new.tags)),
        new.correct_option if old.correct_option is None else old.correct_option,
        old.title or new.title,
        new.retired if old.retired is None else old.retired,
        _merged(old, new),
    )


def _merged(first: Content, other: Content) -> Attributes | None:
    """The attributes of both. Where both have one, the first's value counts."""
    return (other.attributes or {}) | (first.attributes or {}) or None


def vocabulary_of(name: str, options: ReadOptions) -> Vocabulary:
    """The headers of a catalogue file. `name` is "questions", "lectures" or "skills"."""
    named = {
        f.removeprefix(f"{name}."): header for f, header in options.columns.items() if f.startswith(name)
    }
    return Vocabulary(_HEADERS[name], named)


def catalogue_chunks(path: Path, vocabulary: Vocabulary, options: ReadOptions, warn: Warn) -> Iterator[Chunk]:
    """Reads a catalogue file. --sheet, --no-header and --layout are for the log, and are ignored here."""
    for chunk in read_table(
        path, vocabulary, replace(options, sheet=None, no_header=False, layout="rows"), warn
    ):
        if chunk.heading.has(POSITION) and chunk.heading.format != PARQUET:
            for column in range(len(chunk.heading.names)):
                chunk = chunk.setting(column, values.unescaped(chunk.text(column)))
        yield chunk


def without_totals(chunk: Chunk, found: dict[str, list[int]], warn: Warn) -> Chunk:
    """Leaves out a row whose id is a word such as `Total`, unless a title in words shows it is a question."""
    if "id" not in found or chunk.heading.has(POSITION):
        return chunk
    titled = chunk.stripped(found.get("title", [None])[0]).str.contains(r"^\D").fill_null(False)
    totals = is_total_label(chunk.text(found["id"][0])) & ~titled
    for row in totals.arg_true():
        warn(f"{chunk.cell(found['id'][0], row)} begins a row of totals, left out: a title keeps it")
    return chunk.where(~totals)


def catalogue_ids(chunk: Chunk, column: int, options: ReadOptions) -> pl.Series:
    return values.ids(
        chunk, column, verbatim=options.verbatim_ids or chunk.heading.has(POSITION), required=True
    )


def _read(path: Path, name: str, options: ReadOptions, warn: Warn, bare: bool = False) -> Contents:
    vocabulary = vocabulary_of(name, options)
    contents: Contents = {}
    skills: list[int] | None = None  # the columns of a Q-matrix, once the first rows are seen
    retitled: dict[str, str] = {}  # where each such question first had another title
    for chunk in catalogue_chunks(path, vocabulary, options, warn):
        found = vocabulary.candidates(chunk.heading.names)
        chunk = without_totals(chunk, found, warn)
        if chunk.frame.is_empty() and "id" in found:  # a header with no id is refused even without rows
            continue
        if skills is None:
            skills = skill_columns(chunk, vocabulary, name, warn)
        if skills:
            chunk = chunk.adding({vocabulary.named.get("tags", "tags"): marked_skills(chunk, skills)})
        for row, (id_, content) in enumerate(_entries(chunk, vocabulary, name, options, warn, bare)):
            add_content(contents, id_, content)
            kept = contents[id_]
            if conflict := _conflict(content, kept):
                raise EdFormerError(f"{place_of(chunk.frame, row)}: {id_!r} was listed {conflict}")
            if content.title not in (None, kept.title):
                retitled.setdefault(id_, place_of(chunk.frame, row))
    if retitled:
        id_, place = next(iter(retitled.items()))
        warn(f"questions with several titles, which keep the first: {len(retitled):,}, as {id_!r} in {place}")
    if not contents:
        raise EdFormerError(f"{path}: the catalogue is empty")
    return contents


def _conflict(new: Content, kept: Content) -> str | None:
    if new.part not in (None, kept.part) or new.correct_option not in (None, kept.correct_option):
        return "with another part or key"
    if any(new.group(name) != kept.group(name) for name in new.attributes or ()):
        return "with another value of an attribute"
    return None if new.retired in (None, kept.retired) else "both as retired and as in use"


def _entries(
    chunk: Chunk, vocabulary: Vocabulary, name: str, options: ReadOptions, warn: Warn, bare: bool
) -> Iterator[tuple[str, Content]]:
    heading = chunk.heading
    found = vocabulary.find(heading.names, heading.place)
    if not bare and heading.has("difficulty"):
        warn(f"{heading.place}: only `edformer init` reads difficulties. Later ones come from answers")
    objects = question_attributes(chunk, options, objects_of(chunk, options) if has_objects(chunk) else None)
    if "id" not in found or (len(found) == 1 and not bare and objects.is_null().all()):
        missing = "id" if "id" not in found else "tags"
        other = ", or their titles with questions.title=HEADER" * (name == "questions" and "id" in found)
        raise EdFormerError(
            f"{heading.place}: no column holds the {missing} of {name}: "
            f"name it with --column {name}.{missing}=HEADER{other}; {describe(heading.names)}"
        )
    if len(found.get("title", ())) > 1:
        warn(f"{heading.place}: {len(found['title'])} columns could hold the titles, and the first was taken")

    def key(cell: str) -> int:
        try:
            return values.option(cell)
        except ValueError as error:
            raise ValueError(f"{error}; --column questions.key= leaves the column out") from None

    absent = [None] * len(chunk.frame)
    ids = catalogue_ids(chunk, found["id"][0], options)
    parts = parts_of(chunk, found["part"][0]) if "part" in found else absent
    tags = tags_of(chunk, found["tags"], options) if "tags" in found else absent
    keys = chunk.parse(found["key"][0], key, pl.Int8).replace(UNKNOWN, None) if "key" in found else absent
    titles = values.captions(chunk, found["title"][0]) if "title" in found else absent
    retired = _retired(chunk, found["retired"][0]) if "retired" in found else absent
    attributes = (text and orjson.loads(text) for text in objects)
    for id_, part, joined, *rest in zip(ids, parts, tags, keys, titles, retired, attributes, strict=True):
        yield id_, Content(part, split_tags(joined), *rest)


def _retired(chunk: Chunk, column: int) -> pl.Series:
    cells = values.normalised(chunk.text(column)).str.to_lowercase()
    if cells.is_in(["✓", "✔"]).any():  # an x usually means yes, but beside ticks it means no
        cells = cells.replace("x", "no")
    return chunk.parse(column, values.retired, pl.Boolean, cells)
