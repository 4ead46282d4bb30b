"""The starting logit, which the transformer corrects: a linear model of a token, and boosted trees on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edformer.features.compiled import cached
from edformer.features.specification import Specification, Tokens

DEPTH = 6
LEAVES = 1 << DEPTH
_TOKENS_AT_ONCE = 32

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
        """Its logit is the sum of theirs, for a token that is within the range of each."""
        low, high, weights, bias, *trees = zip(*parts, strict=True)
        linear = np.min(low, 0), np.max(high, 0), np.sum(weights, 0), np.sum(bias, 0)
        return cls(*linear, *map(np.concatenate, trees))

    def scaled(self, linear: float, trees: float) -> Self:
        """Trees that count for nothing are dropped."""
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
    """Several tokens walk a tree together, so that the processor need not wait for each step's result."""
    sums, nodes = np.zeros(len(tokens), np.float32), np.empty(_TOKENS_AT_ONCE, np.uint32)
    for first in range(0, len(tokens), _TOKENS_AT_ONCE):
        some = tokens[first : first + _TOKENS_AT_ONCE]
        for tree in range(len(columns)):
            column, threshold = columns[tree], thresholds[tree]
            nodes[:] = 1
            for _ in range(DEPTH):
                for row in range(len(some)):
                    node = nodes[row]
                    nodes[row] = node + node + (some[row, np.uint32(column[node])] > threshold[node])
            for row in range(len(some)):
                sums[first + row] += leaves[tree, nodes[row] - LEAVES]
    return sums
