import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

from edformer import EdFormerError, Predictor
from edformer.cli import app
from edformer.model.catalogue import Content, Skill
from edformer.model.events import blank_events
from edformer.model.folder.contents import read_folder
from edformer.model.folder.earlier import EARLIER
from edformer.service.server.model_files import fingerprint
from edformer.training.retraining.additions import add_questions
from tests.harness.commands import files_of

HEADER = "question_id,part,tags,correct_answer\n"


def add(folder, text, *flags):
    file = folder.parent / "new.csv"
    file.write_text(text)
    return CliRunner().invoke(app, ["add-questions", str(folder), str(file), *flags], catch_exceptions=False)


def add_skills(folder, text, *arguments):
    file = folder.parent / "skills.csv"
    file.write_text(text)
    command = ["add-questions", str(folder), *arguments, "--skills", str(file)]
    return CliRunner().invoke(app, command, catch_exceptions=False)


def test_a_mistyped_id_in_a_file_of_titles_is_named(folder):
    said = add(folder, "question_id,title\n41,Right\n41x,Mistyped\n").output
    assert "with no part or tags: '41x'\n" in said


def test_a_new_question_is_known_ranked_by_its_tag_and_predicted_from_its_tags(folder):
    add(folder, HEADER + "new-a,1,0,2\nnew-b,1,1,2\ntwin-of-a,1,0;fresh,2\nwide,1,0 1 2 3 4 5 6,2\n")
    on_tag = [id_ for id_, own in read_folder(folder).catalogue.questions.items() if own.tags == ("0",)][:6]
    with Predictor(folder, cache_mb=8) as predictor:
        predictor.predict([{"user_id": 1, "row_id": id_, "content_id": id_} for id_ in on_tag])
        predictor.feedback([{"user_id": 1, "row_id": id_, "answered_correctly": 1} for id_ in on_tag])
        ranking = {one["content_id"]: one for one in predictor.rank(1)["ranking"]}
        assert "new-b" in [one["content_id"] for one in predictor.rank(1, tag=1)["ranking"]]
        assert [one["content_id"] for one in predictor.rank(1, tag="fresh")["ranking"]] == ["twin-of-a"]
    assert all(ranking[id_]["known_content"] for id_ in ("new-a", "new-b", "wide"))
    a, b, twin = (ranking[id_]["answered_correctly"] for id_ in ("new-a", "new-b", "twin-of-a"))
    assert abs(a - b) > 1e-3
    assert twin == pytest.approx(a, abs=1e-6)


def test_only_the_catalogue_and_the_version_change_and_a_service_would_notice(folder):
    (folder / "notes.txt").write_text("mine")
    old, files, seen = read_folder(folder), files_of(folder), fingerprint(folder)
    said = add(folder, HEADER + "new,9,3;fresh,7\n41,,5,\n").stderr
    new = read_folder(folder)
    assert new.catalogue.questions == old.catalogue.questions | {
        "new": Content("9", ("3", "fresh"), 7),
        "41": old.catalogue.questions["41"]._replace(tags=("5",)),
    }
    assert new.catalogue.lectures == old.catalogue.lectures
    assert new.version != old.version
    assert fingerprint(folder) not in (seen, ())
    changed = {path.name for path, _ in files.items() ^ files_of(folder).items() if EARLIER not in path.parts}
    assert files_of(folder / EARLIER / "1") | {Path("notes.txt"): b"mine"} == files
    assert changed == {"catalogue.json", "config.json"}
    summary, *notes = said.splitlines()
    assert summary == f"Added 1 questions and updated 1. The model's version is {new.version}."
    assert [note.rpartition(": ")[2] for note in notes] == ["'9'", "'fresh'", "'7'"]


def test_adding_the_same_again_changes_nothing(folder):
    flags = "--column", "questions.tags=About", "--tag-separator", "+"
    add(folder, "id,About\nnew,3+4\n", *flags)
    assert read_folder(folder).catalogue.questions["new"].tags == ("3", "4")
    seen = fingerprint(folder)
    assert add(folder, "id,About\nnew,3+4\n", *flags).stderr.startswith("Added 0 questions and updated 0.")
    assert fingerprint(folder) == seen


