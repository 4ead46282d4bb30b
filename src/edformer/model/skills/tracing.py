"""One pass over a learner's answers that keeps each skill's state. Training and the service both run it.

A skill's level is the logit of a right answer to its typical question. Each answer moves it as a Kalman
filter would, and adds what the answer teaches. Once a skill is practised, only its own answers and time move
it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edformer.model.events import NO_TIME
from edformer.model.features.compiled import cached, compiled, unlocked
from edformer.model.skills.learning import Constants
from edformer.model.skills.odds import Array

HOUR, DAY = 3_600_000, 86_400_000
SPACING = 6 * HOUR  # right answers so far apart are spaced
SPACING_ANSWERS = 20  # and so are those without times that have so many of the learner's answers between them
FIRST_ANSWERS = 3
LEAST_CORRECT = 3  # the fewest right answers with which a skill is mastered
RECENT_ANSWERS = 10
_HIGHEST = 6.0  # the largest level of either sign
_LOWEST_TO_GAIN = -2.0  # a lower level learns no faster than this one
_MOST_WRONG = 7  # after n wrong answers in a row, a skill's chance is at most this over n

SKILL = np.dtype(
    [
        ("skill", "<i4"),
        ("attempts", "<i4"),
        ("correct", "<i4"),
        ("leading", "<i4"),  # answers to questions that have no skill which comes earlier by requirements
        ("pattern", "<i4"),  # the last RECENT_ANSWERS outcomes, the newest in the lowest bit
        ("streak", "<i4"),  # how many of the latest outcomes are alike, negated if they are wrong
        ("questions", "<i4"),  # how many different ones were answered
        ("solved", "<i4"),  # those whose latest answer was right
        ("spaced", "<i4"),  # right answers that came long after the last that counts here
        ("last_answer", "<i4"),  # its number among all the learner's answers
        ("spaced_answer", "<i4"),
        ("last_time", "<i8"),
        ("spaced_time", "<i8"),
        ("level", "<f8"),  # just after the last answer
        ("variance", "<f8"),
        ("first_level", "<f8"),  # before any answer
        ("early_level", "<f8"),  # after FIRST_ANSWERS
        ("general", "<f8"),  # the learner's general ability at the last answer
        ("surprise", "<f8"),  # the last answer's outcome, less its chance
    ]
)
LEARNER = np.dtype([("answers", "<i8"), ("skills", "<i8"), ("ability", "<f8"), ("variance", "<f8")])
UNMET, WRONG, RIGHT = range(3)
ANSWER = np.dtype([("question", "<i8"), ("time", "<i8"), ("easiness", "<f8"), ("outcome", "<i8")])
"""`question` is a row of the curriculum, or one past the last for a question that it does not have."""


class Course(NamedTuple):
    """All that tracing and the rules of mastery need of a model."""

    constants: Constants
    margin: float  # see `Learning`
    longest_gap: float  # ms; a longer absence counts as this, and with 0 nothing is forgotten
    first_pairs: Array  # by question: its skills are `pair_skills[first_pairs[q] : first_pairs[q + 1]]`
    pair_skills: Array
    pair_leads: Array
    first_required: Array  # by skill: it requires `required[first_required[s] : first_required[s + 1]]`
    required: Array
    typical: Array  # the rest are by skill
    sizes: Array  # how many questions it has in use, or 1
    starts: Array
    rates: Array


class State(NamedTuple):
    learner: Array  # one LEARNER
    skills: Array  # a SKILL for each that was practised, and room for more
    places: NDArray[np.int32]  # by skill: 1 more than its place in `skills`, or 0
    met: NDArray[np.int8]  # by question: UNMET, WRONG or RIGHT

    @classmethod
    def new(cls, course: Course, room: int = 0) -> "State":
        learner = np.array([(0, 0, 0.0, course.constants.general_variance)], LEARNER)
        places, met = np.zeros(len(course.typical), np.int32), np.zeros(len(course.first_pairs) - 1, np.int8)
        return cls(learner, np.zeros(room, SKILL), places, met)


def forgettable(constants: Constants, level: Any, first_level: Any) -> Any:
    """The logits that a skill loses in the end."""
    return constants.fading * np.maximum(level - first_level - constants.floor, 0.0)


def stability(constants: Constants, spaced: Any) -> Any:
    """In ms."""
    return DAY * constants.stability * np.maximum(spaced, 1) ** constants.spacing


def share_lost(absence: Any, stability: Any) -> Any:
    """Of what is forgettable. Nothing is lost within a sitting, and then it goes by a power of the time."""
    return 1 - 1 / np.sqrt(1 + np.maximum(absence - HOUR, 0.0) / stability)


def gain(constants: Constants, rate: Any, level: Any, attempts: Any) -> Any:
    """The logits that the next answer teaches, if it is right. `rate` is the skill's own factor."""
    room = np.exp(-constants.saturation * np.maximum(level, _LOWEST_TO_GAIN))
    return constants.rate * rate * room * (1.0 + attempts) ** -constants.tiring


