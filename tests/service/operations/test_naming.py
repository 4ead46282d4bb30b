"""One rule for the ids of files and of requests."""

import shutil
from urllib.parse import quote

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edformer import EdFormerError, Predictor
from edformer.client.replay import from_empty_histories, replay
from edformer.errors import NotFound
from edformer.model.catalogue import Content
from edformer.model.events import Log, blank_events
from edformer.model.ids import code_of, tidy
from edformer.training.datasets.parsing import values
from edformer.training.retraining.additions import add_questions

BIG = 2**53 + 1
ZOE = "Zoë B"
SPELLINGS = {
    "ann": [" ann ", "\ufeffann\n", '="ann"'],
    7: [7.0, "7.0", " 7", "7,00"],
    ZOE: ["Zoe\u0308\xa0B", "Zoë\u202fB "],
}


def event(user_id, row_id, content_id=41, **more):
    return {"user_id": user_id, "row_id": row_id, "content_id": content_id, "answered_correctly": 1} | more


def asked(*ids, **more):
    return event(*ids, answered_correctly=None, **more)


def listed(service, prefix=""):
    return [one["user_id"] for one in service.users(prefix)["users"]]


def history(service, user_id, *names):
    return [tuple(one[name] for name in names) for one in service.history(user_id)["events"]]


@pytest.fixture
def service(model, store_url, monkeypatch):
    monkeypatch.setattr("edformer.client.predictor.Model", lambda *_: model)
    with Predictor("", store_url) as predictor:
        yield predictor


@pytest.fixture
def with_questions(model_path, tmp_path):
    def start(questions):
        add_questions(shutil.copytree(model_path, tmp_path / "model"), questions)
        return Predictor(tmp_path / "model", cache_mb=0)

    return start


PIECES = st.sampled_from([*'07-.,="e\u0308\xa0\u202f\u212a \n\0\ufeff', ".0", '="'])


@given(st.lists(st.lists(PIECES, max_size=8).map("".join), min_size=1))
def test_a_files_ids_are_the_services_and_are_left_as_they_are_when_sent(cells):
    read = values.tidy(pl.Series(cells)).to_list()
    assert read == list(map(tidy, cells)) == list(map(tidy, read))


def test_each_spelling_of_an_id_is_one_learner_row_question_and_container(service):
    for own, spellings in SPELLINGS.items():
        first, *others = spellings
        [said] = service.predict([asked(first, first, first, task_container_id=first)])["predictions"]
        assert (said["user_id"], said["row_id"]) == (first, first)
        assert service.feedback([event(others[0], others[0])])["applied"] == 1
        assert service.events([event(one, one, one) for one in [own, *others]])["recorded"] == 0
        assert history(service, others[0], "row_id", "content_id", "task_container_id") == [(own,) * 3]
        assert service.user(first)["user_id"] == own
        assert service.skills(first) == service.skills(own)
        assert len(service.skills([own, *spellings])["learners"]) == 1
        assert service.next(first) == service.next(own)
        assert service.rank(first, [1, 2]) == service.rank(own, [1, 2])
    assert listed(service) == [7, ZOE, "ann"]
    assert listed(service, "Zoe\u0308\xa0") == [ZOE]
    service.delete_event(" ann", "ann ")
    service.delete_user(7.0)
    assert listed(service) == [ZOE]


def test_each_spelling_names_the_same_question_part_skill_and_stream(service):
    def ranked(**fields):
        return [
            (one["answered_correctly"], one["known_content"]) for one in service.rank(7, **fields)["ranking"]
        ]

    assert ranked(candidates=["41.0", " 41", 42.0]) == ranked(candidates=[41, 42])
    assert ranked(part="1.0", tag=" 3") == ranked(part=1, tag=3) != []
    assert service.next(7, skills=["3.0"], part=" 1") == service.next(7, skills=[3], part=1)
    assert service.next(7, candidates=["41.0"], exclude=[" 41"])["questions"] == []
    assert (service.question("41.0"), service.questions(" 3")) == (service.question(41), service.questions(3))
    service.predict([asked(7, 1)], stream=" 7b", group_num=0)
    assert service.feedback(stream="7b ", group_num=0, answers_correct=[1])["applied"] == 1


@pytest.mark.parametrize(("id_", "cause"), [(" \xa0", "is blank"), ("1.23457E+11", "lost its last digits")])
def test_an_id_that_a_file_may_not_have_is_refused(service, id_, cause):
    for name in "user_id", "row_id", "content_id":
        with pytest.raises(EdFormerError, match=rf"^events\[1\]\.{name}: {cause}"):
            service.events([event(7, 1), event(7, 2) | {name: id_}])
    with pytest.raises(EdFormerError, match=rf"^candidates\[0\]: {cause}"):
        service.rank(7, [id_])
    assert listed(service) == []


