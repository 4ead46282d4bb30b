"""A learner's whole record: which fields a request must read, and which it writes."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from edformer.events import LONG_CONTAINER, QUESTION, Event, Events
from edformer.features.featuriser import Featuriser, HistorySlice
from edformer.features.inputs import specification
from edformer.features.scan import BEGINNING
from edformer.learners.codec import aggregates, events, format1
from edformer.learners.codec.aggregates import Aggregates
from edformer.learners.codec.buckets import Buckets
from edformer.learners.codec.events import CHUNK_EVENTS, Tail
from edformer.learners.codec.fields import Changes, Fields
from edformer.learners.history import History
from edformer.learners.learner import Learner

_ROWS = Buckets("r", 8)  # the index of sealed row codes
_NO_AGGREGATES = Aggregates(BEGINNING, b"", b"", 0, 0, {}, {})
_DEFAULT_WINDOW = specification().window


class Need(NamedTuple):
    """What a request is going to do with a learner, which decides how much of them is read."""

    learner_id: str
    answers: Sequence[int] = ()  # give outcomes to the events with these row codes
    arrivals: Sequence[Event] = ()  # add these events, or find them again, and score them
    candidates: Collection[int] | None = None  # score these questions as the next
    page: tuple[int, int] | None = None  # list events: an offset, from the end if negative, and a limit
    whole: bool = False  # see or change every event

    def rows(self) -> list[int]:
        return [*self.answers, *[event.row for event in self.arrivals]]

    def questions(self) -> set[int]:
        return {
            *[event.content for event in self.arrivals if event.kind == QUESTION],
            *(self.candidates or ()),
        }

    def scores(self) -> bool:
        return bool(self.arrivals) or self.candidates is not None

    def first_fields(self) -> list[str]:
        """Enough, unless the request reaches back to sealed events or seals more."""
        fields = [*events.FIELDS, *_ROWS.fields(self.rows())]
        return (
            [*fields, *aggregates.FIELDS, *aggregates.bucket_fields(self.questions())]
            if self.scores()
            else fields
        )


class Lack(NamedTuple):
    """What a second load must read."""

    fields: list[str] | None  # None: all
    events: int  # about how many the learner has


class LearnerRecord(NamedTuple):
    """A learner's state, with what `encode` needs to know of the fields that it came from."""

    learner: Learner
    page: History | None  # if one was asked for
    outdated: bool  # whether the format, the index or the aggregates should be made again
    fields: Fields
    rows_bitmap: int = 0
    row_buckets: Mapping[int, bytes] = {}
    aggregates: Aggregates | None = _NO_AGGREGATES


def decode(fields: Fields, need: Need, featuriser: Featuriser | None, has_all: bool) -> LearnerRecord | Lack:
    """Raises `Damaged` or `NewerFormat` if the events cannot be read. With `has_all`, nothing lacks."""
    if format1.is_format_1(fields):
        sealed = format1.sealed_events(fields)
        if sealed and not has_all:
            return Lack(None, sealed)
        return _whole(fields, need, format1.decode_whole(fields), outdated=sealed > 0)
    tail = events.decode_tail(fields)
    history = tail.history
    if not history.start:
        return _whole(fields, need, tail, outdated=False)

    sealing = _sealing(history, len(need.arrivals), featuriser)
    page = _page(need, history.stop)
    wanted = events.chunk_fields(page.start, min(page.stop, history.start)) if page else []
    rows, questions = ([], []) if sealing is None else (sealing["row"].tolist(), sealing["content"].tolist())
    wanted += [*_ROWS.fields(rows), *aggregates.bucket_fields(questions)] if rows else []
    if lacking := not has_all and not all(name in fields for name in wanted):
        rows = questions = []

    row_buckets = _ROWS.read(fields, tail.rows_bitmap, need.rows() + rows)
    sums, outdated = None, row_buckets is None
    if featuriser and need.scores():
        sums = Aggregates.decode(fields, featuriser.stamp, history.start, need.questions(), questions)
        outdated |= sums is None
    if row_buckets is None or outdated or need.whole or _reaches_back(need, history, row_buckets, featuriser):
        if not has_all:
            return Lack(None, history.stop)
        history = events.decode_history(fields, history, 0, history.stop)
        return _whole(fields, need, tail._replace(history=history), outdated)
    if lacking:
        return Lack(need.first_fields() + wanted, history.stop)

    learner = Learner(tail.birth, history, sums.checkpoint if sums else None, tail.other_groups)
    listed = None if page is None else events.decode_history(fields, history, page.start, page.stop)
    kept = {name: fields.get(name) for name in (*events.FIELDS, *aggregates.FIELDS)} if has_all else fields
    return LearnerRecord(learner, listed, False, kept, tail.rows_bitmap, row_buckets, sums)


