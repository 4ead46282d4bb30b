"""Fits work of any size to the few shapes that XLA has compiled."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import tensorflow as tf

from edformer.features.packing import PackedBatch, Scores, score_packed
from edformer.features.specification import Tokens
from edformer.features.tags import TagSets
from edformer.inference.backend import Step
from edformer.inference.cache import SPARE, slots_within
from edformer.inference.tensorflow.attention_cache import DeviceCache, HostCache
from edformer.inference.tensorflow.calls import Calls
from edformer.inference.tensorflow.signatures import load_signatures
from edformer.model.folder import ModelFolder

STEP_BATCHES = (1, 4, 16, 32)
WINDOW_BATCHES = (8, 2, 1)
BULK_BATCH = 16
CANDIDATES = 128


class TensorFlowBackend:
    def __init__(self, folder: ModelFolder, tag_sets: TagSets, cache_bytes: int, bulk: bool) -> None:
        gpus = tf.config.list_physical_devices("GPU")
        for gpu in gpus:
            if not bulk and not tf.config.experimental.get_memory_growth(gpu):
                tf.config.experimental.set_memory_growth(gpu, True)  # other workers share the card
        signatures, rule = load_signatures(folder), folder.spec.window
        self.slots = slots_within(cache_bytes, 4 * math.prod(signatures.slot_shape), rule.length)
        self._cache = (DeviceCache if gpus else HostCache)(self.slots, signatures.slot_shape)
        self._calls = Calls(signatures, folder.spec, self._cache.tensor if self.slots > 1 else None)
        self._tag_sets, self._columns = tag_sets, len(folder.spec.columns)
        just_moved = min(rule.length - rule.stride + 8, rule.length)  # holds a window whose anchor has moved
        served = [*((rows, rule.length) for rows in WINDOW_BATCHES), (1, just_moved)]
        self._window_shapes = [(BULK_BATCH, rule.length)] if bulk else served

    def warm(self) -> None:
        calls = []
        for width in (self._columns - 1 + tags for tags in self._tag_sets.widths):
            for shape in self._window_shapes:
                tokens, position = np.zeros((*shape, width), np.float32), np.zeros(shape, np.int32)
                calls.append(partial(self._calls.windows, tokens, position))
            for shape in [(1, CANDIDATES), *((rows, 1) for rows in STEP_BATCHES)] if self.slots > 1 else ():
                tokens, places = np.zeros((*shape, width), np.float32), np.zeros((3, shape[0]), np.int32)
                calls.append(partial(self._calls.step, tokens, places))
        with ThreadPoolExecutor(2) as pool:
            for compiled in [pool.submit(call) for call in calls]:
                compiled.result()

    def windows(self, windows: Sequence[Tokens], slots: Sequence[int] | None = None) -> list[Scores]:
        def forward(batch: PackedBatch) -> Scores:
            scores, kept = self._calls.windows(self._tag_sets.listed(batch.tokens), batch.position)
            if kept is not None and slots is not None:
                self._cache.put_windows(kept, batch.placements, slots)
            return scores

        return score_packed(windows, self._window_shapes, forward)

    def steps(self, steps: Sequence[Step]) -> list[Scores]:
        """Each new token is a row of a batch."""
        tokens = np.concatenate([step.tokens for step in steps])
        places = [(slot, known, known + n) for new, slot, known in steps for n in range(len(new))]
        parts = []
        for start in range(0, len(tokens), STEP_BATCHES[-1]):
            count = min(len(tokens) - start, STEP_BATCHES[-1])
            size = next(size for size in STEP_BATCHES if size >= count)
            batch = self._padded(tokens[start : start + count], size)
            some = np.array(
                places[start : start + count] + [(SPARE, 0, 0)] * (size - count), np.int32
            ).T.copy()
            slots, lengths, positions = some
            lengths[slots == slots[0]] = positions[0]  # the batch before may have cached more of this window
            scores, kept = self._calls.step(batch[:, None], some)
            self._cache.put_tokens(kept, slots, positions)
            parts.append(scores[:count, 0])
        scores, bounds = np.concatenate(parts), accumulate((len(step.tokens) for step in steps), initial=0)
        return [scores[start:stop] for start, stop in pairwise(bounds)]

    def candidates(self, step: Step) -> Scores:
        places, parts = np.array([[step.slot], [step.known], [step.known]], np.int32), []
        for start in range(0, len(step.tokens), CANDIDATES):
            some = step.tokens[start : start + CANDIDATES]
            parts.append(self._calls.step(self._padded(some, CANDIDATES)[None], places)[0][0, : len(some)])
        return np.concatenate(parts)

    def clear(self, slot: int) -> None:
        self._cache.clear(slot)

    def _padded(self, tokens: Tokens, size: int) -> Tokens:
        batch = np.zeros((size, self._columns), np.float32)
        batch[: len(tokens)] = tokens
        return self._tag_sets.listed(batch)
