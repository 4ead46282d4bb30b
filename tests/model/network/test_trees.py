import numpy as np
import pytest

from edformer.model.network.lanes import DEPTH, LANES, LEAVES
from edformer.model.network.trees import _leaf_sums


@pytest.mark.parametrize("count", [1, 13, 14, LANES, LANES + 1, 3 * LANES - 5])
def test_tokens_reach_the_same_leaves_however_many_are_walked_together(count):
    random = np.random.default_rng(count)
    tokens, columns = (
        random.integers(4, size=(count, 9)).astype(np.float32),
        random.integers(9, size=(50, LEAVES)),
    )
    thresholds = random.integers(4, size=columns.shape).astype(np.float32)  # so that many values equal them
    leaves, expected = random.normal(size=columns.shape).astype(np.float32), np.zeros(count, np.float32)
    for tree in range(len(columns)):
        nodes = np.ones(count, int)
        for _ in range(DEPTH):
            nodes = 2 * nodes + (tokens[np.arange(count), columns[tree, nodes]] > thresholds[tree, nodes])
        expected += leaves[tree, nodes - LEAVES]
    assert _leaf_sums(tokens, columns.astype(np.int32), thresholds, leaves).tolist() == expected.tolist()
