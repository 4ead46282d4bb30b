"""Every route of the OpenAPI document, against every scope."""

import base64
import json
import time
from contextlib import closing

import jwt
import pytest

from edformer import Client, EdFormerError
from edformer.errors import Conflict, Forbidden, Unauthorized
from edformer.service.operations.tokens import secret_of
from tests.service.http.test_auth import OPEN, operations

KEY = "the key"
SCOPES = {"learner": {"user_id": "n-ann"}, "teacher": {"class_ids": ["n-7b"]}, "school": {"prefix": "n-"}}
ONLY_KEYS = {
    *("POST /tokens", "POST /questions", "PUT /skills/{id}"),
    *("PUT /questions/{content_id}", "PATCH /questions/{content_id}"),
}
NAME_NOBODY = {"GET /users", "GET /classes", "GET /skills", "GET /questions", "GET /questions/{content_id}"}
READING = {"POST /rank", "POST /next", "POST /skills", "POST /forecast"}


def fill(client):
    client.events(
        {"user_id": one, "row_id": 1, "content_id": 41, "score": 1} for one in ("n-ann", "n-bo", "s-cy")
    )
    for class_id, members in ("n-7b", ["n-ann"]), ("n-7c", ["n-bo", "s-cy"]), ("s-7b", ["s-cy"]):
        client.put_class(class_id, members)


@pytest.fixture
def http(serve, tmp_path):
    return serve(f"sqlite:///{tmp_path}/db?durable=false", api_key=KEY)


@pytest.fixture
def owner(http):
    with Client(str(http.base_url), KEY) as client:
        fill(client)
        yield client


def holder(http, owner, **scope):
    return closing(Client(str(http.base_url), owner.token(**scope)["token"]))


def send(http, name, operation, token, user_id, class_id):
    """The route's own example, about this learner and class."""
    method, path = name.format(user_id=user_id, class_id=class_id, row_id=1, content_id=41, id=3).split()
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("example")
    content = body and json.dumps(body).replace('"example"', json.dumps(user_id))
    return http.request(method, path, content=content, headers={"authorization": f"Bearer {token}"})


@pytest.mark.parametrize("write", [False, True])
@pytest.mark.parametrize("kind", SCOPES)
def test_each_route_is_open_within_the_scope_and_closed_outside_it(http, owner, kind, write):
    token = owner.token(**SCOPES[kind], write=write)["token"]
    for name, operation in operations(http).items():
        if name in OPEN:
            continue
        may = name not in ONLY_KEYS and (write or name.startswith("GET") or name in READING)
        may &= kind != "learner" or "class_id" not in name
        assert send(http, name, operation, token, "n-ann", "n-7b").status_code in (
            (200, 204) if may else (403,)
        ), name
        fill(owner)
        there, absent = (
            send(http, name, operation, token, *ids) for ids in (("s-cy", "s-7b"), ("s-no", "s-no"))
        )
        assert there.status_code == (200 if name in NAME_NOBODY else 403), name
        assert there.text == absent.text
        assert "s-" not in there.text.replace("s-1", ""), name


def test_lists_show_only_the_scope_and_a_learner_is_not_shown_the_key(http, owner):
    shown = {
        "learner": (["n-ann"], []),
        "teacher": (["n-ann"], ["n-7b"]),
        "school": (["n-ann", "n-bo"], ["n-7b", "n-7c"]),
    }
    for kind, (users, classes) in shown.items():
        with holder(http, owner, **SCOPES[kind]) as client:
            for query in {}, {"search": ""}, {"prefix": "n"}:
                assert [one["user_id"] for one in client.users(**query)["users"]] == users
            assert client.users("s-")["users"] == client.users(search="cy")["users"] == []
            assert [one["class_id"] for one in client.classes()["classes"]] == classes
            assert (client.question(41)["correct_answer"] is None) == (kind == "learner")
    with holder(http, owner, prefix="n-") as school:
        assert school.get_class("n-7c")["user_ids"] == ["n-bo"]
        for reply in school.class_skills("n-7c"), school.class_forecast("n-7c", skills=[3]):
            assert ([one["user_id"] for one in reply["learners"]], reply["unknown"]) == (["n-bo"], [])
        with pytest.raises(Forbidden, match="class_id"):
            school.class_skills("s-7b")


