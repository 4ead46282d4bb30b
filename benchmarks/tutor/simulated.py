"""On simulated learners, whose truth is known: how much `practice` teaches, and if the intervals hold."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

from benchmarks.accuracy.cases import write
from benchmarks.tutor.models import trained
from benchmarks.tutor.pupils import KINDS, QUESTIONS, STEPS, Pupil
from edformer import Predictor
from edformer.model.blocks import digest_of
from edformer.model.dataset import LoadedDataset
from edformer.model.events import Log, blank_events
from edformer.service.tutoring.requirements import BEGUN
from loadtest.speed.report import report

TRAINING_SEEDS = range(1_000_000, 1_000_600)
LOOKS = 10, 25, 50, 100, 200  # the steps after which the intervals are checked
PLACEMENT_STEPS = 60
Policy = Literal["practice", "placement", "random"]


def model_of(name: str, folder: Path) -> Path:
    """It is trained with the defaults, on a log of pupils who were asked at random."""
    if not (folder / name).exists():
        random, events = np.random.default_rng(0), blank_events(len(TRAINING_SEEDS) * STEPS)
        pupils = map(KINDS[name], TRAINING_SEEDS)
        rows = [
            pupil.answer(one) for pupil in pupils for one in random.integers(QUESTIONS, size=STEPS).tolist()
        ]
        events[["content", "time", "outcome"]] = [tuple(row.values()) for row in rows]
        events["row"] = np.arange(len(events))
        log = Log(list(map(str, TRAINING_SEEDS)), np.arange(0, len(events) + 1, STEPS), events, {})
        write(LoadedDataset(log, KINDS[name].catalogue(), digest_of([log])), folder / f"{name}.h5")
    return trained(folder / name, folder / f"{name}.h5")


class Trial:
    """Every way of choosing meets the same pupils, from no history."""

    def __init__(self, predictor: Predictor, name: str, seeds: range) -> None:
        self._predictor, self._name, self._seeds = predictor, name, seeds
        self._requires = {
            int(id_): int(one.requires[0]) for id_, one in KINDS[name].catalogue().skills.items()
        }

    def practice(self) -> None:
        held, random = list[bool](), np.random.default_rng(0)

        def practised(pupil: Pupil, user_id: str) -> None:
            self._step(pupil, user_id, "practice")
            if pupil.step in LOOKS:
                skills = self._predictor.skills(user_id, pupil.time)["skills"]
                truths = zip(skills, pupil.skill_chances(pupil.time), strict=True)
                held.extend(one["low"] <= truth <= one["high"] for one, truth in truths)

        def within_the_rules(pupil: Pupil, user_id: str) -> None:
            """It takes the best skill that is open and was not the last, and `/next` chooses the question."""
            worth, requires = pupil.worth(), self._requires
            if requires:
                skills = (
                    self._predictor.skills(f"bound {user_id}", pupil.time)["skills"] if pupil.step else []
                )
                for skill, required in requires.items():
                    is_met = skills and skills[required]["status"] in ("mastered", "due")
                    if not (is_met or (skills and skills[skill]["attempts"] >= BEGUN)):
                        worth[skill] = -1
            worth[pupil.last_skill] = -1
            self._step(pupil, f"bound {user_id}", "practice", [int(worth.argmax())])

        by_chance = self._results(lambda pupil, _: pupil.answer(int(random.integers(QUESTIONS))))
        ours = self._results(practised) - by_chance
        best = self._results(lambda pupil, _: pupil.answer(pupil.best_question())) - by_chance
        bound = self._results(within_the_rules) - by_chance
        print(f"{self._name}: {len(self._seeds)} simulated learners, {STEPS} steps each")
        report("  the test's result after random choice", 100 * by_chance.mean(), "%")
        for what, gains in ("free", best), ("held to the same variety, requirements and target", bound):
            share = ours.mean() / gains.mean()
            margin = 2 * (ours - share * gains).std() / gains.mean() / len(gains) ** 0.5
            report(f"  what knowing the truth adds, {what}", 100 * gains.mean(), "points")
            report("    the share of that which practice gets", 100 * share, f"% ±{100 * margin:.0f}")
        report("  the 80% interval holds the true chance", 100 * np.mean(held), "%")

    def placement(self) -> None:
        errors = {}
        policies: tuple[Policy, ...] = "placement", "random"
        for policy in policies:
            squares = np.zeros(PLACEMENT_STEPS)
            for seed in self._seeds:
                pupil, user_id = KINDS[self._name](seed), f"{policy} {seed}"
                for step in range(PLACEMENT_STEPS):
                    self._step(pupil, user_id, policy)
                    said = [one["chance"] for one in self._predictor.skills(user_id, pupil.time)["skills"]]
                    squares[step] += np.mean((said - pupil.skill_chances(pupil.time)) ** 2)
            errors[policy] = np.sqrt(squares / len(self._seeds))
        print(f"{self._name}: root mean square error of the skills' chances")
        for count in 15, 30, 45, PLACEMENT_STEPS:
            error = errors["random"][count - 1]
            reached = np.flatnonzero(errors["placement"] <= error)
            needs = f"after {reached[0] + 1}" if len(reached) else f"not within {PLACEMENT_STEPS}"
            print(f"  {error:.4f} after {count} random questions; with placement, {needs}")

    def _results(self, step: Callable[[Pupil, str], object]) -> np.ndarray:
        results = []
        for seed in self._seeds:
            pupil = KINDS[self._name](seed)
            for _ in range(STEPS):
                step(pupil, str(seed))
            results.append(pupil.result())
        return np.array(results)

    def _step(self, pupil: Pupil, user_id: str, policy: Policy, skills: list[int] | None = None) -> None:
        [chosen] = self._predictor.next(user_id, policy=policy, skills=skills, timestamp=pupil.time)[
            "questions"
        ]
        self._predictor.events([pupil.answer(int(chosen["content_id"])) | {"user_id": user_id}])
