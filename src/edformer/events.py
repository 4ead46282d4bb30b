"""An event is a learner meeting a question or a lecture. Every layer holds events in the same array type."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edformer.ids import NO_ID

QUESTION, LECTURE = 0, 1
UNKNOWN = -1
"""An outcome that is pending (or a lecture's), an option that was not given, an explanation not reported."""
NO_TIME = -(1 << 63)
MAX_OPTIONS = 64

EVENT = np.dtype(
    [
        ("row", "<i8"),  # id codes: see `edformer.ids`
        ("content", "<i8"),
        ("container", "<i8"),  # NO_ID: a container of its own
        ("time", "<i8"),  # ms, or NO_TIME
        ("prior_elapsed", "<f4"),  # ms spent on a question of the previous container, or NaN
        ("kind", "i1"),
        ("outcome", "i1"),  # 0, 1 or UNKNOWN
        ("option", "i1"),  # from 0, or UNKNOWN
        ("prior_explanation", "i1"),  # 0, 1 or UNKNOWN
    ]
)
Events = NDArray[Any]


class Event(NamedTuple):
    """One item of an `EVENT` array."""

    row: int
    content: int
    container: int = NO_ID
    time: int = NO_TIME
    prior_elapsed: float = np.nan
    kind: int = QUESTION
    outcome: int = UNKNOWN
    option: int = UNKNOWN
    prior_explanation: int = UNKNOWN


def blank_events(count: int) -> Events:
    """Pending questions, each in its own container, of which nothing else is known."""
    return np.array([Event(0, 0)], EVENT).repeat(count)


def answered(events: Events) -> NDArray[np.bool_]:
    """The events that are scored: questions with a known outcome."""
    return (events["kind"] == QUESTION) & (events["outcome"] != UNKNOWN)  # type: ignore[no-any-return]


def container_starts(events: Events) -> NDArray[np.bool_]:
    """Which of one learner's events open a container."""
    container = events["container"]
    starts: NDArray[np.bool_] = container == NO_ID
    starts[1:] |= container[1:] != container[:-1]
    starts[:1] = True
    return starts


@dataclass(frozen=True)
class Log:
    """The whole histories of some learners, one after another, each in order."""

    learners: list[str]
    offsets: NDArray[np.int64]  # learner i has events[offsets[i] : offsets[i + 1]]
    events: Events
    names: dict[int, str]  # the text of every hashed code in `events`

    def history(self, learner: int) -> Events:
        return self.events[self.offsets[learner] : self.offsets[learner + 1]]
