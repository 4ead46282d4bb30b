"""Histories as tokens, and predictions for them under the window rule."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edformer.evaluation.scores import Array
from edformer.events import Events
from edformer.features.featuriser import Featuriser
from edformer.features.tokens import Tokens, tensors
from edformer.features.window import WINDOW, Span, spans


class Predictions(NamedTuple):
    correct: Array  # [...]
    options: Array  # [..., options]


Forward = Callable[[dict[str, Array]], Predictions]
"""From the network's named inputs for a batch of windows to probabilities."""


@dataclass(frozen=True)
class Histories:
    """Some learners' events, one history after another, each event with its token."""

    events: Events
    tokens: Tokens
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, histories: Sequence[tuple[Events, Featuriser]]) -> Self:
        offsets = np.cumsum([0, *(len(events) for events, _ in histories)])
        events = np.empty(offsets[-1], histories[0][0].dtype)
        tokens = np.empty((offsets[-1], histories[0][1].width), np.float32)
        for (history, featuriser), (start, stop) in zip(histories, pairwise(offsets), strict=True):
            events[start:stop], tokens[start:stop] = history, featuriser.history_tokens(history)
        return cls(events, tokens, offsets)

    @property
    def places(self) -> NDArray[np.int64]:
        """Each event's index in its own history."""
        return np.arange(len(self.events)) - self.offsets[:-1].repeat(np.diff(self.offsets))

    def inputs(self, index: Array, position: Array) -> dict[str, Array]:
        """The network's inputs for the events at `index`, which is [windows, WINDOW]."""
        return {**tensors(self.tokens[index]), "position": position.astype(np.int32)}

    def predict(self, forward: Forward, batch_size: int, firsts: Array | None = None) -> Predictions:
        """A prediction for each event, or NaN for those of a history before its entry in `firsts`."""
        windows = (
            Span(*(offset + bound for bound in span))
            for number, (offset, end) in enumerate(pairwise(self.offsets.tolist()))
            for span in spans(0 if firsts is None else int(firsts[number]), end - offset)
        )
        rows = _packed(windows)
        correct = np.full(len(self.events), np.nan, np.float32)
        options = np.empty((len(self.events), 0), np.float32)
        while batch := list(islice(rows, batch_size)):
            index, position = np.zeros((2, batch_size, WINDOW), np.int64)
            wanted = np.zeros(index.shape, bool)
            for row, packed in enumerate(batch):
                events = np.concatenate([np.arange(span.start, span.stop) for span in packed])
                starts, first, stops = np.array(packed).T
                index[row, : len(events)] = events
                position[row, : len(events)] = events - starts.repeat(stops - starts)
                wanted[row, : len(events)] = events >= first.repeat(stops - starts)
            made = forward(self.inputs(index, position))
            if not options.size:
                options = np.full((len(self.events), made.options.shape[-1]), np.nan, np.float32)
            correct[index[wanted]], options[index[wanted]] = made.correct[wanted], made.options[wanted]
        return Predictions(correct, options)


def _packed(windows: Iterable[Span]) -> Iterator[list[Span]]:
    """Short windows share a row of a batch."""
    row: list[Span] = []
    used = 0
    for span in windows:
        length = span.stop - span.start
        if length == WINDOW:
            yield [span]
            continue
        if used + length > WINDOW:
            yield row
            row, used = [], 0
        row.append(span)
        used += length
    if row:
        yield row