_forgettable, _stability = compiled(forgettable), compiled(stability)
_share_lost, _gain = compiled(share_lost), compiled(gain)


@cached
def trace(course: Course, state: State, answers: Array) -> None:
    """Counts the answers. The state must have room for all their skills."""
    _trace(course, state, answers, np.empty((0, 3)), 0)


@unlocked
def predictions(course: Course, state: State, answers: Array, offsets: Array, logits: Array) -> None:
    """Traces the learners between `offsets`. For each skill of each answer, `logits` gets a row.

    It has the level that a teacher is shown at that time, the logit for that very question, and the level
    after the skill's answer before, or NaN if the skill has too few right answers to be mastered.
    """
    made, learner = 0, state.learner[0]
    for number in range(len(offsets) - 1):
        own = answers[offsets[number] : offsets[number + 1]]
        learner.answers = learner.skills = 0
        learner.ability, learner.variance = 0.0, course.constants.general_variance
        made = _trace(course, state, own, logits, made)
        for answer in own:
            state.met[answer.question] = UNMET
        for place in range(learner.skills):
            state.places[state.skills[place].skill] = 0


@compiled
def _trace(course: Course, state: State, answers: Array, logits: Array, made: int) -> int:
    constants, learner = course.constants, state.learner[0]
    for answer in answers:
        first, stop = course.first_pairs[answer.question], course.first_pairs[answer.question + 1]
        met = state.met[answer.question]
        weight = (1.0 if met == UNMET else constants.repeat_weight) * (stop - first) ** -constants.sharing
        before = learner.ability
        logit = constants.start + before + constants.slope * answer.easiness + _familiarity(constants, met)
        step, learner.variance = _filtered(
            logit, learner.variance, 1.0 if met == UNMET else constants.repeat_weight
        )
        learner.ability += step * (answer.outcome - _sigmoid(logit))
        learner.variance += constants.general_drift
        for pair in range(first, stop):
            skill = _state_of(course, state, course.pair_skills[pair], before)
            earlier = skill.level if skill.correct >= LEAST_CORRECT else math.nan
            shown, logit = _move(course, state, skill, answer, weight, before)
            if len(logits):
                logits[made, 0], logits[made, 1], logits[made, 2] = shown, logit, earlier
                made += 1
            skill.general = learner.ability
            skill.leading += course.pair_leads[pair]
            _count(skill, answer, met, learner.answers)
        if answer.question < len(state.met) - 1:  # unknown questions share one row, and are not repeats
            state.met[answer.question] = WRONG + answer.outcome
        learner.answers += 1
    return made


@compiled
def _state_of(course: Course, state: State, number: int, ability: float) -> Any:
    constants, learner = course.constants, state.learner[0]
    if not state.places[number]:
        skill = state.skills[learner.skills]
        learner.skills += 1
        state.places[number] = learner.skills
        skill.skill, skill.attempts, skill.correct, skill.leading, skill.pattern = number, 0, 0, 0, 0
        skill.streak = skill.questions = skill.solved = skill.spaced = 0
        skill.last_time = skill.spaced_time = NO_TIME
        skill.level = skill.first_level = course.starts[number] + constants.general_share * ability
        skill.variance = constants.skill_variance + constants.general_share**2 * learner.variance
        skill.general = ability
    return state.skills[state.places[number] - 1]


