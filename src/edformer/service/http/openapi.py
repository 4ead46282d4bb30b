"""The routes' OpenAPI description. Routes parse their own bodies, so FastAPI cannot derive it."""

import json
from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from edformer.service.schemas import course
from edformer.service.schemas.descriptions import MEANINGS
from edformer.service.schemas.replies import ErrorReply
from edformer.service.schemas.requests import (
    Body,
    EventsRequest,
    FeedbackRequest,
    ForecastRequest,
    NextRequest,
    PredictRequest,
    RankRequest,
    SkillsRequest,
)

EXAMPLES: dict[type[Body], dict[str, Any]] = {
    PredictRequest: {"rows": [{"row_id": 1, "user_id": "example", "content_id": 41}]},
    FeedbackRequest: {"answers": [{"user_id": "example", "row_id": 1, "answered_correctly": 1}]},
    EventsRequest: {
        "events": [{"user_id": "example", "row_id": 2, "content_id": 42, "answered_correctly": 1}]
    },
    NextRequest: {"user_id": "example", "count": 3},
    SkillsRequest: {"user_ids": ["example"]},
    ForecastRequest: {"user_id": "example", "questions": [41, 42, 57], "pass_mark": 0.6},
    course.QuestionEdit: {"title": "What is 12 / 4?", "tags": [3], "difficulty": "easy"},
    course.QuestionsRequest: {"questions": [{"content_id": "example", "retired": True}]},
    course.SkillEdit: {"name": "Division", "requires": [2]},
    course.ClassEdit: {"name": "7b", "user_ids": ["example"]},
    course.TokenRequest: {"user_id": "example", "write": True},
    RankRequest: {"user_id": "example", "candidates": [41, 42], "target": 0.7},
}
DESCRIPTION = (
    "A tutor's loop is two calls: `POST /next` chooses a question, and `POST /events` records its answer. "
    "Ids are 64-bit integers or text, and times are milliseconds. **Requests sent from here are real.**"
)
_REFERENCE = "#/components/schemas/{model}"
_ERRORS = {
    401: "The key or token is missing, wrong or expired.",
    403: "The request is outside its key's or token's scope or, with no key, comes from another site.",
    404: "No such learner, event, question or class.",
    408: "The request did not arrive whole in time.",
    409: "The request contradicts what is recorded.",
    413: "A limit is exceeded.",
    415: "The body is compressed.",
    422: "A field is wrong.",
    429: "Too many requests are waiting.",
    500: "A stored learner or group is damaged, or the service has a fault. Do not send it again.",
    503: "The store cannot be used now. It is safe to send the request again.",
}


def data_route(reply: Any = None, body: type[Body] | None = None) -> dict[str, Any]:
    """Arguments for the decorator of a route that reads or changes data."""
    extra: dict[str, Any] = {}
    if body:
        schema = {"schema": {"$ref": _REFERENCE.format(model=body.__name__)}, "example": EXAMPLES[body]}
        extra["requestBody"] = {"required": True, "content": {"application/json": schema}}
    return {
        "response_model": reply,
        "status_code": 200 if reply else 204,
        "responses": {
            status: {"model": ErrorReply, "description": text}
            for status, text in _ERRORS.items()
            if body or status not in (408, 415)
        },
        "openapi_extra": extra,
    }


def complete_description(app: FastAPI) -> None:
    """Adds the requests' schemas, and what each field means. Call it after the last route is added."""
    _, bodies = models_json_schema([(body, "validation") for body in EXAMPLES], ref_template=_REFERENCE)
    schemas = app.openapi()["components"]["schemas"]  # FastAPI keeps this dict, and serves it
    schemas |= bodies["$defs"]
    for body, example in EXAMPLES.items():
        schemas[body.__name__]["examples"] = [example]
    for title, schema in schemas.items():
        for name, field in schema["properties"].items():
            field["description"] = MEANINGS.get(f"{title}.{name}") or MEANINGS[name]
            # Generators of clients take a field with a default for one that is always there.
            if (default := field.pop("default", None)) is not None:
                field["description"] += f" The default is `{json.dumps(default)}`."
    for operation in (one for methods in app.openapi()["paths"].values() for one in methods.values()):
        for parameter in operation.get("parameters", ()):
            encoded = " Percent-encode it." if parameter["in"] == "path" else ""
            parameter["description"] = MEANINGS[parameter["name"]] + encoded
