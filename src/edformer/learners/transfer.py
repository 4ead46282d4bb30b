"""Whole logs into a store and out of it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from edformer.errors import Conflict, Damaged, EdFormerError
from edformer.events import Event, Log
from edformer.features.featuriser import Featuriser
from edformer.ids import code_of, id_of
from edformer.learners.codec.record import Need
from edformer.learners.learner import Arrival, Learner, apply, row_field
from edformer.learners.loading import Loaded
from edformer.learners.repository import Repository, Transaction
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
    for needs in _in_batches(log):
        for loaded in Repository(store).load(needs):
            if _learner(loaded).history.stop:
                _with_arrivals(loaded, log.names)


def import_log(store: Store, log: Log, featuriser: Featuriser | None) -> Iterator[tuple[int, int]]:
    """Append the events that the store lacks, and fill pending outcomes. Yields counts: done, and new.

    Each learner is written atomically, so a run that was cut short is completed by running it again.
    """
    for needs in _in_batches(log):
        yield (
            sum(len(need.arrivals) for need in needs),
            _import(Repository(store, featuriser), needs, log.names),
        )


def export_logs(store: Store, on_damaged: Callable[[EdFormerError], None] | None = None) -> Iterator[Log]:
    """Every learner, each as they stood at one moment, in the order of their ids.

    With `on_damaged`, a learner whose record is damaged is reported to it and left out.
    """
    repository = Repository(store)
    learner_ids = repository.learner_ids()
    for start in range(0, len(learner_ids), _LEARNERS_AT_ONCE):
        histories = {}
        for loaded in repository.load(
            [Need(id_, whole=True) for id_ in learner_ids[start : start + _LEARNERS_AT_ONCE]]
        ):
            try:
                if (history := _learner(loaded).history).stop:
                    histories[loaded.need.learner_id] = history
            except Damaged as error:
                if on_damaged is None:
                    raise
                on_damaged(error)
        if histories:
            events = [history.events() for history in histories.values()]
            names = {code: text for history in histories.values() for code, text in history.names().items()}
            yield Log(list(histories), np.cumsum([0, *map(len, events)]), np.concatenate(events), names)


def _import(repository: Repository, needs: list[Need], names: dict[int, str]) -> int:
    """Returns how many events were new."""
    left, added = needs, 0

    def attempt(transaction: Transaction) -> None:
        nonlocal left, added
        changes = [(loaded, _with_arrivals(loaded, names)) for loaded in repository.load(left)]
        results = list(zip(changes, transaction.commit(changes), strict=True))
        added += sum(new.history.stop - _learner(old).history.stop for (old, new), done in results if done)
        left = [old.need for (old, _), done in results if not done]

    repository.transact(attempt)
    return added


def _with_arrivals(loaded: Loaded, names: dict[int, str]) -> Learner:
    arrivals = list(map(Arrival._make, enumerate(loaded.need.arrivals)))
    try:
        return apply(_learner(loaded), (), arrivals, names).learner
    except Conflict as error:
        row = next(arrival.event.row for arrival in arrivals if row_field(arrival) == error.field)
        raise Conflict(
            f"the store already has row_id {id_of(row, names)!r} of learner "
            f"{loaded.need.learner_id!r}, with other content"
        ) from None


def _learner(loaded: Loaded) -> Learner:
    try:
        return loaded.record().learner
    except EdFormerError as error:
        error.field = f"learner {loaded.need.learner_id!r}"
        raise


def _in_batches(log: Log) -> Iterator[list[Need]]:
    needs: list[Need] = []
    first = 0
    for number, learner_id in enumerate(log.learners):
        needs.append(Need(learner_id, arrivals=list(map(Event._make, log.history(number).tolist()))))
        count = log.offsets[number + 1] - log.offsets[first]
        if count >= _EVENTS_AT_ONCE or len(needs) == _LEARNERS_AT_ONCE or number + 1 == len(log.learners):
            yield needs
            needs, first = [], number + 1
