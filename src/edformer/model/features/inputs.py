"""Every input that a model can have: its name, the specification that brought it, and how it is computed.

Each constant below is a column's place in the row that `write_inputs` fills. A model's tokens are those
columns of that row which its specification names. Specification 3 adds those of `own_inputs`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edformer.model.events import LECTURE, QUESTION, UNKNOWN, Events
from edformer.model.features import cells as c
from edformer.model.features.cells import ATTEMPTS, Cells, Index, events_since, find, key_of, seconds_between
from edformer.model.features.compiled import compiled
from edformer.model.features.contexts import Contexts, context_key, effect_of
from edformer.model.features.specification import Column, Kind, Tokens
from edformer.model.features.window import WindowRule

_USUAL = WindowRule(length=128, stride=64)
WINDOWS = {1: _USUAL, 2: _USUAL, 3: _USUAL}
"""The window rule of each version of the specification. Training uses the last."""

COLUMNS: dict[Column, int] = {}
"""Every column, in the order of the row, with the first version of the specification that has it."""


def _add(kind: Kind, *names: str, since: int = 1, encoder: bool = False) -> int:
    """Declares columns, and gives the place of the first."""
    COLUMNS.update({Column(name, kind, encoder): since for name in names})
    return len(COLUMNS) - len(names)


def _numbered(pattern: str, count: int) -> list[str]:
    return [pattern.format(number) for number in range(1, count + 1)]


# A learner's answers are counted at six levels: all of them, and those that share this event's part, correct
# option, kind of attempt, question or tags. A residual is an outcome minus what the easiness expected.
_LEVELS = "overall", "part", "option", "attempt", "question", "tags"
_OVERALL, _PART, _OPTION, _ATTEMPT, _QUESTION, _TAGS = range(len(_LEVELS))
_COUNTS = "answered", "correct", "events_since", "time_since"
_ANSWERED, _CORRECT, _EVENTS_SINCE, _TIME_SINCE = range(len(_COUNTS))
_RATIOS = "seen", "accuracy", "residual", "ability", "fast_average", "slow_average", "last_outcome", "rating"
_SEEN, _ACCURACY, _RESIDUAL, _ABILITY, _FAST, _SLOW, _LAST_OUTCOME, _RATING = range(len(_RATIOS))
# The levels that also get the timing and pattern inputs below, by their place in `_LEVELS`.
_DETAILED = _OVERALL, _PART, _ATTEMPT, _QUESTION, _TAGS
_TIMINGS = "interval", "last_hour", "last_days"
_INTERVAL, _LAST_HOUR, _LAST_DAYS = range(len(_TIMINGS))
_PATTERNS = "recent", "streak", "expected"
_RECENT, _STREAK, _EXPECTED = range(len(_PATTERNS))
# What `write_record` fills, in this order.
RECORD_COUNTS, RECORD_RATIOS = _COUNTS + _TIMINGS, _RATIOS[:_RATING] + _PATTERNS
_PRODUCTS = [  # products of two inputs, which a linear model cannot make for itself
    ("overall.ability", "discrimination"),
    ("rating", "discrimination"),
    ("overall.ability", "easiness"),
    ("overall.ability", "skill_easiness"),
    ("easiness", "easiness"),
    ("elo", "elo"),
]
_SPEEDS = "last", "fast_average", "slow_average"

LISTED_PARTS = 8  # the commonest parts and the first options are shown on every token
LISTED_OPTIONS = 5
RECALLED = 4  # the last questions of the previous container are shown one by one

# The contexts that `_write_keys` makes. After these come the pairs of the question with each latest answer.
_OF_SKILL = "skill_on_attempt", "skill_after_question", *_numbered("skill_after_skill_{}", 3)
_OF_QUESTION = "question_on_attempt", "question_after_outcome", "question_after_question"
_SKILL_CONTEXTS, _FIRST_PAIR = len(_OF_SKILL), len(_OF_SKILL + _OF_QUESTION)
CONTEXTS = _FIRST_PAIR + c.EARLIER_ANSWERS
_SHOWN_PAIRS = 3
_PAIR_SUMMARIES = "mean", "near_mean", "highest", "lowest", "square", "selection"
_MEAN, _NEAR_MEAN, _HIGHEST, _LOWEST, _SQUARE, _SELECTION = range(len(_PAIR_SUMMARIES))


def _detailed(names: tuple[str, ...]) -> list[str]:
    return [f"{_LEVELS[level]}.{name}" for level in _DETAILED for name in names]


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
ORDER = _add("count", "order", since=2, encoder=True)  # how many events came before, less those ignored
RUN_LENGTH = _add("count", "run.answered", since=2, encoder=True)  # the latest answers in one skill
LEVEL_TIMINGS = _add("count", *_detailed(_TIMINGS), since=2)
CONTEXT_SUPPORTS = _add("count", *(f"{name}.support" for name in _OF_SKILL + _OF_QUESTION), since=2)
PAIR_SUPPORT = _add("count", "pairs.support", since=2)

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
SKILL_EASINESS = _add(
    "ratio", "skill_easiness", since=2, encoder=True
)  # what its part, tags and groups suggest
SELECTION = _add("ratio", "selection", since=2, encoder=True)  # how able those are who get this question
ELO = _add("ratio", "elo", since=2)  # the easiness and the rating: a first prediction, as a logit
PRODUCTS = _add("ratio", *(f"{one}.by.{other}" for one, other in _PRODUCTS), since=2)
SAME_SKILL = _add("ratio", "run.goes_on", since=2, encoder=True)
RUN_ABILITY = _add("ratio", "run.ability", since=2)
KEY_LURE = _add("ratio", "option.mistakes", since=2)  # the share of wrong answers that chose this option
DISTANCE_CHANGE = _add("ratio", "repeat_distance.change", since=2)  # 0 while redoing an old sequence
LEVEL_PATTERNS = _add("ratio", *_detailed(_PATTERNS), since=2)
TRENDS = _add("ratio", *(f"{trend}.{speed}" for trend in c.TRENDS for speed in _SPEEDS), since=2)
CONTEXT_EFFECTS = _add("ratio", *(f"{name}.effect" for name in _OF_SKILL + _OF_QUESTION), since=2)
PAIR_EFFECTS = _add("ratio", *_numbered("pair_{}.effect", _SHOWN_PAIRS), since=2)
PAIRS = _add("ratio", *(f"pairs.{name}" for name in _PAIR_SUMMARIES), since=2)

CONTENT = _add("id", "content")
PART = _add("id", "part")
CORRECT_OPTION = _add("id", "correct_option")
PREVIOUS_OUTCOME = _add("id", "previous_outcome")
PREVIOUS_OPTION = _add("id", "previous_option")
EXPLANATION = _add("id", "explanation")
RECALLED_CONTENT = _add("id", *_numbered("recalled_{}.content", RECALLED))
ATTEMPT_KIND = _add("id", "attempt", since=2)
SKILL = _add("id", "skill", since=2)  # these two are hashes, which are only ever compared
PREVIOUS_SKILL = _add("id", "previous_skill", since=2)
TAGS = _add("tags", "tags")

PLACES = {column.name: place for place, column in enumerate(COLUMNS)}
_FACTORS = tuple((PLACES[one], PLACES[other]) for one, other in _PRODUCTS)

UNKNOWN_QUESTION, UNKNOWN_LECTURE, FIRST_CONTENT = range(3)  # values of `content`
NOTHING, WRONG, RIGHT, PENDING, WATCHED = range(5)  # values of `previous_outcome`


@compiled
def write_inputs(
    row: Tokens,
    event: Any,
    item: Any,  # what the model knows of the event's content: see `scan.ITEM`
    tags: NDArray[np.int32],
    at: int,  # the event's index in its history, less the events that are ignored
    place: int,  # the event's index in its container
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
    row[SKILL], row[SKILL_EASINESS] = item.skill, item.skill_easiness
    row[SELECTION] = item.raw_easiness - item.easiness
    row[ORDER], row[ATTEMPT_KIND] = at, attempt
    row[PLACE_IN_CONTAINER] = place

    clock = table[find(table, index, key_of(c.CLOCK, 0))]
    row[EXPLANATION] = event.prior_explanation + 1
    row[PREVIOUS_GAP] = clock.rating
    if event.prior_elapsed >= 0:
        row[HAS_ELAPSED], row[ELAPSED] = 1, min(event.prior_elapsed * 1e-3, c.MAX_ELAPSED)
    gap = seconds_between(clock.time, time)
    if current_gap and gap >= 0:
        row[HAS_GAP], row[GAP] = 1, gap

    now = time_shown(table, index, time, current_gap)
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
    row[ELO] = item.easiness + row[RATING]
    for k, (one, other) in enumerate(_FACTORS):
        row[PRODUCTS + k] = row[one] * row[other] / 4
    _write_course(row, item, table, index)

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
    row: Tokens, events: Events, items: NDArray[Any], known: NDArray[np.int32], options: int, lectures: bool
) -> None:
    """Fills the inputs that come from `events`, the last events of the container before the row's own.

    Outcomes are thus shifted by container, not by event. Event `i` has the content `items[known[i]]`.
    """
    if len(events):
        last = events[-1]
        row[PREVIOUS_SKILL] = items[known[-1]].skill
        if last.kind == LECTURE:
            row[PREVIOUS_OUTCOME] = WATCHED if lectures else NOTHING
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
def write_contexts(
    row: Tokens, keys: NDArray[np.int64], table: Cells, index: Index, contexts: Contexts, context_index: Index
) -> None:
    """Adds the context inputs to a question's row after `write_inputs`, and leaves their keys in `keys`."""
    _write_keys(row, keys, table, index)
    for k in range(_FIRST_PAIR):
        easiness, prior = (row[SKILL_EASINESS], 15.0) if k < _SKILL_CONTEXTS else (row[EASINESS], 8.0)
        effect, support, _ = effect_of(contexts, context_index, keys[k], easiness, prior)
        row[CONTEXT_EFFECTS + k], row[CONTEXT_SUPPORTS + k] = effect, support
    for k in range(c.EARLIER_ANSWERS):
        effect, support, selection = effect_of(
            contexts, context_index, keys[_FIRST_PAIR + k], row[EASINESS], 10.0
        )
        if k < _SHOWN_PAIRS:
            row[PAIR_EFFECTS + k] = effect
        row[PAIR_SUPPORT] += support / c.EARLIER_ANSWERS
        row[PAIRS + _MEAN] += effect / c.EARLIER_ANSWERS
        row[PAIRS + _NEAR_MEAN] += effect / (k + 2)
        row[PAIRS + _HIGHEST] = max(row[PAIRS + _HIGHEST], effect)
        row[PAIRS + _LOWEST] = min(row[PAIRS + _LOWEST], effect)
        row[PAIRS + _SQUARE] += effect * abs(effect) / 4
        row[PAIRS + _SELECTION] += selection / (k + 2)


