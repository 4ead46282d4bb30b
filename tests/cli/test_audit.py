import shutil
from types import SimpleNamespace

import numpy as np
import orjson
import polars as pl
import pytest
from typer.testing import CliRunner

from edformer.cli import app
from edformer.errors import EdFormerError
from edformer.model.features.inputs import FIRST_CONTENT
from edformer.model.folder.contents import read_folder
from edformer.model.folder.files import VOCABULARY
from edformer.model.network.transformer import Network
from edformer.training.datasets.simulator import simulate
from edformer.training.evaluation.audit import audit as verdicts
from edformer.training.evaluation.record import RECORD, TrainingRecord
from edformer.training.fit.data.split import split_learners
from edformer.training.fit.growth import grow
from edformer.training.fit.items.statistics import item_statistics
from edformer.training.fit.run import fit
from edformer.training.settings import TrainSettings


def audit(model, out, *flags):
    CliRunner().invoke(
        app, ["audit", str(model), "--out", str(out), *map(str, flags)], catch_exceptions=False
    )
    return pl.read_csv(out, schema_overrides={"content_id": pl.String})


@pytest.mark.usefixtures("without_saved_models")
def test_of_two_percent_wrong_keys_most_are_in_the_top_four_percent(tmp_path, monkeypatch):
    monkeypatch.setattr("edformer.training.fit.trees.fit.MOST_TREES", 50)
    monkeypatch.setattr("edformer.training.fit.skills._ROUNDS", 1)  # an audit reads no skill's state
    simulation = simulate(800, 80_000, seed=0, questions=500, wrong_keys=0.02)
    fit(split_learners(simulation), tmp_path / "model", TrainSettings(preset="baby", epochs=2))
    rows = audit(tmp_path / "model", tmp_path / "audit.csv")
    assert (len(rows), len(simulation.wrong_keys)) == (500, 10)
    found = rows.head(20).filter(pl.col("content_id").is_in(simulation.wrong_keys))
    assert len(found) >= 8
    assert found["findings"].str.len_chars().min() > 0
    accused = rows.filter(pl.col("findings").str.contains("strong learners fail it"))["content_id"]
    assert set() < set(accused) <= simulation.wrong_keys
    assert rows["findings"].str.len_chars().gt(0).sum() <= 0.07 * len(rows)

    truth = simulate(800, 80_000, seed=0, questions=500).catalogue.questions
    suggested = rows.drop_nulls("suggested_option").select("content_id", "suggested_option").rows()
    assert len(suggested) >= 6
    assert all(truth[id_].correct_option == option for id_, option in suggested)
    assert rows.filter(pl.col("accuracy") > 0.9)["confidence"].mean() > 0.75 > rows["confidence"].mean()
    assert 0 < rows["variability"].median() < 0.05


def test_the_projector_gets_each_questions_own_vector_and_ids_stay_text(model_path, tmp_path):
    model = shutil.copytree(model_path, tmp_path / "model")
    vocabulary = orjson.loads((model / VOCABULARY).read_bytes())
    vocabulary["questions"][7] = "=1+1\tx\n"
    (model / VOCABULARY).write_bytes(orjson.dumps(vocabulary))
    rows = audit(model, tmp_path / "audit.csv", "--projector", tmp_path / "projector")
    vectors = np.loadtxt(tmp_path / "projector" / "vectors.tsv")
    _, *labels = (tmp_path / "projector" / "metadata.tsv").read_text().splitlines()
    assert len(vectors) == len(labels) == len(rows)

    folder, place = read_folder(model), rows["content_id"].index_of("'=1+1\tx\n")
    network = Network(folder.preset, folder.spec, folder.vocabulary)
    grow(network, folder.vocabulary, folder)
    assert labels[place].split("\t")[0] == "'=1+1 x"
    np.testing.assert_allclose(vectors[place], network.content.embeddings[FIRST_CONTENT + 7], rtol=1e-5)


def test_a_record_that_does_not_count_right_answers_by_option_gives_the_same_audit(model_path, tmp_path):
    model = shutil.copytree(model_path, tmp_path / "model")
    record = orjson.loads((model / RECORD).read_bytes())
    record["answers"]["right_by_option"] = []
    (model / RECORD).write_bytes(orjson.dumps(record))
    assert audit(model, tmp_path / "old.csv").equals(audit(model_path, tmp_path / "new.csv"))


def test_a_damaged_record_is_named(model_path, tmp_path):
    model = shutil.copytree(model_path, tmp_path / "model")
    (model / RECORD).write_text("{}")
    with pytest.raises(EdFormerError, match=f"{RECORD} is damaged"):
        audit(model, tmp_path / "audit.csv")


def test_over_several_logs_more_than_half_of_the_wrong_keys_are_accused_and_no_sound_one():
    """The accusation rests on the log's sums alone, so no network is trained."""
    rightly = 0
    for seed in range(5):
        simulation = simulate(800, 80_000, seed=seed, questions=500, wrong_keys=0.02)
        statistics = item_statistics(split_learners(simulation))
        model = SimpleNamespace(vocabulary=statistics.vocabulary, catalogue=simulation.catalogue)
        record = TrainingRecord({}, [], np.zeros(500), np.zeros(500), statistics.answer_sums(), {})
        accused = {one.content_id for one in verdicts(model, record) if "learners fail it" in one.findings}
        assert accused <= simulation.wrong_keys
        rightly += len(accused)
    assert rightly > 5 * 10 / 2
