"""The catalogue in the store: edits, what they cost, and questions that learn their difficulty."""

import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edformer import Client, EdFormerError, Predictor
from edformer.model.catalogue import Catalogue, Content, Skill
from edformer.model.edits import Edits
from edformer.model.events import Log
from edformer.model.folder.edition import Edition
from edformer.model.ids import code_of
from edformer.model.skills.course import course_of
from edformer.model.skills.curriculum import Curriculum
from edformer.service.engine.engine import Engine
from edformer.service.engine.live import following
from edformer.service.operations.routes import Routes
from edformer.service.schemas.course import QuestionEdit
from edformer.service.schemas.requests import EventsRequest, PredictRequest, RankRequest
from edformer.service.settings import Settings
from edformer.state import catalogue
from edformer.state.stores.urls import open_store
from edformer.training.evaluation.evaluate import Evaluator
from tests.harness.commands import run
from tests.harness.histories import fill, harm, invented


@pytest.fixture
def client(http):
    with Client(str(http.base_url)) as opened:
        yield opened


def chances(service, *questions, user_id="new"):
    ranked = {
        one["content_id"]: one["answered_correctly"] for one in service.rank(user_id, questions)["ranking"]
    }
    return [ranked[one] for one in questions]


def worker(model, store, **flags):
    return following(Engine(model, store, Settings(**flags)))


def answer(live, question, outcomes, first=0):
    events = [
        {"user_id": first + at, "content_id": question, "score": one} for at, one in enumerate(outcomes)
    ]
    [reply] = Routes(live).learners.change([EventsRequest(events=events)])
    assert reply["recorded"] == len(events)


def chance_of(live, question):
    live.follow()
    return Routes(live).learners.rank(RankRequest(user_id="new", candidates=[question]))["ranking"][0][
        "answered_correctly"
    ]


def test_put_replaces_patch_keeps_and_an_edit_that_changes_nothing_makes_no_version(client):
    sent = {
        "title": "Größe of 2 / 1",
        "part": 1,
        "tags": [3, "k"],
        "correct_answer": 2,
        "attributes": {"kind": "sum"},
    }
    made = client.put_question("q/1", **sent, difficulty="very easy")
    assert made == sent | {
        "content_id": "q/1",
        "retired": False,
        "answers": 0,
        "catalogue_version": 1,
        "difficulty": pytest.approx(0.1, abs=0.01),
    }
    for _ in range(2):
        assert client.patch_question("q/1", retired=True, part=None) == made | {
            "retired": True,
            "part": None,
            "catalogue_version": 2,
        }
    assert client.next(7, skills=["k"]) == {
        "model_version": client.model()["version"],
        "catalogue_version": 2,
        "questions": [],
    }
    assert client.questions(search="2 GROSSE")["questions"] == [client.question("q/1")]
    bare = client.put_question("q/1", tags=["k"])
    assert (bare["title"], bare["retired"], bare["attributes"]) == (None, False, {})
    client.put_skill("k", "Halving", [3])
    assert client.skills()["skills"][-1] == {"id": "k", "name": "Halving", "requires": [3], "questions": 1}


@pytest.mark.parametrize("given", [["easy", "Very Hard"], [0.2, "85%"], [-1.5, 2], [1, 5]])
def test_an_authors_difficulty_counts_for_a_new_question(serve, given):
    with Client(str(serve().base_url)) as client:
        client.post_questions(
            {"content_id": f"q{at}", "tags": [3], "difficulty": one} for at, one in enumerate(given)
        )
        easy, hard = chances(client, "q0", "q1")
    assert easy > hard + 0.2


def test_questions_are_listed_by_difficulty_in_pages(client):
    client.post_questions({"content_id": f"q{at}", "tags": [3]} for at in range(30))  # these are all alike
    pages = [client.questions(order="hardest", limit=25)]
    while pages[-1]["next"]:
        pages.append(client.questions(order="hardest", limit=25, cursor=pages[-1]["next"]))
    listed = [one for page in pages for one in page["questions"]]
    assert len(listed) == len({one["content_id"] for one in listed}) == 330
    difficulties = [one["difficulty"] for one in listed]
    assert difficulties == sorted(difficulties, reverse=True)
    assert client.questions(order="easiest", limit=1)["questions"] == listed[-1:]


