"""Where the histories that a model has learnt from ended, so that it is never judged on those answers.

A mark is a hash of a learner's id with all their questions so far, or with the last one and its time. The
second also finds its event in a history that has lost one, or that begins earlier than the log did.
Outcomes are left out, since they may be corrected.

The first question has a mark of another kind. A history that begins so, and has no end's mark, stops short
of that end or was edited. None of it is then known to be new.
"""

from collections.abc import Iterable
from io import BytesIO
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from edformer.errors import EdFormerError
from edformer.events import QUESTION, Log
from edformer.logs.blocks import learner_of_events
from edformer.model.folder import MARKS, ModelFolder

Hashes = NDArray[np.uint64]
NO_MARKS: Hashes = np.zeros(0, np.uint64)


class Marks(NamedTuple):
    """Each is sorted."""

    trained: Hashes = NO_MARKS
    remeasured: Hashes = NO_MARKS
    complete: bool = True  # if not, the model was trained before folders had marks, at least in part

    def to_bytes(self) -> bytes:
        np.savez(content := BytesIO(), **self._asdict())
        return content.getvalue()


def read_marks(model: ModelFolder) -> Marks:
    if model.format_version < 5:
        return Marks(complete=False)
    try:
        with np.load(model.path / MARKS) as stored:
            return Marks(stored["trained"], stored["remeasured"], bool(stored["complete"]))
    except (FileNotFoundError, ValueError, EOFError, KeyError, BadZipFile) as error:
        raise EdFormerError(f"{model.path / MARKS} is missing or damaged: {error}") from None


def marks_of(logs: Iterable[Log], earlier: Hashes = NO_MARKS) -> Hashes:
    """The earlier ones, and those of each history's first question and last two, as one may be removed."""
    marks = [earlier]
    for log in logs:
        _, learner, hashes = _marks(log)
        last_two = learner != np.append(learner, [-1, -1])[2:]
        marks += [hashes[:, last_two].ravel(), _beginnings(learner, hashes)[1]]
    return np.unique(np.concatenate(marks))


def events_learnt(log: Log, *marks: Hashes) -> NDArray[np.int64]:
    """By learner: how many of their events come up to the last that has one of the marks."""
    indices, learner, hashes = _marks(log)
    begun, first_marks = _beginnings(learner, hashes)
    counts = np.zeros((len(marks), len(log.learners)), np.int64)
    for own, count in zip(marks, counts, strict=True):
        found = np.isin(hashes, own).any(0)
        np.maximum.at(count, learner[found], indices[found] + 1 - log.offsets[learner[found]])
        endless = begun[np.isin(first_marks, own) & (count[begun] == 0)]
        count[endless] = np.diff(log.offsets)[endless]
    return counts.max(0)  # type: ignore[no-any-return]


def _beginnings(learner: NDArray[np.int64], hashes: Hashes) -> tuple[NDArray[np.int64], Hashes]:
    """The learners who have a question, and the mark of their first."""
    first = np.diff(learner, prepend=-1) != 0
    return learner[first], _mixed(~hashes[1, first])


def _marks(log: Log) -> tuple[NDArray[np.intp], NDArray[np.int64], Hashes]:
    """For each question: its index, its learner and both its marks. They are stored: never change them."""
    indices = np.flatnonzero(log.events["kind"] == QUESTION)
    learner, time = learner_of_events(log.offsets)[indices], log.events["time"][indices]
    ids = np.array([xxh3_64_intdigest(id_.encode()) for id_ in log.learners], np.uint64)
    met = _mixed(_mixed(log.events["content"][indices].astype(np.uint64)) + ids[learner])
    first = np.searchsorted(learner, learner)
    terms = _mixed(met + (np.arange(len(met)) - first).astype(np.uint64))
    sums = np.cumsum(terms)
    so_far = sums - sums[first] + terms[first]
    timed = np.where(time > 0, _mixed(~met + time.astype(np.uint64)), so_far)
    return indices, learner, np.stack([so_far, timed])


def _mixed(values: Hashes) -> Hashes:
    """With the constants of SplitMix64."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values ^ values >> np.uint64(31)
