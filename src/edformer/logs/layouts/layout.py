"""What a log's header says about how to read its rows."""

from dataclasses import dataclass

from edformer.errors import EdFormerError
from edformer.logs.formats.chunks import Heading
from edformer.logs.layouts.columns import POSITION, Vocabulary, describe, plain, unit_in
from edformer.logs.options import ReadOptions, TimeUnit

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
]


@dataclass(frozen=True)
class Layout:
    heading: Heading
    columns: dict[str, list[int]]  # by field
    time_unit: TimeUnit | None  # the usual one of a published layout
    duration_units: dict[str, TimeUnit]  # by field, where it is known

    @classmethod
    def of(cls, heading: Heading, vocabulary: Vocabulary, options: ReadOptions) -> "Layout":
        columns = vocabulary.find(heading.names, heading.place)
        for field in ("learner", "content"):
            if field not in columns:
                raise EdFormerError(
                    f"{heading.place}: no column holds the {field} ({vocabulary.usual[field].split()[0]}): "
                    f"name it with --column {field}=HEADER; {describe(heading.names)}"
                )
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
    def exact(self) -> bool:
        return self.name("order") == POSITION

    @property
    def times_each_answer(self) -> bool:
        """As in EdNet's KT1, where the rows of one container have different times."""
        return "container" in self and ("elapsed" in self or plain(self.name("container")) == "solvingid")

    @property
    def unused(self) -> list[str]:
        used = {index for columns in self.columns.values() for index in columns}
        return [name for index, name in enumerate(self.heading.names) if index not in used and name.strip()]
