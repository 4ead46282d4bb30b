import shutil
from dataclasses import replace

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from edformer.errors import EdFormerError, NewerFormat
from edformer.model.backends.backend import Step
from edformer.model.backends.tensorflow.signatures import load_signatures
from edformer.model.catalogue import Catalogue, Content
from edformer.model.dataset import LoadedDataset
from edformer.model.events import QUESTION, UNKNOWN, answered, blank_events
from edformer.model.folder.contents import read_folder
from edformer.model.folder.files import RECORD
from edformer.model.folder.weights import saved_trees, saved_weights
from edformer.model.network.transformer import Inputs, Network
from edformer.training.datasets.simulator import simulate
from edformer.training.datasets.source import open_log
from edformer.training.evaluation.evaluate import Evaluator, evaluate
from edformer.training.evaluation.record import read_record
from edformer.training.evaluation.scores import log_losses, sigmoid
from edformer.training.fit import checkpoint
from edformer.training.fit.checkpoint import Progress
from edformer.training.fit.data.split import split_learners
from edformer.training.fit.growth import grow
from edformer.training.fit.monitor import Monitor
from edformer.training.fit.run import fit
from edformer.training.fit.validation import Validation
from edformer.training.settings import RunOptions, TrainSettings
from tests.harness.agreement import opened

DATA = split_learners(simulate(50, 5000, seed=0))
BABY = TrainSettings(preset="baby", epochs=3, trust=1.0)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return fit(DATA, folder / "model", BABY, RunOptions(tensorboard=folder / "board"))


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
            fit(DATA, folder / "model", BABY, RunOptions(checkpoint_seconds=0))
    (path,) = folder.iterdir()
    return path


@pytest.mark.usefixtures("without_saved_models")
def test_a_resumed_run_gives_the_very_model_of_an_unbroken_one(unbroken, interrupted, tmp_path, capsys):
    shutil.copy(interrupted, tmp_path)
    resumed = fit(DATA, tmp_path / "model", BABY, RunOptions(resume=True))
    assert "Resuming after step 7" in capsys.readouterr().err
    assert 7 not in [epoch.step for epoch in read_record(resumed).epochs]
    assert (resumed.version, resumed.scores) == (unbroken.version, unbroken.scores)
    assert (resumed.path / RECORD).read_bytes() == (unbroken.path / RECORD).read_bytes()
    assert list(tmp_path.iterdir()) == [resumed.path]


def test_a_checkpoint_of_another_run_or_format_or_a_damaged_one_is_refused(
    interrupted, tmp_path, monkeypatch
):
    def resume(data=DATA, settings=BABY):
        fit(data, tmp_path / "model", settings, RunOptions(resume=True))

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


@pytest.mark.usefixtures("without_saved_models")
def test_another_seed_gives_another_model(unbroken, tmp_path):
    other = fit(DATA, tmp_path / "model", replace(BABY, seed=1), RunOptions(resume=True))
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


@pytest.mark.usefixtures("without_saved_models")
def test_a_run_that_stops_improving_ends_early_and_goes_on_from_its_best_weights(tmp_path, monkeypatch):
    averages, corrections = [], Validation.corrections

    def watched(validation, forward):
        averages.append(forward.__self__.state.average)
        return corrections(validation, forward)

    monkeypatch.setattr(Validation, "corrections", watched)
    settings = replace(BABY, epochs=200, learning_rate=0.05, patience=2)
    model = fit(DATA, tmp_path / "model", settings)
    losses = [epoch.validation.new_learners.log_loss for epoch in read_record(model).epochs]
    assert len(losses) == model.scores["epoch"] + 2 < 200
    *of_epochs, judged, finished = averages
    assert (judged == of_epochs[np.argmin(losses)]).all()
    kept = np.concatenate([weight.ravel() for weight in saved_weights(model)])
    assert (kept == finished).all()
    assert 0 < np.abs(kept - judged).max() < np.abs(kept - of_epochs[-1]).max()  # it learnt from the rest


def test_a_loss_that_is_not_finite_stops_the_run_and_leaves_the_earlier_model(unbroken, tmp_path):
    path = shutil.copytree(unbroken.path, tmp_path / "model")
    with pytest.raises(EdFormerError, match=r"step \d+, where the loss was not finite.*--learning-rate"):
        fit(DATA, path, replace(BABY, learning_rate=1e30))
    assert read_folder(path).version == unbroken.version


def test_mixed_precision_trains_nearly_the_same_model_and_exports_it_in_float32(unbroken, tmp_path):
    mixed = fit(DATA, tmp_path / "model", replace(BABY, mixed_precision=True))
    loss, exact = (model.scores["new_learners"]["log_loss"] for model in (mixed, unbroken))
    assert 0 < abs(loss - exact) < 0.005
    graph = str(load_signatures(mixed)["serving_default"].graph.as_graph_def())
    assert "DT_FLOAT" in graph
    assert "DT_BFLOAT16" not in graph


