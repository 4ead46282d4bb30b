"""What is known of each question and lecture before anyone meets it. All of it is optional."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self


class Content(NamedTuple):
    part: str | None = None
    tags: tuple[str, ...] = ()
    correct_option: int | None = None
    title: str | None = None
    retired: bool | None = None  # None: not said, so it is in use


class Skill(NamedTuple):
    name: str | None = None
    requires: tuple[str, ...] = ()  # the ids of other skills


@dataclass(frozen=True)
class Catalogue:
    """Content by the text of its id. Questions and lectures have separate id spaces."""

    questions: dict[str, Content] = field(default_factory=dict)
    lectures: dict[str, Content] = field(default_factory=dict)
    skills: dict[str, Skill] = field(default_factory=dict)  # those that have a name or requirements

    def to_json(self) -> dict[str, Any]:
        return {
            "questions": {id_: content._asdict() for id_, content in self.questions.items()},
            "lectures": {id_: content._asdict() for id_, content in self.lectures.items()},
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        def table(entries: dict[str, Any]) -> dict[str, Content]:
            return {
                id_: Content(entry["part"], tuple(entry["tags"]), entry["correct_option"])
                for id_, entry in entries.items()
            }

        return cls(table(data["questions"]), table(data["lectures"]))
