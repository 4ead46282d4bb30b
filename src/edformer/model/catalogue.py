"""What is known of each question and lecture before anyone meets it. All of it is optional."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from edformer.model.attributes import Attributes, category_of

SkillKind = Literal["tag", "part", "question"]


class Content(NamedTuple):
    part: str | None = None
    tags: tuple[str, ...] = ()
    correct_option: int | None = None
    title: str | None = None
    retired: bool | None = None  # None: not said, so it is in use
    attributes: Attributes | None = None

    def group(self, attribute: str) -> str | None:
        """Questions with the same value of an attribute are one group."""
        value = (self.attributes or {}).get(attribute)
        return None if value is None else category_of(value)


class Skill(NamedTuple):
    name: str | None = None
    requires: tuple[str, ...] = ()  # the ids of other skills


@dataclass(frozen=True)
class Catalogue:
    """Content by the text of its id. Questions and lectures have separate id spaces."""

    questions: dict[str, Content] = field(default_factory=dict)
    lectures: dict[str, Content] = field(default_factory=dict)
    skills: dict[str, Skill] = field(default_factory=dict)  # those that have a name or requirements

    @property
    def skill_kind(self) -> SkillKind:
        """A skill is a tag. Where no question has one it is a part, and without either, a question."""
        if any(content.tags for content in self.questions.values()):
            return "tag"
        return "part" if any(content.part is not None for content in self.questions.values()) else "question"

    def skill_ids(self, asked: Iterable[str]) -> set[str]:
        """`asked` are questions that were met, since a catalogue need not list them."""
        contents = self.questions.values()
        match self.skill_kind:
            case "tag":
                return {tag for content in contents for tag in content.tags}
            case "part":
                return {content.part for content in contents if content.part is not None}
            case "question":
                return {*self.questions, *asked}

    def to_json(self) -> dict[str, Any]:
        """Titles, retirement, attributes and skills appear only where given."""

        def table(contents: dict[str, Content]) -> dict[str, Any]:
            return {
                id_: {
                    name: value
                    for name, value in content._asdict().items()
                    if value is not None or name not in ("title", "retired", "attributes")
                }
                for id_, content in contents.items()
            }

        data = {"questions": table(self.questions), "lectures": table(self.lectures)}
        if self.skills:
            data["skills"] = {id_: skill._asdict() for id_, skill in self.skills.items()}
        return data

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        def table(entries: dict[str, Any]) -> dict[str, Content]:
            return {
                id_: Content(
                    entry["part"],
                    tuple(entry["tags"]),
                    entry["correct_option"],
                    entry.get("title"),
                    entry.get("retired"),
                    entry.get("attributes"),
                )
                for id_, entry in entries.items()
            }

        skills = {
            id_: Skill(entry["name"], tuple(entry["requires"]))
            for id_, entry in data.get("skills", {}).items()
        }
        return cls(table(data["questions"]), table(data["lectures"]), skills)
