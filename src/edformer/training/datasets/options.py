"""The reading flags, with which a user settles what a log's contents leave open."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from edformer.errors import EdFormerError
from edformer.model.attributes import END_TIME, MOST_GROUPS, Role, Roles

TimeUnit = Literal["ns", "us", "ms", "s", "min", "days"]
DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal["point", "comma"]
Attempts = Literal["first", "all"]
LayoutName = Literal[
    "rows",
    "skills",
    "assistments",
    "datashop",
    "ednet-actions",
    "kahoot",
    "moodle",
    "canvas",
    "google-forms",
    "matrix",
    "sequences",
    "pykt",
    "xapi",
    "py-irt",
]

MILLISECONDS: dict[TimeUnit, float] = {"ns": 1e-6, "us": 1e-3, "ms": 1, "s": 1e3, "min": 6e4, "days": 864e5}


def named_columns(mappings: Iterable[str]) -> dict[str, str]:
    """The header that each `FIELD=HEADER` gives its field."""
    columns = {}
    for mapping in mappings:
        name, equals, header = mapping.partition("=")
        if not equals:
            raise EdFormerError(f"--column {mapping}: write FIELD=HEADER, as in --column learner=Pupil")
        columns[name.strip()] = header
    return columns


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # field -> header, or "" to leave the field out
    time_unit: TimeUnit | None = None
    elapsed_unit: TimeUnit | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    pass_mark: float | None = None
    tag_separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    verbatim_ids: bool = False
    max_gib: float = 32  # of text, once decompressed
    missing: tuple[str, ...] = ()  # outcomes that mean "no answer"
    attempts: Attempts | None = None
    no_header: bool = False
    layout: LayoutName | None = None
    keep_copies: bool = False
    file_order: bool = False
    before: tuple[str, ...] = ()
    surely_before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    question_attribute: tuple[str, ...] = ()
    # Commands set these two: the attributes that their model reads, and the columns of `evaluate --by`.
    expected: Roles = field(default_factory=dict)
    labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        seen: dict[str, str] = {}
        for role, names in self._flags.items():
            for name in dict.fromkeys(names):
                if (key := name.strip().casefold()) in seen:
                    raise EdFormerError(f"{name!r} is given twice, to {seen[key]} and to {flag_of(role)}")
                if name == END_TIME:
                    raise EdFormerError(f"{flag_of(role)}: {name!r} says when a step ended, and is no input")
                seen[key] = flag_of(role)
        if len(set(self.question_attribute)) > MOST_GROUPS:
            raise EdFormerError(f"--question-attribute can be given at most {MOST_GROUPS} times")

    @property
    def roles(self) -> dict[str, Role]:
        """Those that the flags give."""
        return {name: role for role, names in self._flags.items() for name in names}

    @property
    def _flags(self) -> dict[Role, tuple[str, ...]]:
        return {
            "before": self.before,
            "surely-before": self.surely_before,
            "after": self.after,
            "question": self.question_attribute,
        }


def flag_of(role: Role) -> str:
    return "--question-attribute" if role == "question" else f"--{role}"
