"""An event is a learner meeting a question or a lecture. Every layer holds events in the same array type."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from edformer.model.ids import NO_ID

QUESTION, LECTURE = 0, 1
UNKNOWN = -1
"""An outcome that is pending (or a lecture's), an option that was not given, an explanation not reported."""
NO_TIME = -(1 << 63)
MAX_OPTIONS = 64
LONG_CONTAINER = 64
"""More events than this in one container suggest that its id never changes, so that nothing is learnt."""


class Event(NamedTuple):
    """Each field has its type in arrays, files and stores. The order and the types must never change."""

    row: Annotated[int, "<i8"]  # id codes: see `edformer.model.ids`
    content: Annotated[int, "<i8"]
    container: Annotated[int, "<i8"] = NO_ID  # NO_ID: a container of its own
    time: Annotated[int, "<i8"] = NO_TIME  # ms
    prior_elapsed: Annotated[float, "<f4"] = np.nan  # ms spent on a question of the previous container
    kind: Annotated[int, "i1"] = QUESTION
    outcome: Annotated[int, "i1"] = UNKNOWN  # or 0 or 1
    option: Annotated[int, "i1"] = UNKNOWN  # or from 0
    prior_explanation: Annotated[int, "i1"] = UNKNOWN  # or 0 or 1


EVENT = np.dtype([(name, get_args(hint)[1]) for name, hint in Event.__annotations__.items()])
Events = NDArray[Any]


DETAIL = np.dtype(
    [
        ("served", "<f4"),  # the prediction that was served, or NaN
        ("received", "<i8"),  # when the store last changed the event, in ms, or NO_TIME
        ("elapsed", "<f8"),  # the ms spent on this question, or NaN
        ("score", "<f8"),  # from 0 to 1, or NaN
        ("version", "S15"),  # of the model that served the prediction
        ("derives", "?"),  # whether `prior_elapsed` follows the `elapsed` of the container before
        ("attributes", "O"),  # as a JSON object, or None
        ("user_key", "O"),  # the learner's random key, in hexadecimal, or None
    ]
)
"""What a store keeps of an event besides an `Event`. A model may read the score and the attributes."""


def blank_details(events: Events) -> NDArray[Any]:
    details = np.array([(np.nan, NO_TIME, np.nan, np.nan, b"", False, None, None)], DETAIL).repeat(
        len(events)
    )
    details["derives"] = np.isnan(events["prior_elapsed"])
    return details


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
    details: NDArray[Any] | None = None  # a DETAIL for each event, if any has one

    def history(self, learner: int) -> Events:
        return self.events[self.offsets[learner] : self.offsets[learner + 1]]


class Removal(NamedTuple):
    """All that was exported of a learner before this time is void."""

    learner: str | None  # None for one who was erased
    user_key: str
    time: int


class Excerpt(NamedTuple):
    """Some of what a store holds. The removals come before the events."""

    removals: list[Removal]
    log: Log  # with details, and perhaps with only some of each learner's events
    indices: NDArray[np.int64]  # of each event in its history
