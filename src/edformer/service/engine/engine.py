"""A model and a store, and all that can be done with them. Calls block, and may come from several threads."""

from edformer.model.ids import tidy
from edformer.service.engine.metrics import Metrics
from edformer.service.engine.model import Model
from edformer.service.engine.predict import Recorder
from edformer.service.engine.queries import Queries
from edformer.service.engine.tutor import Tutor
from edformer.service.settings import Settings
from edformer.state import removal
from edformer.state.directory import spellings
from edformer.state.residents import Residents
from edformer.state.stores.store import Store


class Engine:
    def __init__(
        self, model: Model, store: Store, settings: Settings, metrics: Metrics | None = None
    ) -> None:
        self.model, self.store, self.settings = model, store, settings
        self.metrics = metrics or Metrics()
        self.metrics.add_version(model.folder.version)
        self.residents = residents = Residents(store, model.featuriser, model.runner, settings.resident_bytes)
        self.queries = Queries(residents, model.featuriser, model.runner)
        self.tutor = Tutor(residents, model, settings.mastery)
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
