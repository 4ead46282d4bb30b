from dataclasses import replace

import numpy as np
import pytest

from edformer.model.catalogue import Content
from edformer.model.events import LECTURE, NO_TIME
from edformer.model.features.featuriser import FeatureSettings
from edformer.model.skills.odds import sigmoid
from edformer.model.skills.tracing import DAY, HOUR
from edformer.service.tutoring.progress import Progress
from tests.harness.curricula import MINUTE, Teacher, curriculum_of, grid, history, practised

GRID = grid(3)
TIMED = FeatureSettings(longest_gap=200 * DAY)
TEACHER = Teacher.of(GRID, features=TIMED)
EVENTS = history(*practised(0, "1" * 8), *practised(1, "10101"))
LAST = int(EVENTS["time"][-1])


def shown(field, events=EVENTS, at=None, teacher=TEACHER):
    return teacher.standing(events, at).columns()[field]


@pytest.mark.parametrize(
    ("outcomes", "status", "stuck"),
    [
        ("11", "learning", False),
        ("1" * 8, "mastered", False),
        ("1" * 20 + "0", "mastered", False),
        ("1" * 40 + "00", "learning", False),
        ("10" * 20, "learning", False),
        ("0" * 9, "learning", False),
        ("0" * 10, "learning", True),
        ("100" * 13, "learning", True),
        ("0" * 40 + "111", "learning", False),
    ],
)
def test_a_skill_is_judged_by_its_own_answers(outcomes, status, stuck):
    events = history(*practised(1, "10" * 10), *practised(0, outcomes))
    assert (shown("status", events), shown("stuck", events)[0]) == ([status, "learning", "unseen"], stuck)


def test_only_answers_count():
    events = history((100, 1), (3, 0), (101, 0), (102, -1), (103, -1), (9999, 1))
    events["kind"][4] = LECTURE
    assert (shown("attempts", events), shown("correct", events)) == ([1, 2, 0], [0, 1, 0])
    assert shown("last_time", events) == [MINUTE, 2 * MINUTE, None]


def test_a_hard_question_proves_more_than_an_easy_one():
    hard, easy = (shown("chance", history((question, 1)))[0] for question in (0, 29))
    assert hard > easy


def test_change_is_from_the_chance_after_three_answers():
    events = history(*practised(0, "000111111"), *practised(1, "11"))
    early, (change, *others) = shown("chance", events[:3])[0], shown("change", events)
    assert (change, others) == (pytest.approx(shown("chance", events)[0] - early, abs=2e-4), [None, None])
    assert change > 0.3


def test_a_flash_card_needs_right_answers_that_are_spread_over_time():
    teacher, events = Teacher.of(curriculum_of({"1": Content(), "2": Content()})), history(*[(1, 1)] * 15)
    assert shown("status", events, teacher=teacher) == ["learning", "unseen"]
    events["time"][-1] += 6 * HOUR
    assert shown("status", events, teacher=teacher) == ["mastered", "unseen"]


def test_a_skill_falls_due_when_its_chance_reaches_the_threshold():
    due, *others = shown("due")
    assert others == [None, None]
    assert shown("status", at=due - 1) == ["mastered", "learning", "unseen"]
    assert shown("status", at=due) == shown("status", at=2**63 - 1) == ["due", "learning", "unseen"]
    assert (shown("chance", at=due)[0], shown("due", at=due + DAY)[0]) == (0.8, due)


def test_time_alone_never_raises_a_chance_and_stops_at_the_longest_gap_of_training():
    levels = np.array([TEACHER.standing(EVENTS, LAST + days * DAY).level for days in range(0, 300, 10)])
    assert (np.diff(levels, axis=0) <= 0).all()
    assert levels[19, 0] > levels[20, 0] == levels[29, 0]
    assert len(set(levels[:, 2])) == 1  # nothing was learnt, so nothing is lost


@pytest.mark.parametrize("features", [replace(TIMED, times=False), None])
def test_without_times_nothing_falls_due(features):
    events, teacher = EVENTS.copy(), Teacher.of(GRID, features=features)
    events["time"] = events["time"] if features else NO_TIME
    assert [shown(field, events, 999 * DAY, teacher)[0] for field in ("status", "due")] == ["mastered", None]


def test_times_at_the_end_of_the_clock_do_not_wrap():
    events = EVENTS.copy()
    events["time"] += 2**63 - 1 - LAST
    assert shown("chance", events) == shown("chance")
    assert shown("status", events) == shown("status")


@pytest.mark.parametrize("outcome", "01")
def test_a_long_run_of_one_outcome_gives_a_chance_short_of_certainty(outcome):
    chance = sigmoid(TEACHER.standing(history(*practised(0, outcome * 3000))).level[0])
    assert 0.001 < abs(chance - int(outcome)) < 0.05


def test_counting_in_pieces_gives_the_same_as_counting_at_once():
    events, progress = (
        history(*np.random.default_rng(0).integers([0, -1], [230, 2], (200, 2))),
        Progress(TEACHER.course),
    )
    for stop in range(0, 201, 5):
        progress.count(*TEACHER, events[progress.counted : stop])
    whole = TEACHER.state(events)
    assert progress.state.learner == whole.learner
    assert progress.state.skills[:4].tolist() == whole.skills[:4].tolist()
