"""A model and a store, and all that can be done with them. Calls block, and may come from several threads."""

from pathlib import Path

from edformer.model.backends.choice import open_backend
from edformer.model.backends.options import BackendOptions
from edformer.model.backends.runner import Runner
from edformer.model.folder.contents import ModelFolder, read_folder
from edformer.model.ids import is_rounded, tidy
from edformer.service.engine.metrics import Metrics
from edformer.service.engine.predict import Recorder
from edformer.service.engine.queries import Queries
from edformer.service.engine.tutor import Tutor
from edformer.service.settings import Settings
from edformer.service.tutoring.curriculum import Curriculum
from edformer.service.tutoring.skills import SkillIndex
from edformer.state import history, removal
from edformer.state.directory import spellings
from edformer.state.residents import Residents
from edformer.state.stores.store import Store


class Model:
    """A model folder, loaded."""

    def __init__(self, path: Path, options: BackendOptions) -> None:
        self.folder = read_folder(path)
        self.featuriser = self.folder.featuriser()
        self.skills = SkillIndex(self.folder.vocabulary.questions, self.folder.catalogue.questions)
        self.curriculum = Curriculum(self.folder.vocabulary, self.folder.catalogue)
        self.untidy_ids = _untidy_ids(self.folder)
        self.backend = open_backend(self.folder, self.featuriser.tag_sets, options)
        self.runner = Runner(self.backend, self.folder.spec.window)

    def warm(self) -> None:
        self.featuriser.warm()
        self.backend.warm()
        history.warm()


def _untidy_ids(folder: ModelFolder) -> set[str]:
    """The model's content, part and tag ids that are untidy or rounded, from a verbatim log or a store."""
    known, listed = folder.vocabulary, folder.catalogue
    topics = {name for one in listed.questions.values() for name in (one.part, *one.tags) if name}
    ids = {*known.questions, *known.lectures, *listed.questions, *listed.lectures, *topics}
    return {id_ for id_ in ids if tidy(id_) != id_ or is_rounded(id_)}


class Engine:
    def __init__(
        self, model: Model, store: Store, settings: Settings, metrics: Metrics | None = None
    ) -> None:
        self.model, self.store, self.settings = model, store, settings
        self.metrics = metrics or Metrics()
        self.metrics.add_version(model.folder.version)
        self.residents = residents = Residents(store, model.featuriser, model.runner, settings.resident_bytes)
        self.queries = Queries(residents, model.featuriser, model.runner)
        self.tutor = Tutor(residents, model.featuriser, model.runner, model.curriculum, settings.mastery)
        self.recorder = Recorder(store, residents, model.runner, settings, self.metrics, model.folder.version)

    def erase(self, learner_id: str) -> None:
        """Erases the learner under every spelling of their id."""
        ids = {tidy(learner_id), *spellings(self.store, learner_id)}
        for spelling in ids:
            removal.erase_learner(self.store, spelling)
        self.residents.drop(ids)
        self.recorder.recent_groups.clear()

    def remove_event(self, learner_id: str, row: int) -> None:
        removal.remove_event(self.store, self.residents, learner_id, row)

    def sweep(self) -> None:
        """Drops what is kept in memory of whatever any worker has erased or removed."""
        self.recorder.recent_groups.clear()
        self.residents.sweep()
