"""Gives a catalogue's skills their names and requirements, and refuses those that cannot hold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from edformer.errors import EdFormerError
from edformer.model.catalogue import Catalogue, Skill, SkillKind
from edformer.model.edits import circle_in
from edformer.training.datasets.notes import Warn

LISTED = 12  # skills in one message

_WHY_UNKNOWN: dict[SkillKind, str] = {
    "tag": "no question has this tag",
    "part": "no question has tags, so the skills are the parts, and there is no such part",
    "question": "no question has tags or a part, so each is a skill, and there is no such question",
}


class SkillRow(NamedTuple):
    place: str  # the file and the line
    name: str | None = None
    # The ways to read what it requires: `Area, volume` can be one skill or two. The first whose skills all
    # exist is taken, or else the last is refused. With none, the skill's requirements stay as they are.
    readings: tuple[tuple[str, ...], ...] = ()


SkillRows = Mapping[str, SkillRow]


def with_skills(
    catalogue: Catalogue,
    earlier: Catalogue,
    tables: Sequence[SkillRows],
    asked: Callable[[], Iterable[str]],
    warn: Warn,
) -> Catalogue:
    """`catalogue` with the skills of the `earlier` one that it grew from, changed by each table in turn.

    `asked` gives the questions that were met, since a catalogue need not list them. In the result, every
    skill that is named or required has a question, and no requirements form a circle.
    """
    if not earlier.skills and not any(tables):
        return catalogue
    kind = catalogue.skill_kind
    # If the skills were parts and are now tags, the name of part 3 must not pass to tag 3.
    inherited = earlier.skills if earlier.skill_kind == kind else {}
    # A model never loses a question, so those that it has named as skills still exist.
    ids = catalogue.skill_ids(
        [*_mentioned(inherited), *(asked() if any(tables) and kind == "question" else ())]
    )
    skills = {
        id_: skill._replace(requires=tuple(other for other in skill.requires if other in ids))
        for id_, skill in inherited.items()
        if id_ in ids
    }
    lost = [id_ for id_ in _mentioned(earlier.skills) if id_ not in ids or not inherited]
    rows: dict[str, SkillRow] = {}
    for table in tables:
        for id_, row in table.items():
            if id_ not in ids:
                raise EdFormerError(f"{row.place}: the skill {id_!r} is unknown: {_WHY_UNKNOWN[kind]}")
            old = skills.get(id_, Skill())
            skills[id_] = Skill(row.name or old.name, _required(row, ids) if row.readings else old.requires)
            if row.readings:
                rows[id_] = row
    _check_known(skills, rows, ids, kind)
    _check_no_circle(skills, rows)
    if lost:
        warn(
            "these are no longer skills of the catalogue, so their names and requirements are left out: "
            + _listed([repr(id_) for id_ in lost], ", ")
        )
    return replace(catalogue, skills={id_: skill for id_, skill in skills.items() if skill != Skill()})


def rows_of(skills: Mapping[str, Skill], place: str) -> SkillRows:
    """Stored skills as rows. If none requires another, the rows leave existing requirements unchanged."""
    speaks = any(skill.requires for skill in skills.values())
    return {
        id_: SkillRow(place, skill.name, (skill.requires,) if speaks else ()) for id_, skill in skills.items()
    }


def _mentioned(skills: Mapping[str, Skill]) -> Iterable[str]:
    return dict.fromkeys(one for id_, skill in skills.items() for one in (id_, *skill.requires))


def _required(row: SkillRow, ids: set[str]) -> tuple[str, ...]:
    return next((reading for reading in row.readings if ids.issuperset(reading)), row.readings[-1])


def _check_known(skills: Mapping[str, Skill], rows: SkillRows, ids: set[str], kind: SkillKind) -> None:
    for id_, row in rows.items():
        for other in skills[id_].requires:
            if other not in ids:
                named = next((one for one, skill in skills.items() if skill.name == other), None)
                cause = _WHY_UNKNOWN[kind] if named is None else f"that is a name, so write its id, {named!r}"
                raise EdFormerError(f"{row.place}: {id_!r} requires the unknown skill {other!r}: {cause}")


def _check_no_circle(skills: Mapping[str, Skill], rows: SkillRows) -> None:
    if not (circle := circle_in(skills)):
        return
    # The row that closes the circle is the last of those on it.
    order = {id_: number for number, id_ in enumerate(rows)}
    start = circle.index(max(circle, key=lambda id_: order.get(id_, -1)))
    circle = circle[start:] + circle[: start + 1]

    def shown(id_: str) -> str:
        name = skills[id_].name
        return f"{id_!r} ({name!r})" if name and name != id_ else repr(id_)

    place = rows[circle[0]].place if circle[0] in rows else "the model's catalogue"
    message = f"{place}: the requirements form a circle: {_listed(list(map(shown, circle)), ' requires ')}"
    if held := [repr(id_) for id_ in circle[:-1] if id_ not in rows]:
        message += f". The model already holds those of {_listed(held, ', ')}: add a row to change one"
    raise EdFormerError(message)


def _listed(items: list[str], joint: str) -> str:
    if len(items) > LISTED:
        items = [*items[: LISTED - 3], f"... ({len(items) - LISTED + 1:,} more)", *items[-2:]]
    return joint.join(items)
