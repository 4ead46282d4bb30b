"""`Trees` in TensorFlow, so that the SavedModel alone gives the prediction."""

import tensorflow as tf

from edformer.model.features.specification import Specification
from edformer.model.network.lanes import DEPTH, LEAVES
from edformer.model.network.trees import Trees


def start_logits(
    trees: dict[str, tf.Variable], spec: Specification, counts: tf.Tensor, ratios: tf.Tensor, ids: tf.Tensor
) -> tf.Tensor:
    """[B, T]: the logits that `Trees.logits` gives. `trees` has a variable for each field of `Trees`."""
    low, high, weights, bias, columns, thresholds, leaves = (trees[name] for name in Trees._fields)
    numbers = tf.clip_by_value(tf.concat([tf.math.log1p(counts), ratios], -1), low, high)
    logits = tf.reduce_sum(numbers * weights, -1) + bias
    if not (count := leaves.shape[0]):
        return logits

    ids = tf.cast(ids[..., : len(spec.of_kind("id"))], tf.float32)
    tokens = tf.size(logits)  # N, which is B * T
    values = tf.reshape(tf.transpose(tf.reshape(tf.concat([counts, ratios, ids], -1), [tokens, -1])), [-1])
    columns, thresholds, leaves = (
        tf.reshape(table, [-1]) for table in (tf.cast(columns, tf.int32), thresholds, leaves)
    )
    # Nodes are [trees, N]: all tokens walk a tree while it is in the processor's cache.
    roots, node = tf.range(count)[:, None] * LEAVES, tf.ones([count, 1], tf.int32)
    for _ in range(DEPTH):
        value = tf.gather(values, tf.gather(columns, roots + node) * tokens + tf.range(tokens))
        node = 2 * node + tf.cast(value > tf.gather(thresholds, roots + node), tf.int32)
    return logits + tf.reshape(tf.reduce_sum(tf.gather(leaves, roots + node - LEAVES), 0), tf.shape(logits))
