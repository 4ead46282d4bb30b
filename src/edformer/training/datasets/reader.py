"""Turns a log's files into events, in two passes.

`rows` parses the files from top to bottom. `histories` then sorts and merges each learner's rows, which
needs what only the whole log shows, such as the unit of its times.
"""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import orjson
import polars as pl

from edformer.errors import EdFormerError
from edformer.model.catalogue import Catalogue, Content
from edformer.model.events import LECTURE, UNKNOWN, Log
from edformer.training.datasets.attribute_columns import AttributeColumns
from edformer.training.datasets.doubts import Doubts
from edformer.training.datasets.formats.chunks import Chunk
from edformer.training.datasets.layouts.catalogues import add_content, completed
from edformer.training.datasets.layouts.fields import Fields
from edformer.training.datasets.layouts.guesses import is_row_counter
from edformer.training.datasets.layouts.wide import SUBMISSION
from edformer.training.datasets.notes import Notes
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.parsing.attempts import (
    LEAST_AGREEMENT,
    LEAST_PAIRS,
    UNUSED,
    Merger,
    first_of_runs,
    skill_pairs,
)
from edformer.training.datasets.parsing.attributes import question_attributes
from edformer.training.datasets.parsing.details import parse_details
from edformer.training.datasets.parsing.histories import to_log
from edformer.training.datasets.parsing.order import INDEX, Steps, duration_doubt, in_order, runs_newest_first
from edformer.training.datasets.parsing.rows import grade, parse_rows
from edformer.training.datasets.parsing.tags import split_tags
from edformer.training.datasets.parsing.times import Clock, TimeSurvey
from edformer.training.datasets.skills import SkillRows, with_skills
from edformer.training.datasets.table import SAMPLE_ROWS, LogTable


