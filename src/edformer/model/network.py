"""The encoder-decoder transformer, from tokens to the logits of both heads. Shapes are as in `layers`."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from edformer.features import tokens as t
from edformer.features.vocabulary import Vocabulary
from edformer.features.window import WINDOW
from edformer.model.layers import Block, Dense, Pass, layer_norm
from edformer.model.presets import Preset

DROPOUT = 0.1
CONTENT_DROPOUT = 0.25  # to the unknown row, which is how that row gets trained
CONTENT_SCALE = 0.1


class Inputs(NamedTuple):
    counts: tf.Tensor  # [B, T, ...]: these three are `features.tokens.tensors`
    ratios: tf.Tensor
    ids: tf.Tensor
    position: tf.Tensor  # [B, T], from the anchor. A 0 starts a new window, so short ones can share a row.


class Logits(NamedTuple):
    correct: tf.Tensor  # [B, T]
    options: tf.Tensor  # [B, T, options]


def causal(position: tf.Tensor) -> tf.Tensor:
    """[B, T, T]: each token sees itself and the earlier tokens of its own window."""
    index = tf.range(tf.shape(position)[1])
    distance = index[:, None] - index
    return (distance >= 0) & (distance <= position[:, :, None])


class Network(keras.Layer):  # type: ignore[misc]
    def __init__(self, preset: Preset, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.preset = preset
        self.first_lecture = t.FIRST_CONTENT + len(vocabulary.questions)

        def embedding(rows: int, initialiser: str = "random_normal") -> keras.layers.Embedding:
            return keras.layers.Embedding(rows, preset.width, embeddings_initializer=initialiser)

        self.content = embedding(self.first_lecture + len(vocabulary.lectures), "zeros")
        self.part = embedding(1 + len(vocabulary.parts))
        self.tag = embedding(1 + len(vocabulary.tags))
        self.correct_option, self.previous_option = (embedding(1 + vocabulary.options) for _ in range(2))
        self.previous_outcome = embedding(t.WATCHED + 1)
        self.explanation = embedding(3)
        self.encoder_position, self.decoder_position = embedding(WINDOW), embedding(WINDOW)
        self.encoder_numbers, self.decoder_numbers, self.recalled = (Dense(preset.width) for _ in range(3))
        self.encoder = [Block(preset, DROPOUT, cross=False) for _ in range(preset.layers)]
        self.decoder = [Block(preset, DROPOUT, cross=True) for _ in range(preset.layers)]
        self.encoder_norm, self.decoder_norm = layer_norm(), layer_norm()
        self.sensitivity = Dense(preset.width, use_bias=False)
        self.heads = Dense(1 + max(vocabulary.options, 1), kernel_initializer="zeros", dtype="float32")

        blank = t.tensors(np.zeros((1, 1, t.TAGS + 1), np.float32))
        self.windows(Inputs(**blank, position=np.zeros((1, 1), np.int32)))  # creates the weights

    def windows(self, inputs: Inputs, seed: tf.Tensor | None = None) -> Logits:
        """The logits at every position of whole windows. With a seed, dropout is on."""
        return self.apply(inputs, Pass(causal(inputs.position), seed))

    def apply(self, inputs: Inputs, run: Pass) -> Logits:
        content, *embedded = self.embed(inputs, run)
        encoded, decoded = (run.dropout(x, DROPOUT) for x in embedded)
        encoded = self.encode(encoded, run)
        decoded += encoded / 2  # or the decoder must learn to attend to its own position to see its question
        source = run.source(encoded)
        for block in self.decoder:
            decoded = block.apply(decoded, source, run)
        logits = self.heads(tf.concat([self.decoder_norm(decoded), encoded], -1))
        # Each question weighs the learner's ratios in its own way.
        own = tf.cast(tf.reduce_sum(content * self.sensitivity(inputs.ratios), -1), tf.float32)
        return Logits(logits[..., 0] + own + inputs.ratios[..., t.EASINESS - t.RATIOS], logits[..., 1:])

    def encode(self, x: tf.Tensor, run: Pass) -> tf.Tensor:
        for block in self.encoder:
            x = block.apply(x, None, run)
        return self.encoder_norm(x)

    def embed(self, inputs: Inputs, run: Pass) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The content's embedding, the encoder's input and the decoder's, each [B, T, D]."""

        def ids(column: int) -> tf.Tensor:
            return inputs.ids[..., column - t.IDS]

        def content(rows: tf.Tensor) -> tf.Tensor:
            if run.seed is not None:
                unknown = tf.where(rows >= self.first_lecture, t.UNKNOWN_LECTURE, t.UNKNOWN_QUESTION)
                rows = tf.where(run.keep(tf.shape(rows), CONTENT_DROPOUT), rows, unknown)
            return self.content(rows) * CONTENT_SCALE

        def weighted(vectors: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(vectors * tf.cast(weights, vectors.dtype)[..., None], 2)

        counts = tf.math.log1p(inputs.counts) / 4
        tags = inputs.ids[..., t.TAGS - t.IDS :]
        tagged = tf.cast(tags > 0, tf.float32)
        own = content(ids(t.CONTENT))
        encoded = (
            own
            + self.encoder_position(inputs.position)
            + self.part(ids(t.PART))
            + self.correct_option(ids(t.CORRECT_OPTION))
            + weighted(self.tag(tags), tagged / tf.maximum(tf.reduce_sum(tagged, -1, keepdims=True), 1))
            + self.encoder_numbers(
                tf.concat([counts[..., : t.TIMES], inputs.ratios[..., : t.RATING - t.RATIOS]], -1)
            )
        )
        recalled = weighted(
            content(inputs.ids[..., t.RECALLED_CONTENT - t.IDS : t.TAGS - t.IDS]),
            inputs.ratios[..., t.RECALLED_RESIDUALS - t.RATIOS :][..., : t.RECALLED],
        )
        decoded = (
            self.previous_outcome(ids(t.PREVIOUS_OUTCOME))
            + self.previous_option(ids(t.PREVIOUS_OPTION))
            + self.decoder_position(inputs.position)
            + self.explanation(ids(t.EXPLANATION))
            + self.recalled(recalled)
            + self.decoder_numbers(tf.concat([counts, inputs.ratios], -1))
        )
        return own, encoded, decoded
