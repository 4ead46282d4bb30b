"""Masked pre-training, as a trial for `accuracy_signals`: the encoder learns to name hidden content.

Attention runs both ways, and all numbers are hidden. Outcomes cannot be the masked target, since the
counts in later tokens would give them away.
"""

from dataclasses import replace
from pathlib import Path

import keras
import tensorflow as tf

from edformer.features.featuriser import FeatureSettings, Featuriser
from edformer.features.inputs import specification
from edformer.model.export import export
from edformer.model.folder import SAVED_MODEL, ModelFolder
from edformer.model.layers import Pass
from edformer.model.network import Inputs, Network, causal
from edformer.model.presets import preset_named
from edformer.training.data.batches import Batches
from edformer.training.data.split import FOLDS, SplitDataset
from edformer.training.items.statistics import item_statistics
from edformer.training.settings import Recipe

EPOCHS = 2
MASKED_SHARE = 0.15


def pretrained(data: SplitDataset, recipe: Recipe, path: Path) -> ModelFolder:
    """A base to fine-tune, which has seen no outcome."""
    statistics, catalogue, preset = item_statistics(data), data.dataset.catalogue, preset_named(recipe.preset)
    spec, features = specification(), FeatureSettings(chosen_options=statistics.chosen_options)
    keras.utils.set_random_seed(recipe.seed)
    network = Network(preset, spec, statistics.vocabulary)
    head = keras.layers.Dense(network.content.input_dim)
    head.build([None, preset.width])
    optimiser = keras.optimizers.Adam(recipe.learning_rate / 2)

    @tf.function(autograph=False)
    def step(inputs: Inputs) -> None:
        masked = tf.random.uniform(inputs.position.shape) < MASKED_SHARE
        ids = tf.where(masked[..., None], 0, inputs.ids)
        visible = causal(inputs.position)
        run = Pass(visible | tf.transpose(visible, [0, 2, 1]))
        with tf.GradientTape() as tape:
            hidden = Inputs(0 * inputs.counts, 0 * inputs.ratios, ids, inputs.position)
            logits = head(network.encode(network.embed(hidden, run)[1], run)[masked])
            labels = inputs.ids[..., spec.place("content")][masked]
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        weights = [*network.weights, *head.weights]
        gradients = tape.gradient(loss, [weight.value for weight in weights])
        optimiser.apply_gradients(
            [pair for pair in zip(gradients, weights, strict=True) if pair[0] is not None]
        )

    featurisers = [Featuriser(spec, statistics.vocabulary, catalogue, features)] * FOLDS
    batches = Batches(data, featurisers, recipe.batch_size, recipe.seed)
    for epoch in range(EPOCHS):
        for batch in batches.epoch(epoch):
            step(Inputs(**batch.inputs))
    export(network, path / SAVED_MODEL)
    unmeasured = replace(statistics.vocabulary, support=[0] * len(statistics.vocabulary.questions))
    return ModelFolder(path, "pre-trained", recipe.preset, preset, spec, features, {}, unmeasured, catalogue)
