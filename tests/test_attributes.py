"""A product's own signals, from a log through training to the service. The stored model is simulated."""

import json
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, roc_auc_score

import edformer
from edformer import EdFormerError, Predictor
from edformer.client.replay import replay
from edformer.model.folder.contents import read_folder
from edformer.state import snapshot
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.source import open_log
from tests.harness.commands import run
from tests.harness.paths import FIXTURES
from tests.harness.signals import FLAGS, log_with_signals

ROLES = {"template": "question", "device": "before", "hints": "after"}
ROW = "user_id", "row_id", "content_id", "task_container_id", "timestamp"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A baby on `log_with_signals(150, 40)`, with FLAGS. Its transformer counts in full."""
    shutil.unpack_archive(FIXTURES / "model-v6-attributes.zip", path := tmp_path_factory.mktemp("signals"))
    return path


@pytest.fixture
def evaluated(model, tmp_path):
    def predictions(frame, **options):
        edformer.evaluate(model, frame, pass_mark=0.5, predictions=tmp_path / "said.csv", **options)
        return pl.read_csv(tmp_path / "said.csv")

    return predictions


def shown(row, **attributes):
    return {name: row[name] for name in ROW} | {"attributes": attributes}


def answer(row):
    own = {name: row[name] for name in ("device", "hints", "end_time", "school")}
    return {"user_id": row["user_id"], "row_id": row["row_id"], "score": row["score"], "attributes": own}


def test_the_stored_model_gives_its_recorded_predictions(model, evaluated):
    assert read_folder(model).spec.roles == ROLES
    said = evaluated(log_with_signals(1, 30, 1))[[0, 10, 29]]
    assert said["prediction"].to_list() == pytest.approx([0.586628, 0.229218, 0.596769], abs=1e-5)
    assert said["expected_score"].to_list() == pytest.approx([0.565955, 0.316892, 0.560293], abs=1e-5)


def test_a_replay_equals_the_evaluation(model, evaluated, store_url, tmp_path):
    (frame := log_with_signals(4, 150, 1)).write_csv(tmp_path / "log.csv")
    log = open_log(tmp_path / "log.csv", options=ReadOptions(pass_mark=0.5, expected=ROLES)).block(0)
    expected = evaluated(frame)["prediction"]
    with Predictor(model, store_url, remeasure_seconds=0) as service:
        assert_allclose(
            replay(service, log, 3, roles=service.model()["attribute_roles"]), expected, atol=1e-6
        )
    for name in "device", "hints", "end_time":
        assert abs(evaluated(frame.drop(name))["prediction"] - expected).max() > 0.01
    assert evaluated(frame.with_columns(attempts=pl.col("row_id")))["prediction"].equals(expected)


def test_two_workers_serve_what_is_evaluated_though_attributes_come_late_or_change(
    model, evaluated, store_url, monkeypatch
):
    monkeypatch.setattr(snapshot, "LEAST_EVENTS", 16)
    frame = log_with_signals(1, 300, 2).with_columns(task_container_id=pl.col("row_id"))
    frame = frame.with_columns(pl.col("timestamp", "end_time") + 1000 * pl.col("row_id"))
    rows, expected, random = frame.to_dicts(), evaluated(frame).to_dicts(), np.random.default_rng(0)

    def check(service, at):
        row, own = rows[at], {"device": rows[at]["device"]}
        [ranked] = service.rank(2000, [row["content_id"]], timestamp=row["timestamp"], attributes=own)[
            "ranking"
        ]
        [said] = service.predict([shown(row, **own)])["predictions"]
        for one in ranked, said:
            pair = expected[at]["prediction"], expected[at]["expected_score"]
            assert (one["answered_correctly"], one["expected_score"]) == pytest.approx(pair, abs=1e-6)

    def opened():
        return Predictor(model, store_url, remeasure_seconds=0)

    with opened() as one, opened() as other:
        for at, row in enumerate(rows[:-1]):
            service, turn = (one, other)[random.integers(2)], random.random()
            if turn < 0.3:  # it is shown with the wrong device, which the answer puts right
                service.predict([shown(row, device="tablet")])
            else:
                check(service, at)
            service.feedback([answer(row)])
            if turn > 0.9:  # an earlier answer is changed, used, and changed back
                earlier = answer(rows[random.integers(at + 1)])
                one.feedback([earlier | {"score": 0.01, "attributes": {"hints": 9, "device": "tablet"}}])
                one.rank(2000, [1])
                other.feedback([earlier])
    with opened() as restarted:
        check(restarted, 299)
        row = rows[100]  # a query about the past sees only what came before
        [past] = restarted.rank(
            2000, [row["content_id"]], timestamp=row["timestamp"] - 1, attributes={"device": row["device"]}
        )["ranking"]
        assert past["answered_correctly"] == pytest.approx(expected[100]["prediction"], abs=1e-4)


def test_an_import_and_its_export_keep_what_the_model_reads(model, evaluated, tmp_path):
    (frame := log_with_signals(3, 40, 3)).write_csv(log := tmp_path / "log.csv")
    expected, url = evaluated(frame)["prediction"], f"sqlite:///{tmp_path}/db"
    frame.drop("score", "hints").with_columns(correct=frame["score"] >= 0.5).write_csv(tmp_path / "bare.csv")
    run("import", tmp_path / "bare.csv", "--store", url)
    for said in True, False:
        done = run("import", log, "--pass-mark", 0.5, "--model", model, "--store", url)
        assert ("Gave 120 stored answers the scores or attributes" in done.stderr) == said
    with Predictor(model, url, remeasure_seconds=0) as service:
        past = [event for n in range(3) for event in service.history(3000 + n)["events"]]
    assert_allclose([event["prediction"] for event in past], expected, atol=1e-6)
    run("export", "--store", url, "--out", tmp_path / "export.csv")
    assert evaluated(tmp_path / "export.csv")["prediction"].equals(expected)


def test_a_frames_columns_and_its_dicts_are_attributes_for_evaluation_and_service_alike(model, evaluated):
    frame = log_with_signals(2, 30, 3)
    expected, rows, names = evaluated(frame)["prediction"], frame.to_dicts(), ("device", "hints", "end_time")
    nested = pd.DataFrame([row | {"attributes": {name: row[name] for name in names}} for row in rows])
    assert evaluated(nested.drop(columns=list(names)))["prediction"].equals(expected)
    with Predictor(model, remeasure_seconds=0) as service:
        service.events(frame)
        past = [event["prediction"] for n in range(2) for event in service.history(3000 + n)["events"]]
        with pytest.raises(EdFormerError, match=r"rows\[0\].attributes: 'hints' must be a finite number"):
            service.predict([{"user_id": 1, "content_id": 1, "hints": [1]}])
    assert_allclose(past, expected, atol=1e-6)


def test_an_evaluation_says_which_of_the_models_attributes_the_log_lacks(model, tmp_path):
    frame = log_with_signals(2, 30, 3).with_columns(device=pl.lit("tablet"), hints=None)
    frame.write_csv(tmp_path / "log.csv")
    assert edformer.evaluate(model, frame, pass_mark=0.5)["attributes_found"] == {
        "device": 0,
        "score": 1,
        "hints": 0,
    }
    assert (
        "reads 'device', and only 0% of"
        in run("evaluate", model, tmp_path / "log.csv", "--pass-mark=0.5").stdout
    )


def test_a_question_that_is_added_while_serving_starts_from_its_group(model):
    with Predictor(model) as service:
        service.post_questions([{"content_id": f"new {n}", "attributes": {"template": n}} for n in (0, 11)])
        easy, hard = service.rank("ann", ["new 0", "new 11"])["ranking"]
    assert easy["content_id"] == "new 11"
    assert easy["answered_correctly"] > hard["answered_correctly"] + 0.2


def test_the_expected_score_beats_the_chance_and_the_forecast_is_its_mean(model, evaluated):
    frame = log_with_signals(60, 40, 4)
    said, error = evaluated(frame), edformer.evaluate(model, frame, pass_mark=0.5)["score_error"]
    assert error == pytest.approx(((said["expected_score"] - frame["score"]) ** 2).mean() ** 0.5)
    assert error**2 < min(frame["score"].var(), ((said["prediction"] - frame["score"]) ** 2).mean())
    assert said["expected_score"].mean() == pytest.approx(frame["score"].mean(), abs=0.02)
    with Predictor(model) as service:
        scores = [one["expected_score"] for one in service.rank("ann", range(8))["ranking"]]
        forecast = service.forecast("ann", range(8))
    assert forecast["expected"] == pytest.approx(np.mean(scores), abs=1e-4)
    assert 0 < forecast["low"] < forecast["expected"] < forecast["high"] < 1


def test_each_value_of_a_column_is_scored_and_the_column_is_no_input(model, evaluated, tmp_path):
    frame = log_with_signals(60, 40, 5)
    south = pl.col("school") != "north"
    frame = frame.with_columns(
        score=pl.when(south & (pl.col("row_id") % 3 == 0)).then(0.0).otherwise("score")
    )
    said = evaluated(frame)
    assert evaluated(frame, by=["school", "hints"]).equals(said)
    frame.write_csv(tmp_path / "log.csv")
    arguments = "evaluate", model, tmp_path / "log.csv", "--pass-mark", 0.5, "--by", "school"
    groups = json.loads(run(*arguments, "--json", "--report", tmp_path / "report.html").stdout)["by"][
        "school"
    ]
    assert list(groups) == ["north", "<b>south</b>"]
    for name, group in groups.items():
        outcomes, chances = said.filter(frame["school"] == name)["answered_correctly", "prediction"]
        assert group["auc"] == pytest.approx(roc_auc_score(outcomes, chances))
        assert group["log_loss"] == pytest.approx(log_loss(outcomes, chances))
        assert group["bias"] == pytest.approx(chances.mean() - outcomes.mean())
        assert sum(one["rows"] for one in group["calibration"]) == group["rows"] == 40 * group["learners"]
        assert all(
            group[f"{one}_interval"][0] < group[one] < group[f"{one}_interval"][1]
            for one in ("auc", "log_loss")
        )
    assert groups["north"]["bias_interval"][0] < 0 < groups["north"]["bias_interval"][1]
    assert groups["<b>south</b>"]["bias_interval"][0] > 0
    assert "&lt;b&gt;south&lt;/b&gt;" in (tmp_path / "report.html").read_text()
    assert f"{groups['north']['auc']:.3f} (" in run(*arguments).stdout
    with pytest.raises(EdFormerError, match="--by: 'n' has more values than the limit of 200"):
        evaluated(frame.with_row_index("n"), by="n")


def test_inspect_says_how_each_column_is_used(tmp_path):
    log_with_signals(20, 40).write_csv(tmp_path / "log.csv")
    said = json.loads(run("inspect", tmp_path / "log.csv", *FLAGS, "--json").stdout)
    columns = said["reading"]["columns"]
    assert [columns[use] for use in ("before", "after", "score", "end", "question attribute")] == [
        ["device"], ["hints"], ["score"], ["end_time"], ["template"]
    ]  # fmt: skip
    assert said["reading"]["unused_columns"] == ["school"]
    assert said["inputs"]["'device'"] == "one of 'laptop', 'phone', seen by its own row"
    assert (
        json.loads(run("inspect", tmp_path / "log.csv", *said["reading"]["flags"], "--json").stdout)["inputs"]
        == said["inputs"]
    )


@pytest.mark.usefixtures("without_saved_models")
def test_retraining_reads_the_stores_attributes_with_no_flag_and_gains_by_them(model, tmp_path):
    """The store has an attribute that the model never saw, and it tells much of the next answer."""
    frame = log_with_signals(100, 40, 6)
    frame = frame.with_columns(
        mood=(pl.col("score").shift(-1) * 3).round(), timestamp=pl.col("timestamp") + 10**9
    )
    frame.drop("end_time").write_csv(tmp_path / "log.csv")
    folder, store = shutil.copytree(model, tmp_path / "model"), f"--store=sqlite:///{tmp_path}/db"
    (folder / "config.json").write_text(
        (folder / "config.json").read_text().replace('"pass_mark": 0.5', '"pass_mark": 0.6')
    )
    run("import", tmp_path / "log.csv", *FLAGS, "--after", "mood", "--after", "school", store)
    assert json.loads(run("retrain", folder, store, "--max-steps", 2, "--trust", 0, "--json").stdout)[
        "replaced"
    ]
    assert read_folder(folder).spec.roles == ROLES | {"mood": "after"}
    assert read_folder(folder).vocabulary.scoring
    assert read_folder(folder).features.pass_mark == 0.6


@pytest.mark.usefixtures("without_saved_models")
def test_fine_tuning_keeps_the_models_attributes_and_refuses_another(model, tmp_path):
    frame = log_with_signals(20, 40, 7).with_columns(pl.col("content_id") + 60, pl.col("template") + 6)
    base = read_folder(model)
    tuned = read_folder(edformer.train(frame, tmp_path / "tuned", from_=model, pass_mark=0.5, max_steps=1))
    assert tuned.spec == base.spec
    assert tuned.vocabulary.group_effects["template"].keys() == set(map(str, range(18)))
    assert tuned.vocabulary.scoring.offsets.keys() == set(map(str, range(120)))
    with pytest.raises(EdFormerError, match="does not read 'school' in that way"):
        edformer.train(
            log_with_signals(9, 40, 7), tmp_path / "new", from_=model, pass_mark=0.5, before="school"
        )
