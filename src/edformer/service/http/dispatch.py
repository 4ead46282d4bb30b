"""What all data routes share: the gate, reading a body, and the queues on which their work runs."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from edformer.model.ids import Id
from edformer.service.engine.batcher import BATCH_ROWS, Batcher
from edformer.service.engine.live import Live
from edformer.service.engine.metrics import Metrics
from edformer.service.engine.slices import Done, Sliced, SliceQueue, advance
from edformer.service.http.auth import Gate
from edformer.service.http.errors import unless_abandoned
from edformer.service.http.openapi import data_route
from edformer.service.http.parsing import read_body, receive_body
from edformer.service.operations.learners import ChangeReply, ChangeRequest
from edformer.service.operations.routes import Routes
from edformer.service.schemas.requests import B, Body
from edformer.service.schemas.spelling import check_query
from edformer.service.settings import Settings
from edformer.state.classes import read_classes


class Dispatcher:
    """Outlasts swaps of the model. Work that has begun finishes on the model that it began on."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.settings, self.metrics = settings, metrics
        self.gate = Gate(settings, lambda ids: self.call(read_classes, self.routes.engine.store, ids))
        self.changes = Batcher[ChangeRequest, ChangeReply](
            lambda requests, early: self.routes.learners.change(requests, early), settings.max_queue, metrics
        )
        self.queries = Batcher[Callable[[], Any], Any](
            lambda calls, _: [calls[0]()], settings.max_queue, metrics
        )
        self.large = SliceQueue(settings.max_queue)
        self.ready, self.not_ready = False, "the model is still loading"

    def use(self, live: Live) -> Self:
        """Serves this model from now on."""
        self._live, self._routes, self.ready = live, Routes(live), True
        return self

    @property
    def routes(self) -> Routes:
        if (routes := self._routes).engine is not self._live.engine:
            routes = self._routes = Routes(self._live)
        return routes

    async def body(self, request: Request, kind: type[B], batcher: Batcher[Any, Any] | None = None) -> B:
        """The only way to a request's body, so that none escapes the gate."""
        if "access" not in request.scope:  # a `BodyRoute` runs no dependencies
            await self.gate(request)
        (batcher or self.queries).check_room()  # before the work of parsing
        if request.scope["query_string"]:
            check_query(request.query_params, kind.model_fields, "the body")
        self.gate.check_body(request, sent := await read_body(request, kind, self.settings))
        return sent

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
