"""Reads catalogue files, and the parts and tags that a log's own columns give."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from edformer.catalogue import Catalogue, Content
from edformer.errors import EdFormerError
from edformer.events import UNKNOWN
from edformer.logs.formats.chunks import Chunk, place_of
from edformer.logs.formats.tables import read_table
from edformer.logs.layouts.columns import LECTURE_HEADERS, QUESTION_HEADERS, Vocabulary, describe
from edformer.logs.notes import Warn
from edformer.logs.options import ReadOptions
from edformer.logs.parsing import values
from edformer.logs.parsing.tags import parts_of, split_tags, tags_of

Contents = dict[str, Content]

_HEADERS = {"questions": QUESTION_HEADERS, "lectures": LECTURE_HEADERS}
CATALOGUE_FIELDS = [f"{name}.{field}" for name, headers in _HEADERS.items() for field in headers]


def read_catalogue(
    questions: Path | None, lectures: Path | None, options: ReadOptions, warn: Warn
) -> Catalogue:
    return Catalogue(
        _read(questions, "questions", options, warn) if questions else {},
        _read(lectures, "lectures", options, warn) if lectures else {},
    )


def completed(catalogue: Catalogue, rest: Catalogue) -> Catalogue:
    """`catalogue`, with whatever it lacks taken from `rest`."""

    def complete(own: Contents, other: Contents) -> Contents:
        result = own | {id_: content for id_, content in other.items() if id_ not in own}
        for id_ in own.keys() & other.keys():
            pairs = zip(own[id_], other[id_], strict=True)
            result[id_] = Content._make(theirs if ours in (None, ()) else ours for ours, theirs in pairs)
        return result

    return Catalogue(
        complete(catalogue.questions, rest.questions), complete(catalogue.lectures, rest.lectures)
    )


def add_content(contents: Contents, id_: str, new: Content) -> None:
    """Tags add up. The first part and key stand."""
    old = contents.get(id_, new)
    key = new.correct_option if old.correct_option is None else old.correct_option
    contents[id_] = Content(old.part or new.part, tuple(dict.fromkeys(old.tags + new.tags)), key)


def _read(path: Path, name: str, options: ReadOptions, warn: Warn) -> Contents:
    named = {
        f.removeprefix(f"{name}."): header for f, header in options.columns.items() if f.startswith(name)
    }
    vocabulary = Vocabulary(_HEADERS[name], named)
    contents: Contents = {}
    for chunk in read_table(
        path, vocabulary, replace(options, sheet=None, no_header=False, layout="rows"), warn
    ):
        for row, (id_, content) in enumerate(_entries(chunk, vocabulary, name, options)):
            add_content(contents, id_, content)
            kept = contents[id_]
            if content.part not in (None, kept.part) or content.correct_option not in (
                None,
                kept.correct_option,
            ):
                raise EdFormerError(
                    f"{place_of(chunk.frame, row)}: {id_!r} was listed with another part or key"
                )
    if not contents:
        raise EdFormerError(f"{path}: the catalogue is empty")
    return contents


def _entries(
    chunk: Chunk, vocabulary: Vocabulary, name: str, options: ReadOptions
) -> Iterator[tuple[str, Content]]:
    heading = chunk.heading
    found = vocabulary.find(heading.names, heading.place)
    if "id" not in found or len(found) == 1:
        missing = "id" if "id" not in found else "tags"
        raise EdFormerError(
            f"{heading.place}: no column holds the {missing} of {name}: "
            f"name it with --column {name}.{missing}=HEADER; {describe(heading.names)}"
        )
    if chunk.frame.is_empty():
        return

    def key(cell: str) -> int:
        try:
            return values.option(cell)
        except ValueError as error:
            raise ValueError(f"{error}; --column questions.key= leaves the column out") from None

    absent = [None] * len(chunk.frame)
    ids = values.ids(chunk, found["id"][0], verbatim=options.verbatim_ids, required=True)
    parts = parts_of(chunk, found["part"][0]) if "part" in found else absent
    tags = tags_of(chunk, found["tags"], options) if "tags" in found else absent
    keys = chunk.parse(found["key"][0], key, pl.Int8).replace(UNKNOWN, None) if "key" in found else absent
    for id_, part, joined, correct_option in zip(ids, parts, tags, keys, strict=True):
        yield id_, Content(part, split_tags(joined), correct_option)
