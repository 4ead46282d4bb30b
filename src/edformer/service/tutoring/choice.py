"""From a policy's skills to questions: draw a skill, shortlist by easiness, and only then ask the model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edformer.model.skills.curriculum import Curriculum, Pool
from edformer.model.skills.odds import Array, sigmoid
from edformer.model.skills.tracing import UNMET, Course
from edformer.service.tutoring.policies import POLICIES, RANDOM, Situation
from edformer.service.tutoring.requirements import locked_skills
from edformer.service.tutoring.standing import Standing

RECENT = 20  # the learner's last questions, up to this many, are held back as repeats
SHORTLIST = 12  # the questions shortlisted for the model to score, for each that is asked for
NEAR = 0.05  # chances that differ by less than this are equally good, so luck chooses

# Penalties that hold a question back. Each outweighs all those before it together.
SAME_SKILL, OPENS_LOCKED, REPEAT = 1.0, 2.0, 4.0


class NextQuery(NamedTuple):
    policy: str
    questions: int  # how many
    target: float
    pool: Pool  # its questions sorted by code, and its pairs by skill
    skills: Array | None  # their numbers, or None for all
    exclude: Array  # codes


class Known(NamedTuple):
    """What is known of the learner."""

    standing: Standing
    recent: Array  # the codes of their last questions, answered or not
    met: Array  # see `tracing.State`
    ask: Callable[[Array], Array]  # gives the model's chances for the questions with these codes


class Choice(NamedTuple):
    code: int
    chance: float
    skill: int
    reason: int


def choose(
    curriculum: Curriculum, course: Course, known: Known, query: NextQuery, random: np.random.Generator
) -> list[Choice]:
    standing, pool, allowed = known.standing, query.pool, np.ones(len(query.pool.codes), bool)
    allowed[_places(pool, query.exclude)[0]] = False
    offered = pool.totals(allowed[pool.question], curriculum.size) > 0
    if query.skills is not None:
        offered &= np.isin(np.arange(curriculum.size), query.skills)
    if query.policy == "random":
        return _at_random(pool, allowed[pool.question] & offered[pool.skill], known, query.questions, random)
    locked = locked_skills(curriculum, standing, offered)
    plan = POLICIES[query.policy](Situation(course, standing, offered, locked))
    target = query.target if plan.target is None else plan.target
    reluctance = np.where(allowed, _reluctance(pool, known.recent, locked & plan.heeds_locks), np.inf)
    last = curriculum.skills_of(known.recent[-1]) if len(known.recent) else np.arange(0)
    turns = _turns(pool, plan.tickets * offered, reluctance, last, query.questions, random)
    if not turns:
        return []

    # Each skill's shortlist is long enough for all the turns that may fall to it.
    length, shortlists = SHORTLIST + query.questions // len(turns), []
    for skill in turns:
        own = pool.question[slice(*np.searchsorted(pool.skill, [skill, skill + 1]))]
        own = own[np.isfinite(reluctance[own])]
        rows = curriculum.rows(pool.codes[own])
        # Of two equally good questions, the one that is new comes first.
        penalty = NEAR * ((known.met[rows] != UNMET) + random.random(len(own)))
        penalty += plan.mixed * (curriculum.skill_counts[rows] > 1)
        guess = sigmoid(
            standing.level[skill] + course.constants.slope * (pool.easiness[own] - course.typical[skill])
        )
        kept = np.lexsort((abs(guess - target) + penalty, reluctance[own]))[:length]
        shortlists.append((own[kept], penalty[kept]))
    listed = np.array(sorted({one for own, _ in shortlists for one in own.tolist()}))
    chances, offers = known.ask(pool.codes[listed]), []
    for turn, (skill, (own, penalty)) in enumerate(zip(turns, shortlists, strict=True)):
        chance = chances[np.searchsorted(listed, own)]
        best_first = np.lexsort((abs(chance - target) + penalty, reluctance[own])).tolist()
        offers += [
            (reluctance[own[at]], rank, turn, own[at], chance[at], skill)
            for rank, at in enumerate(best_first)
        ]
    chosen: dict[int, Choice] = {}
    for *_, one, own_chance, skill in sorted(offers):
        if one not in chosen and len(chosen) < query.questions:
            chosen[one] = Choice(int(pool.codes[one]), float(own_chance), skill, int(plan.reason[skill]))
    return list(chosen.values())


def _at_random(
    pool: Pool, pairs: Array, known: Known, count: int, random: np.random.Generator
) -> list[Choice]:
    """For a control group: each question of the allowed pairs is as likely as any other."""
    questions, firsts = np.unique(pool.question[pairs], return_index=True)
    drawn = random.choice(len(questions), min(count, len(questions)), replace=False)
    codes, skills = pool.codes[questions[drawn]], pool.skill[pairs][firsts[drawn]]
    return [
        Choice(*one, RANDOM)
        for one in zip(codes.tolist(), known.ask(codes).tolist(), skills.tolist(), strict=True)
    ]


def _reluctance(pool: Pool, recent: Array, locked: Array) -> Array:
    """The penalty of each question of the pool. Among recent questions, the latest has the highest."""
    reluctance = np.zeros(len(pool.codes))
    if locked.any():
        reluctance[pool.question[locked[pool.skill]]] = OPENS_LOCKED
    places, which = _places(pool, recent[-RECENT:])
    np.maximum.at(reluctance, places, REPEAT * (1 + which))
    return reluctance


def _turns(
    pool: Pool,
    tickets: Array,
    reluctance: Array,
    last: Array,
    count: int,
    random: np.random.Generator,
) -> list[int]:
    """Draws up to `count` skills. Those that have a question with no penalty come first."""
    least = np.full(len(tickets), np.inf)
    np.minimum.at(least, pool.skill, reluctance[pool.question])
    least[last] += SAME_SKILL
    drawn = np.flatnonzero((tickets > 0) & np.isfinite(least))
    # Each skill's chance of the shortest wait is in proportion to its tickets.
    waits = random.exponential(size=len(drawn)) / tickets[drawn]
    return drawn[np.lexsort((waits, least[drawn]))[:count]].tolist()  # type: ignore[no-any-return]


def _places(pool: Pool, codes: Array) -> tuple[Array, Array]:
    """For the codes that are in the pool: their places in the pool, and in `codes`."""
    at = np.searchsorted(pool.codes, codes)
    which = np.flatnonzero(at < len(pool.codes))
    which = which[pool.codes[at[which]] == codes[which]]
    return at[which], which
