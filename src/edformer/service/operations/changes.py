"""Checks a request to `/predict`, `/feedback` or `/events`, and turns it into the engine's `Change`."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from edformer.errors import EdFormerError, TooLarge
from edformer.model.attributes import checked
from edformer.model.events import NO_TIME, QUESTION, UNKNOWN, Event
from edformer.model.ids import FIRST_HASHED, NO_ID, Id, code_of, new_row_id
from edformer.service.engine import candidates
from edformer.service.engine.changes import Change, Positional
from edformer.service.schemas.requests import (
    AnsweredRow,
    EventAnswer,
    EventsRequest,
    FeedbackRequest,
    Moment,
    PredictRequest,
    Row,
)
from edformer.service.settings import Settings
from edformer.state.groups import group_key
from edformer.state.rules import Answer, Arrival

_GROUP_LISTS = "prior_group_answers_correct", "prior_group_responses"
_NO_OUTCOME = None, UNKNOWN, str(UNKNOWN), ""  # the ways a log writes "no outcome", as a number or as text


def check_id(id_: Id | None, name: str, settings: Settings) -> None:
    if isinstance(id_, str) and len(id_) > settings.max_id_length:
        raise EdFormerError(f"has {len(id_)} characters, and the limit is {settings.max_id_length}", name)


def check_count(count: int, limit: int, name: str) -> None:
    if count > limit:
        raise TooLarge(f"has {count} entries, and the limit is {limit}", name)


def event_at(moment: Moment, row: int, content: int, container: int = NO_ID, kind: int = QUESTION) -> Event:
    elapsed, explanation = moment.prior_question_elapsed_time, moment.prior_question_had_explanation
    return Event(
        row,
        content,
        container,
        NO_TIME if moment.timestamp is None else moment.timestamp,
        np.nan if elapsed is None else elapsed,
        kind,
        UNKNOWN,
        UNKNOWN,
        UNKNOWN if explanation is None else int(explanation),
    )


def moment_of(request: Moment) -> candidates.Moment:
    return candidates.Moment(event_at(request, 0, 0), request.attributes)


def gather_attributes(rows: Sequence[Row | EventAnswer], names: Collection[str], listed_as: str) -> None:
    """A row may keep its log's columns, so a field with the name of a model's attribute counts as that."""
    for position, row in enumerate(rows):
        if own := {name: value for name, value in (row.model_extra or {}).items() if name in names}:
            try:
                row.attributes = checked(own | (row.attributes or {}))
            except ValueError as error:
                raise EdFormerError(str(error), f"{listed_as}[{position}].attributes") from None


def predict_change(request: PredictRequest, settings: Settings) -> Change:
    check_id(request.stream, "stream", settings)
    for position, row in enumerate(request.rows):
        if row.answered_correctly not in _NO_OUTCOME or row.score not in _NO_OUTCOME:
            name = "score" if row.answered_correctly in _NO_OUTCOME else "answered_correctly"
            raise EdFormerError(
                "is not taken here: send an answered question to /events, or leave the outcome out and give "
                "it to /feedback",
                f"rows[{position}].{name}",
            )
    change = Change(verbatim=request.verbatim)
    _add_rows(change, request.rows, settings)
    number = _group_field(request, "group_num")
    outcomes, options = (_group_field(request, name) or [] for name in _GROUP_LISTS)
    if number is not None:
        change.group_key = group_key(request.stream, number)
    if outcomes or options:
        if number is None:
            raise EdFormerError("is required with the outcomes of a prior group", "group_num")
        change.positional = Positional(request.stream, number - 1, outcomes, options, *_GROUP_LISTS)
        change.prior_key = group_key(request.stream, number - 1)
    return change


def feedback_change(request: FeedbackRequest, settings: Settings, pass_mark: float) -> Change:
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
        change.prior_key = group_key(request.stream, request.group_num)
    elif outcomes or options:
        raise EdFormerError("cannot be sent together with outcomes by position", "answers")
    for position, sent in enumerate(request.answers or ()):
        check_id(sent.user_id, f"answers[{position}].user_id", settings)
        check_id(sent.row_id, f"answers[{position}].row_id", settings)
        if (outcome := _outcome(sent, pass_mark)) == UNKNOWN:
            raise EdFormerError(
                "is required, unless score is given", f"answers[{position}].answered_correctly"
            )
        answer = _answer(sent, position, code_of(sent.row_id), outcome, corrects=True)
        change.answers.setdefault(str(sent.user_id), []).append(answer)
    return change


def events_change(request: EventsRequest, settings: Settings, pass_mark: float) -> Change:
    change = Change(answered=True, trial=request.trial, verbatim=request.verbatim)
    _add_rows(change, request.events, settings)
    for position, (sent, (learner_id, arrival)) in enumerate(zip(request.events, change.rows, strict=True)):
        for name in _GROUP_LISTS:
            if getattr(sent, name):  # ignoring it would lose outcomes
                message = "is not taken here: give a group's outcomes to /predict or /feedback"
                raise EdFormerError(message, f"events[{position}].{name}")
        _check_kind(sent, outcome := _outcome(sent, pass_mark), position)
        if outcome != UNKNOWN:
            answer = _answer(sent, position, arrival.event.row, outcome, corrects=False)
            change.rows[position] = learner_id, Arrival(position, arrival.event, arrival.attributes, answer)
    return change


def _outcome(sent: AnsweredRow | EventAnswer, pass_mark: float) -> int:
    if sent.answered_correctly is not None:
        return sent.answered_correctly
    return UNKNOWN if sent.score is None else int(sent.score >= pass_mark)


def _answer(sent: AnsweredRow | EventAnswer, position: int, row: int, outcome: int, corrects: bool) -> Answer:
    option = UNKNOWN if sent.user_answer is None else sent.user_answer
    return Answer(position, row, outcome, option, corrects, sent.elapsed_time, sent.score, sent.attributes)


def _check_kind(sent: AnsweredRow, outcome: int, position: int) -> None:
    """Refuses an outcome that does not suit the kind of event."""
    if sent.content_type_id != QUESTION and sent.score is not None:
        raise EdFormerError("must be left out: this event is a lecture", f"events[{position}].score")
    if (outcome == UNKNOWN) == (sent.content_type_id == QUESTION):
        raise EdFormerError(
            "must be 0 or 1 for a question, unless score is given. Send an unanswered one to /predict"
            if outcome == UNKNOWN
            else "must be -1 or left out: this event is a lecture",
            f"events[{position}].answered_correctly",
        )


def _add_rows(change: Change, rows: Sequence[Row], settings: Settings) -> None:
    listed_as = change.rows_field

    def code(id_: Id, name: str) -> int:
        if (result := code_of(id_)) >= FIRST_HASHED:
            check_id(id_, f"{listed_as}[{position}].{name}", settings)
            change.names[result] = str(id_)
        return result

    for position, row in enumerate(rows):
        if isinstance(row.user_id, str):
            check_id(row.user_id, f"{listed_as}[{position}].user_id", settings)
        row_id = new_row_id() if row.row_id is None else row.row_id
        container = (
            NO_ID if row.task_container_id is None else code(row.task_container_id, "task_container_id")
        )
        event = event_at(
            row, code(row_id, "row_id"), code(row.content_id, "content_id"), container, row.content_type_id
        )
        change.rows.append((str(row.user_id), Arrival(position, event, row.attributes)))


def _group_field(request: PredictRequest, name: str) -> Any:
    """Reads a group field, which may be on the request or on its rows, but must be the same everywhere."""
    value = getattr(request, name)
    for position, row in enumerate(request.rows):
        if (own := getattr(row, name)) is not None and own != []:
            if value is not None and value not in ([], own):
                raise EdFormerError(
                    "differs from the one given earlier in the request", f"rows[{position}].{name}"
                )
            value = own
    return value
