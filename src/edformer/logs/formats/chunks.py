"""Rows of a table, as text and with their places: what the reader of every file format gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from edformer.errors import EdFormerError
from edformer.logs.layouts.columns import Vocabulary

CHUNK_ROWS = 200_000
HEADER_SEARCH = 100  # rows, since a title may stand above the header
LIST_SEPARATOR = "~~"  # joins the items of a cell that holds a list

FILE, LINE = "file", "line"
"""Columns that make a row's place when joined, as in `log.csv, line` and `7`."""


@dataclass(frozen=True)
class Heading:
    names: tuple[str, ...]
    place: str
    format: str  # in words
    separator: str | None = None  # of delimited text


@dataclass(frozen=True)
class Chunk:
    """The frame has FILE, LINE, and a column of text named "0", "1", ... for each name of the heading."""

    heading: Heading
    frame: pl.DataFrame

    @classmethod
    def of(cls, heading: Heading, file: str, lines: Any, columns: Iterable[pl.Series]) -> "Chunk":
        """Leaves out blank rows, and the repeats of the header that joining files leaves."""
        frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
        first = pl.col("0").fill_null("").str.strip_chars().str.strip_prefix("\ufeff")
        frame = frame.with_columns(pl.Series(LINE, lines, pl.Int64), pl.lit(file).alias(FILE))
        suspects = frame.filter(first.is_in(["", heading.names[0].strip()]))
        if len(suspects):
            cells = [
                first,
                *(pl.col(str(i)).fill_null("").str.strip_chars() for i in range(1, len(heading.names))),
            ]
            blank = pl.all_horizontal(cell == "" for cell in cells)
            repeat = pl.all_horizontal(
                c == name.strip() for c, name in zip(cells, heading.names, strict=True)
            )
            frame = frame.join(suspects.filter(blank | repeat), LINE, "anti", maintain_order="left")
        return cls(heading, frame)

    def text(self, column: int) -> pl.Series:
        return self.frame[str(column)]

    def refuse(self, column: int, bad: pl.Series, cause: str) -> None:
        """Raises for the first row where `bad` holds, if there is one."""
        if bad.any():
            raise self.error(column, bad.arg_true()[0], cause)

    def error(self, column: int, row: int, cause: str) -> EdFormerError:
        return EdFormerError(f"{self.cell(column, row)} {cause}")

    def cell(self, column: int, row: int) -> str:
        value = self.text(column)[row] or ""
        shown = repr(value[:60]) + "..." * (len(value) > 60) if value.strip() else "a blank"
        return f"{place_of(self.frame, row)}, column {self.heading.names[column]!r}: {shown}"

    def parse(
        self, column: int, parser: Callable[[str], Any], dtype: Any, text: pl.Series | None = None
    ) -> pl.Series:
        """Calls `parser` once for each distinct cell. Its `ValueError` says what is wrong with the cell."""
        cells = (self.text(column) if text is None else text).fill_null("")
        distinct = cells.unique(maintain_order=True)
        values = []
        for cell in distinct.to_list():
            try:
                values.append(parser(cell.strip()))
            except ValueError as error:
                raise self.error(column, (cells == cell).arg_true()[0], str(error)) from None
        return pl.Series(values, dtype=dtype).gather(cells.replace_strict(distinct, range(len(distinct))))


def place_of(frame: pl.DataFrame, row: int) -> str:
    return f"{frame[FILE][row]} {frame[LINE][row]}"


def header_rank(row: Sequence[str], vocabulary: Vocabulary) -> tuple[int, int]:
    """Of the first rows, the earliest with the highest rank is the header."""
    return vocabulary.count(row), min(2, sum(bool(cell.strip()) for cell in row))
