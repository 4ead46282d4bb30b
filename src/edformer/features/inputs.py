"""Every input that a model can have: its name, the specification that brought it, and how it is computed.

Each constant below is a column's place in the row that `write_inputs` fills. A model's tokens are those
columns of that row which its specification names.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edformer.events import LECTURE, QUESTION, UNKNOWN, Events
from edformer.features import cells as c
from edformer.features.cells import ATTEMPTS, Cells, Index, events_since, find, key_of, seconds_between
from edformer.features.compiled import compiled
from edformer.features.specification import KINDS, Column, Kind, Specification, Tokens
from edformer.features.window import WindowRule

WINDOWS = {1: WindowRule(length=128, stride=64)}
"""By specification. Training uses the last."""

COLUMNS: dict[Column, int] = {}
"""In the order of the row, each with the first specification that has it."""


def _add(kind: Kind, *names: str, since: int = 1, encoder: bool = False) -> int:
    """Declares columns, and gives the place of the first."""
    COLUMNS.update({Column(name, kind, encoder): since for name in names})
    return len(COLUMNS) - len(names)


def _numbered(pattern: str, count: int) -> list[str]:
    return [pattern.format(number) for number in range(1, count + 1)]


def specification(version: int = max(WINDOWS)) -> Specification:
    columns = [column for column, since in COLUMNS.items() if since <= version]
    columns.sort(key=lambda column: KINDS.index(column.kind))
    return Specification(version, WINDOWS[version], tuple(columns))


# A learner's answers are counted at six levels: all of them, and those that share this event's part, correct
# option, kind of attempt, question or tags. A residual is an outcome minus what the easiness expected.
_LEVELS = "overall", "part", "option", "attempt", "question", "tags"
_OVERALL, _PART, _OPTION, _ATTEMPT, _QUESTION, _TAGS = range(len(_LEVELS))
_COUNTS = "answered", "correct", "events_since", "time_since"
_ANSWERED, _CORRECT, _EVENTS_SINCE, _TIME_SINCE = range(len(_COUNTS))
_RATIOS = "seen", "accuracy", "residual", "ability", "fast_average", "slow_average", "last_outcome", "rating"
_SEEN, _ACCURACY, _RESIDUAL, _ABILITY, _FAST, _SLOW, _LAST_OUTCOME, _RATING = range(len(_RATIOS))

LISTED_PARTS = 8  # the commonest parts and the first options are shown on every token
LISTED_OPTIONS = 5
RECALLED = 4  # the last questions of the previous container are shown one by one
MAX_ELAPSED = 300.0  # s

LEVEL_COUNTS = _add("count", *(f"{level}.{name}" for level in _LEVELS for name in _COUNTS), encoder=True)
PART_COUNTS = _add("count", *_numbered("part_{}.answered", LISTED_PARTS), encoder=True)
OPTION_COUNTS = _add("count", *_numbered("option_{}.answered", LISTED_OPTIONS), encoder=True)
LECTURES = _add("count", "overall.lectures", encoder=True)
PART_LECTURES = _add("count", "part.lectures", encoder=True)
TAG_LECTURES = _add("count", "tags.lectures", encoder=True)
PLACE_IN_CONTAINER = _add("count", "place_in_container", encoder=True)
SUPPORT = _add("count", "support", encoder=True)
ELAPSED = _add("count", "elapsed")
GAP = _add("count", "gap")
PREVIOUS_GAP = _add("count", "previous_gap")

EASINESS = _add("ratio", "easiness", encoder=True)  # these three and `support` are the vocabulary's
RAW_EASINESS = _add("ratio", "raw_easiness", encoder=True)
DISCRIMINATION = _add("ratio", "discrimination", encoder=True)
RATING = _add("ratio", "rating")  # the sum of the levels' ratings
LEVEL_RATIOS = _add("ratio", *(f"{level}.{name}" for level in _LEVELS for name in _RATIOS))
PART_ABILITIES = _add("ratio", *_numbered("part_{}.ability", LISTED_PARTS))
OPTION_ABILITIES = _add("ratio", *_numbered("option_{}.ability", LISTED_OPTIONS))
ATTEMPT_ABILITIES = _add("ratio", *_numbered("attempt_{}.ability", ATTEMPTS))
RECALLED_RESIDUALS = _add("ratio", *_numbered("recalled_{}.residual", RECALLED))
HAS_ELAPSED = _add("ratio", "has_elapsed")
HAS_GAP = _add("ratio", "has_gap")

CONTENT = _add("id", "content")
PART = _add("id", "part")
CORRECT_OPTION = _add("id", "correct_option")
PREVIOUS_OUTCOME = _add("id", "previous_outcome")
PREVIOUS_OPTION = _add("id", "previous_option")
EXPLANATION = _add("id", "explanation")
RECALLED_CONTENT = _add("id", *_numbered("recalled_{}.content", RECALLED))
TAGS = _add("tags", "tags")

UNKNOWN_QUESTION, UNKNOWN_LECTURE, FIRST_CONTENT = range(3)  # values of `content`
NOTHING, WRONG, RIGHT, PENDING, WATCHED = range(5)  # values of `previous_outcome`


@compiled
def write_inputs(
    row: Tokens,
    event: Any,
    item: Any,  # what the model knows of the event's content: see `scan.ITEM`
    tags: NDArray[np.int32],
    at: int,  # the event's index in its history
    place: int,  # and in its container
    attempt: int,
    table: Cells,  # the learner's aggregates, as they stood before the container
    index: Index,
    time: int,  # of the container
    current_gap: bool,
) -> None:
    """Fills a row of zeros with all that does not come from the previous container's events."""
    row[CONTENT], row[PART], row[CORRECT_OPTION], row[TAGS] = item.content, item.part, item.option, item.tags
    row[EASINESS], row[SUPPORT] = item.easiness, item.support
    row[RAW_EASINESS], row[DISCRIMINATION] = item.raw_easiness, item.discrimination
    row[PLACE_IN_CONTAINER] = place

    clock = table[find(table, index, key_of(c.CLOCK, 0))]
    row[EXPLANATION] = event.prior_explanation + 1
    row[PREVIOUS_GAP] = clock.rating
    if event.prior_elapsed >= 0:
        row[HAS_ELAPSED], row[ELAPSED] = 1, min(event.prior_elapsed * 1e-3, MAX_ELAPSED)
    gap = seconds_between(clock.time, time)
    if current_gap and gap >= 0:
        row[HAS_GAP], row[GAP] = 1, gap

    now = time if current_gap else clock.time
    keys = (
        key_of(c.OVERALL, 0),
        key_of(c.PART, item.part),
        key_of(c.OPTION, item.option),
        key_of(c.ATTEMPT, attempt),
        event.content,
    )
    for level in range(_TAGS if event.kind == QUESTION else _ATTEMPT):
        _write_level(row, level, table[find(table, index, keys[level])], 1.0, at, now)
    for tag in tags:
        _write_level(row, _TAGS, table[find(table, index, key_of(c.TAG, tag))], 1.0 / len(tags), at, now)

    for k in range(LISTED_PARTS):
        cell = table[find(table, index, key_of(c.PART, k + 1))]
        row[PART_COUNTS + k], row[PART_ABILITIES + k] = cell.count, _ability(cell)
    for k in range(LISTED_OPTIONS):
        cell = table[find(table, index, key_of(c.OPTION, k + 1))]
        row[OPTION_COUNTS + k], row[OPTION_ABILITIES + k] = cell.count, _ability(cell)
    for k in range(ATTEMPTS):
        row[ATTEMPT_ABILITIES + k] = _ability(table[find(table, index, key_of(c.ATTEMPT, k))])

    row[LECTURES] = table[find(table, index, key_of(c.LECTURES, 0))].count
    row[PART_LECTURES] = table[find(table, index, key_of(c.PART_LECTURES, item.part))].count
    for tag in tags:
        row[TAG_LECTURES] += table[find(table, index, key_of(c.TAG_LECTURES, tag))].count


