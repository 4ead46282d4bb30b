import pytest

from edformer.client.http import Client
from edformer.errors import EdFormerError, Forbidden
from edformer.service.settings import Settings

OPEN = {"GET /healthz", "GET /readyz", "GET /metrics", "GET /model"}
WRITING = {
    "POST /predict",
    "POST /feedback",
    "POST /events",
    "POST /questions",
    "POST /tokens",
    "PUT /questions/{content_id}",
    "PATCH /questions/{content_id}",
    "PUT /skills/{id}",
    "PUT /classes/{class_id}",
    "DELETE /classes/{class_id}",
    "DELETE /users/{user_id}",
    "DELETE /users/{user_id}/events/{row_id}",
}
ROW = {"user_id": "example", "row_id": 1, "content_id": 41}


def operations(http):
    paths = http.get("/openapi.json").json()["paths"]
    return {f"{method.upper()} {path}": one for path in paths for method, one in paths[path].items()}


def statuses(http, authorization, headers=None):
    """Of each route's own example."""
    found, headers = {}, {"authorization": authorization.encode(), **(headers or {})}
    for name, operation in operations(http).items():
        method, path = name.format(
            user_id="example", row_id=1, content_id=41, class_id="example", id=3
        ).split()
        body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("example")
        found[name] = http.request(method, path, json=body, headers=headers).status_code
    return found


@pytest.mark.parametrize("keys", [["api_key"], ["read_key"], ["api_key", "read_key"]])
def test_either_key_guards_every_route_that_touches_data(serve, keys):
    http = serve(**{name: f"{name} voilà" for name in keys})
    for sent in "", "Bearer", "Bearer wrong", f"Basic {keys[0]} voilà":
        assert {name for name, status in statuses(http, sent).items() if status != 401} == OPEN
    assert statuses(http, f"Bearer {keys[0]} voilà")["GET /users"] == 200


def test_the_read_key_opens_just_the_routes_that_change_nothing(serve):
    http = serve(api_key="writes", read_key="reads")
    with Client(str(http.base_url), "writes") as writer, Client(str(http.base_url), "reads") as reader:
        writer.predict([ROW])
        writer.put_class("example", [])
        before, described = writer.history("example"), operations(http)
        assert statuses(http, "Bearer reads") == {name: 403 if name in WRITING else 200 for name in described}
        trial = {"events": [{**ROW, "answered_correctly": 1}], "trial": True}
        assert http.post("/events", json=trial, headers={"authorization": "Bearer reads"}).status_code == 403
        with pytest.raises(Forbidden, match="only reads: send the API key"):
            reader.delete_user("example")
        assert reader.history("example") == before
    assert {name for name, one in described.items() if "security" not in one} == OPEN


def test_with_a_read_key_alone_nobody_writes(serve):
    http = serve(read_key="reads")
    with Client(str(http.base_url), "reads") as reader, pytest.raises(Forbidden, match="no key that writes"):
        reader.predict([ROW])


def test_equal_keys_are_refused_and_neither_is_shown():
    with pytest.raises(EdFormerError, match="--read-key must differ from --api-key"):
        Settings(api_key="same", read_key="same")
    assert "sesame" not in repr(Settings(api_key="sesame 1", read_key="sesame 2"))
