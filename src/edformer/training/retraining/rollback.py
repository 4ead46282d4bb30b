"""Puts an earlier model back."""

from dataclasses import replace
from pathlib import Path

from edformer.errors import EdFormerError
from edformer.model.catalogue import Catalogue, Content
from edformer.model.folder.contents import ModelFolder, read_folder
from edformer.model.folder.destination import check_replaceable, replacing_folder, taking_turns
from edformer.model.folder.earlier import copy_model, earlier_models
from edformer.model.folder.revision import write_revision
from edformer.model.folder.weights import saved_weights
from edformer.training.datasets.layouts.catalogues import completed
from edformer.training.datasets.skills import with_skills


def roll_back(path: Path, version: str | None) -> ModelFolder:
    """Restores the model with this version, or else the latest that differs in more than its catalogue.

    The catalogue stays, unless the current model is unreadable.
    """
    with taking_turns(path):
        if not (kept := earlier_models(path)):
            read_folder(path)
            raise EdFormerError(f"{path} holds no earlier model: no command has replaced one there")
        check_replaceable(path)
        try:
            current = read_folder(path)
        except EdFormerError:
            current = None
        earlier = map(read_folder, kept)
        if version:
            model = next((one for one in earlier if one.version == version), None)
        else:
            model = next((one for one in earlier if not (current and _is_same_model(one, current))), None)
        if model is None:
            cause = f"{version!r}" if version else "that differs in more than its catalogue, and that stays"
            raise EdFormerError(f"{path} holds no earlier model {cause}: --list shows those that it does")
        saved_weights(model)  # fails if the weights do not match their checksum
        if current and (revised := _with_catalogue(model, current)) != model:
            return write_revision(revised, path)
        with replacing_folder(path) as staged:
            copy_model(model.path, staged)
    return model


def _with_catalogue(model: ModelFolder, current: ModelFolder) -> ModelFolder:
    """What only the earlier model says is kept too. Blank entries that a training added are not."""
    trained, listed = set(current.vocabulary.questions), current.catalogue.questions
    said = {id_: one for id_, one in listed.items() if one != Content() or id_ not in trained}
    merged = completed(Catalogue(said, current.catalogue.lectures), model.catalogue)
    named = current.catalogue if current.catalogue.skills else model.catalogue
    vocabulary = replace(model.vocabulary, authored=model.vocabulary.authored | current.vocabulary.authored)
    return replace(
        model, catalogue=with_skills(merged, named, [], tuple, lambda _: None), vocabulary=vocabulary
    )


def _is_same_model(one: ModelFolder, other: ModelFolder) -> bool:
    vocabulary = replace(one.vocabulary, authored=other.vocabulary.authored)
    same = replace(
        one, path=other.path, version=other.version, catalogue=other.catalogue, vocabulary=vocabulary
    )
    return same == other and list(map(bytes, saved_weights(one))) == list(map(bytes, saved_weights(other)))
