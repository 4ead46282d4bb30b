"""What releases stored must open in every later one. The fixtures are simulated: never remake them."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from edformer import Predictor
from edformer.model.backends.options import BackendOptions
from edformer.model.catalogue import Content
from edformer.model.events import Log, blank_events
from edformer.model.folder.contents import read_folder
from edformer.model.folder.earlier import EARLIER
from edformer.model.folder.files import FORMAT_VERSION, SAVED_MODEL
from edformer.model.folder.watermarks import events_learnt, read_watermarks
from edformer.model.folder.weights import saved_weights
from edformer.service.engine.engine import Engine
from edformer.service.engine.model import Model
from edformer.service.operations.learners import Operations
from edformer.service.schemas.requests import PredictRequest
from edformer.service.settings import Settings
from edformer.state.stores.urls import open_store
from edformer.training.evaluation.evaluate import Evaluator
from edformer.training.evaluation.record import read_record
from edformer.training.retraining.additions import add_questions
from edformer.training.retraining.rollback import roll_back
from tests.harness.commands import files_of
from tests.harness.histories import fill, invented
from tests.harness.paths import FIXTURES

EXPECTED = json.loads((FIXTURES / "state-v1.json").read_text())
NINETEENTH_AND_TWENTIETH = [0.773764, 0.472542]  # as the release of model format 1 predicted them


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(FIXTURES / "model-v1.zip", folder)
    return folder


def test_each_format_of_state_gives_the_same_histories_and_predictions(released, released_url):
    # The recorded request is of 2039.
    with Predictor(released, released_url, cache_mb=0, max_ahead_hours=1e6) as predictor:
        for learner, events in EXPECTED["histories"].items():
            history = predictor.history(learner, limit=1000)["events"]
            assert [[event[name] for name in EXPECTED["columns"]] for event in history] == events
        predictions = predictor.predict(**EXPECTED["request"])["predictions"]
        assert [one["answered_correctly"] for one in predictions] == pytest.approx(
            EXPECTED["predictions"], abs=1e-5
        )
        assert [predictor.user(learner)["pending"] for learner in EXPECTED["histories"]] == [1, 1]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_model_format_gives_the_same_predictions_in_full_and_by_its_cached_step(version, tmp_path):
    """The fixtures have the same weights."""
    shutil.unpack_archive(FIXTURES / f"model-v{version}.zip", tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["format_version"] == version
    events = blank_events(19)
    events["row"], events["content"], events["outcome"] = np.arange(19), np.arange(19), np.arange(19) % 3 > 0
    with closing(open_store(f"sqlite:///{tmp_path}/db")) as store:
        fill(store, "7", events, {})
        service = Operations(Engine(Model(tmp_path, BackendOptions(cache_bytes=1 << 20)), store, Settings()))
        requests = [PredictRequest(rows=[{"user_id": 7, "row_id": n, "content_id": n}]) for n in (18, 19)]
        said = [service.change([request])[0]["predictions"][0]["answered_correctly"] for request in requests]
    assert b"edformer_cache_hits_total 1.0" in service.engine.metrics.text()
    assert said == pytest.approx(NINETEENTH_AND_TWENTIETH, abs=1e-5)


def test_a_model_of_the_second_specification_gives_its_recorded_predictions(tmp_path):
    shutil.unpack_archive(FIXTURES / "model-v4.zip", tmp_path)
    folder = read_folder(tmp_path)
    assert folder.spec.version == 2
    scores = Evaluator(folder).predict(Log(["7"], np.array([0, 200]), invented(200)[0], {}))[1]
    assert scores[[0, 10, 100, 190], 0] == pytest.approx([0.745068, 0.788209, 0.894089, 0.828322], abs=1e-5)


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_remeasured_model_keeps_its_predictions_its_watermarks_and_the_model_before(tmp_path, rewritten):
    """It was trained on 120 of this learner's events, and remeasured on 180. Question 67 has no answers."""
    shutil.unpack_archive(FIXTURES / "model-v5.zip", model := tmp_path / "model")
    if rewritten:
        add_questions(model, {"added": Content()})
    folder, events = read_folder(model), invented(200)[0]
    events["content"][190] = 67
    log = Log(["0"], np.array([0, 200]), events, {})
    scores = Evaluator(folder).predict(log)[1]
    assert scores[[0, 10, 100, 190], 0] == pytest.approx([0.871443, 0.828414, 0.816860, 0.769066], abs=1e-5)
    assert [events_learnt(log, watermarks)[0] for watermarks in read_watermarks(folder)[:2]] == [120, 180]
    restored = roll_back(model, "94c5c515a90b")
    assert (restored.version == "94c5c515a90b", "added" in restored.catalogue.questions) == (
        not rewritten,
        rewritten,
    )
    assert not restored.vocabulary.remeasured


def test_a_model_of_todays_format_gives_its_recorded_predictions_and_knows_what_it_has_learnt(baby):
    """Its log had this learner's events up to the answer at 118, and one after it that is pending."""
    folder, log = read_folder(baby), Log(["invented"], np.array([0, 200]), invented(200)[0], {})
    assert Evaluator(folder).predict(log)[1][[0, 10, 100, 190], 0] == pytest.approx(
        [0.817444, 0.689933, 0.886135, 0.536105], abs=1e-5
    )
    assert events_learnt(log, read_watermarks(folder).trained)[0] == 119


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_a_revision_of_an_earlier_model_is_of_todays_format_and_holds_the_same(version, tmp_path):
    shutil.unpack_archive(FIXTURES / f"model-v{version}.zip", model := tmp_path / "model")
    add_questions(model, {"added": Content()})
    assert json.loads((model / "config.json").read_text())["format_version"] == FORMAT_VERSION
    new, old = read_folder(model), read_folder(model / EARLIER / "1")
    assert replace(new, path=old.path, version=old.version, catalogue=old.catalogue) == old
    assert list(map(bytes, saved_weights(new))) == list(map(bytes, saved_weights(old)))
    assert read_record(new).chosen == read_record(old).chosen != {}
    assert files_of(model / SAVED_MODEL) == files_of(old.path / SAVED_MODEL)


def test_a_model_of_the_first_specification_judges_no_question_by_its_skill(released, tmp_path):
    """Fine-tuning once gave such a model the effects of tags, which it never used."""
    vocabulary = json.loads((released / "vocabulary.json").read_text())
    vocabulary["tag_effects"], vocabulary["support"][0] = [1.0] * len(vocabulary["tags"]), 0
    (shutil.copytree(released, tmp_path / "model") / "vocabulary.json").write_text(json.dumps(vocabulary))
    add_questions(tmp_path / "model", {"777": Content(tags=(vocabulary["tags"][0],))})
    folder, events = read_folder(tmp_path / "model"), blank_events(2)
    events["content"] = 777, int(vocabulary["questions"][0])
    easiness = folder.featuriser().history_tokens(events)[:, folder.spec.index("easiness")]
    assert easiness == pytest.approx([vocabulary["default_easiness"], vocabulary["easiness"][0]])
