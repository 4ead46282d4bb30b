from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from edformer.cli import export, import_
from edformer.client.http import Client
from edformer.client.replay import replay
from edformer.errors import Conflict, Damaged, EdFormerError
from edformer.state.exporting import export_logs
from edformer.state.importing import import_log
from edformer.state.removal import remove_event
from edformer.state.residents import Residents
from edformer.state.stores.urls import open_store
from edformer.training.datasets.log_files import LogFiles
from edformer.training.datasets.source import open_log
from tests.harness.histories import fill, harm, invented


def run_import(path, store_url, model=None):
    import_.command.__wrapped__(LogFiles(path), store_url, model)


def histories(logs):
    return {learner: log.history(n).tobytes() for log in logs for n, learner in enumerate(log.learners)}


@pytest.mark.parametrize("with_model", [False, True])
def test_after_import_the_next_predictions_equal_those_after_a_replay(
    serve, store_url, simulated, held_out, model_path, with_model
):
    run_import(simulated / "test.csv", store_url, model_path if with_model else None)
    rows = [{"user_id": learner, "content_id": 41, "timestamp": 1 << 40} for learner in held_out.learners]
    with Client(str(serve(store_url).base_url)) as imported, Client(str(serve().base_url)) as replayed:
        replay(replayed, held_out, 40)
        after = [
            [one["answered_correctly"] for one in side.predict(rows)["predictions"]]
            for side in (imported, replayed)
        ]
    np.testing.assert_allclose(*after, atol=1e-5)
    assert np.std(after[0]) > 0.01


def test_an_import_can_be_cut_short_and_repeated_and_its_export_is_the_log(
    store, store_url, simulated, tmp_path
):
    log = open_log(simulated / "train.csv").block(0)
    cut = int(log.offsets[3]) - 1
    earlier = log.events[:cut].copy()
    earlier["outcome"][-5:] = earlier["option"][-5:] = -1
    list(
        import_log(
            store,
            replace(log, learners=log.learners[:3], offsets=np.append(log.offsets[:3], cut), events=earlier),
            None,
        )
    )
    for _ in range(2):
        run_import(simulated / "train.csv", store_url)
    export.command(tmp_path / "out.csv", store_url)
    assert histories([open_log(tmp_path / "out.csv").block(0)]) == histories([log])
    moved = f"sqlite:///{tmp_path}/moved.db"
    run_import(tmp_path / "out.csv", moved)
    with closing(open_store(moved)) as other:
        assert histories(export_logs(other)) == histories([log])


def test_rows_without_ids_repeat_within_a_file_and_differ_between_files(store, store_url, tmp_path):
    for name, question in ("a", 1), ("b", 2), ("a", 1):
        (tmp_path / f"{name}.csv").write_text(f"user_id,content_id,answered_correctly\n7,{question},1\n")
        run_import(tmp_path / f"{name}.csv", store_url)
    (log,) = export_logs(store)
    assert log.events["content"].tolist() == [1, 2]


def test_a_log_that_contradicts_the_store_imports_nothing(store, store_url, tmp_path):
    header, path = "row_id,user_id,content_id,answered_correctly\n", tmp_path / "log.csv"
    path.write_text(header + "1,7,41,1\n")
    run_import(path, store_url)
    path.write_text(header + "".join(f"1,new{n},41,1\n" for n in range(300)) + "1,7,42,1\n")
    with pytest.raises(Conflict, match="row_id 1 of learner '7'"):
        run_import(path, store_url)
    assert list(store.keys("")) == ["u:7"]


def test_export_names_a_damaged_learner_and_fails_and_import_refuses_them(store, store_url, tmp_path, capsys):
    for learner in "678":
        fill(store, learner, *invented(300))
    harm(store, "u:7", "s0", lambda value: value[:-3])
    with pytest.raises(Damaged, match=r"the export is incomplete.* damaged: 1"):
        export.command(tmp_path / "out.csv", store_url)
    skipped, summary, _ = capsys.readouterr().err.splitlines()
    assert skipped.startswith("Skipped learner '7': the learner's stored history is damaged: its log")
    assert "600 events of 2 learners" in summary
    assert open_log(tmp_path / "out.csv").block(0).learners == ["6", "8"]
    with pytest.raises(Damaged, match="learner '7'"):
        fill(store, "7", *invented(10))


def test_a_store_whose_events_were_all_removed_replaces_no_export(store, store_url, tmp_path):
    fill(store, "7", *invented(1))
    export.command(out := tmp_path / "out.csv", store_url)
    before = out.read_bytes()
    remove_event(store, Residents(store), "7", 0)
    with pytest.raises(EdFormerError, match="no learners"):
        export.command(out, store_url)
    assert out.read_bytes() == before
