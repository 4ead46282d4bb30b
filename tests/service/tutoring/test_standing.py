from dataclasses import replace

import numpy as np
import pytest
from edformer.service.tutoring.evidence import weigh
from edformer.service.tutoring.forgetting import ABSENCES, DAY, LATEST, MOST_PROBED, Clock, Probe

from edformer.model.events import NO_TIME
from edformer.model.features.featuriser import FeatureSettings
from edformer.model.skills.curriculum import PROBES
from edformer.service.tutoring.standing import STATUSES, assess
from tests.harness.curricula import grid, history, practised

GRID = grid(3)
TIMED = FeatureSettings(longest_gap=20 * DAY)
EVENTS = history(*practised(0, "11111"), *practised(1, "10101"))
LAST = int(EVENTS["time"][-1])


def fading(codes, times):
    """A model that believes in every skill, and less so as the days pass."""
    return 0.5 + 0.45 * np.exp(-times / (10 * DAY))


def standing(ask=fading, at=None, events=EVENTS, features=TIMED, curriculum=GRID):
    evidence, asked = weigh(curriculum, events, 0.8), np.arange(curriculum.size) != curriculum.no_skill
    return assess(
        Probe(curriculum, evidence, ask), evidence, Clock.of(events, features), at, 0.8, asked, True
    )


def statuses(**arguments):
    return [STATUSES[one] for one in standing(**arguments).status[:-1]]


def test_mastery_takes_the_skills_own_answers_and_the_models_word():
    assert statuses() == ["mastered", "learning", "unseen"]
    assert statuses(ask=lambda codes, _: np.full(len(codes), 0.7)) == ["learning", "learning", "unseen"]


def test_a_skill_falls_due_at_the_time_that_was_given():
    due, *others = standing().due.tolist()
    assert 3 * DAY < due < 5 * DAY  # the model itself passes 0.8 after 4.05 days
    assert others == [NO_TIME] * 3
    assert statuses(at=due - 1) == ["mastered", "learning", "unseen"]
    assert statuses(at=due) == statuses(at=LATEST) == ["due", "learning", "unseen"]
    assert standing(at=due).chances()[0][0] == pytest.approx(0.8)
    assert standing(at=due + DAY).due[0] == due


def test_time_alone_never_raises_a_chance_and_stops_at_the_longest_gap_of_training():
    def wavering(codes, times):
        return fading(codes, times) - 0.1 * (abs(times - DAY) < DAY / 2)

    levels = np.array([standing(wavering, LAST + days * DAY // 4).level for days in range(100)])
    assert (np.diff(levels, axis=0) <= 0).all()
    assert levels[79, 0] > levels[80, 0] == levels[99, 0]
    assert len(set(levels[:, 2])) == 1  # nothing was learnt, so nothing is lost


def test_a_skill_that_faded_while_the_learner_worked_on_others_is_due():
    events = EVENTS.copy()
    events["time"][5:] += 9 * DAY
    assert statuses(events=events) == ["due", "learning", "unseen"]
    assert events["time"][4] < standing(events=events).due[0] < events["time"][5]


@pytest.mark.parametrize("features", [replace(TIMED, times=False), replace(TIMED, current_gap=False), None])
def test_without_times_nothing_falls_due(features):
    events = EVENTS.copy()
    events["time"] = events["time"] if features else NO_TIME
    result = standing(lambda codes, times: fading(codes, times.clip(0)), 99 * DAY, events, features or TIMED)
    assert (STATUSES[result.status[0]], result.due[0]) == ("mastered", NO_TIME)


def test_times_at_the_end_of_the_clock_do_not_wrap():
    events, asked = EVENTS.copy(), []
    events["time"] += LATEST - LAST
    standing(lambda codes, times: asked.extend(times) or np.full(len(codes), 0.9), LATEST, events)
    assert set(asked) == {LATEST}


def test_the_model_is_asked_about_a_bounded_number_of_skills_and_all_have_their_status():
    curriculum, sizes = grid(2000, 3), []
    events = history(*[(100 * skill + 1, 1) for skill in range(600) for _ in range(4)])

    def counted(codes, times):
        sizes.append(len(codes))
        return fading(codes, times - events["time"][-1])

    assert (
        statuses(ask=counted, events=events, curriculum=curriculum) == ["mastered"] * 600 + ["unseen"] * 1400
    )
    assert max(sizes) == MOST_PROBED * PROBES
    assert len(sizes) <= 2 + len(ABSENCES)
    assert statuses(ask=counted, at=99 * DAY, events=events, curriculum=curriculum)[:600] == ["due"] * 600
