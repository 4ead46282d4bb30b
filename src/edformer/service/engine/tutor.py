"""A learner's skills and next questions: reads their history, and lets `tutoring` ask the model."""

from hashlib import blake2b

import numpy as np

from edformer.model.backends.runner import Runner
from edformer.model.events import Event, Events
from edformer.model.features.featuriser import Featuriser
from edformer.service.engine.candidates import scorer_for
from edformer.service.engine.sitting import Sitting
from edformer.service.tutoring.choice import Choice, NextQuery, choose, offered_skills
from edformer.service.tutoring.curriculum import Curriculum
from edformer.service.tutoring.evidence import weigh
from edformer.service.tutoring.forgetting import Clock, Probe
from edformer.service.tutoring.odds import Array
from edformer.service.tutoring.standing import Standing, assess
from edformer.state.residents import Residents


class Tutor:
    def __init__(
        self,
        residents: Residents,
        featuriser: Featuriser,
        runner: Runner,
        curriculum: Curriculum,
        mastery: float,
    ) -> None:
        self._residents, self._featuriser, self._runner = residents, featuriser, runner
        self._curriculum, self._mastery = curriculum, mastery

    def standing(self, learner_id: str, at: int | None) -> Standing | None:
        """The learner's standing in every skill, or None for an unknown learner."""
        with self._residents.hold([learner_id]) as [learner]:
            events = learner.checked().history.events()
        if not len(events):
            return None
        events = events if at is None else events[events["time"] <= at]  # events with no time are kept
        every = np.arange(self._curriculum.size) != self._curriculum.no_skill
        return self._assess(events, at, every, in_full=True)

    def next(
        self, learner_id: str, query: NextQuery, moment: Event, at: int | None
    ) -> tuple[list[Choice], Standing]:
        """Chooses the next questions. Their chances are computed with the times that `moment` has."""
        offered = offered_skills(query, self._curriculum.size)
        with self._residents.hold([learner_id]) as [learner]:
            events = learner.checked().history.events()
            standing = self._assess(events, at, offered, in_full=False)
            seed = blake2b(f"{query.policy} {len(events)} {learner_id}".encode(), digest_size=8).digest()
            random = np.random.default_rng(int.from_bytes(seed))
            with scorer_for(self._featuriser, self._runner, learner, moment) as scorer:
                return choose(
                    self._curriculum, standing, events, query, offered, scorer.chances, random
                ), standing

    def _assess(self, events: Events, at: int | None, skills: Array, in_full: bool) -> Standing:
        """Assesses `skills`. Without `in_full`, the model is asked only what decides a status."""
        evidence = weigh(self._curriculum, events, self._mastery)
        clock = Clock.of(events, self._featuriser.settings)
        probe = Probe(
            self._curriculum,
            evidence,
            Sitting(self._featuriser, self._runner, events, self._curriculum, clock).chances,
        )
        asked = skills if in_full else skills & evidence.passes
        return assess(probe, evidence, clock, at, self._mastery, asked, dates=in_full)