def test_a_mark_for_a_missing_container_is_none_as_in_a_file(service):
    for number, mark in enumerate(["nan", "None", " ", " NULL"]):
        service.events([event(7, number, task_container_id=mark)])
    assert history(service, 7, "task_container_id") == [(None,)] * 4


def test_what_is_stored_under_untidy_ids_goes_on_under_them(service):
    rows = [asked(" ann ", f"{n}.0", " 41") for n in range(200)]  # the first of which are sealed
    service.predict(rows, stream=" s", group_num=0, verbatim=True)
    service.events([event("ann", 0)])

    assert service.feedback([event(" ann ", "0.0")])["applied"] == 1
    assert service.events([event(" ann ", "1.0", " 41"), event(" ann ", "200.0", " 41")])["recorded"] == 1
    service.predict([], stream=" s", group_num=1, prior_group_answers_correct=[0] * 200)
    service.delete_event(" ann ", "2.0")
    user = service.user(" ann ")
    assert [user[name] for name in ("user_id", "events", "correct", "pending")] == [" ann ", 200, 3, 0]
    assert service.history(" ann ", -1)["events"][0]["content_id"] == 41
    assert service.skills(" ann ") != service.skills("ann") == service.skills("ann ")


@pytest.mark.parametrize("erased", [ZOE, "Zoe\u0308 B", "Zoë B\t"])
def test_erasing_a_learner_by_any_spelling_leaves_no_twin(service, store, erased):
    twins, others = [ZOE, "Zoe\u0308 B", " Zoë\xa0B"], ["Zoe B", "Zoë Bb"]
    service.predict([asked(one, 1) for one in twins + others], group_num=0, verbatim=True)
    assert listed(service, "Zoe\u0308") == ["Zoe\u0308 B"]
    service.delete_user(erased)
    assert sorted(store.keys("u:")) == [f"u:{one}" for one in others]
    assert service.feedback(group_num=0, answers_correct=[1] * 5) == {
        "applied": 2,
        "duplicates": 0,
        "unknown": [],
    }
    assert not set(twins) & set(service._routes().engine.residents.pool.heads())
    with pytest.raises(NotFound):
        service.user(twins[1])


def test_a_question_or_skill_that_the_model_has_under_an_untidy_id_keeps_it(with_questions):
    with with_questions({"41.0": Content(part=" p", tags=("3.00",))}) as service:
        assert service.question("41.0")["tags"] == ["3.00"]
        assert service.question(" 41")["content_id"] == 41
        assert service.next(7, skills=["3.00"], part=" p")["questions"][0]["content_id"] == "41.0"
        service.events([event(7, 1, "41.0")])
        assert history(service, 7, "content_id") == [("41.0",)]


def test_replay_keeps_the_ids_of_a_verbatim_log_apart(service, evaluated):
    texts, events = ["41.0", " 41", "41"], blank_events(9)
    for field in "row", "content", "container":
        events[field] = list(map(code_of, texts)) * 3
    events["outcome"] = [1, 1, 0, 0, 0, 1, 1, 0, 1]
    log = Log(["7", "7.0", "1.23457E+11"], np.arange(4) * 3, events, {code_of(one): one for one in texts})
    with from_empty_histories(service, log) as played:
        np.testing.assert_allclose(replay(service, played, 3), evaluated(log), atol=1e-5)


def test_an_integer_that_a_double_would_round_comes_back_as_text_in_every_reply(with_questions):
    text = str(BIG)
    with with_questions({text: Content(part=text, tags=(text,))}) as service:
        replies = [
            service.predict([asked(BIG, BIG, BIG, task_container_id=-BIG)], group_num=0),
            service.feedback([event(text, BIG), event(BIG, 2**63 - 1)]),
            service.rank(BIG, [BIG]),
            service.rank(BIG, tag=BIG),
            service.next(BIG, candidates=[BIG]),
            service.next(BIG, skills=[BIG]),
            service.skills([BIG, -BIG]),
            service.skills(BIG),
            service.skills(),
            service.user(BIG),
            service.history(BIG),
            service.users(),
            service.questions(BIG),
            service.question(BIG),
            service.delete_event(BIG, BIG) or service.feedback(group_num=0, answers_correct=[1]),
        ]
    for reply in replies:
        assert f"'{BIG}'" in repr(reply)
        assert not [one for one in integers(reply) if abs(one) > 2**53]


def integers(value):
    if isinstance(value, dict | list):
        return [
            one for part in (value.values() if isinstance(value, dict) else value) for one in integers(part)
        ]
    return [value] if isinstance(value, int) else []


def test_a_path_takes_any_spelling_and_the_largest_exact_integer_stays_a_number(serve):
    http = serve()
    http.post("/events", json={"events": [event(one, 1) for one in (ZOE, 2**53, BIG)]})
    assert http.get("/users/" + quote(" Zoe\u0308\xa0B")).json()["user_id"] == ZOE
    assert [http.get(f"/users/{one}").json()["user_id"] for one in (2**53, BIG)] == [2**53, str(BIG)]
