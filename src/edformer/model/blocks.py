"""Array operations on a block of whole histories."""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from edformer.model.events import QUESTION, Events, Log, blank_details, container_starts

BLOCK_EVENTS = 250_000
_BATCH_ITEMS = 2000

Item = TypeVar("Item")


def batched(items: Iterable[Item], size_of: Callable[[Item], int], target: int) -> Iterator[list[Item]]:
    """Gathers small items, since every operation on arrays has a fixed cost."""
    waiting: list[Item] = []
    size = 0
    for item in items:
        waiting.append(item)
        size += size_of(item)
        if size >= target or len(waiting) == _BATCH_ITEMS:
            yield waiting
            waiting, size = [], 0
    if waiting:
        yield waiting


def joined(logs: list[Log]) -> Log:
    details = None
    if any(log.details is not None for log in logs):
        details = np.concatenate(
            [blank_details(log.events) if log.details is None else log.details for log in logs]
        )
    return Log(
        [learner for log in logs for learner in log.learners],
        np.cumsum(np.concatenate([[0], *(np.diff(log.offsets) for log in logs)]), dtype=np.int64),
        np.concatenate([log.events for log in logs]),
        {code: text for log in logs for code, text in log.names.items()},
        details,
    )


def block_ranges(sizes: NDArray[np.int64], target: int) -> list[tuple[int, int]]:
    """Cuts a sequence into runs whose sizes add up to about `target` each."""
    before = np.cumsum(sizes) - sizes
    total = int(sizes.sum())
    block = before * max(1, round(total / target)) // max(1, total)
    starts = np.flatnonzero(np.diff(block, prepend=-1) * (before < total))
    return list(pairwise([*starts.tolist(), len(sizes)]))


def learner_range(log: Log, start: int, stop: int) -> Log:
    offsets = log.offsets[start : stop + 1]
    own = slice(offsets[0], offsets[-1])
    details = None if log.details is None else log.details[own]
    return Log(log.learners[start:stop], offsets - offsets[0], log.events[own], log.names, details)


def learner_of_events(offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.arange(len(offsets) - 1).repeat(np.diff(offsets))


def places_of_events(offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each event's index in its own history."""
    return np.arange(offsets[-1]) - offsets[:-1].repeat(np.diff(offsets))


def from_places(log: Log, firsts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """By event: whether it is at or after its learner's entry in `firsts`."""
    return places_of_events(log.offsets) >= firsts.repeat(np.diff(log.offsets))


def beginnings(log: Log, sizes: NDArray[np.int64]) -> Log:
    """The first `sizes[i]` events of each learner `i`. Learners left with none are left out."""
    return chosen_events(log, ~from_places(log, sizes))


def chosen_events(log: Log, chosen: NDArray[np.bool_]) -> Log:
    """Learners left with none are left out."""
    sizes = np.diff(np.append(0, chosen.cumsum())[log.offsets])
    learners = [learner for learner, size in zip(log.learners, sizes.tolist(), strict=True) if size]
    details = None if log.details is None else log.details[chosen]
    return Log(learners, np.append(0, np.cumsum(sizes[sizes > 0])), log.events[chosen], log.names, details)


def container_of_events(events: Events, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """Numbers the containers of a block from 0."""
    starts = container_starts(events)
    starts[offsets[:-1]] = True
    return np.cumsum(starts) - 1


def prior_elapsed(
    events: Events, offsets: NDArray[np.int64], elapsed: NDArray[np.float64]
) -> NDArray[np.float32]:
    """For each question, the mean of `elapsed` over the learner's previous container of questions."""
    result = np.full(len(events), np.nan, np.float32)
    asked = np.flatnonzero(events["kind"] == QUESTION)
    _, first, container = np.unique(
        container_of_events(events, offsets)[asked], return_index=True, return_inverse=True
    )
    known = ~np.isnan(elapsed[asked])
    with np.errstate(invalid="ignore"):
        mean = np.bincount(container, np.where(known, elapsed[asked], 0)) / np.bincount(container, known)
    follows = np.diff(learner_of_events(offsets)[asked[first]], prepend=-1) == 0
    result[asked] = np.where(follows, np.roll(mean, 1), np.nan)[container]
    return result


def digest_of(logs: Iterable[Log]) -> str:
    """A digest of the logs. It is a sum over learners, so neither their order nor their blocks change it."""
    total = 0
    for log in logs:
        for index, learner in enumerate(log.learners):
            history = blake2b(blake2b(learner.encode()).digest(), digest_size=16)
            history.update(log.history(index).tobytes())
            total += int.from_bytes(history.digest())
    return f"{total % (1 << 128):032x}"
