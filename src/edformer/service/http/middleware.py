"""What every request passes through: its id, its log line, its metrics, and 503 until a model is loaded."""

import logging
import random
import re
import time
from urllib.parse import quote

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edformer.errors import Unavailable
from edformer.service.http.dispatch import Dispatcher
from edformer.service.http.errors import error_reply, refuse, route_path
from edformer.service.web.loading import loading_page

logger = logging.getLogger(__name__)

_METHODS = "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"
_REQUEST_ID = re.compile(rb"[\w.:=-]{1,128}")


class RequestMiddleware:
    def __init__(self, app: ASGIApp, dispatcher: Dispatcher) -> None:
        self._app, self._dispatcher, self._metrics = app, dispatcher, dispatcher.metrics
        self._access_log, self._root = not dispatcher.settings.no_access_log, quote(dispatcher.settings.root)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.perf_counter(), 0
        sent_id = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
        request_id = sent_id if _REQUEST_ID.fullmatch(sent_id) else b"%016x" % random.getrandbits(64)
        scope["request_id"] = request_id.decode()
        # Route before decoding, so that %2F in an id is not taken for a slash.
        scope["path"], scope["root_path"] = scope["raw_path"].decode("latin-1"), self._root

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        try:
            app = self._app if self._dispatcher.ready else self._while_loading(Request(scope))
            await app(scope, receive, send_with_headers)
        except Exception as error:  # caught here, so the reply has its id and passes outer middleware
            reply = await refuse(Request(scope), error)
            if not status:
                await reply(scope, receive, send_with_headers)

        seconds = time.perf_counter() - began
        # The route's template, never the path: that would put learners' ids in logs and labels.
        route = scope["route"].path if "route" in scope else "other"
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.requests(method, route, status).observe(seconds)
        if self._access_log:
            fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1e3, 2)}
            logger.info("request", extra={"request_id": scope["request_id"], **fields})

    def _while_loading(self, request: Request) -> ASGIApp:
        if (path := route_path(request)) == "/healthz":
            return self._app
        return loading_page(request, path) or error_reply(Unavailable(self._dispatcher.not_ready))
