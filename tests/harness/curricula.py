"""Small curricula and histories for the tests of tutoring, which need no trained model."""

import numpy as np

from edformer.model.catalogue import Catalogue, Content
from edformer.model.events import blank_events
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.skills.curriculum import Curriculum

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
    """Answers to a question of `grid` that is a little harder than the typical one."""
    return [(100 * skill + 14, int(outcome)) for outcome in outcomes]
