"""The fold over one learner's events that makes tokens and aggregates.

All tokens of a container are made before any of its outcomes is counted. That order is the whole of the
rule that a prediction sees no outcome of its own container or later.

Numba's cache notices changes to this file's text only. After editing `tokens` or `cells`, delete
`__pycache__`, and release such an edit with a change here, so that upgraded installations compile again.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edformer.events import LECTURE, NO_TIME, QUESTION, UNKNOWN, Events
from edformer.features import cells as c
from edformer.features import tokens as t
from edformer.features.cells import (
    Cells,
    add_answer,
    attempt_kind,
    compiled,
    events_since,
    find,
    inlined,
    key_of,
    new_table,
    rate,
)
from edformer.ids import NO_ID

FOLD_VERSION = 1
"""Stamped on aggregates and models. Raise it with any change to what the fold computes."""

ENTRY = np.dtype(
    [
        ("content", "<i4"),
        ("part", "<i4"),
        ("option", "<i4"),
        ("tag_count", "<i4"),
        ("easiness", "<f4"),
        ("raw_easiness", "<f4"),
        ("discrimination", "<f4"),
        ("support", "<f4"),
        ("expected", "<f4"),
    ]
)
"""What the fold needs to know of one question or lecture."""

MAX_ELAPSED = 300.0  # s

# Where an event's cells are listed, which is also the order of a token's levels. Each tag has one.
_OVERALL, _PART, _OPTION, _ATTEMPT, _QUESTION, _TAGS = range(t.LEVELS)
_FIRST_ATTEMPT = t.LISTED_PARTS + t.LISTED_OPTIONS  # among the cells that every token shows


@compiled
def fold(
    keys: NDArray[np.int64],  # sorted: a question's code, or the complement of a lecture's
    entries: NDArray[Any],  # one for each key, then the unknown question and the unknown lecture
    tags: NDArray[np.int32],  # [entries, most tags]
    current_gap: bool,
    options: int,
    events: Events,  # begins with a container
    cells: Cells,  # the aggregates of all earlier events
    start: int,  # the index of events[0] in the history
    counted: int,  # `cells` already count this many events: none, or the first container
    skip: int,  # no tokens for this many events
    alternatives: int,  # this many events at the end are each treated as the next, in a new container
    count_last: bool,  # whether the last container goes into the cells
) -> tuple[t.Tokens, Cells, int, int]:
    """The tokens of `events[skip:]`, the cells, and the bounds of the last container that they count."""
    size = len(events)
    history = size - alternatives
    out = np.zeros((size - skip, t.TAGS + tags.shape[1]), np.float32)
    room = 3 + _FIRST_ATTEMPT + t.ATTEMPTS + size * (4 + 2 * tags.shape[1])
    table, index = new_table(cells, room)
    overall = find(table, index, key_of(c.OVERALL, 0))
    clock = table[find(table, index, key_of(c.CLOCK, 0))]
    lectures = table[find(table, index, key_of(c.LECTURES, 0))]
    listed = np.empty(_FIRST_ATTEMPT + t.ATTEMPTS, np.int64)
    for k in range(t.LISTED_PARTS):
        listed[k] = find(table, index, key_of(c.PART, k + 1))
    for k in range(t.LISTED_OPTIONS):
        listed[t.LISTED_PARTS + k] = find(table, index, key_of(c.OPTION, k + 1))
    for k in range(t.ATTEMPTS):
        listed[_FIRST_ATTEMPT + k] = find(table, index, key_of(c.ATTEMPT, k))
    watched = lectures.count > 0

    known = np.empty(size, np.int64)  # each event's entry
    rows = np.empty((size, _TAGS + tags.shape[1]), np.int64)  # each event's cells
    for i in range(size):
        key = events[i].content if events[i].kind == QUESTION else ~events[i].content
        place = np.searchsorted(keys, key)
        known[i] = place if place < len(keys) and keys[place] == key else len(keys) + events[i].kind
        entry = entries[known[i]]
        rows[i, _OVERALL] = overall
        rows[i, _PART] = find(table, index, key_of(c.PART, entry.part))
        rows[i, _OPTION] = find(table, index, key_of(c.OPTION, entry.option))
        rows[i, _QUESTION] = find(table, index, key) if key >= 0 else -1
        for k in range(entry.tag_count):
            rows[i, _TAGS + k] = find(table, index, key_of(c.TAG, tags[known[i], k]))

    before, end, first = 0, counted, counted  # the previous container is events[before:end]
    while first < size:
        stop = first + 1
        container = events[first].container
        while stop < history and container != NO_ID and events[stop].container == container:
            stop += 1
        time = events[first].time
        now = time if current_gap else clock.time
        gap = _seconds(clock.time, time)

        for i in range(first, stop):
            if events[i].kind == QUESTION:
                kind = attempt_kind(table[rows[i, _QUESTION]], start + min(i, history))
                rows[i, _ATTEMPT] = listed[_FIRST_ATTEMPT + kind]

        for i in range(max(first, skip), stop):
            token, entry = out[i - skip], entries[known[i]]
            at = start + min(i, history)
            token[t.CONTENT], token[t.PART] = entry.content, entry.part
            token[t.CORRECT_OPTION] = entry.option
            token[t.EASINESS], token[t.SUPPORT] = entry.easiness, entry.support
            token[t.RAW_EASINESS], token[t.DISCRIMINATION] = entry.raw_easiness, entry.discrimination
            token[t.PLACE_IN_CONTAINER] = i - first

            for level in range(_TAGS if events[i].kind == QUESTION else _ATTEMPT):
                _show(token, level, table[rows[i, level]], 1.0, at, now)
            for k in range(entry.tag_count):
                token[t.TAGS + k] = tags[known[i], k]
                _show(token, _TAGS, table[rows[i, _TAGS + k]], 1.0 / entry.tag_count, at, now)
            for k in range(_FIRST_ATTEMPT):
                token[t.PART_COUNTS + k] = table[listed[k]].count
            for k in range(len(listed)):
                token[t.PART_RATIOS + k] = _ability(table[listed[k]])

            if watched:
                token[t.LECTURES] = lectures.count
                token[t.PART_LECTURES] = table[find(table, index, key_of(c.PART_LECTURES, entry.part))].count
                for k in range(entry.tag_count):
                    row = find(table, index, key_of(c.TAG_LECTURES, tags[known[i], k]))
                    token[t.TAG_LECTURES] += table[row].count

            _show_times(token, events[i], gap if current_gap else -1.0, clock.rating)
            _show_previous(token, events, before, end, entries, known, options)

        if first < history and (count_last or stop < size):
            for i in range(first, stop):
                event, entry = events[i], entries[known[i]]
                if event.kind == LECTURE:
                    watched = True
                    lectures.count += 1
                    table[find(table, index, key_of(c.PART_LECTURES, entry.part))].count += 1
                    for k in range(entry.tag_count):
                        table[find(table, index, key_of(c.TAG_LECTURES, tags[known[i], k]))].count += 1
                elif event.outcome != UNKNOWN:
                    _rate(table, rows, i, entry, event.outcome)
                    for k in range(_TAGS + entry.tag_count):
                        add_answer(table[rows[i, k]], event.outcome, entry.expected, start + i, time)
            clock.count, clock.time, clock.rating = 1, time, max(gap, 0.0)
            before, end = first, stop
        first = stop
    return out, table[: index[-1]], before, end


@inlined
def _rate(table: Cells, rows: NDArray[np.int64], i: int, entry: Any, outcome: int) -> None:
    """Shares the surprise of event `i` among the ratings that together predicted it."""
    overall, part, attempt = table[rows[i, _OVERALL]], table[rows[i, _PART]], table[rows[i, _ATTEMPT]]
    logit = entry.easiness + overall.rating + part.rating + attempt.rating
    for k in range(entry.tag_count):
        logit += table[rows[i, _TAGS + k]].rating / entry.tag_count
    surprise = outcome - 1 / (1 + np.exp(-logit))
    if table[rows[i, _QUESTION]].count > 0:
        rate(attempt, 2 * surprise, 3.0)
        surprise *= 0.3  # a repeat says more of memory than of ability
    rate(overall, surprise, 2.5)
    rate(part, surprise, 10.0)
    for k in range(entry.tag_count):
        rate(table[rows[i, _TAGS + k]], surprise, 8.0)


@inlined
def _seconds(earlier: int, later: int) -> float:
    """-1 if either time is unknown. A clock that ran backwards gives 0."""
    if earlier == NO_TIME or later == NO_TIME:
        return -1.0
    return max(float(later) - float(earlier), 0.0) * 1e-3


@inlined
def _ability(cell: Any) -> float:
    """One Newton step from zero towards the learner's edge, in logits, under a normal prior."""
    return cell.residual / (cell.variance + np.float32(1.5))  # type: ignore[no-any-return]


