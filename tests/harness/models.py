"""A simulated log and a model trained on it, made once for all the tests that need them."""

import math
import shutil
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pytest

from edformer.cli import simulate
from edformer.model.dataset import LoadedDataset
from edformer.model.folder.destination import taking_turns
from edformer.training.datasets.source import open_log
from tests.harness.commands import run
from tests.harness.paths import FIXTURES, ROOT


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A folder with train.csv (160 learners), test.csv (40), questions.csv and lectures.csv."""
    folder = tmp_path_factory.mktemp("simulated")
    simulate.command(folder, learners=200, rows=20_000)
    return folder


def made_once(request, name, make):
    """A folder that `make` writes, for all the processes of a run and for later runs on the same source."""
    sources = [ROOT / "requirements.lock", Path(__file__)]
    sources += sorted(
        path for part in ("model", "training") for path in (ROOT / "src/edformer" / part).rglob("*.py")
    )
    kept = request.config.cache.mkdir(name)
    path = kept / blake2b(b"".join(map(Path.read_bytes, sources)), digest_size=8).hexdigest() / "model"
    with taking_turns(path.parent):  # training itself takes the turn for `path`
        if not path.exists():
            for stale in kept.iterdir():
                shutil.rmtree(stale)
            path.parent.mkdir()
            make(path)
    return shutil.copytree(path, request.getfixturevalue("tmp_path_factory").mktemp(name) / "model")


@pytest.fixture(scope="session")
def model_path(request, simulated):
    """A t-0, trained briefly on `simulated`. Copy it before changing it.

    Its transformer counts in full, so that a fault in attention or in the cache moves its predictions.
    """

    def train(path):
        from edformer.training.fit.data.split import split_learners
        from edformer.training.fit.run import fit
        from edformer.training.settings import TrainSettings

        dataset = open_log(simulated / "train.csv", simulated / "questions.csv", simulated / "lectures.csv")
        fit(split_learners(dataset), path, TrainSettings(preset="t-0", epochs=6, trust=1.0))

    return made_once(request, "trained", train)


@pytest.fixture(scope="session")
def untrained_path(request, simulated):
    """What `init` makes of the catalogue of `simulated`. Copy it before changing it."""
    files = (f"--{name}={simulated / name}.csv" for name in ("questions", "lectures", "skills"))
    return made_once(request, "untrained", lambda path: run("init", *files, "--out", path))


@pytest.fixture
def folder(model_path, tmp_path):
    """A copy of the trained model."""
    return shutil.copytree(model_path, tmp_path / "model")


@pytest.fixture
def in_blocks():
    """Cuts a dataset of one block into several."""

    def cut(dataset, count):
        log = dataset.block(0)
        result = LoadedDataset(
            log, dataset.catalogue, dataset.digest, True, math.ceil(len(log.events) / count)
        )
        assert result.block_count > 1
        return result

    return cut


@pytest.fixture(scope="session")
def baby(tmp_path_factory):
    """A tiny model, with another catalogue than `model_path`'s. Copy it before changing it."""
    shutil.unpack_archive(FIXTURES / "model-v6.zip", path := tmp_path_factory.mktemp("baby") / "model")
    return path


@pytest.fixture
def without_saved_models(monkeypatch):
    """For a test that trains and reads no SavedModel. Tracing one is half of a tiny run."""
    monkeypatch.setattr("edformer.training.fit.writing.export", lambda _network, _trees, path: path.mkdir())


def inputs_without_trees(measures):
    """Each fold starts from the question's easiness."""
    from edformer.training.fit.data.folds import FoldInputs
    from edformer.training.fit.trees.fit import elo

    featurisers, reach = measures.for_network(), np.full(measures.spec.index("content"), 6, np.float32)
    weights = np.float32(np.arange(len(reach)) == measures.spec.index("easiness"))
    return FoldInputs(
        featurisers, [elo(measures.spec, -reach, reach)._replace(weights=weights)] * len(featurisers)
    )
