"""How served predictions have fared: sums for each day and model, which every worker adds to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edformer.state import documents
from edformer.state.stores.store import Read, Store

BINS = 100  # of the prediction. Ties within one move the AUC by less than 0.001.
KEPT_DAYS = 400
DAY_PREFIX = documents.PREFIX + "day "


@dataclass
class Tally:
    bins: NDArray[np.float64] = field(default_factory=lambda: np.zeros((3, BINS)))
    """By bin: the answers, the sum of their predictions, and the right ones."""
    log_loss: float = 0.0  # a sum
    unknown: int = 0  # answers to questions that the catalogue lacked

    @classmethod
    def of(cls, served: Any, outcomes: Any, unknown: int) -> Self:
        at = np.minimum(served * BINS, BINS - 1).astype(int)
        bins = np.array([np.bincount(at, weights, BINS) for weights in (None, served, outcomes)], float)
        return cls(bins, float(-np.log(np.where(outcomes, served, 1 - served).clip(1e-7)).sum()), unknown)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.bins + other.bins, self.log_loss + other.log_loss, self.unknown + other.unknown)

    @property
    def answers(self) -> int:
        return int(self.bins[0].sum())


Tallies = dict[tuple[int, str], Tally]
"""By the number of the day since 1970, in UTC, and the model's version."""


def add_tally(store: Store, day: int, version: str, tally: Tally) -> None:
    name = documents.field_for(version)

    def add(document: documents.Document) -> documents.Document:
        total = tally + _decoded(document[name]) if document else tally
        return {name: [version, total.bins.round(4).tolist(), total.log_loss, total.unknown]}

    documents.change(store, Read(f"{DAY_PREFIX}{day}", [name]), add, KEPT_DAYS * 86_400)


def read_tallies(store: Store, days: Sequence[int]) -> Tallies:
    found = documents.read_whole(store, [f"{DAY_PREFIX}{day}" for day in days])
    return {
        (day, stored[0]): _decoded(stored)
        for day, (_, document) in zip(days, found, strict=True)
        for stored in document.values()
    }


def _decoded(stored: list[Any]) -> Tally:
    return Tally(np.array(stored[1], float), *stored[2:])
