"""The scan: one pass over a learner's events that makes tokens and aggregates.

All tokens of a container are made before any of its outcomes is counted. That order is the whole of the
rule that a prediction sees no outcome of its own container or later.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edformer.model.attributes import MOST_GROUPS
from edformer.model.events import LECTURE, NO_TIME, QUESTION, UNKNOWN, Events, blank_events
from edformer.model.features import cells as c
from edformer.model.features.attribute_inputs import VALUES, without_values
from edformer.model.features.cells import (
    CELL,
    Cells,
    Index,
    attempt_kind,
    fetch,
    find,
    find_or_add,
    key_of,
    new_table,
)
from edformer.model.features.compiled import allocating, cached, compiled, unlocked
from edformer.model.features.contexts import Contexts
from edformer.model.features.counting import count_container, count_event
from edformer.model.features.inputs import (
    CONTEXTS,
    RECALLED,
    time_shown,
    write_contexts,
    write_inputs,
    write_previous,
)
from edformer.model.features.own_inputs import (
    Sizes,
    Values,
    count_own,
    fetch_own,
    own_cells,
    row_width,
    write_own,
)
from edformer.model.features.specification import Tokens
from edformer.model.ids import NO_ID

ITEM = np.dtype(
    [
        ("key", "<i8"),  # a question's code, or the complement of a lecture's
        ("content", "<i4"),  # rows of embeddings
        ("part", "<i4"),
        ("option", "<i4"),
        ("tags", "<i4"),  # its set of tags, which is `tag_rows[first_tag : first_tag + tag_count]`
        ("first_tag", "<i4"),
        ("tag_count", "<i4"),
        ("easiness", "<f4"),
        ("raw_easiness", "<f4"),
        ("discrimination", "<f4"),
        ("support", "<f4"),
        ("skill", "<i4"),  # a hash of its tags, or else of its part, or else of itself
        ("skill_easiness", "<f4"),
        ("expected", "<f4"),
        ("groups", "<i8", (MOST_GROUPS,)),  # the keys of its groups' cells, or 0
        ("mark", "<u8"),  # a hash of all that it adds to a token or a cell
        ("since", "<i8"),  # the serial number of the featuriser that first had this mark
    ]
)
"""What a model knows of one question or lecture."""

TIMES, ELAPSED, EXPLANATIONS, LECTURES = 1, 2, 4, 8
"""Signals that a model may ignore."""

_NO_VALUES = np.zeros((1, 1), np.float32)
_NO_CELLS, _NO_KEYS = np.empty(0, CELL), np.empty((0, CONTEXTS), np.int64)
_SPARE_CELLS = 96
_WORTH_UNLOCKING = 256  # events; for fewer, giving up the GIL and getting it back costs more than the scan


class Items(NamedTuple):
    """All that the scan needs of a model."""

    items: NDArray[Any]  # the unknown question and the unknown lecture, then those that the model knows
    item_index: Index  # see `index_of`
    tag_rows: NDArray[np.int32]
    most_cells: int  # the most cells that a learner can have for parts, tags and options
    current_gap: bool
    options: int
    ignored: int  # the sum of the flags above for the signals that the model's training log lacked
    contexts: Contexts  # row 0 stands for any context that is missing
    context_index: Index
    sizes: Sizes


class State:
    """A learner's aggregates at the start of a container. `scan` changes them in place."""

    __slots__ = "counted", "cursor", "first_needed", "index", "nbytes", "table"

    def __init__(
        self, cells: Cells = _NO_CELLS, cursor: ArrayLike = (0, 0, 0), questions: bool = True
    ) -> None:
        """Copies the cells. Without `questions`, only those of parts, tags and the like are kept."""
        self.cursor = np.array(cursor, np.int64)
        """Where the previous container's last events start and stop, and where this container starts."""
        self.first_needed, _, self.counted = self.cursor.tolist()
        """The index of the first event that the next scan must be given, and how many the cells count."""
        self._hold(cells, 0, questions)

    @property
    def cells(self) -> Cells:
        return self.table[1 : self.index[-1]]

    def resize(self, room: int) -> None:
        self._hold(self.cells, room, True)

    def _hold(self, cells: Cells, room: int, questions: bool) -> None:
        self.table, self.index = new_table(cells, room + _SPARE_CELLS, questions)
        self.nbytes = self.table.nbytes + self.index.nbytes


def scan(
    items: Items,
    state: State,
    events: Events,
    wanted: NDArray[np.int64],
    *,
    candidates: int = 0,
    source: State | None = None,
    keys: NDArray[np.int64] = _NO_KEYS,
) -> Tokens:
    """A row of all inputs for each of the sorted indices `wanted`. `events` start at `state.first_needed`.

    Every container but the last is counted, since that one may go on or get its outcomes. The last
    `candidates` of the events are each treated as the next event, in a new container. A question's cell that
    the state lacks is taken from `source`. The tokens' context keys are left in `keys`, if that is given.
    For a model with attributes, the events must have their VALUES.
    """
    out, source = np.zeros((len(wanted), row_width(items.sizes)), np.float32), source or state
    run = _scan_unlocked if len(events) > _WORTH_UNLOCKING else _scan_locked
    values = _NO_VALUES
    if items.sizes[0] or items.sizes[1]:
        events, values = without_values(events), events[VALUES].copy()
    work = state.cursor, events, values, len(events) - candidates, wanted, out, keys
    while room := run(*items, state.table, state.index, source.table, source.index, *work):
        state.resize(room)
    state.first_needed, _, state.counted = state.cursor.tolist()
    return out


