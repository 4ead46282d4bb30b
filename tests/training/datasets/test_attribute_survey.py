import numpy as np
import orjson
import pytest

from edformer.errors import EdFormerError
from edformer.model.catalogue import Catalogue, Content
from edformer.model.events import Log, blank_details, blank_events
from edformer.training.datasets import attribute_survey
from edformer.training.datasets.attribute_survey import AttributeSurvey
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.source import open_log

RANDOM, LEARNERS, LENGTH = np.random.default_rng(0), 100, 40
LEARNER = np.arange(LEARNERS).repeat(LENGTH)
QUESTION, CHANCE = RANDOM.integers(50, size=len(LEARNER)), RANDOM.random((4, len(LEARNER)))
ABILITY, EASINESS = RANDOM.normal(0, 1.5, LEARNERS)[LEARNER], RANDOM.normal(0.7, 1.5, 50)[QUESTION]
PHONE = CHANCE[0] < 0.3
RIGHT = CHANCE[1] < 1 / (1 + np.exp(1.5 * PHONE - ABILITY - EASINESS))


def surveyed(**columns):
    events = blank_events(len(LEARNER))
    events["content"], events["outcome"] = QUESTION, RIGHT
    details, rows = blank_details(events), zip(*(values.tolist() for values in columns.values()), strict=True)
    details["attributes"] = [orjson.dumps(dict(zip(columns, row, strict=True))).decode() for row in rows]
    survey = AttributeSurvey()
    survey.add(Log(list(map(str, range(LEARNERS))), np.arange(LEARNERS + 1) * LENGTH, events, {}, details))
    return survey


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.where(RIGHT, "ok", "oops"), id="a copy"),
        pytest.param(RIGHT ^ (CHANCE[2] < 0.07), id="a noisy copy"),
        pytest.param(~RIGHT * (CHANCE[2] < 0.15) * QUESTION, id="hints, which only some wrong answers have"),
        pytest.param(RIGHT + CHANCE[2] * 1.5, id="a number whose ranges overlap"),
        pytest.param(np.where(~RIGHT & (CHANCE[2] < 0.2), None, CHANCE[3]), id="blank after a mistake"),
        pytest.param((QUESTION + ~RIGHT * RANDOM.integers(1, 4, len(RIGHT))) % 4, id="the chosen option"),
    ],
)
def test_an_attribute_that_gives_the_outcome_away_is_refused_as_before_but_not_as_after(values):
    survey = surveyed(mark=values)
    with pytest.raises(EdFormerError, match=r"--before: 'mark' gives the outcome away: .* Use --after"):
        survey.attributes({"mark": "before"}, print)
    assert [(one.name, one.before) for one in survey.attributes({}, print)] == [("mark", False)]
    assert [(one.before, one.vouched) for one in survey.attributes({"mark": "surely-before"}, print)] == [
        (True, True)
    ]


def test_strong_but_fair_attributes_are_taken():
    columns = {"ability": ABILITY, "easiness": EASINESS, "both": ABILITY + EASINESS, "phone": PHONE}
    taken = surveyed(**columns).attributes(dict.fromkeys(columns, "before"), print)
    assert [one.name for one in taken if one.before] == list(columns)


@pytest.mark.parametrize(
    ("name", "leaks"),
    [("hint_count", True), ("attempt_count", True), ("first_action", True), ("template_id", False)],
)
def test_the_columns_of_a_real_log_are_told_apart(real_data, name, leaks):
    survey, dataset = (
        AttributeSurvey(),
        open_log(real_data / "hints/log.csv", options=ReadOptions(before=(name,))),
    )
    survey.add(dataset.block(0))
    if leaks:
        with pytest.raises(EdFormerError, match=f"{name!r} gives the outcome away"):
            survey.attributes(dataset.roles, print)
    else:
        assert [one.name for one in survey.attributes(dataset.roles, print) if one.before] == [name]


def test_numbers_and_categories_are_read_and_what_cannot_help_is_noted(monkeypatch):
    monkeypatch.setattr(attribute_survey, "_MOST_SAMPLED", 1500)
    notes, survey = (
        [],
        surveyed(
            hints=np.where(CHANCE[2] < 0.01, "n/a", QUESTION % 9),
            rating=1 + QUESTION % 4,
            device=np.where(PHONE, "phone", "laptop"),
            gender=np.where(LEARNER % 2, "f", "m"),
            session=np.char.add("s", np.arange(len(LEARNER)).astype(str)),
            app=np.zeros(len(LEARNER)),
            end_time=CHANCE[3],
        ),
    )
    taken = {one.name: one.categories for one in survey.attributes({}, notes.append)}
    assert {name: set(values) for name, values in taken.items()} == {
        "device": {"laptop", "phone"},
        "hints": set(),
        "rating": set("1234"),
    }
    assert [note.split("'")[1] for note in notes] == ["app", "gender", "session"]
    assert "gender" in [one.name for one in survey.attributes({"gender": "before"}, print)]
    with pytest.raises(EdFormerError, match="--after: no event has a value of 'hint'"):
        survey.attributes({"hint": "after"}, print)


def test_an_attribute_groups_questions_only_if_some_share_it_and_some_differ():
    own = [{"url": n, "template": n % 3, "language": "en", "answer": n % 2} for n in range(9)]
    catalogue, notes = Catalogue({str(n): Content(attributes=one) for n, one in enumerate(own)}), []
    assert AttributeSurvey().groups(catalogue, {"template": "question"}, notes.append) == [
        "template",
        "answer",
    ]
    assert [note.split("'")[1] for note in notes] == ["language", "url"]
    with pytest.raises(EdFormerError, match="--question-attribute: no question has a value of 'kind'"):
        AttributeSurvey().groups(catalogue, {"kind": "question"}, print)


def test_an_attribute_of_questions_that_are_each_asked_once_can_be_a_copy_of_the_outcome(read):
    rows = zip(LEARNER, RIGHT, QUESTION % 7, strict=True)
    text = "".join(f"{user},{n},{right},{right},{kind}\n" for n, (user, right, kind) in enumerate(rows))
    dataset = read.dataset("user,item,correct,seen,kind\n" + text, question_attribute=("kind", "seen"))
    (survey := AttributeSurvey()).add(dataset.block(0))
    with pytest.raises(EdFormerError, match="the attribute 'seen' of questions gives the outcome away"):
        survey.groups(dataset.catalogue, dataset.roles, print)
