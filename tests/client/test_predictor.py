import tempfile

import numpy as np
import pytest

from edformer import Client, EdFormerError, Predictor
from edformer.errors import NotFound

ROWS = [{"user_id": "a/b", "row_id": number, "content_id": 40 + number} for number in range(3)]
CALLS = [
    (200, lambda it: it.predict(ROWS, group_num=0)),
    (200, lambda it: it.feedback(group_num=0, answers_correct=np.array([1, 0, 1]))),
    (200, lambda it: it.feedback([{"user_id": 7, "row_id": 1, "answered_correctly": 0}])),
    (200, lambda it: it.predict([{"user_id": "7", "row_id": 2**63, "content_id": "new"}])),
    (200, lambda it: it.rank("a/b", tag=3, target=0.7, limit=4)),
    (200, lambda it: it.events([ROWS[0] | {"user_id": ".", "answered_correctly": 1, "timestamp": 5}])),
    (200, lambda it: it.next("a/b", count=2, skills=np.array([3, 4]), exclude=[45])),
    (200, lambda it: it.skills(".", at=np.int64(6))),
    (200, lambda it: it.skills(["a/b", 8])),
    (200, lambda it: it.skills()),
    (200, lambda it: it.users("a/", limit=1)),
    (200, lambda it: it.users(cursor=it.users(limit=1)["next"])),
    (200, lambda it: it.questions(3, limit=2)),
    (200, lambda it: it.question(41)),
    (200, lambda it: it.user("7")),
    (200, lambda it: it.delete_event("a/b", "1")),
    (200, lambda it: it.history("a/b", offset=-1)),
    (200, lambda it: it.model()),
    (200, lambda it: it.delete_user(7)),
    (404, lambda it: it.user(7)),
    (404, lambda it: it.delete_event("a/b", 1)),
    (404, lambda it: it.skills(7)),
    (404, lambda it: it.question("a/b")),
    (409, lambda it: it.predict([ROWS[0] | {"content_id": 1}])),
    (413, lambda it: it.rank(1, range(20_001))),
    (413, lambda it: it.predict([ROWS[0] | {"note": "x" * (8 << 20)}])),
    (422, lambda it: it.predict([{"user_id": 1.5, "content_id": 1}])),
    (422, lambda it: it.feedback(group_num=0, answers_correct=[1])),
    (422, lambda it: it.rank(1, tag="absent")),
    (422, lambda it: it.history("a/b", limit=0)),
    (422, lambda it: it.history("a/b", limit=1001)),
    (422, lambda it: it.user("x" * 257)),
    (422, lambda it: it.next(1, policy="cram")),
    (422, lambda it: it.skills(None)),
    (422, lambda it: it.users(limit=0)),
    (422, lambda it: it.questions(cursor="é")),
    (422, lambda it: it.user("")),
    (422, lambda it: it.user("\ud800")),
    (422, lambda it: it.delete_user(None)),
]


@pytest.fixture
def compiled(model, monkeypatch):
    """Predictors take the model that is already compiled. The tests of add-questions load their own."""
    monkeypatch.setattr("edformer.client.predictor.Model", lambda *_: model)


def result(call, methods):
    try:
        return 200, call(methods)
    except EdFormerError as error:
        return error.status, type(error), error.field, str(error)


@pytest.mark.usefixtures("compiled")
def test_it_gives_the_replies_and_the_errors_of_the_service(model_path, serve):
    with Predictor(model_path) as predictor, Client(str(serve().base_url), timeout=120) as client:
        local, served = ([result(call, methods) for _, call in CALLS] for methods in (predictor, client))
    assert [status for status, *_ in local] == [status for status, _ in CALLS]
    for _, reply, *_ in *local, *served:
        for event in reply.get("events") if isinstance(reply, dict) and "total" in reply else ():
            assert event.pop("received") > 0  # the two ran at different times
    assert local == served


@pytest.mark.usefixtures("compiled")
def test_its_own_store_is_private_and_goes_when_it_closes(model_path, tmp_path, monkeypatch):
    (scratch := tmp_path / "50%25?").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with Predictor(model_path) as one, Predictor(model_path) as other:
        one.predict(ROWS)
        assert list(scratch.glob("*/learners.db"))
        with pytest.raises(NotFound):
            other.history("a/b")
    assert not list(scratch.iterdir())
    with pytest.raises(EdFormerError, match="closed"):
        one.predict(ROWS)


@pytest.mark.usefixtures("compiled")
def test_a_named_store_outlives_it_and_a_service_reads_it(model_path, store_url, serve):
    with Predictor(model_path, store_url) as predictor:
        predictor.predict(ROWS)
    assert serve(store_url).get("/users/a%2Fb/events").json()["total"] == len(ROWS)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(EdFormerError, match="is not a model folder"):
        Predictor(str(tmp_path))
