"""What is left of an erased learner, whatever other requests do meanwhile. A rival is another server."""

from contextlib import closing

import pytest

from edformer.errors import Unavailable
from edformer.service.engine.engine import Engine
from edformer.service.operations.learners import Operations
from edformer.service.schemas.requests import FeedbackRequest, PredictRequest
from edformer.service.settings import Settings
from edformer.state.stores.urls import open_store
from tests.harness.histories import Watched


@pytest.fixture
def service(model, store):
    return Operations(Engine(model, Watched(store), Settings()))


@pytest.fixture
def watched(service):
    return service.engine.store


@pytest.fixture
def rival(model, store):
    return Operations(Engine(model, store, Settings()))


def predict(service, learners, row, **group):
    rows = [{"user_id": learner, "row_id": row, "content_id": 1} for learner in learners]
    [reply] = service.change([PredictRequest(rows=rows, **group)])
    return reply


def stored(store):
    keys = list(store.keys(""))
    return repr([keys, store.read_whole(keys)])


def before_writes(watched, *actions):
    """Each runs before one write, in turn."""
    left = iter(actions)
    watched.before_write = lambda _: (next(left, None) or bool)()


def test_a_request_that_goes_on_for_other_learners_does_not_put_an_erased_id_back(
    service, rival, watched, store
):
    load = watched.read

    def erase_once_recorded(reads):
        if list(store.keys("u:leaver")):
            rival.erase("leaver")
        return load(reads)

    watched.read = erase_once_recorded
    watched.is_atomic = False  # as on a Cluster, where the group and each learner are written apart
    before_writes(watched, None, lambda: predict(rival, ["other"], 0))  # so that only `other` is tried again
    assert len(predict(service, ["leaver", "other"], 1, group_num=0)["predictions"]) == 2
    assert "leaver" not in stored(store)


def test_the_group_of_a_request_that_failed_halfway_is_blanked(service, rival, watched, store):
    def fail():
        raise Unavailable("the store is down")

    watched.is_atomic = False
    before_writes(watched, None, fail)
    assert isinstance(predict(service, ["leaver"], 1, group_num=0), Unavailable)
    assert "leaver" in stored(store)
    rival.erase("leaver")
    assert "leaver" not in stored(store)


@pytest.mark.parametrize("write", [0, 1])
def test_a_repeat_during_an_erasure_leaves_the_learner_whole_or_gone(service, rival, watched, store, write):
    predict(rival, ["leaver"], 1, group_num=0)
    before_writes(watched, *[None] * write, lambda: predict(rival, ["leaver"], 1, group_num=0))
    service.erase("leaver")
    assert ("leaver" in stored(store)) == bool(list(store.keys("u:")))


def test_a_learner_who_comes_again_during_their_erasure_keeps_their_new_group(service, rival, watched, store):
    def list_groups(prefix):
        predict(rival, ["leaver"], 2, group_num=1)
        return store.keys(prefix)

    predict(rival, ["leaver"], 1, group_num=0)
    watched.keys = list_groups
    service.erase("leaver")
    assert stored(store).count('["leaver",') == 1
    [reply] = rival.change([FeedbackRequest(group_num=1, answers_correct=[1])])
    assert reply["applied"] == 1


def test_an_erased_learner_or_event_is_in_no_file_and_in_no_line_of_the_log(serve, tmp_path, caplog):
    def written():
        return b"".join(file.read_bytes() for file in tmp_path.iterdir()) + caplog.text.encode()

    caplog.set_level("WARNING")
    caplog.set_level("INFO", "edformer")
    http = serve(no_access_log=False)
    for number in range(10):
        rows = [
            {"user_id": user, "row_id": f"{user}/{number}", "content_id": 1} for user in ("leaver", "other")
        ]
        assert http.post("/predict", json={"rows": rows, "group_num": number}).is_success
    assert b"other/3" in written()
    assert http.delete("/users/other/events/other%2F3").status_code == 204
    assert b"other/3" not in written()
    assert http.delete("/users/leaver").status_code == 204
    assert (b"leaver" in written(), b"other/4" in written()) == (False, True)
    with closing(open_store(f"sqlite:///{tmp_path}/served.db")) as store:
        assert list(store.keys("u:")) == ["u:other"]
