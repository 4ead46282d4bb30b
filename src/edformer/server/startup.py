"""Answers on the service's port while no worker is warm: alive, but not ready."""

import threading

from starlette.types import Receive, Scope, Send

from edformer.api.replies import Status
from edformer.api.responses import error_reply, json_reply
from edformer.errors import Unavailable
from edformer.server.listener import Listener, ListenerServer


async def _app(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http":
        loading = error_reply(Unavailable("the model is still loading"))
        reply = json_reply(Status(status="ok")) if scope["path"] == "/healthz" else loading
        await reply(scope, receive, send)


class StandIn:
    def __init__(self, listener: Listener) -> None:
        self._server = ListenerServer(_app, listener, drain_seconds=1)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener.accepting.dup()],), daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._server.replaced = self._server.should_exit = True
        self._thread.join()
