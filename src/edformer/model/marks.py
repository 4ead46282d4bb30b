"""Where the histories that a model has learnt from ended, so that it is never judged on those answers.

A mark is a hash of a learner's id with all their questions so far, or with the last one and its time. The
second also finds its event in a history that has lost one, or that begins earlier than the log did.
Outcomes are left out, since they may be corrected.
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
    """Those of each history's last question, and the earlier ones."""
    marks = [earlier]
    for log in logs:
        _, learner, hashes = _marks(log)
        marks.append(hashes[:, np.diff(learner, append=-1) != 0].ravel())
    return np.unique(np.concatenate(marks))


def events_learnt(log: Log, *marks: Hashes) -> NDArray[np.int64]:
    """By learner: how many of their events come up to the last that has one of the marks."""
    indices, learner, hashes = _marks(log)
    found = np.isin(hashes, np.concatenate(marks)).any(0)
    counts = np.zeros(len(log.learners), np.int64)
    np.maximum.at(counts, learner[found], indices[found] + 1 - log.offsets[learner[found]])
    return counts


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
