"""The application: its middleware, its routes, and those that tell of the service itself."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.routing import Route

from edformer.errors import EdFormerError, Unavailable
from edformer.service.engine.live import FOLLOW_SECONDS
from edformer.service.http.dispatch import BodyRoute, Dispatcher
from edformer.service.http.errors import json_reply, refuse
from edformer.service.http.middleware import RequestMiddleware
from edformer.service.http.openapi import DESCRIPTION, complete_description
from edformer.service.http.routes import add_data_routes
from edformer.service.operations.health import describe, gauges
from edformer.service.schemas import replies
from edformer.service.web.page import add_page

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 20


def create_app(dispatcher: Dispatcher) -> FastAPI:
    settings = dispatcher.settings

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        chores = {
            FOLLOW_SECONDS: lambda: dispatcher.routes.live.tend(),
            SWEEP_SECONDS: lambda: dispatcher.routes.engine.sweep(),
        }
        tasks = [asyncio.create_task(_repeat(dispatcher, *one)) for one in chores.items()]
        yield
        for task in tasks:
            task.cancel()
        dispatcher.close()
        await _do(dispatcher, lambda: dispatcher.routes.live.save())

    app = FastAPI(
        title="EdFormer",
        version=version("edformer"),
        description=DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.add_middleware(RequestMiddleware, dispatcher=dispatcher)
    if settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"],
            allow_headers=["Authorization", "X-Request-ID"],
            expose_headers=["Retry-After", "X-Request-ID"],
        )
    for kind in EdFormerError, HTTPException, RequestValidationError:
        app.add_exception_handler(kind, refuse)

    data = APIRouter(dependencies=[Security(dispatcher.gate)])
    add_data_routes(data, dispatcher)
    app.router.routes += data.routes

    @app.get("/healthz", response_model=replies.Status)
    async def healthz() -> Response:
        """The process is alive."""
        return json_reply(replies.Status(status="ok"))

    @app.get("/readyz", response_model=replies.Status, responses={503: {"model": replies.ErrorReply}})
    def readyz() -> Response:
        """The model is warm and the store answers."""
        dispatcher.routes.engine.store.ping()
        return json_reply(replies.Status(status="ready"))

    @app.get("/model", response_model=replies.ModelReply)
    def model() -> Response:
        """The model's version, validation and live scores, and a verdict on its health."""
        return json_reply(describe(dispatcher.routes.engine))

    @app.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Metrics of all workers, in Prometheus's text format."""
        return Response(
            dispatcher.metrics.text(gauges(describe(dispatcher.routes.engine))),
            media_type=CONTENT_TYPE_LATEST,
        )

    add_page(app)
    complete_description(app)
    for route in app.routes:  # after the description is made, or it would list each route twice
        if isinstance(route, Route) and route.methods and "GET" in route.methods:
            route.methods.add("HEAD")
    app.router.routes.sort(key=lambda route: not isinstance(route, BodyRoute))  # the busy ones match first
    return app


async def _repeat(dispatcher: Dispatcher, seconds: float, chore: Callable[[], None]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await _do(dispatcher, chore)


async def _do(dispatcher: Dispatcher, chore: Callable[[], None]) -> None:
    """A chore that fails is tried again at its next turn."""
    try:
        if dispatcher.ready:
            await asyncio.to_thread(chore)
    except Exception as error:
        if type(error) is not Unavailable:  # /readyz and the requests say so already
            logger.error("work in the background failed", exc_info=error)
