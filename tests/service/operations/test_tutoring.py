import shutil

import pytest

from edformer import Predictor
from edformer.model.catalogue import Content
from edformer.model.skills.tracing import DAY
from edformer.service.operations import tutoring
from edformer.training.retraining.additions import add_questions
from tests.harness.histories import fill, harm, invented

HOSTILE = '=1+1 <b>"é"</b>'


def answers(http, contents, outcome=1, user_id=7, start=0):
    events = [
        {
            "user_id": user_id,
            "content_id": content,
            "timestamp": start + 30_000 * at,
            "answered_correctly": outcome,
        }
        for at, content in enumerate(contents)
    ]
    assert http.post("/events", json={"events": events}).status_code == 200


def questions_of(http, skill):
    return http.get("/questions", params={"skill": skill}).json()["questions"]


def skills(http, user_id=7, **query):
    return http.get(f"/users/{user_id}/skills", params=query).json()["skills"]


def suggested(http, user_id=7, **fields):
    return http.post("/next", json={"user_id": user_id, **fields}).json()["questions"]


def test_success_in_one_skill_masters_no_other(serve):
    http = serve()
    own = [one["content_id"] for one in questions_of(http, 3) if one["tags"] == [3]]
    answers(http, (own * 5)[:15])
    states = skills(http)
    assert [one["id"] for one in states] == list(range(20))
    assert [one["status"] for one in states] == ["unseen"] * 3 + ["mastered"] + ["unseen"] * 16
    assert [states[3][field] for field in ("attempts", "correct", "last_time")] == [15, 15, 14 * 30_000]
    assert all(one["low"] < one["chance"] < one["high"] for one in states)
    assert skills(serve(mastery=0.99))[3]["status"] == "learning"


def test_an_earlier_time_gives_what_was_said_then(http):
    answers(http, range(0, 300, 2))
    then = skills(http)
    answers(http, range(1, 300, 2), outcome=0, start=DAY)
    assert skills(http) != then
    assert skills(http, at=149 * 30_000) == then
    assert {one["status"] for one in skills(http, at=-1)} == {"unseen"}


def test_a_class_is_each_of_its_learners(http):
    answers(http, range(40))
    answers(http, range(5), 0, "a/b")
    reply = http.post("/skills", json={"user_ids": ["a/b", 8, 7, "7"], "at": 3 * DAY}).json()
    expected = [
        {"user_id": id_, "skills": skills(http, path, at=3 * DAY)} for id_, path in (("a/b", "a%2Fb"), (7, 7))
    ]
    assert (reply["learners"], reply["unknown"]) == (expected, [8])


def test_asking_changes_nothing_and_the_chance_is_what_predict_then_gives(http, store):
    events, names = invented(700)
    fill(store, "7", events, names)
    moment = {"timestamp": int(events["time"][-1]) + 5 * DAY, "prior_question_elapsed_time": 9000}
    questions = suggested(http, count=4, **moment)
    skills(http, at=moment["timestamp"])  # leaves another history in the cache
    again = suggested(http, count=4, **moment)
    assert [one["content_id"] for one in again] == [one["content_id"] for one in questions]
    assert http.get("/users/7/events").json()["total"] == 700
    row = {"user_id": 7, "content_id": questions[0]["content_id"], **moment}
    [served] = http.post("/predict", json={"rows": [row]}).json()["predictions"]
    assert served["answered_correctly"] == pytest.approx(questions[0]["answered_correctly"], abs=1e-5)


def test_the_loop_repeats_nothing_and_a_class_gets_different_questions(serve):
    http, asked = serve(), []
    for step in range(21):
        asked.append(suggested(http, timestamp=30_000 * step)[0]["content_id"])
        answers(http, asked[-1:], step % 2, start=30_000 * step)
    assert len(set(asked)) == 21
    first = [suggested(http, f"new {number}")[0]["content_id"] for number in range(100)]
    assert sum(len(set(first[start : start + 20])) for start in range(0, 100, 20)) / 5 > 12