@inlined
def _show(token: t.Tokens, level: int, cell: Any, weight: float, index: int, now: int) -> None:
    if cell.count > 0:
        counts, ratios = t.LEVEL_COUNTS + level * t.COUNTS_A_LEVEL, t.LEVEL_RATIOS + level * t.RATIOS_A_LEVEL
        token[counts + t.ANSWERED] += weight * cell.count
        token[counts + t.CORRECT] += weight * cell.correct
        token[counts + t.EVENTS_SINCE] += weight * events_since(cell, index)
        token[counts + t.TIME_SINCE] += weight * max(_seconds(cell.time, now), 0.0)
        token[ratios + t.SEEN] += weight
        token[ratios + t.ACCURACY] += weight * (2 * cell.correct - cell.count) / (cell.count + 2)
        token[ratios + t.RESIDUAL_SUM] += weight * cell.residual / (abs(cell.residual) + 4)
        token[ratios + t.ABILITY] += weight * _ability(cell)
        token[ratios + t.FAST_AVERAGE] += weight * 3 * cell.fast
        token[ratios + t.SLOW_AVERAGE] += weight * 6 * cell.slow
        token[ratios + t.LAST_OUTCOME] += weight * np.sign(cell.last)
        token[ratios + t.LEVEL_RATING] += weight * cell.rating
        token[t.RATING] += weight * cell.rating


