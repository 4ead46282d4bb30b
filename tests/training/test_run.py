import shutil
from dataclasses import replace

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from edformer.catalogue import Catalogue, Content
from edformer.errors import EdFormerError, NewerFormat
from edformer.evaluation.evaluate import Evaluator, evaluate
from edformer.evaluation.record import read_record
from edformer.events import QUESTION, UNKNOWN
from edformer.inference.tensorflow.signatures import load_signatures
from edformer.logs.dataset import LoadedDataset
from edformer.logs.simulator import simulate
from edformer.logs.source import open_log
from edformer.model.folder import RECORD, read_folder
from edformer.training import checkpoint
from edformer.training.data.split import split_learners
from edformer.training.growth import saved_weights
from edformer.training.monitor import Monitor
from edformer.training.run import train
from edformer.training.settings import RunOptions, TrainSettings

DATA = split_learners(simulate(50, 5000, seed=0))
BABY = TrainSettings(preset="baby", epochs=3)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return train(DATA, folder / "model", BABY, RunOptions(tensorboard=folder / "board"))


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory):
    """The checkpoint of a run that was stopped in the middle of its second epoch."""

    def step(monitor, number, *_):
        if number == 8:
            raise KeyboardInterrupt

    folder = tmp_path_factory.mktemp("interrupted")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Monitor, "step", step)
        with pytest.raises(KeyboardInterrupt):
            train(DATA, folder / "model", BABY, RunOptions(checkpoint_seconds=0))
    (path,) = folder.iterdir()
    return path


def test_a_resumed_run_gives_the_very_model_of_an_unbroken_one(unbroken, interrupted, tmp_path, capsys):
    shutil.copy(interrupted, tmp_path)
    resumed = train(DATA, tmp_path / "model", BABY, RunOptions(resume=True))
    assert "Resuming after step 7" in capsys.readouterr().err
    assert 7 not in [epoch.step for epoch in read_record(resumed).epochs]
    assert (resumed.version, resumed.scores) == (unbroken.version, unbroken.scores)
    assert (resumed.path / RECORD).read_bytes() == (unbroken.path / RECORD).read_bytes()
    assert list(tmp_path.iterdir()) == [resumed.path]


def test_a_checkpoint_of_another_run_or_format_or_a_damaged_one_is_refused(
    interrupted, tmp_path, monkeypatch
):
    def resume(data=DATA, settings=BABY):
        train(data, tmp_path / "model", settings, RunOptions(resume=True))

    shutil.copy(interrupted, tmp_path)
    with pytest.raises(EdFormerError, match=r"differs in --epochs, --seed:"):
        resume(settings=replace(BABY, seed=1, epochs=4))
    with pytest.raises(EdFormerError, match="differs in the log"):
        resume(split_learners(simulate(50, 5001, seed=0)))
    with pytest.raises(EdFormerError, match="differs in the split"):
        resume(split_learners(DATA.dataset, 0.3))
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 0)
    with pytest.raises(NewerFormat):
        resume()
    (tmp_path / interrupted.name).write_bytes(interrupted.read_bytes()[:5000])
    with pytest.raises(EdFormerError, match="damaged"):
        resume()


def test_another_seed_gives_another_model(unbroken, tmp_path):
    other = train(DATA, tmp_path / "model", replace(BABY, seed=1), RunOptions(resume=True))
    assert other.version != unbroken.version
    assert other.scores != unbroken.scores


def test_tensorboard_gets_every_step_and_both_validations(unbroken):
    board, epochs = (
        EventAccumulator(str(unbroken.path.parent / "board"), {"tensors": 0}),
        read_record(unbroken).epochs,
    )
    board.Reload()
    assert len(board.Tensors("training/loss")) == epochs[-1].step
    for tag in ("new_learners/auc", "known_learners/loss"):
        assert [event.step for event in board.Tensors(tag)] == [epoch.step for epoch in epochs]


