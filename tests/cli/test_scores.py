import polars as pl
import pytest

from edformer import Client
from edformer.cli import scores
from edformer.errors import Damaged
from edformer.model.ids import as_id
from tests.harness.commands import run
from tests.harness.histories import fill, harm, invented


@pytest.mark.parametrize(("name", "at"), [("scores.csv", None), ("scores.parquet", 900_000)])
def test_scores_are_what_the_service_says_of_each_learner(
    model_path, serve, store, store_url, tmp_path, monkeypatch, capsys, name, at
):
    monkeypatch.setattr("edformer.cli.scores.table._ROWS_AT_ONCE", 30)
    learners, out = ["7", "8", "=1+1"], tmp_path / name
    for seed, learner in enumerate([*learners, "damaged"]):
        fill(store, learner, *invented(300, seed))
    harm(store, "u:damaged", "s0", lambda value: value[:-3])
    keys = sorted(store.keys(""))
    records = store.read_whole(keys)
    with pytest.raises(Damaged, match=r"the scores are incomplete.* damaged: 1"):
        scores.command(model_path, out, store_url, at and str(at))
    said = capsys.readouterr().err
    assert said.startswith("Skipped learner 'damaged'")
    assert said.endswith(f"20 skills of 3 learners to {out}.\n")
    assert store.read_whole(keys) == records

    table = pl.read_parquet(out) if at else pl.read_csv(out)
    assert table["user_id"].unique(maintain_order=True).to_list() == ["7", "8", "=1+1" if at else "'=1+1"]
    with Client(str(serve(store_url).base_url)) as client:
        served = [one for learner in learners for one in client.skills(learner, at)["skills"]]
    written = [{"id": as_id(str(row.pop("skill"))), **row} for row in table.drop("user_id").to_dicts()]
    assert written == [pytest.approx(one, abs=1.1e-4) for one in served]


def test_a_time_before_every_answer_gets_a_note(model_path, store, store_url, tmp_path):
    fill(store, "7", *invented(20, first_row=10_000))
    said = run(
        "scores", model_path, "--store", store_url, "--out", tmp_path / "s.csv", "--at=20261218"
    ).stderr
    assert "--at 20261218 is before every answer" in said
