"""The score to expect of an answer, for a model that was trained on scores.

The outcome is what the model predicts. Given each outcome, the mean score is a line in the chance of a right
answer, plus an offset of the question's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edformer.model.ids import code_of

STEPS = 10  # a score's distribution is kept on the levels 0, 1/STEPS, ... 1
LEVELS = np.linspace(0, 1, STEPS + 1)
Array = NDArray[Any]


@dataclass(frozen=True)
class Scoring:
    """Each list has an entry for a wrong answer, and one for a right one."""

    shares: list[list[float]]  # of the answers, at each level
    intercepts: list[float]
    slopes: list[float]
    offsets: dict[str, list[float]]  # by question

    def expected(self, questions: Sequence[int], chances: Array) -> Array:
        """`questions` are codes, and `chances` those of a right answer."""
        if_wrong, if_right = self._means(questions, chances).T
        return if_wrong + chances * (if_right - if_wrong)  # type: ignore[no-any-return]

    def distributions(self, questions: Sequence[int], chances: Array) -> Array:
        """[questions, outcomes, LEVELS]: the usual shares, of which some move to an end to give the mean."""
        shares, means = np.array(self.shares), self._means(questions, chances)
        usual = shares @ LEVELS
        end = np.where(means > usual, self._ends[1], self._ends[0])
        moved = np.divide(means - usual, end - usual, np.zeros_like(means), where=abs(end - usual) > 1e-9)
        return shares + moved[..., None] * ((end[..., None] == LEVELS) - shares)  # type: ignore[no-any-return]

    def _means(self, questions: Sequence[int], chances: Array) -> Array:
        offsets = np.array([self._offsets.get(code, (0.0, 0.0)) for code in questions]).reshape(-1, 2)
        return (offsets + self.intercepts + chances[:, None] * self.slopes).clip(*self._ends)  # type: ignore[no-any-return]

    @cached_property
    def _ends(self) -> Array:
        """The lowest level that each outcome has had, and the highest."""
        return np.array([LEVELS[np.flatnonzero(shares)[[0, -1]]] for shares in self.shares]).T

    @cached_property
    def _offsets(self) -> dict[int, list[float]]:
        return {code_of(id_): offsets for id_, offsets in self.offsets.items()}
