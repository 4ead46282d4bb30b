"""The request path with a real model and real stores."""

import shutil

import numpy as np
import pytest

from edformer.errors import Damaged, Unavailable
from edformer.model.backends.options import BackendOptions
from edformer.model.catalogue import Content
from edformer.model.events import Log, blank_events
from edformer.service.engine import predict
from edformer.service.engine.engine import Engine
from edformer.service.engine.model import Model
from edformer.service.operations.learners import Operations
from edformer.service.schemas.requests import FeedbackRequest, PredictRequest, RankRequest
from edformer.service.settings import Settings
from edformer.state.stores.urls import open_store
from edformer.training.evaluation.histories import Histories
from edformer.training.retraining.additions import add_questions
from tests.harness.histories import Watched, fill, harm


@pytest.fixture
def watched(store):
    return Watched(store)


@pytest.fixture
def service(model, watched):
    return Operations(Engine(model, watched, Settings()))


def rows(learners, ids, content=None, **more):
    return [
        {"user_id": user, "row_id": n, "content_id": content or n % 500, **more}
        for user in learners
        for n in ids
    ]


def answers(learner, ids, outcome=1):
    return [{"user_id": learner, "row_id": n, "answered_correctly": outcome} for n in ids]


@pytest.mark.parametrize("store_url", ["sqlite", "redis", "cluster"], indirect=True)
def test_residents_are_written_in_one_round_trip_where_the_store_allows(service, watched):
    for count in 1, 300:
        learners, stream = [f"{count}-{n}" for n in range(count)], str(count)
        service.change([PredictRequest(rows=rows(learners, [0]), stream=stream, group_num=0)])
        watched.reset()
        prior = {"group_num": 1, "prior_group_answers_correct": [1] * count}
        (reply,) = service.change([PredictRequest(rows=rows(learners, [1]), stream=stream, **prior)])
        assert (len(reply["predictions"]), len(watched.calls)) == (count, 1 if watched.is_atomic else 4)
    watched.reset()
    service.change([PredictRequest(rows=rows([one], [2])) for one in learners[:9]])
    service.change([FeedbackRequest(answers=answers(learners[0], [0, 2], 0))])
    assert watched.calls == ["write", "write"]


def test_a_worker_whose_learners_others_change_checks_them_before_it_scores(service, model, store, watched):
    rival = Operations(Engine(model, store, Settings()))
    for row in range(0, 6, 2):
        watched.reset()
        service.change([PredictRequest(rows=rows([7], [row]))])
        rival.change([PredictRequest(rows=rows([7], [row + 1]))])
    assert watched.calls == ["read", "read", "write"]
    for row in range(6, 8 + predict.WARY_BATCHES):
        watched.reset()
        service.change([PredictRequest(rows=rows([7], [row]))])
    assert watched.calls == ["write"]


@pytest.mark.parametrize("store_url", ["sqlite", "redis", "cluster"], indirect=True)
@pytest.mark.parametrize("at_once", [1, 1024])
def test_a_conflict_that_only_the_store_knows_of_changes_nothing(service, model, store, monkeypatch, at_once):
    monkeypatch.setattr(predict, "LEARNERS_AT_ONCE", at_once)
    service.change([PredictRequest(rows=rows([7, 8], [0]))])
    Operations(Engine(model, store, Settings())).change([PredictRequest(rows=rows([8], [1], content=99))])
    (reply,) = service.change([PredictRequest(rows=rows([7, 8], [1]), group_num=0)])
    assert (reply.status, service.user(7)["events"], list(store.keys("g:"))) == (409, 1, [])
    (reply,) = service.change([PredictRequest(rows=rows([7, 8, 9], [2]), group_num=0)])
    assert [service.user(one["user_id"])["events"] for one in reply["predictions"]] == [2, 3, 1]


def test_a_refusal_never_rests_on_what_another_worker_has_since_removed(service, model, store):
    service.change([PredictRequest(rows=rows([7], [0, 1]))])
    Operations(Engine(model, store, Settings())).remove_event(7, 1)
    (reply,) = service.change([PredictRequest(rows=rows([7], [1], content=99))])
    assert len(reply["predictions"]) == 1


def test_requests_of_one_batch_that_share_a_learner_or_a_group_go_in_turn(service):
    prior = {"group_num": 1, "prior_group_answers_correct": [1]}
    service.change([PredictRequest(rows=rows([7], [0]), group_num=0)])
    replies = service.change(
        [
            PredictRequest(rows=rows([8], [0]), **prior),
            PredictRequest(rows=rows([7], [1])),
            PredictRequest(rows=rows([9], [0]), **prior),
        ]
    )
    assert [getattr(reply, "status", 200) for reply in replies] == [200, 200, 409]
    assert [event["answered_correctly"] for event in service.history(7, 0, 9)["events"]] == [1, None]


