import asyncio
import json
import math
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from inspect import ismethod
from urllib.parse import quote

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.middleware.cors import CORSMiddleware

from edformer.service.http import app
from edformer.service.settings import Settings
from edformer.state.removal import erase_learner
from edformer.state.residents import Residents
from edformer.state.stores.store import Read
from edformer.state.stores.urls import open_store
from tests.harness.histories import fill, harm, invented
from tests.harness.redis import wait_until
from tests.harness.services import app_of


def row(row_id, user_id=7, content_id=41, **more):
    return {"row_id": row_id, "user_id": user_id, "content_id": content_id, **more}


def predict(http, *rows, status=200, **fields):
    reply = http.post("/predict", json={"rows": list(rows), **fields})
    assert reply.status_code == status, reply.text
    return reply.json()


def score(http, *rows, **fields):
    return [one["answered_correctly"] for one in predict(http, *rows, **fields)["predictions"]]


def counts(http, user_id=7):
    user = http.get(f"/users/{user_id}").json()
    return [user[name] for name in ("questions_answered", "correct", "pending", "lectures_watched")]


def answer(http, row_id, outcome, user_id=7):
    answers = [{"user_id": user_id, "row_id": row_id, "answered_correctly": outcome}]
    return http.post("/feedback", json={"answers": answers}).json()


def test_new_learners_and_unknown_content_get_a_prediction_and_lectures_none(http, model):
    reply = predict(
        http, row("7", "007"), row(8, content_type_id=1), {"user_id": 7, "content_id": "never seen"}
    )
    known, unknown = reply["predictions"]
    assert reply["model_version"] == model.folder.version
    assert (known["row_id"], known["user_id"], known["known_content"]) == ("7", "007", True)
    assert sum(known["answer_probabilities"]) == pytest.approx(1, abs=1e-5)
    assert not unknown["known_content"]
    assert 0 < unknown["answered_correctly"] < 1
    assert answer(http, unknown["row_id"], 1, user_id="7")["applied"] == 1
    assert counts(http) == [1, 1, 0, 1]


def test_an_outcome_in_the_same_container_or_later_changes_no_prediction(http):
    rows = [
        row(n, content_id=41 + n % 2, task_container_id=container)
        for n, container in enumerate([5, 3, 3, 3, 5])
    ]
    before = score(http, *rows)
    for number in 1, 2, 3, 4:
        answer(http, number, 1)
    after = score(http, *rows)
    assert after[:4] == pytest.approx(before[:4], abs=1e-6)
    assert abs(after[4] - before[4]) > 1e-3


def test_a_restart_changes_no_prediction(serve, store_url):
    rows = [row(n, content_id=n % 50) for n in range(200)]
    first = serve(store_url)
    predict(first, *rows, group_num=0)
    first.post("/feedback", json={"group_num": 0, "answers_correct": [n % 3 % 2 for n in range(200)]})
    before = score(first, row(200))
    assert score(serve(store_url), row(200)) == pytest.approx(before, abs=1e-6)


def test_outcomes_may_be_list_shaped_strings_on_the_first_row(http):
    predict(http, row(0), row(1, content_type_id=1), row(2), row(3), group_num=0, prior_group_responses="[]")
    lists = {"prior_group_answers_correct": "[1, -1, null, 0]", "prior_group_responses": "[2, -1, null, 1]"}
    for _ in range(2):
        predict(http, row(4, group_num=1, **lists), row(5, group_num=1, prior_group_answers_correct=None))
        assert counts(http) == [2, 1, 3, 1]


def test_groups_are_checked_and_a_refused_request_changes_nothing(http):
    predict(http, row(0), row(1, content_type_id=1), group_num=0, stream="a")
    new = row(2, user_id="newcomer")
    wrong = predict(http, new, status=422, group_num=1, stream="a", prior_group_answers_correct=[1, -1, 0])
    assert wrong["error"] == "prior_group_answers_correct: has 3 entries, but group 0 has 2 rows"
    prior = {"group_num": 1, "prior_group_answers_correct": [1, -1]}
    assert predict(http, new, status=409, stream="b", **prior)["field"] == "group_num"
    assert predict(http, new, status=409, stream="a", group_num=0)["field"] == "group_num"
    assert (
        predict(http, new, row(0, content_id=42), status=409, stream="a", **prior)["field"]
        == "rows[1].row_id"
    )
    lecture = predict(http, new, status=422, group_num=1, stream="a", prior_group_answers_correct=[1, 1])
    assert lecture["field"] == "prior_group_answers_correct[1]"
    assert counts(http) == [0, 0, 1, 1]
    assert http.get("/users/newcomer").status_code == 404
    predict(http, row(3), stream="a", **prior)  # the refusals did not take the number
    assert counts(http) == [1, 1, 1, 1]


