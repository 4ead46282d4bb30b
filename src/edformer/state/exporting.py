"""Reads histories out of a store: all of them, or what has changed since some time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import orjson
from numpy.typing import NDArray

from edformer.errors import EdFormerError
from edformer.model.events import DETAIL, Excerpt, Log, Removal
from edformer.state.directory import batches, learner_ids
from edformer.state.entries import DETAILS, ENTRY, Text, events_of, taken
from edformer.state.learner import INDEXED_EVERY, PREFIX, Learner
from edformer.state.removal import ERASED
from edformer.state.residents import Residents
from edformer.state.stores.store import Store

OnDamaged = Callable[[EdFormerError], None] | None
"""If it is given, a learner whose record is damaged is reported to it and left out."""


def export_logs(store: Store, on_damaged: OnDamaged = None) -> Iterator[Log]:
    """Yields every learner's history, each as it stood at one moment, in the order of their ids."""
    for learners in _learners(store, learner_ids(store), on_damaged):
        if known := [learner for learner in learners if learner.history]:
            yield _log(known, [learner.history.numbers() for learner in known], any(map(_has_inputs, known)))


def excerpts(
    store: Store, since: int | None = None, ids: Sequence[str] | None = None, on_damaged: OnDamaged = None
) -> Iterator[Excerpt]:
    """All that the store keeps of the learners with these ids, or else of everyone.

    With `since`, it is what has changed from then on, and only the learners who changed about then are read.
    One whose log was written anew is removed, and then comes whole.
    """
    if ids is None and since is not None:
        noted = store.changed_since(since - INDEXED_EVERY)
        ids = sorted(name.removeprefix(PREFIX) for name, _ in noted if name.startswith(PREFIX))
        erased = [(name, time) for name, time in noted if name.startswith(ERASED) and time >= since]
        yield _excerpt([], [Removal(None, name.removeprefix(ERASED), time) for name, time in erased])
    for learners in _learners(store, learner_ids(store) if ids is None else ids, on_damaged):
        chosen, removals = [], []
        for learner in learners:
            head, indices = learner.log.head, np.arange(len(learner.history))
            if since is not None and head.begun >= since:
                removals.append(Removal(learner.id, head.user_key.hex(), head.begun))
            elif since is not None:
                indices = indices[learner.history.entries()["received"] >= since]
            if len(indices):
                chosen.append((learner, indices))
        yield _excerpt(chosen, removals)


def _learners(store: Store, ids: Sequence[str], on_damaged: OnDamaged) -> Iterator[list[Learner]]:
    for some in batches(store, ids):
        with Residents(store).hold(some) as learners:
            yield [learner for learner in learners if learner.is_readable(on_damaged)]


def _excerpt(chosen: Sequence[tuple[Learner, NDArray[np.int64]]], removals: list[Removal]) -> Excerpt:
    numbers = [learner.history.numbers()[indices] for learner, indices in chosen]
    log = _log([learner for learner, _ in chosen], numbers, with_details=True)
    return Excerpt(removals, log, np.concatenate([np.arange(0), *(indices for _, indices in chosen)]))


def _log(learners: Sequence[Learner], numbers: Sequence[NDArray[np.int32]], with_details: bool) -> Log:
    pairs = [(learner.history, own) for learner, own in zip(learners, numbers, strict=True)]
    packed, sizes = (
        bytearray().join([taken(history.packed, own).tobytes() for history, own in pairs]),
        list(map(len, numbers)),
    )
    names = {code: text for history, own in pairs for code, text in history.names(own.tolist()).items()}
    details = None
    if with_details:
        details = np.empty(sum(sizes), DETAIL)
        details[list(DETAILS)] = np.frombuffer(packed, ENTRY)[list(DETAILS)]
        details["user_key"] = np.array([one.log.head.user_key.hex() for one in learners], object).repeat(
            sizes
        )
        details["attributes"] = [
            _attributes(history.lines[at]) for history, own in pairs for at in own.tolist()
        ]
    return Log([one.id for one in learners], np.cumsum([0, *sizes]), events_of(packed), names, details)


def _has_inputs(learner: Learner) -> bool:
    """Whether any event has a score or attributes."""
    history = learner.history
    return not np.isnan(history.entries()["score"]).all() or any(map(_attributes, history.lines))


def _attributes(line: bytes) -> str | None:
    return orjson.dumps(Text.parse(line).attributes).decode() if line.endswith(b"}]") else None
