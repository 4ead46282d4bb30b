"""Asks the model about a learner as if they were in the middle of a study session, or sitting."""

import numpy as np

from edformer.model.backends.runner import Runner
from edformer.model.events import UNKNOWN, Event, Events, answered, container_starts
from edformer.model.features.featuriser import Featuriser
from edformer.model.ids import FIRST_HASHED
from edformer.service.engine.candidates import candidates_at, scorer_after
from edformer.service.tutoring.curriculum import Curriculum
from edformer.service.tutoring.forgetting import Clock
from edformer.service.tutoring.odds import Array


class Sitting:
    """Scores questions at later times, leaving out the dip that follows any break.

    The first answer after a break is worse than those that follow, in every skill, and that is not
    forgetting. So for a later time, the learner's last answered container is moved to just before that time,
    to open the sitting. Moving it would make its own skills seem freshly practised, so for questions of those
    skills the sitting opens with an unknown, unanswered question instead.
    """

    def __init__(
        self, featuriser: Featuriser, runner: Runner, events: Events, curriculum: Curriculum, clock: Clock
    ) -> None:
        self._featuriser, self._runner, self._events = featuriser, runner, events
        self._curriculum, self._clock = curriculum, clock
        last_answer = np.flatnonzero(answered(events)).max(initial=0)
        self._opening = np.flatnonzero(container_starts(events[: last_answer + 1])).max(initial=0)
        self._opening_skills = curriculum.pool(events["content"][self._opening :]).skill
        self._moment = _usual_moment(events[runner.rule.anchor(len(events)) :])

    def chances(self, codes: Array, times: Array) -> Array:
        pairs, back = np.unique(np.column_stack([codes, times]), axis=0, return_inverse=True)
        candidates, pool = candidates_at(self._moment, pairs[:, 0]), self._curriculum.pool(pairs[:, 0])
        candidates["time"] = times = pairs[:, 1]
        later, shared = times > self._clock.last + self._clock.pause, np.zeros(len(times), bool)
        shared[pool.question[np.isin(pool.skill, self._opening_skills)]] = True
        chances = np.empty(len(candidates))
        chances[~later] = self._after(self._events, candidates[~later])
        for time in np.unique(times[later]):
            for opened, own in (self._moved, ~shared), (self._with_unknown, shared):
                if (asked := later & own & (times == time)).any():
                    chances[asked] = self._after(opened(time - self._clock.pause), candidates[asked])
        return chances[back.ravel()]

    def _after(self, events: Events, candidates: Events) -> Array:
        with scorer_after(self._featuriser, self._runner, events, self._moment) as scorer:
            return scorer.chances_of(candidates)

    def _moved(self, time: int) -> Events:
        events = self._events.copy()
        events["time"][self._opening :] = time
        return events

    def _with_unknown(self, time: int) -> Events:
        unknown = candidates_at(self._moment._replace(time=time), [FIRST_HASHED])  # no id has this hash
        return np.concatenate([self._events, unknown])


def _usual_moment(events: Events) -> Event:
    """An event with the learner's usual recent `prior_elapsed` and `prior_explanation`, for candidates."""
    elapsed, explained = events["prior_elapsed"], events["prior_explanation"]
    elapsed, explained = elapsed[elapsed >= 0], explained[explained != UNKNOWN]
    return Event(
        0,
        0,
        prior_elapsed=float(np.median(elapsed)) if len(elapsed) else np.nan,
        prior_explanation=round(explained.mean()) if len(explained) else UNKNOWN,
    )
