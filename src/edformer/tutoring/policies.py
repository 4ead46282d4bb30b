"""A policy says which skills to ask about, and why. Each is a pure function of the learner's standing."""

from collections.abc import Callable
from typing import Final, NamedTuple

import numpy as np

from edformer.tutoring.odds import Array, sigmoid
from edformer.tutoring.standing import DUE, LEARNING, MASTERED, UNSEEN, Standing

REASONS: Final = "new", "weak", "due", "consolidate", "placement"
NEW, WEAK, OVERDUE, CONSOLIDATE, PLACEMENT = range(5)

WEAK_BELOW = 0.6  # the chance of a typical question
TICKETS = {WEAK: 1.0, OVERDUE: 2.0, CONSOLIDATE: 1.0}  # of one skill, in the draw
MASTERED_TICKETS = 0.02
NEW_SHARE = 0.25  # of the draws, while there are skills to open
TELLING_CHANCE = 0.6  # an answer says most at even odds, or a little above where one can guess


class Plan(NamedTuple):
    """Arrays by skill."""

    tickets: Array  # how likely it is to be drawn; 0 for never
    reason: Array
    target: float | None = None  # the chance to aim at, if the policy has its own


class Situation(NamedTuple):
    standing: Standing
    offered: Array  # by skill: whether the request leaves any of its questions
    locked: Array  # by skill: whether it is unseen, and requires an offered one that was never mastered


def practice(situation: Situation) -> Plan:
    standing, offered, locked = situation
    status, evidence = standing.status, standing.evidence
    wrong = evidence.attempts - evidence.correct
    weak = (
        (status == LEARNING)
        & (wrong > 0)
        & ((sigmoid(standing.level) < WEAK_BELOW) | (wrong > evidence.correct))
    )
    reason = np.select([status == UNSEEN, status == DUE, weak], [NEW, OVERDUE, WEAK], CONSOLIDATE)
    tickets = np.select([reason == one for one in TICKETS], list(TICKETS.values()), 0.0)
    tickets = np.where(status == MASTERED, MASTERED_TICKETS, tickets) * offered
    # However many there are to open, together they take a fixed share.
    new = offered & ~locked & (status == UNSEEN)
    tickets[new] = max(tickets.sum() * NEW_SHARE / (1 - NEW_SHARE), 2.0) / max(new.sum(), 1)
    return Plan(tickets, reason)


def review(situation: Situation) -> Plan:
    standing = situation.standing
    tickets = (standing.status == DUE) * sigmoid(-standing.level)
    return Plan(tickets, np.full(len(tickets), OVERDUE))


def placement(situation: Situation) -> Plan:
    """Skills count by how much one answer would narrow their intervals. The power leaves only near ties."""
    standing = situation.standing
    chance, variance = sigmoid(standing.level), standing.evidence.variance
    information = TELLING_CHANCE * (1 - TELLING_CHANCE)
    narrowing = (chance * (1 - chance)) ** 2 * variance**2 * information / (1 + variance * information)
    return Plan((narrowing / narrowing.max()) ** 8, np.full(len(chance), PLACEMENT), TELLING_CHANCE)


POLICIES: dict[str, Callable[[Situation], Plan]] = {
    "practice": practice,
    "review": review,
    "placement": placement,
}
