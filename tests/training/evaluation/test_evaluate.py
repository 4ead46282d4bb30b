from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from edformer.model.backends.tensorflow.signatures import load_signatures
from edformer.model.events import QUESTION, UNKNOWN, Log, container_starts
from edformer.model.features.own_inputs import specification
from edformer.training.datasets.source import open_log
from edformer.training.evaluation.evaluate import evaluate

WINDOW, anchor = specification().window.length, specification().window.anchor


@pytest.fixture(scope="module")
def dataset(simulated):
    return open_log(simulated / "test.csv", simulated / "questions.csv", simulated / "lectures.csv")


def log_of(histories):
    offsets = np.cumsum([0, *map(len, histories)])
    return Log(list(map(str, range(len(histories)))), offsets, np.concatenate(histories), {})


def longest(log):
    return int(np.diff(log.offsets).argmax())


def test_changing_an_outcome_in_an_events_own_container_or_later_leaves_its_prediction(evaluated, dataset):
    events = dataset.block(0).history(longest(dataset.block(0)))[:220]
    starts = np.flatnonzero(container_starts(events))
    bundles = [(start, stop) for start, stop in pairwise(starts) if stop - start > 1]
    assert bundles[-1][0] > WINDOW
    before = evaluated(log_of([events]))
    for start, stop in bundles:
        changed = events.copy()
        later = changed[start:]
        later["outcome"] = np.where(later["kind"] == QUESTION, 1 - later["outcome"], UNKNOWN)
        later["option"] = np.where(later["kind"] == QUESTION, 3 - later["option"], UNKNOWN)
        after = evaluated(log_of([changed]))
        assert (after[:stop] == before[:stop]).all()
        assert after[stop] != before[stop]


def test_each_prediction_is_that_of_its_own_anchored_window(evaluator, evaluated, dataset):
    featuriser, signatures, log = (
        evaluator.folder.featuriser(),
        load_signatures(evaluator.folder),
        dataset.block(0),
    )
    predictions, sizes = evaluated(log), np.diff(log.offsets)
    cases = [(longest(log), index) for index in (0, 127, 128, 191, 192)]
    cases += [(learner, sizes[learner] - 1) for learner in range(11)]
    windows = np.zeros((len(cases), WINDOW, len(featuriser.spec.columns)), np.float32)
    for window, (learner, index) in zip(windows, cases, strict=True):
        tokens = featuriser.history_tokens(log.history(learner)[: index + 1])[anchor(index) :]
        window[: len(tokens)] = tokens
    position = np.tile(np.arange(WINDOW, dtype=np.int32), (len(cases), 1))
    alone = signatures["serving_default"](**featuriser.tensors(windows), position=position)[
        "answered_correctly"
    ].numpy()
    for row, (learner, index) in zip(alone, cases, strict=True):
        assert predictions[log.offsets[learner] + index] == pytest.approx(
            row[index - anchor(index)], abs=1e-5
        )


def test_a_trained_model_beats_the_simple_baselines_and_its_groups_add_up(evaluator, dataset):
    result = evaluate(evaluator, dataset)
    assert result.auc_interval[0] < result.scores.auc < result.auc_interval[1]
    assert result.scores.auc > result.baselines["question_mean"].auc + 0.03
    assert result.scores.log_loss < min(scores.log_loss for scores in result.baselines.values())
    assert result.option_accuracy > 0.4
    for groups in (result.by_part, result.by_history):
        assert len(groups) > 3
        assert sum(scores.rows for scores in groups.values()) == result.scores.rows


def test_scores_do_not_depend_on_the_blocks(evaluator, dataset, in_blocks):
    whole, parts = evaluate(evaluator, dataset), evaluate(evaluator, in_blocks(dataset, 3))
    assert parts.learners == whole.learners == 40
    assert parts.auc_interval == pytest.approx(whole.auc_interval, abs=1e-5)


def test_pending_answers_are_not_scored_and_unknown_questions_are(evaluator, dataset):
    events = dataset.block(0).events.copy()
    questions = np.flatnonzero(events["kind"] == QUESTION)
    known = evaluate(evaluator, dataset).unknown_rows
    events["outcome"][questions[:10]], events["content"][questions[10:17]] = UNKNOWN, 99_999
    result = evaluate(evaluator, replace(dataset, log=replace(dataset.log, events=events)))
    assert (result.scores.rows, result.unknown_rows) == (len(questions) - 10, known + 7)


def test_the_key_is_as_likely_as_a_right_answer(evaluator, dataset):
    histories, scores = evaluator.predict(dataset.block(0))
    keys = histories.tokens[:, histories.spec.index("correct_option")].astype(int)
    asked = np.flatnonzero(keys)
    assert len(asked) > 1000
    assert scores[asked, keys[asked]] == pytest.approx(scores[asked, 0], abs=1e-5)
