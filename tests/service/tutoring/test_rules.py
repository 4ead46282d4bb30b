"""The rules that a teacher is promised. They hold for the fit of each log, and for outlandish figures."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edformer.cli.demo import SIMULATION
from edformer.model.events import blank_events
from edformer.model.skills.curriculum import Curriculum
from edformer.model.skills.learning import Constants, Learning
from edformer.model.skills.odds import sigmoid
from edformer.model.skills.tracing import DAY, HOUR
from edformer.service.tutoring.policies import weak_skills
from edformer.service.tutoring.standing import DUE, MASTERED
from edformer.training.datasets.source import open_log
from edformer.training.fit.data.split import split_learners
from edformer.training.fit.measures import Measures
from tests.harness.commands import run
from tests.harness.curricula import MINUTE, Teacher, grid

REAL = {"cloze": "cloze/train.csv.gz", "algebra": "algebra/train.csv.gz", "statics": "statics/train.tsv"}
ODD = {
    "eager": Constants(
        rate=3.0, wrong_rate=3.0, after_wrong=2.0, after_right=-1.0, recovery=2.0, transfer=3.0
    ),
    "numb": Constants(start=3.0, skill_variance=0.01, general_variance=0.01, skill_drift=1e-4, fading=0.95),
}
PROPERTY = settings(max_examples=40, derandomize=True, deadline=None, database=None)
GAPS = st.sampled_from([MINUTE, MINUTE, MINUTE, 7 * HOUR, 40 * DAY])
SKILLS = 4  # that each history draws on, from a random one on
ANSWERS = st.tuples(st.integers(0, SKILLS - 1), st.integers(0, 50), st.integers(0, 1), GAPS)
PASTS, FIRSTS = st.lists(ANSWERS, max_size=60), st.integers(0, 200)


@pytest.fixture(scope="module", params=["demo", *REAL, *ODD])
def teacher(request, tmp_path_factory):
    """Skills rest on nothing that the trees or the transformer learn, so those are not trained."""
    if request.param in ODD:
        return Teacher.of(grid(), Learning(ODD[request.param]))
    if request.param in REAL:
        dataset = open_log(request.getfixturevalue("real_data") / REAL[request.param])
    else:
        run("simulate", "--out", folder := tmp_path_factory.mktemp("demo"), *SIMULATION)
        dataset = open_log(folder / "train.csv", folder / "questions.csv", folder / "lectures.csv")
    measures = Measures.of(data := split_learners(dataset), True)
    curriculum = Curriculum(measures.statistics.vocabulary, dataset.catalogue)
    return Teacher.of(curriculum, measures.learning(data, None), measures.features)


def events_of(teacher, first, answers):
    """Each answer has a skill, counted from `first`, a question of that skill, an outcome and a gap."""
    curriculum, events = teacher.curriculum, blank_events(len(answers))
    for event, (skill, question, outcome, _) in zip(events, answers, strict=True):
        own = curriculum.questions_of((first + skill) % curriculum.no_skill)
        event["content"], event["outcome"] = curriculum.codes[own[question % len(own)]], outcome
    events["time"] = np.cumsum([gap for *_, gap in answers])
    return events


@PROPERTY
@given(FIRSTS, PASTS, ANSWERS, st.sampled_from([0, DAY, 99 * DAY]))
def test_a_right_answer_never_leaves_a_skill_lower_than_a_wrong_one(teacher, first, past, answer, later):
    levels, events = [], events_of(teacher, first, [*past, answer])
    for events["outcome"][-1] in 0, 1:
        levels.append(teacher.standing(events, int(events["time"][-1]) + later).level)
    assert (levels[1] >= levels[0]).all()


@PROPERTY
@given(
    FIRSTS, PASTS, st.integers(0, 1), st.lists(st.tuples(st.integers(0, 50), GAPS), min_size=15, max_size=15)
)
def test_a_run_moves_its_skill_its_own_way_and_fifteen_wrong_end_below_a_half(
    teacher, first, past, outcome, run
):
    proud = [(0, question, 1, MINUTE) for question in range(15)]
    events = events_of(teacher, first, [*proud, *past, *((0, one, outcome, gap) for one, gap in run)])
    skill = first % teacher.curriculum.no_skill
    levels = np.array(
        [teacher.standing(events[: len(events) - left]).level[skill] for left in range(13, -1, -1)]
    )
    assert (np.diff(levels) * (2 * outcome - 1) >= 0).all()
    assert outcome or sigmoid(levels[-1]) < 0.5


@PROPERTY
@given(FIRSTS, st.integers(0, 50), st.lists(GAPS, min_size=1, max_size=30))
def test_one_question_does_not_master_a_skill_that_has_others(teacher, first, question, gaps):
    status = teacher.standing(events_of(teacher, first, [(0, question, 1, gap) for gap in gaps])).status
    assert (status[teacher.course.sizes > 1] < MASTERED).all()


@PROPERTY
@given(FIRSTS, st.integers(3, 25), PASTS)
def test_work_on_other_skills_neither_raises_a_skill_nor_ends_its_being_due(teacher, first, count, later):
    own = [(0, question, 1, MINUTE) for question in range(count)]
    events, skill = events_of(teacher, first, [*own, *later]), first % teacher.curriculum.no_skill
    events["time"][count:] += 400 * DAY
    pool = teacher.curriculum.pool(events["content"])
    others = np.delete(events, pool.question[(pool.skill == skill) & (pool.question >= count)])
    before = teacher.standing(events[:count], int(events["time"][count - 1]) + 400 * DAY)
    after = teacher.standing(others, max(int(others["time"][-1]), 401 * DAY))
    assert after.level[skill] <= before.level[skill]
    assert after.status[skill] == before.status[skill]
    assert before.status[skill] != DUE or after.due[skill] == before.due[skill]


@PROPERTY
@given(FIRSTS, PASTS)
def test_a_weak_skill_is_below_even_odds_or_in_the_learners_lowest_quarter(teacher, first, past):
    standing = teacher.standing(events_of(teacher, first, past))
    practised = standing.level[:-1][standing.skills["attempts"][:-1] > 0]
    for level in standing.level[:-1][weak_skills(standing)[:-1]]:
        assert sigmoid(level) < 0.8
        assert level <= 0 or (practised < level).mean() < 0.25
