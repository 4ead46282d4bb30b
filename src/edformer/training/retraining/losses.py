"""What is lost when one model takes another's place, in words for a warning."""

from collections.abc import Iterator

from edformer.model.catalogue import Catalogue, Skill


def lost_skills(old: Catalogue, new: Catalogue) -> Iterator[str]:
    before, after = _skills(old), _skills(new)
    if lost := before - after:
        yield f"{len(lost):,} of its {len(before):,} skills"
    bare = [id_ for id_ in old.skills if new.skills.get(id_, Skill()) == Skill()]
    if unnamed := sum((old.skill_kind, id_) not in lost for id_ in bare):
        yield f"the names or requirements of {unnamed:,} skills"


def _skills(catalogue: Catalogue) -> set[tuple[str, str]]:
    """The catalogue's skills, as (kind, id). Questions that are their own skills are left out."""
    kind, contents = catalogue.skill_kind, catalogue.questions.values()
    owned = (one.tags if kind == "tag" else [one.part] for one in contents)
    return {(kind, skill) for own in owned for skill in own if skill is not None}
