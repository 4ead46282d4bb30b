"""Three kinds of simulated learner. None follows the tutor's own equations, and each has a policy that knows
its truth."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from edformer.model.catalogue import Catalogue, Content, Skill
from edformer.model.skills.odds import Array, sigmoid
from edformer.model.skills.tracing import DAY

QUESTIONS = 300
STEPS, SITTING = 200, 20  # questions are half a minute apart, with a day's rest after each sitting
START = 1_700_000_000_000


def time_of(step: int) -> int:
    return START + step // SITTING * DAY + step % SITTING * 30_000


class Pupil(ABC):
    """All pupils of a kind share a course, since it is drawn from one seed."""

    SKILLS: ClassVar[int] = 20
    TEST: ClassVar[int] = time_of(STEPS)  # when the result is measured

    def __init__(self, seed: int) -> None:
        course = np.random.default_rng(0)
        self.skill = np.arange(QUESTIONS) % self.SKILLS
        self.difficulty = course.normal(0, 0.8, QUESTIONS)
        self.hardness, self.pace = course.normal(0, 0.6, self.SKILLS), course.random(self.SKILLS)
        self.random, self.step = np.random.default_rng([1, seed]), 0
        self.last_skill: list[int] = []  # it is empty before the first answer
        self.talent = self.random.normal(0, 0.8) + self.random.normal(0, 0.7, self.SKILLS) - self.hardness
        # Each skill has its own stream of luck, so two policies that practise it alike get the same answers.
        self._luck = [np.random.default_rng([2, seed, skill]) for skill in range(self.SKILLS)]

    @classmethod
    def catalogue(cls) -> Catalogue:
        return Catalogue({str(one): Content(tags=(str(one % cls.SKILLS),)) for one in range(QUESTIONS)})

    @property
    def time(self) -> int:
        return time_of(self.step)

    def answer(self, question: int) -> dict[str, Any]:
        """Gives the event, without a learner's id."""
        skill, chance = self.skill[question], self.chances(self.time)[question]
        right, luck = self._luck[skill].random() < chance, self._luck[skill].random()
        event = {"content_id": question, "timestamp": self.time, "answered_correctly": int(right)}
        self.learn(skill, chance, right, luck)
        self.step, self.last_skill = self.step + 1, [skill]
        return event

    def skill_chances(self, time: int) -> Array:
        return np.bincount(self.skill, self.chances(time)) / np.bincount(self.skill)

    def result(self) -> float:
        """The share of all questions that they would get right in the test."""
        return float(self.chances(self.TEST).mean())

    @abstractmethod
    def chances(self, time: int) -> Array:
        """The true one of each question."""

    @abstractmethod
    def learn(self, skill: int, chance: float, right: bool, luck: float) -> None: ...

    @abstractmethod
    def worth(self) -> Array:
        """By skill: what a policy that knows the truth thinks one more answer is worth."""

    @abstractmethod
    def best_question(self) -> int:
        """What that policy asks, if it heeds no variety, requirement or target."""


class KnownOrNot(Pupil):
    """A skill is known or not. Each answer teaches an unknown one with a chance from 3% to 20%, by skill."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._known = self.random.random(self.SKILLS) < sigmoid(1.5 * self.talent - 0.6)
        self._rate = 0.03 * (0.2 / 0.03) ** self.pace

    def chances(self, time: int) -> Array:
        return sigmoid(np.where(self._known[self.skill], 2.3, -1.2) - self.difficulty)

    def learn(self, skill: int, chance: float, right: bool, luck: float) -> None:
        self._known[skill] |= luck < self._rate[skill]

    def worth(self) -> Array:
        return np.asarray(self._rate * ~self._known)

    def best_question(self) -> int:
        return int(self.worth().argmax())


class Gradual(Pupil):
    """Ability grows by a little with each answer, most at even odds, and hardly until a requirement is known.

    The skills form five chains of four.
    """

    CHAINS = 5

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._ability = self.talent - 0.4 * (np.arange(self.SKILLS) // self.CHAINS)
        self._rate = 0.05 * (0.25 / 0.05) ** self.pace

    @classmethod
    def catalogue(cls) -> Catalogue:
        skills = {str(one): Skill(requires=(str(one - cls.CHAINS),)) for one in range(cls.CHAINS, cls.SKILLS)}
        return Catalogue(super().catalogue().questions, skills=skills)

    def chances(self, time: int) -> Array:
        return sigmoid(self._ability[self.skill] - self.difficulty)

    def learn(self, skill: int, chance: float, right: bool, luck: float) -> None:
        self._ability[skill] += self._rate[skill] * self._readiness()[skill] * 4 * chance * (1 - chance)

    def worth(self) -> Array:
        """It counts the step in its own skill, and the steps that the next skill may yet get."""
        chances, ready = self.chances(self.time), self._readiness()
        slope = np.bincount(self.skill, chances * (1 - chances)) / np.bincount(self.skill)
        opened = (self._rate * slope * 2 * ready * (1 - ready))[self.CHAINS :] * (STEPS - self.step) / 5
        return np.asarray(self._rate * ready * (slope + np.append(opened, np.zeros(self.CHAINS))))

    def best_question(self) -> int:
        chances = self.chances(self.time)
        return int((self.worth()[self.skill] * chances * (1 - chances)).argmax())

    def _readiness(self) -> Array:
        return np.append(np.ones(self.CHAINS), sigmoid(2 * self._ability[: -self.CHAINS] - 1))


class Fading(Pupil):
    """Memory of a skill halves in a time of its own. Recall lengthens that, the more the fainter it was.

    There are 60 small skills, and the test is a week after the last sitting.
    """

    SKILLS = 60
    TEST = time_of(STEPS) + 6 * DAY

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._first_life = DAY * 0.7 * 6**self.pace * np.exp(0.3 * self.talent)
        known = self.random.random(self.SKILLS) < sigmoid(1.5 * self.talent - 1.5)
        self._life, self._last = np.where(known, 200 * DAY, self._first_life), np.where(known, START, -np.inf)

    def chances(self, time: int) -> Array:
        recall = self._recall(time)[self.skill]
        chances: Array = recall * sigmoid(2.5 - self.difficulty) + (1 - recall) * sigmoid(
            -1.5 - self.difficulty
        )
        return chances

    def learn(self, skill: int, chance: float, right: bool, luck: float) -> None:
        self._life[skill], self._last[skill] = self._lives()[int(right)][skill], self.time

    def worth(self) -> Array:
        """Taking the faintest skill gives a better result than planning for a later day, or for the test."""
        return 1 - self._recall(self.time)

    def best_question(self) -> int:
        faintest = self.skill == self.worth().argmax()
        return int((self.chances(self.time) * faintest).argmax())

    def _recall(self, time: int) -> Array:
        return np.asarray(0.5 ** ((time - self._last) / self._life))

    def _lives(self) -> tuple[Array, Array]:
        """Each skill's half-life after a wrong answer now, and after a right one."""
        faint = (1 - self._recall(self.time)) * np.isfinite(self._last)
        return self._life * (1 + 0.5 * faint), self._life * (1 + 3 * faint)


KINDS: dict[str, type[Pupil]] = {"known-or-not": KnownOrNot, "gradual": Gradual, "fading": Fading}
