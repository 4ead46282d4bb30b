import pytest

from edformer import Client, Predictor
from edformer.errors import NotFound


@pytest.fixture(params=["client", "predictor"])
def service(request, serve, store_url, model_path):
    with (
        Client(str(serve(store_url).base_url))
        if request.param == "client"
        else Predictor(model_path, store_url) as opened
    ):
        yield opened


def test_a_class_is_kept_listed_asked_about_and_removed(service):
    service.events([{"user_id": 7, "content_id": 1, "score": 1}])
    made = service.put_class("year/10", [" 7.0", "later", 7], "Ten")
    assert (
        made
        == service.get_class("year/10")
        == {"class_id": "year/10", "name": "Ten", "user_ids": [7, "later"]}
    )
    service.put_class("year/9", [])
    assert [tuple(one.values()) for one in service.classes()["classes"]] == [
        ("year/9", None, 0),
        ("year/10", "Ten", 2),
    ]
    assert service.class_skills("year/10") == service.skills([7, "later"])
    assert service.class_forecast("year/10", questions=[1, 2]) == service.forecast([7, "later"], [1, 2])
    service.delete_class("year/10")
    for call in service.get_class, service.delete_class, service.class_skills:
        with pytest.raises(NotFound, match="class_id"):
            call("year/10")
    assert (len(service.classes()["classes"]), service.user(7)["events"]) == (1, 1)


def test_erasing_a_learner_leaves_them_in_no_class_and_in_no_file(service, tmp_path):
    for number in range(70):
        service.put_class(number, ["leaver", number])
    service.delete_user("leaver")
    assert [service.get_class(number)["user_ids"] for number in range(70)] == [
        [number] for number in range(70)
    ]
    assert {one["size"] for one in service.classes()["classes"]} == {1}
    assert not any(b"leaver" in path.read_bytes() for path in tmp_path.glob("store.db*"))
