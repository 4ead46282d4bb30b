"""A service with no key, and the pages of other sites that a browser on its machine may have open."""

import pytest

from edformer.client.http import Client
from tests.service.http.test_auth import OPEN, ROW, operations, statuses

SCHOOL = "https://school.example"
EVENTS = {"events": [{**ROW, "answered_correctly": 1}]}


def refused(http, headers):
    return {name for name, status in statuses(http, "", headers).items() if status == 403}


@pytest.mark.parametrize("no_auth", [False, True])
def test_a_page_of_another_origin_gets_403_from_every_data_route_and_changes_nothing(serve, no_auth):
    http = serve(no_auth=no_auth, cors_origins="https://listed.example")
    with Client(str(http.base_url)) as client:
        client.predict([ROW])
        before = client.history("example")
        for headers in (
            {"Origin": SCHOOL, "Sec-Fetch-Site": "cross-site"},
            {"Origin": "http://127.0.0.1:3000", "Sec-Fetch-Site": "same-site"},
            {"Origin": "null"},  # a sandboxed frame, or a form that sends no referrer
            {"Origin": "http://127.0.0.1"},
            {"Sec-Fetch-Site": "cross-site"},  # an image or a script, whose status tells who is a learner
        ):
            assert refused(http, headers) == operations(http).keys() - OPEN
        assert client.history("example") == before
    assert {name for name, one in operations(http).items() if "403" not in one["responses"]} == OPEN
    reply = http.post("/events", json=EVENTS, headers={"Origin": SCHOOL}).json()
    assert (reply["field"], "--cors-origins" in reply["error"]) == ("Origin", True)


def test_programs_its_own_page_and_pages_of_listed_origins_may_write(serve):
    http = serve(cors_origins=SCHOOL, root_path="/tutor")
    own = f"http://127.0.0.1:{http.base_url.port}"
    for headers in (
        {"Content-Type": "application/x-www-form-urlencoded"},  # curl -d
        {"Sec-Fetch-Mode": "cors"},  # Node's fetch
        {"Origin": own},
        {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"},  # the proxy rewrites Host
        {"Origin": SCHOOL, "Sec-Fetch-Site": "cross-site"},
    ):
        assert http.post("/tutor/events", json=EVENTS, headers=headers).status_code == 200
    assert http.get("/users", headers={"Sec-Fetch-Site": "none"}).status_code == 200  # the address bar


def test_a_foreign_host_gets_403_from_every_data_route_while_probes_answer(serve):
    http = serve(host="Workstation")
    for host in "school.example", "localhost.school.example:8000", "127.0.0.1.example", "192.0.2.7:8000":
        headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert refused(http, headers) == operations(http).keys() - OPEN
    reply = http.get("/users", headers={"Host": "school.example"}).json()
    assert (reply["field"], "--no-auth" in reply["error"]) == ("Host", True)
    for host in "LocalHost:9000", "localhost.", "app.localhost", "127.0.1.1", "[::1]:80", "workstation:80":
        assert http.get("/users", headers={"Host": host}).status_code == 200


def test_no_auth_takes_any_host_and_a_key_takes_any_host_and_origin(serve):
    named = {"Host": "edformer:8000"}
    assert refused(serve(no_auth=True), named) == {"POST /tokens"}  # which needs a key to sign with
    assert refused(serve(no_auth=True, cors_origins="*"), {**named, "Origin": SCHOOL}) == {"POST /tokens"}
    keyed = serve(api_key="secret", no_auth=True)
    assert keyed.get("/users").status_code == 401
    assert statuses(keyed, "Bearer secret", {**named, "Origin": SCHOOL})["POST /events"] == 200
