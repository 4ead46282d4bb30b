"""Scores questions as if each were a learner's next event. Nothing is recorded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edformer.model.attributes import Attributes
from edformer.model.backends.runner import Runner
from edformer.model.events import EVENT, Event, Events
from edformer.model.features.featuriser import Featuriser
from edformer.model.features.running import RunningScan
from edformer.state.learner import Learner

Codes = Sequence[int] | NDArray[np.int64]


class Moment(NamedTuple):
    """What is known of a question that might come next, whichever it is."""

    event: Event  # with its times
    attributes: Attributes | None = None


class CandidateScorer:
    """Scores candidates after the first `size` events of a scan."""

    def __init__(self, runner: Runner, scan: RunningScan, size: int, moment: Moment) -> None:
        self._runner, self._scan, self._size, self._moment = runner, scan, size, moment

    def chances(self, codes: Codes) -> NDArray[np.float64]:
        candidates = candidates_at(self._moment.event, codes)
        candidates = self._scan.featuriser.attributes.alike(candidates, self._moment.attributes)
        step, chances = self._runner.candidates_at_once, np.empty(len(candidates))
        for first in range(0, len(candidates), step):
            some = candidates[first : first + step]
            chances[first : first + step] = self._runner.score_candidates(self._scan, self._size, some)[:, 0]
        return chances


def as_next(learner: Learner, moment: Moment) -> tuple[Moment, Events | None]:
    event, earlier = learner.checked().history.as_next(moment.event)
    return Moment(event, moment.attributes), earlier


@contextmanager
def scorer_for(
    featuriser: Featuriser, runner: Runner, learner: Learner, moment: Moment
) -> Iterator[CandidateScorer]:
    """A scorer for a learner who is held. At a past time, it sees only what came before."""
    moment, earlier = as_next(learner, moment)
    if earlier is None:
        yield CandidateScorer(runner, learner.scan, len(learner.history), moment)
    else:
        with scorer_after(featuriser, runner, earlier, moment) as scorer:
            yield scorer


@contextmanager
def scorer_after(
    featuriser: Featuriser, runner: Runner, events: Events, moment: Moment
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
