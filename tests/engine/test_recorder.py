import pytest

from edformer.api.schemas import FeedbackRequest, PredictRequest, RankRequest
from edformer.engine.engine import Engine
from edformer.engine.settings import Settings
from edformer.errors import Unavailable


class Watched:
    """A real store, whose calls are counted, and which lets a rival act just before a write."""

    def __init__(self, store):
        self.store, self.calls, self.fields, self.rival = store, 0, set(), None

    def read(self, reads):
        self.calls += 1
        self.fields |= {field for read in reads for field in read.fields}
        return self.store.read(reads)

    def write(self, writes):
        self.calls += 1
        rival, self.rival = self.rival, None
        if rival:
            rival()
        return self.store.write(writes)


@pytest.fixture
def watched(store):
    return Watched(store)


def rows(learners, ids, content=None):
    return [
        {"user_id": user, "row_id": n, "content_id": content or n % 500} for user in learners for n in ids
    ]


def test_round_trips_do_not_grow_with_the_learners(model, watched):
    engine = Engine(model, watched, Settings())
    for count in 1, 300:
        learners, stream = [f"{count}-{n}" for n in range(count)], str(count)
        engine.change([PredictRequest(rows=rows(learners, [0]), stream=stream, group_num=0)])
        watched.calls = 0
        prior = {"group_num": 1, "prior_group_answers_correct": [1] * count}
        (reply,) = engine.change([PredictRequest(rows=rows(learners, [1]), stream=stream, **prior)])
        assert (len(reply["predictions"]), watched.calls) == (count, 4)


def test_only_an_old_event_makes_a_request_read_the_whole_history(model, watched):
    engine = Engine(model, watched, Settings())

    def reads_chunks(request):
        watched.fields.clear()
        assert isinstance(engine.change([request])[0], dict)
        return "c0" in watched.fields

    def answer(row_id):
        return FeedbackRequest(answers=[{"user_id": 7, "row_id": row_id, "answered_correctly": 1}])

    engine.change([PredictRequest(rows=rows([7], range(3000)))])
    for number in range(3000, 3070):
        request = PredictRequest(rows=rows([7], [number]))
        assert not any(map(reads_chunks, [request, request, answer(number - 50), answer("never sent")]))
    assert reads_chunks(answer(5))


def test_a_learner_in_steady_state_costs_two_tokens_a_prediction(model, store, monkeypatch):
    engine, made, go_on = Engine(model, store, Settings()), [], model.featuriser.go_on

    def counting(*arguments):
        result = go_on(*arguments)
        made.append(len(result[0]))
        return result

    monkeypatch.setattr(model.featuriser, "go_on", counting)
    engine.change([PredictRequest(rows=rows([7], range(200)))])
    for number in range(200, 220):
        answer = {"user_id": 7, "row_id": number - 1, "answered_correctly": number % 2}
        engine.change([FeedbackRequest(answers=[answer])])
        engine.rank(RankRequest(user_id=7, candidates=[1]))
        engine.change([PredictRequest(rows=rows([7], [number], number % 50 + 1))])
    assert made[1:] == [2] * 19


def test_a_lost_race_is_run_again_and_a_conflict_after_a_write_is_a_503(model, store, watched):
    engine, rival = Engine(model, watched, Settings()), Engine(model, store, Settings())
    watched.rival = lambda: rival.change([PredictRequest(rows=rows([7], [0]))])
    engine.change([PredictRequest(rows=rows([7, 8], [1]))])
    assert [event["row_id"] for event in rival.tutor.history(7, 0, 10)["events"]] == [0, 1]

    watched.rival = lambda: rival.change([PredictRequest(rows=rows([7], [2], content=99))])
    (reply,) = engine.change([PredictRequest(rows=rows([7, 8], [2]))])
    assert isinstance(reply, Unavailable)
    assert rival.tutor.user(8)["events"] == 2
