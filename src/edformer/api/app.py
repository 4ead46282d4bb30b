"""The routes."""

import asyncio
import hmac
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

from fastapi import FastAPI, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from edformer.api import replies
from edformer.api.middleware import RequestMiddleware, error_reply, json_reply
from edformer.api.openapi import add_components, data_route
from edformer.api.page import add_page
from edformer.api.schemas import B, FeedbackRequest, Page, PredictRequest, RankRequest, check_size, parse
from edformer.engine.batcher import BATCH_ROWS, Batcher
from edformer.engine.engine import ChangeReply, ChangeRequest, Engine
from edformer.errors import EdFormerError, Unauthorized, Unavailable
from edformer.ids import Id, as_id

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 20
UserId = Annotated[str, Path(examples=["example"], description="Percent-encoded.")]
RowId = Annotated[str, Path(examples=["1"], description="Percent-encoded.")]


def create_app(engine: Engine) -> RequestMiddleware:
    settings, metrics = engine.settings, engine.metrics
    changes = Batcher[ChangeRequest, ChangeReply](engine.change, settings.max_queue, metrics)
    queries = Batcher[Callable[[], Any], Any](lambda calls: [calls[0]()], settings.max_queue, metrics)
    key = settings.api_key.encode()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sweeping = asyncio.create_task(_keep_sweeping(engine))
        yield
        sweeping.cancel()
        changes.close()
        queries.close()

    app = FastAPI(
        title="EdFormer",
        version=version("edformer"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
    )
    for kind in EdFormerError, HTTPException, RequestValidationError, Exception:
        app.add_exception_handler(kind, _refuse)

    def authorise(request: Request) -> None:
        if key:
            scheme, _, sent = request.headers.get("authorization", "").partition(" ")
            if not hmac.compare_digest(sent.strip().encode("latin-1"), key) or scheme.lower() != "bearer":
                raise Unauthorized("send the API key as 'Bearer <key>'", "Authorization")

    async def body(request: Request, kind: type[B], batcher: Batcher[Any, Any]) -> B:
        authorise(request)
        batcher.check_room()  # before the work of parsing
        return parse(kind, await _read(request, settings.max_body_bytes))

    async def query(request: Request, call: Callable[..., Any], *arguments: Any) -> Any:
        authorise(request)
        return await queries.submit(partial(call, *arguments), BATCH_ROWS)  # a whole batch: each runs alone

    @app.post("/predict", **data_route(replies.PredictReply, PredictRequest))
    async def predict(request: Request) -> Response:
        """Record rows in their learners' histories, and score the questions among them."""
        sent = await body(request, PredictRequest, changes)
        return json_reply(
            await changes.submit(sent, max(1, len(sent.rows)), {str(row.user_id) for row in sent.rows})
        )

    @app.post("/feedback", **data_route(replies.FeedbackReply, FeedbackRequest))
    async def feedback(request: Request) -> Response:
        """Give outcomes, by event or by position in a group."""
        sent = await body(request, FeedbackRequest, changes)
        size = max(1, len(sent.answers or sent.answers_correct or ()))
        return json_reply(
            await changes.submit(sent, size, {str(answer.user_id) for answer in sent.answers or ()})
        )

    @app.post("/rank", **data_route(replies.RankReply, RankRequest))
    async def rank(request: Request) -> Response:
        """Score candidates as if each came next. Nothing is recorded."""
        return json_reply(await query(request, engine.rank, await body(request, RankRequest, queries)))

    @app.get("/users/{user_id}", **data_route(replies.UserReply))
    async def user(request: Request, user_id: UserId) -> Response:
        """A learner's counts, and their mastery of each part and tag."""
        return json_reply(await query(request, engine.tutor.user, _id(user_id, "user_id")))

    @app.get("/users/{user_id}/events", **data_route(replies.HistoryReply))
    async def history(
        request: Request,
        user_id: UserId,
        page: Annotated[Page, Query()],
    ) -> Response:
        """A page of a learner's history, oldest first."""
        return json_reply(
            await query(request, engine.tutor.history, _id(user_id, "user_id"), page.offset, page.limit)
        )

    @app.delete("/users/{user_id}/events/{row_id}", **data_route())
    async def delete_event(request: Request, user_id: UserId, row_id: RowId) -> Response:
        """Remove one event that was recorded by mistake."""
        await query(request, engine.remove_event, _id(user_id, "user_id"), _id(row_id, "row_id"))
        return Response(status_code=204)

    @app.delete("/users/{user_id}", **data_route())
    async def delete_user(request: Request, user_id: UserId) -> Response:
        """Erase a learner."""
        await query(request, engine.erase, _id(user_id, "user_id"))
        return Response(status_code=204)

    @app.get("/healthz", response_model=replies.Status)
    async def healthz() -> Response:
        """The process lives."""
        return json_reply(replies.Status(status="ok"))

    @app.get("/readyz", response_model=replies.Status, responses={503: {"model": replies.ErrorReply}})
    def readyz() -> Response:
        """The model is warm and the store answers."""
        engine.store.ping()
        return json_reply(replies.Status(status="ready"))

    @app.get("/model", response_model=replies.ModelReply)
    def model() -> Response:
        """The model's version, preset and validation scores, and its scores on live feedback."""
        return json_reply(engine.describe())

    @app.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Metrics of all workers, in Prometheus's text format."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    add_page(app)
    add_components(app)
    return RequestMiddleware(
        _with_shortcuts(app, "/predict", "/feedback"), metrics, not settings.no_access_log
    )


def _with_shortcuts(app: FastAPI, *paths: str) -> ASGIApp:
    """Calls these POST routes directly. They use none of FastAPI's layers, which cost as much as a row."""
    routes = {
        route.path: route for route in app.routes if isinstance(route, APIRoute) and route.path in paths
    }

    async def shortcut(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"] not in routes:
            return await app(scope, receive, send)
        route = scope["route"] = routes[scope["path"]]
        request = Request(scope, receive)
        try:
            reply = await route.endpoint(request)
        except Exception as error:
            reply = await _refuse(request, error)
        return await reply(scope, receive, send)  # type: ignore[no-any-return]

    return shortcut


async def _refuse(request: Request, error: Exception) -> Response:
    """The one place where errors become replies."""
    if isinstance(error, HTTPException):
        return json_reply(
            replies.ErrorReply(error=error.detail, field=None), error.status_code, error.headers
        )
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = EdFormerError(first["msg"], str(first["loc"][-1]))
    if not isinstance(error, EdFormerError):
        logger.error("a request failed", exc_info=error, extra={"request_id": request.scope["request_id"]})
        error = Unavailable("the service failed: its log has the cause under this request's id")
    elif error.status == 503:
        logger.warning(str(error), extra={"request_id": request.scope["request_id"]})
    return error_reply(error)


async def _read(request: Request, limit: int) -> bytearray:
    check_size(int(request.headers.get("content-length", 0)), limit)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            check_size(len(body), limit)
    except ClientDisconnect:
        raise EdFormerError("ended early", "body") from None
    return body


def _id(segment: str, name: str) -> Id:
    try:
        return as_id(unquote_to_bytes(segment.encode("latin-1")).decode())
    except UnicodeError:
        raise EdFormerError("is not percent-encoded UTF-8", name) from None


async def _keep_sweeping(engine: Engine) -> None:
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        with suppress(Unavailable):
            await asyncio.to_thread(engine.sweep)
