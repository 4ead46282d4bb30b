"""The form of replies, and the one place where errors become replies."""

import logging
from collections.abc import Mapping
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from edformer.api.replies import ErrorReply
from edformer.errors import EdFormerError, Unavailable

logger = logging.getLogger(__name__)

_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


def json_reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, "application/json")


def error_reply(error: EdFormerError) -> Response:
    body = ErrorReply(error=str(error), field=error.field)
    return json_reply(body, error.status, _ERROR_HEADERS.get(error.status))


async def refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json_reply(ErrorReply(error=error.detail, field=None), error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = EdFormerError(first["msg"], str(first["loc"][-1]))
    extra = {"request_id": request.scope["request_id"]}
    if not isinstance(error, EdFormerError):
        logger.error("a request failed", exc_info=error, extra=extra)
        error = Unavailable("the service failed: its log has the cause under this request's id")
    elif error.status >= 500:
        logger.log(logging.WARNING if error.status == 503 else logging.ERROR, str(error), extra=extra)
    return error_reply(error)
