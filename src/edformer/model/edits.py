"""What a store adds to a model's own catalogue: authors' edits, and the answers given while serving.

Only what was changed is held, so the same edits apply to any model.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

from edformer.model.catalogue import Catalogue, Content, Skill

EASINESS, RESET = "easiness", "reset"
"""Besides the fields of `Content`, an entry may have the author's estimate, and the version that reset it."""

Entry = dict[str, Any]


@dataclass(frozen=True)
class Edits:
    version: int = 0  # how many changes the store's catalogue has had
    questions: dict[str, Entry] = field(default_factory=dict)
    skills: dict[str, Entry] = field(default_factory=dict)  # by `skill_key`, with the fields of `Skill`
    answers: dict[str, list[float]] = field(default_factory=dict)  # by question: see `folder.evidence`

    def then(self, change: "Edits") -> Self:
        """These edits with the change's entries in place of their own, at its version."""
        tables = {
            name: getattr(self, name) | getattr(change, name) for name in ("questions", "skills", "answers")
        }
        return replace(self, version=change.version, **tables)

    def questions_unlike(self, other: "Edits") -> set[str]:
        return _unlike(self.questions, other.questions) | _unlike(self.answers, other.answers)

    def applied(self, own: Catalogue, trained: Iterable[str]) -> Catalogue:
        """A model's catalogue with the edits. `trained` are its questions, which that need not list."""
        edited = {id_: content_of(own.questions.get(id_), entry) for id_, entry in self.questions.items()}
        return self.with_skills(replace(own, questions=own.questions | edited), own, trained)

    def with_skills(self, catalogue: Catalogue, own: Catalogue, trained: Iterable[str]) -> Catalogue:
        """Skills with no question are left out. A model's requirements give way if they close a circle."""
        kind = catalogue.skill_kind
        prefix, inherited = skill_key(kind, ""), own.skills if own.skill_kind == kind else {}
        stored = {
            key.removeprefix(prefix): Skill(entry["name"], tuple(entry["requires"]))
            for key, entry in self.skills.items()
            if key.startswith(prefix)
        }
        if circle_in(inherited | stored):
            inherited = {id_: Skill(skill.name) for id_, skill in inherited.items()}
        ids = catalogue.skill_ids(trained) if inherited or stored else set()
        skills = {
            id_: Skill(skill.name, tuple(other for other in skill.requires if other in ids))
            for id_, skill in (inherited | stored).items()
            if id_ in ids
        }
        return replace(catalogue, skills={id_: skill for id_, skill in skills.items() if skill != Skill()})


def content_of(own: Content | None, entry: Entry) -> Content:
    content = (own or Content())._replace(**{name: entry[name] for name in Content._fields if name in entry})
    return content._replace(tags=tuple(content.tags))


def skill_key(kind: str, id_: str) -> str:
    """If the skills were parts and are now tags, the name of part 3 must not pass to tag 3."""
    return f"{kind}:{id_}"


def circle_in(skills: Mapping[str, Skill]) -> list[str]:
    """Skills of which each requires the next, and the last the first. It is empty if there are none."""
    try:
        TopologicalSorter({id_: skill.requires for id_, skill in skills.items() if skill.requires}).prepare()
    except CycleError as error:
        return error.args[1][:0:-1]  # type: ignore[no-any-return]
    return []


def _unlike(one: Mapping[str, object], other: Mapping[str, object]) -> set[str]:
    return {id_ for id_, entry in one.items() if other.get(id_) != entry} | (other.keys() - one.keys())