def test_the_request_narrows_the_choice(serve):
    http = serve()
    own = {one["content_id"] for one in questions_of(http, 3)}
    assert {one["content_id"] for one in suggested(http, skills=["3"], count=100)} == own
    left = suggested(http, candidates=[0, 1, "2", 299], part=1, exclude=[1], count=9)
    assert {one["content_id"] for one in left} == {0, "2"}
    assert [(one["content_id"], one["skill"]) for one in suggested(http, candidates=["new"])] == [
        ("new", None)
    ]
    assert (
        suggested(http, candidates=[]) == suggested(http, skills=[]) == suggested(http, policy="review") == []
    )


def test_bad_requests_name_their_cause(serve, monkeypatch):
    http = serve(max_learners=3)
    for path, body, status, field in [
        ("/next", {"user_id": 7, "skills": [3, "absent"]}, 422, "skills[1]"),
        ("/next", {"user_id": 7, "policy": "cram"}, 422, "policy"),
        ("/next", {"user_id": 7, "part": 99}, 422, "part"),
        ("/next", {"user_id": 7, "count": 0}, 422, "count"),
        ("/next", {"user_id": 7, "exclude": list(range(20_001))}, 413, "exclude"),
        ("/skills", {"user_ids": [1, 2, 3, 4]}, 413, "user_ids"),
        ("/skills", {"user_ids": [1, "x" * 257]}, 422, "user_ids[1]"),
        ("/forecast", {"questions": [1]}, 422, "user_id"),
        ("/forecast", {"user_id": 7, "questions": [1], "skills": [3]}, 422, "questions"),
        ("/forecast", {"user_id": 7, "questions": []}, 422, "questions"),
        ("/forecast", {"user_id": 7, "skills": []}, 422, "skills"),
        ("/forecast", {"user_id": 7, "skills": ["absent"]}, 422, "skills[0]"),
        ("/forecast", {"user_id": 7, "questions": [1], "pass_mark": 60}, 422, "pass_mark"),
        ("/forecast", {"user_id": 7, "questions": [1] * 1001}, 413, "questions"),
        ("/forecast", {"user_ids": [1, 2, 3, 4], "questions": [1]}, 413, "user_ids"),
        ("/users/7/skills", None, 404, "user_id"),
        ("/users/7/skills?at=soon", None, 422, "at"),
        ("/questions?skill=absent", None, 422, "skill"),
        ("/questions?cursor=%FF", None, 422, "cursor"),
        ("/questions/absent", None, 404, "content_id"),
        ("/users?limit=1001", None, 422, "limit"),
    ]:
        reply = http.request("POST" if body else "GET", path, json=body)
        assert (reply.status_code, reply.json()["field"]) == (status, field), path
    monkeypatch.setattr(tutoring, "MOST_STATES", 45)
    assert "may name 2 learners" in http.post("/skills", json={"user_ids": [1, 2, 3]}).json()["error"]
    assert http.get("/skills").json()["max_learners"] == 2


def test_a_damaged_learner_in_a_class_is_named(http, store):
    answers(http, range(5))
    harm(store, "u:7", "h", lambda value: value[:-1])
    reply = http.post("/skills", json={"user_ids": [8, 7]})
    assert (reply.status_code, reply.json()["field"]) == (500, "user_ids[1]")


