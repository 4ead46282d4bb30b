import lightgbm
import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose

from edformer.model.features.own_inputs import specification
from edformer.model.network.tree_graph import start_logits
from edformer.model.network.trees import Trees
from edformer.training.fit.trees.boosting import SETTINGS, completed


def test_numba_and_tensorflow_take_lightgbms_branches_even_at_a_threshold():
    spec, random = specification(), np.random.default_rng(0)
    tokens = np.zeros((4000, len(spec.columns)), np.float32)
    used = [0, spec.index("easiness"), spec.index("part")]
    tokens[:, used] = np.column_stack(
        [random.exponential(9, 4000), random.normal(size=4000), random.integers(5, size=4000)]
    )
    outcomes = (tokens[:, used[0]] > 5) ^ (tokens[:, used[1]] > tokens[:, used[2]] - 2)
    settings = SETTINGS | {"feature_fraction": 1.0, "min_data_in_leaf": 20, "lambda_l2": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(tokens, outcomes), 8)
    columns, thresholds, leaves = completed(booster, 8)

    for first, towards in (0, -np.inf), (1000, np.inf):  # the two float32 values on each side of a threshold
        edges = thresholds if towards < 0 else np.nextafter(thresholds, np.float32(towards))
        real = (columns != spec.index("part")) & (thresholds != 0)
        tokens[first + np.arange(real.sum()), columns[real]] = edges[real]
    zeros = np.zeros(spec.index("content"), np.float32)
    trees = Trees(zeros, zeros, zeros, zeros[:1], columns, thresholds, leaves)
    expected = booster.predict(tokens, raw_score=True)
    assert expected.std() > 0.3
    assert_allclose(trees.logits(spec, tokens), expected, atol=1e-6)
    counts, ratios, ids = spec.split(tokens[None])
    variables = {name: tf.Variable(value) for name, value in trees._asdict().items()}
    assert_allclose(
        start_logits(variables, spec, counts, ratios, ids.astype(np.int32))[0], expected, atol=1e-6
    )
