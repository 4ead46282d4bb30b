"""Logs as JSON lines on stderr."""

import logging
import os
import select
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson

_lines: deque[bytes] = deque(maxlen=20_000)  # if nobody reads stderr, lines are lost rather than requests
_writing = threading.Lock()


def log(level: str, message: str, **fields: Any) -> None:
    line = {"time": datetime.now(UTC), "level": level, "message": message, "pid": os.getpid(), **fields}
    _lines.append(orjson.dumps(line, default=str, option=orjson.OPT_APPEND_NEWLINE))


def start_logging() -> None:
    """Write this process's lines from a thread, and those of libraries in the same form."""

    def keep_flushing() -> None:
        while True:
            time.sleep(0.1)
            _write()

    logging.basicConfig(handlers=[_Handler()], level=logging.WARNING, format="%(message)s", force=True)
    logging.captureWarnings(True)
    threading.Thread(target=keep_flushing, daemon=True).start()


def flush() -> None:
    """Before the process ends. A stderr that nobody reads must not keep it alive."""
    writer = threading.Thread(target=_write, daemon=True)
    writer.start()
    writer.join(1)


def _write() -> None:
    """Whole lines, and no more at once than a pipe takes in one piece, so workers' lines do not mix."""
    with _writing, suppress(OSError):
        while _lines:
            text = _lines.popleft()
            while _lines and len(text) + len(_lines[0]) <= select.PIPE_BUF:
                text += _lines.popleft()
            os.write(sys.stderr.fileno(), text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log(record.levelname.lower(), self.format(record), logger=record.name)
