"""A learner's skills, next questions and forecasts: holds the learner, and lends `tutoring` the model."""

from hashlib import blake2b

import numpy as np

from edformer.model.events import NO_TIME, QUESTION
from edformer.model.ids import NO_ID
from edformer.model.skills.odds import Array, sigmoid
from edformer.model.skills.tracing import State
from edformer.service.engine.candidates import Moment, scorer_for
from edformer.service.engine.model import Model
from edformer.service.tutoring.choice import RECENT, Choice, Known, NextQuery, choose
from edformer.service.tutoring.forecast import ALL_OR_NOTHING, Forecast, forecast
from edformer.service.tutoring.progress import Progress
from edformer.service.tutoring.standing import Standing, assess
from edformer.state.learner import Learner
from edformer.state.residents import Residents

QUESTIONS_A_SKILL = 5  # in a test that is given by its skills


class Tutor:
    """A moment without a time is that of the learner's last event."""

    def __init__(self, residents: Residents, model: Model, mastery: float) -> None:
        self._residents, self._model, self._mastery = residents, model, mastery

    def standing(self, learner_id: str, at: int | None) -> Standing | None:
        """The learner's standing in every skill, or None for an unknown learner."""
        with self._residents.hold([learner_id]) as [learner]:
            return (
                self._assess(learner, NO_TIME if at is None else at)[0] if learner.checked().history else None
            )

    def next(self, learner_id: str, query: NextQuery, moment: Moment) -> tuple[list[Choice], Standing]:
        model = self._model
        with self._residents.hold([learner_id]) as [learner]:
            (standing, state), size = self._assess(learner, moment.event.time), len(learner.history)
            latest = learner.history.events(max(0, size - 3 * RECENT))
            seed = blake2b(f"{query.policy} {size} {learner_id}".encode(), digest_size=8).digest()
            with scorer_for(model.featuriser, model.runner, learner, moment) as scorer:
                known = Known(
                    standing, latest["content"][latest["kind"] == QUESTION], state.met, scorer.chances
                )
                random = np.random.default_rng(int.from_bytes(seed))
                return choose(model.curriculum, model.course, known, query, random), standing

    def forecast(
        self, learner_id: str, questions: Array | None, skills: Array, moment: Moment, pass_mark: float
    ) -> tuple[Forecast, bool]:
        """For a test of these questions, or else of these skills. It also tells if the learner is known."""
        model = self._model
        with self._residents.hold([learner_id]) as [learner]:
            (standing, state), is_known = self._assess(learner, moment.event.time), bool(learner.history)
            if questions is None:
                chances = sigmoid(standing.level[skills]).repeat(QUESTIONS_A_SKILL)
            else:
                skills = model.curriculum.pool(questions).skill
                with scorer_for(model.featuriser, model.runner, learner, moment) as scorer:
                    chances = scorer.chances(questions)
            general = float(state.learner["variance"][0])
        shares = np.bincount(skills, minlength=len(standing.level)) / len(skills)
        codes = [NO_ID] * len(chances) if questions is None else questions.tolist()
        scoring = model.folder.vocabulary.scoring
        scores = scoring.distributions(codes, chances) if scoring else ALL_OR_NOTHING
        return forecast(chances, general + float(shares**2 @ standing.variance), pass_mark, scores), is_known

    def _assess(self, learner: Learner, at: int) -> tuple[Standing, State]:
        """At a time before the learner's last, later events are left out. Those without a time are kept."""
        curriculum, course, history = self._model.curriculum, self._model.course, learner.checked().history
        if NO_TIME < at < history.latest_time():
            events = history.events()
            progress = Progress(course).count(curriculum, course, events[events["time"] <= at])
        else:
            progress = learner.tally if isinstance(learner.tally, Progress) else Progress(course)
            learner.tally, at = (
                progress.count(curriculum, course, history.events(progress.counted)),
                max(at, history.latest_time()),
            )
        return assess(course, progress.state, at, self._mastery), progress.state