@inlined
def _show_times(token: t.Tokens, event: Any, gap: float, previous_gap: float) -> None:
    token[t.EXPLANATION] = event.prior_explanation + 1
    token[t.PREVIOUS_GAP] = previous_gap
    if event.prior_elapsed >= 0:
        token[t.HAS_ELAPSED], token[t.ELAPSED] = 1, min(event.prior_elapsed * 1e-3, MAX_ELAPSED)
    if gap >= 0:
        token[t.HAS_GAP], token[t.GAP] = 1, gap


@inlined
def _show_previous(
    token: t.Tokens,
    events: Events,
    first: int,
    stop: int,
    entries: NDArray[Any],
    known: NDArray[np.int64],
    options: int,
) -> None:
    """Outcomes are shifted by container, not by row: a token shows those of the container before its own."""
    if first < stop:
        last = events[stop - 1]
        if last.kind == LECTURE:
            token[t.PREVIOUS_OUTCOME] = t.WATCHED
        elif last.outcome == UNKNOWN:
            token[t.PREVIOUS_OUTCOME] = t.PENDING
        else:
            token[t.PREVIOUS_OUTCOME] = t.WRONG + last.outcome
            token[t.PREVIOUS_OPTION] = last.option + 1 if last.option < options else 0
    for k in range(min(t.RECALLED, stop - first)):
        event, entry = events[stop - 1 - k], entries[known[stop - 1 - k]]
        if event.kind == QUESTION and event.outcome != UNKNOWN:
            token[t.RECALLED_CONTENT + k] = entry.content
            token[t.RECALLED_RESIDUALS + k] = event.outcome - entry.expected
