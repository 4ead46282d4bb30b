"""The standard library's logging, written to stderr as JSON lines by a thread of its own."""

import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener

import orjson

MOST_WAITING = 20_000  # lines. If nobody reads stderr, later ones are lost rather than requests held up.
PAUSE_SECONDS = 0.1

_STANDARD = {*vars(logging.makeLogRecord({})), "message"}  # any other attribute came as `extra`


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": super().format(record).encode(errors="backslashreplace").decode(),
            "pid": record.process,
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if not record.name.startswith("edformer."):
            line["logger"] = record.name
        return orjson.dumps(line, default=str).decode()


class _DroppingHandler(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            super().enqueue(record)


class _Writer(QueueListener):
    """It has no handler: at exit, `logging` would wait for ever for one that a full pipe has blocked."""

    def __init__(self, descriptor: int) -> None:
        self._waiting = queue.Queue[logging.LogRecord](MOST_WAITING)
        self._descriptor = descriptor
        super().__init__(self._waiting)

    def dequeue(self, block: bool) -> logging.LogRecord:
        while self._waiting.empty():  # waking for each line would take the interpreter from each request
            time.sleep(PAUSE_SECONDS)
        return super().dequeue(block)

    def handle(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # one write a line, so that the lines of several workers do not mix
            os.write(self._descriptor, f"{record.msg}\n".encode())

    def drain(self, seconds: float) -> None:
        waiter = threading.Thread(target=self._waiting.join, daemon=True)
        waiter.start()
        waiter.join(seconds)


@contextmanager
def json_logging() -> Iterator[None]:
    """For the rest of the process, libraries' logs and warnings too. Leaving waits for the last lines.

    Lines go to what stderr is now, even if it is redirected later.
    """
    writer = _Writer(os.dup(sys.stderr.fileno()))
    handler = _DroppingHandler(writer.queue)
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("edformer").setLevel(logging.INFO)
    logging.captureWarnings(True)
    writer.start()
    try:
        yield
    finally:
        writer.drain(1)
