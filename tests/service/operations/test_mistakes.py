"""Input that is well formed, but would give wrong results."""

import copy
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from edformer import EdFormerError, Predictor
from edformer.client.replay import replay
from edformer.model.events import Log, blank_events
from edformer.state.rules import LARGEST_CONTAINER
from edformer.state.stores.urls import open_store

HOUR, SECONDS = 3_600_000, 1_700_000_000
RECORDING = [("predict", "rows", {}), ("events", "events", {"answered_correctly": 1})]


def row(row_id, **more):
    return {"user_id": 7, "row_id": row_id, "content_id": row_id % 50} | more


@pytest.fixture
def start(model, tmp_path, monkeypatch):
    """Gives a predictor whose model was trained on dates, or on a clock that starts with each learner."""
    opened = []

    def start(dates=False, **settings):
        own = copy.copy(model)
        own.folder = replace(model.folder, features=replace(model.folder.features, dates=dates))
        monkeypatch.setattr("edformer.client.predictor.Model", lambda *_: own)
        opened.append(Predictor("", f"sqlite:///{tmp_path}/db", **settings))
        return opened[-1]

    yield start
    for predictor in opened:
        predictor.close()


@pytest.fixture
def refusal(tmp_path):
    """Gives the field and the message of a 422, after which the store must be as it was."""

    def records():
        with closing(open_store(f"sqlite:///{tmp_path}/db")) as store:
            return store.read_whole(sorted(store.keys("")))

    def refusal(method, *arguments, **keywords):
        before = records()
        with pytest.raises(EdFormerError) as raised:
            method(*arguments, **keywords)
        assert (raised.value.status, records()) == (422, before)
        return raised.value.field, str(raised.value)

    return refusal


def test_an_outcome_on_a_row_to_predict_is_refused_and_a_mark_for_none_is_not(start, refusal):
    service = start()
    service.predict([row(0)], group_num=0)
    for outcome in 1, 0, False, "right", {"score": 1}:
        rows = [row(1), row(2, answered_correctly=outcome)]
        field, message = refusal(service.predict, rows, group_num=1, prior_group_answers_correct=[1])
        assert (field, "/events" in message) == ("rows[1].answered_correctly", True)
    service.predict([row(n, answered_correctly=none) for n, none in enumerate([None, -1, "-1", ""], 1)])
    assert service.user(7)["pending"] == 5


def test_feedback_refuses_the_times_spent_that_events_refuses(start, refusal):
    service = start()
    service.predict([row(0), row(1)])
    for spent in -1, "0:12", {"s": 3}, 1e16:
        answers = [row(0, answered_correctly=1), row(1, answered_correctly=1, elapsed_time=spent)]
        _, message = refusal(service.events, answers)
        assert refusal(service.feedback, answers) == (
            "answers[1].elapsed_time",
            message.replace("events", "answers"),
        )


@pytest.mark.parametrize(
    ("method", "listed_as", "names"),
    [
        ("predict", "rows", {"rowId": "row_id", "timeStamp": "timestamp", "Group Num": "group_num"}),
        ("predict", "rows", {"answeredCorrectly": "answered_correctly", "content_type": "content_type_id"}),
        ("events", "events", {"ROW-ID": "row_id", "timestmap": "timestamp", "userAnswer": "user_answer"}),
        ("feedback", "answers", {"elapsedTime": "elapsed_time", "elapsed_time_ms": "elapsed_time"}),
    ],
)
def test_a_known_field_that_is_spelt_otherwise_is_refused(start, refusal, method, listed_as, names):
    service, good = start(), row(0, answered_correctly=None if method == "predict" else 1)
    for name, meant in names.items():
        field, message = refusal(getattr(service, method), [good, good | {name: 1}])
        assert (field, message.endswith(f"write {meant}")) == (f"{listed_as}[1].{name}", True)


def test_a_misspelt_row_id_is_not_hidden_by_the_one_that_the_client_makes_up(start, refusal):
    assert refusal(start().predict, [{"user_id": 7, "content_id": 1, "rw_id": 1}])[0] == "rows[0].rw_id"


def test_other_columns_pass(start):
    service = start()
    riiid = ["user_answer", "bundle_id", "correct_answer", "part", "tags", "question_id", "tag", "type_of"]
    other = dict.fromkeys([*riiid, "user_idx", "row_idx", "group_name", "", "é" * 999], 1)
    assert len(service.predict([row(0) | other])["predictions"]) == 1
    assert service.feedback([row(0, answered_correctly=1) | other])["applied"] == 1
    assert service.events([row(1, answered_correctly=1) | other])["recorded"] == 1


