"""A model folder, loaded and ready to run."""

from pathlib import Path

import numpy as np

from edformer.model.backends.choice import open_backend
from edformer.model.backends.options import BackendOptions
from edformer.model.backends.runner import Runner
from edformer.model.folder.contents import ModelFolder, read_folder
from edformer.model.ids import is_rounded, tidy
from edformer.model.skills import tracing
from edformer.model.skills.course import course_of
from edformer.model.skills.curriculum import Curriculum
from edformer.service.tutoring.skills import SkillIndex
from edformer.state import history


class Model:
    """A model folder, loaded."""

    def __init__(self, path: Path, options: BackendOptions) -> None:
        self.folder = read_folder(path)
        self.featuriser = self.folder.featuriser()
        self.skills = SkillIndex(self.folder.vocabulary.questions, self.folder.catalogue.questions)
        self.curriculum = Curriculum(self.folder.vocabulary, self.folder.catalogue)
        self.course = course_of(self.curriculum, self.folder.learning, self.folder.features)
        self.untidy_ids = _untidy_ids(self.folder)
        self.backend = open_backend(self.folder, self.featuriser.tag_sets, options)
        self.runner = Runner(self.backend, self.folder.spec.window)

    def warm(self) -> None:
        self.featuriser.warm()
        self.backend.warm()
        history.warm()
        tracing.trace(self.course, tracing.State.new(self.course), np.empty(0, tracing.ANSWER))


def _untidy_ids(folder: ModelFolder) -> set[str]:
    """The model's content, part and tag ids that are untidy or rounded, from a verbatim log or a store."""
    known, listed = folder.vocabulary, folder.catalogue
    topics = {name for one in listed.questions.values() for name in (one.part, *one.tags) if name}
    ids = {*known.questions, *known.lectures, *listed.questions, *listed.lectures, *topics}
    return {id_ for id_ in ids if tidy(id_) != id_ or is_rounded(id_)}
