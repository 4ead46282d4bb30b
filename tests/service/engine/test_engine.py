"""Several workers on one store, against a reference that keeps lists and predicts as `evaluate` does."""

import copy
import json
import os
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from edformer.errors import Conflict, NotFound
from edformer.model.backends.choice import open_backend
from edformer.model.backends.options import BackendOptions
from edformer.model.backends.runner import Runner
from edformer.model.catalogue import Catalogue
from edformer.model.events import Log, blank_events
from edformer.service.engine.engine import Engine
from edformer.service.operations.learners import Operations
from edformer.service.schemas.requests import EventsRequest, FeedbackRequest, PredictRequest, RankRequest
from edformer.service.settings import Settings
from edformer.state.exporting import excerpts
from edformer.state.stores.store import Read
from edformer.state.stores.urls import open_store
from edformer.training.evaluation.histories import Histories
from tests.harness.reference import as_events, in_order

LEARNERS = st.sampled_from(["7", "{a}:b/c"])
SEEDS = st.integers(0, 1000).map(np.random.default_rng)
START = 1_700_000_000_000
SHOWN = "user_id", "row_id", "content_id", "content_type_id", "timestamp", "task_container_id"


@pytest.fixture(scope="module")
def models(model, evaluator):
    """The test model, and the same with another catalogue."""
    own, other, listed = copy.copy(model), copy.copy(model), model.folder.catalogue
    shifted = dict(zip(listed.questions, list(listed.questions.values())[::-1], strict=True))
    other.folder = replace(model.folder, version="other", catalogue=Catalogue(shifted, listed.lectures))
    other.featuriser = other.folder.featuriser()
    events = blank_events(1)
    assert other.featuriser.marks(events) != model.featuriser.marks(events)
    assert other.featuriser.tag_sets.numbers == model.featuriser.tag_sets.numbers  # so back ends serve both
    # With three slots, the workers keep taking each other's.
    own.backend = open_backend(
        model.folder, model.featuriser.tag_sets, BackendOptions(cache_bytes=4 * model.backend.slot_bytes)
    )
    own.runner = other.runner = Runner(own.backend, model.folder.spec.window)
    return [own, own, other], evaluator._backend


