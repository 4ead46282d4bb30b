import numpy as np

from edformer.events import container_starts
from edformer.logs.blocks import learner_range
from edformer.logs.dataset import LoadedDataset
from edformer.logs.simulator import simulate
from edformer.training.data.split import FOLDS, split_learners


def test_new_learners_are_held_out_whole_and_known_ones_from_a_late_container_on():
    ((log, split),) = split_learners(simulate(200, 20_000, seed=0))
    assert np.bincount(split.folds).tolist() == [20] * FOLDS
    assert np.bincount(split.folds[split.trained == 0]).tolist() == [2] * FOLDS
    known = np.flatnonzero((split.trained > 0) & (split.trained < split.sizes))
    assert len(known) == 20
    assert all(container_starts(log.history(learner))[split.trained[learner]] for learner in known)
    assert 0.85 < split.trained[known].sum() / split.sizes[known].sum() <= 0.9


def test_who_is_held_out_does_not_depend_on_the_blocks(in_blocks):
    dataset = simulate(200, 20_000, seed=0)
    (whole,), parts = split_learners(dataset).splits, split_learners(in_blocks(dataset, 7)).splits
    assert np.concatenate([part.trained for part in parts]).tolist() == whole.trained.tolist()


def test_of_two_learners_one_trains_and_one_validates_whatever_the_share():
    dataset = simulate(2, 400, seed=0)
    two = LoadedDataset(learner_range(dataset.block(0), 0, 2), dataset.catalogue, "")
    for share in (0.001, 0.999):
        (split,) = split_learners(two, share).splits
        assert (sorted(split.folds), sorted(split.trained > 0)) == ([0, 1], [False, True])


def test_the_rest_trains_on_every_event_that_was_held_out():
    data = split_learners(simulate(200, 20_000, seed=0))
    ((log, split),), ((_, rest),) = data, data.rest()
    assert split.held_out(log).any()
    assert not (split.held_out(log) & rest.held_out(log)).any()
    assert np.count_nonzero(rest.trained) == 40
