"""The routes."""

import asyncio
import hmac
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
from starlette.types import Receive, Scope, Send

from edformer.api import replies
from edformer.api.middleware import RequestMiddleware
from edformer.api.openapi import add_components, data_route
from edformer.api.operations import ChangeReply, ChangeRequest, Operations
from edformer.api.page import add_page
from edformer.api.responses import json_reply, refuse, unless_abandoned
from edformer.api.schemas import (
    B,
    Body,
    FeedbackRequest,
    Page,
    PredictRequest,
    RankRequest,
    check_size,
    parse,
)
from edformer.engine.batcher import BATCH_ROWS, Batcher
from edformer.engine.engine import Engine
from edformer.engine.slices import Done, Sliced, SliceQueue, advance
from edformer.errors import EdFormerError, Unauthorized, Unavailable
from edformer.ids import Id, as_id

SWEEP_SECONDS = 20
UserId = Annotated[str, Path(examples=["example"], description="Percent-encoded.")]
RowId = Annotated[str, Path(examples=["1"], description="Percent-encoded.")]


def create_app(engine: Engine) -> FastAPI:
    settings, metrics, operations = engine.settings, engine.metrics, Operations(engine)
    changes = Batcher[ChangeRequest, ChangeReply](operations.change, settings.max_queue, metrics)
    queries = Batcher[Callable[[], Any], Any](lambda calls, _: [calls[0]()], settings.max_queue, metrics)
    large = SliceQueue(settings.max_queue)
    key = settings.api_key.encode()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sweeping = asyncio.create_task(_keep_sweeping(engine))
        yield
        sweeping.cancel()
        changes.close()
        queries.close()
        large.close()

    app = FastAPI(
        title="EdFormer",
        version=version("edformer"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.closing = False  # see RequestMiddleware
    app.add_middleware(RequestMiddleware, metrics=metrics, access_log=not settings.no_access_log)
    for kind in EdFormerError, HTTPException, RequestValidationError:
        app.add_exception_handler(kind, refuse)

    def post(path: str, reply: type, body: type[Body]) -> Callable[[Callable[..., Any]], None]:
        return partial(
            app.router.add_api_route,
            path,
            methods=["POST"],
            route_class_override=_BodyRoute,
            **data_route(reply, body),
        )

    def authorise(request: Request) -> None:
        if key:
            scheme, _, sent = request.headers.get("authorization", "").partition(" ")
            if not hmac.compare_digest(sent.strip().encode("latin-1"), key) or scheme.lower() != "bearer":
                raise Unauthorized("send the API key as 'Bearer <key>'", "Authorization")

    async def body(request: Request, kind: type[B], batcher: Batcher[Any, Any]) -> B:
        authorise(request)
        batcher.check_room()  # before the work of parsing
        return parse(kind, await _read(request, settings.max_body_bytes))

    async def call(function: Callable[..., Any], *arguments: Any) -> Any:
        return await queries.submit(partial(function, *arguments), BATCH_ROWS)  # a whole batch: it runs alone

    async def in_slices(query: Sliced[Any]) -> Any:
        state = await call(advance, query)
        return state.result if isinstance(state, Done) else await large.run(query, state)

    @post("/predict", replies.PredictReply, PredictRequest)
    async def predict(request: Request) -> Response:
        """Record rows in their learners' histories, and score the questions among them."""
        sent = await body(request, PredictRequest, changes)
        return json_reply(
            await changes.submit(sent, max(1, len(sent.rows)), {str(row.user_id) for row in sent.rows})
        )

    @post("/feedback", replies.FeedbackReply, FeedbackRequest)
    async def feedback(request: Request) -> Response:
        """Give outcomes, by event or by position in a group."""
        sent = await body(request, FeedbackRequest, changes)
        size = max(1, len(sent.answers or sent.answers_correct or ()))
        return json_reply(
            await changes.submit(sent, size, {str(answer.user_id) for answer in sent.answers or ()})
        )

    @post("/rank", replies.RankReply, RankRequest)
    async def rank(request: Request) -> Response:
        """Score candidates as if each came next. Nothing is recorded."""
        sent = await body(request, RankRequest, queries)
        if engine.queries.is_large(count := min(operations.most_candidates(sent), settings.max_candidates)):
            large.check_room(count)  # before the work of reading the learner
        return await unless_abandoned(request, in_slices(operations.sliced_rank(sent)))

    @app.get("/users/{user_id}", **data_route(replies.UserReply))
    async def user(request: Request, user_id: UserId) -> Response:
        """A learner's counts, and their mastery of each part and tag."""
        authorise(request)
        return await unless_abandoned(request, in_slices(operations.sliced_user(_id(user_id, "user_id"))))

    @app.get("/users/{user_id}/events", **data_route(replies.HistoryReply))
    async def history(
        request: Request,
        user_id: UserId,
        page: Annotated[Page, Query()],
    ) -> Response:
        """A page of a learner's history, oldest first."""
        authorise(request)
        learner = _id(user_id, "user_id")
        return await unless_abandoned(request, call(operations.history, learner, page.offset, page.limit))

    @app.delete("/users/{user_id}/events/{row_id}", **data_route())
    async def delete_event(request: Request, user_id: UserId, row_id: RowId) -> Response:
        """Remove one event that was recorded by mistake."""
        authorise(request)
        await call(operations.remove_event, _id(user_id, "user_id"), _id(row_id, "row_id"))
        return Response(status_code=204)

    @app.delete("/users/{user_id}", **data_route())
    async def delete_user(request: Request, user_id: UserId) -> Response:
        """Erase a learner."""
        authorise(request)
        await call(operations.erase, _id(user_id, "user_id"))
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
        return json_reply(operations.describe())

    @app.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Metrics of all workers, in Prometheus's text format."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    add_page(app)
    add_components(app)
    app.router.routes.sort(key=lambda route: not isinstance(route, _BodyRoute))  # the busy ones match first
    return app


class _BodyRoute(APIRoute):
    """For an endpoint that takes only the request. Solving its dependencies would cost as much as a row."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await super().handle(scope, receive, send)
        reply = await self.endpoint(Request(scope, receive))
        return await reply(scope, receive, send)  # type: ignore[no-any-return]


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
