"""A learner's state, and the rules by which it changes. Functions here give a new state, and do no I/O."""

import math
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from edformer.errors import Conflict, EdFormerError, NotFound
from edformer.events import LONG_CONTAINER, QUESTION, UNKNOWN, Event, container_places
from edformer.features.featuriser import HistorySlice
from edformer.features.scan import Checkpoint
from edformer.ids import NO_ID
from edformer.learners.history import Entry, History

_CLOCK_SLACK = 60  # seconds by which servers' clocks may differ


class Learner(NamedTuple):
    birth: bytes  # random, so it tells an erased learner from a new one with their id
    history: History  # the latest events, or all of them
    checkpoint: Checkpoint | None  # sums up the events before those; None if nothing is to be scored
    other_groups: Mapping[int, float]  # groups that name the learner but brought no event, and their expiry

    def slice(self) -> HistorySlice:
        if self.checkpoint is None:
            raise ValueError("the learner was loaded without their aggregates")
        return HistorySlice(self.history.events(), self.checkpoint)


class Answer(NamedTuple):
    position: int  # in its request
    row: int
    outcome: int
    option: int = UNKNOWN
    corrects: bool = False  # whether it may replace an earlier outcome


class Arrival(NamedTuple):
    position: int  # in its request
    event: Event


class GroupRef(NamedTuple):
    code: int  # never 0
    now: float  # Unix seconds
    lifetime: float


class Effect(Enum):
    APPLIED, DUPLICATE, NO_SUCH_EVENT = range(3)


class Applied(NamedTuple):
    learner: Learner
    effects: list[Effect]  # of each answer
    indices: list[int]  # of each arrival in the history; those past its earlier end are new
    outcomes: list[tuple[float, int]]  # the prediction and the outcome of each question that stopped pending
    crowded: int  # new events that joined a container of LONG_CONTAINER events or more


class OtherContent(Conflict):
    def __init__(self, arrival: Arrival) -> None:
        super().__init__(
            "this learner already has this row_id, with other content", f"rows[{arrival.position}].row_id"
        )
        self.row = arrival.event.row


def apply(
    learner: Learner,
    answers: Sequence[Answer],
    arrivals: Sequence[Arrival],
    names: Mapping[int, str],
    group: GroupRef | None = None,
) -> Applied:
    """First the answers, then the arrivals. Any event that they name must be in `learner.history`.

    An arrival whose row is known adds nothing, but its outcome fills a pending one.
    """
    history, other_groups = learner.history.copy(), learner.other_groups
    known = history.locate([answer.row for answer in answers] + [event.row for _, event in arrivals])
    outcomes: list[tuple[float, int]] = []
    effects = [_answer(history, known.get(answer.row), answer, outcomes) for answer in answers]
    indices = []
    for arrival in arrivals:
        position, event = arrival
        index = known.setdefault(event.row, history.stop)
        indices.append(index)
        if index == history.stop:
            history.append(Entry(event, math.nan, group.code if group else 0), names)
            continue
        first = history.get(index)
        if (first.event.content, first.event.kind) != (event.content, event.kind):
            raise OtherContent(arrival)
        if group and group.code != first.group:
            other_groups = _remembering(other_groups, group)
        if event.kind == QUESTION and event.outcome != UNKNOWN:
            _answer(history, index, Answer(position, event.row, event.outcome, event.option), outcomes)
    changed = Learner(learner.birth, history, learner.checkpoint, other_groups)
    return Applied(changed, effects, indices, outcomes, _crowded(history, learner.history.stop))


def differs(one: Learner, other: Learner) -> bool:
    return one.history != other.history or one.other_groups != other.other_groups


def with_predictions(learner: Learner, predictions: Iterable[tuple[int, float]]) -> Learner:
    """Keeps what was served for the events with these indices."""
    history = learner.history.copy()
    for index, prediction in predictions:
        history.set_prediction(index, prediction)
    return Learner(learner.birth, history, learner.checkpoint, learner.other_groups)


def without_event(learner: Learner, row: int, now: float, group_lifetime: float) -> Learner:
    """The history must be whole: later events move up, and may join other containers."""
    history, other_groups = learner.history.copy(), learner.other_groups
    if (index := history.locate([row]).get(row)) is None:
        raise NotFound("this learner has no such event", "row_id")
    if group := history.get(index).group:
        other_groups = _remembering(other_groups, GroupRef(group, now, group_lifetime))
    history.remove(index)
    return learner._replace(history=history, other_groups=other_groups)


def groups_naming(learner: Learner) -> set[int]:
    """The codes of all groups that may still name a learner, whose history must be whole."""
    return {*np.unique(learner.history.entries()["group"]).tolist(), *learner.other_groups} - {0}


def _answer(history: History, index: int | None, answer: Answer, outcomes: list[tuple[float, int]]) -> Effect:
    if index is None:
        return Effect.NO_SUCH_EVENT
    event, prediction, group = history.get(index)
    if event.kind != QUESTION:
        raise EdFormerError(
            "this event is a lecture, which has no outcome", f"answers[{answer.position}].row_id"
        )
    if event.outcome == UNKNOWN:
        if not math.isnan(prediction):
            outcomes.append((prediction, answer.outcome))
    elif not answer.corrects or (
        answer.outcome == event.outcome and answer.option in (UNKNOWN, event.option)
    ):
        return Effect.DUPLICATE
    history.put(index, Entry(event._replace(outcome=answer.outcome, option=answer.option), prediction, group))
    return Effect.APPLIED


def _remembering(groups: Mapping[int, float], group: GroupRef) -> dict[int, float]:
    live = {code: expiry for code, expiry in groups.items() if expiry > group.now}
    return live | {group.code: group.now + group.lifetime + _CLOCK_SLACK}


def _crowded(history: History, first_new: int) -> int:
    """How many events from `first_new` on share their container with the LONG_CONTAINER before them."""
    new = range(max(first_new, history.start + LONG_CONTAINER), history.stop)
    if not any(
        history.container(index - LONG_CONTAINER) == history.container(index) != NO_ID for index in new
    ):
        return 0  # as it nearly always is
    places = container_places(history.part(new.start - LONG_CONTAINER, new.stop).events())
    return int((places >= LONG_CONTAINER).sum())