def test_one_row_outside_the_scope_refuses_the_request_however_its_id_is_spelt(http, owner):
    with (
        holder(http, owner, prefix='="', write=True) as odd,
        holder(http, owner, prefix="n-", write=True) as school,
    ):
        with pytest.raises(Forbidden):
            odd.user('="s-cy"')
        with pytest.raises(Forbidden, match=r"events\[1\].user_id"):
            school.events({"user_id": one, "content_id": 1, "score": 1} for one in ("n-ann", "s-cy"))
    assert owner.user("n-ann")["events"] == 1


def test_a_teacher_follows_the_class_and_cannot_widen_it(http, owner):
    with holder(http, owner, class_ids=["n-7b", "s-7b", "later"], write=True) as teacher:
        for class_id, members in (
            ("n-7b", ["n-ann", "n-bo"]),
            ("n-7b", ["s-cy"]),
            ("later", ["n-bo"]),
            ("new", []),
        ):
            with pytest.raises(Forbidden):
                teacher.put_class(class_id, members)
        owner.put_class("n-7b", ["n-bo"])
        assert teacher.user("n-bo")["events"] == 1
        with pytest.raises(Forbidden):
            teacher.user("n-ann")


def test_a_group_is_out_of_every_other_scopes_reach(http, owner):
    owner.predict([{"user_id": "s-cy", "row_id": 2, "content_id": 1}], group_num=0)
    with (
        holder(http, owner, user_id="n-ann", write=True) as ann,
        holder(http, owner, user_id="n-bo", write=True) as bo,
    ):
        ann.predict([{"user_id": "n-ann", "row_id": 2, "content_id": 1}], group_num=0)
        with pytest.raises(Conflict):
            bo.feedback(group_num=0, answers_correct=[0])
        with pytest.raises(Conflict):
            bo.predict([{"user_id": "n-bo", "content_id": 1}], group_num=1, prior_group_answers_correct=[0])
        assert ann.feedback(group_num=0, answers_correct=[1])["applied"] == 1
    assert [owner.user(one)["pending"] for one in ("n-ann", "s-cy")] == [0, 1]


def test_expired_altered_and_unsigned_tokens_open_nothing(http, owner):
    made, claims = (
        owner.token(user_id="n-ann", seconds=60),
        {"prefix": "n-", "write": True, "exp": time.time() + 60},
    )
    head, _, signature = made["token"].split(".")
    assert made["expires"] / 1000 == pytest.approx(time.time() + 60, abs=30)
    altered = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    for token in [
        jwt.encode(claims | {"exp": time.time() - 1}, secret_of(KEY)),
        jwt.encode({"prefix": "n-", "write": True}, secret_of(KEY)),
        jwt.encode(claims, secret_of("another key")),
        jwt.encode(claims, None, "none"),
        f"{head}.{altered}.{signature}",
        f"{head}.{altered}.",
    ]:
        for name, operation in operations(http).items():
            assert (send(http, name, operation, token, "n-ann", "n-7b").status_code == 401) == (
                name not in OPEN
            )


def test_the_key_changes_with_no_downtime_and_its_tokens_end_with_it(serve, owner):
    token = owner.token(user_id="n-ann")["token"]
    during, after = (str(serve(api_key="new", **more).base_url) for more in ({"second_api_key": KEY}, {}))
    for old in KEY, token:
        with Client(during, old) as client, Client(after, old) as late:
            assert client.next("n-ann")["questions"]
            with pytest.raises(Unauthorized):
                late.next("n-ann")
    with Client(during, KEY) as client, Client(after, client.token(user_id="n-ann")["token"]) as renewed:
        assert renewed.next("n-ann")["questions"]


def test_a_token_needs_one_scope_and_a_service_with_a_key(serve, owner):
    for scope in (
        {},
        {"user_id": 7, "prefix": "n-"},
        {"prefix": ""},
        {"class_ids": []},
        {"user_id": 7, "seconds": 0},
    ):
        with pytest.raises(EdFormerError) as refused:
            owner.token(**scope)
        assert refused.value.status == 422
    assert serve().post("/tokens", json={"user_id": 7}).status_code == 403
