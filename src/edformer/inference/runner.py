"""Scores learners' windows: by a step against the cache where it can, and in full where it must."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edformer.features.packing import Scores
from edformer.features.specification import Tokens
from edformer.inference.backend import Backend, Step
from edformer.inference.cache import SPARE, Cache, CacheSlot, Owner
from edformer.inference.fingerprints import fingerprints

MOST_STEPS = 12  # more new tokens than this are quicker as a full window
WINDOWS_AT_ONCE = 32  # which bounds the memory that tokens take


class Window(NamedTuple):
    owner: Owner  # whose cache slot it continues
    tokens: Tokens  # from its anchor
    first: int  # scores are wanted from this token on


class Scored(NamedTuple):
    scores: Scores
    cached: bool


class Runner:
    """Safe to call from several threads at once."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._cache = backend, Cache(backend.slots)

    def warm(self) -> None:
        fingerprints(np.zeros((1, 1), np.float32))
        self._backend.warm()

    def score(self, windows: Sequence[Window]) -> list[Scored]:
        with self._cache.allocate([(owner, fingerprints(tokens)) for owner, tokens, _ in windows]) as slots:
            return self._score(windows, slots)

    def score_candidates(self, owner: Owner, history: Tokens, candidates: Tokens) -> Scores:
        """Scores each candidate as the one token after `history`."""
        size = len(history)
        with self._cache.allocate([(owner, fingerprints(history))] if size else []) as slots:
            slot = slots[0] if size else CacheSlot(SPARE, 0)
            if self._backend.slots == 1 or (size and slot.number == SPARE):
                return self._without_cache(history, candidates)
            if slot.known < size:
                self._score([Window(owner, history, size)], slots)
            return self._backend.candidates(Step(candidates, slot.number, size))

    def owners(self) -> list[Owner]:
        return self._cache.owners()

    def forget(self, owner: Owner) -> None:
        with self._cache.dropping(owner) as slot:
            self._backend.clear(slot)

    def _score(self, windows: Sequence[Window], slots: Sequence[CacheSlot]) -> list[Scored]:
        steps, wholes, whole_slots, cached = [], [], [], []
        for (_, tokens, first), slot in zip(windows, slots, strict=True):
            known = min(slot.known, first)
            cached.append(known > 0 and len(tokens) - known <= MOST_STEPS)
            if cached[-1]:
                steps.append(Step(tokens[known:], slot.number, known))
            else:
                wholes.append(tokens)
                whole_slots.append(slot.number)
        stepped = iter(self._backend.steps(steps) if steps else ())
        whole = iter(self._backend.windows(wholes, whole_slots) if wholes else ())
        results = []
        for (_, tokens, first), hit in zip(windows, cached, strict=True):
            scores = next(stepped if hit else whole)  # they end with the window's last token
            results.append(Scored(scores[len(scores) - (len(tokens) - first) :], hit))
        return results

    def _without_cache(self, history: Tokens, candidates: Tokens) -> Scores:
        last = []
        for start in range(0, len(candidates), WINDOWS_AT_ONCE):
            windows = [np.vstack([history, one]) for one in candidates[start : start + WINDOWS_AT_ONCE]]
            last += [scores[-1].copy() for scores in self._backend.windows(windows)]
        return np.stack(last)
