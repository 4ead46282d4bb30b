"""The order of a history, which depends only on its events and on the order in which they arrived."""

import numpy as np
from numpy.typing import NDArray

from edformer.model.events import NO_TIME, Events, container_starts

_NEVER = (1 << 63) - 1


def in_time_order(events: Events) -> NDArray[np.intp]:
    """The indices of events, which are given in the order of their arrival, as their history has them.

    Containers stand in the order of their earliest times, and the events of each in the order of their own.
    Equal times keep the order of arrival, and whatever has no time stays after what arrived before it.
    """
    times = events["time"]
    if (times[1:] >= times[:-1]).all():
        return np.arange(len(events))
    starts = container_starts(events)
    earliest = np.minimum.reduceat(np.where(times == NO_TIME, _NEVER, times), np.flatnonzero(starts))
    has_time = np.logical_or.reduceat(times != NO_TIME, np.flatnonzero(starts))
    earliest = _carried(np.where(has_time, earliest, NO_TIME), has_time)
    order = np.argsort(earliest[starts.cumsum() - 1], kind="stable")

    # Pieces of one container that arrived apart may now be neighbours, so containers are found again.
    times, starts = times[order], container_starts(events[["container"]][order])
    return order[np.lexsort((_carried(times, starts | (times != NO_TIME)), starts.cumsum()))]


def _carried(values: NDArray[np.int64], own: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Where `own` is false, a value is replaced by the one before it."""
    return values[np.maximum.accumulate(np.arange(len(values)) * own)]
