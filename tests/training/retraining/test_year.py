"""A school year of simulated learners, against one `edformer serve` that never stops."""

import shutil
from dataclasses import replace

import numpy as np
import orjson
import pytest

from edformer import Client, Predictor
from edformer.client.replay import rows_of
from edformer.model.blocks import learner_of_events, places_of_events
from edformer.model.events import QUESTION
from edformer.model.folder.contents import read_folder
from edformer.training.datasets.source import open_log
from tests.harness.commands import files_of, run
from tests.harness.redis import wait_until
from tests.harness.service import START_SECONDS, Service
from tests.harness.traffic import Traffic

QUICKLY = "--preset=baby", "--max-steps=8"
# One wild step. With more, the network recovers to about the margin that `retrain` lets through.
BADLY = "--trust=1", "--learning-rate=0.9", "--max-steps=1"


def events_of(log, wanted):
    """As a product sends them to `/events`."""
    rows = rows_of(
        log, list(zip(learner_of_events(log.offsets)[wanted], np.flatnonzero(wanted), strict=True))
    )
    return [
        row | ({"answered_correctly": outcome, "user_answer": option} if kind == QUESTION else {})
        for row, (kind, outcome, option) in zip(
            rows, log.events[["kind", "outcome", "option"]][wanted].tolist(), strict=True
        )
    ]


def marked_by(log, question, key):
    events = log.events.copy()
    own = (events["content"] == question) & (events["kind"] == QUESTION)
    events["outcome"][own] = events["option"][own] == key
    return replace(log, events=events)


def chances(methods, learners, questions):
    rankings = (methods.rank(learner, questions)["ranking"] for learner in learners)
    by_id = ({one["content_id"]: one["answered_correctly"] for one in own} for own in rankings)
    return np.array([[own[id_] for id_ in questions] for own in by_id])


def send(methods, events):
    for start in range(0, len(events), 5000):
        methods.events(events[start : start + 5000])


@pytest.mark.usefixtures("without_saved_models")
def test_a_year_from_a_catalogue_alone_fails_no_request_and_loses_no_skill(
    untrained_path, simulated, shared_redis, tmp_path
):
    model, url = shutil.copytree(untrained_path, tmp_path / "model"), f"{shared_redis.url}?prefix=year:"
    store, right = ("--store", url), open_log(simulated / "train.csv").block(0)
    question = int(np.bincount(right.events["content"][right.events["kind"] == QUESTION]).argmax())
    key = read_folder(model).catalogue.questions[str(question)].correct_option
    log = marked_by(right, question, (key + 1) % 4)
    autumn = places_of_events(log.offsets) < 0.7 * np.diff(log.offsets).repeat(np.diff(log.offsets))
    pupils, versions = log.learners[:40], []

    def edit_catalogue(text):
        (tmp_path / "edit.csv").write_text(text)
        return run("add-questions", model, tmp_path / "edit.csv")

    def wait_for_the_service():
        versions.append(read_folder(model).version)
        wait_until(lambda: traffic.answered[versions[-1]], "the new model to serve", START_SECONDS)
        assert [(one["id"], one["name"], one["requires"]) for one in client.skills()["skills"]] == skills

    edit_catalogue(f"question_id,correct_answer\n{question},{(key + 1) % 4}\n")
    with (
        Service(model, url, "--cache-mb=32") as service,
        Client(service.url, retry_seconds=0) as client,
        Traffic(service.port, (0.1, 0.3)) as traffic,
    ):
        skills = [(one["id"], one["name"], one["requires"]) for one in client.skills()["skills"]]
        assert len(skills) == 20
        assert all(name for _, name, _ in skills)
        wait_for_the_service()
        assert client.next("newcomer")["questions"]

        send(client, events_of(log, autumn))
        decided = orjson.loads(run("retrain", model, *store, "--json", *QUICKLY).stdout)
        assert (decided["replaced"], decided["verdict"]) == (True, "better")
        assert (decided["old"]["model_version"], decided["model_version"]) == (
            versions[0],
            read_folder(model).version,
        )
        wait_for_the_service()

        send(client, events_of(log, ~autumn))
        files = files_of(model)
        said = run("retrain", model, *store, *BADLY).stdout
        assert "Kept the old model: the new one is worse" in said
        assert files_of(model) == files

        edit_catalogue("question_id,part,tags\nfailed,1,0\npassed,1,0\n")
        late = [
            {"user_id": pupil, "content_id": id_, "answered_correctly": int(id_ == "passed")}
            for pupil in pupils
            for id_ in ("failed", "passed")
        ]
        send(client, late)
        wait_for_the_service()
        [[failed, passed]] = chances(client, log.learners[-1:], ["failed", "passed"])
        assert failed == pytest.approx(passed, abs=1e-6)

        run("remeasure", model, *store)
        said = edit_catalogue(f"question_id,correct_answer\n{question},{key}\n").stderr
        assert "edformer regrade" in said
        wait_for_the_service()
        [[failed, passed]] = chances(client, log.learners[-1:], ["failed", "passed"])
        assert passed > failed + 0.4

        asked = log.learners, [question, question + 1, 7]
        before = chances(client, *asked)
        regraded = orjson.loads(run("regrade", model, *store, "--json").stdout)
        assert regraded["changed"] == (log.events["outcome"] != right.events["outcome"]).sum() > 50
        with Predictor(model, cache_mb=0) as rightly:
            send(rightly, [*events_of(right, autumn), *events_of(right, ~autumn), *late])
            expected = chances(rightly, *asked)
        np.testing.assert_allclose(chances(client, *asked), expected, atol=1e-5)
        assert abs(before - expected).max() > 0.05

        run("rollback", model, "--to", versions[1])
        wait_for_the_service()
        assert not read_folder(model).vocabulary.remeasured
        assert client.question(question)["correct_answer"] == key  # the catalogue stays
    assert traffic.failures == []
    assert len(set(versions)) == 5
