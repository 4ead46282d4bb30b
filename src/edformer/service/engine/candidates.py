"""Scores questions as if each were a learner's next event. Nothing is recorded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from edformer.model.backends.runner import Runner
from edformer.model.events import EVENT, Event, Events
from edformer.model.features.featuriser import Featuriser
from edformer.model.features.running import RunningScan
from edformer.state.learner import Learner

Codes = Sequence[int] | NDArray[np.int64]


class CandidateScorer:
    """Scores candidates after the first `size` events of a scan, with the times that `moment` has."""

    def __init__(self, runner: Runner, scan: RunningScan, size: int, moment: Event) -> None:
        self._runner, self._scan, self._size, self._moment = runner, scan, size, moment

    def chances(self, codes: Codes) -> NDArray[np.float64]:
        return self.chances_of(candidates_at(self._moment, codes))

    def chances_of(self, candidates: Events) -> NDArray[np.float64]:
        step, chances = self._runner.candidates_at_once, np.empty(len(candidates))
        for first in range(0, len(candidates), step):
            some = candidates[first : first + step]
            chances[first : first + step] = self._runner.score_candidates(self._scan, self._size, some)[:, 0]
        return chances


@contextmanager
def scorer_for(
    featuriser: Featuriser, runner: Runner, learner: Learner, moment: Event
) -> Iterator[CandidateScorer]:
    """A scorer for a learner who is held. At a past time, it sees only what came before."""
    moment, earlier = learner.checked().history.as_next(moment)
    if earlier is None:
        yield CandidateScorer(runner, learner.scan, len(learner.history), moment)
    else:
        with scorer_after(featuriser, runner, earlier, moment) as scorer:
            yield scorer


@contextmanager
def scorer_after(
    featuriser: Featuriser, runner: Runner, events: Events, moment: Event
) -> Iterator[CandidateScorer]:
    """A scorer with its own copy of a history, which needs no learner to be held."""
    scan = RunningScan.of(featuriser, events)
    try:
        yield CandidateScorer(runner, scan, len(events), moment)
    finally:
        runner.forget(scan)


def candidates_at(moment: Event, codes: Codes) -> Events:
    """Candidate events for the questions with these codes, with the times that `moment` has."""
    candidates = np.frombuffer(bytearray(np.array([moment], EVENT).tobytes() * len(codes)), EVENT)
    candidates["content"] = codes
    return candidates
