"""On real learners whom the model never met: do their later answers bear out what was said of them?"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy.cases import CASES
from benchmarks.tutor.models import in_memory
from edformer import Predictor
from edformer.client.replay import outcomes_of, rows_of
from edformer.model.blocks import joined, learner_range
from edformer.model.dataset import blocks
from edformer.model.events import NO_TIME, Log, answered, container_starts
from edformer.model.folder.contents import read_folder
from edformer.model.ids import id_of
from edformer.model.skills.curriculum import Curriculum
from edformer.model.skills.tracing import DAY, HOUR, RECENT_ANSWERS
from edformer.training.datasets.source import open_log
from edformer.training.fit.data.split import split_learners
from loadtest.speed.report import report

CUTS = 0.1, 0.3, 0.5, 0.7, 0.9  # of each learner's history
RETURN = 2 * DAY
TEST = 20  # answers


def learners_of(name: str, data: Path, validation: bool) -> list[Log]:
    """The test learners, or those that training held out."""
    case = CASES[name]
    log_name = case.train if validation else case.test
    assert log_name, "this case has no test split"
    dataset = open_log(data / log_name, data / case.questions if case.questions else None)
    log = joined(list(blocks(dataset)))
    numbers = np.arange(len(log.learners))
    if validation:
        numbers = np.flatnonzero(np.concatenate([one.trained for one in split_learners(dataset).splits]) == 0)
    return [learner_range(log, number, number + 1) for number in numbers.tolist()]


def rows_between(log: Log, start: int, stop: int) -> list[dict[str, Any]]:
    group = [(0, at) for at in range(start, stop)]
    return [
        row | {"answered_correctly": outcome, "user_answer": option}
        for row, outcome, option in zip(rows_of(log, group), *outcomes_of(log, group), strict=True)
    ]


def record(predictor: Predictor, log: Log, start: int, stop: int) -> None:
    for first in range(start, stop, 5000):
        predictor.events(rows_between(log, first, min(first + 5000, stop)))


def _at_cuts(predictor: Predictor, log: Log, cuts: list[int]) -> Iterator[int]:
    """Gives each cut when the history before it is recorded."""
    for start, stop in pairwise([0, *sorted(set(cuts) - {0})]):
        record(predictor, log, start, stop)
        yield stop


def _curriculum(model: Path) -> Curriculum:
    folder = read_folder(model)
    return Curriculum(folder.vocabulary, folder.catalogue)


def _cuts(log: Log) -> list[int]:
    starts = np.flatnonzero(container_starts(log.events))
    return [starts[int(share * len(starts))] for share in CUTS]


def _time_of(event: Any) -> int | None:
    return None if event["time"] == NO_TIME else int(event["time"])


def skills(name: str, model: Path, learners: list[Log]) -> None:
    """At each cut, each skill is set against the learner's next answer in it, however much later that came.

    Its status is taken at the cut. Its chance is taken at the time of that answer, from the same history.
    """
    curriculum, outcomes, counts = _curriculum(model), defaultdict[str, list[int]](list), Counter[str]()
    said = []
    with in_memory(model) as predictor:
        for log in learners:
            pool = curriculum.pool(log.events["content"])
            for cut in _at_cuts(predictor, log, _cuts(log)):
                later = (pool.question >= cut) & answered(log.events)[pool.question]
                numbers, firsts = np.unique(pool.skill[later], return_index=True)
                states = predictor.skills(log.learners[0])["skills"]
                counts.update(state["status"] for state in states)
                counts["stuck"] += sum(state["stuck"] for state in states)
                for number, answer in zip(numbers, log.events[pool.question[later][firsts]], strict=True):
                    if number == curriculum.no_skill:
                        continue
                    state = then = states[number]
                    if state["attempts"] and (_time_of(answer) or 0) > (state["last_time"] or 0) + HOUR:
                        then = predictor.skills(log.learners[0], _time_of(answer))["skills"][number]
                    said.append((then["chance"], answer["outcome"]))
                    kinds = [state["status"], *["mastered at that time too"] * (then["status"] == "mastered")]
                    if state["attempts"] >= RECENT_ANSWERS and state["status"] == "learning":
                        kinds.append(
                            "stuck" if state["stuck"] else "learning after ten answers, and not stuck"
                        )
                    for kind in kinds:
                        outcomes[kind].append(answer["outcome"])
    print(f"{name}: {len(learners)} learners, each cut at {len(CUTS)} points")
    for kind, own in sorted(outcomes.items()):
        report(f"  next answer right, in a skill that is {kind}", 100 * np.mean(own), f"% of {len(own)}")
    practised = counts["learning"] + counts["mastered"] + counts["due"]
    for kind in "mastered", "due", "stuck":
        report(f"  practised skills that are {kind}", 100 * counts[kind] / practised, f"% of {practised}")
    chances, right = np.array(said).T
    fifths = [np.minimum(chances * 5 // 1, 4) == fifth for fifth in range(5)]
    pairs = [
        f"{chances[own].mean():.0%}: {right[own].mean():.0%} of {own.sum()}" for own in fifths if own.any()
    ]
    error = sum(abs((chances - right)[own].sum()) for own in fifths) / len(said)
    report("  mean gap between shown chance and share right", 100 * error, f"points ({', '.join(pairs)})")


def forecasts(name: str, model: Path, learners: list[Log]) -> None:
    """At each cut, the learner's next TEST answers are the test."""
    rows = []
    with in_memory(model) as predictor:
        for log in learners:
            for cut in _at_cuts(predictor, log, _cuts(log)):
                past, test = (part[answered(part)] for part in (log.events[:cut], log.events[cut:]))
                if len(test := test[:TEST]) == TEST and len(past):
                    questions = [id_of(code, log.names) for code in test["content"].tolist()]
                    said = predictor.forecast(
                        log.learners[0], questions, timestamp=_time_of(test[0]), pass_mark=0.6
                    )
                    figures = said["expected"], said["low"], said["high"], said["chance_to_pass"]
                    rows.append((*figures, past["outcome"].mean(), round(test["outcome"].mean(), 4)))
    expected, low, high, passing, average, real = np.array(rows).T
    print(f"{name}: {len(rows)} forecasts of {TEST} answers")
    report(
        "  the 80% interval holds the result",
        100 * ((low <= real) & (real <= high)).mean(),
        f"%, {(high - low).mean():.0%} wide",
    )
    report(
        "  mean error of the forecast",
        100 * abs(expected - real).mean(),
        f"points, and {100 * (expected - real).mean():+.1f} on average",
    )
    report("  mean error of the learner's own average", 100 * abs(average - real).mean(), "points")
    report("  mean chance to pass at 60%", 100 * passing.mean(), f"%, and {(real >= 0.6).mean():.0%} passed")


