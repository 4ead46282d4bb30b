"""A learner in a worker's memory: their history, where their log ends, and the model's state for them."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

import numpy as np

from edformer.errors import Damaged, EdFormerError
from edformer.migrations.learners import converted_learner
from edformer.model.events import NO_TIME
from edformer.model.features.featuriser import Featuriser
from edformer.model.features.running import RunningScan
from edformer.state import snapshot
from edformer.state.entries import Entries, Entry
from edformer.state.fields import Changes, Fields
from edformer.state.history import UNCHANGED, History
from edformer.state.lines import Lines
from edformer.state.log import NO_EVENT, Head, Log
from edformer.state.stores.store import ABSENT, ORDERED, Write, new_version

PREFIX = ORDERED
INDEXED_EVERY = 600_000
"""The index of changes learns of a learner's first change in each period of so many ms."""

_OBJECT_BYTES = 8192  # the most that Python's objects add to a learner, with the longest id


class Tally(Protocol):
    """Running figures that follow a history."""

    counted: int  # how many of its events they rest on

    @property
    def nbytes(self) -> int: ...


class Learner:
    """Only one thread may use it at a time. Changes are made in place, before the store has them."""

    def __init__(self, learner_id: str) -> None:
        self.id, self.key = learner_id, PREFIX + learner_id
        self._featuriser: Featuriser | None = (
            None  # only while they are lent, or old ones would stay in memory
        )
        self._serial = 0  # of the featuriser that they were last lent with
        self.has_scan = False
        self.version: bytes | None = None
        """The version of the record that this is, or None if it must be read again."""
        self.error: EdFormerError | None = None
        """Why the record cannot be used. It is raised when the learner is, so that others are unharmed."""
        self.history = History()
        self.tally: Tally | None = None
        self.log: Log
        self.scan: RunningScan  # only with a featuriser
        self._unsaved: set[int] = set()  # the numbers of the events that the next write must append
        self._obsolete: Sequence[str] | None = None  # the fields to remove, if the log is to be written anew

    @property
    def nbytes(self) -> int:
        derived = self.scan.nbytes if self.has_scan else 0
        return _OBJECT_BYTES + self.history.nbytes + derived + (self.tally.nbytes if self.tally else 0)

    @property
    def is_outdated(self) -> bool:
        """Whether the next change writes a new log, as it does for a learner of an earlier format."""
        return self._obsolete is not None

    def take_up(self, featuriser: Featuriser | None) -> None:
        """Begins a use. After an edit of the catalogue, only those who met a changed question count again."""
        self._featuriser = featuriser
        if featuriser and self.has_scan:
            self.scan.featuriser = featuriser
            if featuriser.serial != self._serial:
                self.tally = None
                if (index := featuriser.first_changed(self.history.events(), self._serial)) is not None:
                    self.scan.rewind(index)
        self._serial = featuriser.serial if featuriser else 0

    def checked(self) -> "Learner":
        if self.error:
            raise self.error
        return self

    def is_readable(self, on_damaged: Callable[[EdFormerError], None] | None = None) -> bool:
        """For commands: errors name the learner, and damage goes to `on_damaged` if that is given."""
        if self.error:
            self.error.field = f"learner {self.id!r}"
            if on_damaged is None or not isinstance(self.error, Damaged):
                raise self.error
            on_damaged(self.error)
        return not self.error

    def load(self, version: bytes, fields: Fields) -> None:
        """Takes a whole record. What was made of the earlier events is kept as far as they are the same."""
        before, self.version, self._obsolete, self.error = self.history, None, None, None
        try:
            self.log, self.history = self._decoded(version, fields)
        except EdFormerError as error:
            self.log, self.history, self.error = Log(Head.new()), History(), error
        if (head := self.log.head).void != NO_EVENT:
            self.history = self.history.without(head.void)
            self.begin_again(head.changed)
        self.history.settle()
        self.history.inputs = self._featuriser.attributes if self._featuriser else before.inputs
        self._unsaved.clear()
        if self.has_scan:
            self._follow_from(before)
        elif self._featuriser:
            base = snapshot.decode(fields, self._featuriser, self.history)
            self.scan, self.has_scan = RunningScan(self._featuriser, self.history.for_scan, base), True
        self.version = version

    def catch_up(self, version: bytes, head: Head, values: Sequence[bytes | None]) -> bool:
        """Applies what others have appended. False if the whole record must be read."""
        if caught_up := self.log.catch_up(head, values, self.history):
            self.settle()
            self.version = version
        return caught_up

    def put(self, entry: Entry, line: bytes) -> None:
        self._unsaved.add(entry.number)
        self.history.put(entry, line)

    def extend(self, entries: Entries, lines: Lines) -> None:
        self._unsaved.update(self.history.extend(entries, lines))

    def settle(self) -> None:
        """Must follow `put` and `extend`, before the history is read or written."""
        event, token = self.history.settle()
        if event != UNCHANGED:
            self._rewind(event, token)

    def remove(self, number: int) -> None:
        """Makes the next write mark the event as void. The write after that makes a new log without it.

        The mark is as quick as any other write, and whoever reads it does the slow part. So a removal
        succeeds however busy other workers keep the learner.
        """
        self.log.head = self.log.head._replace(void=number)

    def begin_again(self, now: int, user_key: bytes | None = None) -> None:
        """Makes the next write a new log."""
        self._obsolete = self._obsolete or [*self.log.head.field_names(), snapshot.FIELD]
        self.log = Log(Head.new(user_key or self.log.head.user_key, now))

    def write(self, now: int, converting: bool = False) -> Write:
        """The write of what has changed. If nothing has, it only checks that the record is still this one.

        The learner counts as unread until `written` is called.
        """
        expected, head, self.version = self.version, self.log.head, None
        assert expected is not None
        is_anew = self._obsolete is not None and head.begun != NO_TIME
        changes = bool(self._unsaved) or is_anew or head.void != NO_EVENT
        if not (changes or (converting and self.is_outdated)):
            return Write.check(self.key, expected)
        numbers: Collection[int] = self._unsaved
        fields: Changes = {}
        if self._obsolete is not None:
            numbers, fields = range(len(self.history)), dict.fromkeys(self._obsolete)
            if self._featuriser:
                self.scan.work = self.scan.base.counted  # the snapshot goes with the old log
        changed = max(now, head.changed) if changes else head.changed
        fields |= self.log.append(self.history, numbers, changed)
        if self._featuriser and snapshot.is_due(self.scan):
            fields[snapshot.FIELD] = snapshot.encode(self.scan.base, self._featuriser, self.history)
            self.scan.work = 0
        self._unsaved, self._obsolete = set(), None
        noted = (self.key, changed) if changed // INDEXED_EVERY != head.changed // INDEXED_EVERY else None
        return Write(self.key, expected, new_version(), fields, None, noted)

    def written(self, write: Write) -> None:
        self.version = write.version if self.log.head.void == NO_EVENT else None

    def release(self) -> bool:
        """Ends a use, and returns whether the learner is worth keeping in memory.

        After changes that were never written, they count as unread, but their tokens may still be of use.
        """
        self._featuriser = None
        if self.has_scan:
            del self.scan.featuriser
        if self._unsaved or (self.version and self.log.head.void != NO_EVENT):
            self.version = None
        return bool(self.history) and self.history.is_settled

    def _decoded(self, version: bytes, fields: Fields) -> tuple[Log, History]:
        if version == ABSENT and not fields:
            return Log(Head.new()), History()
        if head := Head.of(fields):
            return Log.read(head, fields)
        birth, history = converted_learner(fields)
        self._obsolete = list(fields)
        return Log(Head.new(birth)), history

    def _follow_from(self, before: History) -> None:
        """Moves what was made of the history `before` over to the one that has replaced it."""
        if self._featuriser:
            self.scan.read = self.history.for_scan
        index = _first_difference(before, self.history)
        self._rewind(index, index)

    def _rewind(self, event: int, token: int) -> None:
        if self._featuriser:
            self.scan.rewind(token)
        if self.tally and event < self.tally.counted:
            self.tally = None


def _first_difference(one: History, other: History) -> int:
    """The index of the first event that is not the same in both."""
    size = min(len(one), len(other))
    if not size:
        return 0
    own, others = (history.for_scan(0, size).view(np.int32) for history in (one, other))
    differ = (own != others).reshape(size, -1)
    return int(differ.any(1).argmax()) if differ.any() else size
