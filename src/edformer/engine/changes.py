"""A request to `/predict` or `/feedback`, checked and put in the project's own terms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from edformer.api.schemas import FeedbackRequest, Moment, PredictRequest
from edformer.engine.settings import Settings
from edformer.errors import Conflict, EdFormerError, TooLarge
from edformer.events import NO_TIME, QUESTION, UNKNOWN, Event
from edformer.ids import FIRST_HASHED, NO_ID, Id, code_of, new_row_id
from edformer.learners.groups import GroupRef, Place, group_code
from edformer.learners.learner import Answer


class Arrival(NamedTuple):
    user_id: Id  # as sent
    row_id: Id
    event: Event


class Positional(NamedTuple):
    """A group's outcomes, and the names of the fields that brought them."""

    stream: str
    number: int
    outcomes: list[int | None]
    options: list[int | None]
    outcomes_field: str
    options_field: str

    def answers(self, places: Sequence[Place | None] | None) -> dict[str, list[tuple[int, Answer]]]:
        """Each learner's answers, with their positions."""
        if places is None:
            raise Conflict(
                f"stream {self.stream!r} has no group {self.number}, or it has expired", "group_num"
            )
        for entries, name in (self.outcomes, self.outcomes_field), (self.options, self.options_field):
            if entries and len(entries) != len(places):
                raise EdFormerError(
                    f"has {len(entries)} entries, but group {self.number} has {len(places)} rows", name
                )
        answers = defaultdict(list)
        for position, (place, outcome) in enumerate(zip(places, self.outcomes, strict=False)):
            if place is None or outcome is None or outcome == UNKNOWN:
                continue
            learner, row, _, kind = place
            if kind != QUESTION:
                raise EdFormerError("must be -1: this row is a lecture", f"{self.outcomes_field}[{position}]")
            option = self.options[position] if self.options else None
            answers[learner].append((position, Answer(row, outcome, UNKNOWN if option is None else option)))
        return answers


@dataclass(slots=True)
class Change:
    arrivals: list[Arrival] = field(default_factory=list)
    names: dict[int, str] = field(default_factory=dict)
    group: GroupRef | None = None
    positional: Positional | None = None
    answers: dict[str, list[tuple[int, Answer]]] = field(default_factory=dict)  # by learner, with positions
    positions: dict[str, list[int]] = field(default_factory=dict)  # of each learner's arrivals

    def places(self) -> list[Place]:
        return [(str(user), event.row, event.content, event.kind) for user, _, event in self.arrivals]


def check_id(id_: Id | None, name: str, settings: Settings) -> None:
    if isinstance(id_, str) and len(id_) > settings.max_id_length:
        raise EdFormerError(f"has {len(id_)} characters, and the limit is {settings.max_id_length}", name)


def check_count(count: int, limit: int, name: str) -> None:
    if count > limit:
        raise TooLarge(f"has {count} entries, and the limit is {limit}", name)


def event_at(moment: Moment, row: int, content: int, container: int = NO_ID, kind: int = QUESTION) -> Event:
    time, elapsed = moment.timestamp, moment.prior_question_elapsed_time
    explanation = moment.prior_question_had_explanation
    return Event(
        row,
        content,
        container,
        NO_TIME if time is None else time,
        np.nan if elapsed is None else elapsed,
        kind,
        UNKNOWN,
        UNKNOWN,
        UNKNOWN if explanation is None else int(explanation),
    )


def predict_change(request: PredictRequest, settings: Settings) -> Change:
    check_count(len(request.rows), settings.max_rows, "rows")
    check_id(request.stream, "stream", settings)
    change = Change()

    def code(id_: Id, name: str) -> int:
        if (result := code_of(id_)) >= FIRST_HASHED:
            check_id(id_, f"rows[{position}].{name}", settings)
            change.names[result] = str(id_)
        return result

    for position, row in enumerate(request.rows):
        if isinstance(row.user_id, str):
            check_id(row.user_id, f"rows[{position}].user_id", settings)
        row_id = new_row_id() if row.row_id is None else row.row_id
        container = (
            NO_ID if row.task_container_id is None else code(row.task_container_id, "task_container_id")
        )
        event = event_at(
            row, code(row_id, "row_id"), code(row.content_id, "content_id"), container, row.content_type_id
        )
        change.arrivals.append(Arrival(row.user_id, row_id, event))
        change.positions.setdefault(str(row.user_id), []).append(position)

    lists = "prior_group_answers_correct", "prior_group_responses"
    number = _group_field(request, "group_num")
    outcomes, options = (_group_field(request, name) or [] for name in lists)
    if number is not None:
        change.group = GroupRef(group_code(request.stream, number), settings.group_lifetime)
    if outcomes or options:
        if number is None:
            raise EdFormerError("is required with the outcomes of a prior group", "group_num")
        change.positional = Positional(request.stream, number - 1, outcomes, options, *lists)
    return change


def feedback_change(request: FeedbackRequest, settings: Settings) -> Change:
    check_id(request.stream, "stream", settings)
    change = Change()
    outcomes, options = request.answers_correct or [], request.responses or []
    if request.answers is None:
        if request.group_num is None:
            raise EdFormerError("is required, unless answers is given", "group_num")
        if request.answers_correct is None:
            raise EdFormerError("is required with group_num", "answers_correct")
        lists = "answers_correct", "responses"
        change.positional = Positional(request.stream, request.group_num, outcomes, options, *lists)
    elif outcomes or options:
        raise EdFormerError("cannot be sent together with outcomes by position", "answers")
    check_count(len(request.answers or ()), settings.max_rows, "answers")
    for position, sent in enumerate(request.answers or ()):
        check_id(sent.user_id, f"answers[{position}].user_id", settings)
        check_id(sent.row_id, f"answers[{position}].row_id", settings)
        option = UNKNOWN if sent.user_answer is None else sent.user_answer
        answer = Answer(code_of(sent.row_id), sent.answered_correctly, option, corrects=True)
        change.answers.setdefault(str(sent.user_id), []).append((position, answer))
    return change


def _group_field(request: PredictRequest, name: str) -> Any:
    """It may be on the request or on its rows. Wherever it is given, it must be the same."""
    value = getattr(request, name)
    for position, row in enumerate(request.rows):
        if (own := getattr(row, name)) is not None and own != []:
            if value is not None and value not in ([], own):
                raise EdFormerError(
                    "differs from the one given earlier in the request", f"rows[{position}].{name}"
                )
            value = own
    return value
