"""The attributes that a model reads, and how an event's values become the numbers that the scan takes.

A number has one slot, and a category has one for each value that the model tells apart. A slot is 0 at its
mean in training, so one that has no value yet stands for the usual.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edformer.model.attributes import END_TIME, Attributes, category_of, number_of, parsed
from edformer.model.events import EVENT, NO_TIME, Events, Log

VALUES = "values"
"""The field that events gain for a model with attributes: the seconds until the end, and then the slots."""
_FURTHEST = 5  # standard deviations


def compressed(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Counts and times have long tails, so numbers are read on a logarithmic scale."""
    return np.copysign(np.log1p(abs(numbers)), numbers)


@dataclass(frozen=True)
class Attribute:
    name: str | None  # None for the score
    before: bool  # whether it is known when the question is shown
    categories: tuple[str, ...]  # none for a number
    means: tuple[float, ...]  # of each slot
    deviations: tuple[float, ...]
    vouched: bool = False  # whether its role was "surely-before"

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        lists: dict[str, Any] = {name: tuple(data[name]) for name in ("categories", "means", "deviations")}
        return cls(**data | lists)

    @property
    def slots(self) -> list[str]:
        name = "score" if self.name is None else f"attribute {self.name!r}"
        return [f"{name}={value!r}" for value in self.categories] or [name]

    def values_in(self, scores: Sequence[float], given: Sequence[Attributes]) -> Sequence[Any]:
        return scores if self.name is None else [own.get(self.name) for own in given]


def slots_of(values: Sequence[Any], categories: Sequence[str]) -> NDArray[np.float64]:
    """[values, slots], before they are standardised. NaN stands for a value that is missing."""
    if not categories:
        return compressed(np.array(list(map(number_of, values)), np.float64))[:, None]
    texts = [None if value is None else category_of(value) for value in values]
    rows = [[np.nan if text is None else text == one for one in categories] for text in texts]
    return np.array(rows, np.float64).reshape(len(values), len(categories))


class AttributeInputs:
    """Adds VALUES to events. For a model without attributes, events stay as they are."""

    def __init__(self, attributes: Sequence[Attribute] = ()) -> None:
        """Those that are known before the answer must come first."""
        self.attributes = attributes
        self.shown = [one.name for one in attributes if one.before and one.name is not None]
        """The names of the attributes that an event's own token shows."""
        self._means = np.array([mean for one in attributes for mean in one.means])
        self._deviations = np.array([deviation for one in attributes for deviation in one.deviations])
        self._type = np.dtype([*EVENT.descr, (VALUES, "<f4", (1 + len(self._means),))])

    def added_to(self, events: Events, scores: Sequence[float], given: Sequence[Attributes]) -> Events:
        if not self.attributes:
            return events
        slots = [slots_of(one.values_in(scores, given), one.categories) for one in self.attributes]
        ends = np.array([number_of(own.get(END_TIME)) for own in given], np.float64)
        result = np.empty(len(events), self._type)
        _event_bytes(result)[:] = _event_bytes(np.ascontiguousarray(events))
        seconds = np.where(events["time"] == NO_TIME, np.nan, (ends - events["time"]) / 1000)
        result[VALUES][:, 0] = seconds.clip(0, 1e12)
        result[VALUES][:, 1:] = ((np.hstack(slots) - self._means) / self._deviations).clip(
            -_FURTHEST, _FURTHEST
        )
        return result

    def alike(self, events: Events, attributes: Attributes | None = None) -> Events:
        """For events that have no score, and all the same attributes."""
        if not self.attributes:
            return events
        return self.added_to(events, [np.nan] * len(events), [attributes or {}] * len(events))

    def history(self, log: Log, learner: int) -> Events:
        events = log.history(learner)
        if log.details is None or not self.attributes:
            return self.alike(events)
        details = log.details[log.offsets[learner] : log.offsets[learner + 1]]
        return self.added_to(events, details["score"].tolist(), parsed(details["attributes"]))


def without_values(events: Events) -> Events:
    return events if events.dtype == EVENT else _event_bytes(events).copy().reshape(-1).view(EVENT)


def _event_bytes(events: Events) -> NDArray[np.uint8]:
    """NumPy would copy the events field by field, which takes longer."""
    return events.view(np.uint8).reshape(len(events), events.itemsize)[:, : EVENT.itemsize]
