"""The models that the benchmark measures. Each is trained with the defaults, once."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.accuracy.cases import CASES
from edformer import Predictor


def trained(out: Path, *arguments: object) -> Path:
    if not out.exists():
        command = [sys.executable, "-m", "edformer", "train", *map(str, arguments), f"--out={out}"]
        subprocess.run(command, check=True, stdout=sys.stderr)
    return out


def trained_on(name: str, data: Path, out: Path) -> Path:
    case = CASES[name]
    catalogue = ["--questions", data / case.questions] if case.questions else []
    return trained(out, data / case.train, *catalogue)


@contextmanager
def in_memory(model: Path) -> Iterator[Predictor]:
    """A predictor whose store does not wait for the disk."""
    with (
        TemporaryDirectory() as folder,
        Predictor(model, f"sqlite:///{folder}/db?durable=false") as predictor,
    ):
        yield predictor
