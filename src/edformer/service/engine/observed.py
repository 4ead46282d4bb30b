"""The outcomes of served predictions that a worker has yet to add to the store's sums. It outlasts a swap."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from operator import add

import numpy as np

from edformer.model.folder.evidence import sums_of
from edformer.service.engine.model import Model
from edformer.state.scores import Tallies, Tally, add_tally, read_tallies
from edformer.state.stores.store import Store

Outcome = tuple[float, int, int]
"""A served prediction, its first outcome, and its question's code."""


class Observed:
    def __init__(self) -> None:
        self._latest = deque[tuple[str, Sequence[Outcome]]]()
        self._tallies: Tallies = defaultdict(Tally)
        self._sums: dict[str, tuple[float, ...]] = {}  # by question: see `evidence.sums_of`
        self._gathering, self._saving = threading.Lock(), threading.Lock()

    def add(self, version: str, outcomes: Sequence[Outcome]) -> None:
        """This is all that a request pays."""
        if outcomes:
            self._latest.append((version, outcomes))

    def gather(self, model: Model) -> None:
        """Turns the latest outcomes into sums, whose size does not grow while the store is down."""
        with self._gathering:
            by_version = defaultdict[str, list[Outcome]](list)
            for _ in range(len(self._latest)):
                version, some = self._latest.popleft()
                by_version[version] += some
            for version, outcomes in by_version.items():
                served, right, codes = map(np.array, zip(*outcomes, strict=True))
                rows = model.curriculum.rows(codes)
                self._tallies[today(), version] += Tally.of(served, right, int((rows < 0).sum()))
                easiness = model.featuriser.easiness(codes).tolist()
                for (chance, outcome, _), row, own in zip(outcomes, rows.tolist(), easiness, strict=True):
                    if row >= 0 and version == model.folder.version:
                        id_, sums = model.curriculum.texts[row], sums_of(chance, outcome, own)
                        self._sums[id_] = tuple(map(add, self._sums.get(id_, (0, 0, 0, 0)), sums))

    def take_sums(self) -> dict[str, tuple[float, ...]]:
        with self._gathering:
            sums, self._sums = self._sums, {}
        return sums

    def save_tallies(self, store: Store) -> None:
        """While the store cannot be read they wait. If a write fails its tally is lost, not counted twice."""
        with self._saving:
            for day, version in list(self._tallies):
                read_tallies(store, [day])
                with self._gathering:
                    tally = self._tallies.pop((day, version))
                add_tally(store, day, version, tally)

    def tallies(self, store: Store, days: Sequence[int]) -> Tallies:
        """The store's, with those that this worker has yet to save."""
        with self._saving:
            tallies = read_tallies(store, days)
            with self._gathering:
                return tallies | {key: own + tallies.get(key, Tally()) for key, own in self._tallies.items()}


def today() -> int:
    return int(time.time() // 86_400)
