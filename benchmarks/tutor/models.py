"""The models that the benchmark measures. Each is trained with the defaults, once."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.accuracy.cases import CASES
from edformer import Predictor
from edformer.model.folder.contents import read_folder
from edformer.training.datasets.source import open_log
from edformer.training.retraining.additions import add_questions


def trained(out: Path, *arguments: object) -> Path:
    if not out.exists():
        command = [sys.executable, "-m", "edformer", "train", *map(str, arguments), f"--out={out}"]
        subprocess.run(command, check=True, stdout=sys.stderr)
    return out


def trained_on(name: str, data: Path, out: Path) -> Path:
    """Its catalogue has the test split's questions too, as a product's has those that nobody has met yet."""
    case = CASES[name]
    catalogue = ["--questions", data / case.questions] if case.questions else []
    model = trained(out, data / case.train, *catalogue)
    assert case.test, "this case has no test split"
    listed = read_folder(model).catalogue.questions
    asked = open_log(data / case.test).catalogue.questions
    add_questions(model, {id_: content for id_, content in asked.items() if id_ not in listed})
    return model


@contextmanager
def in_memory(model: Path) -> Iterator[Predictor]:
    """A predictor whose store does not wait for the disk."""
    with (
        TemporaryDirectory() as folder,
        Predictor(model, f"sqlite:///{folder}/db?durable=false") as predictor,
    ):
        yield predictor
