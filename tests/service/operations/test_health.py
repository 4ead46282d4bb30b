from copy import copy
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from edformer import Client
from edformer.service.engine.engine import Engine
from edformer.service.engine.live import Live
from edformer.service.engine.observed import today
from edformer.service.operations.health import describe
from edformer.service.settings import Settings
from edformer.state.scores import Tally, add_tally
from edformer.training.evaluation.scores import score
from tests.harness.redis import Redis

RANDOM = np.random.default_rng(0)
WIDE, NARROW = RANDOM.uniform(0.2, 0.95, 3000), RANDOM.uniform(0.68, 0.72, 3000)


def observe(engine, served, truth, question=1):
    outcomes = (np.random.default_rng(1).random(len(served)) < truth).astype(int)
    engine.observed.add(
        engine.model.folder.version,
        [(*pair, question) for pair in zip(served.tolist(), outcomes.tolist(), strict=True)],
    )
    return outcomes


@pytest.mark.parametrize(
    ("served", "truth", "status", "words"),
    [
        (WIDE, WIDE, "good", "about as right"),
        (NARROW, NARROW, "good", "about as right"),  # a policy that keeps to its target leaves little AUC
        (WIDE[:199], 0, "unknown", "there are 199"),
        (WIDE, WIDE - 0.15, "warning", "has drifted"),
        (WIDE[:1000], 1 - WIDE[:1000], "failing", "is wrong"),
        (WIDE, WIDE.mean(), "failing", "is wrong"),
    ],
)
def test_the_verdict_follows_the_answers(model, store, served, truth, status, words):
    observe(engine := Engine(model, store, Settings()), served, truth)
    health = describe(engine)["health"]
    assert (health["status"], words in health["verdict"]) == (status, True), health


def test_every_worker_shows_the_scores_of_all_by_day_and_version(model, store):
    first, second = (Engine(model, store, Settings()) for _ in range(2))
    outcomes = np.concatenate(
        [observe(first, WIDE[:2000], WIDE[:2000]), observe(second, WIDE[2000:], WIDE[2000:])]
    )
    for version, days in (model.folder.version, 3), (model.folder.version, 7), ("before", 5):
        add_tally(store, today() - days, version, Tally.of(WIDE, np.zeros(3000), 0))
    Live(first).save()
    said, expected = describe(second), score(outcomes, WIDE)
    by_tenth = abs(np.bincount((10 * WIDE).astype(int), WIDE - outcomes)).sum() / len(WIDE)
    assert said["last_day"]["auc"] == pytest.approx(expected.auc, abs=1e-3)
    assert said["last_day"]["log_loss"] == pytest.approx(expected.log_loss)
    assert said["last_day"]["calibration_error"] == pytest.approx(by_tenth, abs=1e-5)
    assert [one["live"]["answers"] for one in (*said["days"], said, *said["other_versions"])] == [
        3000,
        3000,
        6000,
        3000,
    ]
    assert said["health"]["verdict"].startswith("Over the last week, the model is wrong")
    Live(second).save()
    assert describe(first)["health"] == describe(second)["health"] == said["health"]


def test_unknown_questions_and_age_are_reported(model, store):
    old = copy(model)
    old.folder = replace(model.folder, trained=model.folder.trained - timedelta(100))
    observe(engine := Engine(old, store, Settings()), WIDE[:300], WIDE[:300], question=10**6)
    health = describe(engine)["health"]
    assert (health["status"], health["age_days"] >= 100) == ("warning", True)
    assert "100% of the last day's answers were to questions that the catalogue lacks" in health["verdict"]
    assert "days ago" in health["verdict"]


def test_a_store_that_is_down_is_reported_and_scores_wait_for_it(serve):
    with Redis() as server, Client(str((http := serve(server.url)).base_url)) as client:
        client.events([{"user_id": 7, "content_id": 1, "score": 1}])
        server.kill()
        assert [client.model()["health"][name] for name in ("status", "store_up")] == ["failing", False]
        assert "\nedformer_store_up 0.0" in http.get("/metrics").text
        server.restart()
        assert client.model()["live"]["answers"] == 1
