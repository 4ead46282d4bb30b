"""When SQLite syncs: with `synchronous = FULL`, at each commit that has written to the log."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from edformer.service.engine.engine import Engine
from edformer.service.operations.learners import Operations
from edformer.service.schemas.requests import PredictRequest
from edformer.service.settings import Settings
from edformer.state.stores.urls import open_store

FULL = 2


@pytest.fixture
def commits(model, tmp_path, monkeypatch):
    """Gives, for a batch of requests on a new store, whether each of its commits was synced."""
    synced, log = [], Path(f"{tmp_path}/db-wal")

    class Watching(sqlite3.Connection):
        def __exit__(self, *error):
            before = log.exists() and log.stat().st_size
            super().__exit__(*error)
            if log.exists() and log.stat().st_size > before:
                synced.append(self.execute("PRAGMA synchronous").fetchone() == (FULL,))

    def run(query, *requests):
        with closing(open_store(f"sqlite:///{tmp_path}/db{query}")) as store:
            synced.clear()
            replies = Operations(Engine(model, store, Settings())).change(list(requests))
        assert all("predictions" in reply for reply in replies)
        return synced

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Watching))
    return run


def request(learner, **group):
    return PredictRequest(rows=[{"user_id": learner, "content_id": 1}], **group)


def test_a_batch_is_one_commit_which_is_synced(commits):
    assert commits("", request(1), request(2)) == [True]
    assert commits("", request(1, group_num=0), request(2, group_num=1)) == [True]
    assert commits("", PredictRequest(rows=[], group_num=2)) == [True]


@pytest.mark.parametrize("query", ["?durable=false", "?synchronous=normal"])
def test_a_store_that_may_lose_writes_does_not_sync(commits, query):
    assert commits(query, request(1)) == [False]
