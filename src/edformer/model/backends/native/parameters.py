"""A model's weights, arranged for the native network.

Consecutive linear steps are multiplied out once, here: the scale and shift of a layer norm go into the layer
after it, and the values' bias goes into the output layer's.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edformer.errors import EdFormerError
from edformer.model.backends.native.blas import Floats
from edformer.model.features import inputs as t
from edformer.model.folder.contents import ModelFolder
from edformer.model.folder.files import WEIGHTS
from edformer.model.folder.weights import saved_trees, saved_weights
from edformer.model.network.constants import BIN_EDGES, CONTENT_SCALE, COORDINATE_COLUMNS, head_biases
from edformer.model.network.trees import Trees

Ints = NDArray[np.int32]
_EMBEDDED = "part", "correct_option", "previous_option", "previous_outcome", "explanation"
OF_ENCODER = 2  # how many of those the encoder reads. The decoder reads the others.


class Columns(NamedTuple):
    """Places in a token."""

    ratios: int  # where the ratios begin, after the counts
    ids: int
    content: int
    correct_option: int
    embedded: Ints  # [5, 2]: each id's place, and the first of its rows in `Embedding.ids`
    recalled: Ints  # [RECALLED, 2]: the places of the content and of the residual
    coordinates: Ints
    ignored: int  # the value of `content` for events that the model ignores, or -1


class Embedding(NamedTuple):
    """Here and below, D is the width, and a layer's last row is its bias."""

    content: Floats  # [questions and lectures, D]
    ids: Floats
    tags: Floats  # [sets of tags, D]: the mean of each
    centre: Floats  # of each number: see `Network.numbers`
    scale: Floats
    encoder: Floats  # [counts and ratios + 1, D]
    sensitivity: Floats  # [ratios, D]
    decoder: Floats  # [numbers + D + 1, D]: the recalled content follows the numbers


class Layers(NamedTuple):
    """Attentions and feed-forward layers, each stacked in the order in which they run."""

    query: Floats  # [attentions, D + 1, D]
    key_value: Floats  # [attentions, 2 * D, D]: transposed, so that each head's weights lie together
    out: Floats  # [attentions, D + 1, D]
    widen: Floats  # [blocks, D + 1, wider]
    narrow: Floats  # [blocks, wider + 1, D]
    encoder_norm: Floats  # [2, D]: its scale and shift
    head_biases: Floats  # [heads, 3]


class Heads(NamedTuple):
    of_decoder: Floats  # [D + 1, 1 + options]
    of_encoder: Floats  # [D, 1 + options]
    option_table: Floats  # [questions and lectures, 2 * options]
    trust: float
    matter: bool  # whether the heads move any score. If not, the transformer is not run.


class Parameters(NamedTuple):
    columns: Columns
    trees: Trees
    embedding: Embedding
    layers: Layers
    heads: Heads


class _Weights:
    """Hands out the saved weights in their order. Compiled code checks no index, so each shape is checked."""

    def __init__(self, folder: ModelFolder) -> None:
        self._path, self._width = folder.path / WEIGHTS, folder.preset.width
        self._left: Iterator[Floats] = iter(saved_weights(folder))

    def take(self, *shape: int) -> Floats:
        if (weight := next(self._left, None)) is None or weight.shape != shape:
            raise self.misfit()
        return weight

    def misfit(self) -> EdFormerError:
        return EdFormerError(f"{self._path} cannot be loaded: its weights do not fit the files beside it")

    def dense(self, inputs: int, outputs: int) -> Floats:
        return np.vstack([self.take(inputs, outputs), self.take(outputs)])

    def norm(self) -> Floats:
        return np.stack([self.take(self._width), self.take(self._width)])

    def finish(self) -> None:
        if next(self._left, None) is not None:
            raise self.misfit()


