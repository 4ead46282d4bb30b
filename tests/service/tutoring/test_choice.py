from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edformer.model.catalogue import Content, Skill
from edformer.model.skills.learning import Learning
from edformer.model.skills.odds import sigmoid
from edformer.service.tutoring.choice import SHORTLIST, Known, NextQuery, choose
from edformer.service.tutoring.policies import POLICIES, REASONS
from edformer.service.tutoring.standing import DUE
from tests.harness.curricula import Teacher, curriculum_of, grid, history, practised

GRID = grid()
CHAIN = grid(3, described={"1": Skill(requires=("0",)), "2": Skill(requires=("1",))})


def chosen(answers=(), curriculum=GRID, seed=0, due=(), scored=None, named=None, learning=None, **wished):
    """With a model that knows each question's easiness, and nothing of the learner."""
    events, teacher = history(*answers), Teacher.of(curriculum, learning)
    standing = teacher.standing(events)
    standing.status[list(due)] = DUE
    pool = curriculum.in_use if named is None else curriculum.pool(np.array(sorted(named), int)).by_skill()
    query = NextQuery("practice", 1, 0.7, pool, None, np.empty(0, int))._replace(**wished)

    def ask(codes):
        (scored if scored is not None else []).extend(codes)
        return sigmoid(curriculum.pool(codes).easiness)

    known = Known(standing, events["content"], teacher.state(events).met, ask)
    return choose(*teacher, known, query, np.random.default_rng(seed))


def draws(*arguments, **wished):
    return [chosen(*arguments, seed=seed, **wished)[0] for seed in range(150)]


def test_choices_lie_near_the_target_and_spread_over_equally_good_questions():
    choices = draws(target=0.3)
    assert all(abs(one.chance - 0.3) < 0.06 for one in choices)
    assert max(Counter(one.code for one in choices).values()) < len(choices) / 4


def test_practice_prefers_what_teaches_most_and_what_is_due():
    answers = [*practised(0, "1" * 12), *practised(1, "1" * 12), *practised(2, "1010"), *[(9999, 1)] * 5]
    counts = Counter(one.skill for one in draws(answers, grid(3), due=[1]))
    assert min(counts[1], counts[2]) > 30 > 3 > counts[0]
    quick = Learning(kind="tag", rates={"3": 2.0})
    assert np.mean([one.skill == 3 for one in draws([(9999, 1)] * 9, learning=quick)]) > 0.9


def test_a_reason_is_about_all_the_learners_skills_whichever_are_asked_for():
    answers = [
        *practised(0, "00100"),
        *practised(1, "1" * 8),
        *practised(2, "1" * 8),
        *practised(3, "110111"),
    ]
    reasons = [REASONS[chosen(answers, due=[1], skills=np.array([one]))[0].reason] for one in range(5)]
    assert reasons == ["weak", "due", "consolidate", "consolidate", "new"]


def test_a_stuck_skill_gives_a_turn_to_what_it_requires():
    answers = [*practised(0, "1" * 12), *practised(1, "0" * 12)]
    [choice] = chosen(answers, CHAIN)
    assert (choice.skill, REASONS[choice.reason]) == (0, "stuck")
    assert chosen([*answers, (choice.code, 1)], CHAIN)[0].skill == 1


def test_random_gives_each_allowed_question_alike_whatever_the_learner_knows():
    wished = {"policy": "random", "skills": np.array([1, 2]), "exclude": np.array([100]), "questions": 9}
    drawn = [one for seed in range(300) for one in chosen(practised(1, "1111"), CHAIN, seed, **wished)]
    counts = Counter(one.code for one in drawn)
    assert counts.keys() == {*range(101, 130), *range(200, 230)}
    assert max(counts.values()) < 3 * min(counts.values())
    assert {REASONS[one.reason] for one in drawn} == {"random"}


def test_practice_changes_skill_while_it_can():
    assert 0 not in {one.skill for one in draws(practised(0, "000"))}
    assert chosen(practised(0, "000"), skills=np.array([0]))[0].skill == 0


def test_a_skill_opens_when_what_it_requires_is_mastered_or_out_of_reach():
    def opened(answers, **wished):
        return {one.skill for one in chosen(answers, CHAIN, questions=20, **wished)}

    assert opened([]) == opened(practised(0, "110")) == {0}
    assert opened(practised(0, "1" * 8)) == opened(practised(0, "1" * 8), due=[0]) == {0, 1}
    assert opened([], skills=np.array([1, 2])) == {1}
    assert opened([], skills=np.array([0, 2])) == opened(practised(2, "00")) == {0}
    assert opened(practised(2, "000")) == {0, 2}
    assert opened([], policy="placement") == {0, 1, 2}


def test_a_question_that_also_has_a_locked_skill_waits_unless_there_is_no_other():
    questions = {"1": Content(tags=("a", "b")), "2": Content(tags=("a",))}
    curriculum = curriculum_of(questions, {"b": Skill(requires=("a",))}, easiness=[0.85, -3.0])
    assert [one.code for one in chosen([], curriculum, questions=2)] == [2, 1]


def test_answers_to_a_shared_question_do_not_open_the_later_skill():
    questions = {"1": Content(tags=("a", "b")), "2": Content(tags=("b",))}
    curriculum = curriculum_of(questions, {"b": Skill(requires=("a",))})
    assert [one.code for one in chosen([(1, 0)] * 9, curriculum, questions=2)] == [1]


def test_a_recent_question_comes_back_only_when_no_other_fits_and_then_the_oldest():
    answers = [(20, 1), (21, 0), (22, -1)]
    assert chosen(answers, named=[0, 20, 21, 22])[0].code == 0
    assert [one.code for one in chosen(answers, named=[20, 21, 22], questions=3)] == [20, 21, 22]


def test_review_takes_only_what_is_due():
    answers = [*practised(0, "111"), *practised(1, "111"), *practised(2, "000")]
    assert chosen(answers, policy="review") == []
    assert {one.skill for one in chosen(answers, policy="review", due=[1], questions=5)} == {1}


def test_placement_takes_the_skill_of_which_least_is_known():
    answers = [answer for skill in (0, 1, 2, 4) for answer in practised(skill, "101010")]
    assert np.mean([one.skill == 3 for one in draws(answers, policy="placement")]) > 0.9


def test_a_retired_or_unknown_question_is_chosen_only_when_it_is_named():
    curriculum = grid(1, 3, retired={0, 1})
    assert [one.code for one in chosen([], curriculum, questions=5)] == [2]
    assert {one.code for one in chosen([], curriculum, questions=5, named=[1, 77])} == {1, 77}


def test_the_model_scores_only_a_shortlist():
    chosen([], grid(300, 90), scored=(scored := []))
    assert 0 < len(scored) <= SHORTLIST + 1


CODES = st.sampled_from([*range(4), *range(100, 104), *range(200, 204), 999])


@pytest.mark.parametrize("policy", [*POLICIES, "random"])
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(CODES, st.integers(-1, 1)), max_size=30),
    st.sets(CODES),
    st.sets(CODES),
    st.integers(1, 15),
)
def test_choices_are_distinct_allowed_and_as_many_as_fit(policy, answers, named, exclude, count):
    wished = {"policy": policy, "questions": count, "exclude": np.array(list(exclude), int)}
    codes = [one.code for one in chosen(answers, grid(3, 4), named=named, due=[0, 1, 2, 3], **wished)]
    assert len(codes) == len(set(codes)) == min(count, len(named - exclude))
    assert set(codes) <= named - exclude
