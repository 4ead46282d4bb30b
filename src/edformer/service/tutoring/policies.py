"""A policy says which skills to ask about, and why. Each is a pure function of the learner's standing."""

from collections.abc import Callable
from typing import Final, NamedTuple

import numpy as np

from edformer.model.skills.odds import Array, sigmoid
from edformer.model.skills.tracing import Course, gain
from edformer.service.tutoring.standing import DUE, LEARNING, UNSEEN, Standing

REASONS: Final = "new", "weak", "due", "consolidate", "placement", "stuck", "random"
NEW, WEAK, OVERDUE, CONSOLIDATE, PLACEMENT, STUCK, RANDOM = range(len(REASONS))

# These three were chosen on simulated learners of three kinds: see `docs/tutoring.md`.
TRUST_IN_RATES = 0.75  # the power of the differences between skills' rates that counts
SPACING_POWER = 0.25
LATER_ANSWERS = 20  # how many answers a skill is taken to get after the one that it requires
STUCK_SHARE = 0.5  # of its value that a stuck skill keeps
SHARPNESS = 16  # tickets are a value to this power, so that luck decides only between near ties
SETTLING = 8  # answers over which that power is reached, so that a new class does not start in step
MIXED = 0.3  # a question with several skills counts as this much further from the target
TELLING_CHANCE = 0.6  # an answer says most at even odds, or a little above where one can guess


class Plan(NamedTuple):
    """Arrays by skill."""

    tickets: Array  # how likely the skill is to be drawn; 0 for never
    reason: Array
    target: float | None = None  # the chance to aim at, if the policy has its own
    mixed: float = MIXED
    heeds_locks: bool = True


class Situation(NamedTuple):
    course: Course
    standing: Standing
    offered: Array  # by skill: whether the request allows any of its questions
    locked: Array  # by skill: whether it waits for a skill that it requires


def practice(situation: Situation) -> Plan:
    """Favours the skills in which one more answer is expected to teach most."""
    course, standing, offered, locked = situation
    status, skills, open_ = standing.status, standing.skills, offered & ~locked
    requiring = np.arange(len(skills)).repeat(np.diff(course.first_required))
    value = expected_learning(course, standing, requiring) * open_
    value[standing.stuck] *= STUCK_SHARE

    # After an answer in a stuck skill, what it requires has a turn. That and what is due count as the best.
    last = np.where(skills["attempts"] > 0, skills["last_answer"], -1)
    needed = np.zeros(len(skills), bool)
    needed[course.required[standing.stuck[requiring] & (last[requiring] > last[course.required])]] = True
    value[(needed | (status == DUE)) & open_] = value.max()

    # Practice teaches more when it is spaced, which a log of mixed practice can hardly show.
    value *= np.where(last < 0, 1, np.minimum(standing.idle / max(open_.sum(), 1), 1)) ** SPACING_POWER
    reason = np.full(len(skills), CONSOLIDATE)
    for own, chosen in (
        (WEAK, weak_skills(standing)),
        (NEW, status == UNSEEN),
        (OVERDUE, status == DUE),
        (STUCK, needed),
    ):
        reason[chosen] = own
    return Plan(_tickets(value, min(1, skills["attempts"].sum() / SETTLING)), reason)


def expected_learning(course: Course, standing: Standing, requiring: Array) -> Array:
    """By skill: how much one more answer would raise its chance, and those of the skills that require it.

    `requiring` has the skill for each entry of `course.required`.
    """
    constants, attempts = course.constants, standing.skills["attempts"]
    ready = np.ones(len(attempts))
    np.minimum.at(ready, requiring, sigmoid(standing.level[course.required]))
    level = standing.level + constants.warmth * (attempts > 0) * np.exp(
        (1 - standing.idle) / constants.cooling
    )
    chance, rate = sigmoid(level), (course.rates * ready**constants.readiness) ** TRUST_IN_RATES
    taught = gain(constants, rate, level, attempts) * (chance + (1 - chance) * constants.wrong_rate)
    value = np.maximum(sigmoid(level + taught) - chance, 1e-9)
    opened = np.bincount(course.required, value[requiring], len(value)) * constants.readiness * (1 - chance)
    return value + LATER_ANSWERS * opened * taught  # type: ignore[no-any-return]


def weak_skills(standing: Standing) -> Array:
    """Those with a wrong answer that are below even odds, or in the lowest quarter of all practised ones."""
    practised = np.sort(standing.level[:-1][standing.status[:-1] != UNSEEN])
    lowest_quarter = practised[len(practised) // 4 - 1] if len(practised) >= 4 else 0.0
    low = (standing.level <= max(lowest_quarter, 0)) & (standing.level < standing.threshold)
    return low & (standing.status == LEARNING) & (standing.skills["correct"] < standing.skills["attempts"])  # type: ignore[no-any-return]


def review(situation: Situation) -> Plan:
    standing = situation.standing
    tickets = (standing.status == DUE) * sigmoid(-standing.level)
    return Plan(tickets, np.full(len(tickets), OVERDUE))


def placement(situation: Situation) -> Plan:
    """Favours the skills whose intervals one answer would narrow most."""
    chance, variance = sigmoid(situation.standing.level), situation.standing.variance
    information = TELLING_CHANCE * (1 - TELLING_CHANCE)
    narrowing = (chance * (1 - chance)) ** 2 * variance**2 * information / (1 + variance * information)
    reason = np.full(len(chance), PLACEMENT)
    return Plan(_tickets(narrowing * situation.offered), reason, TELLING_CHANCE, mixed=0.0, heeds_locks=False)


def _tickets(value: Array, settled: float = 1.0) -> Array:
    return np.where(value > 0, np.maximum(value / max(value.max(), 1e-30), 1e-6) ** (SHARPNESS * settled), 0)


POLICIES: dict[str, Callable[[Situation], Plan]] = {
    "practice": practice,
    "review": review,
    "placement": placement,
}
