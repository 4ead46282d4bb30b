"""Keeps a worker's engine at the store's version of the catalogue, and saves what it has observed."""

import math
import threading
import time
from collections.abc import Callable

from edformer.errors import Damaged, Unavailable
from edformer.model.edits import Edits
from edformer.model.folder.edition import Edition
from edformer.service.engine.engine import Engine
from edformer.service.engine.remeasuring import add_evidence
from edformer.state.catalogue import StoredCatalogue

FOLLOW_SECONDS, SAVE_SECONDS = 1.0, 5.0


class Live:
    """Each version has its own engine, and a request finishes on the one that it began on."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self._catalogue = engine, StoredCatalogue(engine.store)
        self._lock = threading.Lock()
        self._followed, self._saved = -math.inf, time.monotonic()

    def tend(self) -> None:
        """Does what is due. A service calls it from a timer, and a `Predictor` before each request."""
        now, every = time.monotonic(), self.engine.settings.remeasure_seconds
        if now - self._followed >= FOLLOW_SECONDS / 2:
            self._followed = now
            self.follow()
        if now - self._saved >= min(SAVE_SECONDS, every or math.inf):
            self._saved = now
            self.save()

    def follow(self) -> None:
        with self._lock:
            self._use(self._catalogue.read())

    def edit(self, propose: Callable[[Edition], Edits]) -> Engine:
        """Stores the change that `propose` makes of the latest edition, and gives the engine that has it."""
        with self._lock:
            return self._use(self._catalogue.change(lambda edits: propose(self._use(edits).model.edition)))

    def save(self, now: float | None = None) -> None:
        """Adds the latest answers to the store's sums, and publishes those if that is due."""
        engine, now = self.engine, time.time() if now is None else now
        engine.observed.gather(engine.model)
        engine.observed.save_tallies(engine.store)
        sums, every = engine.observed.take_sums(), engine.settings.remeasure_seconds
        if every and (due := add_evidence(engine.store, engine.model.edition, sums, now, every)):
            self.edit(lambda _: Edits(answers=due))

    def _use(self, edits: Edits) -> Engine:
        engine = self.engine
        engine.observed.gather(engine.model)  # while the easiness is that which the answers were served with
        if edits is not engine.model.edition.edits and edits != engine.model.edition.edits:
            self.engine = engine.with_model(engine.model.edited(edits))
        return self.engine


def following(engine: Engine) -> Live:
    """A store that is merely down does not stop a start: its catalogue is read when it is back."""
    live = Live(engine)
    try:
        live.follow()
    except Unavailable as error:
        if isinstance(error, Damaged):
            raise
    return live
