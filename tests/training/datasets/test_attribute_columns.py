import json

import numpy as np
import polars as pl
import pytest

from edformer.errors import EdFormerError
from edformer.model.attributes import parsed
from edformer.training.datasets.catalogue_writer import write_catalogue
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.source import find_source, prepare
from tests.harness.paths import FIXTURES

LOG = "user,item,correct,Hint Count,attempts,device,school\na,1,0,2,3,phone,007\na,2,1,,1.0,TRUE,007\n"


def attributes(log):
    return parsed(log.details["attributes"])


def test_known_columns_are_read_as_after_the_answer_and_no_others(read):
    dataset = read.dataset(LOG)
    assert attributes(dataset.block(0)) == [{"Hint Count": 2, "attempts": 3}, {"attempts": 1}]
    assert dataset.roles == {}
    assert read(LOG, columns={"hints": "", "attempts": ""}).details is None


def test_flags_name_columns_in_any_spelling_and_cells_keep_their_kind(read):
    dataset = read.dataset(LOG, before=("Device",), after=("school", "hint_count"), columns={"attempts": ""})
    assert attributes(dataset.block(0)) == [
        {"Device": "phone", "school": "007", "hint_count": 2},
        {"Device": True, "school": "007"},
    ]
    assert dataset.roles == {"Device": "before", "school": "after", "hint_count": "after"}


def test_a_decimal_comma_and_any_text_come_through(read):
    text = 'user;item;correct;speed;note\na;1;0;1,5;"say ""hi"":\\"\na;2;1;1.234,25;=1+1\n'
    assert attributes(read(text, after=("speed", "note"))) == [
        {"speed": 1.5, "note": 'say "hi":\\'},
        {"speed": 1234.25, "note": "=1+1"},
    ]


def test_a_models_attributes_are_found_by_name_and_a_missing_one_is_noted(read):
    log = read(LOG, expected={"hint_count": "after", "mode": "before"}, columns={"attempts": ""})
    assert attributes(log) == [{"hint_count": 2}, {}]
    assert read.noted("the model reads the attribute 'mode', and no column has that name")


def test_attributes_in_the_form_of_a_request_need_no_flag(read):
    own = [{"hints": 2, "device": "phone"}, {}, {"timed": True}]
    rows = [{"user_id": 1, "content_id": n, "correct": 1, "attributes": one} for n, one in enumerate(own)]
    assert attributes(read("\n".join(map(json.dumps, rows)), name="log.jsonl")) == own
    frame = pl.DataFrame([row | {"attributes": json.dumps(row["attributes"])} for row in rows])
    assert attributes(read(frame.write_csv())) == own
    frame.with_columns(
        attributes=pl.Series(
            own, dtype=pl.Struct({"hints": pl.Int64, "device": pl.String, "timed": pl.Boolean})
        )
    ).write_parquet(read.folder / "log.parquet")
    assert attributes(read(read.folder / "log.parquet")) == own


@pytest.mark.parametrize(
    ("text", "options", "scores", "own"),
    [
        ("user,item,score\na,1,0.25\na,2,80%\na,3,\n", {"pass_mark": 0.5}, [0.25, 0.8, np.nan], [{}] * 3),
        ("user,item,correct,score\na,1,0,0.25\na,2,1,1\n", {}, [0.25, 1], [{}] * 2),
        ("user,item,correct,got\na,1,0,0.25\n", {"columns": {"score": "got"}}, [0.25], [{}]),
        (
            "card_id,review_rating\n1,1\n1,4\n",
            {"pass_mark": 2},
            [np.nan] * 2,
            [{"review_rating": n} for n in (1, 4)],
        ),
    ],
)
def test_grades_from_0_to_1_are_scores_and_others_an_attribute(read, text, options, scores, own):
    log = read(text, **options)
    np.testing.assert_array_equal(log.details["score"], scores)
    assert attributes(log) == own


def test_a_column_of_scores_with_one_out_of_range_is_left_out_with_its_place(read):
    assert read("user,item,correct,score\na,1,0,0.25\na,2,1,1.2\n").details is None
    assert read.noted("line 3, column 'score': '1.2' is no score from 0 to 1, so its column was left out")


