"""Scores learners' events: by a step against the attention cache where it can, and in full where it must."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edformer.model.backends.backend import Backend, Step
from edformer.model.backends.cache import SPARE, Cache
from edformer.model.events import Events
from edformer.model.features.packing import Scores
from edformer.model.features.running import RunningScan
from edformer.model.features.window import Span, WindowRule

MOST_STEPS = 12  # more new tokens than this are quicker as a full window
WINDOWS_AT_ONCE = 64  # a limit that bounds the memory that tokens take
CANDIDATES_AT_ONCE = 1024  # unless each candidate needs a whole window


@dataclass(slots=True)
class Effort:
    """What some scoring took."""

    windows: int = 0
    stepped: int = 0  # those that needed no full window
    seconds: float = 0.0  # in the back end


class Runner:
    """Several threads may call it at once, each with its own learners."""

    def __init__(self, backend: Backend, rule: WindowRule) -> None:
        self._backend, self.rule, self._cache = backend, rule, Cache(backend.slots)
        whole_windows = backend.attends and backend.slots == 1
        self.candidates_at_once = WINDOWS_AT_ONCE // 2 if whole_windows else CANDIDATES_AT_ONCE

    @property
    def cache_bytes(self) -> int:
        """The memory that the attention cache takes so far."""
        return self._cache.touched * self._backend.slot_bytes

    def score(self, windows: Sequence[tuple[RunningScan, Span]], effort: Effort) -> list[Scores]:
        """The scores of one span for each learner. What they take is added to `effort`."""
        scores: list[Scores] = []
        for start in range(0, len(windows), WINDOWS_AT_ONCE):
            some = windows[start : start + WINDOWS_AT_ONCE]
            with self._cache.lend([scan for scan, _ in some]) as slots:
                steps = [self._step(scan, span, slot) for (scan, span), slot in zip(some, slots, strict=True)]
                began = time.perf_counter()
                scores += self._backend.steps(steps)
                effort.seconds += time.perf_counter() - began
                for scan, span in some:
                    scan.cached = range(span.start, span.stop)
            effort.windows += len(steps)
            effort.stepped += sum(step.known > 0 or not self._backend.attends for step in steps)
        return scores

    def score_candidates(self, scan: RunningScan, size: int, candidates: Events) -> Scores:
        """Scores each candidate as the one event after the learner's first `size`."""
        start = self.rule.anchor(size)
        if not self._backend.attends or (start == size and self._backend.slots > 1):
            return self._backend.candidates(scan.candidates(size, candidates), SPARE, 0)
        with self._cache.lend([scan]) as [slot]:
            if slot == SPARE:
                return self._without_cache(scan, start, size, candidates)
            if scan.cached != range(start, size):
                self._backend.steps([self._step(scan, Span(start, size, size), slot)])
                scan.cached = range(start, size)
            return self._backend.candidates(scan.candidates(size, candidates), slot, size - start)

    def forget(self, scan: RunningScan) -> None:
        """Clears the learner's slot, and frees it."""
        with self._cache.dropping(scan) as slot:
            if slot != SPARE:
                self._backend.clear(slot)

    def _step(self, scan: RunningScan, span: Span, slot: int) -> Step:
        start, first, stop = span
        if not self._backend.attends:
            return Step(scan.tokens(first, stop), SPARE, 0, stop - first)
        cached, scan.cached = scan.cached, range(0)  # until the step has filled the slot
        lacking = min(cached.stop, first, stop - 1)
        if cached.start != start or stop - lacking > MOST_STEPS:
            lacking = start
        return Step(scan.tokens(lacking, stop), slot, lacking - start, stop - first)

    def _without_cache(self, scan: RunningScan, start: int, size: int, candidates: Events) -> Scores:
        window, tokens, last = scan.tokens(start, size), scan.candidates(size, candidates), []
        for at in range(0, len(tokens), WINDOWS_AT_ONCE):
            windows = [np.vstack([window, one]) for one in tokens[at : at + WINDOWS_AT_ONCE]]
            last += self._backend.steps([Step(one, SPARE, 0, 1) for one in windows])
        return np.concatenate(last)
