import resource
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from edformer.catalogue import Content, Skill
from edformer.cli import app
from edformer.errors import EdFormerError
from edformer.logs.skills import SkillRow
from edformer.model.additions import add_questions
from edformer.model.folder import read_folder
from tests.commands import files_of, run


def arguments(log, out):
    return ["train", str(log), "--out", str(out), "--preset=baby", "--epochs=20", "--patience=20"]


@pytest.fixture
def runs(monkeypatch, model_path):
    """The data and settings of each training run, which gives the trained model at once."""
    noted = []

    def train(data, out, settings, *rest):
        noted.append((data, settings))
        return read_folder(model_path)

    monkeypatch.setattr("edformer.training.run.train", train)
    return noted


def test_a_killed_run_leaves_the_earlier_model_and_resumes_to_the_unbroken_result(
    simulated, model_path, tmp_path
):
    def command(out):
        return [
            sys.executable,
            "-m",
            "edformer",
            *arguments(simulated / "test.csv", out),
            "--checkpoint-seconds=0",
        ]

    out = shutil.copytree(model_path, tmp_path / "model")
    with subprocess.Popen(command(out), stderr=subprocess.PIPE, text=True) as run:
        assert any(line.startswith("epoch 3,") for line in run.stderr)
        run.kill()
    assert files_of(out) == files_of(model_path)

    with subprocess.Popen(command(tmp_path / "unbroken")) as unbroken:
        resumed = subprocess.run([*command(out), "--resume"], capture_output=True, text=True, check=True)
    assert (unbroken.returncode, resumed.stdout) == (0, "")
    assert "Resuming after step" in resumed.stderr
    assert "epoch 1," not in resumed.stderr
    assert read_folder(out).version == read_folder(tmp_path / "unbroken").version


@pytest.mark.parametrize(
    ("room", "checkpoint"), [(20_000, False), (300_000, True)], ids=["checkpoint", "model"]
)
def test_running_out_of_room_gives_a_message_and_leaves_the_earlier_model(
    model_path, tmp_path, tmp_path_factory, room, checkpoint
):
    log = tmp_path_factory.mktemp("small") / "log.csv"  # too small for trees, which swell a checkpoint
    log.write_text("user,item,correct\n" + "".join(f"{n % 9},{n % 7},{n % 2}\n" for n in range(150)))
    out = shutil.copytree(model_path, tmp_path / "model")
    result = subprocess.run(
        [sys.executable, "-B", "-m", "edformer", *arguments(log, out), "--max-steps=2"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert result.returncode == 1
    assert "File too large" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert files_of(out) == files_of(model_path)
    assert (
        sorted(path.name for path in tmp_path.iterdir())
        == ["model", "model.checkpoint.npz"][: 1 + checkpoint]
    )


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ([(n % 9, n % 2) for n in range(99)], [], "99 answered questions: .* at least 100.*edformer init"),
        ([(1, n % 2) for n in range(200)], [], "only one learner: training needs at least 2.*edformer init"),
        ([(n % 9, 1) for n in range(200)], [], "every answer in the log is right"),
        ([(n % 9, 0) for n in range(200)], [], "every answer in the log is wrong"),
        ([], ["--preset=huge"], "no preset 'huge'"),
        ([], ["--learning-rate=nan"], "--learning-rate must be above 0"),
        ([], ["--trust=2"], "--trust must be from 0 to 1"),
        ([], ["--validation-share=1"], "--validation-share must be between 0 and 1"),
        ([], ["--from=nowhere"], "nowhere is not a model folder"),
        ([], ["--out=log.csv"], "log.csv exists and is not a model folder"),
    ],
)
def test_a_mistake_says_what_is_needed_and_writes_nothing(tmp_path, monkeypatch, rows, flags, message):
    monkeypatch.chdir(tmp_path)
    lines = [f"{learner},{number % 7},{outcome}\n" for number, (learner, outcome) in enumerate(rows)]
    (tmp_path / "log.csv").write_text("".join(["user_id,content_id,answered_correctly\n", *lines]))
    with pytest.raises(EdFormerError, match=message):
        CliRunner().invoke(app, [*arguments("log.csv", "model"), *flags], catch_exceptions=False)
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


@pytest.mark.parametrize(
    ("header", "flags", "current_gap"),
    [("answered_at", [], False), ("answered_at", ["--current-gap"], True), ("start_time", [], None)],
)
def test_times_that_mark_the_answer_turn_the_current_gap_off(tmp_path, runs, header, flags, current_gap):
    lines = (f"{n % 40},{n % 7},{1_700_000_000 + n},{n % 3 % 2}\n" for n in range(2000))
    (tmp_path / "log.csv").write_text("".join([f"user,item,{header},correct\n", *lines]))
    CliRunner().invoke(
        app, [*arguments(tmp_path / "log.csv", tmp_path / "model"), *flags], catch_exceptions=False
    )
    assert [settings.current_gap for _, settings in runs] == [current_gap]


def test_fine_tuning_keeps_the_bases_titles_and_skills_and_takes_new_ones(
    simulated, model_path, tmp_path, runs
):
    base = shutil.copytree(model_path, tmp_path / "base")
    rows = {"1": SkillRow("", "Sums", (("0",),)), "2": SkillRow("", "Tables", (("1",),))}
    add_questions(base, {"41": Content(title="007", retired=True)}, rows)
    (skills := tmp_path / "skills.csv").write_text("skill_id,name\n2,Products\n")
    flags = ["--from", str(base), "--skills", str(skills)]
    CliRunner().invoke(
        app, [*arguments(simulated / "test.csv", tmp_path / "model"), *flags], catch_exceptions=False
    )
    old = read_folder(base).catalogue
    assert [data.dataset.catalogue for data, _ in runs] == [
        replace(old, skills=old.skills | {"2": Skill("Products", ("1",))})
    ]


def test_training_on_noise_onto_a_good_model_warns_of_all_that_is_lost_and_keeps_it(folder, tmp_path):
    outcomes = np.random.default_rng(0).integers(2, size=3000)
    lines = (f"{n % 30},{n % 7},{outcome}\n" for n, outcome in enumerate(outcomes))
    (tmp_path / "log.csv").write_text("".join(["user,item,correct\n", *lines]))
    files = files_of(folder)
    said = run(*arguments(tmp_path / "log.csv", folder), "--max-steps=2").stderr
    assert "will lose 20 of its 20 skills" in said
    assert "no better than a constant guess" in said
    assert "clearly worse than the one that it replaced" in said
    run("rollback", folder)
    assert files.items() < files_of(folder).items()


def test_as_good_a_model_with_the_same_skills_gets_no_warning(simulated, folder, runs):
    said = run(*arguments(simulated / "train.csv", folder), "--questions", simulated / "questions.csv").stderr
    assert runs
    assert "warning" not in said
