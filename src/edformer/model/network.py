"""The encoder-decoder transformer, from tokens to the logits of both heads. Shapes are as in `layers`."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from edformer.features import inputs as t
from edformer.features.specification import Kind, Specification
from edformer.features.vocabulary import Vocabulary
from edformer.model.layers import Block, Dense, Pass, layer_norm
from edformer.model.presets import Preset

DROPOUT = 0.1
CONTENT_DROPOUT = 0.25  # to the unknown row, which is how that row gets trained
CONTENT_SCALE = 0.1


class Inputs(NamedTuple):
    counts: tf.Tensor  # [B, T, ...]: these three are `Featuriser.tensors`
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


def _columns(values: tf.Tensor, places: list[int]) -> tf.Tensor:
    """As slices of neighbouring columns, which cost less than a gather."""
    runs = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
    return tf.concat([values[..., run[0] : run[-1] + 1] for run in runs], -1)


class Network(keras.Layer):  # type: ignore[misc]
    def __init__(self, preset: Preset, spec: Specification, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.preset, self.spec = preset, spec
        self.first_lecture = t.FIRST_CONTENT + len(vocabulary.questions)

        def embedding(rows: int, initialiser: str = "random_normal") -> keras.layers.Embedding:
            return keras.layers.Embedding(rows, preset.width, embeddings_initializer=initialiser)

        self.content = embedding(self.first_lecture + len(vocabulary.lectures), "zeros")
        self.part = embedding(1 + len(vocabulary.parts))
        self.tag = embedding(1 + len(vocabulary.tags))
        self.correct_option, self.previous_option = (embedding(1 + vocabulary.options) for _ in range(2))
        self.previous_outcome = embedding(t.WATCHED + 1)
        self.explanation = embedding(3)
        self.encoder_position, self.decoder_position = (embedding(spec.window.length) for _ in range(2))
        self.encoder_numbers, self.decoder_numbers, self.recalled = (Dense(preset.width) for _ in range(3))
        self.encoder = [Block(preset, DROPOUT, cross=False) for _ in range(preset.layers)]
        self.decoder = [Block(preset, DROPOUT, cross=True) for _ in range(preset.layers)]
        self.encoder_norm, self.decoder_norm = layer_norm(), layer_norm()
        self.sensitivity = Dense(preset.width, use_bias=False)
        self.heads = Dense(1 + max(vocabulary.options, 1), kernel_initializer="zeros", dtype="float32")

        counts, ratios, ids = spec.split(np.zeros((1, 1, len(spec.columns)), np.float32))
        self.windows(
            Inputs(counts, ratios, ids.astype(np.int32), np.zeros((1, 1), np.int32))
        )  # makes the weights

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
        easiness = inputs.ratios[..., self.spec.place("easiness")]
        return Logits(logits[..., 0] + own + easiness, logits[..., 1:])

    def encode(self, x: tf.Tensor, run: Pass) -> tf.Tensor:
        for block in self.encoder:
            x = block.apply(x, None, run)
        return self.encoder_norm(x)

    def embed(self, inputs: Inputs, run: Pass) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The content's embedding, the encoder's input and the decoder's, each [B, T, D]."""

        def ids(name: str) -> tf.Tensor:
            return inputs.ids[..., self.spec.place(name)]

        def recalled_columns(values: tf.Tensor, name: str) -> tf.Tensor:
            return _columns(values, [self.spec.place(f"recalled_{k + 1}.{name}") for k in range(t.RECALLED)])

        def for_encoder(values: tf.Tensor, kind: Kind) -> tf.Tensor:
            return _columns(values, [at for at, one in enumerate(self.spec.of_kind(kind)) if one.encoder])

        def content(rows: tf.Tensor) -> tf.Tensor:
            if run.seed is not None:
                unknown = tf.where(rows >= self.first_lecture, t.UNKNOWN_LECTURE, t.UNKNOWN_QUESTION)
                rows = tf.where(run.keep(tf.shape(rows), CONTENT_DROPOUT), rows, unknown)
            return self.content(rows) * CONTENT_SCALE

        def weighted(vectors: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(vectors * tf.cast(weights, vectors.dtype)[..., None], 2)

        counts = tf.math.log1p(inputs.counts) / 4
        tags = inputs.ids[..., len(self.spec.of_kind("id")) :]
        tagged = tf.cast(tags > 0, tf.float32)
        own = content(ids("content"))
        encoded = (
            own
            + self.encoder_position(inputs.position)
            + self.part(ids("part"))
            + self.correct_option(ids("correct_option"))
            + weighted(self.tag(tags), tagged / tf.maximum(tf.reduce_sum(tagged, -1, keepdims=True), 1))
            + self.encoder_numbers(
                tf.concat([for_encoder(counts, "count"), for_encoder(inputs.ratios, "ratio")], -1)
            )
        )
        recalled = weighted(
            content(recalled_columns(inputs.ids, "content")),
            recalled_columns(inputs.ratios, "residual"),
        )
        decoded = (
            self.previous_outcome(ids("previous_outcome"))
            + self.previous_option(ids("previous_option"))
            + self.decoder_position(inputs.position)
            + self.explanation(ids("explanation"))
            + self.recalled(recalled)
            + self.decoder_numbers(tf.concat([counts, inputs.ratios], -1))
        )
        return own, encoded, decoded
