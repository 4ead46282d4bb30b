"""The inputs that a model has of its own: from events' attributes, and from the groups of questions.

They follow the columns of `inputs` in a row: each slot that is known before the answer, then the running
figures of each other slot, and then the learner's record in each group.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edformer.model.events import QUESTION, UNKNOWN
from edformer.model.features import cells as c
from edformer.model.features.attribute_inputs import Attribute
from edformer.model.features.cells import Cells, Index, fetch, find, find_or_add, key_of
from edformer.model.features.compiled import compiled
from edformer.model.features.contexts import mix
from edformer.model.features.inputs import (
    COLUMNS,
    RECORD_COUNTS,
    RECORD_RATIOS,
    WINDOWS,
    write_record,
)
from edformer.model.features.specification import KINDS, Column, Specification, Tokens

_LEVELS = "overall", "question", "skill"
_FIGURES = "last", "fast_average", "mean"
_FIRST, _OF_SLOT = len(COLUMNS), len(_LEVELS) * len(_FIGURES)
_OF_GROUP = len(RECORD_COUNTS + RECORD_RATIOS)
_BY_QUESTION, _BY_TAG, _BY_SKILL = range(3)
_ROUNDING = 1.0  # seconds: many logs have their times in whole seconds, and the time spent in ms

Values = NDArray[np.float32]
Sizes = tuple[int, int, int]
"""How many slots are known before the answer, how many after it, and how many groups a question has."""


def specification(
    version: int = max(WINDOWS), attributes: Sequence[Attribute] = (), groups: Sequence[str] = ()
) -> Specification:
    attributes = sorted(attributes, key=lambda one: not one.before)
    columns = [column for column, since in COLUMNS.items() if since <= version]
    columns = sorted(columns + own_columns(attributes, groups), key=lambda column: KINDS.index(column.kind))
    return Specification(version, WINDOWS[version], tuple(columns), tuple(attributes), tuple(groups))


def own_columns(attributes: Sequence[Attribute], groups: Sequence[str]) -> list[Column]:
    """In the order of the row."""
    figures = [f".{level}.{figure}" for level in _LEVELS for figure in _FIGURES]
    columns = [
        Column(slot + figure, "ratio", one.before)
        for one in attributes
        for slot in one.slots
        for figure in ([""] if one.before else figures)
    ]
    for name in groups:
        columns += [Column(f"group {name!r}.{one}", "count", False) for one in RECORD_COUNTS]
        columns += [Column(f"group {name!r}.{one}", "ratio", False) for one in RECORD_RATIOS]
    return columns


def sizes_of(spec: Specification) -> Sizes:
    before = sum(len(one.slots) for one in spec.attributes if one.before)
    return before, sum(len(one.slots) for one in spec.attributes) - before, len(spec.groups)


def row_width(sizes: Sizes) -> int:
    return _FIRST + sizes[0] + sizes[1] * _OF_SLOT + sizes[2] * _OF_GROUP


@compiled
def own_cells(sizes: Sizes, events: int, tags: int) -> int:
    """The most cells that these inputs add for so many events, which have so many tags in all."""
    return sizes[1] * (1 + 2 * events + tags) + sizes[2] * events


@compiled
def fetch_own(
    sizes: Sizes, event: Any, item: Any, tags: NDArray[np.int32], table: Cells, index: Index, source: Any
) -> None:
    """Copies the cells that a question's token reads, and that its answer changes."""
    for slot in range(sizes[1]):
        for level in range(1 + max(len(tags), 1)):
            fetch(table, index, _key(event, item, tags, slot, level), source)
    for group in range(sizes[2]):
        if item.groups[group]:
            fetch(table, index, item.groups[group], source)


@compiled
def write_own(
    row: Tokens,
    sizes: Sizes,
    event: Any,
    values: Values,
    item: Any,
    tags: NDArray[np.int32],
    table: Cells,
    index: Index,
    at: int,
    now: int,
) -> None:
    """Fills a question's row. Of its own values, it reads only those that are known before the answer."""
    before, after, groups = sizes
    for slot in range(before):
        row[_FIRST + slot] = 0 if np.isnan(values[1 + slot]) else values[1 + slot]
    skills = max(len(tags), 1)
    for slot in range(after):
        first = _FIRST + before + slot * _OF_SLOT
        _write_figures(row, first, table[find(table, index, key_of(c.ATTRIBUTE, slot))], 1.0)
        for level in range(1 + skills):
            cell = table[find(table, index, _key(event, item, tags, slot, level))]
            _write_figures(
                row, first + (2 if level else 1) * len(_FIGURES), cell, 1 / skills if level else 1.0
            )
    for group in range(groups):
        if item.groups[group]:
            first = _FIRST + before + after * _OF_SLOT + group * _OF_GROUP
            write_record(row, first, table[find(table, index, item.groups[group])], at, now)


@compiled
def count_own(
    table: Cells,
    index: Index,
    sizes: Sizes,
    event: Any,
    values: Values,
    item: Any,
    tags: NDArray[np.int32],
    at: int,
    time: int,
    following: Any,  # the first event of the next container
    current_gap: bool,
) -> None:
    before, after, groups = sizes
    if event.kind != QUESTION or event.outcome == UNKNOWN:
        return
    for group in range(groups):
        if item.groups[group]:
            cell = table[find_or_add(table, index, item.groups[group])]
            c.add_answer(cell, event.outcome, item.expected, at, time)
    if not after or _overlaps(event, values[0], following, current_gap):
        return
    for slot in range(after):
        value = values[1 + before + slot]
        if not np.isnan(value):
            c.add_value(table[find_or_add(table, index, key_of(c.ATTRIBUTE, slot))], value)
            for level in range(1 + max(len(tags), 1)):
                c.add_value(table[find_or_add(table, index, _key(event, item, tags, slot, level))], value)


@compiled
def _overlaps(event: Any, seconds: float, following: Any, current_gap: bool) -> bool:
    """Whether a step was still open when the next began. Its attributes may then tell of that one's answer.

    The time spent shows this only where times mark the showing of a question.
    """
    gap = c.seconds_between(event.time, following.time)
    spent = following.prior_elapsed * 1e-3 if current_gap else 0.0
    return gap >= 0 and (seconds > gap + _ROUNDING or spent > gap + _ROUNDING)


@compiled
def _key(event: Any, item: Any, tags: NDArray[np.int32], slot: int, level: int) -> int:
    """Level 0 is the question, and the others are its tags, or else its skill."""
    if level == 0:
        kind, subject = _BY_QUESTION, event.content
    elif len(tags):
        kind, subject = _BY_TAG, tags[level - 1]
    else:
        kind, subject = _BY_SKILL, item.skill
    return mix(mix(subject) + (slot << 2 | kind)) & c.LARGEST_KEY


@compiled
def _write_figures(row: Tokens, first: int, cell: Any, weight: float) -> None:
    shrunk = weight * cell.count / (cell.count + 1)
    row[first] += weight * cell.rating
    row[first + 1] += shrunk * cell.fast
    row[first + 2] += shrunk * cell.slow
