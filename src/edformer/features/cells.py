"""A learner's aggregates: one cell for each thing that their answers are counted under."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edformer.events import NO_TIME

CELL = np.dtype(
    [
        ("key", "<i8"),  # a question's id code, or the negative `key_of` of anything else
        ("time", "<i8"),  # of the last event counted
        ("last", "<i4"),  # 1 + that event's index in the learner's history, negated if its answer was wrong
        ("count", "<f4"),
        ("correct", "<f4"),
        ("residual", "<f4"),  # the sum of outcome - expected
        ("variance", "<f4"),  # the sum of expected * (1 - expected)
        ("fast", "<f4"),  # moving averages of the residual
        ("slow", "<f4"),
        ("rating", "<f4"),  # in logits, Elo's way; in the CLOCK cell, the last gap
    ]
)
Cells = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

SOON = 8  # events

OVERALL, CLOCK, PART, OPTION, ATTEMPT, TAG, LECTURES, PART_LECTURES, TAG_LECTURES = range(9)


def compiled(function: _Function) -> _Function:
    """It keeps the interpreter lock: as a rule a fold is over sooner than the lock could change hands."""
    return cast(_Function, njit(function, cache=True))


def inlined(function: _Function) -> _Function:
    return cast(_Function, njit(function, cache=True, inline="always"))


@inlined
def key_of(level: int, index: int) -> int:
    return -1 - level - 16 * index


@compiled
def new_table(cells: Cells, room: int) -> tuple[Cells, NDArray[np.int32]]:
    """A copy of `cells` with room for more, and the hash index for `find`, whose last entry counts them."""
    table = np.empty(len(cells) + room, CELL)
    size = 16
    while size < 2 * len(table):
        size *= 2
    index = np.full(size + 1, -1, np.int32)
    index[-1] = 0
    for cell in cells:
        table[find(table, index, cell.key)] = cell
    return table, index


@inlined
def find(table: Cells, index: NDArray[np.int32], key: int) -> int:
    """The row of the cell with this key, which is added empty if there is none."""
    mask = len(index) - 2
    probe = ((key * 0x5851F42D4C957F2D) >> 32) & mask
    while index[probe] >= 0 and table[index[probe]].key != key:
        probe = (probe + 1) & mask
    if index[probe] < 0:
        index[probe] = index[-1]
        index[-1] += 1
        cell = table[index[probe]]
        cell.key, cell.time, cell.last = key, NO_TIME, 0
        cell.count = cell.correct = cell.residual = cell.variance = cell.fast = cell.slow = cell.rating = 0
    return index[probe]  # type: ignore[no-any-return]


@inlined
def add_answer(cell: Any, outcome: int, expected: float, index: int, time: int) -> None:
    residual = outcome - expected
    cell.time, cell.last = time, (1 + index) * (2 * outcome - 1)
    cell.count += 1
    cell.correct += outcome
    cell.residual += residual
    cell.variance += expected * (1 - expected)
    cell.fast += 0.2 * (residual - cell.fast)
    cell.slow += 0.03 * (residual - cell.slow)


@inlined
def rate(cell: Any, surprise: float, prior: float) -> None:
    """Moves the rating by less as evidence outweighs `prior`, but never stops, since learners change."""
    cell.rating += surprise * (0.015 + 1 / (prior + cell.variance))


@inlined
def events_since(cell: Any, index: int) -> int:
    return index + 1 - abs(cell.last)  # type: ignore[no-any-return]


@inlined
def attempt_kind(question: Any, index: int) -> int:
    """How a learner does on repeats says little of first attempts, so each kind is counted apart."""
    if question.count == 0:
        return 0
    return (3 if question.last > 0 else 1) + int(events_since(question, index) > SOON)
