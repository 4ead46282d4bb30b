"""Turns the time spent on each question into the `prior_elapsed` of later ones, as a log's reader does.

A question that came without that value gets the mean over the previous container of questions. So it follows
times that come late, and events that change their place.
"""

import numpy as np
from numpy.typing import NDArray

from edformer.model.events import QUESTION
from edformer.model.features.compiled import cached, compiled
from edformer.model.ids import NO_ID
from edformer.state.entries import Entries


@cached
def derive(entries: Entries, order: NDArray[np.int32], first: int) -> float:
    """Derives the values in place, for the events from the index `first` of the history on.

    It returns the value for a question that would come next, in a new container.
    """
    start = _container_start(entries, order, min(first, len(order) - 1)) - 1
    while start > 0 and entries[order[start]].kind != QUESTION:
        start -= 1
    start = _container_start(entries, order, start)
    previous, total, timed, asked = np.nan, 0.0, 0, False
    for index in range(start, len(order) + 1):
        if asked and (index == len(order) or _opens(entries, order, index)):
            previous, total, timed, asked = total / timed if timed else np.nan, 0.0, 0, False
        if index < len(order) and entries[order[index]].kind == QUESTION:
            entry, asked = entries[order[index]], True
            if entry.derives and index >= first:
                entry.prior_elapsed = previous
            if entry.elapsed >= 0:
                total, timed = total + entry.elapsed, timed + 1
    return previous


@compiled
def _opens(entries: Entries, order: NDArray[np.int32], index: int) -> bool:
    container = entries[order[index]].container
    return bool(container == NO_ID) or bool(container != entries[order[index - 1]].container)


@compiled
def _container_start(entries: Entries, order: NDArray[np.int32], index: int) -> int:
    while index > 0 and not _opens(entries, order, index):
        index -= 1
    return max(index, 0)
