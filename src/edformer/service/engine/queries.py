"""What can be asked about a learner without recording anything: their chances, and their past."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edformer.errors import NotFound
from edformer.model.backends.runner import Effort, Runner
from edformer.model.events import LECTURE, QUESTION, Events, answered
from edformer.model.features.featuriser import Featuriser
from edformer.model.features.running import RunningScan
from edformer.service.engine.candidates import Moment, as_next, scorer_after, scorer_for
from edformer.service.engine.slices import Sliced
from edformer.state.entries import Entry, Text
from edformer.state.history import History
from edformer.state.learner import Learner
from edformer.state.residents import Residents

SMALL_PART = 16  # a query of at most 1/16 of a slice does not queue with the large ones


class Summary(NamedTuple):
    events: int
    answered: int
    correct: int
    lectures: int


class Page(NamedTuple):
    total: int  # the learner's events
    events: dict[int, tuple[Entry, Text]]  # by index
    computed: dict[int, float]  # by index: the chance of each question that was recorded with no prediction


class Queries:
    def __init__(self, residents: Residents, featuriser: Featuriser, runner: Runner) -> None:
        self._residents, self._featuriser, self._runner = residents, featuriser, runner

    def is_large(self, candidates: int) -> bool:
        """Whether a query with this many candidates goes to the queue that scores in slices."""
        return candidates > self._runner.candidates_at_once // SMALL_PART

    def chances(
        self, learner_id: str, questions: Sequence[int], moment: Moment
    ) -> Sliced[NDArray[np.float64]]:
        """Each question's chance of a right answer, if it came next.

        A query of several slices works on a copy of the history, so that the learner is free between them.
        """
        step, chances = self._runner.candidates_at_once, []
        if self.is_large(len(questions)):
            yield len(questions)
        with self._residents.hold([learner_id]) as [learner]:
            if len(questions) <= step:
                with scorer_for(self._featuriser, self._runner, learner, moment) as scorer:
                    return scorer.chances(questions)
            moment, earlier = as_next(learner, moment)
            events = learner.history.for_scan() if earlier is None else earlier
        with scorer_after(self._featuriser, self._runner, events, moment) as scorer:
            for first in range(0, len(questions), step):
                if first:
                    yield len(questions) - first
                chances.append(scorer.chances(questions[first : first + step]))
        return np.concatenate(chances)

    def summary(self, learner_id: str) -> Summary:
        with self._residents.hold([learner_id]) as [learner]:
            events = _known(learner).events()
        outcomes, lectures = events["outcome"][answered(events)], events["kind"] == LECTURE
        return Summary(len(events), len(outcomes), int(outcomes.sum()), int(lectures.sum()))

    def page(self, learner_id: str, offset: int, limit: int) -> Page:
        """Some of the learner's events. A negative offset counts from the end."""
        with self._residents.hold([learner_id]) as [learner]:
            history = _known(learner)
            total, indices = len(history), range(len(history))[offset:][:limit]
            numbers = {index: history.number(index) for index in indices}
            page = {
                index: (history.entry(at), Text.parse(history.lines[at])) for index, at in numbers.items()
            }
            wanted = [at for at, (one, _) in page.items() if one.kind == QUESTION and math.isnan(one.served)]
            events = history.for_scan(0, indices.stop if wanted else 0)
        return Page(total, page, self._past_chances(events, wanted) if wanted else {})

    def _past_chances(self, events: Events, indices: list[int]) -> dict[int, float]:
        """The chances that this model would have predicted for the events at `indices` of a whole history."""
        scan, chances = RunningScan.of(self._featuriser, events), dict[int, float]()
        try:
            for span in self._runner.rule.spans_of(indices):
                [scores] = self._runner.score([(scan, span)], Effort())
                chances.update(enumerate(scores[:, 0].tolist(), span.first))
        finally:
            self._runner.forget(scan)
        return {index: chances[index] for index in indices}


def _known(learner: Learner) -> History:
    if not learner.checked().history:
        raise NotFound("there is no such learner", "user_id")
    return learner.history