@compiled
def _move(
    course: Course, state: State, skill: Any, answer: Any, weight: float, ability: float
) -> tuple[float, float]:
    """Moves the skill's level by an answer. It returns the level before, and the logit for this question."""
    constants, number, met, lost = course.constants, skill.skill, state.met[answer.question], 0.0
    if skill.last_time != NO_TIME and answer.time != NO_TIME:
        absence = min(float(answer.time) - float(skill.last_time), course.longest_gap)
        share = _share_lost(absence, _stability(constants, skill.spaced))
        lost = share * _forgettable(constants, skill.level, skill.first_level)
    shown, size = skill.level - lost, max(course.sizes[number], skill.questions + (met == UNMET))

    # The level includes the familiarity of the skill's average question, and this one has its own.
    usual = skill.solved * constants.after_right + (skill.questions - skill.solved) * constants.after_wrong
    own = _familiarity(constants, met)
    offset = constants.slope * (answer.easiness - course.typical[number]) + own - usual / size
    warm = 0.0
    if skill.attempts:
        lingers = math.exp((skill.last_answer + 1 - state.learner[0].answers) / constants.cooling)
        warm = lingers * constants.warmth
        offset += warm + lingers * constants.momentum * skill.surprise
    level = shown + constants.transfer * (ability - skill.general)
    step, variance = _filtered(level + offset, skill.variance + constants.doubt * lost, weight)
    chance, rate = _sigmoid(level + offset), course.rates[number] * _readiness(course, state, number)
    taught = weight * _gain(constants, rate, level + warm, skill.attempts)
    level += constants.recovery * lost
    if_right = level + step * (1 - chance) + taught + (constants.after_right - own) / size
    if_wrong = level - step * chance + taught * constants.wrong_rate + (constants.after_wrong - own) / size

    # These rules hold whatever was fitted.
    if_right = max(if_right, skill.level if skill.streak >= 2 else shown)
    if_wrong = min(if_wrong, shown if skill.streak <= -2 else if_right)
    wrong = 1 - skill.streak
    if wrong > _MOST_WRONG:
        if_wrong = min(if_wrong, math.log(_MOST_WRONG / (wrong - _MOST_WRONG)))
    skill.level = min(
        max(if_right if answer.outcome else if_wrong, min(shown, -_HIGHEST)), max(skill.level, _HIGHEST)
    )
    skill.variance, skill.surprise = variance + constants.skill_drift * weight, answer.outcome - chance
    return shown, shown + offset


@compiled
def _readiness(course: Course, state: State, number: int) -> float:
    lowest = math.inf
    for other in course.required[course.first_required[number] : course.first_required[number + 1]]:
        place, unseen = (
            state.places[other],
            course.starts[other] + course.constants.general_share * state.learner[0].ability,
        )
        lowest = min(lowest, state.skills[place - 1].level if place else unseen)
    return 1.0 if lowest == math.inf else _sigmoid(lowest) ** course.constants.readiness


@compiled
def _count(skill: Any, answer: Any, met: int, number: int) -> None:
    right = answer.outcome
    skill.attempts += 1
    skill.correct += right
    skill.pattern = (skill.pattern << 1 | right) & ((1 << RECENT_ANSWERS) - 1)
    skill.streak = max(skill.streak, 0) + 1 if right else min(skill.streak, 0) - 1
    skill.questions += met == UNMET
    skill.solved += right - (met == RIGHT)
    skill.last_answer, skill.last_time = number, max(skill.last_time, answer.time)
    if skill.attempts == FIRST_ANSWERS:
        skill.early_level = skill.level
    if answer.time == NO_TIME or skill.spaced_time == NO_TIME:
        is_spaced = number - skill.spaced_answer > SPACING_ANSWERS
    else:
        is_spaced = float(answer.time) - float(skill.spaced_time) >= SPACING
    if right and (is_spaced or not skill.spaced):
        skill.spaced, skill.spaced_time, skill.spaced_answer = skill.spaced + 1, answer.time, number


@compiled
def _familiarity(constants: Constants, met: int) -> float:
    return constants.after_right if met == RIGHT else constants.after_wrong if met == WRONG else 0.0


@compiled
def _filtered(logit: float, variance: float, weight: float) -> tuple[float, float]:
    """How far a unit of surprise moves an estimate, and the estimate's variance afterwards."""
    chance = _sigmoid(logit)
    variance = 1 / (1 / variance + weight * max(chance * (1 - chance), 0.1))
    return weight * variance, variance


@compiled
def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))
