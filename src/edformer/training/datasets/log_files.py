"""A log as a user names it: its file, its catalogue's files, and how to read them."""

import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from edformer.model.attributes import Roles
from edformer.training.datasets.options import ReadOptions

if TYPE_CHECKING:  # the command line imports this module, and must not wait for Polars
    from edformer.model.catalogue import Catalogue
    from edformer.model.dataset import Dataset
    from edformer.training.datasets.source import Source


@dataclass(frozen=True)
class LogFiles:
    path: Path
    questions: Path | None = None
    lectures: Path | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    skills: Path | None = None

    def expecting(self, roles: Roles, labels: tuple[str, ...] = ()) -> Self:
        """The log, read with the attributes that a model has, and with the columns of `evaluate --by`."""
        return replace(self, options=replace(self.options, expected=roles, labels=labels))

    def open(self, known: "Catalogue | None" = None, with_details: bool = False) -> "Dataset":
        """`known` is a model's catalogue, which fills in what the files leave out."""
        from edformer.training.datasets.source import open_log

        return open_log(
            self.path,
            self.questions,
            self.lectures,
            self.options,
            skills=self.skills,
            known=known,
            warn=warn,
            with_details=with_details,
        )

    def source(self) -> "Source":
        from edformer.training.datasets.source import find_source

        return find_source(
            self.path, self.questions, self.lectures, self.options, skills=self.skills, warn=warn
        )


def warn(message: str) -> None:
    # A file's text must not reach the terminal as control codes.
    print(f"note: {message if message.isprintable() else repr(message)}", file=sys.stderr)