@pytest.mark.usefixtures("without_saved_models")
def test_fine_tuning_onto_a_grown_catalogue_starts_from_what_the_base_knew(model_path, simulated, tmp_path):
    base = read_folder(model_path)
    log = open_log(simulated / "test.csv", known=base.catalogue).block(0)
    events = log.events.copy()
    new = (events["kind"] == QUESTION) & (np.arange(len(events)) % 10 == 0)
    events["content"][new], events["option"][new] = 1000 + np.arange(new.sum()) % 5, 4
    added = {str(1000 + number): Content("a new part", ("a", "new", "tag"), 4) for number in range(5)}
    grown = replace(base.catalogue, questions=base.catalogue.questions | added)
    data = split_learners(LoadedDataset(replace(log, events=events), grown, ""))
    settings = TrainSettings(max_steps=1, learning_rate=1e-9, trust=1.0)
    tuned = fit(data, tmp_path / "model", settings, base=base)

    assert tuned.vocabulary.questions == [*base.vocabulary.questions, *added]
    assert (tuned.vocabulary.parts[-1], tuned.vocabulary.options) == ("a new part", 5)
    assert np.isin(base.contexts["key"], tuned.contexts["key"]).all()
    old, new = saved_trees(base), saved_trees(tuned)
    assert (new.leaves[: len(old.leaves)] == old.leaves).all()

    def corrections(model):
        """Both networks get the base's figures, with which the questions that were added are unknown."""
        figures = {
            name: (getattr(base.vocabulary, name) + [0] * 5)[: len(getattr(model.vocabulary, name))]
            for name in (
                "easiness",
                "raw_easiness",
                "discrimination",
                "support",
                "part_effects",
                "tag_effects",
            )
        }
        same = replace(model.vocabulary, **figures, default_easiness=base.vocabulary.default_easiness)
        featuriser = replace(base, vocabulary=same).featuriser()
        network = Network(model.preset, model.spec, model.vocabulary)
        grow(network, model.vocabulary, model)
        tensors = featuriser.tensors(featuriser.history_tokens(log.events[:128])[None])
        return network.windows(Inputs(**tensors, position=np.arange(128)[None].astype(np.int32))).correct

    np.testing.assert_allclose(corrections(tuned), corrections(base), atol=1e-4)


@pytest.mark.usefixtures("without_saved_models")
def test_a_log_of_outcomes_alone_trains_a_model_without_chosen_options(tmp_path):
    log = simulate(3, 150, seed=0).block(0)
    log.events["option"], log.events["kind"], log.events["outcome"] = (
        UNKNOWN,
        QUESTION,
        log.events["outcome"] == 1,
    )
    dataset = LoadedDataset(log, Catalogue(), "")
    model = fit(split_learners(dataset), tmp_path / "model", replace(BABY, current_gap=False))
    assert (model.features.chosen_options, read_folder(model.path).features.current_gap) == (False, False)
    result = evaluate(Evaluator(model), dataset)
    assert (result.scores.rows, result.option_accuracy, result.by_part) == (150, None, {})


@pytest.mark.usefixtures("without_saved_models")
def test_a_model_ignores_the_times_options_and_lectures_that_it_never_saw_in_full_and_by_steps(tmp_path):
    log = DATA.dataset.block(0)
    rich = log.history(np.diff(log.offsets).argmax())[:100]
    asked = rich["kind"] == QUESTION

    def bare(events):
        result = blank_events(len(events))
        for name in "content", "container", "outcome":
            result[name] = events[name]
        return result

    dataset = LoadedDataset(replace(log, events=bare(log.events)), DATA.dataset.catalogue, "")
    model = fit(split_learners(dataset), tmp_path / "model", replace(BABY, learning_rate=0.05))
    backend, featuriser = opened(model, "native"), model.featuriser()
    tokens = featuriser.history_tokens(rich)
    whole, expected = backend.windows([tokens, featuriser.history_tokens(bare(rich[asked]))])
    backend.steps([Step(tokens[:68], 1, 0, 0)])
    stepped = np.vstack([backend.steps([Step(tokens[at:][:1], 1, at, 1)])[0] for at in range(68, len(rich))])
    assert not asked[:68].all()
    assert whole[asked, 0] == pytest.approx(expected[:, 0], abs=1e-6)
    assert stepped[asked[68:], 0] == pytest.approx(whole[68:][asked[68:], 0], abs=1e-6)


@pytest.mark.usefixtures("without_saved_models")
def test_validation_gives_no_trust_to_a_transformer_that_only_adds_noise(tmp_path):
    model = fit(DATA, tmp_path / "model", replace(BABY, learning_rate=0.5, epochs=1, trust=None))
    log = DATA.dataset.block(0)
    histories, scores = Evaluator(model).predict(log)
    assert read_folder(model.path).trust == 0
    assert scores[:, 0] == pytest.approx(
        sigmoid(saved_trees(model).logits(model.spec, histories.tokens)), abs=1e-6
    )


@pytest.mark.usefixtures("without_saved_models")
def test_a_transformer_that_validation_does_not_trust_stops_early(tmp_path, monkeypatch):
    trusts = iter([0.0, 0.3, 0.0, 0.0, 0.0])
    monkeypatch.setattr(Validation, "trust", lambda *_: next(trusts))
    monkeypatch.setattr(Progress, "best_epoch", property(lambda progress: progress.epochs[-1]))
    model = fit(DATA, tmp_path / "model", replace(BABY, epochs=50, trust=None))
    assert [epoch.trust for epoch in read_record(model).epochs] == [0, 0.3, 0, 0]


@pytest.mark.usefixtures("without_saved_models")
def test_without_trees_the_transformer_alone_improves_on_the_ratings(tmp_path):
    model = fit(DATA, tmp_path / "model", replace(BABY, trust=None, trees=False, epochs=8))
    trees, (histories, scores) = saved_trees(model), Evaluator(model).predict(DATA.dataset.block(0))
    elo, scored = histories.tokens[:, model.spec.index("elo")], answered(histories.events)
    assert (model.trust, len(trees.leaves)) == (1, 0)
    assert trees.logits(model.spec, histories.tokens) == pytest.approx(elo)
    own, ratings = (
        log_losses(histories.events["outcome"], one)[scored].mean() for one in (scores[:, 0], sigmoid(elo))
    )
    assert own < ratings
