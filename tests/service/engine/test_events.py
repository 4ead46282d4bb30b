"""Answered events and the time spent on them, with a real model and a real store."""

import json
import random
from contextlib import closing

import numpy as np
import pytest

from edformer.errors import EdFormerError
from edformer.model.times import now_ms
from edformer.service.engine.engine import Engine
from edformer.service.operations.health import describe
from edformer.service.operations.learners import Operations
from edformer.service.schemas.requests import EventsRequest, FeedbackRequest, PredictRequest, parse
from edformer.service.settings import Settings
from edformer.state.exporting import export_logs
from edformer.state.residents import Residents
from edformer.state.stores.urls import open_store
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.source import open_log
from tests.harness.histories import Watched
from tests.harness.reference import containers


@pytest.fixture
def new_service(model, tmp_path):
    with (
        closing(open_store(f"sqlite:///{tmp_path}/1")) as one,
        closing(open_store(f"sqlite:///{tmp_path}/2")) as two,
    ):
        stores = iter([one, two])
        yield lambda **settings: Operations(Engine(model, Watched(next(stores)), Settings(**settings)))


def send(service, request):
    [reply] = service.change([request])
    assert isinstance(reply, dict), reply
    return reply


def with_answer(dice, row):
    if row["content_type_id"]:
        return row | {"answered_correctly": dice.choice([None, -1])}
    return row | {
        "answered_correctly": dice.randrange(2),
        "user_answer": dice.choice([None, 0, 1]),
        "elapsed_time": dice.choice([None, 0, 4000, 4000, 31_500.5]),
    }


def invented_rows(dice, count, user_id=7):
    """Bundles, lectures, and one container that is longer than a window."""
    rows, container = [], 0
    for number in range(count):
        container += dice.random() < 0.6 and not 150 < number < 290
        row = {
            "user_id": user_id,
            "row_id": number if number % 9 else f"row\t{number}",
            "content_id": dice.randrange(40),
            "content_type_id": int(dice.random() < 0.1),
            "task_container_id": container if container % 5 or number > 140 else None,
            "timestamp": container * 60_000,
        }
        rows.append(with_answer(dice, row))
    return rows


def ask_and_answer(service, rows):
    for container in containers(rows):
        send(service, PredictRequest(rows=[row | {"answered_correctly": None} for row in container]))
        send(service, FeedbackRequest(answers=[row for row in container if not row["content_type_id"]]))


def stored(service, user_id=7):
    with Residents(service.engine.store).hold([str(user_id)]) as [learner]:
        return learner.history


@pytest.mark.parametrize("seed", range(3))
def test_events_leave_what_predict_and_feedback_leave_for_each_container_in_turn(new_service, seed):
    dice, at_once, in_turn = random.Random(seed), new_service(), new_service()
    fresh, sent = invented_rows(dice, 450), []
    for row in dice.sample(fresh, 40):
        row["prior_question_elapsed_time"] = 4000
    while fresh:
        if dice.random() < 0.3:  # a question that stays pending, unless it is repeated
            sent.append(fresh.pop(0))
            for service in at_once, in_turn:
                send(service, PredictRequest(rows=[sent[-1] | {"answered_correctly": None}]))
        rows = dice.sample(sent[-9:], repeats := min(len(sent), dice.randrange(3)))
        for _ in range(min(len(fresh), dice.choice([1, 2, 10, 40, 200]))):
            sent.append(fresh.pop(0))
            rows.append(sent[-1])
        reply = send(at_once, EventsRequest(events=rows))
        assert reply == {"recorded": len(rows) - repeats, "duplicates": repeats}
        ask_and_answer(in_turn, rows)

    one, other = stored(at_once), stored(in_turn)
    assert (len(one), one.events().tobytes(), list(one.lines)) == (
        450,
        other.events().tobytes(),
        list(other.lines),
    )
    np.testing.assert_allclose(one.entries()["served"], other.entries()["served"], atol=1e-5)
    live, expected = describe(at_once.engine)["live"], describe(in_turn.engine)["live"]
    assert live["answers"] == expected["answers"] > 300
    assert live["log_loss"] == pytest.approx(expected["log_loss"], abs=1e-5)


