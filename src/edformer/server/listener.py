"""The service's port, which outlives the processes that answer on it, and so do its connections.

Closing an idle connection fails the request that is just then on its way. So a server that leaves passes
its idle connections, still open, to those that stay.
"""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from edformer.errors import EdFormerError

KEEP_ALIVE_SECONDS = 75  # longer than proxies and clients keep idle connections, so that they close first
LAST_CALL_SECONDS = 0.2  # at a stop, for requests that were sent just before it


class Listener(NamedTuple):
    accepting: socket.socket
    outbox: socket.socket  # a connection sent here reaches one of the servers that read `inbox`
    inbox: socket.socket

    @classmethod
    def open(cls, host: str, number: int) -> Self:
        try:
            family, *_, address = socket.getaddrinfo(host, number, type=socket.SOCK_STREAM)[0]
            accepting = socket.create_server(address, family=family, backlog=2048)
        except (OSError, UnicodeError) as error:
            raise EdFormerError(f"cannot listen on {host} port {number}: {error}") from None
        pair = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        for end in pair:
            end.setblocking(False)
        return cls(accepting, *pair)

    @property
    def url(self) -> str:
        host, number = self.accepting.getsockname()[:2]
        return f"http://[{host}]:{number}" if ":" in host else f"http://{host}:{number}"

    def close(self) -> None:
        for end in self:
            end.close()


class _Connection(HttpToolsProtocol):
    _receiving = False

    def on_message_begin(self) -> None:
        self._receiving = True
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._receiving = False
        super().on_message_complete()

    @property
    def idle(self) -> bool:
        """If so, this process holds no part of a request or a reply."""
        answered = self.cycle is None or self.cycle.response_complete
        busy = self._receiving or self.transport.is_closing() or self.transport.get_write_buffer_size()
        return answered and not busy


class ListenerServer(uvicorn.Server):
    """Setting `should_exit` drains it. With `replaced` set too, idle connections are passed on."""

    def __init__(
        self,
        app: ASGIApp,
        listener: Listener,
        drain_seconds: float,
        on_drain: Callable[[], None] = lambda: None,
    ) -> None:
        config = uvicorn.Config(
            app,
            http=_Connection,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)
        self.replaced = False
        self._listener, self._drain_seconds, self._on_drain = listener, drain_seconds, on_drain
        self._adopting: set[asyncio.Task[object]] = set()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        asyncio.get_running_loop().add_reader(self._listener.inbox, self._adopt)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().remove_reader(self._listener.inbox)
        for server in self.servers:
            server.close()
        self._on_drain()
        deadline = time.monotonic() + self._drain_seconds
        await asyncio.sleep(0.02 if self.replaced else LAST_CALL_SECONDS)
        while (self.server_state.connections or self._adopting) and time.monotonic() < deadline:
            for connection in list(self.server_state.connections):
                if isinstance(connection, _Connection) and connection.idle:
                    self._release(connection.transport)
            await asyncio.sleep(0.02)
        await super().shutdown(sockets)

    def _release(self, transport: asyncio.Transport) -> None:
        with suppress(OSError):  # the outbox is full until the others have read some of it
            if self.replaced:
                socket.send_fds(self._listener.outbox, [b"."], [transport.get_extra_info("socket").fileno()])
            transport.close()

    def _adopt(self) -> None:
        def connection() -> _Connection:
            return _Connection(self.config, self.server_state, self.lifespan.state)

        with suppress(BlockingIOError):  # another server was quicker
            for descriptor in socket.recv_fds(self._listener.inbox, 1, 1)[1]:
                loop = asyncio.get_running_loop()
                task = loop.create_task(
                    loop.connect_accepted_socket(connection, socket.socket(fileno=descriptor))
                )
                self._adopting.add(task)
                task.add_done_callback(self._adopting.discard)