@compiled
def write_previous(
    row: Tokens, events: Events, items: NDArray[Any], known: NDArray[np.int32], options: int
) -> None:
    """Outcomes are shifted by container, not by event: `events` end the container before the row's own.

    Event `i` is of the content `items[known[i]]`.
    """
    if len(events):
        last = events[-1]
        if last.kind == LECTURE:
            row[PREVIOUS_OUTCOME] = WATCHED
        elif last.outcome == UNKNOWN:
            row[PREVIOUS_OUTCOME] = PENDING
        else:
            row[PREVIOUS_OUTCOME] = WRONG + last.outcome
            row[PREVIOUS_OPTION] = last.option + 1 if last.option < options else 0
    for k in range(min(RECALLED, len(events))):
        event, item = events[-1 - k], items[known[-1 - k]]
        if event.kind == QUESTION and event.outcome != UNKNOWN:
            row[RECALLED_CONTENT + k] = item.content
            row[RECALLED_RESIDUALS + k] = event.outcome - item.expected


@compiled
def _write_level(row: Tokens, level: int, cell: Any, weight: float, at: int, now: int) -> None:
    if cell.count > 0:
        counts, ratios = LEVEL_COUNTS + level * len(_COUNTS), LEVEL_RATIOS + level * len(_RATIOS)
        row[counts + _ANSWERED] += weight * cell.count
        row[counts + _CORRECT] += weight * cell.correct
        row[counts + _EVENTS_SINCE] += weight * events_since(cell, at)
        row[counts + _TIME_SINCE] += weight * max(seconds_between(cell.time, now), 0.0)
        row[ratios + _SEEN] += weight
        row[ratios + _ACCURACY] += weight * (2 * cell.correct - cell.count) / (cell.count + 2)
        row[ratios + _RESIDUAL] += weight * cell.residual / (abs(cell.residual) + 4)
        row[ratios + _ABILITY] += weight * _ability(cell)
        row[ratios + _FAST] += weight * 3 * cell.fast
        row[ratios + _SLOW] += weight * 6 * cell.slow
        row[ratios + _LAST_OUTCOME] += weight * np.sign(cell.last)
        row[ratios + _RATING] += weight * cell.rating
        row[RATING] += weight * cell.rating


@compiled
def _ability(cell: Any) -> float:
    """One Newton step from zero towards the learner's edge, in logits, under a normal prior."""
    return cell.residual / (cell.variance + np.float32(1.5))  # type: ignore[no-any-return]
