"""Follows the manual's steps for adding an input, on a copy of the package."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import edformer
from edformer.model.features.own_inputs import specification
from edformer.model.folder.contents import read_folder
from tests.harness.paths import FIXTURES, ROOT

RECORDED = json.loads((FIXTURES / "state-v1.json").read_text())

BOTH_MODELS = """
import json, sys
from pathlib import Path
from edformer import Predictor
from edformer.training.evaluation.evaluate import Evaluator
from edformer.state.exporting import export_logs
from edformer.training.datasets.simulator import simulate
from edformer.state.stores.urls import open_store
from edformer.training.fit.data.split import split_learners
from edformer.model.skills.learning import Learning
from edformer.training.fit.measures import Measures
from edformer.training.fit.run import fit
from edformer.training.settings import TrainSettings

Measures.learning = lambda *_: Learning()  # skills read no input, and their code is slow to compile
request, url = json.load(sys.stdin), "sqlite:///store.db"
folder = fit(split_learners(simulate(20, 2000, 0)), Path("new"), TrainSettings("baby", max_steps=20))
old, new = Predictor("released", url, cache_mb=0), Predictor("new", url, cache_mb=1)
replies = [side.predict(**request, verbatim=True)["predictions"] for side in [old, new] * 2]
served = [[one["answered_correctly"] for one in reply] for reply in replies]
[log] = export_logs(open_store(url))
histories, scores = Evaluator(folder).predict(log)
last = {learner: float(scores[stop - 1, 0]) for learner, stop in zip(log.learners, log.offsets[1:])}
repeats = sorted(set(histories.tokens[:, folder.spec.index("is_repeat")].tolist()))
print(json.dumps([served, [last[str(row["user_id"])] for row in request["rows"]], repeats]))
"""


def patched(text, diff):
    """Each hunk of the manual's diff is a line that is kept or removed, and a line added after it."""
    lines = diff.splitlines(keepends=True)
    for anchor, added in zip(lines[::2], lines[1::2], strict=True):
        assert text.count(anchor[1:]) == 1, anchor
        text = text.replace(anchor[1:], ("" if anchor[0] == "-" else anchor[1:]) + added[1:])
    return text


def test_a_model_with_a_new_column_and_window_serves_beside_a_released_one_on_one_store(tmp_path):
    shutil.unpack_archive(FIXTURES / "model-v1.zip", tmp_path / "released")
    released = read_folder(tmp_path / "released")
    released.featuriser().warm()  # so that the copy has a Numba cache of the unchanged code
    package = shutil.copytree(Path(edformer.__file__).parent, tmp_path / "edformer")
    [diff] = re.findall(r"```diff\n(.*?)```", (ROOT / "docs" / "architecture.md").read_text(), re.S)
    inputs = package / "model" / "features" / "inputs.py"
    inputs.write_text(patched(inputs.read_text(), diff))
    shutil.copy(FIXTURES / "state-v1.sqlite", tmp_path / "store.db")

    printed = subprocess.check_output(
        [sys.executable, "-c", BOTH_MODELS],
        input=json.dumps(RECORDED["request"]).encode(),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_OPT": "0"},  # it compiles more than it computes
    )
    served, evaluated, repeats = json.loads(printed)
    assert served[::2] == [pytest.approx(RECORDED["predictions"], abs=1e-5)] * 2
    assert served[1::2] == [pytest.approx(evaluated, abs=1e-5)] * 2
    assert repeats == [0, 1]
    spec = json.loads((tmp_path / "new" / "config.json").read_text())["inputs"]
    assert (spec["version"], spec["window"]["length"]) == (4, 256)
    assert len(spec["columns"]) == len(specification().columns) + 1
