"""A model folder, loaded and ready to run, with one version of the store's catalogue."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from typing_extensions import TypedDict

from edformer.model.backends.choice import open_backend
from edformer.model.backends.options import BackendOptions
from edformer.model.backends.runner import Runner
from edformer.model.catalogue import Content
from edformer.model.edits import Edits
from edformer.model.folder.contents import read_folder
from edformer.model.folder.edition import Edition
from edformer.model.ids import is_rounded, tidy
from edformer.model.skills import tracing
from edformer.model.skills.course import course_of
from edformer.model.skills.curriculum import Curriculum
from edformer.service.tutoring.skills import SkillIndex
from edformer.state import history


class Versions(TypedDict):
    model_version: str
    catalogue_version: int


class Model:
    def __init__(self, path: Path, options: BackendOptions) -> None:
        self.folder = folder = read_folder(path)
        self.edition, self.featuriser = Edition(folder), folder.featuriser()
        self.curriculum = Curriculum(folder.vocabulary, folder.catalogue)
        self.course = course_of(self.curriculum, folder.learning, folder.features)
        ids = *self.curriculum.texts, *folder.vocabulary.lectures, *folder.catalogue.lectures
        self.untidy_ids = _untidy(ids, self.curriculum.contents)
        """The content, part and tag ids that are untidy or rounded, from a verbatim log or a store."""
        self.backend = open_backend(folder, self.featuriser.tag_sets, options)
        self.runner = Runner(self.backend, folder.spec.window)

    def edited(self, edits: Edits) -> Self:
        """The same weights and attention cache with another catalogue. This model stays usable."""
        new = copy(self)
        vars(new).pop("skills", None)
        new.edition = self.edition.with_edits(edits)
        new.folder, changed = new.edition.folder, new.edition.changed
        vocabulary, catalogue = new.folder.vocabulary, new.folder.catalogue
        new.featuriser = self.featuriser.edited(vocabulary, catalogue, changed, self.backend.tag_sets)
        self.backend.use(new.featuriser.tag_sets)
        new.curriculum = Curriculum(
            vocabulary, catalogue, self.curriculum.table.edited(vocabulary, catalogue, changed)
        )
        new.course = course_of(new.curriculum, new.folder.learning, new.folder.features)
        contents = filter(None, map(catalogue.questions.get, changed))
        new.untidy_ids = self.untidy_ids | _untidy(changed, contents)
        return new

    @property
    def versions(self) -> Versions:
        """The fields by which a reply says what made it."""
        return {"model_version": self.folder.version, "catalogue_version": self.edition.edits.version}

    @cached_property
    def skills(self) -> SkillIndex:
        return SkillIndex(self.folder.vocabulary.questions, self.folder.catalogue.questions)

    def warm(self) -> None:
        self.featuriser.warm()
        self.backend.warm()
        history.warm()
        tracing.trace(self.course, tracing.State.new(self.course), np.empty(0, tracing.ANSWER))


def _untidy(ids: Iterable[str], contents: Iterable[Content]) -> set[str]:
    topics = {name for one in contents for name in (one.part, *one.tags) if name}
    return {id_ for id_ in (*ids, *topics) if tidy(id_) != id_ or is_rounded(id_)}
