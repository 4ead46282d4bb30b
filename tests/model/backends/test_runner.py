from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edformer.model.backends.choice import open_backend
from edformer.model.backends.options import BackendOptions
from edformer.model.backends.runner import Effort, Runner
from edformer.model.events import UNKNOWN, blank_events
from edformer.model.features.running import RunningScan
from edformer.model.features.window import Span


@pytest.fixture(scope="module")
def histories(held_out):
    longest = np.argsort(-np.diff(held_out.offsets))[:5]
    return [held_out.history(learner)[:210] for learner in longest]


def runner_with(model, cache_bytes, folder=None):
    backend = open_backend(
        folder or model.folder, model.featuriser.tag_sets, BackendOptions(cache_bytes=cache_bytes)
    )
    return Runner(backend, model.folder.spec.window)


def span(model, stop, wanted=1):
    start = model.folder.spec.window.anchor(stop - 1)
    return Span(start, max(start, stop - wanted), stop)


def in_full(model, events, own):
    [scores] = model.backend.windows([model.featuriser.history_tokens(events[: own.stop])[own.start :]])
    return scores[own.first - own.start :]


def test_cached_equals_uncached_across_anchors_late_feedback_and_eviction(model, histories):
    random, effort, histories = np.random.default_rng(0), Effort(), [events.copy() for events in histories]
    scans = [RunningScan.of(model.featuriser, events) for events in histories]
    assert len(histories[0]) == 210
    for stop in range(1, 211):
        spans = [span(model, min(stop, len(events)), random.integers(1, 12)) for events in histories]
        for events, scan, own in zip(histories, scans, spans, strict=True):
            if random.random() < 0.1:
                events["outcome"][changed := max(0, own.stop - random.integers(1, 20))] = UNKNOWN
                scan.rewind(changed + 1)
        if stop % 70 == 0:
            crowd = [(RunningScan.of(model.featuriser, histories[0]), span(model, 2)) for _ in range(200)]
            model.runner.score(crowd, Effort())
        scored = model.runner.score(list(zip(scans, spans, strict=True)), effort)
        for events, own, scores in zip(histories, spans, scored, strict=True):
            np.testing.assert_allclose(scores, in_full(model, events, own), atol=1e-5)
    assert 0.7 < effort.stepped / effort.windows < 1


def test_threads_that_take_each_others_slots_do_not_disturb_each_other(model, histories):
    runner = runner_with(model, 4 * model.backend.slot_bytes)

    def play(events):
        scan = RunningScan.of(model.featuriser, events)
        return np.concatenate(
            [runner.score([(scan, span(model, stop))], Effort())[0] for stop in range(1, 101)]
        )

    with ThreadPoolExecutor(5) as pool:
        for events, scores in zip(histories, pool.map(play, histories), strict=True):
            np.testing.assert_allclose(scores, in_full(model, events, Span(0, 0, 100)), atol=1e-5)


@pytest.mark.parametrize("cache_bytes", [0, 1 << 20])
def test_candidates_score_as_if_each_came_next(model, histories, cache_bytes):
    runner, scan, candidates = (
        runner_with(model, cache_bytes),
        RunningScan.of(model.featuriser, histories[0]),
        blank_events(70),
    )
    candidates["content"] = np.arange(70)
    for size in 0, 1, 127, 128:
        scores = runner.score_candidates(scan, size, candidates)
        for at in 0, 69:
            expected = in_full(model, np.append(histories[0][:size], candidates[at]), span(model, size + 1))
            np.testing.assert_allclose(scores[at], expected[0], atol=1e-5)


def test_the_cache_keeps_to_its_budget(model, histories):
    runner = runner_with(model, 4 << 20)
    runner.score(
        [(RunningScan.of(model.featuriser, histories[0]), span(model, 2)) for _ in range(60)], Effort()
    )
    assert (
        0.9 * (4 << 20)
        < runner.cache_bytes
        < sum(array.nbytes for array in runner._backend._cache)
        <= 4 << 20
    )


def test_a_failed_call_leaves_no_unfilled_slot_to_be_trusted(model, histories, monkeypatch):
    scan = RunningScan.of(model.featuriser, histories[1])
    model.runner.score([(scan, span(model, 45))], Effort())
    with monkeypatch.context() as patch:
        patch.setattr(model.backend, "steps", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            model.runner.score([(scan, span(model, 50))], Effort())
    [scores] = model.runner.score([(scan, span(model, 51))], Effort())
    np.testing.assert_allclose(scores, in_full(model, histories[1], span(model, 51)), atol=1e-5)
