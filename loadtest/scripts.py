"""What simulated clients send. Only the standard library is used, so that locust's own image can run it."""

import json
import os
import random
import time
import uuid
from collections.abc import Callable, Generator, Iterator
from itertools import count, cycle, islice
from typing import Any, NamedTuple

LEARNERS = 600
QUESTIONS = 300  # the simulator's, numbered from 0
GROUP_SIZE = 30
GROUPS_A_CLASS = 20  # then a stream moves on to other learners

HEADERS = {"Content-Type": "application/json"}
if key := os.environ.get("EDFORMER_API_KEY"):
    HEADERS["Authorization"] = f"Bearer {key}"

_row_ids = count(time.time_ns() // 1000)  # no earlier run has used them


class Request(NamedTuple):
    route: str
    body: str
    predictions: int


class Sample(NamedTuple):
    """How a request went."""

    status: int  # 0 for no reply
    ms: float
    predictions: int  # asked for; 0 for a request that brings only answers
    ended: float  # Unix seconds


Script = Generator[Request, bytes, None]
"""One client's requests. Each must be accepted, and its reply sent to the script, before the next."""


def learner_ids(learners: int) -> list[str]:
    return [f"load-{number}" for number in range(learners)]


def roster(learners: int) -> Iterator[str]:
    """Shared by clients, so that they seldom have the same learner at once."""
    return cycle(random.sample(learner_ids(learners), learners))


def groups(learners: Iterator[str]) -> Script:
    """As in Riiid's test: each group brings the outcomes of the one before."""
    body: dict[str, Any] = {"stream": uuid.uuid4().hex}
    for number in count():
        if number % GROUPS_A_CLASS == 0:
            members = list(islice(learners, GROUP_SIZE))
        yield _request("/predict", body | {"group_num": number, "rows": list(map(_row, members))})
        body["prior_group_answers_correct"] = [_outcome() for _ in members]
        body["prior_group_responses"] = [random.randrange(4) for _ in members]


def singles(learners: Iterator[str]) -> Script:
    """One question, then its outcome."""
    for learner in learners:
        row = _row(learner)
        yield _request("/predict", {"rows": [row]})
        answer = {"user_id": learner, "row_id": row["row_id"], "answered_correctly": _outcome()}
        yield _request("/feedback", {"answers": [answer | {"user_answer": random.randrange(4)}]})


def loop(learners: Iterator[str]) -> Script:
    """A tutor's two calls: what to ask, and then the answer to that question."""
    for learner in learners:
        moment = {"user_id": learner, "timestamp": time.time_ns() // 1_000_000}
        reply = yield Request("/next", json.dumps(moment), predictions=1)
        for question in json.loads(reply)["questions"]:
            event = moment | {
                "row_id": next(_row_ids),
                "content_id": question["content_id"],
                "answered_correctly": int(random.random() < question["answered_correctly"]),
                "user_answer": random.randrange(4),
                "elapsed_time": random.randrange(5, 60) * 1000,
            }
            yield _request("/events", {"events": [event]})


SCRIPTS: dict[str, Callable[[Iterator[str]], Script]] = {"groups": groups, "singles": singles, "loop": loop}


def _request(route: str, body: dict[str, Any]) -> Request:
    return Request(route, json.dumps(body), len(body.get("rows", ())))


def _row(learner: str) -> dict[str, Any]:
    return {
        "row_id": next(_row_ids),
        "user_id": learner,
        "content_id": random.randrange(QUESTIONS),
        "timestamp": time.time_ns() // 1_000_000,
        "prior_question_elapsed_time": random.randrange(5, 60) * 1000,
        "prior_question_had_explanation": random.random() < 0.7,
    }


def _outcome() -> int:
    return int(random.random() < 0.65)
