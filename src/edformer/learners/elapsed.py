"""Turns the time spent on each question into the `prior_elapsed` of later ones, as a log's reader does.

A question that came without that value gets the mean over the previous container of questions. It is written
into the event, so the featuriser and an export see an ordinary log, and it follows late or corrected times.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from edformer.events import QUESTION, Event
from edformer.ids import NO_ID
from edformer.learners.history import History, Timing


class Spent(NamedTuple):
    """In one container, on the questions whose time is known."""

    total: float = 0.0  # ms
    questions: int = 0

    def mean(self) -> float:
        return self.total / self.questions if self.questions else math.nan


class Carry(NamedTuple):
    """All that later events need to know of the time spent on earlier ones."""

    container: int = NO_ID  # that of the last question, unless it has ended
    latest: Spent = Spent()  # in the last question's container
    previous: Spent = Spent()  # in the container of questions before that one

    def after(self, event: Event, elapsed: float | None) -> "Carry":
        container, latest, previous = self
        continues = event.container == container != NO_ID
        if event.kind != QUESTION:
            return self if continues else Carry(NO_ID, latest, previous)
        if not continues:
            latest, previous = Spent(), latest
        if elapsed is not None:
            latest = Spent(latest.total + elapsed, latest.questions + 1)
        return Carry(event.container, latest, previous)


def record_times(
    history: History, carry: Carry, first: int, times: Sequence[tuple[int, float]]
) -> list[bool]:
    """Gives events their times, each by its index, and tells of each whether it was news.

    The history changes in place. `carry` stands for the events before it, and those from `first` on are new
    or have new neighbours.
    """
    first = min([first, *(index for index, _ in times)])
    start = _previous_container(history, first)
    timings, news = history.timings(start), []
    for index, elapsed in times:
        old = timings[index - start]
        news.append(elapsed != old.elapsed)
        timings[index - start] = Timing(elapsed, old.derived)

    carry = carry if start == history.start else Carry()
    for index, (elapsed, derived) in enumerate(timings, start):
        event = history.get(index).event
        carry = carry.after(event, elapsed)
        if index >= first and event.kind == QUESTION and (derived or math.isnan(event.prior_elapsed)):
            history.set_prior_elapsed(index, carry.previous.mean())
            timings[index - start] = Timing(elapsed, carry.previous.questions > 0)
    history.set_timings(start, timings)
    return news


def carry_at(history: History, carry: Carry, stop: int) -> Carry:
    """What stands for the events before `stop`, where `carry` stands for those before the history."""
    start = _previous_container(history, stop - 1)
    carry = carry if start == history.start else Carry()
    for index, timing in zip(range(start, stop), history.timings(start), strict=False):
        carry = carry.after(history.get(index).event, timing.elapsed)
    return carry


def _previous_container(history: History, index: int) -> int:
    """Where the last container of questions before this event's own begins, or else the history's start."""
    index = max(history.start, min(index, history.stop - 1))
    index = max(history.start, _container_start(history, index) - 1)
    while index > history.start and history.get(index).event.kind != QUESTION:
        index -= 1
    return _container_start(history, index)


def _container_start(history: History, index: int) -> int:
    while index > history.start and history.share_container(index, index - 1):
        index -= 1
    return index
