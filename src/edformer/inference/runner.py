"""Scores windows with the SavedModel: one cached step where it can, the full window where it must."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from edformer.features.passage import Bookmark, Passage
from edformer.features.tokens import Tokens
from edformer.features.window import WINDOW
from edformer.inference.cache import SLOT_OVERHEAD, SPARE, Cache, Loan, Owner
from edformer.inference.tensorflow.calls import Calls, Scores
from edformer.inference.tensorflow.memory import DeviceMemory, HostMemory, Indices, Placement
from edformer.inference.tensorflow.signatures import load_signatures
from edformer.model.folder import ModelFolder

# XLA compiles once for each shape, so these are the only shapes ever run.
STEP_BATCHES = (1, 4, 16, 32)
WINDOW_BATCHES = (8, 2, 1)
SHORT_WINDOW = 72  # holds a window whose anchor has just moved
ALTERNATIVES = 128

MOST_STEPS = 12  # more new tokens than this are quicker as a full window


class Window(NamedTuple):
    owner: Owner  # whose cache it continues
    passage: Passage
    first: int  # scores are wanted from this token on


class Scored(NamedTuple):
    scores: Scores
    cached: bool


class Runner:
    """Safe to call from several threads at once."""

    def __init__(self, folder: ModelFolder, token_width: int, cache_bytes: int) -> None:
        gpus = tf.config.list_physical_devices("GPU")
        for gpu in gpus:
            if not tf.config.experimental.get_memory_growth(gpu):
                tf.config.experimental.set_memory_growth(gpu, True)  # other workers share the card
        signatures = load_signatures(folder)
        slots = max(1, cache_bytes // (4 * math.prod(signatures.slot_shape) + SLOT_OVERHEAD))
        self._width, self._caching = token_width, slots > 1
        self._cache = Cache(slots)
        self._memory = (DeviceMemory if gpus else HostMemory)(slots, signatures.slot_shape)
        self._calls = Calls(signatures, self._memory.tensor if self._caching else None)

    def warm(self) -> None:
        """Compile every shape, so that no request has to."""
        shapes = [(1, SHORT_WINDOW), *((batch, WINDOW) for batch in WINDOW_BATCHES)]
        calls = [partial(self._calls.windows, *self._blank(*shape)) for shape in shapes]
        if self._caching:
            for batch, length in [(1, ALTERNATIVES), *((batch, 1) for batch in STEP_BATCHES)]:
                places = np.array([(SPARE, 0, 0)] * batch, np.int32).T
                calls.append(partial(self._calls.step, self._blank(batch, length)[0], places))
        with ThreadPoolExecutor(2) as pool:
            for compiled in [pool.submit(call) for call in calls]:
                compiled.result()

    def score(self, windows: Sequence[Window]) -> list[Scored]:
        if not self._caching:
            return [Scored(scores, False) for scores in self._whole([(window, SPARE) for window in windows])]
        with self._cache.lend([window[:2] for window in windows]) as loans:
            return self._score(windows, loans)

    def score_alternatives(self, owner: Owner, history: Tokens, alternatives: Tokens) -> Scores:
        """Score each alternative as the one token after `history`."""
        size, passage, parts = len(history), Passage.of(history), []
        with self._cache.lend([(owner, passage)] if size else []) as loans:
            slot, known = loans[0] if loans else (SPARE, 0)
            if known < size and slot != SPARE:
                self._score([Window(owner, passage, size)], loans)
            for start in range(0, len(alternatives), ALTERNATIVES):
                some = alternatives[start : start + ALTERNATIVES]
                if self._caching and (slot != SPARE or not size):
                    batch = self._blank(1, ALTERNATIVES)[0]
                    batch[0, : len(some)] = some
                    parts.append(
                        self._calls.step(batch, np.array([[slot], [size], [size]], np.int32))[0][
                            0, : len(some)
                        ]
                    )
                else:
                    parts += self._whole(
                        [(Window(owner, Passage.of(np.vstack([history, one])), size), SPARE) for one in some]
                    )
        return np.concatenate(parts)

    def bookmark(self, owner: Owner) -> Bookmark | None:
        """The last that came with a window of this owner, while the cache keeps it."""
        return self._cache.bookmark(owner)

    def owners(self) -> list[Owner]:
        return self._cache.owners()

    def forget(self, owner: Owner) -> None:
        with self._cache.dropping(owner) as slot:
            self._memory.wipe(slot)

    def _score(self, windows: Sequence[Window], loans: Sequence[Loan]) -> list[Scored]:
        steps, wholes, cached = [], [], []
        for window, (slot, known) in zip(windows, loans, strict=True):
            known = min(known, window.first)
            cached.append(known > 0 and window.passage.size - known <= MOST_STEPS)
            if cached[-1]:
                steps.append((window, Loan(slot, known)))
            else:
                wholes.append((window, slot))
        stepped, whole = iter(self._steps(steps)), iter(self._whole(wholes))
        return [Scored(next(stepped if hit else whole), hit) for hit in cached]

    def _steps(self, steps: Sequence[tuple[Window, Loan]]) -> list[Scores]:
        """Each new token is a row of the batch."""
        if not steps:
            return []
        tokens = np.concatenate([window.passage.tokens(known) for window, (_, known) in steps])
        places = [(*loan, at) for window, loan in steps for at in range(loan.known, window.passage.size)]
        parts = []
        for start in range(0, len(tokens), STEP_BATCHES[-1]):
            count = min(len(tokens) - start, STEP_BATCHES[-1])
            size = next(size for size in STEP_BATCHES if size >= count)
            batch = self._blank(size, 1)[0]
            batch[:count, 0] = tokens[start : start + count]
            some = np.array(
                places[start : start + count] + [(SPARE, 0, 0)] * (size - count), np.int32
            ).T.copy()
            slots, lengths, positions = some
            lengths[slots == slots[0]] = positions[0]  # the batch before may have cached more of this window
            scores, memory = self._calls.step(batch, some)
            self._memory.put_tokens(memory, slots, positions)
            parts.append(scores[:count, 0])
        scores, stop, results = np.concatenate(parts), 0, []
        for window, (_, known) in steps:
            stop += window.passage.size - known
            results.append(scores[stop - (window.passage.size - window.first) : stop])
        return results

    def _whole(self, wholes: Sequence[tuple[Window, int]]) -> list[Scores]:
        """Each window comes with the slot that is to keep it. Short ones share a row of the batch."""
        rows: list[list[tuple[Window, int]]] = []
        used = WINDOW
        for window, slot in wholes:
            if used + window.passage.size > WINDOW:
                rows.append([])
                used = 0
            rows[-1].append((window, slot))
            used += window.passage.size
        results = []
        while rows:
            size = next(size for size in WINDOW_BATCHES if size <= len(rows))
            results += self._score_rows(rows[:size])
            del rows[:size]
        return results

    def _score_rows(self, rows: Sequence[Sequence[tuple[Window, int]]]) -> list[Scores]:
        short = len(rows) == 1 and sum(window.passage.size for window, _ in rows[0]) <= SHORT_WINDOW
        batch, position = self._blank(len(rows), SHORT_WINDOW if short else WINDOW)
        placements, wanted = [], []
        for row, windows in enumerate(rows):
            offset = 0
            for (_, passage, first), slot in windows:
                tokens = passage.tokens()
                stop = offset + len(tokens)
                batch[row, offset:stop], position[row, offset:stop] = tokens, np.arange(len(tokens))
                placements.append(Placement(row, offset, len(tokens), slot))
                wanted.append((row, slice(offset + first, stop)))
                offset = stop
        scores, memory = self._calls.windows(batch, position)
        if memory is not None:
            self._memory.put_windows(memory, placements)
        return [scores[place] for place in wanted]

    def _blank(self, batch: int, length: int) -> tuple[Tokens, Indices]:
        return np.zeros((batch, length, self._width), np.float32), np.zeros((batch, length), np.int32)