def load_parameters(folder: ModelFolder) -> tuple[Parameters, Floats]:
    """The parameters, which have only the empty set of tags, and each tag's embedding."""
    spec, vocabulary, width = folder.spec, folder.vocabulary, folder.preset.width
    weights, options = _Weights(folder), max(vocabulary.options, 1)
    counts, ratios = len(spec.of_kind("count")), len(spec.of_kind("ratio"))
    numbers = counts + ratios + counts * (len(BIN_EDGES) - 1) + 1
    of_encoder = [at for at, column in enumerate(spec.columns) if column.encoder]

    content = weights.take(t.FIRST_CONTENT + len(vocabulary.questions) + len(vocabulary.lectures), width)
    sizes = len(vocabulary.parts), len(vocabulary.tags), *[vocabulary.options] * 2, t.WATCHED, 2
    part, tags, *others = (weights.take(1 + size, width) for size in sizes)
    encoder = np.zeros((counts + ratios + 1, width), np.float32)
    encoder[[*of_encoder, -1]] = weights.dense(len(of_encoder), width)
    decoder, recalled = weights.dense(numbers, width), weights.dense(width, width)
    layers = _layers(weights, folder)
    decoder_norm, sensitivity = weights.norm(), weights.take(ratios, width)
    heads = weights.dense(2 * width, 1 + options)
    option_table = weights.take(len(content), 2 * options)
    centre, scale = weights.take(numbers), weights.take(numbers)
    weights.finish()

    tables = [part, *others]
    embedding = Embedding(
        content * np.float32(CONTENT_SCALE),
        np.vstack(tables),
        np.zeros((1, width), np.float32),
        centre,
        scale,
        encoder,
        sensitivity,
        np.vstack([decoder[:-1], recalled[:-1], decoder[-1] + recalled[-1]]),
    )
    of_decoder = _after(decoder_norm, heads[[*range(width), -1]])
    matter = bool(folder.trust or heads[:, 1:].any())  # options' heads stay 0 unless a log had options
    parameters = Parameters(
        _columns(folder, [len(table) for table in tables]),
        saved_trees(folder),
        embedding,
        layers,
        Heads(of_decoder, heads[width:-1], option_table, float(folder.trust), matter),
    )
    return parameters, tags


def _layers(weights: _Weights, folder: ModelFolder) -> Layers:
    preset, width = folder.preset, folder.preset.width
    wider, attentions, feed_forwards = width * preset.feed_forward, [], []

    def attention(cross: bool) -> tuple[Floats, Floats, Floats]:
        norm = weights.norm()
        query, key, value, out = (weights.dense(width, width) for _ in range(4))
        if not cross:
            key, value = _after(norm, key), _after(norm, value)
        out[-1] += value[-1] @ out[:-1]  # the keys' bias adds the same to all scores, so it has no effect
        return _after(norm, query) * (width // preset.heads) ** -0.5, np.hstack([key, value])[:-1].T, out

    for in_decoder in [False] * preset.layers + [True] * preset.layers:
        attentions += [attention(cross) for cross in ((False, True) if in_decoder else (False,))]
        widen = _after(weights.norm(), weights.dense(width, wider))
        feed_forwards.append((widen, weights.dense(wider, width)))
    stacks = [np.array(part) for parts in (attentions, feed_forwards) for part in zip(*parts, strict=True)]
    biases = head_biases(preset.heads)
    return Layers._make([*stacks, weights.norm(), np.array(biases, np.float32)])


def _after(norm: Floats, layer: Floats) -> Floats:
    """The one layer that scales and shifts as the norm does, and then does what `layer` does."""
    return np.vstack([norm[0][:, None] * layer[:-1], norm[1] @ layer[:-1] + layer[-1]])


def _columns(folder: ModelFolder, table_sizes: list[int]) -> Columns:
    spec = folder.spec

    def ints(values: Any) -> Ints:
        return np.array(list(values), np.int32)

    counts, names = len(spec.of_kind("count")), ("content", "residual")
    return Columns(
        counts,
        counts + len(spec.of_kind("ratio")),
        spec.index("content"),
        spec.index("correct_option"),
        ints(zip(map(spec.index, _EMBEDDED), np.cumsum([0, *table_sizes[:-1]]), strict=True)),
        ints([spec.index(f"recalled_{k + 1}.{name}") for name in names] for k in range(t.RECALLED)),
        ints(map(spec.index, COORDINATE_COLUMNS)),
        -1 if folder.features.lectures else t.UNKNOWN_LECTURE,
    )