def test_a_field_in_a_query_string_that_is_not_read_is_refused(serve):
    http, body = serve(), {"events": [row(0, answered_correctly=1)]}
    assert http.post("/events?gateway_key=1", json=body).status_code == 200
    replies = [
        http.post("/events?trial=true", json=body),
        http.post("/next?timeStamp=5", json={"user_id": 7}),
        http.delete("/users/7?row_id=0"),
    ]
    assert [reply.status_code for reply in replies] == [422] * 3
    assert [reply.json()["field"] for reply in replies] == ["trial", "timeStamp", "row_id"]
    assert http.get("/users/7/events").json()["total"] == 1


def questions_at(service):
    """Each call that asks about a moment, and the field that names it."""
    return [
        (lambda at: service.next(7, timestamp=at), "timestamp"),
        (lambda at: service.rank(7, [1], timestamp=at), "timestamp"),
        (lambda at: service.skills(7, at), "at"),
        (lambda at: service.skills([7], at), "at"),
    ]


@pytest.mark.parametrize(
    ("dates", "moment", "advice"),
    [
        (True, SECONDS, "multiply it by 1000"),
        (False, SECONDS * 10**6, "divide it by 1000"),
        (True, SECONDS * 10**9, "divide it by 1000000"),
    ],
)
def test_a_date_in_another_unit_is_refused_wherever_a_time_is_taken(start, refusal, dates, moment, advice):
    service = start(dates)
    service.events([row(0, answered_correctly=1, timestamp=SECONDS * 1000)])
    for method, listed_as, answer in RECORDING:
        field, message = refusal(
            getattr(service, method), [row(1, **answer), row(2, timestamp=moment, **answer)]
        )
        assert (field, message.endswith(advice)) == (f"{listed_as}[1].timestamp", True)
    for ask, name in questions_at(service):
        field, message = refusal(ask, moment)
        assert (field, message.endswith(advice)) == (name, True)


def test_on_a_learners_own_clock_a_date_in_seconds_is_the_twentieth_day(start):
    service = start(dates=False)
    assert service.events([row(0, answered_correctly=1, timestamp=SECONDS)])["recorded"] == 1
    assert all(ask(SECONDS + HOUR)["model_version"] for ask, _ in questions_at(service))


@pytest.mark.parametrize(("settings", "hours"), [({}, 24), ({"max_ahead_hours": 100}, 100)])
def test_a_time_far_ahead_cannot_be_recorded_but_can_be_asked_about(start, refusal, settings, hours):
    service, limit = start(True, **settings), int(time.time() * 1000) + hours * HOUR
    for number, (method, listed_as, answer) in enumerate(RECORDING):
        record = getattr(service, method)
        field, message = refusal(record, [row(8, **answer), row(9, timestamp=limit + HOUR, **answer)])
        assert (field, "--max-ahead-hours" in message) == (f"{listed_as}[1].timestamp", True)
        record([row(number, timestamp=limit - HOUR, **answer)])
    assert all(ask(limit + 10_000 * HOUR)["model_version"] for ask, _ in questions_at(service))


@pytest.mark.parametrize(("method", "listed_as", "answer"), RECORDING)
@pytest.mark.parametrize("at_once", [8, LARGEST_CONTAINER])
def test_a_container_takes_a_long_exam_and_no_more(start, refusal, method, listed_as, answer, at_once):
    record = getattr(start(), method)
    exam = [row(n, task_container_id="exam", **answer) for n in range(LARGEST_CONTAINER + 1)]
    record([row(1000 + n, task_container_id=n // 30, **answer) for n in range(70)])
    for first in range(0, LARGEST_CONTAINER, at_once):
        record(exam[first : first + at_once])
    field, message = refusal(record, [exam[0] | {"user_id": 8}, *exam[-2:]])
    assert (field, "send a new id" in message) == (f"{listed_as}[2].task_container_id", True)
    assert refusal(record, [one | {"user_id": 8} for one in exam])[0].startswith(f"{listed_as}[256]")
    record([one | {"row_id": f"b{n}", "task_container_id": "next"} for n, one in enumerate(exam[:200])])


def test_replay_sends_what_a_log_may_hold_and_a_client_may_not(start, evaluated):
    events, service = blank_events(900), start(dates=True)
    events["row"], events["content"], events["outcome"] = (
        range(900),
        np.arange(900) % 50,
        np.arange(900) % 3 > 0,
    )
    events["container"][:290] = 5
    events["time"][300:] = np.repeat([SECONDS, SECONDS * 10**4], 300) + 9000 * np.arange(600)
    log = Log(["one container", "1970", "far ahead"], np.arange(4) * 300, events, {})
    np.testing.assert_allclose(replay(service, log, 3), evaluated(log), atol=1e-5)
    repeat = row(289, user_id="one container", task_container_id=5)
    assert service.predict([repeat])["predictions"][0]["answered_correctly"] == pytest.approx(
        evaluated(log)[289], abs=1e-5
    )