def test_groups_expire(serve, store_url):
    http = serve(store_url, group_hours=1e-4)
    predict(http, row(0), group_num=0)
    time.sleep(0.5)
    assert http.post("/feedback", json={"group_num": 0, "answers_correct": [1]}).status_code == 409
    with closing(open_store(store_url)) as store:
        assert list(store.keys("")) == ["u:7"]


def rows_body(**fields):
    return json.dumps({"rows": [row(1, user_id="good"), {**row(2), **fields}]})


BAD = [
    ("/predict", "", 422, "body"),
    ("/predict", "[]", 422, "body"),
    ("/predict", "{}", 422, "rows"),
    ("/predict", '{"rows": ' + "[" * 100_000, 422, "body"),
    ("/predict", b'{"rows": [{"user_id": "\xff", "content_id": 1}]}', 422, "body"),
    ("/predict", rows_body(user_id="\ud800"), 422, "body"),
    ("/predict", '{"rows": [], "prior_group_answer_correct": [1]}', 422, "prior_group_answer_correct"),
    ("/predict", '{"rows": [], "prior_group_answers_correct": [1]}', 422, "group_num"),
    (
        "/predict",
        '{"rows": [], "group_num": 1, "prior_group_responses": "[1+1]"}',
        422,
        "prior_group_responses",
    ),
    (
        "/predict",
        rows_body(group_num=1, prior_group_answers_correct=[2]),
        422,
        "rows[1].prior_group_answers_correct[0]",
    ),
    *(
        ("/predict", rows_body(**{name: value}), 422, f"rows[1].{name}")
        for name, values in {
            "user_id": [None, True, 1.5, "", "x" * 257, 1 << 64, [1]],
            "content_id": [float("nan"), "x" * 257, {}],
            "row_id": [-(1 << 63) - 1],
            "content_type_id": [2],
            "timestamp": [1 << 63, float("inf"), "soon"],
            "prior_question_elapsed_time": [float("nan"), -1, 1e300],
        }.items()
        for value in values
    ),
    ("/predict", json.dumps({"rows": [row(n) for n in range(6)]}), 413, "rows"),
    ("/predict", " " * 200_001, 413, "body"),
    ("/feedback", "{}", 422, "group_num"),
    ("/feedback", '{"answers": [{"user_id": 7, "row_id": 1}]}', 422, "answers[0].answered_correctly"),
    ("/feedback", '{"answers": [], "group_num": 0, "answers_correct": [1]}', 422, "answers"),
    ("/rank", '{"user_id": 7, "candidates": [1], "target": NaN}', 422, "target"),
    ("/rank", '{"user_id": 7, "tag": "no such tag"}', 422, "tag"),
    ("/rank", '{"user_id": 7, "candidates": [1, 2, 3, 4]}', 413, "candidates"),
]


def test_bad_requests_among_good_ones_get_a_4xx_that_names_the_field(serve):
    http = serve(max_rows=5, max_candidates=3, max_body_bytes=200_000)
    with ThreadPoolExecutor(8) as pool:
        sent = [
            (
                pool.submit(http.post, route, content=body),
                pool.submit(predict, http, row(number, user_id="other")),
            )
            for number, (route, body, _, _) in enumerate(BAD)
        ]
    for (bad, good), (_, body, status, field) in zip(sent, BAD, strict=True):
        assert (bad.result().status_code, bad.result().json()["field"]) == (status, field), body[:200]
        good.result()
    assert http.post("/predict", content=iter([b" " * 150_000] * 2)).status_code == 413
    assert http.post("/predict", content=iter([b'{"rows"', b": []}"])).json()["predictions"] == []
    assert http.get("/users/%FF").json()["field"] == "user_id"
    assert http.get("/users/other/events?limit=0").json()["field"] == "limit"
    assert http.get("/users/good").status_code == 404
    assert counts(http, "other") == [0, 0, len(BAD), 0]


