"""Whole logs into a store and out of it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from edformer.errors import Conflict
from edformer.events import QUESTION, UNKNOWN, Event, Events, Log
from edformer.features.featuriser import Featuriser
from edformer.ids import code_of, id_of
from edformer.learners.aggregates import QUESTIONS
from edformer.learners.edits import Edit, prepare, run
from edformer.learners.history import ROWS
from edformer.learners.learner import PREFIX, Answer, Learner, fields_for
from edformer.learners.record import Record
from edformer.logs.dataset import Dataset, blocks
from edformer.stores.store import Store

_EVENTS_AT_ONCE = 20_000
_LEARNERS_AT_ONCE = 200


def logs_to_import(dataset: Dataset) -> Iterator[Log]:
    """Rows without ids get ones that are the same each time the log is read, and differ between logs."""
    for log in blocks(dataset):
        if dataset.has_row_ids:
            yield log
            continue
        texts = [f"{dataset.digest[:12]}-{index}" for index in log.events["row"].tolist()]
        codes, events = [code_of(text) for text in texts], log.events.copy()
        events["row"] = codes
        yield replace(log, events=events, names=log.names | dict(zip(codes, texts, strict=True)))


def check_import(store: Store, log: Log) -> None:
    """Raise what importing the log would, and write nothing."""
    for _, edits in _edits(log, None, check_only=True):
        prepare(store, edits)
        for edit in edits:
            edit.value()


def import_log(store: Store, log: Log, featuriser: Featuriser | None) -> Iterator[tuple[int, int]]:
    """Append the events that the store lacks, and fill pending outcomes. Yields counts: done, and new.

    Each learner is written atomically, so a run that was cut short is completed by running it again.
    """
    for events, edits in _edits(log, featuriser, check_only=False):
        yield events, sum(run(store, edits))


def export_logs(store: Store) -> Iterator[Log]:
    """Every learner, each as they stood at one moment, in the order of their ids."""

    def read(record: Record) -> tuple[Events, dict[int, str]]:
        history = Learner(record, None).unseal()
        return history.events(), history.names()

    keys = sorted(store.keys(PREFIX))
    for start in range(0, len(keys), _LEARNERS_AT_ONCE):
        edits = [Edit(key, fields_for(), read) for key in keys[start : start + _LEARNERS_AT_ONCE]]
        prepare(store, edits)
        if found := {edit.key.removeprefix(PREFIX): edit.result for edit in edits if len(edit.value()[0])}:
            histories = [events for events, _ in found.values()]
            names = {code: text for _, names in found.values() for code, text in names.items()}
            yield Log(list(found), np.cumsum([0, *map(len, histories)]), np.concatenate(histories), names)


def _edits(
    log: Log, featuriser: Featuriser | None, check_only: bool
) -> Iterator[tuple[int, list[Edit[int]]]]:
    """The edits of a few learners at a time, and how many events they bring."""

    def add(number: int, record: Record) -> int:
        learner, added = Learner(record, featuriser), 0
        if check_only and not len(learner.history):
            return 0
        events = log.history(number)
        if learner.history.sealed:
            record.need(ROWS.fields(events["row"].tolist()) | QUESTIONS.fields(events["content"].tolist()))
        for event in map(Event._make, events.tolist()):
            try:
                new = learner.add(event, log.names)[1]
            except Conflict:
                raise Conflict(
                    f"the store already has row_id {id_of(event.row, log.names)!r} of learner "
                    f"{log.learners[number]!r}, with other content"
                ) from None
            if not new and event.kind == QUESTION and event.outcome != UNKNOWN:
                learner.answer(Answer(event.row, event.outcome, event.option))
            added += new
        if not check_only:
            learner.settle()
            learner.save()
        return added

    edits: list[Edit[int]] = []
    first = 0
    for number, learner_id in enumerate(log.learners):
        edits.append(Edit(PREFIX + learner_id, fields_for(), partial(add, number)))
        count = int(log.offsets[number + 1] - log.offsets[first])
        if count >= _EVENTS_AT_ONCE or len(edits) == _LEARNERS_AT_ONCE or number + 1 == len(log.learners):
            yield count, edits
            edits, first = [], number + 1
