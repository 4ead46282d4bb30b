"""Eight bytes that stand for a token, so that the cache need not keep the token itself."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edformer.features.tokens import Tokens

SIZE = 8


class Fingerprints:
    """A token's 32-bit words, times random 64-bit keys, summed.

    Whatever two different tokens hold, the chance that they get one fingerprint is at most 2**-33.
    """

    def __init__(self, token_width: int) -> None:
        self._keys = np.random.default_rng().integers(1 << 64, size=token_width, dtype=np.uint64)

    def __call__(self, tokens: Tokens) -> bytes:
        sums: NDArray[np.uint64] = _sums(tokens, self._keys)
        return sums.tobytes()


@njit("uint64[::1](float32[:, ::1], uint64[::1])", cache=True)  # type: ignore[untyped-decorator]
def _sums(tokens: Tokens, keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    words, sums = tokens.view(np.uint32), np.empty(len(tokens), np.uint64)
    for row in range(len(words)):
        total = np.uint64(0)
        for column in range(len(keys)):
            total += keys[column] * words[row, column]
        sums[row] = total
    return sums
