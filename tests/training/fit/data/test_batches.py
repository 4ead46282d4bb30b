import numpy as np
import pytest
from numpy.testing import assert_equal

from edformer.model.events import answered
from edformer.model.features.own_inputs import specification
from edformer.training.datasets.simulator import simulate
from edformer.training.fit.data import batches as batches_module
from edformer.training.fit.data.batches import Batches
from edformer.training.fit.data.split import split_learners
from edformer.training.fit.measures import Measures
from tests.harness.models import inputs_without_trees


@pytest.fixture
def data(in_blocks, monkeypatch):
    """Each event's time spent is its row number, which lets a test find it in a batch."""
    monkeypatch.setattr(batches_module, "POOL_EVENTS", 2000)
    dataset = in_blocks(simulate(60, 6000, seed=0), 6)
    dataset.log.events["prior_elapsed"] = np.arange(6000)
    return split_learners(dataset)


def batches_of(data, seed=0):
    measures = Measures.of(data, current_gap=True)
    return Batches(data, inputs_without_trees(measures), measures.statistics.vocabulary.questions, 4, seed)


def rows_of(batch):
    return (batch.inputs["counts"][..., specification().place("elapsed")] * 1000).round().astype(int)


def test_an_epoch_scores_every_training_answer_once_with_its_own_labels(data):
    batches, events = batches_of(data), data.dataset.log.events
    trained = np.concatenate([~split.held_out(log) for log, split in data])
    epoch = list(batches.epoch(0))
    assert len(epoch) == batches.count(0)
    found = [(rows_of(batch), batch.outcome, batch.option) for batch in epoch]
    rows, outcomes, options = np.concatenate(found, 1).reshape(3, -1)
    scored = outcomes >= 0
    assert sorted(rows[scored]) == np.flatnonzero(trained & answered(events)).tolist()
    assert_equal(
        [outcomes[scored], options[scored]], [events[name][rows[scored]] for name in ("outcome", "option")]
    )


def test_a_window_holds_consecutive_events_of_one_learner(data):
    offsets = data.dataset.log.offsets
    for batch in batches_of(data).epoch(0):
        rows, position = rows_of(batch), batch.inputs["position"]
        continues = position[:, 1:] > 0
        assert (position[:, 0] == 0).all()
        assert (np.diff(position)[continues] == 1).all()
        assert (np.diff(rows)[continues] == 1).all()
        assert not np.isin(rows[:, 1:][continues], offsets).any()


def test_skipping_gives_the_rest_of_the_same_epoch(data):
    batches = batches_of(data)
    whole = list(batches.epoch(1))
    for skip in range(len(whole) + 1):
        assert_equal(list(batches.epoch(1, skip)), whole[skip:])


def test_epochs_and_seeds_cut_windows_in_different_places(data):
    def cuts(seed, epoch):
        return {row for batch in batches_of(data, seed).epoch(epoch) for row in rows_of(batch)[:, 0]}

    assert len(cuts(0, 0) & cuts(0, 1)) < len(cuts(0, 0)) / 2
    assert len(cuts(0, 0) & cuts(1, 0)) < len(cuts(0, 0)) / 2
