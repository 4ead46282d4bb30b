"""Where a learner stands in each skill at one moment. `docs/tutoring.md` states these rules for teachers."""

from typing import Any, Final, NamedTuple

import numpy as np

from edformer.model.events import NO_TIME
from edformer.model.skills.odds import Array, logit, sigmoid
from edformer.model.skills.tracing import (
    FIRST_ANSWERS,
    HOUR,
    LEAST_CORRECT,
    RECENT_ANSWERS,
    SKILL,
    Course,
    State,
    forgettable,
    share_lost,
    stability,
)

STATUSES: Final = "unseen", "learning", "mastered", "due"
UNSEEN, LEARNING, MASTERED, DUE = range(4)
INTERVAL = 1.2816  # standard deviations to each side, for 80%
LEAST_PROOFS = 2  # different questions answered rightly or, in a skill with only one, spaced right answers
STUCK_RIGHT = 4  # a stuck skill has at most so many of its last RECENT_ANSWERS right
_LATEST = 1 << 62  # nothing falls due after this time, so that no sum overflows


class Standing(NamedTuple):
    """Arrays by skill."""

    skills: Array  # a SKILL each; that of an unseen one has only zeros
    status: Array
    level: Array  # the logit of a typical question being right
    variance: Array
    due: Array  # a time, or NO_TIME
    stuck: Array
    idle: Array  # the learner's answers since the skill's last, counting that one
    threshold: float  # the level of mastery

    def columns(self) -> dict[str, list[Any]]:
        """What users are shown of each skill, by field."""
        skills, level, margin = self.skills[:-1], self.level[:-1], INTERVAL * np.sqrt(self.variance[:-1])
        chance, attempts = sigmoid(level), skills["attempts"]
        change = (chance - sigmoid(skills["early_level"])).round(4)
        return {
            "status": [STATUSES[status] for status in self.status[:-1].tolist()],
            "chance": chance.round(4).tolist(),
            "low": sigmoid(level - margin).round(4).tolist(),
            "high": sigmoid(level + margin).round(4).tolist(),
            "attempts": attempts.tolist(),
            "correct": skills["correct"].tolist(),
            "last_time": _where((attempts > 0) & (skills["last_time"] != NO_TIME), skills["last_time"]),
            "due": _where(self.due[:-1] != NO_TIME, self.due[:-1]),
            "stuck": self.stuck[:-1].tolist(),
            "change": _where(attempts >= FIRST_ANSWERS, change),
        }


def _where(known: Array, values: Array) -> list[Any]:
    return np.where(known, values.astype(object), None).tolist()  # type: ignore[call-overload,no-any-return]


def assess(course: Course, state: State, at: int, mastery: float) -> Standing:
    """`at` is not before any answer that the state has, or it is NO_TIME."""
    constants, [(answers, count, ability, doubt)] = course.constants, state.learner.tolist()
    skills = np.frombuffer(bytes(SKILL.itemsize) + state.skills[:count].tobytes(), (np.void, SKILL.itemsize))
    skills = np.frombuffer(skills.take(state.places), SKILL)
    seen, threshold, last_time = state.places > 0, float(logit(mastery)), skills["last_time"]
    level = np.where(seen, skills["level"], course.starts + constants.general_share * ability)
    variance = np.where(
        seen, skills["variance"], constants.skill_variance + constants.general_share**2 * doubt
    )

    proofs = np.where(course.sizes > 1, skills["solved"], skills["spaced"])
    mastered = level >= threshold + course.margin
    mastered &= (proofs >= LEAST_PROOFS) & (skills["correct"] >= LEAST_CORRECT) & (skills["streak"] > -2)
    mastered[-1] = False  # it stands for the questions that have no skill
    status, due = np.where(mastered, MASTERED, np.where(seen, LEARNING, UNSEEN)), np.full(len(level), NO_TIME)
    stuck = (skills["attempts"] >= RECENT_ANSWERS) & (np.bitwise_count(skills["pattern"]) <= STUCK_RIGHT)
    stuck &= ~mastered & (skills["streak"] < LEAST_CORRECT)

    if course.longest_gap and at != NO_TIME:
        most = forgettable(constants, level, skills["first_level"]) * (seen & (last_time != NO_TIME))
        lasting = stability(constants, skills["spaced"])
        lowest = level - most * share_lost(course.longest_gap, lasting)
        falls = np.flatnonzero(mastered & (lowest < threshold) & (last_time < _LATEST))
        lasts = HOUR + lasting[falls] * ((1 - (level[falls] - threshold) / most[falls]) ** -2 - 1)
        due[falls] = last_time[falls] + 1 + lasts.clip(max=_LATEST / 2).astype(np.int64)
        status[falls[due[falls] <= at]] = DUE
        lost = most * share_lost(np.minimum(at - last_time.astype(float), course.longest_gap), lasting)
        level, variance = level - lost, variance + constants.doubt * lost
    return Standing(skills, status, level, variance, due, stuck, answers - skills["last_answer"], threshold)
