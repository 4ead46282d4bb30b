"""Which column of a log holds each field, and in which unit."""

import re
from dataclasses import dataclass

from edformer.errors import EdFormerError
from edformer.training.datasets.formats.chunks import HEADER_SEARCH, Heading
from edformer.training.datasets.layouts.columns import (
    LOG_HEADERS,
    POSITION,
    REMOVED,
    Vocabulary,
    describe,
    plain,
    unit_in,
)
from edformer.training.datasets.options import ReadOptions, TimeUnit

# Published layouts, by the headers that tell them apart, with the unit of their times.
_TIME_UNITS: list[tuple[set[str], TimeUnit]] = [
    ({"timestamp", "contentid"}, "ms"),
    ({"timestamp", "taskcontainerid"}, "ms"),
    ({"timestamp", "solvingid"}, "ms"),
    ({"timestamp", "userid", "itemid", "correct", "skillid"}, "s"),
]
_ELAPSED_UNITS: list[tuple[set[str], TimeUnit]] = [
    ({"elapsedtime", "solvingid"}, "ms"),
    ({"timetaken", "actionnum"}, "s"),
    ({"timetaken", "actionid"}, "s"),
    ({"reviewduration", "cardid"}, "ms"),
]
_VALUE = re.compile(r"(?i)[-+]?\d[\d.,:/ tz+-]*|true|false")  # text that is data, and no header


@dataclass(frozen=True)
class Fields:
    heading: Heading
    columns: dict[str, list[int]]  # by field
    time_unit: TimeUnit | None  # the usual one of a published layout
    duration_units: dict[str, TimeUnit]  # by field, where it is known

    @classmethod
    def of(cls, heading: Heading, vocabulary: Vocabulary, options: ReadOptions) -> "Fields":
        if heading.has(REMOVED):
            raise EdFormerError(
                f"{heading.place}: this is a file of changes, from export --since, and no whole log: "
                "export again without --since"
            )
        columns = vocabulary.find(heading.names, heading.place)
        if heading.has(POSITION):  # an export has the times that follow from it, and keeps it as a detail
            columns.pop("elapsed", None)
        for field in ("learner", "content"):
            if field not in columns:
                raise _lacking(field, heading, vocabulary)
        if "date" in columns and columns.get("time", columns["date"]) == columns["date"]:
            columns["time"] = columns.pop("date")
        names = set(map(plain, heading.names))

        def usual(units: list[tuple[set[str], TimeUnit]]) -> TimeUnit | None:
            return next((unit for marks, unit in units if marks <= names), None)

        defaults: dict[str, TimeUnit | None] = {"elapsed": usual(_ELAPSED_UNITS), "prior_elapsed": "ms"}
        duration_units = {
            field: unit
            for field, default in defaults.items()
            if field in columns
            and (unit := options.elapsed_unit or unit_in(heading.names[columns[field][0]]) or default)
        }
        return cls(heading, columns, usual(_TIME_UNITS), duration_units)

    def __contains__(self, field: str) -> bool:
        return field in self.columns

    def __getitem__(self, field: str) -> int:
        return self.columns[field][0]

    def name(self, field: str) -> str:
        return self.heading.names[self[field]] if field in self else ""

    @property
    def headers(self) -> list[tuple[str, str]]:
        """Each field, with the header of each of its columns."""
        return [(field, self.heading.names[i]) for field, columns in self.columns.items() for i in columns]

    @property
    def exact(self) -> bool:
        """Whether EdFormer wrote the file, so that nothing in it is tidied, guessed or merged."""
        return plain(self.name("order")) == plain(POSITION)

    @property
    def times_each_answer(self) -> bool:
        """Whether the rows of one container have different times, as in EdNet's KT1."""
        return "container" in self and ("elapsed" in self or plain(self.name("container")) == "solvingid")

    @property
    def shows_copies(self) -> bool:
        """Whether two equal rows must be one answer. Where the skill is the question, they can be two."""
        return "time" in self and "row" not in self and self.columns["content"] != self.columns.get("tags")

    @property
    def unused(self) -> list[int]:
        used = {index for columns in self.columns.values() for index in columns}
        return [index for index, name in enumerate(self.heading.names) if index not in used and name.strip()]


def _lacking(field: str, heading: Heading, vocabulary: Vocabulary) -> EdFormerError:
    found = vocabulary.candidates(heading.names)
    advice = f"name it with --column {field}={'NUMBER' if heading.numbered else 'HEADER'}"
    if not heading.numbered and not found and any(_VALUE.fullmatch(name.strip()) for name in heading.names):
        advice = f"if this row is data, add --no-header and give its number, as in --column {field}=1"
    elif field == "learner" and "content" in found:
        advice += ", or use --column learner= if the whole file is one learner's"
    elif field == "content" and "outcome" not in found and len(heading.names) > 2:
        advice += ", or use --layout matrix if each question has a column"
    limit = "" if found or heading.numbered else f". A header must be within the first {HEADER_SEARCH} rows"
    return EdFormerError(
        f"{heading.place}: no column holds the {field} ({LOG_HEADERS[field].split()[0]}): "
        f"{advice}; {describe(heading.names)}{limit}"
    )
