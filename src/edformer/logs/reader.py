"""The one path from a log's files to its events, in two passes.

`rows` parses the files in order. Once they are all seen, `histories` takes the rows of whole learners.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import polars as pl

from edformer.catalogue import Catalogue, Content
from edformer.errors import EdFormerError
from edformer.events import LECTURE, UNKNOWN, Log
from edformer.logs.formats.chunks import Chunk
from edformer.logs.formats.folders import read_folder
from edformer.logs.formats.tables import Warn, read_table
from edformer.logs.layouts.catalogues import CATALOGUE_FIELDS, add_content, completed
from edformer.logs.layouts.columns import LOG_HEADERS, Vocabulary
from edformer.logs.layouts.layout import Layout
from edformer.logs.options import ReadOptions
from edformer.logs.parsing import histories
from edformer.logs.parsing.rows import grade, parse_rows
from edformer.logs.parsing.tags import split_tags
from edformer.logs.parsing.times import Clock, TimeSurvey


class LogReader:
    layout: Layout  # of the first file

    def __init__(
        self, path: Path, catalogue: Catalogue, options: ReadOptions, warn: Warn, catalogue_files: list[Path]
    ) -> None:
        fields = [*LOG_HEADERS, *CATALOGUE_FIELDS]
        if unknown := [field for field in options.columns if field not in fields]:
            raise EdFormerError(
                f"--column: there is no field {unknown[0]!r}; the fields are {', '.join(fields)}"
            )
        self.path = path
        self.row_count = 0
        self.merged_count = 0
        self._given = catalogue
        self._own = Catalogue()
        self._options = options
        self._warn = warn
        self._catalogue_files = catalogue_files
        self._vocabulary = Vocabulary(
            LOG_HEADERS, {f: h for f, h in options.columns.items() if f in LOG_HEADERS}
        )
        self._times = TimeSurvey(options)
        self._ungraded = 0
        self._unmerged = 0

    def rows(self) -> Iterator[pl.DataFrame]:
        keys = pl.DataFrame(
            [(id_, content.correct_option) for id_, content in self._given.questions.items()],
            {"content": pl.String, "key": pl.Int8},
            orient="row",
        )
        for chunk in self._chunks():
            layout = self._layout_of(chunk)
            if chunk.frame.is_empty():
                continue
            rows = parse_rows(chunk, layout, self._times, self._options)
            if "option" in layout and "outcome" not in layout:
                rows = grade(rows, keys)
                self._ungraded += len(rows.filter(pl.col("key").is_null(), pl.col("option") != UNKNOWN))
            self._collect_catalogue(rows)
            rows = rows.with_columns(
                pl.int_range(self.row_count, self.row_count + len(rows)).alias(histories.INDEX)
            )
            self.row_count += len(rows)
            yield rows.select(sorted(set(rows.columns) - {"key", "part"}))
        if not self.row_count:
            raise EdFormerError(f"{self.path}: the log is empty: it has no data rows")

    def histories(self, rows: pl.DataFrame) -> Log:
        """Each learner's rows must be in the order of the files."""
        merged = histories.merge_skills(
            histories.in_order(rows, self.layout, self.clock), self.layout, self.clock
        )
        self.merged_count += len(rows) - len(merged)
        self._unmerged += histories.count_unmerged(merged)
        return histories.to_log(merged, self.layout)

    @cached_property
    def clock(self) -> Clock:
        return self._times.settle(self.layout.time_unit, self.layout.exact, self._warn)

    @property
    def catalogue(self) -> Catalogue:
        return completed(self._given, self._own)

    @property
    def has_row_ids(self) -> bool:
        return "row" in self.layout

    def warn_of_doubts(self) -> None:
        layout = self.layout
        if "outcome" not in layout and "option" not in layout:
            self._warn(
                "no column holds the outcome, so every question is pending: --column outcome=HEADER names it"
            )
        if self._ungraded:
            self._warn(
                f"{self._ungraded:,} answers are pending because their question's key is not known: "
                "give a catalogue with --questions, or the outcome with --column outcome=HEADER"
            )
        if "elapsed" in layout and "elapsed" not in layout.duration_units:
            self._warn(
                f"the column {layout.name('elapsed')!r} was left out: give its unit with --elapsed-unit"
            )
        if self._unmerged:
            self._warn(
                f"{self._unmerged:,} rows repeat the row before them under another skill, and count as "
                "attempts of their own. If they are not, they leak answers: name the attempt's id with "
                "--column row=HEADER, or leave out an id that numbers rows with --column row="
            )

    def _chunks(self) -> Iterator[Chunk]:
        if self.path.is_dir():
            return read_folder(self.path, self._vocabulary, self._options, self._warn, self._catalogue_files)
        return read_table(self.path, self._vocabulary, self._options, self._warn)

    def _layout_of(self, chunk: Chunk) -> Layout:
        layout = Layout.of(chunk.heading, self._vocabulary, self._options)
        if not self.row_count:
            self.layout = layout
        first = self.layout
        differences = (first.columns.keys() ^ layout.columns.keys()) | (
            first.duration_units.keys() ^ layout.duration_units.keys()
        )
        if differences or first.exact != layout.exact:
            raise EdFormerError(
                f"{layout.heading.place}: the files of a folder must have the same fields, and this one "
                f"differs from {first.heading.place} in {', '.join(sorted(differences or ['order']))}"
            )
        return layout

    def _collect_catalogue(self, rows: pl.DataFrame) -> None:
        if described := [field for field in ("part", "tags") if field in rows]:
            for row in (
                rows.select("kind", "content", *described).unique(maintain_order=True).iter_rows(named=True)
            ):
                contents = self._own.lectures if row["kind"] == LECTURE else self._own.questions
                add_content(contents, row["content"], Content(row.get("part"), split_tags(row.get("tags"))))