@compiled
def _write_keys(row: Tokens, keys: NDArray[np.int64], table: Cells, index: Index) -> None:
    skill, question = row[SKILL], row[CONTENT]
    keys[0] = context_key(0, skill, 1, row[ATTEMPT_KIND])
    keys[_SKILL_CONTEXTS] = context_key(1, question, 1, row[ATTEMPT_KIND])
    answers = table[find(table, index, key_of(c.OVERALL, 0))].count
    for k in range(min(int(answers), c.EARLIER_ANSWERS)):
        earlier = table[find(table, index, c.earlier_key(answers - 1 - k))]
        its_question, its_skill, outcome = earlier.rating, earlier.fast, earlier.pattern
        keys[_FIRST_PAIR + k] = context_key(2, question, its_question, outcome)
        if k == 0:
            keys[1] = context_key(3, skill, its_question, outcome)
            keys[_SKILL_CONTEXTS + 1] = context_key(4, question, 1, outcome)
            keys[_SKILL_CONTEXTS + 2] = context_key(5, question, its_question, outcome)
        if 2 + k < _SKILL_CONTEXTS:
            keys[2 + k] = context_key(6 + k, skill, its_skill, outcome)


@compiled
def _write_course(row: Tokens, item: Any, table: Cells, index: Index) -> None:
    """Fills the inputs about what the learner has lately been asked, and at what pace."""
    for k in range(len(c.TRENDS)):
        trend, first = table[find(table, index, key_of(c.TREND, k))], TRENDS + k * len(_SPEEDS)
        row[first], row[first + 1], row[first + 2] = trend.rating, trend.fast, trend.slow
    distance = row[LEVEL_COUNTS + _QUESTION * len(_COUNTS) + _EVENTS_SINCE]
    row[DISTANCE_CHANGE] = abs(c.scaled(distance) - row[TRENDS + c.REPEAT_DISTANCE * len(_SPEEDS)])
    run = table[find(table, index, key_of(c.RUN, 0))]
    row[RUN_LENGTH], row[RUN_ABILITY] = run.count, _ability(run)
    row[SAME_SKILL] = run.count > 0 and run.rating == item.skill
    if item.option:
        chosen = table[find(table, index, key_of(c.MISTAKES, item.option))].count
        row[KEY_LURE] = 4 * chosen / (table[find(table, index, key_of(c.MISTAKES, 0))].count + 10)


