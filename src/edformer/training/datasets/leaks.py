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
_LEAST_SHARE = 0.02  # of all answers, since the far end of a fair number may be certain too
# A noisy copy of the outcome has no such values, but it mends most of the errors of that expectation.
_MOST_ERRORS_LEFT, _LEAST_ERRORS = 0.4, 30
_TAILS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5])
_COMMONEST = 32


def leak_in(values: Sequence[Any], answers: Array) -> str | None:
    """What shows the leak, in words. `answers` have a learner, a question and an outcome."""
    right, rates = _expectations(answers)
    for what, own in _selections(values):
        for outcome, other, chance in ("right", ~right, 1 - rates), ("wrong", right, rates):
            count, exceptions, expected = own.sum(), other[own].sum(), chance[:, own].min(0).sum()
            is_certain = exceptions <= min(_MOST_EXCEPTIONS * count, expected / _TIMES_FEWER)
            if is_certain and expected >= _LEAST_EXPECTED and count >= _LEAST_SHARE * len(right):
                return f"where it is {what}, {count - exceptions:,} of {count:,} answers are {outcome}"
    return copy_in(values, answers)


def copy_in(values: Sequence[Any], answers: Array) -> str | None:
    """Like `leak_in`, but only for a copy of the outcome, or of the chosen option."""
    right, rates = _expectations(answers)

    def mends_most(guesses: Array, judged: Any = slice(None)) -> bool:
        errors = np.count_nonzero(((rates >= 0.5) != right)[:, judged], 1).min()
        return bool(
            errors >= _LEAST_ERRORS and (guesses != right)[judged].sum() <= _MOST_ERRORS_LEFT * errors
        )

    for what, own in _selections(values):
        for outcome, guesses, agreeing in ("right", own, right), ("wrong", ~own, ~right):
            if mends_most(guesses):
                return f"where it is {what}, {agreeing[own].sum():,} of {own.sum():,} answers are {outcome}"
    pairs, numbers = zip(answers["question"].tolist(), values, strict=True), dict[tuple[int, Any], int]()
    cells = np.array([numbers.setdefault(pair, len(numbers)) for pair in pairs], np.intp)
    if mends_most(_rates(cells, right, 0.01) >= 0.5, np.bincount(cells)[cells] > 1):
        return "answers that share a question and a value nearly always share the outcome"
    return None


def _expectations(answers: Array) -> tuple[Array, Array]:
    """Whether each answer is right, and the two chances that its learner and its question suggest."""
    right = answers["outcome"] == 1
    return right, np.array([_rates(answers[owner], right, 2) for owner in ("learner", "question")])


def _rates(owners: Array, right: Array, prior: float) -> Array:
    """For each answer, the share right among its owner's other answers, and `prior` usual ones."""
    owner, usual = np.unique(owners, return_inverse=True)[1], right.sum() / max(len(right), 1)
    rates: Array = np.bincount(owner, right)[owner] - right + prior * usual
    rates /= np.bincount(owner)[owner] - 1 + prior
    return rates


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