def test_a_bad_edit_names_its_cause_and_changes_nothing(serve):
    http, good = serve(max_body_bytes=1 << 20), {"content_id": "good", "tags": [3]}
    assert http.put("/skills/3", json={"requires": [2]}).json() == {"catalogue_version": 1}
    for route, body, status, field in [
        ("PUT /skills/2", {"requires": [3]}, 422, "requires"),
        ("PUT /skills/2", {"requires": [2]}, 422, "requires"),
        ("PUT /skills/2", {"requires": [1, "absent"]}, 422, "requires[1]"),
        ("PUT /skills/absent", {"name": "A"}, 422, "id"),
        ("PATCH /questions/absent", {"retired": True}, 404, "content_id"),
        ("PATCH /questions/1", {"retierd": True}, 422, "retierd"),
        ("PUT /questions/1", {"difficulty": 3}, 422, "difficulty"),
        ("PUT /questions/1", {"difficulty": "nan"}, 422, "difficulty"),
        ("PUT /questions/1", {"title": "x" * 2001}, 422, "title"),
        (
            "POST /questions",
            {"questions": [good, {"content_id": 1, "tags": [" "]}]},
            422,
            "questions[1].tags[0]",
        ),
        ("POST /questions", {"questions": [good, good]}, 422, "questions[1].content_id"),
        ("POST /questions", {"questions": [{"content_id": n} for n in range(10_001)]}, 422, "questions"),
        ("POST /questions", {"questions": [good | {"title": "x" * 2000}] * 600}, 422, "body"),
    ]:
        reply = http.request(*route.split(), json=body)
        assert (reply.status_code, reply.json()["field"]) == (status, field), route
    assert [http.get("/model").json()[name] for name in ("catalogue_version", "questions")] == [1, 300]


def test_one_tag_does_not_take_the_skills_from_a_course_that_has_none(folder):
    (folder / "catalogue.json").write_text('{"questions": {}, "lectures": {}}')
    with Predictor(folder) as predictor:
        with pytest.raises(EdFormerError, match="would make the tags the skills"):
            predictor.put_question("new", tags=["a"])
        predictor.post_questions(
            {"content_id": one["content_id"], "tags": ["a"]}
            for one in predictor.questions(limit=1000)["questions"]
        )
        assert [one["id"] for one in predictor.skills()["skills"]] == ["a"]


def test_a_models_requirements_give_way_where_they_would_close_a_circle_with_the_stores():
    own = Catalogue({"1": Content(tags=("a", "b"))}, skills={"a": Skill("A", ("b",))})
    edits = Edits(
        1,
        skills={"tag:b": {"name": None, "requires": ["a", "gone"]}, "part:a": {"name": "P", "requires": []}},
    )
    assert edits.applied(own, ()).skills == {"a": Skill("A"), "b": Skill(None, ("a",))}


EDITS = st.fixed_dictionaries(
    {},
    optional={
        "tags": st.lists(st.integers(0, 21), max_size=3),
        "part": st.none() | st.integers(0, 3),
        "correct_answer": st.integers(0, 3),
        "difficulty": st.sampled_from(["easy", "hard", None]),
        "title": st.just("A title"),
        "reset": st.booleans(),
    },
)