@allocating
def _scan(
    items: NDArray[Any],
    item_index: Index,
    tag_rows: NDArray[np.int32],
    most_cells: int,
    current_gap: bool,
    options: int,
    ignored: int,
    contexts: Contexts,
    context_index: Index,
    sizes: Sizes,
    table: Cells,
    index: Index,
    source: Cells,
    source_index: Index,
    cursor: NDArray[np.int64],
    given: Events,
    values: Values,  # a row for each event, or just one if the model has no attributes
    history: int,  # the events from here on are candidates
    wanted: NDArray[np.int64],
    out: Tokens,
    keys: NDArray[np.int64],
) -> int:
    """Returns 0, or else how many more cells the table must have room for. Nothing is changed then."""
    known, tag_count = _look_up(items, item_index, given)
    room = len(given) + c.FIXED_CELLS + min(most_cells, 3 * history + 2 * tag_count)
    room += own_cells(sizes, len(given), tag_count)
    if index[-1] + room > len(table):
        return room
    events, lectures = given.copy(), not ignored & LECTURES
    has_own, last_values = sum(sizes) > 0, len(values) - 1
    _blank(events, ignored)
    if not len(keys):
        keys = np.zeros((len(wanted), CONTEXTS), np.int64)

    offset, made, attempts = cursor[0], 0, np.empty(len(events), np.int8)  # events[i] has index offset + i
    before, end = 0, cursor[1] - offset  # the previous container ends with events[before:end]
    first = cursor[2] - offset  # and this one is events[first:stop]
    while first < len(events):
        container, time = events[first].container, events[first].time
        stop = first + 1
        while stop < history and container != NO_ID and events[stop].container == container:
            stop += 1

        skipped = int(table[find(table, index, key_of(c.IGNORED, 0))].count)
        for i in range(first, stop):
            event, item, at = events[i], items[known[i]], offset + min(i, history) - skipped
            tags, cell = tag_rows[item.first_tag : item.first_tag + item.tag_count], c.EMPTY
            if event.kind == QUESTION:
                cell = fetch(table, index, event.content, (source, source_index))
                if has_own:
                    fetch_own(sizes, event, item, tags, table, index, (source, source_index))
            attempts[i] = attempt_kind(table[cell], at)
            if made < len(wanted) and wanted[made] == offset + i:
                row = out[made]
                write_inputs(
                    row, event, item, tags, at, i - first, attempts[i], table, index, time, current_gap
                )
                write_previous(row, events[before:end], items, known[before:end], options, lectures)
                if event.kind == QUESTION:
                    write_contexts(row, keys[made], table, index, contexts, context_index)
                    if has_own:
                        own, now = values[min(i, last_values)], time_shown(table, index, time, current_gap)
                        write_own(row, sizes, event, own, item, tags, table, index, at, now)
                made += 1

        if first < history and stop < len(events):
            for i in range(first, stop):
                if events[i].kind == LECTURE and not lectures:
                    table[find_or_add(table, index, key_of(c.IGNORED, 0))].count += 1
                    continue
                item = items[known[i]]
                tags = tag_rows[item.first_tag : item.first_tag + item.tag_count]
                at = offset + i - int(table[find(table, index, key_of(c.IGNORED, 0))].count)
                count_event(table, index, events[i], item, tags, attempts[i], at, time, options)
                if has_own:
                    own = values[min(i, last_values)]
                    count_own(
                        table, index, sizes, events[i], own, item, tags, at, time, events[stop], current_gap
                    )
            if lectures or _has_question(events[max(first, stop - RECALLED) : stop]):
                count_container(table, index, stop - first, time)
                before, end = max(first, stop - RECALLED), stop
            cursor[0], cursor[1], cursor[2] = offset + before, offset + end, offset + stop
        first = stop
    return 0


@unlocked
def _scan_unlocked(*arguments: Any) -> int:
    return _scan(*arguments)


@cached
def _scan_locked(*arguments: Any) -> int:
    return _scan(*arguments)


@cached
def index_of(keyed: NDArray[Any], first: int) -> Index:
    """The hash index by which `find` gives the row of an item or a context, from row `first` on."""
    index = c.new_index(len(keyed))
    for row in range(first, len(keyed)):
        index[c.probe(keyed, index, keyed[row].key)] = row
    return index


@cached
def rows_of(items: NDArray[Any], index: Index, events: Events) -> NDArray[np.int32]:
    """Each event's row of `items`."""
    return _look_up(items, index, events)[0]


def warm(items: Items) -> None:
    """Compiles the scan, or reads it from Numba's cache."""
    items = items._replace(sizes=(0, 0, 0))
    for count in 0, _WORTH_UNLOCKING + 1:
        scan(items, State(), blank_events(count), np.arange(0))
    rows_of(items.items, items.item_index, blank_events(0))


@allocating
def _look_up(items: NDArray[Any], index: Index, events: Events) -> tuple[NDArray[np.int32], int]:
    """Each event's row of `items`, and how many tags they have in all."""
    known, tag_count = np.empty(len(events), np.int32), 0
    for i, event in enumerate(events):
        key = event.content if event.kind == QUESTION else ~event.content
        row = find(items, index, key)
        known[i] = event.kind if row == c.EMPTY else row
        tag_count += items[known[i]].tag_count
    return known, tag_count


@compiled
def _blank(events: Events, ignored: int) -> None:
    for event in events:
        if ignored & TIMES:
            event.time = NO_TIME
        if ignored & ELAPSED:
            event.prior_elapsed = np.nan
        if ignored & EXPLANATIONS:
            event.prior_explanation = UNKNOWN


@compiled
def _has_question(events: Events) -> bool:
    count = 0
    for event in events:
        count += event.kind == QUESTION
    return count > 0
