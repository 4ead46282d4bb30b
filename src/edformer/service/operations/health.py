"""Whether the model is still right: live scores beside those of validation, and a verdict in words."""

import math
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from typing import Any, Literal

import numpy as np

from edformer.errors import Damaged, NewerFormat, Unavailable
from edformer.service.engine.engine import Engine
from edformer.service.engine.observed import today
from edformer.service.schemas import replies
from edformer.state.scores import Tallies, Tally

LEAST_ANSWERS = 200  # to judge by
# How far a figure may be from what is expected, besides what chance explains.
DRIFT, FAILURE = 0.05, 0.15
MOST_UNKNOWN = 0.05  # of the answers
OLDEST_DAYS = 90
STATUSES = "good", "unknown", "warning", "failing"  # each is worse than those before

Finding = tuple[Literal["good", "unknown", "warning", "failing"], str]


def describe(engine: Engine) -> replies.ModelReply:
    folder, days = engine.model.folder, range(today() - 6, today() + 1)
    engine.observed.gather(engine.model)
    tallies: Tallies = {}
    outage: list[Finding] = []
    try:
        tallies = engine.observed.tallies(engine.store, days)
    except (Damaged, NewerFormat) as error:
        outage.append(("warning", f"The live scores cannot be read: {error}."))
    except Unavailable:
        outage.append(("failing", "The store cannot be reached, so no learner can be served."))

    def total(version: str, some: Iterable[int]) -> Tally:
        return sum((tallies.get((day, version), Tally()) for day in some), Tally())

    day, week = total(folder.version, days[-1:]), total(folder.version, days)
    if day.answers < LEAST_ANSWERS:
        day = total(folder.version, days[-2:])
    age = None if folder.trained is None else days[-1] - (folder.trained - _date(0)).days
    validation = folder.scores.get("new_learners") or folder.scores.get("known_learners") or {}
    findings = outage or list(_accuracy(day, week, validation))
    findings = sorted([*findings, *_upkeep(day, age)], key=lambda finding: -STATUSES.index(finding[0]))
    return replies.ModelReply(
        version=folder.version,
        catalogue_version=engine.model.edition.edits.version,
        preset=folder.preset_name,
        current_gap=folder.features.current_gap,
        pass_mark=folder.features.pass_mark,
        questions=len(engine.model.curriculum.texts),
        attribute_roles={**folder.spec.roles},
        has_scores=folder.vocabulary.scoring is not None,
        scores=folder.scores,
        live=_scores(week),
        last_day=_scores(day),
        days=[
            {"day": _date(one).isoformat(), "live": _scores(tallies[one, folder.version])}
            for one in days
            if (one, folder.version) in tallies
        ],
        other_versions=[
            {"version": version, "live": _scores(total(version, days))}
            for version in sorted({version for _, version in tallies} - {folder.version})
        ],
        health={
            "status": findings[0][0],
            "verdict": " ".join(text for _, text in findings),
            "store_up": not outage or outage[0][0] != "failing",
            "age_days": age,
        },
    )


def gauges(model: replies.ModelReply) -> dict[str, tuple[str, float | None]]:
    """For Prometheus: each one's meaning and value, by name."""
    day, health = model["last_day"], model["health"]
    return {
        "health": ("The verdict: 0 good, 1 unknown, 2 warning, 3 failing.", STATUSES.index(health["status"])),
        "store_up": ("Whether the store can be read.", health["store_up"]),
        "model_age_days": ("Days since the model was trained.", health["age_days"]),
        "catalogue_version": ("The version that this server has.", model["catalogue_version"]),
        "day_answers": ("The last day's answers, on all servers.", day["answers"]),
        "day_auc": ("Their AUC.", day["auc"]),
        "day_calibration_error": ("Their calibration error.", day["calibration_error"]),
        "day_unknown_answers": ("Those to questions that the catalogue lacks.", day["unknown_answers"]),
    }


def _accuracy(day: Tally, week: Tally, validation: dict[str, Any]) -> Iterator[Finding]:
    """AUC depends on what is asked: at one target chance, even a perfect model has little.

    So it is judged against the AUC that these very predictions would have if they were right.
    """
    periods = [(name, one) for name, one in (("day", day), ("week", week)) if one.answers >= LEAST_ANSWERS]
    if not periods:
        yield "unknown", f"It takes {LEAST_ANSWERS} answers in a week to judge, and there are {week.answers}."
    for name, tally in periods[: 1 + (week.answers > day.answers)]:
        (answers, predicted, right), scores = tally.bins, _scores(tally)
        luck = 2 / math.sqrt(tally.answers)  # what chance can add to either figure
        off = (scores["calibration_error"] or 0) - validation.get("calibration_error", 0) - luck
        auc, promised = scores["auc"], _auc(answers, predicted)
        fault = max(off, promised - auc - luck if auc is not None and promised is not None else 0)
        expected, observed = predicted.sum() / tally.answers, right.sum() / tally.answers
        figures = f"It predicted {expected:.0%} right, and {observed:.0%} were."
        if auc is not None and promised is not None:
            figures += f" Its AUC is {auc:.2f}, where these predictions promised {promised:.2f}"
            figures += f" and validation gave {validation['auc']:.2f}." if validation.get("auc") else "."
        if fault > FAILURE:
            advice = "Check that outcomes and ids are sent rightly, and then retrain or roll back."
            yield "failing", f"Over the last {name}, the model is wrong. {figures} {advice}"
        elif fault > DRIFT:
            yield "warning", f"Over the last {name}, the model has drifted. {figures} Retrain it."
        else:
            yield "good", f"Over the last {name}, the model is about as right as in validation. {figures}"


def _upkeep(day: Tally, age: int | None) -> Iterator[Finding]:
    if day.unknown > MOST_UNKNOWN * max(day.answers, LEAST_ANSWERS):
        share = day.unknown / day.answers
        yield (
            "warning",
            f"{share:.0%} of the last day's answers were to questions that the catalogue lacks.",
        )
    if age is not None and age > OLDEST_DAYS:
        yield "warning", f"The model was trained {age} days ago. Retrain it."


def _scores(tally: Tally) -> replies.LiveScores:
    tenths, count = tally.bins.reshape(3, 10, -1).sum(2), tally.answers
    return replies.LiveScores(
        answers=count,
        auc=_auc(tally.bins[0], tally.bins[2]),
        log_loss=tally.log_loss / count if count else None,
        calibration_error=float(abs(tenths[1] - tenths[2]).sum()) / count if count else None,
        unknown_answers=tally.unknown,
        calibration=[
            replies.CalibrationBin(
                answers=int(answers), predicted=predicted / answers, observed=right / answers
            )
            for answers, predicted, right in tenths.T.tolist()
            if answers
        ],
    )


def _auc(answers: Any, right: Any) -> float | None:
    wrong = answers - right
    pairs = right.sum() * wrong.sum()
    return float(right @ (np.cumsum(wrong) - wrong / 2) / pairs) if pairs > 0 else None


def _date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(day)
