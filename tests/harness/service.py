"""A real `edformer serve` process on a free loopback port."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import httpx
import orjson
import psutil

from tests.harness.redis import HOST, free_port, wait_until

START_SECONDS = 300

_FIXED = {"EDFORMER_REMEASURE_SECONDS": "0"}  # so that predictions stay those of `evaluate`


class Service:
    """As a context manager it waits until the service is ready, and in the end kills it.

    A `wrapper` is a command such as `prlimit`, which turns into the one that follows it.
    """

    def __init__(
        self,
        model: Path,
        store: str,
        *flags: str,
        env: Mapping[str, str] | None = None,
        python: Path | None = None,
        wrapper: Sequence[str] = (),
    ) -> None:
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self._command = [python or sys.executable, "-m", "edformer", "serve", str(model), "--store", store]
        self._command = [*wrapper, *self._command, "--port", str(self.port), *flags]
        self._scratch = tempfile.TemporaryDirectory()  # takes what a killed service leaves behind
        self._env = {**os.environ, "TMPDIR": self._scratch.name, **_FIXED, **(env or {})}
        self._log = Path(self._scratch.name, "stderr")
        self._metrics = set[str]()
        self.start()

    def start(self) -> None:
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stderr=log, env=self._env, start_new_session=True)

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            time.sleep(0.1)
            self._check_alive()
            with suppress(httpx.TransportError):
                return http.get(f"{self.url}/readyz").status_code == 200
            return False

        with httpx.Client() as http:
            wait_until(ready, "the service to be ready", START_SECONDS)

    def stderr(self) -> list[str]:
        """Its whole lines so far."""
        return self._log.read_text().split("\n")[:-1]

    def log(self, message: str = "") -> list[dict[str, Any]]:
        """Its JSON lines so far whose message starts so."""
        lines = (orjson.loads(line) for line in self.stderr() if line.startswith("{") and message in line)
        return [line for line in lines if line["message"].startswith(message)]

    def serving(self) -> list[psutil.Process]:
        """The living workers that serve, oldest first."""
        told = [line["worker"] for line in self.log("worker serving")]
        return sorted((one for one in self.workers() if one.pid in told), key=lambda one: told.index(one.pid))

    def versions(self) -> list[str]:
        """Of the model that each of those workers serves."""
        latest = {line["worker"]: line["model_version"] for line in self.log("worker serving")}
        return [latest[one.pid] for one in self.workers() if one.pid in latest]

    def wait_until_serving(self, version: str, workers: int = 1) -> None:
        def swapped() -> bool:
            time.sleep(0.1)
            self._check_alive()
            return self.versions() == [version] * workers

        wait_until(swapped, f"model {version} to serve", START_SECONDS)

    def wait_until_replaced(self, old: Sequence[psutil.Process], count: int) -> None:
        """Until those workers have ended, and `count` others serve."""

        def replaced() -> bool:
            time.sleep(0.2)  # each look reads the whole log
            self._check_alive()
            return not any(one.is_running() for one in old) and len(self.serving()) == count

        wait_until(replaced, "new workers to serve", START_SECONDS)

    def workers(self) -> list[psutil.Process]:
        """Those that serve, or are still starting."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if "--multiprocessing-fork" in child.cmdline():
                    found.append(child)
        return found

    def memory(self) -> int:
        """Resident bytes of all its processes."""
        total, supervisor = 0, psutil.Process(self.process.pid)
        for process in [supervisor, *supervisor.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total

    def kill(self) -> None:
        """SIGKILL for all its processes."""
        with suppress(psutil.Error, IndexError, KeyError):  # a supervisor that is killed leaves its metrics
            self._metrics.add(self.workers()[0].environ()["PROMETHEUS_MULTIPROC_DIR"])
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self) -> Self:
        try:
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._scratch.cleanup()
        for folder in self._metrics:
            shutil.rmtree(folder, ignore_errors=True)

    def _check_alive(self) -> None:
        if self.process.poll() is not None:
            raise RuntimeError(f"the service ended:\n{self._log.read_text()}")
