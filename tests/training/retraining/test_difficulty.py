import shutil

import numpy as np
import pytest

from edformer import Predictor, evaluate
from edformer.model.folder.contents import read_folder
from edformer.training.datasets.simulator import simulate
from tests.harness.commands import files_of, run
from tests.harness.paths import FIXTURES


@pytest.fixture
def store(tmp_path):
    return f"--store=sqlite:///{tmp_path}/db"


def test_a_model_without_training_learns_how_hard_questions_are(untrained_path, simulated, store, tmp_path):
    model = shutil.copytree(untrained_path, tmp_path / "model")
    run("import", simulated / "train.csv", store)
    run("remeasure", model, store)
    figures, truth = read_folder(model).vocabulary.remeasured, simulate(200, 20_000, 0).bank.difficulty
    assert np.corrcoef([figures[str(number)].easiness for number in range(300)], truth)[0, 1] < -0.8
    before, after = (evaluate(one, simulated / "test.csv") for one in (untrained_path, model))
    assert after["auc"] > before["auc"] + 0.03
    assert after["calibration_error"] < 0.05


def test_the_result_does_not_depend_on_earlier_measuring(folder, model_path, simulated, store, tmp_path):
    lines = (simulated / "test.csv").read_text().splitlines(keepends=True)
    (tmp_path / "half.csv").write_text("".join(lines[:1500]))
    for log in simulated / "train.csv", tmp_path / "half.csv", simulated / "test.csv":
        run("import", log, store)
        run("remeasure", folder, store)
    once = shutil.copytree(model_path, tmp_path / "once")
    assert "on 3,219 answers that the model was not trained on" in run("remeasure", once, store).stderr
    assert (
        read_folder(folder).vocabulary == read_folder(once).vocabulary != read_folder(model_path).vocabulary
    )
    files = files_of(folder)
    run("remeasure", folder, store)
    assert files_of(folder) == files


@pytest.mark.parametrize("version", [1, 2, 4])
def test_an_earlier_format_can_be_remeasured_and_rolled_back(version, store, tmp_path):
    shutil.unpack_archive(FIXTURES / f"model-v{version}.zip", model := tmp_path / "model")
    files, rows = files_of(model), (f"{n},failed,0\n{n},passed,1\n{n},unlisted,1\n" for n in range(40))
    (tmp_path / "log.csv").write_text("".join(["user_id,content_id,correct\n", *rows]))
    (tmp_path / "new.csv").write_text("question_id,part\nfailed,1\npassed,1\n")
    run("add-questions", model, tmp_path / "new.csv")
    run("import", tmp_path / "log.csv", store)
    assert "gives the model their questions: 40\n" in run("remeasure", model, store).stderr
    with Predictor(model, cache_mb=1) as predictor:
        failed, passed = (predictor.question(id_) for id_ in ("failed", "passed"))
        chances = [
            predictor.rank(0, [id_])["ranking"][0]["answered_correctly"] for id_ in ("failed", "passed")
        ]
    assert (failed["answers"], passed["answers"]) == (40, 40)
    assert failed["difficulty"] > passed["difficulty"]
    assert chances[0] != chances[1]
    assert files_of(model / "earlier_models" / "2") == files
    released = read_folder(model / "earlier_models" / "2")
    run("rollback", model, "--to", released.version)
    restored = read_folder(model)
    assert restored.vocabulary == released.vocabulary
    assert restored.catalogue.questions.keys() - released.catalogue.questions.keys() == {"failed", "passed"}
