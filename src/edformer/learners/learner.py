"""The logic of a learner's events: arrivals, repeats, outcomes and removals, on any store."""

import math
import struct
import time
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import NamedTuple

import numpy as np

from edformer.errors import Conflict, EdFormerError, NotFound
from edformer.events import QUESTION, UNKNOWN, Event, Events, container_starts
from edformer.features.featuriser import Featuriser, Stretch
from edformer.features.window import WINDOW, anchor
from edformer.learners import aggregates, history
from edformer.learners.aggregates import QUESTIONS, Aggregates
from edformer.learners.groups import GroupRef
from edformer.learners.history import ROWS, History
from edformer.learners.record import Record

PREFIX = "u:"
_OTHER_GROUPS = "g"  # groups that name the learner, but that no event points to
_GROUP_REF = struct.Struct("<qd")  # code, and when it will have expired


FIELDS_FOR_ANSWERS = (*history.FIELDS, aggregates.STAMP)


def fields_for(arrivals: Iterable[Event] = ()) -> list[str]:
    """What to read of a learner so that, as a rule, these events need no second round trip."""
    buckets = {
        field for event in arrivals for field in (ROWS.field(event.row), QUESTIONS.field(event.content))
    }
    return [*history.FIELDS, *aggregates.FIELDS, *buckets]


class Answer(NamedTuple):
    row: int
    outcome: int
    option: int = UNKNOWN
    corrects: bool = False  # whether it may replace an earlier outcome


class Effect(Enum):
    APPLIED, DUPLICATE, NO_SUCH_EVENT = range(3)


class Learner:
    """Methods may raise `Missing`, except `save` after `settle`. Without a featuriser, aggregates lapse."""

    __slots__ = ("_aggregates", "_changed", "_featuriser", "_record", "_sealing", "history", "surprises")

    def __init__(self, record: Record, featuriser: Featuriser | None) -> None:
        self._record, self._featuriser = record, featuriser
        self.history = History(record)
        self._aggregates = Aggregates(record)
        self._changed = False
        self._sealing = 0
        self.surprises: list[tuple[float, int]] = []
        """The prediction and the outcome of each question that has just stopped being pending."""
        if featuriser and self.history.sealed and self._aggregates.stamp != featuriser.stamp:
            self.unseal()
            self._changed = True

    def unseal(self) -> History:
        """Read the whole history. If anything then changes, all aggregates are made again."""
        if self.history.sealed:
            self.history.unseal()
            self._aggregates.clear()
        return self.history

    def add(self, event: Event, names: Mapping[int, str], group: GroupRef | None = None) -> tuple[int, bool]:
        """The event's index, and whether it is new."""
        index = self._find(event.row)
        if index is None:
            if self.history.sealed and event.kind == QUESTION:
                self._aggregates.follow(event.content)
            self._changed = True
            return self.history.append(event, names, group.code if group else 0), True
        known, _, first_group = self.history.get(index)
        if (known.content, known.kind) != (event.content, event.kind):
            raise Conflict("this learner already has this row_id, with other content")
        if group and group.code != first_group:
            self._remember(group)
        return index, False

    def answer(self, answer: Answer) -> Effect:
        index = self._find(answer.row)
        if index is None:
            return Effect.NO_SUCH_EVENT
        event, prediction, _ = self.history.get(index)
        if event.kind != QUESTION:
            raise EdFormerError("this event is a lecture, which has no outcome")
        if event.outcome == UNKNOWN:
            if not math.isnan(prediction):
                self.surprises.append((prediction, answer.outcome))
        elif not answer.corrects or (
            answer.outcome == event.outcome and answer.option in (UNKNOWN, event.option)
        ):
            return Effect.DUPLICATE
        self.history.set_answer(index, answer.outcome, answer.option)
        self._changed = True
        return Effect.APPLIED

    def remove(self, row: int, group_lifetime: float) -> None:
        index = self._find(row)
        if index is None:
            raise NotFound("this learner has no such event", "row_id")
        if group := self.unseal().get(index)[2]:  # later events move up, and may join other containers
            self._remember(GroupRef(group, group_lifetime))
        self.history.remove(index)
        self._changed = True

    def groups(self) -> set[int]:
        """The codes of all groups that may still name this learner."""
        return {*self.unseal().entries()["group"].tolist(), *self._other_groups()} - {0}

    def stretch(self, first: int, candidates: Events | None = None) -> Stretch:
        """What the windows of event `first` and all later ones need, followed by any candidates."""
        sealed = self.history.sealed
        if sealed and anchor(first) < anchor(len(self.history) - 1):
            # The container that opens the tail gets no tokens, so it must end by the anchor.
            reach = container_starts(self.history.events())[1 : max(0, anchor(first) - sealed + 1)]
            if not reach.any():
                self.unseal()
        events = self.history.events()
        if candidates is None:
            return Stretch(events, self._aggregates.cells(), self.history.sealed)
        cells = self._aggregates.cells(candidates["content"].tolist())
        return Stretch(np.concatenate([events, candidates]), cells, self.history.sealed)

    def settle(self) -> None:
        """After the last change: decide what to seal, and ask for what that needs."""
        size, sealed = len(self.history), self.history.sealed
        if not self._changed or size - sealed <= WINDOW:
            return
        events = self.history.events()
        starts = np.flatnonzero(container_starts(events)[: anchor(size - 1) - sealed + 1])
        # The tail keeps the anchor's container and the one before, which the first tokens describe.
        self._sealing = int(starts[-2]) if len(starts) > 1 else 0
        sealing = events[: self._sealing]
        self._record.need(
            ROWS.fields(sealing["row"].tolist()) | QUESTIONS.fields(sealing["content"].tolist())
        )

    def save(self) -> None:
        if not self._changed:
            # Unsealing alone is not worth a write, but a newly remembered group is.
            self._record.rewind(keep=_OTHER_GROUPS)
            return
        if self._sealing:
            events = self.history.events()
            sealing, tail = events[: self._sealing], events[self._sealing :]
            if self._featuriser:
                cells = self._featuriser.cells(
                    Stretch(sealing, self._aggregates.cells(), self.history.sealed)
                )
                self._aggregates.advance(self._featuriser.stamp, cells, sealing, tail)
            else:
                self._aggregates.clear()
            self.history.seal(self._sealing)
        self.history.save()

    def _find(self, row: int) -> int | None:
        index = self.history.find(row)
        return self.unseal().find(row) if index is None and self.history.has_sealed(row) else index

    def _other_groups(self) -> dict[int, float]:
        now = time.time()
        return {
            code: end for code, end in _GROUP_REF.iter_unpack(self._record.get(_OTHER_GROUPS)) if end > now
        }

    def _remember(self, group: GroupRef) -> None:
        groups = self._other_groups()
        groups[group.code] = time.time() + group.lifetime + 60  # servers' clocks differ a little
        self._record.put(_OTHER_GROUPS, b"".join([_GROUP_REF.pack(*ref) for ref in groups.items()]))
