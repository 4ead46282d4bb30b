"""Tells whether an attribute that is said to be known before the answer gives the outcome away.

A fair one can be strong too, as a question's difficulty or a learner's earlier grade is. So an attribute is
judged against what each answer's question and learner already suggest.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edformer.model.attributes import category_of, number_of

Array = NDArray[Any]

# Some values leak if they nearly always have one outcome, though the other was to be expected many times.
_MOST_EXCEPTIONS, _LEAST_EXPECTED, _TIMES_FEWER = 0.01, 15, 15
# A noisy copy of the outcome has no such values, but it mends most of the errors of that expectation.
_MOST_ERRORS_LEFT = 0.4
_TAILS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5])
_COMMONEST = 32


def leak_in(values: Sequence[Any], answers: Array) -> str | None:
    """What shows the leak, in words. `answers` have a learner, a question and an outcome."""
    right = answers["outcome"] == 1
    rates = np.array([_rates(answers[owner], right) for owner in ("learner", "question")])
    errors = np.count_nonzero((rates >= 0.5) != right, 1).min()
    for what, own in _selections(values):
        for outcome, other, chance in ("right", ~right, 1 - rates), ("wrong", right, rates):
            count, exceptions, expected = own.sum(), other[own].sum(), chance[:, own].min(0).sum()
            certain = exceptions <= min(_MOST_EXCEPTIONS * count, expected / _TIMES_FEWER)
            copied = exceptions + (~other[~own]).sum() <= _MOST_ERRORS_LEFT * errors
            if expected >= _LEAST_EXPECTED and (certain or copied):
                return f"where it is {what}, {count - exceptions:,} of {count:,} answers are {outcome}"
    return None


def _rates(owners: Array, right: Array) -> Array:
    """For each answer, the share right among the other answers of its learner or question."""
    owner = np.unique(owners, return_inverse=True)[1]
    usual = right.mean() if len(right) else 0.5
    return (np.bincount(owner, right)[owner] - right + 2 * usual) / (np.bincount(owner)[owner] + 1)


def _selections(values: Sequence[Any]) -> Iterator[tuple[str, Array]]:
    """Sets of answers that the attribute picks out, each with its description."""
    texts = np.array([None if value is None else category_of(value) for value in values], object)
    numbers = np.array(list(map(number_of, values)))
    if len(known := numbers[~np.isnan(numbers)]):
        for edge in np.unique(np.quantile(known, [*_TAILS, *(1 - _TAILS)], method="nearest")):
            yield f"above {edge:g}", numbers > edge
            yield f"below {edge:g}", numbers < edge
    for text, _ in Counter(texts).most_common(_COMMONEST):
        own = texts == text
        yield "blank" if text is None else repr(text[:60]), own
        yield "not blank" if text is None else f"not {text[:60]!r}", ~own
