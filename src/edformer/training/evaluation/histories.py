"""Whole histories as tokens, and predictions for them under the window rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edformer.model.blocks import places_of_events
from edformer.model.events import EVENT, Events, Log
from edformer.model.features.attribute_inputs import without_values
from edformer.model.features.featuriser import Featuriser
from edformer.model.features.packing import Scores
from edformer.model.features.specification import Specification, Tokens
from edformer.model.features.window import Span

_WINDOWS_AT_ONCE = 4096  # enough that a last, partly filled batch costs little

ScoreWindows = Callable[[Sequence[Tokens]], list[Scores]]


@dataclass(frozen=True)
class Histories:
    """Some learners' events, one history after another, each event with its token."""

    spec: Specification
    events: Events
    tokens: Tokens
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, histories: Sequence[tuple[Events, Featuriser]]) -> Self:
        """The featurisers may differ only in the figures that they have for questions."""
        spec, offsets = histories[0][1].spec, np.cumsum([0, *(len(events) for events, _ in histories)])
        events, tokens = np.empty(offsets[-1], EVENT), np.empty((offsets[-1], len(spec.columns)), np.float32)
        for (history, featuriser), (start, stop) in zip(histories, pairwise(offsets), strict=True):
            events[start:stop], tokens[start:stop] = (
                without_values(history),
                featuriser.history_tokens(history),
            )
        return cls(spec, events, tokens, offsets)

    @classmethod
    def of_log(cls, log: Log, featuriser: Featuriser) -> Self:
        return cls.of(
            [
                (featuriser.attributes.history(log, learner), featuriser)
                for learner in range(len(log.learners))
            ]
        )

    @property
    def places(self) -> NDArray[np.int64]:
        return places_of_events(self.offsets)

    def predict(self, score_windows: ScoreWindows, firsts: NDArray[np.int64] | None = None) -> Scores:
        """The scores of each event. They are NaN for the events of a history before its entry in `firsts`."""
        spans = (
            Span(*(offset + bound for bound in span))
            for number, (offset, end) in enumerate(pairwise(self.offsets.tolist()))
            for span in self.spec.window.spans(0 if firsts is None else int(firsts[number]), end - offset)
        )
        predictions = np.full((len(self.events), 1), np.nan, np.float32)
        while some := list(islice(spans, _WINDOWS_AT_ONCE)):
            results = score_windows([self.tokens[start:stop] for start, _, stop in some])
            if predictions.shape[1] != results[0].shape[1]:
                predictions = predictions.repeat(results[0].shape[1], 1)
            for (start, first, stop), scores in zip(some, results, strict=True):
                predictions[first:stop] = scores[first - start :]
        return predictions
