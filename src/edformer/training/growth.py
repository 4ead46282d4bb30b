"""Reads a trained model's weights, and carries them onto a vocabulary that has grown."""

import numpy as np
import tensorflow as tf

from edformer.errors import EdFormerError
from edformer.evaluation.scores import Array
from edformer.features.inputs import FIRST_CONTENT, UNKNOWN_LECTURE, UNKNOWN_QUESTION
from edformer.features.vocabulary import Vocabulary
from edformer.model.folder import SAVED_MODEL, ModelFolder
from edformer.model.network import Network


def saved_weights(folder: ModelFolder) -> list[Array]:
    """In the order of `Network.weights`. They are read from the SavedModel's variables, not its graph."""
    try:
        reader = tf.train.load_checkpoint(str(folder.path / SAVED_MODEL / "variables" / "variables"))
        count = sum(name.startswith("weights/") for name in reader.get_variable_to_shape_map())
        return [reader.get_tensor(f"weights/{number}/.ATTRIBUTES/VARIABLE_VALUE") for number in range(count)]
    except (tf.errors.OpError, ValueError, RuntimeError, IndexError) as error:
        raise EdFormerError(f"the weights in {folder.path / SAVED_MODEL} cannot be read: {error}") from error


def grow(network: Network, vocabulary: Vocabulary, base: ModelFolder) -> None:
    """Gives `network` the base model's weights. New content starts from the unknown row that stood for it."""
    earlier = base.vocabulary
    lectures = FIRST_CONTENT + len(earlier.questions)
    for weight, old in zip(network.weights, saved_weights(base), strict=True):
        if weight is network.content.embeddings:
            rows = [
                *range(lectures),
                *[UNKNOWN_QUESTION] * (len(vocabulary.questions) - len(earlier.questions)),
                *range(lectures, len(old)),
                *[UNKNOWN_LECTURE] * (len(vocabulary.lectures) - len(earlier.lectures)),
            ]
            weight.assign(old[rows])
        else:  # new parts, tags and options come after the old ones
            value = np.array(weight.numpy())
            value[tuple(map(slice, old.shape))] = old
            weight.assign(value)
