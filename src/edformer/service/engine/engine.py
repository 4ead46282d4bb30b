"""A model and a store, and all that can be done with them. Calls block, and may come from several threads."""

from copy import copy
from typing import Self

from edformer.model.ids import tidy
from edformer.service.engine.metrics import Metrics
from edformer.service.engine.model import Model
from edformer.service.engine.observed import Observed
from edformer.service.engine.predict import Recorder
from edformer.service.engine.queries import Queries
from edformer.service.engine.tutor import Tutor
from edformer.service.settings import Settings
from edformer.state import classes, removal
from edformer.state.directory import spellings
from edformer.state.groups import RecentGroups
from edformer.state.pool import Pool
from edformer.state.residents import Residents
from edformer.state.stores.store import Store


class Engine:
    def __init__(
        self,
        model: Model,
        store: Store,
        settings: Settings,
        metrics: Metrics | None = None,
        observed: Observed | None = None,
    ) -> None:
        self.store, self.settings = store, settings
        self.metrics, self.observed = metrics or Metrics(), observed or Observed()
        self.metrics.add_version(model.folder.version)
        self._pool, self._groups = (
            Pool(model.runner, settings.resident_bytes),
            RecentGroups(settings.group_bytes),
        )
        self._use(model)

    def with_model(self, model: Model) -> Self:
        """An engine for an edited form of this one's model. The two share their residents."""
        new = copy(self)
        new._use(model)
        return new

    def _use(self, model: Model) -> None:
        self.model, self.residents = model, Residents(self.store, model.featuriser, self._pool)
        self.queries = Queries(self.residents, model.featuriser, model.runner)
        self.tutor = Tutor(self.residents, model, self.settings.mastery)
        self.recorder = Recorder(
            self.store, self.residents, model, self._groups, self.settings, self.metrics, self.observed
        )

    def erase(self, learner_id: str) -> None:
        """Erases the learner under every spelling of their id."""
        ids = {tidy(learner_id), *spellings(self.store, learner_id)}
        classes.leave_all(self.store, ids)  # first, so that erasing purges the files of this too
        for spelling in ids:
            removal.erase_learner(self.store, spelling)
        self.residents.drop(ids)
        self._groups.clear()

    def remove_event(self, learner_id: str, row: int) -> None:
        removal.remove_event(self.store, self.residents, learner_id, row)

    def sweep(self) -> None:
        """Drops what is kept in memory of whatever any worker has erased or removed."""
        self._groups.clear()
        self.residents.sweep()