@compiled
def time_shown(table: Cells, index: Index, time: int, current_gap: bool) -> int:
    """The time that a token takes for the present: its container's, or else that of the one before."""
    return time if current_gap else table[find(table, index, key_of(c.CLOCK, 0))].time


@compiled
def write_record(row: Tokens, first: int, cell: Any, at: int, now: int) -> None:
    """Fills the columns from `first` on with all that one more level shows, except a rating."""
    if cell.count > 0:
        ratios = first + len(RECORD_COUNTS)
        _write_sums(row, first, ratios, cell, 1.0, at, now)
        _write_details(row, first + len(_COUNTS), ratios + _RATING, cell, 1.0, now)


@compiled
def _write_level(row: Tokens, level: int, cell: Any, weight: float, at: int, now: int) -> None:
    if cell.count > 0:
        ratios = LEVEL_RATIOS + level * len(_RATIOS)
        _write_sums(row, LEVEL_COUNTS + level * len(_COUNTS), ratios, cell, weight, at, now)
        row[ratios + _RATING] += weight * cell.rating
        row[RATING] += weight * cell.rating
        for k in range(len(_DETAILED)):
            if _DETAILED[k] == level:
                timings, patterns = LEVEL_TIMINGS + k * len(_TIMINGS), LEVEL_PATTERNS + k * len(_PATTERNS)
                _write_details(row, timings, patterns, cell, weight, now)


@compiled
def _write_sums(row: Tokens, counts: int, ratios: int, cell: Any, weight: float, at: int, now: int) -> None:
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


@compiled
def _write_details(row: Tokens, timings: int, patterns: int, cell: Any, weight: float, now: int) -> None:
    length = c.streak(cell)
    row[patterns + _RECENT] += weight * c.recent_outcomes(cell)
    row[patterns + _STREAK] += weight * length / (abs(length) + 4)
    row[patterns + _EXPECTED] += weight * (cell.correct - cell.residual) / cell.count
    idle = seconds_between(cell.time, now)
    if idle >= 0:
        row[timings + _INTERVAL] += weight * cell.interval
        row[timings + _LAST_HOUR] += weight * c.faded(cell.hour, idle / c.HOUR)
        row[timings + _LAST_DAYS] += weight * c.faded(cell.days, idle / c.DAYS)


@compiled
def _ability(cell: Any) -> float:
    """Ability in logits, relative to what was expected: one Newton step from 0, under a normal prior."""
    return cell.residual / (cell.variance + np.float32(1.5))  # type: ignore[no-any-return]
