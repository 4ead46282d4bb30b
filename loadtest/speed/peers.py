"""The full window without EdFormer's service: a back end, bare or behind mosec or LitServe.

Its tokens are ready-made, and there is no store, so these peers do less work than the service does.
"""

import os
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from edformer.model.backends.backend import Step
from edformer.model.backends.cache import SPARE
from edformer.model.backends.options import BackendName, BackendOptions
from edformer.service.engine.model import Model
from loadtest.speed.clients import GROUP
from loadtest.speed.rounds import Contender
from loadtest.speed.stage import TOOLS, histories, staggered
from tests.harness.redis import HOST, free_port, wait_until

PEERS = {"mosec": "mosec==0.9.8", "LitServe": "litserve==0.2.19"}
_BATCHING = {"groups": 4, "ms": 1}


class FullWindow:
    """Scores groups. It does only what their predictions need: a window begins at its anchor, and only its
    last token is wanted. The SavedModel has no way to skip the others' last layer."""

    def __init__(self, model: Path, backend: BackendName = "native") -> None:
        loaded = Model(model, BackendOptions("cpu", backend))
        rule, self._backend = loaded.folder.spec.window, loaded.backend
        tokens = loaded.featuriser.history_tokens(histories([2 * rule.length]).events)
        self._steps = [Step(tokens[rule.anchor(at) : at + 1], SPARE, 0, 1) for at in staggered(GROUP)]
        self.group()

    def group(self) -> list[float]:
        return [float(scores[0, 0]) for scores in self._backend.steps(self._steps)]

    def rate(self, seconds: float) -> float:
        """Predictions a second."""
        began, done = time.perf_counter(), 0
        while not done or time.perf_counter() - began < seconds:
            done += len(self.group())
        return done / (time.perf_counter() - began)


@contextmanager
def peer(name: str, model: Path, clients: Callable[[str], Contender]) -> Iterator[Contender]:
    """Outside its rounds a peer is paused, since it may poll when idle."""
    port = free_port()
    settings = {"PEER": name, "PEER_MODEL": str(model), "PEER_PORT": str(port)}
    process = subprocess.Popen(
        [_peers_python(), "-m", __name__],
        env=os.environ | settings,
        cwd=TOOLS.parent,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    url = f"http://{HOST}:{port}"

    def answers() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{name} ended")
        with suppress(httpx.TransportError):
            return httpx.post(f"{url}/predict", json={"rows": []}, timeout=60).is_success
        return False

    def contender(seconds: float) -> float:
        os.killpg(process.pid, signal.SIGCONT)
        rate = clients(url)(seconds)
        os.killpg(process.pid, signal.SIGSTOP)
        return rate

    try:
        wait_until(answers, name, 300)
        os.killpg(process.pid, signal.SIGSTOP)
        yield contender
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _peers_python() -> Path:
    """Peers get an environment of their own, which also sees the project's."""
    home, uv = TOOLS / "peers", Path(sys.executable).with_name("uv")
    python = home / "bin" / "python"
    if not home.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, home], check=True)
        install: list[str | Path] = [
            uv,
            "pip",
            "install",
            "--quiet",
            "--system-certs",
            "--python",
            python,
            *PEERS.values(),
        ]
        subprocess.run([*install, "--constraint", TOOLS.parent / "requirements.lock"], check=True)
        link = next(home.glob("lib/*/site-packages")) / "project.pth"
        link.write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    return python


def _load() -> FullWindow:
    return FullWindow(Path(os.environ["PEER_MODEL"]))


# Both servers start workers that import this module anew, and look their class up in it.
if os.environ.get("PEER") == "mosec":
    import mosec

    class Worker(mosec.Worker):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.window = _load()

        def forward(self, data: list[Any]) -> list[Any]:
            return [self.window.group() for _ in data]

    if __name__ == "__main__":
        sys.argv[1:] = ["--address", HOST, "--port", os.environ["PEER_PORT"], "--timeout", "60000"]
        server = mosec.Server()
        server.append_worker(Worker, 1, _BATCHING["groups"], _BATCHING["ms"], route="/predict")
        server.run()

elif os.environ.get("PEER") == "LitServe":
    import litserve

    class Api(litserve.LitAPI):  # type: ignore[misc]
        def setup(self, device: str) -> None:
            self.window = _load()

        def predict(self, x: list[Any]) -> list[Any]:
            return [self.window.group() for _ in x]

    if __name__ == "__main__":
        api = Api(max_batch_size=_BATCHING["groups"], batch_timeout=_BATCHING["ms"] / 1e3)
        litserve.LitServer(api, accelerator="cpu", timeout=60).run(
            HOST, os.environ["PEER_PORT"], log_level="error", generate_client_file=False
        )