def test_served_with_elapsed_time_equals_evaluated_with_a_column_of_it(
    new_service, evaluated, model, tmp_path
):
    dice, service = random.Random(5), new_service()
    rows = [row | {"row_id": number} for number, row in enumerate(invented_rows(dice, 400))]
    lines = [
        ",".join("" if value is None else str(value) for value in (row.get(name) for name in rows[0]))
        for row in rows
    ]
    (tmp_path / "log.csv").write_text("\n".join([",".join(rows[0]), *lines]))
    log = open_log(tmp_path / "log.csv", options=ReadOptions(elapsed_unit="ms")).block(0)
    for start in range(0, 400, 25):
        send(service, EventsRequest(events=rows[start : start + 25]))

    [exported] = export_logs(service.engine.store)
    assert model.featuriser.settings.elapsed
    assert np.isfinite(log.events["prior_elapsed"]).sum() > 200
    np.testing.assert_array_equal(exported.events["prior_elapsed"], log.events["prior_elapsed"])
    questions = log.events["kind"] == 0
    np.testing.assert_allclose(
        stored(service).entries()["served"][questions], evaluated(log)[questions], atol=1e-5
    )


def test_a_request_is_one_read_and_one_write_however_many_containers_it_has(new_service):
    service, dice = new_service(), random.Random(0)
    send(service, EventsRequest(events=[row for user in range(3) for row in invented_rows(dice, 200, user)]))
    assert service.engine.store.calls == ["read_whole", "write"]


def test_a_retry_undoes_no_correction(new_service):
    service, event = new_service(), {"user_id": 7, "row_id": 1, "content_id": 1, "answered_correctly": 0}
    send(service, EventsRequest(events=[event]))
    send(service, FeedbackRequest(answers=[event | {"answered_correctly": 1}]))
    before = service.history(7, 0, 9)
    assert send(service, EventsRequest(events=[event])) == {"recorded": 0, "duplicates": 1}
    assert (service.history(7, 0, 9), before["events"][0]["answered_correctly"]) == (before, 1)


def test_an_event_gives_back_its_score_its_attributes_and_when_it_last_changed(new_service, model):
    service, began = new_service(), now_ms()
    attributes = {"device": "=phone\n", "hints": 2, "share": 0.1, "alone": True}
    row = {"user_id": 7, "row_id": 1, "content_id": 1}
    send(
        service,
        PredictRequest(rows=[row | {"attributes": {"device": "=phone\n", "hints": 0, "blank": None}}]),
    )
    send(service, FeedbackRequest(answers=[row | {"score": 0.1, "attributes": attributes}]))
    send(
        service,
        EventsRequest(
            events=[
                row | {"row_id": 2, "score": 0.5},
                row | {"row_id": 3, "score": 1, "answered_correctly": 0},
            ]
        ),
    )
    events = service.history(7, 0, 9)["events"]
    assert [(one["score"], one["answered_correctly"]) for one in events] == [(0.1, 0), (0.5, 1), (1, 0)]
    assert json.dumps([one["attributes"] for one in events]) == json.dumps([attributes, {}, {}])
    assert all(began <= one["received"] <= now_ms() for one in events)
    assert {one["model_version"] for one in events} == {model.folder.version}


@pytest.mark.parametrize(
    ("kind", "sent", "said"),
    [
        (EventsRequest, {"score": 1.5}, r"events\[0\].score"),
        (EventsRequest, {"score": 1, "content_type_id": 1}, r"events\[0\].score: .* lecture"),
        (EventsRequest, {"score": 1, "attributes": {"a": [1]}}, r"attributes: 'a' must be a finite number"),
        (
            EventsRequest,
            {"score": 1, "attributes": {"a": 10**30}},
            r"attributes: 'a' must be a finite number",
        ),
        (EventsRequest, {"score": 1, "attributes": {"a": "é" * 1024}}, r"attributes: takes 2056 bytes"),
        (EventsRequest, {"score": 1, "attributes": dict.fromkeys(map(str, range(33)), 1)}, r"has 33 names"),
        (EventsRequest, {"score": 1, "attributes": "a"}, r"attributes: must be an object"),
        (PredictRequest, {"score": 0}, r"rows\[0\].score: is not taken here"),
        (FeedbackRequest, {}, r"answers\[0\].answered_correctly: is required, unless score"),
    ],
)
def test_a_bad_score_or_attribute_is_refused_by_name(new_service, kind, sent, said):
    def change(body):
        raise new_service().change([parse(kind, body)])[0]

    with pytest.raises(EdFormerError, match=said):
        change(json.dumps({kind.listed_as: [{"user_id": 7, "row_id": 1, "content_id": 1, **sent}]}).encode())
