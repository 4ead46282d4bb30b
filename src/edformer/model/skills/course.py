"""Joins a curriculum and what was fitted of learning into the tables that tracing reads."""

import numpy as np

from edformer.model.events import Events, answered
from edformer.model.features.featuriser import FeatureSettings
from edformer.model.skills.curriculum import Curriculum
from edformer.model.skills.learning import Learning
from edformer.model.skills.odds import Array
from edformer.model.skills.tracing import ANSWER, DAY, Course

ASSUMED_LONGEST_GAP = 30 * DAY  # for a model that does not record its own


def course_of(curriculum: Curriculum, learning: Learning, features: FeatureSettings) -> Course:
    """A model knows only as much forgetting as its log could show."""
    pool = curriculum.pool(np.append(curriculum.codes, -1))  # no question has the code -1
    depth, least = curriculum.depth[pool.skill], np.full(len(pool.codes), curriculum.size)
    np.minimum.at(least, pool.question, depth)

    def by_skill(fitted: dict[str, float], default: float) -> Array:
        own = fitted if learning.kind == curriculum.kind else {}
        return np.array([*(own.get(skill, default) for skill in curriculum.skills), default])

    return Course(
        learning.constants,
        float(learning.margin),
        float(features.times and (features.longest_gap or ASSUMED_LONGEST_GAP)),
        np.searchsorted(pool.question, np.arange(len(pool.codes) + 1)),
        pool.skill,
        (depth == least[pool.question]).astype(np.int32),
        np.cumsum([0, *map(len, curriculum.requires), 0]),
        np.array([other for others in curriculum.requires for other in others], np.int64),
        curriculum.typical,
        np.bincount(curriculum.in_use.skill, minlength=curriculum.size).clip(1),
        curriculum.typical + learning.constants.start + by_skill(learning.starts, 0.0),
        by_skill(learning.rates, 1.0),
    )


def answers_of(curriculum: Curriculum, events: Events) -> Array:
    """An ANSWER for each answered question."""
    kept = answered(events)
    rows = curriculum.rows(events["content"][kept])
    answers = np.empty(len(rows), ANSWER)
    answers["question"], answers["easiness"] = (
        rows % (len(curriculum.codes) + 1),
        curriculum.easiness_of(rows),
    )
    answers["time"], answers["outcome"] = events["time"][kept], events["outcome"][kept]
    return answers
