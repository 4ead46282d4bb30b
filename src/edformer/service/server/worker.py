"""One serving process. A thread loads its first model, and each later one while the last goes on serving."""

import asyncio
import ctypes
import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
from multiprocessing.connection import Connection
from pathlib import Path

from edformer.errors import EdFormerError
from edformer.model.backends.native.blas import ONE_THREAD
from edformer.service.engine.engine import Engine
from edformer.service.engine.live import Live, following
from edformer.service.engine.metrics import Metrics
from edformer.service.engine.model import Model
from edformer.service.engine.observed import Observed
from edformer.service.http.app import create_app
from edformer.service.http.dispatch import Dispatcher
from edformer.service.server.listener import LimitedServer
from edformer.service.server.model_files import ModelFiles
from edformer.service.server.process import ServiceState
from edformer.service.settings import Settings
from edformer.state.stores.store import Store
from edformer.state.stores.urls import open_store

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.05


class Worker(LimitedServer):
    def __init__(self, settings: Settings, state: ServiceState, supervisor: Connection) -> None:
        self._settings, self._state, self._supervisor = settings, state, supervisor
        Path(os.environ["PROMETHEUS_MULTIPROC_DIR"]).mkdir(0o700, exist_ok=True)  # in case it was cleaned
        self._dispatcher = Dispatcher(settings, Metrics(all_workers=True))
        super().__init__(create_app(self._dispatcher), settings)
        self._store: Store | None = None
        self._observed, self._last_tick = Observed(), time.monotonic()

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn drains on SIGTERM, and then raises it again for the handler that it found.
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "should_exit", True))
        gc.set_threshold(20_000)
        sys.setswitchinterval(0.001)
        threading.Thread(target=self._load_models, daemon=True).start()
        with ONE_THREAD:  # or each batch would turn BLAS's threads off and on
            super().run(sockets)
        if self._store:
            self._store.close()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """A replacement worker takes no connection until it is warm, if others can answer meanwhile."""
        while self._state.started and self._state.warm_workers and not self._dispatcher.ready:
            if await self.on_tick(1):
                break
            await asyncio.sleep(POLL_SECONDS)
        await super().startup(sockets)

    async def on_tick(self, counter: int) -> bool:
        if self._dispatcher.running_for() <= self._settings.longest_work:
            self._last_tick = time.monotonic()
        return await super().on_tick(counter)

    def is_stuck(self) -> bool:
        """Whether the event loop has stopped turning, or some work has gone on for too long."""
        return time.monotonic() - self._last_tick > 0.5

    def _load_models(self) -> None:
        while True:
            try:
                live = self._load(self._supervisor.recv())
            except Exception as error:  # whatever is wrong with a new model, it must not stop the old one
                failure = (
                    str(error)
                    if isinstance(error, EdFormerError)
                    else f"{type(error).__name__}: {error}"[:500]
                )
                self._dispatcher.not_ready = f"a worker could not start: {failure}"
                self._supervisor.send(failure)
            else:
                self._supervisor.send("")
                self._use(live)

    def _load(self, files: ModelFiles) -> Live:
        settings = self._settings
        # The supervisor made the store. If it has gone since, an empty one must not take its place.
        self._store = self._store or open_store(settings.store, settings.store_timeout, create=False)
        with files.on_disk() as path:
            model = Model(path, settings.backend_options)
        model.warm()
        return following(Engine(model, self._store, settings, self._dispatcher.metrics, self._observed))

    def _use(self, live: Live) -> None:
        while not self._state.started:
            time.sleep(POLL_SECONDS)
        self._dispatcher.use(live)
        logger.info(
            "worker serving", extra={"worker": os.getpid(), "model_version": live.engine.model.folder.version}
        )
        gc.unfreeze()
        gc.collect()
        gc.freeze()  # the libraries' objects would otherwise be walked by every full collection
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)  # glibc would keep what the old model has freed
