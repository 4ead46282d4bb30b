import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance


def test_the_example_of_each_route_works(serve):
    http = serve(api_key="key")
    http.headers["authorization"] = "Bearer key"
    http.put("/questions/example", json={})
    tried = 0
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            body = (
                operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("example")
            )
            ids = {
                one["name"]: one["schema"]["examples"][0]
                for one in operation.get("parameters", [])
                if one["in"] == "path"
            }
            http.post("/predict", json={"rows": [{"row_id": 1, "user_id": "example", "content_id": 41}]})
            http.put("/classes/example", json={"user_ids": []})
            assert http.request(method, path.format(**ids), json=body).is_success, path
            tried += 1
    assert tried == 29


def test_schemathesis_finds_no_5xx_and_no_undocumented_reply(serve):
    schema = schemathesis.openapi.from_url(f"{serve().base_url}/openapi.json")
    statuses = set()
    for operation in (result.ok() for result in schema.get_all_operations()):
        for mode in GenerationMode if operation.body or operation.query else [GenerationMode.POSITIVE]:

            @settings(
                max_examples=40,
                derandomize=True,
                deadline=None,
                database=None,
                suppress_health_check=list(HealthCheck),
            )
            @given(operation.as_strategy(generation_mode=mode))
            def check(case):
                checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
                statuses.add(case.call_and_validate(checks=checks).status_code)

            check()
    assert statuses >= {200, 204, 404, 422}
