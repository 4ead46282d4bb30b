"""Fills Numba's cache, so that the processes of a test run do not each compile the same code at its start."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from edformer.model.backends.options import BackendOptions
from edformer.service.engine.model import Model
from edformer.training.datasets.simulator import simulate
from edformer.training.evaluation.evaluate import Evaluator

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        shutil.unpack_archive(Path(__file__).parents[1] / "fixtures" / "model-v4.zip", folder)
        model = Model(Path(folder), BackendOptions(cache_bytes=1 << 20))
        model.warm()
        Evaluator(model.folder).predict(simulate(2, 20, 0).block(0))