@pytest.mark.parametrize("header", ["attempts", "score"])
def test_a_total_that_is_repeated_on_each_row_is_left_out_unless_it_is_named(read, header):
    """The first row's total would say that the second attempt fails too."""
    tries = [(n, total, k) for n, total in enumerate([1, 1, 1, 1, 1, 3, 2] * 20) for k in range(1, total + 1)]
    text = f"user,item,correct,{header}\n" + "".join(
        f"a,{n},{int(k == total)},{1 / total}\n" for n, total, k in tries
    )
    assert read(text).details is None
    assert read.noted(f"the column {header!r} is the same over several rows")
    assert read(text, columns={header: header}).details is not None


def test_the_end_of_a_step_is_read_on_the_logs_own_clock(read):
    text = "user,item,correct,hints,start_time,end_time\na,1,0,2,13/02/2024 10:00:00,01/03/2024 10:00:30\n"
    log = read(text)
    assert attributes(log)[0]["end_time"] - log.events["time"][0] == (17 * 86_400 + 30) * 1000
    assert read(text, columns={"hints": ""}).details is None


def test_rows_of_one_attempt_are_merged_whatever_their_attributes(read):
    text = "order_id,user_id,problem_id,correct,skill_id,hint_count\n1,a,1,0,x,2\n1,a,1,0,y,3\n"
    assert attributes(read(text)) == [{"hint_count": 2}]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LOG, {"before": ("mode",)}, "--before: no column of log.csv, line 1 is named 'mode'"),
        (LOG, {"before": ("correct",)}, "--before: the column 'correct' is known only after the answer"),
        ("user,item,correct,time_spent\na,1,0,5\n", {"before": ("time_spent",)}, "known only after"),
        (
            LOG,
            {"before": ("device",), "after": ("device",)},
            "'device' is given twice, to --before and to --after",
        ),
        (
            LOG,
            {"question_attribute": ("correct",)},
            "--question-attribute: the column 'correct' is known only after",
        ),
        (LOG, {"question_attribute": tuple("abcde")}, "at most 4 times"),
        (
            f"user,item,correct,note\na,1,0,{'x' * 3000}\n",
            {"after": ("note",)},
            "line 2: the set of attributes",
        ),
        ("user,item,correct,attributes\na,1,0,{}\na,2,0,{oops\n", {}, "line 3, column 'attributes'"),
    ],
)
def test_a_mistake_is_refused_by_name(read, text, options, message):
    assert message in read.refusal(text, **options)


def test_questions_take_attributes_from_the_catalogue_or_else_the_log_and_are_written_back(read):
    log, listed = (
        "user,item,correct,template\na,1,0,7\na,2,1,8\nb,2,1,9\n",
        "item,answer,template\n1,mean,6\n2,=x,\n",
    )
    catalogue = read.dataset(log, listed, question_attribute=("template", "answer")).catalogue
    expected = {"1": {"template": 6, "answer": "mean"}, "2": {"template": 8, "answer": "=x"}}
    assert {id_: content.attributes for id_, content in catalogue.questions.items()} == expected
    assert read.noted("questions with several values of an attribute, which keep the first: 1")
    write_catalogue(read.folder / "out.csv", None, catalogue)
    assert read.dataset(log, (read.folder / "out.csv").read_text()).catalogue == catalogue
    with pytest.raises(EdFormerError, match="line 4: '1' was listed with another value of an attribute"):
        read.dataset(log, listed + "1,median,6\n", question_attribute=("answer",))


@pytest.mark.parametrize("stored", [False, True])
def test_a_prepared_log_keeps_scores_attributes_and_roles(read, stored):
    text = "user,item,score,hints,device,template\na,1,0.25,2,phone,7\na,2,1,,,7\n"
    path = FIXTURES / "dataset-v3.h5" if stored else read.folder / "log.h5"
    if not stored:
        options = ReadOptions(pass_mark=0.5, before=("device",), question_attribute=("template",))
        prepare(find_source(read.file(text), options=options), path)
    dataset = read.dataset(path, after=("hints",))
    assert dataset.roles == {"device": "before", "template": "question", "hints": "after"}
    assert attributes(dataset.block(0)) == [{"device": "phone", "hints": 2}, {}]
    assert dataset.block(0).details["score"].tolist() == [0.25, 1]
    assert dataset.catalogue.questions["2"].attributes == {"template": 7}
    assert not read.notes
