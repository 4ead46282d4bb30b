import pytest

from edformer.errors import EdFormerError
from edformer.training.datasets.layouts.difficulties import read_easiness
from edformer.training.datasets.options import ReadOptions


def read(tmp_path, cells, header="Difficulty", **options):
    rows = (f"{number};{cell}\n" for number, cell in enumerate(cells))
    (tmp_path / "q.csv").write_text("".join([f"id;{header}\n", *rows]))
    notes = []
    return read_easiness(tmp_path / "q.csv", ReadOptions(**options), notes.append), " ".join(notes)


@pytest.mark.parametrize(
    ("cells", "easiness", "reading"),
    [
        (["Easy", "medium ", "VERY_HARD", ""], [1.4, 0.6, -1], "as words"),
        (["1", "3", "5", "n/a"], [2.2, 0.6, -1], "a scale from 1, the easiest, to 5"),
        (["1000", "1500", "2000"], [2.2, 0.6, -1], "a scale from 1000"),
        (["0", "1"], [1, 0.2], "a scale from 0"),
        (["2", "2"], [0.6, 0.6], "a scale from 2"),
        (["0,25", "50 %", "1"], [1.0986, 0, -4], "chances of a wrong answer"),
        (["-1.5", "0", "9"], [1.5, 0, -4], "logits"),
    ],
)
def test_difficulties_are_read_as_authors_write_them_and_a_note_says_how(tmp_path, cells, easiness, reading):
    found, said = read(tmp_path, cells)
    assert found == pytest.approx({str(number): one for number, one in enumerate(easiness)}, abs=1e-4)
    assert reading in said


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["easy", "tricky"], r"line 3.*'tricky' is not a difficulty.*questions\.difficulty="),
        (["easy", "3"], "line 3.*mixes words and numbers"),
        (["1", "inf"], "line 3"),
        (["easy\n0;hard"], "line 3: '0' was listed with another difficulty"),
    ],
)
def test_a_bad_difficulty_is_named(tmp_path, cells, cause):
    with pytest.raises(EdFormerError, match=cause):
        read(tmp_path, cells)


def test_the_column_can_be_named_or_left_out(tmp_path):
    assert read(tmp_path, ["easy"], "Level", columns={"questions.difficulty": "Level"})[0] == {"0": 1.4}
    assert read(tmp_path, ["tricky"], columns={"questions.difficulty": ""})[0] == {}


def test_a_row_of_totals_does_not_stretch_the_scale(tmp_path):
    assert read(tmp_path, ["1", "2\nTotal;3"]) == read(tmp_path, ["1", "2"])
