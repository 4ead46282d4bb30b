import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edformer.errors import EdFormerError
from edformer.model.catalogue import Catalogue, Content, Skill
from edformer.model.folder.contents import read_folder
from edformer.training.datasets.catalogue_writer import write_catalogue, write_skills
from edformer.training.datasets.layouts.catalogues import read_catalogue
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.source import open_log
from tests.harness.commands import run

ids = st.sampled_from(["1", "007", "12.0", "=a", "'b", "a,b", 'a"b', "1.23457E+11", "é", "Total"])
names = st.sampled_from(["3", "4", "3 4", "long division", "ratio, rate", "a;b", "=x", "-x", "1_2"])
contents = st.builds(
    Content,
    st.none() | names,
    st.lists(names, max_size=3, unique=True).map(tuple),
    st.none() | st.integers(0, 63),
    st.none() | ids,
    st.none() | st.booleans(),
    st.none(),
)


@settings(max_examples=80, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(ids, contents, min_size=1), st.sampled_from(["q.csv", "q.parquet"]))
def test_written_questions_read_back_unchanged(tmp_path, questions, name):
    write_catalogue(tmp_path / name, None, Catalogue(questions))
    assert read_catalogue(tmp_path / name, None, ReadOptions(), print) == Catalogue(questions)


def test_no_title_or_name_runs_as_a_formula_in_a_spreadsheet(tmp_path):
    catalogue = Catalogue({"1": Content(tags=("a",), title="=1+1", retired=True)}, {}, {"a": Skill("@home")})
    write_catalogue(tmp_path / "questions.csv", tmp_path / "lectures.csv", catalogue)
    write_skills(tmp_path / "skills.csv", catalogue)
    assert (tmp_path / "questions.csv").read_text().splitlines()[1] == "1,,,a,'=1+1,yes,0"
    assert (tmp_path / "skills.csv").read_text().splitlines()[1] == "a,'@home,,0"


def test_training_gets_a_models_whole_catalogue_from_its_files(untrained_path, simulated, tmp_path):
    questions, lectures, skills = (tmp_path / f"{name}.csv" for name in "qls")
    assert "--skills FILE writes" in run("catalogue", untrained_path, "--out", questions).stderr
    run("catalogue", untrained_path, "--out", questions, "--lectures", lectures, "--skills", skills)
    dataset = open_log(simulated / "test.csv", questions, lectures, skills=skills)
    assert dataset.catalogue == read_folder(untrained_path).catalogue


@pytest.mark.parametrize(("skills", "cause"), [("q.csv", "different files"), ("s.xlsx", r"end in \.csv")])
def test_a_bad_name_is_refused_before_any_file_is_written(untrained_path, tmp_path, skills, cause):
    with pytest.raises(EdFormerError, match=cause):
        run("catalogue", untrained_path, "--out", tmp_path / "q.csv", "--skills", tmp_path / skills)
    assert not any(tmp_path.iterdir())