class LogReader:
    def __init__(
        self,
        path: Path,
        given: Catalogue,
        known: Catalogue,
        skills: SkillRows,
        options: ReadOptions,
        notes: Notes,
        catalogue_files: list[Path],
    ) -> None:
        """A question is described by the `given` files, or else the model's `known` ones, or else the log."""
        self.path = path
        self.notes = notes
        self.table = LogTable(path, options, notes, catalogue_files)
        self.row_count = 0
        self.merged_count = 0
        self.with_details = False
        """Whether its logs have all their `details`, and not just scores and attributes. Set it first."""
        self.attributes = AttributeColumns(options, notes)
        self._given = completed(given, known)
        self._known, self._skills = known, skills
        self._asked: set[str] = set()  # the log's question ids, kept only to check a file of skills
        self._own = Catalogue()
        self.options, self.pass_mark, self.roles = options, options.pass_mark, options.roles
        self._times = TimeSurvey(options)
        self._first_rows: list[pl.DataFrame] = []
        self._ungraded = 0
        self._moved: set[str] = set()  # questions that were met in more than one part
        self._regrouped: set[str] = set()  # and with more than one value of an attribute

    def rows(self) -> Iterator[pl.DataFrame]:
        keys = pl.DataFrame(
            [(id_, content.correct_option) for id_, content in self._given.questions.items()],
            {"content": pl.String, "key": pl.Int8},
            orient="row",
        )
        for chunk, fields in self.table.chunks():
            rows = parse_rows(chunk, fields, self._times, self.options)
            if "option" in fields and "outcome" not in fields:
                rows = grade(rows, keys)
            if fields.exact:
                rows = rows.with_columns(**parse_details(chunk, self.with_details))
            rows = rows.with_columns(**self.attributes.parse(chunk, fields))
            self._collect_catalogue(rows, question_attributes(chunk, self.options))
            rows = rows.with_columns(pl.int_range(self.row_count, self.row_count + len(rows)).alias(INDEX))
            if fields.shows_copies:
                rows = rows.with_columns(_unused_cells(chunk, fields).alias(UNUSED))
            rows = rows.select(sorted(set(rows.columns) - {"part"}))
            if self.row_count < SAMPLE_ROWS:
                self._first_rows.append(rows.head(SAMPLE_ROWS - self.row_count))
            self.row_count += len(rows)
            yield rows
        if not self.row_count:
            raise self._empty()

    def histories(self, frames: Iterable[pl.DataFrame]) -> Iterator[Log]:
        """Each frame must hold all the rows of its learners, in file order. Notes are given at the end."""
        doubts = Doubts()
        for rows in frames:
            if len(rows := self._answers(rows)):
                rows = self._settled_attributes.details(rows, self.clock)
                moments = self._count_moments if self._joins_moments else None
                yield doubts.add(to_log(rows, self.fields, moments, self.with_details))
        if not doubts.events:
            raise self._empty()
        self._note_columns()
        self.notes.say_counts()
        doubts.say(self.catalogue, self.notes, self.fields.name("container") not in ("", SUBMISSION))

    @property
    def fields(self) -> Fields:
        return self.table.fields

    @cached_property
    def clock(self) -> Clock:
        doubt = duration_doubt(self._sample, self.fields, self._other_clocks)
        return self._times.settle(self.fields.time_unit, self.fields.exact, self.notes.say, doubt)

    @property
    def catalogue(self) -> Catalogue:
        whole = completed(self._given, self._own)
        return with_skills(whole, self._known, [self._skills], lambda: self._asked, self.notes.say)

    @property
    def has_row_ids(self) -> bool:
        return "row" in self.fields

    @property
    def times_mark_answers(self) -> bool:
        return self.clock.fine and self.table.times_answers

    def _answers(self, rows: pl.DataFrame) -> pl.DataFrame:
        layout = self.table.layout
        rows = layout.arranged(in_order(rows, self.fields, self.clock, self._newest_first))
        answers = self._merger.merged(rows)
        self.merged_count += len(rows) - len(answers)
        if self.options.attempts == "first" and not layout.counts_attempts:
            answers = first_of_runs(answers, self.notes)
        if "option" in self.fields and "outcome" not in self.fields:
            self._ungraded += len(answers.filter(pl.col("option") != UNKNOWN, outcome=UNKNOWN))
        return answers

    @cached_property
    def _sample(self) -> pl.DataFrame:
        return pl.concat(self._first_rows)

    @property
    def _other_clocks(self) -> list[str]:
        return self.table.guesses.other_clocks if self.table.guesses else []

    @cached_property
    def _newest_first(self) -> bool:
        if self.options.file_order or self.table.layout.forwards:
            return False
        attempts = self.table.guesses.attempts if self.table.guesses else Steps()
        if found := runs_newest_first(self._sample, self.fields, self.clock, attempts):
            self.notes.say(
                "the file runs newest first, so rows with equal or no times were read from the bottom up: "
                "--file-order reads them from the top"
            )
        return found

    @cached_property
    def _settled_attributes(self) -> AttributeColumns:
        sample = self._sample
        if self.attributes.chosen.guessed:
            sample = in_order(sample, self.fields, self.clock, self._newest_first)
            sample = replace(self._merger, notes=Notes()).merged(sample)
        self.attributes.settle(sample)
        return self.attributes

    @cached_property
    def _merger(self) -> Merger:
        merger = Merger(self.fields, self.clock, self.notes, self.options.keep_copies)
        if self.table.layout.skill_rows:
            return replace(merger, by_neighbour=True)
        if "tags" not in self.fields or not self.table.layout.open_ended or "outcome" not in self.fields:
            return merger
        sample = in_order(self._sample, self.fields, self.clock, self._newest_first)
        pairs, agreeing = skill_pairs(replace(merger, notes=Notes()).merged(sample))
        return replace(merger, by_neighbour=pairs >= LEAST_PAIRS and agreeing >= LEAST_AGREEMENT * pairs)

    @property
    def _joins_moments(self) -> bool:
        return self.clock.fine and "container" not in self.fields and "container" not in self.options.columns

    def _count_moments(self, answers: int) -> None:
        what = "answers of a learner at one time, put in one container so that none sees another's outcome"
        self.notes.count(what, answers, "--column container= keeps them apart")

    def _empty(self) -> EdFormerError:
        self.notes.say_counts()
        return EdFormerError(f"{self.path}: the log is empty: it has no data rows that are answers")

    def _note_columns(self) -> None:
        fields, say = self.fields, self.notes.say
        if "outcome" not in fields and "option" not in fields:
            say("no column holds the outcome, so every question is pending: --column outcome=HEADER names it")
        if self._ungraded:
            say(
                f"{self._ungraded:,} answers are pending because their question's key is not known: "
                "give a catalogue with --questions, or the outcome with --column outcome=HEADER"
            )
        if "elapsed" in fields and "elapsed" not in fields.duration_units:
            say(f"the column {fields.name('elapsed')!r} was left out: give its unit with --elapsed-unit")
        if not self.clock.fine and "time" not in self.options.columns:
            for header in self._other_clocks:
                say(
                    f"the column {header!r} looks like times, and is not used: "
                    f"if they are those of the answers, use --column time={shlex.quote(header)}"
                )
        if self.times_mark_answers:
            say(
                f"the times in {fields.name('time')!r} mark the answer, so they give away the time spent on "
                "it: train leaves out the current gap, unless given --current-gap"
            )
        self.notes.count(
            "questions that were met in more than one part, and keep the first", len(self._moved)
        )
        self.notes.count(
            "questions with several values of an attribute, which keep the first", len(self._regrouped)
        )

    def _collect_catalogue(self, rows: pl.DataFrame, attributes: pl.Series) -> None:
        if attributes.is_not_null().any():
            asked = rows.select("kind", "content", attributes.alias("own")).filter(pl.col("kind") != LECTURE)
            for _, id_, text in asked.drop_nulls().unique(maintain_order=True).iter_rows():
                add_content(self._own.questions, id_, new := Content(attributes=orjson.loads(text)))
                if any(
                    new.group(name) != self._own.questions[id_].group(name) for name in new.attributes or ()
                ):
                    self._regrouped.add(id_)
        if self._skills:
            self._asked.update(rows.filter(pl.col("kind") != LECTURE)["content"].unique())
        guesses = self.table.guesses
        read = ("part", "tags") if not guesses or guesses.tags_are_skills else ("part",)
        if described := [field for field in read if field in rows]:
            for row in (
                rows.select("kind", "content", *described).unique(maintain_order=True).iter_rows(named=True)
            ):
                contents = self._own.lectures if row["kind"] == LECTURE else self._own.questions
                add_content(contents, row["content"], Content(row.get("part"), split_tags(row.get("tags"))))
                if row.get("part") not in (None, contents[row["content"]].part):
                    self._moved.add(row["content"])


def _unused_cells(chunk: Chunk, fields: Fields) -> pl.Series:
    """Hashes each row's unused cells. Rows that differ there, as in the number of a blank, are not copies."""
    columns = [str(index) for index in fields.unused if not is_row_counter(chunk.heading.names[index])]
    if not columns:
        return pl.zeros(len(chunk.frame), pl.UInt64, eager=True)
    return chunk.frame.select(pl.col(columns).fill_null("")).hash_rows()
