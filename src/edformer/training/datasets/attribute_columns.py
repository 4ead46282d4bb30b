"""Which of a log's columns are read as scores and as attributes of events."""

import shlex
from dataclasses import dataclass, field

import polars as pl

from edformer.errors import EdFormerError
from edformer.model.attributes import END_TIME, LABEL
from edformer.training.datasets.formats.chunks import Chunk
from edformer.training.datasets.layouts.columns import ATTRIBUTE_HEADERS, LOG_HEADERS, Vocabulary, describe
from edformer.training.datasets.layouts.fields import Fields
from edformer.training.datasets.notes import Notes
from edformer.training.datasets.options import ReadOptions, flag_of
from edformer.training.datasets.parsing import attributes
from edformer.training.datasets.parsing.details import ATTRIBUTES, DETAIL_COLUMN, SCORE
from edformer.training.datasets.parsing.times import REST, TIME, Clock, TimeSurvey
from edformer.training.datasets.parsing.values import Outcomes

_VALUE, _GRADE, _END = (DETAIL_COLUMN + name for name in ("value ", "grade", "end "))
_OF_THE_ANSWER = "outcome", "option", "status", "elapsed", "score", "end"
# A column is taken to describe several rows if it has so many in runs of one value, and few stand alone.
_LEAST_ROWS, _MOST_ALONE = 30, 0.1


@dataclass
class Chosen:
    values: dict[str, str] = field(default_factory=dict)  # the header of each attribute
    guessed: dict[str, str] = field(default_factory=dict)  # by field: the headers that nobody named
    grades: str | None = None
    end: str | None = None
    objects: bool = False


