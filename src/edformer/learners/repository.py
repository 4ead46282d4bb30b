"""All reading and writing of learners and groups, and the one loop that repeats work after a lost race."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from edformer.errors import Unavailable
from edformer.features.featuriser import Featuriser
from edformer.learners import groups, reservations
from edformer.learners.codec.events import HEAD, birth_of
from edformer.learners.codec.record import Need, encode
from edformer.learners.learner import Learner
from edformer.learners.loading import PREFIX, Loaded, LoadedGroup, load_groups, load_learners
from edformer.learners.reservations import Reservations
from edformer.stores.store import ABSENT, Read, Store, Write, new_version

T = TypeVar("T")

ATTEMPTS = 100
FREE_ATTEMPTS = 2  # after these, a request reserves the learners that it keeps losing
RESERVED_SECONDS = 2, 20  # the least and the most; between them, four times what the last attempt took
LONGEST_PAUSE = 0.25  # seconds between looks at a learner whom another request has reserved


class Transaction:
    """One attempt's writes. Each is atomic, and lost if its record has changed since it was loaded."""

    def __init__(self, store: Store, featuriser: Featuriser | None, own: Reservations) -> None:
        self._store, self._featuriser, self._reservations = store, featuriser, own
        self.conflicted: set[str] = set()
        """The keys of the records whose writes were lost."""
        self.blocked = False
        """Whether one was lost to another request's reservation."""

    def commit(self, changes: Sequence[tuple[Loaded, Learner]]) -> list[bool]:
        """Whether the store now has each learner's new state."""
        writes: list[Write | bool] = []
        for loaded, learner in changes:
            record = loaded.record()
            if learner == record.learner:
                writes.append(True)
            elif loaded.reservation and self._is_blocked(loaded):
                writes.append(False)
            else:
                fields = encode(record, learner, self._featuriser)
                if loaded.reservation:
                    fields[reservations.FIELD] = None
                writes.append(Write(loaded.key, loaded.version, new_version(), fields))
        return self._write(writes)

    def commit_groups(self, changes: Sequence[tuple[LoadedGroup, groups.Places, float | None]]) -> list[bool]:
        """The same for groups, each with the seconds that it is to last, or None to leave that as it is."""
        return self._write(
            [
                Write(group.key, group.version, new_version(), groups.encode(places), lifetime)
                for group, places, lifetime in changes
            ]
        )

    def erase(self, records: Sequence[Loaded | LoadedGroup]) -> list[bool]:
        return self._write([Write(record.key, record.version, ABSENT, {}) for record in records])

    def _is_blocked(self, loaded: Loaded) -> bool:
        if blocked := self._reservations.block(loaded.reservation):
            self.conflicted.add(loaded.key)
            self.blocked = True
        return blocked

    def _write(self, writes: Sequence[Write | bool]) -> list[bool]:
        """A bool stands for a result that is already known."""
        real = [write for write in writes if isinstance(write, Write)]
        written = self._store.write(real) if real else []
        self.conflicted.update(write.key for write, done in zip(real, written, strict=True) if not done)
        results = iter(written)
        return [write if isinstance(write, bool) else next(results) for write in writes]


class Repository:
    """With a featuriser, it keeps learners' aggregates up to date. Without one, it lets them lapse."""

    def __init__(self, store: Store, featuriser: Featuriser | None = None) -> None:
        self._store, self._featuriser = store, featuriser

    def load(self, needs: Sequence[Need]) -> list[Loaded]:
        return load_learners(self._store, self._featuriser, needs)

    def load_groups(self, keys: Sequence[str]) -> list[LoadedGroup]:
        return load_groups(self._store, keys)

    def learner_ids(self) -> list[str]:
        return sorted(key.removeprefix(PREFIX) for key in self._store.keys(PREFIX))

    def group_keys(self) -> list[str]:
        return list(self._store.keys(groups.PREFIX))

    def births(self, learner_ids: Sequence[str]) -> list[bytes]:
        """Empty for a learner whom the store does not have."""
        found = self._store.read([Read(PREFIX + learner_id, [HEAD]) for learner_id in learner_ids])
        return [birth_of(head or b"") for _, [head] in found]

    def transact(self, attempt: Callable[[Transaction], T]) -> T:
        """Runs `attempt`, which loads and then commits, again for as long as it loses a race."""
        own, contended, seconds = Reservations(self._store), set[str](), 0.0
        try:
            for number in range(ATTEMPTS):
                if number >= FREE_ATTEMPTS and contended and not own.take(contended, seconds):
                    continue
                transaction, began = Transaction(self._store, self._featuriser, own), time.monotonic()
                result = attempt(transaction)
                if not transaction.conflicted:
                    return result
                least, most = RESERVED_SECONDS
                seconds = min(max(least, 4 * (time.monotonic() - began)), most)
                contended = {key for key in transaction.conflicted if key.startswith(PREFIX)}
                own.release(own.held - contended)
                if transaction.blocked:
                    time.sleep(min(0.002 * 1.5**number, LONGEST_PAUSE))
        finally:
            own.release(own.held)
        raise Unavailable("other requests keep changing the same learner or group: send this one again")