@pytest.mark.parametrize("path", ["/users", "/users?search=", "/questions", "/questions?skill=3"])
def test_pages_join_to_the_whole_list(serve, path):
    http, (route, _, given) = serve(), path.partition("?")
    for user_id in [*range(12), "a/b", "é"]:
        answers(http, [1, 2], user_id=user_id)
    pages, query = [], dict([given.split("=")]) if given else {}
    while not pages or pages[-1]["next"]:
        cursor = {"cursor": pages[-1]["next"]} if pages else {}
        pages.append(http.get(route, params={**query, **cursor, "limit": 5}).json())
    whole = http.get(route, params={**query, "limit": 1000}).json()[route[1:]]
    assert len(pages) == -(-len(whole) // 5) > 2
    assert [one for page in pages for one in page[route[1:]]] == whole


def test_titles_and_names_are_shown_and_a_retired_question_is_not_chosen(model_path, tmp_path):
    model = shutil.copytree(model_path, tmp_path / "model")
    added = {"007": Content("9", ("k",), 2, HOSTILE), "old": Content("9", ("k",), retired=True)}
    add_questions(model, added, None, print)
    with Predictor(model) as predictor:
        [only] = predictor.next(7, skills=["k"], count=2)["questions"]
        assert (only["content_id"], only["title"], only["explanation"]) == (
            "007",
            HOSTILE,
            "No answers yet in skill k",
        )
        assert predictor.next(7, candidates=["old"])["questions"][0]["content_id"] == "old"
        assert [one["content_id"] for one in predictor.rank(7, tag="k")["ranking"]] == ["007"]
        assert len(predictor.rank(7, ["old"], tag="k")["ranking"]) == 1
        listed, retired = predictor.questions("k")["questions"]
        assert 0 < listed.pop("difficulty") < 1
        assert listed == {
            "content_id": "007",
            "title": HOSTILE,
            "part": 9,
            "tags": ["k"],
            "correct_answer": 2,
            "attributes": {},
            "retired": False,
            "answers": 0,
        }
        assert retired["retired"]
        assert predictor.skills()["skills"][-1] == {"id": "k", "name": None, "requires": [], "questions": 1}


def test_next_and_skills_agree_about_one_moment(serve):
    http = serve()
    for skill, outcome in (3, 1), (5, 1), (7, 0):
        own = [one["content_id"] for one in questions_of(http, skill) if one["tags"] == [skill]]
        answers(http, (own * 5)[:15], outcome, start=skill * 500_000)
    answers(http, range(100, 120), 0, start=90 * DAY)
    reasons = set()
    for at in 2_000_000, 4_000_000, 60 * DAY, None, 200 * DAY:
        for state in skills(http, **({} if at is None else {"at": at})):
            [question] = suggested(http, skills=[state["id"]], timestamp=at)
            expected = {"unseen": ["new"], "due": ["due"], "mastered": ["consolidate"]}
            assert question["reason"] in expected.get(state["status"], ["weak", "consolidate"])
            counts = f"{state['correct']} of {state['attempts']} right"
            assert question["explanation"].startswith(counts if state["attempts"] else "No answers")
            reasons.add(question["reason"])
    assert reasons >= {"new", "weak", "consolidate"}


def test_a_forecast_expects_what_rank_does_and_records_nothing(serve):
    http, test = serve(), {"questions": list(range(20)), "timestamp": DAY, "pass_mark": 0.6}
    answers(http, range(100, 140), 1, "strong")
    answers(http, range(100, 140), 0, "weak")
    learners = http.post("/forecast", json={"user_ids": ["weak", "new", "strong"], **test}).json()
    weak, strong = learners["learners"]
    assert learners["unknown"] == ["new"]
    assert weak["chance_to_pass"] < 0.2 < 0.8 < strong["chance_to_pass"]
    for one in weak, strong:
        user = {"user_id": one.pop("user_id")}
        ranked = http.post("/rank", json={**user, "candidates": test["questions"], "timestamp": DAY}).json()
        mean = sum(row["answered_correctly"] for row in ranked["ranking"]) / 20
        assert one["low"] <= one["expected"] == pytest.approx(mean, abs=1e-4)
        assert http.post("/forecast", json=user | test).json() == one | {
            "model_version": ranked["model_version"],
            "catalogue_version": 0,
        }
        assert http.get(f"/users/{user['user_id']}").json()["events"] == 40
    by_skills = http.post("/forecast", json={"user_id": "weak", "skills": [3, 4]}).json()
    mean = sum(one["chance"] for one in skills(http, "weak")[3:5]) / 2
    assert by_skills["expected"] == pytest.approx(mean, abs=2e-4)
    assert http.post("/forecast", json={"user_id": "new", **test}).status_code == 200
