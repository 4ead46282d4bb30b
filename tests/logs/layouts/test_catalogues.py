import pytest

from edformer.catalogue import Content
from edformer.logs.source import open_log

LOG = "user,item,correct\n1,1,1\n"


def test_both_layouts_are_read_and_lectures_have_their_own_ids(read):
    riiid = read.file("question_id,bundle_id,correct_answer,part,tags\n1,1,0,5,51 131\n2,2,3,6,\n", "r.csv")
    ednet = read.file("question_id,correct_answer,part,tags\n1,a,5,51;131\n2,d,6,-1\n", "e.csv")
    lectures = read.file("lecture_id,tag,part,type_of\n1,159,2,concept\n", "l.csv")
    for questions in (riiid, ednet):
        catalogue = open_log(read.file(LOG), questions, lectures).catalogue
        assert catalogue.questions == {"1": Content("5", ("51", "131"), 0), "2": Content("6", (), 3)}
        assert catalogue.lectures == {"1": Content("2", ("159",))}


@pytest.mark.parametrize(
    ("header", "cell", "separator", "tags"),
    [
        ("tags", "1,0", None, ("1", "0")),
        ("tags", "area, long division", None, ("area", "long division")),
        ("tags", "['a b', 'c']", None, ("a b", "c")),
        ("tags", "area angles", " ", ("area", "angles")),
        ("skill", "Add, then carry", None, ("Add, then carry",)),
        ("skill", "12.0", None, ("12",)),
        ("skill", "A\u0301rea|Área", None, ("Área",)),
    ],
)
def test_a_cell_is_split_into_tags(read, header, cell, separator, tags):
    dataset = read.dataset(LOG, f"question\t{header}\n1\t{cell}\n", tag_separator=separator)
    assert dataset.catalogue.questions["1"].tags == tags


def test_a_question_may_be_listed_once_for_each_tag(read):
    assert read.dataset(LOG, "item,skill\n1,a\n1,b\n").catalogue.questions["1"].tags == ("a", "b")


def test_the_log_supplies_only_what_the_catalogue_lacks(read):
    dataset = read.dataset("user,item,skill,part\n1,1,x,p\n1,2,y,p\n", "item,tags\n1,a\n")
    assert dataset.catalogue.questions == {"1": Content("p", ("a",)), "2": Content("p", ("y",))}


def test_a_flag_names_a_catalogues_column(read):
    columns = {"questions.id": "Ref", "questions.key": "Solution"}
    assert (
        read.dataset(LOG, "Ref,Solution\n1,C\n", columns=columns).catalogue.questions["1"].correct_option == 2
    )


@pytest.mark.parametrize(
    ("questions", "message"),
    [
        ("item,key\n", "questions.csv: the catalogue is empty"),
        ("item,key\n1,a\n1,b\n", "questions.csv, line 3: '1' was listed with another part or key"),
        ("item,key\n1,Paris\n", "questions.csv, line 2, column 'key': 'Paris' is not an option"),
        ("lecture_id,tag\n1,2\n", "questions.csv, line 1: no column holds the id of questions"),
    ],
)
def test_a_bad_catalogue_is_refused(read, questions, message):
    assert read.refusal(LOG, questions=questions).startswith(message)
