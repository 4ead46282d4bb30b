"""The starting logit, which the transformer corrects: a linear model of a token, and boosted trees on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edformer.model.features.compiled import allocating, cached, compiled
from edformer.model.features.specification import Specification, Tokens
from edformer.model.network.lanes import DEPTH, LANES, LEAVES, add_leaf

_WORTH_THE_LANES = 14  # fewer tokens than this are quicker one by one

Floats = NDArray[np.float32]


class Trees(NamedTuple):
    """The linear model reads `numbers`, held within the range that training saw. The trees read the token's
    own values, so that every back end takes the same branches.

    Each tree is complete. Its root is node 1, and node `n` leads to `2n + 1` if the value in its column is
    above its threshold, and else to `2n`. The nodes from LEAVES on are the leaves.
    """

    low: Floats  # [counts and ratios]
    high: Floats
    weights: Floats
    bias: Floats  # [1]
    columns: NDArray[np.int32]  # [trees, LEAVES]
    thresholds: Floats
    leaves: Floats

    @classmethod
    def sum_of(cls, parts: Sequence["Trees"]) -> Self:
        """A model whose logit is the sum of the parts', for a token that is within the range of each."""
        low, high, weights, bias, *trees = zip(*parts, strict=True)
        linear = np.min(low, 0), np.max(high, 0), np.sum(weights, 0), np.sum(bias, 0)
        return cls(*linear, *map(np.concatenate, trees))

    def scaled(self, linear: float, trees: float) -> Self:
        """The model with its linear part and its trees multiplied. A factor of 0 drops the trees."""
        kept = slice(None if trees else 0)
        return self._replace(
            weights=self.weights * np.float32(linear),
            bias=self.bias * np.float32(linear),
            columns=self.columns[kept],
            thresholds=self.thresholds[kept],
            leaves=self.leaves[kept] * np.float32(trees),
        )

    def logits(self, spec: Specification, tokens: Tokens) -> Floats:
        linear: Floats = numbers(spec, tokens).clip(self.low, self.high) @ self.weights + self.bias
        return linear + _leaf_sums(tokens, self.columns, self.thresholds, self.leaves)


def numbers(spec: Specification, tokens: Tokens) -> Floats:
    """The logarithms of the counts, and the ratios."""
    counts, ratios, _ = spec.split(tokens)
    return np.concatenate([np.log1p(counts), ratios], -1)


@cached
def _leaf_sums(tokens: Tokens, columns: NDArray[Any], thresholds: Floats, leaves: Floats) -> Floats:
    sums = np.zeros(len(tokens), np.float32)
    add_leaves(tokens, columns, thresholds, leaves, sums)
    return sums


@allocating
def add_leaves(
    tokens: Tokens, columns: NDArray[Any], thresholds: Floats, leaves: Floats, sums: Floats
) -> None:
    """Adds the leaf that each token reaches in each tree to `sums`. Both ways give the same bits."""
    room = np.zeros((tokens.shape[1] + 2) * LANES, np.float32)
    aligned = room[(64 - np.int64(room.ctypes.data) % 64) // 4 :][: (tokens.shape[1] + 1) * LANES].reshape(
        (-1, LANES)
    )
    for first in range(0, len(tokens), LANES):
        some = tokens[first : first + LANES]
        if len(some) < _WORTH_THE_LANES:
            _walk(some, columns, thresholds, leaves, sums[first:])
        else:
            _walk_in_lanes(some, columns, thresholds, leaves, sums[first:], aligned)


@compiled
def _walk_in_lanes(
    tokens: Tokens, columns: NDArray[Any], thresholds: Floats, leaves: Floats, sums: Floats, values: Floats
) -> None:
    """`values` is room for the tokens' columns, and for their sums in its last row."""
    for row in range(len(tokens)):
        for column in range(tokens.shape[1]):
            values[column, row] = tokens[row, column]
        values[-1, row] = sums[row]
    for tree in range(len(columns)):
        add_leaf(values, columns[tree], thresholds[tree], leaves[tree], values[-1])
    for row in range(len(tokens)):
        sums[row] = values[-1, row]


@compiled
def _walk(tokens: Tokens, columns: NDArray[Any], thresholds: Floats, leaves: Floats, sums: Floats) -> None:
    """No walk waits for another, and with unsigned indices none has a branch, so many run at once."""
    for tree in range(len(columns)):
        column, threshold, leaf = columns[tree], thresholds[tree], leaves[tree]
        for row in range(len(tokens)):
            token, node = tokens[row], np.uint64(1)
            for _ in range(DEPTH):
                node = node + node + np.uint64(token[np.uint32(column[node])] > threshold[node])
            sums[row] += leaf[node - np.uint64(LEAVES)]