class AttributeColumns:
    """`parse` takes every chunk, `settle` the first rows in order, and then `details` gives the result."""

    chosen: Chosen

    def __init__(self, options: ReadOptions, notes: Notes) -> None:
        self._options, self._notes = options, notes
        self._named = {name: header for name, header in options.columns.items() if name in ATTRIBUTE_HEADERS}
        self._has_grades = self._grades_are_outcomes = False
        self._stray = ""  # the first grade that is not from 0 to 1

    def parse(self, chunk: Chunk, fields: Fields) -> dict[str, pl.Series]:
        if not hasattr(self, "chosen"):
            self.chosen = self._choose(chunk, fields)
        chosen, options, columns = self.chosen, self._options, {}
        chunk = chunk.adding(
            {  # another file of a folder may lack a column
                header: chunk.stripped(None)
                for header in (*chosen.values.values(), chosen.grades, chosen.end)
                if header and attributes.column_of(chunk.heading, header) is None
            }
        )

        def at(header: str) -> int:
            return attributes.column_of(chunk.heading, header) or 0

        values = {
            name: attributes.labels_of(chunk, at(header))
            if name.startswith(LABEL)
            else attributes.values_of(chunk, at(header), options)
            for name, header in chosen.values.items()
        }
        if chosen.objects or values:
            objects = attributes.objects_of(chunk, options) if chosen.objects else chunk.stripped(None)
            attributes.check_limits(chunk, attributes.joined(objects, values))
            columns = {ATTRIBUTES: objects} | {_VALUE + name: cells for name, cells in values.items()}
        if chosen.grades:
            column = fields["outcome"] if self._grades_are_outcomes else at(chosen.grades)
            columns[_GRADE] = grades = chunk.parse(
                column, Outcomes.of(chunk, column, options).grade, pl.Float64
            )
            self._has_grades |= grades.is_not_null().any()
            if not self._stray and (strays := ~grades.is_between(0, 1)).any():
                self._stray = chunk.cell(column, strays.arg_true()[0])
        if chosen.end:
            try:
                ends = TimeSurvey(options).read(chunk, at(chosen.end), *fields.columns.get("date", []))
            except EdFormerError as error:
                raise EdFormerError(f"{error}; --column end= leaves the column out") from None
            columns |= {_END + name: ends[name] for name in (TIME, REST)}
        return columns

    def settle(self, sample: pl.DataFrame) -> None:
        """Leaves out a guessed column that is a total over several rows, since it tells of later answers."""
        chosen = self.chosen
        for name, header in chosen.guessed.items():
            if _spans_rows(sample, _GRADE if name == "score" else _VALUE + header):
                self._notes.say(
                    f"the column {header!r} is the same over several rows, as a total would be, so it was "
                    f"left out: --column {name}={shlex.quote(header)} reads it, if it describes one answer"
                )
                chosen.values.pop(header, None)
                chosen.grades = None if name == "score" else chosen.grades
        if chosen.grades and self._stray:
            fate = "left out: --after reads it" if "score" in chosen.guessed else "read as an attribute"
            self._notes.say(f"{self._stray} is no score from 0 to 1, so its column was {fate}")
        if not self._has_grades or (self._stray and "score" in chosen.guessed):
            chosen.grades = None
        if not (chosen.values or chosen.objects or chosen.grades):
            chosen.end = None

    @property
    def score(self) -> str | None:
        """The header of the scores. Grades on another scale, such as a card's ratings, are an attribute."""
        return None if self._stray else self.chosen.grades

    @property
    def headers(self) -> dict[str, str]:
        """By attribute."""
        grades = self.chosen.grades if self._stray else None
        return ({grades: grades} if grades else {}) | self.chosen.values

    def details(self, rows: pl.DataFrame, clock: Clock) -> pl.DataFrame:
        """The rows with the columns SCORE and ATTRIBUTES, if they have any."""
        values = {
            name: rows[_VALUE + name]
            if name in self.chosen.values
            else rows[_GRADE].cast(pl.String).str.strip_suffix(".0")
            for name in self.headers
        }
        if self.chosen.end and clock.fine:
            ends = rows.select(pl.col(_END + name).alias(name) for name in (TIME, REST))
            values[END_TIME] = ends.select(clock.milliseconds).to_series().cast(pl.String)
        if values:
            objects = rows.get_column(ATTRIBUTES, default=None)
            objects = pl.repeat(None, len(rows), dtype=pl.String, eager=True) if objects is None else objects
            rows = rows.with_columns(attributes.joined(objects, values).alias(ATTRIBUTES))
        return rows.with_columns(pl.col(_GRADE).alias(SCORE)) if self.score else rows

    def _choose(self, chunk: Chunk, fields: Fields) -> Chosen:
        heading, options = chunk.heading, self._options
        found = Vocabulary(ATTRIBUTE_HEADERS, self._named).candidates(heading.names)
        for name, header in self._named.items():
            if header and name not in found:
                raise EdFormerError(
                    f"{heading.place}: no column is named {header!r}; {describe(heading.names)}"
                )
        known = {
            name: heading.names[column].strip()
            for name, (column, *twins) in found.items()
            if name in self._named or (column in fields.unused and not twins and not fields.exact)
        }
        chosen = Chosen(objects=fields.exact or attributes.has_objects(chunk))
        self._choose_named(chunk, fields, chosen)
        for name, header in known.items():
            if name != "end" and header not in chosen.values.values():
                chosen.values |= {} if name == "score" else {header: header}
                chosen.guessed |= {} if name in self._named else {name: header}
        chosen.grades = known.get("score")
        is_graded = "outcome" in fields and options.pass_mark is not None and not fields.exact
        if is_graded and "score" not in known | self._named:
            chosen.grades, self._grades_are_outcomes = fields.name("outcome").strip(), True
        if "time" in fields and (chosen.values or chosen.objects or chosen.grades):
            chosen.end = known.get("end")
        return chosen

    def _choose_named(self, chunk: Chunk, fields: Fields, chosen: Chosen) -> None:
        """Adds the attributes that a flag names, and those that a model reads."""
        heading, options = chunk.heading, self._options
        flags = {name: (flag_of(role), name) for name, role in options.roles.items()}
        flags |= {LABEL + name: ("--by", name) for name in options.labels}
        usual = Vocabulary(LOG_HEADERS | ATTRIBUTE_HEADERS, self._named)
        for name, (flag, header) in flags.items():
            column = attributes.column_of(heading, header)
            telling = ({} if flag == "--surely-before" else usual.candidates(heading.names)) | fields.columns
            if flag not in ("--after", "--by") and any(
                column in telling.get(one, ()) for one in _OF_THE_ANSWER
            ):
                raise EdFormerError(
                    f"{flag}: the column {header!r} is known only after the answer: use --after"
                )
            if options.roles.get(name) == "question":  # it may be in the catalogue
                continue
            if column is not None:
                chosen.values[name] = heading.names[column].strip()
            elif not chosen.objects:
                raise EdFormerError(
                    f"{flag}: no column of {heading.place} is named {header!r}; {describe(heading.names)}"
                )
        for name, role in options.expected.items():
            if role != "question" and name not in flags and not fields.exact:
                if (column := attributes.column_of(heading, name)) is not None:
                    chosen.values[name] = heading.names[column].strip()
                elif not chosen.objects:
                    self._notes.say(f"the model reads the attribute {name!r}, and no column has that name")


def _spans_rows(rows: pl.DataFrame, column: str) -> bool:
    """Whether the values, other than the commonest, nearly always stand in runs within a learner."""
    value = pl.col(column)
    runs = (
        rows.filter(pl.len().over("learner") > 1)
        .with_columns(run=pl.struct("learner", value).rle_id())
        .filter(value != value.drop_nulls().mode().min())["run"]
        .unique_counts()
    )
    return runs.sum() >= _LEAST_ROWS and (runs == 1).sum() < _MOST_ALONE * len(runs)
