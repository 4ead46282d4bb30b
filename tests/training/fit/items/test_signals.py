from dataclasses import replace

import numpy as np
import pytest

from edformer.model.events import NO_TIME
from edformer.model.features.featuriser import FeatureSettings
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.simulator import simulate
from edformer.training.datasets.source import open_log
from edformer.training.fit.items.signals import feature_settings
from tests.training.fit.items.test_statistics import dataset_of

NONE = FeatureSettings(True, False, False, False, False, False)


def test_a_model_records_the_signals_of_its_log_and_of_its_base():
    bare = dataset_of(np.zeros((3, 5)), np.ones((3, 5)))
    every = feature_settings(simulate(5, 500, seed=0), True, None)
    assert replace(every, longest_gap=None) == FeatureSettings()
    assert feature_settings(bare, True, None) == NONE
    assert feature_settings(bare, False, FeatureSettings()) == FeatureSettings(current_gap=False)


def test_times_count_only_if_some_learners_clock_moves():
    dataset = dataset_of(np.zeros((3, 5)), np.ones((3, 5)))
    dataset.log.events["time"] = np.arange(3).repeat(5)
    assert feature_settings(dataset, True, None) == NONE
    dataset.log.events["time"] = 1_700_000_000_000 + np.arange(15)
    assert feature_settings(dataset, True, None) == replace(NONE, times=True, dates=True, longest_gap=1)


def test_a_few_dates_do_not_make_a_model_refuse_the_learners_own_clocks():
    dataset = dataset_of(np.zeros((3, 5)), np.ones((3, 5)))
    dataset.log.events["time"] = np.arange(15) + 1_700_000_000_000 * (np.arange(15) < 5)
    assert not feature_settings(dataset, True, None).dates


def test_the_longest_gap_lies_within_one_learner_of_the_log_or_of_its_base():
    dataset = dataset_of(np.zeros((2, 3)), np.ones((2, 3)))
    dataset.log.events["time"] = [0, NO_TIME, 70, 9000, 9020, 9050]
    assert feature_settings(dataset, True, None).longest_gap == 70
    assert feature_settings(dataset, True, FeatureSettings(longest_gap=80)).longest_gap == 80


@pytest.mark.parametrize(("scores", "given", "kept"), [((0.6, 0.9), 0.7, 0.7), ((1, 4), 2, 0.5)])
def test_a_pass_mark_is_kept_if_it_is_on_the_scale_of_scores(tmp_path, scores, given, kept):
    (tmp_path / "log.csv").write_text("user_id,content_id,score\n1,1,{}\n1,2,{}\n".format(*scores))
    dataset = open_log(tmp_path / "log.csv", options=ReadOptions(pass_mark=given))
    assert feature_settings(dataset, True, None).pass_mark == kept


@pytest.mark.parametrize(
    ("wrong", "right", "mark"), [(0.7, 0.75, 0.75), (0.2, 0.9, 0.5), (0.1, 0.3, 0.3), (0.8, 0.7, 0.5)]
)
def test_a_log_with_outcomes_and_scores_shows_its_pass_mark(tmp_path, wrong, right, mark):
    (tmp_path / "log.csv").write_text(f"user,item,correct,score\na,1,0,{wrong}\na,2,1,{right}\na,3,1,\n")
    assert feature_settings(open_log(tmp_path / "log.csv"), True, None).pass_mark == mark
