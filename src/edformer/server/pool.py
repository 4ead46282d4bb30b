"""The workers that serve one copy of a model folder."""

import logging
import multiprocessing
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from edformer.engine.settings import Settings
from edformer.errors import EdFormerError
from edformer.model.folder import CATALOGUE, CONFIG, CONTEXTS, SAVED_MODEL, VOCABULARY, read_folder
from edformer.server.listener import Listener
from edformer.server.pulse import Pulse
from edformer.server.stray import relay_output
from edformer.server.worker import SERVE, SHOW_STACKS, run_worker

logger = logging.getLogger(__name__)

_PROCESSES = multiprocessing.get_context("spawn")  # TensorFlow does not survive a fork

Fingerprint = tuple[tuple[str, int, int, int], ...]


def _served_files(folder: Path) -> list[Path]:
    """Beside the SavedModel. A folder of an earlier format has no contexts."""
    return [folder / CONFIG, folder / CATALOGUE, folder / VOCABULARY, *folder.glob(CONTEXTS)]


def fingerprint(folder: Path) -> Fingerprint:
    """Changes whenever a file that serving reads does."""
    try:
        paths = [*_served_files(folder), *sorted((folder / SAVED_MODEL).rglob("*"))]
        return tuple(
            (str(path), (stat := path.stat()).st_ino, stat.st_size, stat.st_mtime_ns) for path in paths
        )
    except OSError:
        return ()


class _Worker:
    def __init__(self, model: Path, settings: Settings, listener: Listener) -> None:
        self._settings, self._pulse = settings, Pulse()
        self._pipe, far_end = _PROCESSES.Pipe()
        printed, output = _PROCESSES.Pipe(duplex=False)
        self.process = _PROCESSES.Process(
            target=run_worker, args=(model, settings, listener, far_end, output, self._pulse)
        )
        self.process.start()
        far_end.close()
        output.close()
        relay_output(printed, self.process.pid)
        self.warm = self.serving = False

    def kill_if_hung(self) -> None:
        """Loading a library can keep the interpreter for long, so until it serves a worker has more time."""
        limit = self._settings.hang_seconds if self.serving else self._settings.longest_work
        if self._pulse.silence() > limit and self.process.is_alive() and self.process.pid:
            logger.error("worker hung", extra={"worker": self.process.pid, "seconds": limit})
            os.kill(self.process.pid, SHOW_STACKS)
            time.sleep(0.1)
            self.process.kill()
            self.process.join(1)

    def check_warm(self) -> bool:
        self.kill_if_hung()
        if not self.warm and self._pipe.poll():
            try:
                failure = self._pipe.recv()
            except (EOFError, OSError):
                failure = "a worker died while loading the model"
            if failure:
                raise EdFormerError(failure)
            self.warm = True
        return self.warm

    def tell(self, order: str) -> None:
        self.serving = order == SERVE
        with suppress(OSError):  # it has died, which `tend` will see
            self._pipe.send(order)


class WorkerPool:
    """Workers load a private copy, so one that dies can be replaced whatever has become of the folder."""

    def __init__(self, folder: Path, scratch: Path, settings: Settings, listener: Listener) -> None:
        before = fingerprint(folder)
        self.version = read_folder(folder).version
        copy = Path(tempfile.mkdtemp(dir=scratch))
        try:
            shutil.copytree(folder / SAVED_MODEL, copy / SAVED_MODEL, copy_function=shutil.copyfile)
            for path in _served_files(folder):
                shutil.copyfile(path, copy / path.name)
            if fingerprint(folder) != before:
                raise OSError("it changed meanwhile")
        except OSError as error:
            shutil.rmtree(copy, ignore_errors=True)
            raise EdFormerError(f"the model in {folder} cannot be read: {error}") from None
        self._folder, self._copy, self._arguments = folder, copy, (copy, settings, listener)
        self._workers = [_Worker(*self._arguments) for _ in range(settings.workers)]
        self._deadline = 0.0

    def warm(self) -> bool:
        """Whether all workers are. Raises if one never will be."""
        try:
            return all([worker.check_warm() for worker in self._workers])  # noqa: C419 - look at them all
        except EdFormerError as error:
            raise EdFormerError(str(error).replace(str(self._copy), str(self._folder))) from None

    def tend(self) -> bool:
        """Replace workers that are dead or hang. Returns whether any worker is warm."""
        for number, worker in enumerate(self._workers):
            try:
                worker.check_warm()
            except EdFormerError as error:
                logger.error("a worker could not start: %s", error)
                worker.process.kill()
                worker.process.join()
            if not worker.process.is_alive():
                logger.error(
                    "worker died", extra={"worker": worker.process.pid, "exit_code": worker.process.exitcode}
                )
                self._workers[number] = _Worker(*self._arguments)
        return any(worker.warm for worker in self._workers)

    def serve(self) -> None:
        """Set the warm workers serving."""
        for worker in self._workers:
            if worker.warm and not worker.serving:
                worker.tell(SERVE)
                logger.info(
                    "worker serving", extra={"worker": worker.process.pid, "model_version": self.version}
                )

    def dismiss(self, order: str, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        for worker in self._workers:
            if worker.warm:
                worker.tell(order)
            else:
                worker.process.kill()

    def gone(self) -> bool:
        """After `dismiss`: whether all workers have ended. Those past their time are killed."""
        alive = [worker.process for worker in self._workers if worker.process.is_alive()]
        if time.monotonic() > self._deadline:
            for process in alive:
                process.kill()
        if not alive:
            shutil.rmtree(self._copy, ignore_errors=True)
        return not alive
