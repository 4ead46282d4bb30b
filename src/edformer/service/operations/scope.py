"""Which learners and classes a request may name."""

from dataclasses import dataclass, field
from typing import Literal

from edformer.model.ids import Id, tidy

Kind = Literal["key", "learner", "teacher", "school"]


@dataclass(frozen=True)
class Scope:
    kind: Kind = "key"
    write: bool = True
    prefix: str | None = ""  # every id that begins so is within it
    learners: frozenset[str] = frozenset()
    classes: dict[str, list[str]] = field(default_factory=dict)  # a teacher's, with their members

    def has_learner(self, sent: Id) -> bool:
        """An id may stand for itself or for its tidy form, so both must be within."""
        return all(self._has(id_) or id_ in self.learners for id_ in (str(sent), tidy(str(sent))))

    def has_class(self, sent: Id) -> bool:
        return self._has(id_ := tidy(str(sent))) or id_ in self.classes

    def _has(self, id_: str) -> bool:
        return self.prefix is not None and id_.startswith(self.prefix)


EVERYTHING = Scope()