def new_record(need: Need) -> LearnerRecord:
    """Of a learner whom the store does not have."""
    return _whole(dict.fromkeys(events.FIELDS), need, events.new_tail(), outdated=False)


def encode(record: LearnerRecord, changed: Learner, featuriser: Featuriser | None) -> Changes:
    """The fields that differ once the learner is `changed`. With no featuriser, aggregates may lapse."""
    history, bitmap = changed.history, record.rows_bitmap
    grown, whole = history.stop > record.learner.history.stop, history.start == 0
    changes: Changes = dict.fromkeys(record.fields) if whole else {}
    if grown and not whole:
        changes |= record.aggregates.with_fetched() if record.aggregates else dict.fromkeys(aggregates.FIELDS)

    if (grown or whole) and (start := _tail_start(history.stop, featuriser)) > history.start:
        all_events = history.events()
        sealing, tail = all_events[: start - history.start], all_events[start - history.start :]
        index, bitmap = _ROWS.put(record.row_buckets, bitmap, sealing["row"], sealing["row"])
        changes |= index | events.encode_chunks(history, start)
        if featuriser and record.aggregates:
            checkpoint = featuriser.checkpoint(HistorySlice(all_events, record.aggregates.checkpoint), start)
            changes |= record.aggregates.advanced(featuriser.stamp, checkpoint, sealing, tail)
        history = history.part(start, history.stop)

    changes |= events.encode_tail(Tail(changed.birth, history, changed.other_groups, bitmap))
    return {name: value for name, value in changes.items() if value != record.fields.get(name, b"")}


def _whole(fields: Fields, need: Need, everything: Tail, outdated: bool) -> LearnerRecord:
    history, page = everything.history, _page(need, everything.history.stop)
    learner = Learner(everything.birth, history, BEGINNING, everything.other_groups)
    return LearnerRecord(
        learner, None if page is None else history.part(page.start, page.stop), outdated, fields
    )


def _page(need: Need, size: int) -> range | None:
    if need.page is None:
        return None
    offset, limit = need.page
    return range(size)[offset:][:limit]


def _tail_start(size: int, featuriser: Featuriser | None) -> int:
    """The tail holds the last event's window, and enough events to tell a container that is too long."""
    rule = featuriser.spec.window if featuriser else _DEFAULT_WINDOW
    return max(0, min(rule.anchor(size - 1), size - 1 - LONG_CONTAINER)) // CHUNK_EVENTS * CHUNK_EVENTS


def _sealing(tail: History, arrivals: int, featuriser: Featuriser | None) -> Events | None:
    """The events that leave the tail if all the arrivals are new."""
    count = _tail_start(tail.stop + arrivals, featuriser) - tail.start
    return tail.events()[:count] if arrivals and count > 0 else None


def _reaches_back(
    need: Need, tail: History, row_buckets: Mapping[int, bytes], featuriser: Featuriser | None
) -> bool:
    """Whether it names a sealed event, or sends one again whose window begins among the sealed."""
    if any(_ROWS.get(row_buckets, row) for row in need.rows()):
        return True
    repeated = tail.locate([event.row for event in need.arrivals]).values()
    return bool(featuriser and repeated and featuriser.spec.window.anchor(min(repeated)) < tail.start)
