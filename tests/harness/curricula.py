"""Small curricula and histories for the tests of tutoring, which need no trained model."""

from typing import NamedTuple

import numpy as np

from edformer.model.catalogue import Catalogue, Content
from edformer.model.events import NO_TIME, blank_events
from edformer.model.features.featuriser import FeatureSettings
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.skills.course import course_of
from edformer.model.skills.curriculum import Curriculum
from edformer.model.skills.learning import Learning
from edformer.model.skills.tracing import DAY
from edformer.service.tutoring.progress import Progress
from edformer.service.tutoring.standing import assess

MINUTE = 60_000


def curriculum_of(questions, skills=None, easiness=None, answers=None, drift=0.0):
    """`easiness` and `answers` are by question, in the order of `questions`."""
    count = len(questions)
    easiness, answers = list(easiness or [0.0] * count), list(answers or [10] * count)
    vocabulary = Vocabulary(
        list(questions),
        [],
        [],
        [],
        0,
        [one + drift for one in easiness],
        easiness,
        [0.0] * count,
        answers,
        0.0,
    )
    return Curriculum(vocabulary, Catalogue(questions, skills=skills or {}))


def grid(skills=5, each=30, described=None, retired=()):
    """Question 100 * s + k is the k-th of skill s, from hard to easy, at the same easiness in every skill."""
    ids = [100 * skill + at for skill in range(skills) for at in range(each)]
    questions = {str(id_): Content(tags=(str(id_ // 100),), retired=id_ in retired) for id_ in ids}
    return curriculum_of(questions, described, np.tile(np.linspace(-2, 2, each), skills).tolist())


def history(*answers):
    """From pairs of a question and its outcome, a minute apart."""
    events = blank_events(len(answers))
    events["row"], events["time"] = np.arange(len(answers)), MINUTE * np.arange(len(answers))
    events["content"], events["outcome"] = np.array(answers, int).reshape(-1, 2).T
    return events


def practised(skill, outcomes):
    """Answers to a skill's questions in `grid`, from the typical one outwards."""
    return [
        (100 * skill + (14 + (at + 1) // 2 * (-1) ** at) % 30, int(outcome))
        for at, outcome in enumerate(outcomes)
    ]


class Teacher(NamedTuple):
    """Judges histories as the service does, with no network."""

    curriculum: Curriculum
    course: object

    @classmethod
    def of(cls, curriculum, learning=None, features=None):
        features = features or FeatureSettings(longest_gap=300 * DAY)
        return cls(curriculum, course_of(curriculum, learning or Learning(), features))

    def state(self, events):
        return Progress(self.course).count(*self, events).state

    def standing(self, events, at=None, mastery=0.8):
        at = int(events["time"].max(initial=NO_TIME)) if at is None else at
        return assess(self.course, self.state(events), at, mastery)