def returns(name: str, model: Path, learners: list[Log]) -> None:
    """At each return, the chance of each skill is set against the first answer to it in that sitting."""
    curriculum, pairs, count = _curriculum(model), [], 0
    with in_memory(model) as predictor:
        for log in learners:
            times = log.events["time"]
            for cut in _at_cuts(predictor, log, list(1 + np.flatnonzero(np.diff(times) >= RETURN))):
                count += 1
                sitting = log.events[cut:][
                    answered(log.events[cut:]) & (times[cut:] < times[cut] + DAY // 24)
                ]
                pool = curriculum.pool(sitting["content"])
                then, before = (
                    predictor.skills(log.learners[0], at)["skills"] for at in (int(times[cut]), None)
                )
                for skill, first in zip(*np.unique(pool.skill, return_index=True), strict=True):
                    if skill != curriculum.no_skill:
                        outcome = sitting["outcome"][pool.question[first]]
                        pairs.append((outcome, then[skill]["chance"], before[skill]["chance"]))
    right, then, before = np.mean(pairs, 0)
    print(f"{name}: {count} returns after two days or more, with {len(pairs)} first answers to a skill")
    report("  right", 100 * right, "%")
    report("  mean chance at the time of the return", 100 * then, "%")
    report("  mean chance when they left", 100 * before, "%")
