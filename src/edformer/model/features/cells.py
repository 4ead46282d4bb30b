"""A learner's aggregates: one cell for each thing that their answers are counted under."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edformer.model.events import NO_TIME
from edformer.model.features.compiled import allocating, cached, compiled

CELL = np.dtype(
    [
        ("key", "<i8"),  # a question's code, a hash from `own_inputs`, or else the negative `key_of`
        ("time", "<i8"),  # of the last event counted
        ("last", "<i4"),  # 1 + that event's index in the learner's history, negated if its answer was wrong
        ("count", "<f4"),
        ("correct", "<f4"),
        ("residual", "<f4"),  # the sum of outcome - expected
        ("variance", "<f4"),  # the sum of expected * (1 - expected)
        ("fast", "<f4"),  # moving averages of the residual
        ("slow", "<f4"),
        ("rating", "<f4"),  # Elo-style, in logits; CLOCK keeps the last gap here, and RUN the skill
        ("pattern", "<i4"),  # the last PATTERN_BITS outcomes, the newest in the lowest bit
        ("interval", "<f4"),  # the seconds between the last two answers
        ("hour", "<f4"),  # answer counts as of `time`, which decay over HOUR and over DAYS
        ("days", "<f4"),
    ]
)
Cells = NDArray[Any]
Index = NDArray[np.int32]
"""A hash table of the rows of a table of cells. Its last entry counts the rows in use."""

SOON = 8  # a repeat within this many events counts as soon
ATTEMPTS = 5  # kinds of attempt: the first, or a repeat that is soon or late, after a wrong or a right answer
PATTERN_BITS = 24
MAX_ELAPSED = 300.0  # s
HOUR, DAYS = 3600.0, 4 * 86_400.0  # s

OVERALL, CLOCK, PART, OPTION, ATTEMPT, TAG, LECTURES, PART_LECTURES, TAG_LECTURES = range(9)
RUN = 9  # the answers since the skill last changed
MISTAKES = 10  # how often an option was chosen and wrong. Index 0 counts all options.
IGNORED = 11  # events that the model is not told of
TREND = 12  # see `add_value`
EARLIER = 13  # see `earlier_key`
ATTRIBUTE = 14  # follows one slot of an attribute, as a TREND does
EARLIER_ANSWERS = 12
TRENDS = "repeat", "repeat_distance", "expected", "selection", "container_size", "elapsed", "gap"
REPEAT, REPEAT_DISTANCE, EXPECTED, SELECTION, CONTAINER_SIZE, ELAPSED, GAP = range(len(TRENDS))
FIXED_CELLS = 6 + ATTEMPTS + len(TRENDS) + EARLIER_ANSWERS  # cells of no part, tag, option or question
LARGEST_KEY = (1 << 63) - 1
EMPTY = 0  # the row that stands for every cell that a table lacks


@compiled
def key_of(level: int, index: int) -> int:
    return -1 - level - 16 * index


@compiled
def earlier_key(number: float) -> int:
    """The key of the cell for a learner's answer `number`, from 0, in the ring of their latest answers.

    Such a cell keeps the question's row in `rating`, its skill in `fast`, and the outcome in `pattern`.
    """
    return key_of(EARLIER, int(number) % EARLIER_ANSWERS)


@allocating
def new_index(rows: int) -> Index:
    size = 16
    while size < 2 * rows:
        size *= 2
    index = np.full(size + 1, EMPTY, np.int32)
    index[-1] = 1
    return index


@cached
def new_table(cells: Cells, room: int, questions: bool) -> tuple[Cells, Index]:
    """A copy of `cells` with room for more. Without `questions`, only those with negative keys are kept."""
    count = 0
    for cell in cells:
        count += questions or cell.key < 0
    table = np.empty(1 + count + room, CELL)
    index = new_index(len(table))
    clear(table[EMPTY], 0)
    for cell in cells:
        if questions or cell.key < 0:
            table[find_or_add(table, index, cell.key)] = cell
    return table, index


@compiled
def find(table: Cells, index: Index, key: int) -> int:
    """The row of the cell with this key, or EMPTY."""
    return index[probe(table, index, key)]  # type: ignore[no-any-return]


@compiled
def find_or_add(table: Cells, index: Index, key: int) -> int:
    at = probe(table, index, key)
    if index[at] == EMPTY:
        index[at] = index[-1]
        index[-1] += 1
        clear(table[index[at]], key)
    return index[at]  # type: ignore[no-any-return]


@compiled
def fetch(table: Cells, index: Index, key: int, source: tuple[Cells, Index]) -> int:
    """The row of a cell, which is first copied from `source` if only that has it."""
    row = find(table, index, key)
    other = find(source[0], source[1], key) if row == EMPTY else EMPTY
    if other != EMPTY:
        row = find_or_add(table, index, key)
        table[row] = source[0][other]
    return row


@compiled
def probe(table: Cells, index: Index, key: int) -> int:
    """Where the index has this key, or would put it."""
    mask = len(index) - 2
    at = ((key * 0x5851F42D4C957F2D) >> 32) & mask
    while index[at] != EMPTY and table[index[at]].key != key:
        at = (at + 1) & mask
    return at


@compiled
def clear(cell: Any, key: int) -> None:
    cell.key, cell.time, cell.last = key, NO_TIME, 0
    cell.count = cell.correct = cell.residual = cell.variance = cell.fast = cell.slow = cell.rating = 0
    cell.pattern = cell.interval = cell.hour = cell.days = 0


@compiled
def add_answer(cell: Any, outcome: int, expected: float, index: int, time: int) -> None:
    residual = outcome - expected
    cell.pattern = (cell.pattern << 1 | outcome) & ((1 << PATTERN_BITS) - 1)
    cell.interval = max(seconds_between(cell.time, time), 0.0)
    if time != NO_TIME:
        cell.hour = 1 + faded(cell.hour, cell.interval / HOUR)
        cell.days = 1 + faded(cell.days, cell.interval / DAYS)
    cell.time, cell.last = time, (1 + index) * (2 * outcome - 1)
    cell.count += 1
    cell.correct += outcome
    cell.residual += residual
    cell.variance += expected * (1 - expected)
    cell.fast += 0.2 * (residual - cell.fast)
    cell.slow += 0.03 * (residual - cell.slow)


@compiled
def faded(count: float, lifetimes: float) -> float:
    """Decays a count, and finally cuts it to 0, since devices treat tiny numbers differently."""
    return count * math.exp(-lifetimes) if lifetimes < 20 else 0.0


@compiled
def add_value(cell: Any, value: float) -> None:
    """A TREND cell follows one number: `rating` is its last value, and `fast` and `slow` its averages."""
    cell.count += 1
    cell.rating = value
    cell.fast += max(0.25, 1 / cell.count) * (value - cell.fast)
    cell.slow += max(0.025, 1 / cell.count) * (value - cell.slow)


@compiled
def scaled(count: float) -> np.float32:
    """The logarithm of a count, scaled to the order of one, as an input of the kind "ratio" must be."""
    return np.float32(np.log1p(np.float64(count)) / 4)


@compiled
def streak(cell: Any) -> int:
    """How many of the latest outcomes are alike, negated if they are wrong."""
    last, length = cell.pattern & 1, 1
    while length < min(cell.count, PATTERN_BITS) and cell.pattern >> length & 1 == last:
        length += 1
    return length if last else -length


@compiled
def recent_outcomes(cell: Any) -> float:
    """The last six outcomes as one number from -1 to 1. Each weighs twice the one before, so none tie."""
    total = 0.0
    for k in range(min(int(cell.count), 6)):
        total += (2 * (cell.pattern >> k & 1) - 1) / (2 << k)
    return total


@compiled
def rate(cell: Any, surprise: float, prior: float) -> None:
    """Moves the rating by less as evidence outweighs `prior`, but never stops, since learners change."""
    cell.rating += surprise * (0.015 + 1 / (prior + cell.variance))


@compiled
def events_since(cell: Any, index: int) -> int:
    return index + 1 - abs(cell.last)  # type: ignore[no-any-return]


@compiled
def attempt_kind(question: Any, index: int) -> int:
    """Which of the ATTEMPTS kinds this is. They are counted apart, as repeats say little of first tries."""
    if question.count == 0:
        return 0
    return (3 if question.last > 0 else 1) + int(events_since(question, index) > SOON)


@compiled
def seconds_between(earlier: int, later: int) -> float:
    """-1 if either time is unknown. A clock that ran backwards gives 0."""
    if earlier == NO_TIME or later == NO_TIME:
        return -1.0
    return max(float(later) - float(earlier), 0.0) * 1e-3
