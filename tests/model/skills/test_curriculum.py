import numpy as np
import pytest

from edformer.model.catalogue import Content, Skill
from edformer.model.ids import code_of
from edformer.model.skills.odds import logit, sigmoid
from tests.harness.curricula import curriculum_of


def test_skills_are_tags_or_else_parts_or_else_questions():
    tagged = {"1": Content("p", ("b", "10", "b")), "2": Content("q", ("9",))}
    assert curriculum_of(tagged).ids == [9, 10, "b"]
    assert curriculum_of({"1": Content("q"), "2": Content("p"), "3": Content()}).ids == ["p", "q"]
    bare = curriculum_of({"x": Content(title="Halve 18"), "007": Content()}, {"007": Skill("Named")})
    assert list(zip(bare.ids, bare.names, strict=True)) == [("007", "Named"), ("x", "Halve 18")]


def test_a_question_has_each_of_its_skills_once_and_an_unknown_one_has_none():
    curriculum = curriculum_of(
        {"1": Content(tags=("b", "a", "b")), "x": Content(), "2": Content(tags=("b",))}
    )
    pool = curriculum.pool(np.array([2, 99, 1, code_of("x")]))
    none = curriculum.no_skill
    assert list(zip(pool.question, pool.skill, strict=True)) == [(0, 1), (1, none), (2, 1), (2, 0), (3, none)]
    assert [curriculum.texts[row] for row in curriculum.questions_of(1)] == ["1", "2"]


def test_a_typical_question_is_one_that_is_often_asked_and_not_retired():
    questions = {
        "1": Content("a"),
        "2": Content("a"),
        "3": Content("a", retired=True),
        "4": Content("b", retired=True),
    }
    curriculum = curriculum_of(questions, easiness=[-1.0, 2.0, 5.0, 1.0], answers=[29, 9, 900, 5])
    expected = 0.75 * sigmoid(-1.0) + 0.25 * sigmoid(2.0)
    assert sigmoid(curriculum.typical[:2]) == pytest.approx([expected, sigmoid(1.0)])
    assert curriculum.in_use.codes.tolist() == [1, 2]


def test_easiness_has_the_level_of_the_shares_right_and_a_new_question_has_its_skills():
    questions = {"1": Content("a"), "2": Content("b"), "3": Content("b"), "4": Content("c")}
    curriculum = curriculum_of(questions, easiness=[-1.0, 2.0, 7.0, 7.0], answers=[50, 99, 0, 0], drift=-5.0)
    usual = logit((50 * sigmoid(-1.0) + 99 * sigmoid(2.0)) / 149)  # of all answers
    assert curriculum.easiness == pytest.approx([-1.0, 2.0, (99 * 2.0 + usual) / 100, usual])


def test_a_model_with_no_questions_has_no_skills():
    curriculum = curriculum_of({})
    assert (curriculum.skills, curriculum.pool(np.array([5])).skill.tolist()) == ([], [0])
