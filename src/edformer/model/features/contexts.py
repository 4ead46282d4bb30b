"""How other learners did in the same context: on this question after that one was failed, for example.

A context is a few of a token's ids, hashed into a key. Training counts the answers under each key.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edformer.model.features.cells import Index, find
from edformer.model.features.compiled import compiled

CONTEXT = np.dtype(
    [
        ("key", "<i8"),
        ("answers", "<f4"),
        ("correct", "<f4"),
        ("advantage", "<f4"),  # a sum of logits: the learners' ability, and what repeating a question adds
    ]
)
Contexts = NDArray[Any]
NO_CONTEXTS = np.empty(0, CONTEXT)
NO_KEY = 0  # the key of a context that names something unknown


@compiled
def context_key(kind: int, subject: float, other: float, state: float) -> int:
    """`subject` and `other` are questions or skills: ids below 2**24, of which 0 is unknown."""
    if not (subject and other):
        return NO_KEY
    return mix(mix(kind << 48 | int(subject) << 24 | int(other)) + int(state))


@compiled
def mix(value: int) -> int:
    """A one-to-one scrambling of 64 bits, with SplitMix64's constants."""
    bits = np.uint64(value)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@compiled
def effect_of(
    table: Contexts, index: Index, key: int, easiness: float, prior: float
) -> tuple[float, float, float]:
    """A context's effect on the easiness in logits, its number of answers, and its learners' ability.

    The effect is shrunk as if `prior` more answers had gone as the easiness expects.
    """
    context = table[find(table, index, key)]
    if context.answers == 0:
        return 0.0, 0.0, 0.0
    logit = easiness + context.advantage / context.answers
    right = context.correct + prior / (1 + np.exp(-logit))
    wrong = context.answers - context.correct + prior / (1 + np.exp(logit))
    return np.log(right / wrong) - logit, context.answers, context.advantage / (context.answers + 3)
