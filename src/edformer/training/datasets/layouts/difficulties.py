"""Reads the difficulties that authors give their questions."""

from pathlib import Path

import polars as pl

from edformer.errors import EdFormerError
from edformer.model.difficulty import WORDS, as_easiness
from edformer.training.datasets.formats.chunks import Chunk, place_of
from edformer.training.datasets.layouts.catalogues import (
    catalogue_chunks,
    catalogue_ids,
    vocabulary_of,
    without_totals,
)
from edformer.training.datasets.layouts.columns import Vocabulary, words
from edformer.training.datasets.notes import Warn
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.parsing import values

DIFFICULTY_FIELD = "questions.difficulty"
_HEADERS = "difficulty difficulty_level item_difficulty question_difficulty"
_ADVICE = f"--column {DIFFICULTY_FIELD}= leaves the column out"


def read_easiness(path: Path, options: ReadOptions, warn: Warn) -> dict[str, float]:
    """Each question's easiness in logits."""
    own = vocabulary_of("questions", options)
    # The tags may be a range of columns, which only the catalogue's own reader understands.
    vocabulary = Vocabulary({**own.usual, "difficulty": _HEADERS}, {**own.named, "tags": ""})
    cells: dict[str, str | float] = {}
    for chunk in catalogue_chunks(path, vocabulary, options, warn):
        found = vocabulary.find(chunk.heading.names, chunk.heading.place)
        chunk = without_totals(chunk, found, lambda message: None)  # reading the catalogue has said so
        if "difficulty" not in found or chunk.frame.is_empty():
            continue
        ids, column = catalogue_ids(chunk, found["id"][0], options), found["difficulty"][0]
        for row, (id_, cell) in enumerate(zip(ids, _cells(chunk, column, options), strict=True)):
            if cell is None:
                continue
            value = cell if cell in WORDS else float(cell)
            if cells.setdefault(id_, value) != value:
                raise EdFormerError(
                    f"{place_of(chunk.frame, row)}: {id_!r} was listed with another difficulty"
                )
            if type(value) is not type(next(iter(cells.values()))):
                raise chunk.error(column, row, "mixes words and numbers with the rows above: use one of them")
    if not cells:
        return {}
    reading, easiness = as_easiness(cells)
    warn(f"the difficulties of {len(cells):,} questions were read as {reading}")
    return easiness


def _cells(chunk: Chunk, column: int, options: ReadOptions) -> pl.Series:
    """The column's cells, each as a word of `WORDS`, a plain number, or null."""
    numbers = values.Numbers.of(chunk, column, options)

    def parse(cell: str) -> str | None:
        if values.is_blank(cell):
            return None
        if (word := " ".join(words(cell))) in WORDS:
            return word
        if (number := numbers.find(cell.removesuffix("%").rstrip())) is None:
            raise ValueError(f"is not a difficulty: write easy, medium or hard, or a number; {_ADVICE}")
        return str(number / 100 if cell.endswith("%") else number)

    return chunk.parse(column, parse, pl.String, values.normalised(chunk.text(column)))