def test_ids_may_hold_any_character(http):
    ids = [
        "{a}",
        "}{",
        "a:b",
        "a/b",
        "a/events/1",
        "a%2Fb",
        "'\"",
        "*",
        "a b",
        "a\0\nb",
        "é😀",
        "x" * 256,
        -1,
        str((1 << 63) - 1),
    ]
    reply = predict(http, *(row(id_, id_, id_, task_container_id=id_) for id_ in ids))
    assert [(one["user_id"], one["row_id"]) for one in reply["predictions"]] == [(id_, id_) for id_ in ids]
    for id_ in ids:
        segment = quote(str(id_), safe="")
        (event,) = http.get(f"/users/{segment}/events").json()["events"]
        assert [event[name] for name in ("row_id", "content_id", "task_container_id")] == [id_] * 3
        assert http.delete(f"/users/{segment}/events/{segment}").status_code == 204
        assert http.get(f"/users/{segment}").status_code == 404


def test_concurrent_requests_on_two_servers_are_a_serial_order(serve, store_url):
    servers = [serve(store_url), serve(store_url)]

    def play(number):
        predict(servers[number % 2], row(number // 2, content_id=number // 2 % 9))  # each row goes to both
        return answer(servers[number % 2], number // 2, 1)["applied"]

    with ThreadPoolExecutor(12) as pool:
        assert sum(pool.map(play, range(300))) == 150
    assert counts(servers[0]) == [150, 150, 0, 0]


def test_erasing_leaves_no_trace_in_the_store_or_in_any_cache(serve, store_url, model, monkeypatch):
    def in_memory():
        """Whether any worker's residents, or the attention cache, have the learner."""
        histories = [scan.read.__self__ for scan in list(model.runner._cache._held) if ismethod(scan.read)]
        kept = any("leaver" in one.pool.heads() for one in residents)
        return kept or any(b"of the leaver" in b"".join(history.lines) for history in histories)

    residents, made = [], Residents.__init__
    monkeypatch.setattr(
        Residents, "__init__", lambda self, *given: residents.append(self) or made(self, *given)
    )
    monkeypatch.setattr(app, "SWEEP_SECONDS", 0.05)
    http = serve(store_url)
    rows = [row(n, user_id="leaver", attributes={"a": "of the leaver"}) for n in range(200)]
    fresh = score(http, *rows, row(0), group_num=0)[0]
    predict(http, rows[3], group_num=1)
    http.delete("/users/leaver/events/4")
    assert in_memory()
    assert http.delete("/users/leaver").status_code == 204
    assert not in_memory()
    with closing(open_store(store_url)) as store:
        keys = list(store.keys(""))
        assert len(keys) == 3
        assert "leaver" not in repr([keys, store.read([Read(key, ["p"]) for key in keys])])
        assert score(http, rows[0]) == [pytest.approx(fresh, abs=1e-6)]
        assert (
            http.post("/feedback", json={"group_num": 0, "answers_correct": [1] * 201}).json()["applied"] == 1
        )
        assert counts(http, "leaver") == [0, 0, 1, 0]

        erase_learner(store, "leaver")  # as another worker would
        wait_until(lambda: not in_memory(), "the sweep")


def test_a_full_queue_answers_429_and_then_recovers(serve, model, monkeypatch):
    http, stall, score = serve(max_queue=2), threading.Lock(), model.runner.score

    def stalled(*arguments):
        with stall:
            return score(*arguments)

    monkeypatch.setattr(model.runner, "score", stalled)
    with ThreadPoolExecutor(8) as pool:
        with stall:
            sent = [pool.submit(http.post, "/predict", json={"rows": [row(n)]}) for n in range(8)]
            while sum(reply.done() for reply in sent) < 5:
                time.sleep(0.01)
            assert http.get("/healthz").status_code == 200
        replies = [reply.result() for reply in sent]
    assert {(reply.status_code, reply.headers.get("retry-after")) for reply in replies} == {
        (200, None),
        (429, "1"),
    }
    assert counts(http)[2] == sum(reply.is_success for reply in replies)


def test_large_rankings_hold_up_nothing_else_and_stop_when_their_client_goes(serve, model, monkeypatch):
    http, going, slices, score = serve(max_queue=1), threading.Event(), [], model.runner.score_candidates

    def stalled(slot, tokens, candidates):
        if len(candidates) > 2:
            slices.append(len(candidates))
            assert going.wait(60)
        return score(slot, tokens, candidates)

    def rank(count):
        return http.post("/rank", json={"user_id": 7, "candidates": list(range(count))})

    monkeypatch.setattr(model.runner, "score_candidates", stalled)
    predict(http, row(0))
    with closing(HTTPConnection(http.base_url.host, http.base_url.port)) as leaver:
        leaver.request("POST", "/rank", json.dumps({"user_id": 7, "candidates": list(range(5000))}))
        wait_until(lambda: slices, "the first slice")
        assert (rank(500).status_code, rank(2).status_code) == (429, 200)
        assert http.get("/users/7/events").json()["total"] == 1
        predict(http, row(1))
    wait_until(lambda: 'status="499"' in http.get("/metrics").text, "the service to see the client go")
    going.set()
    assert len(rank(1100).json()["ranking"]) == 1100
    assert slices == [1024, 1024, 76]


def test_metrics_count_each_first_outcome_once_against_the_prediction_served(serve):
    http = serve()
    said = score(http, row(0)) + score(http, row(1, content_id="unknown"))
    for row_id, outcome in (0, 1), (0, 1), (0, 0), (1, 0):
        answer(http, row_id, outcome)
    live = http.get("/model").json()["live"]
    assert live["answers"] == 2
    assert live["log_loss"] == pytest.approx(-(math.log(said[0] * (1 - said[1]))) / 2)
    families = text_string_to_metric_families(http.get("/metrics").text)
    values = {sample.name: sample.value for family in families for sample in family.samples}
    names = "predictions", "unknown_content", "cache_hits", "cache_misses"
    assert [values[f"edformer_{name}_total"] for name in names] == [2, 1, 1, 1]


def test_a_request_id_is_echoed_only_if_it_is_plain(serve):
    http = serve()
    assert http.get("/healthz", headers={"x-request-id": "abc-1"}).headers["x-request-id"] == "abc-1"
    assert http.get("/nowhere", headers={"x-request-id": "a b;<"}).headers["x-request-id"].isalnum()


def test_ranking_orders_filters_and_records_nothing(serve, model):
    http = serve()

    def rank(**fields):
        ranking = http.post("/rank", json={"user_id": 7, **fields}).raise_for_status().json()["ranking"]
        return {one["content_id"]: one["answered_correctly"] for one in ranking}

    listed = model.folder.catalogue.questions
    everything = rank()
    assert len(everything) == len(listed)
    assert list(everything.values()) == sorted(everything.values(), reverse=True)
    assert (
        list(rank(target=0.7, limit=3)) == sorted(everything, key=lambda id_: abs(everything[id_] - 0.7))[:3]
    )
    part, tag = listed["41"].part, listed["41"].tags[0]
    assert set(rank(part=part)) == {int(id_) for id_, content in listed.items() if content.part == part}
    assert set(rank(tag=int(tag))) == {int(id_) for id_, content in listed.items() if tag in content.tags}
    assert rank(candidates=[]) == {}
    assert http.get("/users/7").status_code == 404
    assert score(http, row(0)) == [pytest.approx(everything[41], abs=1e-5)]


def test_a_history_comes_in_pages(serve):
    http = serve()
    for outcome in 0, 1:
        said = score(http, *(row(n, outcome, n % 40) for n in range(150)), group_num=outcome)
        http.post("/feedback", json={"group_num": outcome, "answers_correct": [outcome] * 150})
    pages = [http.get("/users/1/events", params={"offset": at, "limit": 60}).json() for at in (0, 60, -30)]
    events = [event for page in pages for event in page["events"]]
    assert [(event["row_id"], event["prediction"]) for event in events] == list(enumerate(said))
    assert {page["total"] for page in pages} == {150}


def test_middleware_that_is_added_to_the_app_sees_every_route_and_every_failure(model, tmp_path, monkeypatch):
    with closing(open_store(f"sqlite:///{tmp_path}/db")) as store:
        served = app_of(model, store, Settings(api_key="secret", no_access_log=True))
        served.add_middleware(CORSMiddleware, allow_origins=["*"])

        async def replies():
            transport = httpx.ASGITransport(served)
            headers = {"origin": "http://elsewhere", "authorization": "Bearer secret"}
            async with httpx.AsyncClient(transport=transport, base_url="http://app", headers=headers) as http:
                paths = (await http.get("/openapi.json")).json()["paths"]
                found = [await http.request(method, path) for path in paths for method in paths[path]]
                found.append(await http.post("/predict", json={"rows": [row(1)]}))
                monkeypatch.setattr(model.runner, "score", lambda *_: 1 / 0)
                return [*found, await http.post("/predict", json={"rows": [row(2)]})]

        found = asyncio.run(replies())
    assert [reply.status_code for reply in found[-2:]] == [200, 500]
    assert len(found) == 31
    assert all({"access-control-allow-origin", "x-request-id"} <= reply.headers.keys() for reply in found)


def test_a_damaged_learner_gets_500_with_the_cause_in_the_log_and_can_be_erased(
    serve, store_url, store, caplog
):
    predict(serve(store_url), *map(row, range(40)), row(0, user_id=8))
    harm(store, "u:7", "0", lambda value: value[:-3])
    http = serve(store_url)
    replies = [http.get("/users/7"), http.get("/users/7/events"), http.post("/rank", json={"user_id": 7})]
    replies += [http.post("/predict", json={"rows": [row(1)]}), http.delete("/users/7/events/0")]
    assert {(reply.status_code, "retry-after" in reply.headers) for reply in replies} == {(500, False)}
    assert ["its log, of 3561 bytes, fails its checksum" in record.message for record in caplog.records] == [
        True
    ] * 5
    assert counts(http, 8) == [0, 0, 1, 0]
    assert http.delete("/users/7").status_code == 204
    assert len(score(http, row(1))) == 1


def test_old_events_are_answered_and_removed_while_other_servers_write(serve, store, store_url, model):
    fill(store, "7", *invented(10_000), model.featuriser)
    http, done = serve(store_url), threading.Event()

    def write(server, name):
        written = 0
        while not done.is_set():
            written += len(score(server, row(f"{name}{written}")))
        return written

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, serve(store_url), name) for name in "ab"]
        try:
            wait_until(lambda: http.get("/users/7/events?offset=-1").json()["total"] > 10_020, "the writers")
            answers = [{"user_id": 7, "row_id": 20, "answered_correctly": 1, "user_answer": 9}]
            assert http.post("/feedback", json={"answers": answers}).json()["applied"] == 1
            assert http.delete("/users/7/events/10").status_code == 204
        finally:
            done.set()
    page = http.get("/users/7/events?offset=19&limit=1").json()
    assert page["total"] == 9999 + sum(writer.result() for writer in writers)
    assert (page["events"][0]["row_id"], page["events"][0]["user_answer"]) == (20, 9)


def test_head_is_get_without_the_body_and_a_405_lists_the_methods_that_work(serve):
    http = serve()
    predict(http, row(7, content_id=7))
    described = [re.sub(r"{\w+}", "7", path) for path in http.get("/openapi.json").json()["paths"]]
    for path in "/", "/docs", "/static/main.js", "/openapi.json", *described:
        get, head = http.get(path), http.head(path)
        assert (head.status_code, head.headers["content-type"]) == (
            get.status_code,
            get.headers["content-type"],
        )
        assert (head.content, int(head.headers["content-length"]) > 0) == (b"", True)
        replies = {
            method: http.request(method, path) for method in ("DELETE", "GET", "HEAD", "PATCH", "POST", "PUT")
        }
        working = ", ".join(method for method, reply in replies.items() if reply.status_code != 405)
        assert {reply.headers["allow"] for reply in replies.values() if reply.status_code == 405} == {working}
