"""What `export` writes: a whole store that `import` restores, one learner, or what has changed."""

import csv
import sqlite3
import time
from contextlib import closing

import pytest

from edformer import Client, EdFormerError
from edformer.model.times import now_ms
from edformer.state import learner
from edformer.state.exporting import excerpts
from edformer.state.stores.urls import open_store
from tests.harness.commands import run
from tests.harness.histories import Watched

START = 1_700_000_000_000
USERS = [7, "=ann,\nlee"]


@pytest.fixture
def client(serve, store_url):
    with Client(str(serve(store_url).base_url)) as opened:
        yield opened


def event(user, row, **more):
    return {"user_id": user, "row_id": row, "content_id": row % 40, "timestamp": START + 60_000 * row, **more}


def use(client):
    """Gives two learners something of everything that a store keeps."""
    for user in USERS:
        client.events(
            event(user, row, score=row % 11 / 10, elapsed_time=0.1 + row, task_container_id=f"c{row // 3}")
            for row in range(10, 100)
        )
        client.events(
            [event(user, 3, answered_correctly=1, attributes={"a": '"=1",\n', "b": 1e-7, "c": True})]
        )
        client.predict(
            [event(user, 100, prior_question_elapsed_time=0.1), event(user, 101, content_type_id=1)]
        )
        client.events(
            [event(user, 102, timestamp=None, row_id=None, answered_correctly=0, elapsed_time=4321)]
        )
        client.feedback([{"user_id": user, "row_id": 50, "answered_correctly": 0, "user_answer": 2}])
        client.delete_event(user, 12)


def export(url, path, *flags):
    run("export", "--store", url, "--out", path, *flags)
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def known(client):
    asked = {"candidates": [1, 2, 3], "timestamp": START + 10**8}
    return [(client.history(user, limit=1000), client.rank(user, **asked)) for user in USERS]


@pytest.mark.parametrize(
    ("store_url", "name"),
    [("sqlite", "backup.csv"), ("redis", "backup.csv.gz"), ("cluster", "backup.parquet")],
    indirect=["store_url"],
)
def test_an_export_restores_the_same_store(client, serve, store_url, tmp_path, name):
    use(client)
    restored = store_url + "restored:"  # another file, or another prefix
    run("export", "--store", store_url, "--out", tmp_path / name)
    for added in 186, 0:
        assert f"Added {added} events" in run("import", tmp_path / name, "--store", restored).stderr
    with Client(str(serve(restored).base_url)) as other:
        for own in client, other:  # a time that was derived still follows a correction
            own.feedback([{"user_id": 7, "row_id": 99, "score": 0, "elapsed_time": 5}])
        (ours, our_ranks), (theirs, their_ranks) = (known(own)[0] for own in (client, other))
        ours["events"][-4]["received"] = theirs["events"][-4]["received"]
        assert (ours, known(client)[1][0]) == (theirs, known(other)[1][0])
        assert [one["answered_correctly"] for one in our_ranks["ranking"]] == pytest.approx(
            [one["answered_correctly"] for one in their_ranks["ranking"]], abs=1e-6
        )
    assert export(store_url, tmp_path / "a.csv", "--user", USERS[1]) == export(
        restored, tmp_path / "b.csv", "--user", USERS[1]
    )


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_sqlites_own_backup_of_a_running_service_has_open_groups_too(client, serve, tmp_path):
    use(client)
    client.predict([event(7, 200)], group_num=0)
    with closing(sqlite3.connect(tmp_path / "store.db")) as file:
        file.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    with Client(str(serve(f"sqlite:///{tmp_path}/backup.db").base_url)) as other:
        assert other.history(7, limit=1000) == client.history(7, limit=1000)
        assert other.feedback(group_num=0, answers_correct=[1])["applied"] == 1


def test_one_learner_is_exported_by_any_spelling_and_an_unknown_one_is_refused(client, store_url, tmp_path):
    use(client)
    rows = export(store_url, tmp_path / "one.csv", "--user", " 7.0")
    assert ({row["user_id"] for row in rows}, len(rows)) == ({"7"}, 93)
    with pytest.raises(EdFormerError, match="no learner '8'"):
        export(store_url, tmp_path / "one.csv", "--user", "8")


def moment():
    time.sleep(0.002)
    between = now_ms()
    time.sleep(0.002)
    return between


@pytest.mark.parametrize("store_url", ["sqlite", "redis", "cluster"], indirect=True)
def test_a_warehouse_that_applies_each_file_of_changes_has_the_whole_export(client, store_url, tmp_path):
    def by_event(rows):
        moving = "edformer_position", "prior_question_elapsed_time", "edformer_removed"
        return {
            (row["user_key"], row["row_id"]): {k: v for k, v in row.items() if k not in moving}
            for row in rows
        }

    steps = [
        (lambda: use(client), 188),
        (lambda: client.events([event(7, 5, score=1), event("leaver", 1, score=1)]), 2),
        (lambda: client.feedback([{"user_id": 7, "row_id": 20, "answered_correctly": 0}]), 1),
        (lambda: client.events([event(7, 5, score=0)]), 0),
        (lambda: client.delete_user("leaver"), 1),
        (lambda: client.delete_event(7, 30), 94),
        (lambda: client.delete_user(7) or client.events([event(7, 1, score=1)]), 2),
    ]
    warehouse = {}
    for step, size in steps:
        since = moment()
        step()
        rows = export(store_url, tmp_path / "changes.csv", "--since", since)
        void = {row["user_key"] for row in rows if row["edformer_removed"] == "true"}
        warehouse = {key: row for key, row in warehouse.items() if key[0] not in void}
        warehouse |= by_event(row for row in rows if row["edformer_removed"] == "false")
        assert (len(rows), warehouse) == (size, by_event(export(store_url, tmp_path / "all.csv")))
    assert "leaver" not in repr(export(store_url, tmp_path / "changes.csv", "--since", "2020-01-01"))
    with pytest.raises(EdFormerError, match="a file of changes"):
        run("import", tmp_path / "changes.csv", "--store", store_url)
    with pytest.raises(EdFormerError, match="in milliseconds"):
        export(store_url, tmp_path / "changes.csv", "--since", since // 1000)


def test_changes_are_found_without_reading_the_learners_who_have_none(client, store_url, monkeypatch):
    client.events(event(user, 1, score=1) for user in range(300))
    later = now_ms() + 3 * learner.INDEXED_EVERY
    monkeypatch.setattr("edformer.service.engine.predict.now_ms", lambda: later)
    client.events([event(5, 2, score=1)])
    with closing(open_store(store_url)) as store:
        watched = Watched(store)
        watched.changed_since, watched.keys = store.changed_since, None
        assert [part.log.events["row"].tolist() for part in excerpts(watched, later)] == [[], [2]]
    assert watched.bytes < 500