class Machine(RuleBasedStateMachine):
    """Two workers have one model, and a third has another."""

    def __init__(self, store, models, backend, seen):
        super().__init__()
        self.models, self.backend, self.store, self.seen = models, backend, store, seen
        self.workers = [Operations(Engine(model, store, Settings())) for model in models]
        self.current, self.numbers = 0, count()
        self.arrived, self.groups = (
            {},
            [],
        )  # each learner's rows; a group holds (learner, row id, kind), or None
        seen["runs"] += 1
        self.stream = f"run {seen['runs']}"

    def teardown(self):
        for learner in self.arrived:
            self.workers[0].erase(learner)

    @property
    def worker(self):
        return self.workers[self.current]

    def change(self, request):
        (reply,) = self.worker.change([request])
        if isinstance(reply, Exception):
            raise reply
        return reply

    def expected(self, ordered):
        log = Log(["x"], np.array([0, len(ordered)]), as_events(ordered), {})
        scores = Histories.of_log(log, self.models[self.current].featuriser).predict(self.backend.windows)
        return {row["row_id"]: score for row, score in zip(ordered, scores[:, 0], strict=True)}

    def row(self, learner, row_id):
        return next((row for row in self.arrived.get(learner, []) if row["row_id"] == row_id), None)

    def new_rows(self, learners, size, containers, times, random):
        rows = []
        for learner in learners * size:
            number = next(self.numbers)
            late = {"on time": 0, "a little late": 12, "any": 2 * number}[times]
            row = {
                "user_id": learner,
                "row_id": number if random.random() < 0.5 else f"row {number}",
                "content_id": int(random.integers(60)) if random.random() < 0.9 else f"new {number % 3}",
                "content_type_id": int(random.random() < 0.1),
                "timestamp": None
                if random.random() < 0.05
                else START + 40_960 * int(number - random.integers(1 + late)),
                "task_container_id": {
                    "none": None,
                    "one": f"c{len(rows) // 99}",
                    "mixed": int(random.integers(2)),
                }[containers],
            }
            rows.append(row | ({"attributes": {"shown": number}} if random.random() < 0.2 else {}))
        return rows

    def record(self, rows):
        """Adds the new rows to the reference, and gives the prediction that each of `rows` must get."""
        new = [dict(row) for row in rows if self.row(row["user_id"], row["row_id"]) is None]
        for row in new:
            self.arrived.setdefault(row["user_id"], []).append(row)
        expected = {}
        for learner in {row["user_id"] for row in rows}:
            expected |= self.expected(ordered := in_order(self.arrived[learner]))
            self.seen["out of order"] += ordered != self.arrived[learner]
        for row in new:
            if not row["content_type_id"]:
                row.update(served=expected[row["row_id"]], version=self.models[self.current].folder.version)
        return expected

    def fill(self, number, random):
        """Outcomes for a group, applied to the reference. Returns the lists, and the reply's counts."""
        outcomes, options, counts = [], [], [0, 0, 0]
        for place in self.groups[number]:
            outcomes.append(None if random.random() < 0.1 else int(random.integers(2)))
            options.append(int(random.integers(4)))
            if place and place[2]:
                outcomes[-1] = options[-1] = -1
            elif place and outcomes[-1] is not None:
                row = self.row(*place[:2])
                counts[2 if row is None else int("answered_correctly" in row)] += 1
                if row and "answered_correctly" not in row:
                    row.update(answered_correctly=outcomes[-1], user_answer=options[-1])
        return outcomes, options, counts

    def send(self, rows, random):
        outcomes, options, _ = self.fill(-1, random) if self.groups else ([], [], None)
        reply = self.change(
            PredictRequest(
                rows=rows,
                stream=self.stream,
                group_num=len(self.groups),
                prior_group_answers_correct=outcomes,
                prior_group_responses=options,
                verbatim=True,
            )
        )
        self.groups.append([(row["user_id"], row["row_id"], row["content_type_id"]) for row in rows])
        expected = self.record(rows)
        assert {one["row_id"]: one["answered_correctly"] for one in reply["predictions"]} == pytest.approx(
            {row["row_id"]: expected[row["row_id"]] for row in rows if not row["content_type_id"]}, abs=1e-5
        )

    @initialize(random=SEEDS)
    def begin_with_a_long_history(self, random):
        self.arrive(["7"], int(random.integers(100, 420)), "mixed", "on time", False, random)

    @rule(
        learners=st.lists(LEARNERS, min_size=1, max_size=2),
        size=st.sampled_from([1, 1, 2, 5, 40, 70]),
        containers=st.sampled_from(["none", "mixed", "one"]),
        times=st.sampled_from(["any", "on time", "a little late"]),
        answered=st.booleans(),
        random=SEEDS,
    )
    def arrive(self, learners, size, containers, times, answered, random):
        rows = self.new_rows(learners, size, containers, times, random)
        if not answered:
            self.send(rows, random)
            return
        for row in rows:
            if not row["content_type_id"]:
                row.update(
                    answered_correctly=int(random.integers(2)), elapsed_time=float(random.integers(9000))
                )
        assert self.change(EventsRequest(events=rows, verbatim=True)) == {
            "recorded": len(rows),
            "duplicates": 0,
        }
        self.record(rows)

    def pick(self, random):
        rows = self.arrived["7"]
        return rows[random.integers(len(rows)) if random.random() < 0.5 else -1]

    @precondition(lambda self: self.arrived.get("7"))
    @rule(random=SEEDS, outcome=st.integers(0, 1))
    def send_again(self, random, outcome):
        row = self.pick(random)
        shown = {name: row[name] for name in SHOWN}
        with pytest.raises(Conflict):
            self.change(PredictRequest(rows=[shown | {"content_id": "another"}]))
        if not row["content_type_id"]:
            reply = self.change(EventsRequest(events=[shown | {"answered_correctly": outcome}]))
            assert reply == {"recorded": 0, "duplicates": 1}
            row.setdefault("answered_correctly", outcome)
        self.send([shown], random)

    @rule(random=SEEDS)
    def answer_a_group_late(self, random):
        number = int(random.integers(len(self.groups)))
        outcomes, options, counts = self.fill(number, random)
        reply = self.change(
            FeedbackRequest(stream=self.stream, group_num=number, answers_correct=outcomes, responses=options)
        )
        assert [reply["applied"], reply["duplicates"], len(reply["unknown"])] == counts

    @precondition(lambda self: self.arrived.get("7"))
    @rule(random=SEEDS, score=st.sampled_from([0.1, 0.5]))
    def correct(self, random, score):
        row = self.pick(random)
        if not row["content_type_id"]:
            new = {"score": score, "user_answer": 2, "elapsed_time": 4000.0}
            answer = {"user_id": 7, "row_id": row["row_id"], "attributes": {"hints": 2}, **new}
            reply = self.change(FeedbackRequest(answers=[answer, {**answer, "row_id": "never"}]))
            changed = row.get("score") != score
            assert reply == {
                "applied": changed,
                "duplicates": not changed,
                "unknown": [{"user_id": 7, "row_id": "never"}],
            }
            row.update(
                new, answered_correctly=int(score >= 0.5), attributes=row.get("attributes", {}) | {"hints": 2}
            )

    @precondition(lambda self: self.arrived.get("7"))
    @rule(random=SEEDS)
    def remove(self, random):
        row = self.pick(random)
        self.worker.remove_event(7, row["row_id"])
        self.arrived["7"].remove(row)
        with pytest.raises(NotFound):
            self.worker.remove_event(7, row["row_id"])

    @precondition(lambda self: len(self.groups) > 4)
    @rule(learner=LEARNERS)
    def erase(self, learner):
        self.worker.erase(learner)
        self.arrived.pop(learner, None)
        self.groups = [
            [None if not place or place[0] == learner else place for place in group] for group in self.groups
        ]

    @rule(number=st.integers(0, 2))
    def go_to_another_worker(self, number):
        self.current = number

    @rule(cache_mb=st.sampled_from([512, 512, 0]))
    def restart(self, cache_mb):
        """With no budget, a learner is evicted after every request."""
        engine = Engine(self.models[self.current], self.store, Settings(cache_mb=cache_mb))
        self.workers[self.current] = Operations(engine)

    @rule(learner=LEARNERS, question=st.integers(0, 59), back=st.sampled_from([0, 0, 0, 30]))
    def rank(self, learner, question, back):
        time = START + 40_960 * (next(self.numbers) - back)
        request = RankRequest(user_id=learner, candidates=["new 1", question, 61], timestamp=time)
        ranking = {
            one["content_id"]: one["answered_correctly"] for one in self.worker.rank(request)["ranking"]
        }
        ordered = in_order(
            [*self.arrived.get(learner, []), {"row_id": -1, "content_id": question, "timestamp": time}]
        )
        assert ranking[question] == pytest.approx(self.expected(ordered)[-1], abs=1e-5)

    @invariant()
    def the_store_holds_the_reference(self):
        logs = [part.log for part in excerpts(self.store)]
        assert {one for log in logs for one in log.learners} == {
            one for one in self.arrived if self.arrived[one]
        }
        for log in logs:
            rows = [in_order(self.arrived[learner]) for learner in log.learners]
            assert log.events.tobytes() == b"".join(as_events(own).tobytes() for own in rows)
            rows, details = [row for own in rows for row in own], log.details
            for name, field in ("served", "served"), ("score", "score"), ("elapsed_time", "elapsed"):
                np.testing.assert_allclose(details[field], [row.get(name, np.nan) for row in rows], atol=1e-5)
            assert details["version"].tolist() == [row.get("version", "").encode() for row in rows]
            assert [text and json.loads(text) for text in details["attributes"]] == [
                row.get("attributes") for row in rows
            ]
            self.seen["longest"] = max([self.seen["longest"], *np.diff(log.offsets)])
        self.seen["snapshots"] += self.store.read([Read("u:7", ["z"])])[0].values[0] is not None


@pytest.mark.parametrize("store_url", ["sqlite", "redis", "cluster"], indirect=True)
def test_workers_agree_with_a_plain_reference_and_with_evaluate(store_url, models):
    seen = Counter()
    chosen = settings(
        max_examples=int(os.environ.get("EDFORMER_TEST_EXAMPLES", 20)),
        stateful_step_count=30,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    with closing(open_store(store_url)) as store:
        run_state_machine_as_test(lambda: Machine(store, *models, seen), settings=chosen)
    assert (seen["longest"] > 400, seen["out of order"] > 10, seen["snapshots"] > 0) == (True, True, True)
