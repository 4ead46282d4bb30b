"""Changes the questions and skills in a store's catalogue or a model's. The weights stay as they are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType

from edformer.model.catalogue import Catalogue, Content, Skill
from edformer.model.edits import EASINESS, Edits, skill_key
from edformer.model.folder.contents import ModelFolder, read_folder
from edformer.model.folder.destination import taking_turns
from edformer.model.folder.edition import Edition
from edformer.model.folder.revision import write_revision
from edformer.state.catalogue import StoredCatalogue
from edformer.state.stores.store import Store
from edformer.training.datasets.layouts.catalogues import completed
from edformer.training.datasets.notes import Warn
from edformer.training.datasets.skills import SkillRows, with_skills


@dataclass(frozen=True)
class Additions:
    version: str  # a sentence that gives it
    added: int
    updated: int
    skills: int  # how many skills' names or requirements changed
    # What the questions name, but the network has no embedding for.
    unseen_parts: list[str]
    unseen_tags: list[str]
    unseen_options: list[str]
    bare: list[str]  # new questions with no part or tags, as a mistyped id in a file of titles would be
    rekeyed: list[str]  # questions that had another correct option


def add_questions(
    path: Path,
    questions: dict[str, Content],
    skills: SkillRows | None = None,
    warn: Warn = lambda message: None,
    easiness: Mapping[str, float] = MappingProxyType({}),
    store: Store | None = None,
) -> Additions:
    """Changes the store's catalogue, or without one the model's. All is applied, or nothing.

    A question that is already listed keeps what its new entry leaves blank.
    """

    def grown(model: ModelFolder) -> Catalogue:
        old = model.catalogue
        merged = completed(Catalogue(questions), old).questions
        new = replace(old, questions=old.questions | merged)
        return with_skills(new, old, [skills or {}], lambda: model.vocabulary.questions, warn)

    def propose(edits: Edits) -> Edits:
        new = grown(model := edition.with_edits(edits).folder)
        proposed.append((model, new))
        return _change(edits, model.catalogue, new, easiness)

    if store:
        edition, proposed = Edition(read_folder(path)), list[tuple[ModelFolder, Catalogue]]()
        where = f"The catalogue's version is {StoredCatalogue(store).change(propose).version}."
        return _summary(*proposed[-1], questions, where)
    with taking_turns(path):
        revised = model = read_folder(path)
        new, edition = grown(model), Edition(model)
        authored = {
            id_: round(one - edition.suggested(new.questions[id_]), 5) for id_, one in easiness.items()
        }
        vocabulary = replace(model.vocabulary, authored=model.vocabulary.authored | authored)
        if (changed := replace(model, catalogue=new, vocabulary=vocabulary)) != model:
            revised = write_revision(changed, path)
    return _summary(model, new, questions, f"The model's version is {revised.version}.")


def _change(edits: Edits, old: Catalogue, new: Catalogue, easiness: Mapping[str, float]) -> Edits:
    """What makes the `new` catalogue of the `old`, field by field."""
    entries = {id_: edits.questions.get(id_, {}) | {EASINESS: one} for id_, one in easiness.items()}
    for id_, content in new.questions.items():
        if content != (before := old.questions.get(id_)):
            fields = zip(Content._fields, content, before or Content(), strict=True)
            own = {
                name: list(value) if isinstance(value, tuple) else value
                for name, value, was in fields
                if value != was
            }
            entries[id_] = edits.questions.get(id_, {}) | entries.get(id_, {}) | own
    skills = {
        skill_key(new.skill_kind, id_): {"name": skill.name, "requires": list(skill.requires)}
        for id_ in {*old.skills, *new.skills}
        if (skill := new.skills.get(id_, Skill())) != old.skills.get(id_, Skill())
    }
    return Edits(questions=entries, skills=skills)


def _summary(model: ModelFolder, new: Catalogue, questions: dict[str, Content], where: str) -> Additions:
    old, vocabulary, merged = model.catalogue, model.vocabulary, new.questions
    changed = {id_ for id_ in questions if merged[id_] != old.questions.get(id_)}
    added, contents = changed - {*old.questions, *vocabulary.questions}, questions.values()
    return Additions(
        where,
        len(added),
        len(changed - added),
        sum(old.skills.get(id_) != new.skills.get(id_) for id_ in {*old.skills, *new.skills}),
        _unseen((content.part for content in contents), vocabulary.parts),
        _unseen((tag for content in contents for tag in content.tags), vocabulary.tags),
        _unseen((content.correct_option for content in contents), range(vocabulary.options)),
        [id_ for id_, one in questions.items() if id_ in added and not (one.part or one.tags)],
        [
            id_
            for id_ in questions
            if old.questions.get(id_, Content()).correct_option not in (None, merged[id_].correct_option)
        ],
    )


def with_new_questions(model: ModelFolder, catalogue: Catalogue) -> ModelFolder:
    """The model as `add_questions` would leave it, given those of the catalogue's questions that it lacks."""
    old, trained = model.catalogue, set(model.vocabulary.questions)
    new = {id_: content for id_, content in catalogue.questions.items() if id_ not in trained}
    return replace(model, catalogue=replace(old, questions=new | old.questions))


def _unseen(named: Iterable[object], seen: Iterable[object]) -> list[str]:
    return sorted(map(str, set(named) - {None, *seen}))
