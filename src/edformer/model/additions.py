"""Changes the questions and skills in a trained model's catalogue. The weights stay as they are."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path

from edformer.catalogue import Catalogue, Content
from edformer.errors import EdFormerError
from edformer.logs.layouts.catalogues import completed
from edformer.logs.notes import Warn
from edformer.logs.skills import SkillRows, with_skills
from edformer.model.destination import replaceable, replacing_folder
from edformer.model.folder import CATALOGUE, RECORD, SAVED_MODEL, ModelFolder, read_folder


@dataclass(frozen=True)
class Additions:
    version: str
    added: int
    updated: int
    skills: int  # whose name or requirements changed
    # What the questions name, but the network has no embedding for.
    unseen_parts: list[str]
    unseen_tags: list[str]
    unseen_options: list[str]
    bare: list[str]  # new questions with no part or tags, as a mistyped id in a file of titles would be


def add_questions(
    path: Path,
    questions: dict[str, Content],
    skills: SkillRows | None = None,
    warn: Warn = lambda message: None,
) -> Additions:
    """A question that is already listed keeps what its new entry leaves blank. All is applied, or nothing."""
    with _alone(path.resolve().parent):
        model = read_folder(path)
        old, vocabulary = model.catalogue, model.vocabulary
        merged = completed(Catalogue(questions), old).questions
        changed = {id_ for id_ in questions if merged[id_] != old.questions.get(id_)}
        new = replace(old, questions=old.questions | merged)
        new = with_skills(new, old, [skills or {}], lambda: vocabulary.questions, warn)
        if new != old:
            model = _write(replace(model, catalogue=new))
    added, contents = changed - {*old.questions, *vocabulary.questions}, questions.values()
    return Additions(
        model.version,
        len(added),
        len(changed - added),
        sum(old.skills.get(id_) != new.skills.get(id_) for id_ in {*old.skills, *new.skills}),
        _unseen((content.part for content in contents), vocabulary.parts),
        _unseen((tag for content in contents for tag in content.tags), vocabulary.tags),
        _unseen((content.correct_option for content in contents), range(vocabulary.options)),
        [id_ for id_, one in questions.items() if id_ in added and not (one.part or one.tags)],
    )


def with_new_questions(model: ModelFolder, catalogue: Catalogue) -> ModelFolder:
    """The model as `add_questions` would leave it, given those of the catalogue's questions that it lacks."""
    old, trained = model.catalogue, set(model.vocabulary.questions)
    new = {id_: content for id_, content in catalogue.questions.items() if id_ not in trained}
    return replace(model, catalogue=replace(old, questions=new | old.questions))


def _write(model: ModelFolder) -> ModelFolder:
    if not replaceable(model.path):
        raise EdFormerError(
            f"{model.path} is replaced as a whole, so it cannot be a mount point or this folder"
        )
    version = blake2b(model.version.encode() + model.files()[CATALOGUE], digest_size=6).hexdigest()
    model = replace(model, version=version)
    with replacing_folder(model.path) as staged:
        for name, content in model.files().items():
            (staged / name).write_bytes(content)
        shutil.copytree(model.path / SAVED_MODEL, staged / SAVED_MODEL)
        if (model.path / RECORD).exists():
            shutil.copyfile(model.path / RECORD, staged / RECORD)
    return model


@contextmanager
def _alone(parent: Path) -> Iterator[None]:
    """Two runs take turns, or one would undo the other. They lock the parent, which no swap replaces."""
    descriptor = os.open(parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _unseen(named: Iterable[object], seen: Iterable[object]) -> list[str]:
    return sorted(map(str, set(named) - {None, *seen}))
