"""What `edformer train` takes, as a process of its own."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # well under cores times `seconds` if the cores were shared
    gib: float

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s | {self.cpu_seconds:.0f} s | {self.gib:.2f} GiB"


def measure_training(*arguments: object) -> Cost:
    """Of the whole command. A child inherits its parent's peak memory, so call it from a light process."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "edformer", "train", *map(str, arguments)])
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("train failed")
    gib = usage.ru_maxrss / (1 << 30 if sys.platform == "darwin" else 1 << 20)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, gib)
