"""Plays a log against a service in groups, as Riiid's test did."""

import math
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edformer.client.methods import Methods
from edformer.errors import EdFormerError
from edformer.model.attributes import parsed
from edformer.model.events import LECTURE, NO_TIME, QUESTION, UNKNOWN, Event, Events, Log, container_starts
from edformer.model.ids import NO_ID, as_id, code_of, id_of
from edformer.service.schemas.replies import Prediction

Group = list[tuple[int, int]]
"""A group's rows, each as the number of a learner and the index of an event in the log."""


def _new_name() -> str:
    return f"replay-{secrets.token_hex(8)}"


@contextmanager
def from_empty_histories(service: Methods, log: Log) -> Iterator[Log]:
    """The log, with a stand-in for each learner who already has another history. Stand-ins are erased after.

    A history that begins as the log's does is an earlier replay of it, whose rows score the same again.
    """

    def has_other_history(number: int, learner: str) -> bool:
        try:
            [first] = service.history(learner, limit=1)["events"]
        except EdFormerError as error:
            if error.status in (404, 422):  # 422 is for a new id that only a verbatim row may have
                return False
            raise
        own = log.events[log.offsets[number]]
        return (code_of(first["row_id"]), code_of(first["content_id"])) != (own["row"], own["content"])

    stand_ins = {
        learner: _new_name()
        for number, learner in enumerate(log.learners)
        if has_other_history(number, learner)
    }
    yield replace(log, learners=[stand_ins.get(learner, learner) for learner in log.learners])
    for stand_in in stand_ins.values():
        service.delete_user(stand_in)


def groups_of(log: Log, size: int) -> Iterator[Group]:
    """The next container of each of `size` learners. Long histories start first, so groups stay full."""

    def containers(learner: int) -> deque[Group]:
        first, stop = log.offsets[learner : learner + 2].tolist()
        starts = (first + np.flatnonzero(container_starts(log.history(learner)))).tolist()
        return deque(
            [(learner, at) for at in range(a, b)] for a, b in zip(starts, [*starts[1:], stop], strict=True)
        )

    waiting = np.argsort(np.diff(log.offsets), kind="stable").tolist()
    active: list[deque[Group]] = []
    while waiting or active:
        while waiting and len(active) < size:
            active.append(containers(waiting.pop()))
        yield [row for learner in active for row in learner.popleft()]
        active = [learner for learner in active if learner]


def rows_of(log: Log, group: Group) -> list[dict[str, Any]]:
    events = map(Event._make, log.events[[at for _, at in group]].tolist())
    return [
        {
            "row_id": id_of(event.row, log.names),
            "user_id": as_id(log.learners[learner]),
            "content_id": id_of(event.content, log.names),
            "content_type_id": event.kind,
            "task_container_id": None if event.container == NO_ID else id_of(event.container, log.names),
            "timestamp": None if event.time == NO_TIME else event.time,
            "prior_question_elapsed_time": None if math.isnan(event.prior_elapsed) else event.prior_elapsed,
            "prior_question_had_explanation": _known(event.prior_explanation),
        }
        for (learner, _), event in zip(group, events, strict=True)
    ]


def outcomes_of(log: Log, group: Group) -> tuple[list[int | None], list[int | None]]:
    """The group's outcomes and chosen options: -1 for a lecture, None where unknown."""
    events = list(map(Event._make, log.events[[at for _, at in group]].tolist()))
    return (
        [UNKNOWN if event.kind == LECTURE else _known(event.outcome) for event in events],
        [UNKNOWN if event.kind == LECTURE else _known(event.option) for event in events],
    )


def replay(
    service: Methods,
    log: Log,
    size: int,
    on_rows: Callable[[int], None] | None = None,
    roles: Mapping[str, str] | None = None,
) -> NDArray[np.float64]:
    """What the service predicted for each of `log.events`; NaN for lectures.

    The rows go verbatim, since the log's reader has already settled what their ids, times and containers are.
    They take the attributes whose role is "before". The others, and the scores, follow with the outcomes.
    """
    predictions, stream = np.full(len(log.events), np.nan), _new_name()
    outcomes, options, number = list[int | None](), list[int | None](), 0
    for number, group in enumerate(groups_of(log, size)):
        rows, answers = rows_of(log, group), []
        if log.details is not None:
            answers = _with_details(rows, log.events, log.details, group, roles or {})
        reply = service.predict(
            rows,
            stream=stream,
            group_num=number,
            prior_group_answers_correct=outcomes,
            prior_group_responses=options,
            verbatim=True,
        )
        places = np.array([at for _, at in group])
        questions = places[log.events["kind"][places] == QUESTION]
        predictions[questions] = [prediction["answered_correctly"] for prediction in reply["predictions"]]
        outcomes, options = outcomes_of(log, group)
        if answers:
            service.feedback(answers)
        if on_rows:
            on_rows(len(group))
    service.feedback(stream=stream, group_num=number, answers_correct=outcomes, responses=options)
    return predictions


def _with_details(
    rows: list[dict[str, Any]], events: Events, details: NDArray[Any], group: Group, roles: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Gives each row the attributes that are known before its answer, and returns the answers."""
    places, answers = [at for _, at in group], []
    for row, at, attributes in zip(rows, places, parsed(details["attributes"][places]), strict=True):
        row["attributes"] = {name: value for name, value in attributes.items() if roles.get(name) == "before"}
        event = Event._make(events[at].tolist())
        if event.kind == QUESTION and event.outcome != UNKNOWN:
            answer = {"answered_correctly": event.outcome, "user_answer": _known(event.option)}
            answer |= {"score": details["score"][at], "attributes": attributes}  # type: ignore[dict-item]
            answers.append({"user_id": row["user_id"], "row_id": row["row_id"], **answer})
    return answers


def replay_bodies(
    service: Methods, bodies: Sequence[dict[str, Any]]
) -> list[tuple[Any, Prediction, int | None]]:
    """Plays ready-made groups. Gives each question's row, prediction and, from the next group, outcome."""
    stream, played = _new_name(), []
    for at, body in enumerate(bodies):
        follows = at > 0 and bodies[at - 1]["group_num"] == body["group_num"] - 1
        # If the previous group was not played, its outcomes are left out.
        sent = body if follows else {"rows": body["rows"], "group_num": body["group_num"]}
        predictions = iter(service.predict(**sent, stream=stream, verbatim=True)["predictions"])
        after = bodies[at + 1] if at + 1 < len(bodies) else {}
        outcomes = (
            after["prior_group_answers_correct"] if after.get("group_num") == body["group_num"] + 1 else []
        )
        for position, row in enumerate(body["rows"]):
            if row.get("content_type_id", QUESTION) == QUESTION:
                outcome = outcomes[position] if position < len(outcomes) else None
                played.append((row, next(predictions), None if outcome == UNKNOWN else outcome))
    return played


def _known(value: int) -> int | None:
    return None if value == UNKNOWN else value
