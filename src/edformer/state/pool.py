"""The learners that a worker keeps in memory, within a budget, and whose turn it is to use each."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from edformer.model.backends.runner import Runner
from edformer.model.features.featuriser import Featuriser
from edformer.state.learner import Learner
from edformer.state.log import Head


class Pool:
    """Lends each learner to one thread at a time, in the order in which threads ask.

    `budget` is the bytes that the learners and the runner's attention cache may take together. With none,
    every use reads its learners afresh.
    """

    def __init__(self, runner: Runner | None = None, budget: int = 0) -> None:
        self._runner, self._budget = runner, budget
        self._idle: OrderedDict[str, tuple[Learner, int]] = OrderedDict()  # with sizes, least recent first
        self._claims: list[set[str]] = []  # the ids that each thread has or waits for
        self._turns = threading.Condition()
        self.nbytes = 0
        self.stale = 0
        """How often a resident has turned out to be behind the store."""

    def heads(self) -> dict[str, Head]:
        """Those of the learners who are not lent now."""
        with self._turns:
            return {id_: learner.log.head for id_, (learner, _) in self._idle.items()}

    @contextmanager
    def lend(self, learner_ids: Collection[str], featuriser: Featuriser | None) -> Iterator[list[Learner]]:
        claim, learners = set(learner_ids), []
        with self._turns:
            earlier = [other for other in self._claims if not claim.isdisjoint(other)]
            self._claims.append(claim)
            while any(earlier):
                self._turns.wait()
            for learner_id in learner_ids:
                kept = self._idle.pop(learner_id, None)
                learner, size = kept or (Learner(learner_id), 0)
                learners.append(learner)
                self.nbytes -= size
        try:
            for learner in learners:
                learner.take_up(featuriser)
            yield learners
        finally:
            self._give_back(claim, learners)

    def _give_back(self, claim: set[str], learners: list[Learner]) -> None:
        gone = []
        with self._turns:
            claim.clear()
            self._claims = [other for other in self._claims if other]
            self._turns.notify_all()
            for learner in learners:
                if learner.release():
                    self._idle[learner.id] = learner, (size := learner.nbytes)
                    self.nbytes += size
                else:
                    gone.append(learner)
            room = self._budget - (self._runner.cache_bytes if self._runner else 0)
            while self.nbytes > room and self._idle:
                learner, size = self._idle.popitem(last=False)[1]
                gone.append(learner)
                self.nbytes -= size
        for learner in gone:
            if self._runner and learner.has_scan:
                self._runner.forget(learner.scan)
