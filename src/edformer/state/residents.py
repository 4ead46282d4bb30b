"""How the learners that a worker keeps in memory are brought up to date with the store, and changed."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from edformer.errors import EdFormerError, Unavailable
from edformer.model.features.featuriser import Featuriser
from edformer.model.times import now_ms
from edformer.state.fields import HEAD
from edformer.state.history import History
from edformer.state.learner import PREFIX, Learner
from edformer.state.log import Head
from edformer.state.pool import Pool
from edformer.state.stores.store import Read, Store

ATTEMPTS = 100
KEEPS_CHANGING = "other requests keep changing the same learner or group: send this one again"


class Residents:
    """Without a `pool`, every use reads its learners afresh. Several featurisers may share a pool."""

    def __init__(self, store: Store, featuriser: Featuriser | None = None, pool: Pool | None = None) -> None:
        self._store, self._featuriser, self.pool = store, featuriser, pool or Pool()

    @contextmanager
    def hold(self, learner_ids: Collection[str], trusting: bool = False) -> Iterator[list[Learner]]:
        """The learners, as the store has them now. The ids must be distinct.

        With `trusting`, residents are taken as they are, so the caller must write or check each one.
        """
        with self.pool.lend(learner_ids, self._featuriser) as learners:
            unread = [learner for learner in learners if learner.version is None]
            if not trusting:
                unread += self._catch_up([learner for learner in learners if learner.version is not None])
            if unread:
                reread = [learner for learner in unread if learner.history]
                records = self._store.read_whole([learner.key for learner in unread])
                for learner, record in zip(unread, records, strict=True):
                    learner.load(*record)
                self._catch_up(reread)  # or one who lost a race would keep losing while they read a long log
            yield learners

    def change(
        self, learner_ids: Sequence[str], apply: Callable[[Learner], None], converting: bool = False
    ) -> None:
        """Lets `apply` change each learner and writes them, again for those whom another writer changed."""
        for _ in range(ATTEMPTS):
            with self.hold(learner_ids) as learners:
                for learner in learners:
                    apply(learner)
                    learner.settle()
                readable = [learner for learner in learners if not learner.error]
                writes = [learner.write(now_ms(), converting) for learner in readable]
                learner_ids = []
                for learner, write, done in zip(readable, writes, self._store.write(writes), strict=True):
                    if done:
                        learner.written(write)
                    else:
                        learner_ids.append(learner.id)
            if not learner_ids:
                return
        raise Unavailable(KEEPS_CHANGING)

    def drop(self, learner_ids: Collection[str]) -> None:
        with self.pool.lend(learner_ids, self._featuriser) as learners:
            for learner in learners:
                learner.history = History()  # a learner without events is not kept

    def sweep(self) -> None:
        """Drops the learners whom any worker has erased or removed an event of, so that no copy is left."""
        kept = self.pool.heads()
        found = self._store.read([Read(PREFIX + id_, [HEAD]) for id_ in kept])
        for (id_, own), (_, [stored]) in zip(kept.items(), found, strict=True):
            if (head := _head(stored)) is None or head[:2] != own[:2]:
                self.drop([id_])

    def _catch_up(self, learners: Sequence[Learner]) -> list[Learner]:
        """Reads what others have appended. Returns the learners who must be read whole instead."""
        found = self._store.read([Read(learner.key, [HEAD]) for learner in learners]) if learners else []
        unread, behind, reads = [], [], []
        for learner, (version, [stored]) in zip(learners, found, strict=True):
            if version != learner.version:
                self.pool.stale += 1
                head = None if learner.is_outdated else _head(stored)
                if head and (fields := learner.log.fields_up_to(head)) is not None:
                    behind.append((learner, version, head))
                    reads.append(Read(learner.key, fields))
                else:
                    unread.append(learner)
        for (learner, version, head), (_, values) in zip(
            behind, self._store.read(reads) if reads else [], strict=True
        ):
            if not learner.catch_up(version, head, values):
                unread.append(learner)
        return unread


def _head(stored: bytes | None) -> Head | None:
    """None unless it is a sound head of today's format."""
    with suppress(EdFormerError):
        return Head.of({HEAD: stored})
    return None