def test_retitling_retiring_and_bringing_back_change_nothing_else(folder):
    old = read_folder(folder)
    steps = [
        ("id,title\n41,=1+1\n", None),
        ("id,retired\n41,yes\n", True),
        ("id,title,retired\n41,,\n", True),
        ("id,retired\n41,no\n", False),
    ]
    for text, retired in steps:
        add(folder, text)
        expected = old.catalogue.questions["41"]._replace(title="=1+1", retired=retired)
        assert read_folder(folder).catalogue.questions == old.catalogue.questions | {"41": expected}
    (met := blank_events(1))["content"] = 41
    before, after = (
        (one.stamp, one.marks(met)) for one in (old.featuriser(), read_folder(folder).featuriser())
    )
    assert after == before  # so no learner is rebuilt


def test_skills_change_without_questions_and_outlast_later_questions(folder):
    old = read_folder(folder)
    said = add_skills(folder, "skill_id,name,requires\n1,007,0\n").stderr
    new = read_folder(folder)
    assert said == f"Updated 1 skills. The model's version is {new.version}.\n"
    assert new.version != old.version
    assert new.catalogue.questions == old.catalogue.questions
    add(folder, HEADER + "new,1,1,0\n")
    assert read_folder(folder).catalogue.skills == old.catalogue.skills | {"1": Skill("007", ("0",))}


def test_a_skill_comes_with_its_first_question_unless_it_closes_a_circle_with_the_models(folder):
    add_skills(folder, "skill_id,requires\n1,0\n")
    files, questions = files_of(folder), folder.parent / "new.csv"
    questions.write_text("id,tags\nnew,fresh\n")
    with pytest.raises(EdFormerError, match=r"skills\.csv, line 3: .* circle.* already holds those of '1'"):
        add_skills(folder, "skill_id,requires\nfresh,1\n0,fresh\n", str(questions))
    assert files_of(folder) == files
    add_skills(folder, "skill_id,requires\nfresh,1\n", str(questions))
    assert read_folder(folder).catalogue.skills["fresh"] == Skill(None, ("1",))


def test_with_no_file_the_command_asks_for_one(tmp_path):
    with pytest.raises(EdFormerError, match="give a FILE of questions, or --skills"):
        CliRunner().invoke(app, ["add-questions", str(tmp_path)], catch_exceptions=False)


def test_runs_at_the_same_time_lose_no_question(folder):
    names = [f"new-{number}" for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: add_questions(folder, {name: Content("1")}), names))
    assert set(names) < read_folder(folder).catalogue.questions.keys()


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (HEADER + "a,1,1,0\na,2,1,0\n", [], "line 3"),
        (HEADER, [], r"new\.csv"),
        (HEADER + "a,1,1,0\n", ["--column", "tags=Skills"], r"questions\.tags"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(folder, text, flags, cause):
    seen = fingerprint(folder)
    with pytest.raises(EdFormerError, match=cause):
        add(folder, text, *flags)
    assert fingerprint(folder) == seen


def test_a_failure_while_writing_leaves_the_old_model(folder):
    shutil.rmtree(folder / "saved_model")
    files = files_of(folder)
    with pytest.raises(FileNotFoundError):
        add(folder, HEADER + "new,1,1,0\n")
    assert files_of(folder) == files
    assert {path.name for path in folder.parent.iterdir()} == {"model", "new.csv"}


def test_a_column_of_difficulties_counts_and_a_bad_one_changes_nothing(folder):
    files = files_of(folder)
    with pytest.raises(EdFormerError, match="line 2, column 'Difficulty': 'tricky' is not a difficulty"):
        add(folder, "id,tags,Difficulty\nnew,1,tricky\n")
    assert files_of(folder) == files
    add(folder, "id,tags,Difficulty\na,1,easy\nb,1,hard\n")
    with Predictor(folder, cache_mb=8) as predictor:
        assert predictor.question("b")["difficulty"] > predictor.question("a")["difficulty"] + 0.2