def test_a_learner_in_steady_state_costs_the_network_one_token_a_prediction(service, model, monkeypatch):
    service.change([PredictRequest(rows=rows([7], range(200)))])
    made, steps = [], model.backend.steps
    monkeypatch.setattr(model.backend, "steps", lambda some: made.append(len(some[0].tokens)) or steps(some))
    monkeypatch.delattr(type(model.backend), "windows")
    for number in range(200, 220):
        service.change([FeedbackRequest(answers=answers(7, [number - 1], number % 2))])
        service.rank(RankRequest(user_id=7, candidates=[1]))
        service.change([PredictRequest(rows=rows([7], [number], number % 50 + 1))])
    assert made == [1] * 20


def before_each_write(watched, rival, *requests):
    left = list(requests)
    watched.before_write = lambda _: left and rival.change([left.pop(0)])


def test_a_lost_race_is_run_again_and_a_conflict_after_a_write_is_a_503(service, model, store, watched):
    rival = Operations(Engine(model, store, Settings()))
    before_each_write(watched, rival, PredictRequest(rows=rows([7], [0])))
    service.change([PredictRequest(rows=rows([7, 8], [1]))])
    assert [event["row_id"] for event in rival.history(7, 0, 10)["events"]] == [0, 1]

    before_each_write(
        watched, rival, PredictRequest(rows=rows([7], [9])), PredictRequest(rows=rows([7], [2], 99))
    )
    (reply,) = service.change([PredictRequest(rows=rows([7, 8], [2]))])
    assert isinstance(reply, Unavailable)
    assert rival.user(8)["events"] == 2


def test_a_conflict_after_only_repeats_is_still_a_409(service, model, store, watched):
    service.change([PredictRequest(rows=rows([8], [2]))])
    rival = Operations(Engine(model, store, Settings()))
    before_each_write(
        watched, rival, PredictRequest(rows=rows([7], [9])), PredictRequest(rows=rows([7], [2], 99))
    )
    (reply,) = service.change([PredictRequest(rows=rows([7, 8], [2]))])
    assert reply.status == 409


def test_the_rest_of_a_batch_is_answered_while_one_request_tries_again(service, model, store, watched):
    before_each_write(
        watched, Operations(Engine(model, store, Settings())), PredictRequest(rows=rows([7], [0]))
    )
    given, requests = [], [PredictRequest(rows=rows([user], [1])) for user in (7, 8)]
    first, second = service.change(requests, lambda *early: given.append(early))
    assert (given, len(first["predictions"])) == ([(1, second)], 1)


def test_any_number_of_unknown_rows_is_reported_and_holds_no_other_answer_back(service):
    service.change([PredictRequest(rows=rows([7], range(200)) + rows([8], [0]))])
    (reply,) = service.change([FeedbackRequest(answers=answers(7, range(1000, 1300)) + answers(8, [0]))])
    assert ([one["row_id"] for one in reply["unknown"]], reply["applied"]) == (list(range(1000, 1300)), 1)
    assert service.user(8)["pending"] == 0


def test_a_damaged_learner_or_group_fails_only_the_requests_that_name_it(service, store):
    service.change([PredictRequest(rows=rows([7, 8], range(5)), group_num=0)])
    service.change([PredictRequest(rows=rows([8], [5]), stream="other", group_num=0)])
    harm(store, "u:7", "h", lambda value: value[:-3])
    [other] = [key for key in store.keys("g:") if b'"7"' not in store.read_whole([key])[0].fields["p"]]
    harm(store, other, "p", lambda value: value.replace(b"5", b"4"))
    *failed, served = service.change(
        [
            PredictRequest(rows=rows([9, 7], [6])),
            FeedbackRequest(answers=answers(7, [0])),
            FeedbackRequest(group_num=0, answers_correct=[1] * 10),
            FeedbackRequest(stream="other", group_num=0, answers_correct=[1]),
            PredictRequest(rows=rows([8], [6])),
        ]
    )
    assert {type(error) for error in failed} == {Damaged}
    fields = ["rows[1].user_id", "answers[0].user_id", "answers_correct[0]", "group_num"]
    assert [error.field for error in failed] == fields
    assert (len(served["predictions"]), service.user(8)["pending"]) == (1, 7)

    service.erase(7)
    [group] = store.keys("g:")
    assert (list(store.keys("u:")), b'"7"' in store.read_whole([group])[0].fields["p"]) == (["u:8"], False)


