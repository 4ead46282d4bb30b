"""What all data routes share: the key, reading a body, and the queues on which their work runs."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from edformer.errors import EdFormerError
from edformer.model.ids import Id, as_id
from edformer.service.engine.batcher import BATCH_ROWS, Batcher
from edformer.service.engine.engine import Engine
from edformer.service.engine.metrics import Metrics
from edformer.service.engine.slices import Done, Sliced, SliceQueue, advance
from edformer.service.http.auth import Keys
from edformer.service.http.errors import unless_abandoned
from edformer.service.http.openapi import data_route
from edformer.service.http.parsing import read_body, receive_body
from edformer.service.operations.learners import ChangeReply, ChangeRequest, Operations
from edformer.service.operations.lists import Lists
from edformer.service.operations.tutoring import Tutoring
from edformer.service.schemas.requests import B, Body
from edformer.service.schemas.spelling import check_query
from edformer.service.settings import Settings


class Dispatcher:
    """Outlasts swaps of the model. Work that has begun finishes on the model that it began on."""

    operations: Operations
    tutoring: Tutoring
    lists: Lists

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.settings, self.metrics, self.keys = settings, metrics, Keys(settings)
        self.changes = Batcher[ChangeRequest, ChangeReply](
            lambda requests, early: self.operations.change(requests, early), settings.max_queue, metrics
        )
        self.queries = Batcher[Callable[[], Any], Any](
            lambda calls, _: [calls[0]()], settings.max_queue, metrics
        )
        self.large = SliceQueue(settings.max_queue)
        self.ready, self.not_ready = False, "the model is still loading"

    def use(self, engine: Engine) -> Self:
        """Serves this engine's model from now on."""
        self.operations, self.tutoring, self.lists = Operations(engine), Tutoring(engine), Lists(engine)
        self.ready = True
        return self

    async def body(self, request: Request, kind: type[B], batcher: Batcher[Any, Any]) -> B:
        await self.keys(request)  # a `BodyRoute` runs no dependencies
        batcher.check_room()  # before the work of parsing
        if request.scope["query_string"]:
            check_query(request.query_params, kind.model_fields, "the body")
        return await read_body(request, kind, self.settings)

    async def remove(self, request: Request, removal: Callable[..., None], *ids: Id) -> Response:
        # The whole body is read first, so that a request that breaks off changes nothing.
        await receive_body(request, self.settings.max_body_bytes)
        await self.call(removal, *ids)
        return Response(status_code=204)

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Runs a query in a thread. It counts as a whole batch, so nothing is batched with it."""
        return await self.queries.submit(partial(function, *arguments), BATCH_ROWS)

    async def answer(self, request: Request, query: Callable[..., Any], *arguments: Any) -> Response:
        return await unless_abandoned(request, self.call(query, *arguments))

    async def answer_in_slices(self, request: Request, query: Sliced[Any]) -> Response:
        async def run() -> Any:
            state = await self.call(advance, query)
            return state.result if isinstance(state, Done) else await self.large.run(query, state)

        return await unless_abandoned(request, run())

    def running_for(self) -> float:
        """Seconds since the oldest work began that a thread is still doing."""
        return max(queue.running_for() for queue in (self.changes, self.queries, self.large))

    def close(self) -> None:
        self.changes.close()
        self.queries.close()
        self.large.close()


def post(router: APIRouter, path: str, reply: Any, body: type[Body]) -> Callable[[Callable[..., Any]], None]:
    return partial(
        router.add_api_route,
        path,
        methods=["POST"],
        route_class_override=BodyRoute,
        **data_route(reply, body),
    )


class BodyRoute(APIRoute):
    """A route whose endpoint takes only the request.

    It skips FastAPI's solving of dependencies, which would cost as much as scoring a row.
    """

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await super().handle(scope, receive, send)
        reply = await self.endpoint(Request(scope, receive))
        return await reply(scope, receive, send)  # type: ignore[no-any-return]


def path_id(segment: str, name: str) -> Id:
    try:
        return as_id(unquote_to_bytes(segment.encode("latin-1")).decode())
    except UnicodeError:
        raise EdFormerError("is not percent-encoded UTF-8", name) from None