def test_a_run_that_stops_improving_ends_early_and_keeps_its_best_weights(tmp_path, monkeypatch):
    from edformer.training.validation import Validation

    averages, scores = [], Validation.scores

    def watched(validation, forward, size):
        averages.append(forward.__self__.state.average)
        return scores(validation, forward, size)

    monkeypatch.setattr(Validation, "scores", watched)
    settings = TrainSettings(preset="baby", epochs=200, learning_rate=0.05, patience=2)
    model = train(DATA, tmp_path / "model", settings)
    losses = [epoch.validation.new_learners.log_loss for epoch in read_record(model).epochs]
    assert len(losses) == model.scores["epoch"] + 2 < 200
    assert model.scores["new_learners"]["log_loss"] == min(losses)
    kept = np.concatenate([weight.ravel() for weight in saved_weights(model)])
    assert (kept == averages[np.argmin(losses)]).all()


def test_a_loss_that_is_not_finite_stops_the_run_and_leaves_the_earlier_model(unbroken, tmp_path):
    path = shutil.copytree(unbroken.path, tmp_path / "model")
    with pytest.raises(EdFormerError, match=r"step \d+, where the loss was not finite.*--learning-rate"):
        train(DATA, path, replace(BABY, learning_rate=1e30))
    assert read_folder(path).version == unbroken.version


def test_mixed_precision_trains_nearly_the_same_model_and_exports_it_in_float32(unbroken, tmp_path):
    mixed = train(DATA, tmp_path / "model", replace(BABY, mixed_precision=True))
    loss, exact = (model.scores["new_learners"]["log_loss"] for model in (mixed, unbroken))
    assert 0 < abs(loss - exact) < 0.005
    graph = load_signatures(mixed)["serving_default"].graph.as_graph_def()
    assert "DT_FLOAT" in str(graph)
    assert "DT_BFLOAT16" not in str(graph)


def test_fine_tuning_onto_a_grown_catalogue_starts_from_what_the_base_knew(
    model_path, simulated, evaluated, tmp_path
):
    base = read_folder(model_path)
    log = open_log(simulated / "test.csv", known=base.catalogue).block(0)
    events = log.events.copy()
    new = (events["kind"] == QUESTION) & (np.arange(len(events)) % 10 == 0)
    events["content"][new], events["option"][new] = 1000 + np.arange(new.sum()) % 5, 4
    added = {str(1000 + number): Content("a new part", ("a", "new", "tag"), 4) for number in range(5)}
    grown = replace(base.catalogue, questions=base.catalogue.questions | added)
    data = split_learners(LoadedDataset(replace(log, events=events), grown, ""))
    tuned = train(data, tmp_path / "model", TrainSettings(max_steps=1, learning_rate=1e-9), base=base)

    assert tuned.vocabulary.questions == [*base.vocabulary.questions, *added]
    assert (tuned.vocabulary.parts[-1], tuned.vocabulary.options) == ("a new part", 5)
    same_figures = replace(
        tuned.vocabulary,
        **{
            name: getattr(base.vocabulary, name) + [0] * 5
            for name in ("easiness", "raw_easiness", "discrimination", "support")
        },
        default_easiness=base.vocabulary.default_easiness,
    )
    after = Evaluator(replace(tuned, vocabulary=same_figures)).predict(log)[1][:, 0]
    np.testing.assert_allclose(after, evaluated(log), atol=1e-4)


def test_a_log_of_outcomes_alone_trains_a_model_without_chosen_options(tmp_path):
    log = simulate(3, 150, seed=0).block(0)
    log.events["option"], log.events["kind"], log.events["outcome"] = (
        UNKNOWN,
        QUESTION,
        log.events["outcome"] == 1,
    )
    dataset = LoadedDataset(log, Catalogue(), "")
    model = train(split_learners(dataset), tmp_path / "model", replace(BABY, current_gap=False))
    assert (model.features.chosen_options, read_folder(model.path).features.current_gap) == (False, False)
    result = evaluate(Evaluator(model), dataset)
    assert (result.scores.rows, result.option_accuracy, result.by_part) == (150, None, {})
