"""Fits work of any size to the few shapes that XLA has compiled."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import tensorflow as tf

from edformer.model.backends.backend import Step
from edformer.model.backends.cache import SPARE, slots_within
from edformer.model.backends.options import BackendOptions
from edformer.model.backends.tensorflow.attention_cache import DeviceCache, HostCache, Indices, VariableCache
from edformer.model.backends.tensorflow.calls import Calls
from edformer.model.backends.tensorflow.devices import FoundDevice
from edformer.model.backends.tensorflow.signatures import load_signatures
from edformer.model.features.packing import PackedBatch, Scores, score_packed
from edformer.model.features.specification import Tokens
from edformer.model.features.tags import TagSets
from edformer.model.folder.contents import ModelFolder

STEP_BATCHES = (1, 4, 16, 32)
WINDOW_BATCHES = (8, 2, 1)
BULK_BATCH = 16
CANDIDATES = 128
_CACHES: dict[str, type[HostCache | DeviceCache]] = {
    "CPU": HostCache,
    "GPU": DeviceCache,
    "TPU": VariableCache,
}


class TensorFlowBackend:
    attends = True

    def __init__(
        self, folder: ModelFolder, tag_sets: TagSets, options: BackendOptions, device: FoundDevice
    ) -> None:
        self._device, rule = device, folder.spec.window
        # A variable that is written while another thread reads it is copied whole.
        self._turn = threading.Lock() if device.kind == "TPU" else nullcontext()
        with self._on_device():
            signatures = load_signatures(folder)
            self.slot_bytes = 4 * math.prod(signatures.slot_shape)
            self.slots = slots_within(options.cache_bytes, self.slot_bytes)
            self._cache = _CACHES[device.kind](self.slots, signatures.slot_shape)
            self._calls = Calls(signatures, folder.spec, self._cache.tensor if self.slots > 1 else None)
        self.tag_sets, self._columns = tag_sets, len(folder.spec.columns)
        just_moved = min(rule.length - rule.stride + 8, rule.length)  # fits a window whose anchor just moved
        served = [*((rows, rule.length) for rows in WINDOW_BATCHES), (1, just_moved)]
        self._window_shapes = [(BULK_BATCH, rule.length)] if options.bulk else served

    def use(self, tag_sets: TagSets) -> None:
        widths, self.tag_sets = self.tag_sets.widths, tag_sets
        if tag_sets.widths != widths:
            self.warm()

    def warm(self) -> None:
        """Runs every shape once, on SPARE."""
        calls: list[Callable[[], object]] = [partial(self.clear, SPARE)]
        for width in (self._columns - 1 + tags for tags in self.tag_sets.widths):
            for shape in self._window_shapes:
                tokens, position = np.zeros((*shape, width), np.float32), np.zeros(shape, np.int32)
                calls.append(partial(self._window_batch, PackedBatch(tokens, position, []), []))
            for shape in [(1, CANDIDATES), *((rows, 1) for rows in STEP_BATCHES)] if self.slots > 1 else ():
                tokens, places = np.zeros((*shape, width), np.float32), np.zeros((3, shape[0]), np.int32)
                calls.append(partial(self._step_batch, tokens, places))
        with ThreadPoolExecutor(2) as pool:
            for compiled in [pool.submit(call) for call in calls]:
                compiled.result()

    def windows(self, windows: Sequence[Tokens], slots: Sequence[int] | None = None) -> list[Scores]:
        def forward(batch: PackedBatch) -> Scores:
            return self._window_batch(batch._replace(tokens=self.tag_sets.listed(batch.tokens)), slots)

        return score_packed(windows, self._window_shapes, forward)

    def steps(self, steps: Sequence[Step]) -> list[Scores]:
        later, first = [step for step in steps if step.known], [step for step in steps if not step.known]
        stepped = iter(self._continue(later) if later else ())
        whole = iter(self.windows([step.tokens for step in first], [step.slot for step in first]))
        return [
            next(stepped if known else whole)[len(tokens) - wanted :] for tokens, _, known, wanted in steps
        ]

    def candidates(self, tokens: Tokens, slot: int, known: int) -> Scores:
        places, parts = np.array([[slot], [known], [known]], np.int32), []
        for start in range(0, len(tokens), CANDIDATES):
            some = tokens[start : start + CANDIDATES]
            parts.append(self._step_batch(self._padded(some, CANDIDATES)[None], places)[0, : len(some)])
        return np.concatenate(parts)

    def clear(self, slot: int) -> None:
        with self._on_device():
            self._cache.clear(slot)

    def _continue(self, steps: Sequence[Step]) -> list[Scores]:
        """Scores steps that continue a cached window, with each new token as one row of a batch."""
        tokens = np.concatenate([step.tokens for step in steps])
        places = [(slot, known, known + n) for new, slot, known, _ in steps for n in range(len(new))]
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
            parts.append(self._step_batch(batch[:, None], some)[:count, 0])
        scores, bounds = np.concatenate(parts), accumulate((len(step.tokens) for step in steps), initial=0)
        return [scores[start:stop] for start, stop in pairwise(bounds)]

    def _window_batch(self, batch: PackedBatch, slots: Sequence[int] | None) -> Scores:
        with self._on_device():
            scores, kept = self._calls.windows(batch.tokens, batch.position)
            if kept is not None and slots is not None:
                self._cache.put_windows(kept, batch.placements, slots)
        return scores

    def _step_batch(self, tokens: Tokens, places: Indices) -> Scores:
        """Runs one step. Rows of one token are added to the cache. A longer row holds candidates."""
        with self._on_device():
            scores, kept = self._calls.step(tokens, places)
            if tokens.shape[1] == 1:
                self._cache.put_tokens(kept, places[0], places[2])
        return scores

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        with self._turn, tf.device(self._device.name):
            yield

    def _padded(self, tokens: Tokens, size: int) -> Tokens:
        batch = np.zeros((size, self._columns), np.float32)
        batch[: len(tokens)] = tokens
        return self.tag_sets.listed(batch)
