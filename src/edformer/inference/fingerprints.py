"""Eight bytes that stand for a token, so that a cache need not keep the token itself."""

from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edformer.features.specification import Tokens

FINGERPRINT_BYTES = 8


def fingerprints(tokens: Tokens) -> bytes:
    """Each token's 32-bit words, times this process's random 64-bit keys, summed.

    Whatever two different tokens hold, the chance that they get one fingerprint is at most 2**-33.
    """
    sums: NDArray[np.uint64] = _sums(tokens, _keys(tokens.shape[1]))
    return sums.tobytes()


@cache
def _keys(width: int) -> NDArray[np.uint64]:
    return np.random.default_rng().integers(1 << 64, size=width, dtype=np.uint64)


@njit(cache=True)  # type: ignore[untyped-decorator]  # safe to cache, as it uses nothing from another file
def _sums(tokens: Tokens, keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    words, sums = tokens.view(np.uint32), np.empty(len(tokens), np.uint64)
    for row in range(len(words)):
        total = np.uint64(0)
        for column in range(len(keys)):
            total += keys[column] * words[row, column]
        sums[row] = total
    return sums