def test_a_verbatim_container_that_never_ends_costs_no_more_as_it_grows(service, watched, evaluated):
    cost = {}
    for length in 320, 19_200:
        events = blank_events(length + 64)
        events["row"], events["content"] = np.arange(len(events)), np.arange(len(events)) % 49 + 1
        events["container"], events["outcome"] = 5, np.arange(len(events)) % 3 > 0
        fill(watched, str(length), events[:length], {}, service.engine.model.featuriser)
        service.user(length)
        watched.reset()
        for row, content, *_ in events[length:].tolist():
            ranked = service.rank(RankRequest(user_id=length, candidates=[content]))["ranking"]
            (reply,) = service.change(
                [PredictRequest(rows=rows([length], [row], content, task_container_id=5), verbatim=True)]
            )
            service.change([FeedbackRequest(answers=answers(length, [row], int(events["outcome"][row])))])
        assert "read_whole" not in watched.calls
        cost[length] = watched.bytes
        if length == 320:
            said = [one["answered_correctly"] for one in (*reply["predictions"], *ranked)]
            both = np.append(events, events)
            both["container"][-1] = 6
            expected = evaluated(Log(["same", "new"], np.array([0, 384, 768]), both, {}))[[383, 767]]
            assert said == pytest.approx(expected, abs=1e-5)
    assert cost[19_200] < 1.01 * cost[320]


def test_a_question_with_very_many_tags_scores_as_if_every_token_were_as_wide(
    model_path, tmp_path, monkeypatch
):
    path = shutil.copytree(model_path, tmp_path / "model")
    monkeypatch.setattr(
        "edformer.model.features.tags.MOST_USUAL_TAGS", 2
    )  # the simulated log has only 20 tags
    add_questions(path, {"777": Content(tags=tuple(map(str, range(20))))})
    model, events = Model(path, BackendOptions(cache_bytes=1 << 20)), blank_events(3)
    events["content"] = 1, 777, 2
    assert model.featuriser.tag_sets.widths == [2, 20]
    expected = Histories.of_log(Log(["7"], np.array([0, 3]), events, {}), model.featuriser).predict(
        model.backend.windows
    )
    store = open_store(f"sqlite:///{tmp_path}/db")
    service = Operations(Engine(model, store, Settings()))
    replies = [
        service.change([PredictRequest(rows=rows([7], [n], id_))])[0] for n, id_ in enumerate([1, 777, 2])
    ]
    store.close()
    assert [reply["predictions"][0]["answered_correctly"] for reply in replies] == pytest.approx(
        expected[:, 0], abs=1e-5
    )


def test_imported_events_show_what_evaluate_says_of_them_and_served_ones_what_was_served(
    service, watched, held_out, evaluated
):
    events = held_out.history(np.diff(held_out.offsets).argmax())
    fill(watched, "7", events, {})
    [served] = service.change([PredictRequest(rows=rows([7], [10**6]))])[0]["predictions"]
    expected = np.where(
        events["kind"] == 0, evaluated(Log(["7"], np.array([0, len(events)]), events, {})), np.nan
    )
    assert len(events) > 300
    for offset, limit in (0, 1000), (130, 70), (-20, 19):
        page = service.history(7, offset, limit)["events"][: len(events)]
        said = np.array([event["prediction"] for event in page], float)
        assert said == pytest.approx(expected[[event["index"] for event in page]], abs=1e-5, nan_ok=True)
        assert not any(event["served"] for event in page)
    watched.reset()
    [last] = service.history(7, -1, 1)["events"]
    assert (last["prediction"], last["served"]) == (served["answered_correctly"], True)
    assert "read_whole" not in watched.calls


def test_a_fault_in_the_code_fails_only_its_own_request_of_a_batch(service, model, monkeypatch):
    score = model.runner.score

    def faulty(windows, *rest):
        return 1 / 0 if any(scan.read(0, 1)["content"] == 2 for scan, _ in windows) else score(windows, *rest)

    monkeypatch.setattr(model.runner, "score", faulty)
    replies = service.change(
        [PredictRequest(rows=[{"user_id": id_, "content_id": id_}]) for id_ in (1, 2, 3)]
    )
    assert [type(reply) for reply in replies] == [dict, ZeroDivisionError, dict]
    assert [service.user(id_)["events"] for id_ in (1, 3)] == [1, 1]