@settings(
    max_examples=12, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(
    st.lists(
        st.tuples(st.sampled_from([3, 20, 64, 299, "new"]), EDITS, st.integers(0, 1)), min_size=3, max_size=8
    )
)
def test_after_any_edits_what_is_served_is_what_a_fresh_evaluation_gives(
    model, tmp_path_factory, monkeypatch, steps
):
    monkeypatch.setattr(catalogue, "MOST_CHANGES", 3)
    with closing(open_store(f"sqlite:///{tmp_path_factory.mktemp('edits')}/db?durable=false")) as store:
        events, names = invented(700)
        events["content"][::90], names[code_of("new")] = code_of("new"), "new"
        fill(store, "7", events, names, model.featuriser)
        workers = [worker(model, store, remeasure_seconds=1) for _ in range(2)]
        for at, (question, fields, who) in enumerate(steps):
            Routes(workers[who]).authoring.put_question(question, QuestionEdit(**fields))
            answer(workers[who], question, [0] * 5, 100)
            workers[who].save(10.0 * at)
            workers[0].follow()
            row = PredictRequest(rows=[{"user_id": 7, "row_id": 1000 + at, "content_id": question}])
            [served] = Routes(workers[0]).learners.change([row])[0]["predictions"]
            with workers[0].engine.residents.hold(["7"]) as [learner]:
                log = Log(["7"], np.array([0, len(learner.history)]), learner.history.events(), names)
            fresh = Edition(model.folder).with_edits(catalogue.StoredCatalogue(store).read()).folder
            assert served["answered_correctly"] == pytest.approx(
                Evaluator(fresh).predict(log)[1][-1, 0], abs=1e-5
            )
            edited = workers[0].engine.model
            assert fresh.catalogue == edited.folder.catalogue
            curriculum = Curriculum(fresh.vocabulary, fresh.catalogue)
            assert (curriculum.texts, curriculum.contents) == (
                edited.curriculum.texts,
                edited.curriculum.contents,
            )
            np.testing.assert_equal(course_of(curriculum, fresh.learning, fresh.features), edited.course)


def test_only_those_who_met_a_changed_question_lose_their_cached_window(http, client):
    def misses():
        client.predict({"user_id": one, "content_id": 50} for one in range(10))
        return float(http.get("/metrics").text.partition("\nedformer_cache_misses_total ")[2].split()[0])

    client.events(
        {"user_id": one, "content_id": question, "score": 1} for one in range(10) for question in (one, 99)
    )
    before = misses()
    client.put_question("new", tags=[1, 2, 3, 4])
    client.patch_question(99, title="Renamed", retired=True)
    assert misses() == before
    client.patch_question(4, tags=[9])
    assert misses() == before + 1


def test_questions_learn_from_every_workers_answers_and_one_publishes_at_a_time(model, store):
    first, second = workers = [worker(model, store) for _ in range(2)]
    for question in "easy", "hard":
        Routes(first).authoring.put_question(question, QuestionEdit(tags=[3]))
    start = chance_of(second, "easy")
    for number, live in enumerate(workers):
        answer(live, "easy", [1] * 30, 30 * number)
        answer(live, "hard", [0] * 30, 100 + 30 * number)
        live.save(1000)
    assert chance_of(first, "hard") == start
    for live in workers:
        live.save(1061)
    assert chance_of(second, "hard") < 0.25 < 0.85 < chance_of(second, "easy")
    assert (second.engine.model.edition.edits.version, Routes(second).lists.question("hard")["answers"]) == (
        3,
        60,
    )

    answer(second, "easy", [1], 500)  # which moves nothing far enough
    second.save(2000)
    assert second.engine.model.edition.edits.version == 3
    Routes(second).authoring.patch_question("hard", QuestionEdit(reset=True))
    assert chance_of(first, "hard") == start
    answer(first, "hard", [1], 600)
    first.save(3000)
    assert Routes(first).lists.question("hard")["answers"] == 1


def test_answers_count_once_when_a_later_model_has_learnt_them(model):
    own = model.folder.vocabulary.figures()["5"]
    edits = Edits(1, answers={"5": [own.support, 100, 0, 0, 0]})
    assert (
        Edition(model.folder).with_edits(edits).folder.vocabulary.figures()["5"].easiness < own.easiness - 1
    )
    later = replace(model.folder.vocabulary, remeasured={"5": own._replace(support=own.support + 100)})
    assert Edition(replace(model.folder, vocabulary=later)).with_edits(edits).folder.vocabulary == later


def test_the_commands_see_the_stores_catalogue_and_it_outlives_the_model(folder, baby, store_url, tmp_path):
    (questions := tmp_path / "questions.csv").write_text(
        "question_id,tags,difficulty,retired\nnew,3,hard,\n1,,,true\n"
    )
    with Predictor(folder, store_url) as predictor:
        predictor.patch_question(2, correct_answer=3, title="Edited")
        version = predictor.model()["version"]
    assert "catalogue's version is 2" in run("add-questions", folder, questions, "--store", store_url).stderr
    with Predictor(folder, store_url) as predictor:
        assert (predictor.model()["version"], predictor.question("new")["difficulty"]) == (
            version,
            pytest.approx(0.55, abs=0.01),
        )
        predictor.events(
            {"user_id": 7, "content_id": one, "score": 0, "user_answer": 3} for one in ("new", 2, "new")
        )
        served = [one["prediction"] for one in predictor.history(7)["events"]]
    run("export", "--store", store_url, "--out", log := tmp_path / "log.csv")
    run("evaluate", folder, log, "--store", store_url, "--predictions", tmp_path / "p.csv")
    assert pl.read_csv(tmp_path / "p.csv")["prediction"].to_list() == pytest.approx(served, abs=1e-5)
    run("catalogue", folder, "--store", store_url, "--out", questions)
    assert "Edited" in questions.read_text()
    assert "1 now right" in run("regrade", folder, "--store", store_url).stdout
    with Predictor(shutil.copytree(baby, tmp_path / "other"), store_url) as other:
        assert (other.question(1)["retired"], other.question("new")["tags"]) == (True, [3])


def test_a_damaged_catalogue_stops_a_start_and_a_backup_mends_it(model_path, store, store_url, tmp_path):
    with Predictor(model_path, store_url) as predictor:
        predictor.patch_question(1, retired=True)
        predictor.events([{"user_id": 7, "content_id": 1, "score": 1}])
    run("export", "--store", store_url, "--out", tmp_path / "backup.csv")
    harm(store, catalogue.KEY, "1", lambda value: value.replace(b"true", b"null"))
    with pytest.raises(EdFormerError, match="damaged: `edformer import` restores it"):
        Predictor(model_path, store_url)
    run("import", tmp_path / "backup.csv", "--store", store_url)
    with Predictor(model_path, store_url) as predictor:
        assert predictor.question(1)["retired"]
