"""The attention cache: what the network keeps of each token, in one tensor that the step reads in place.

It is not a variable: XLA would copy the whole of it to change one row.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edformer.features.packing import Placement
from edformer.inference.cache import SPARE

Indices = NDArray[np.int32]


class HostCache:
    """For a CPU: NumPy writes the bytes that TensorFlow reads."""

    def __init__(self, slots: int, slot_shape: tuple[int, ...]) -> None:
        shape = (slots, *slot_shape)
        size = int(np.prod(shape))
        buffer = np.zeros(size + 16, np.float32)
        skip = -buffer.ctypes.data % 64 // 4  # TensorFlow shares only memory aligned to 64 bytes
        self._array = buffer[skip : skip + size].reshape(shape)
        self.tensor = tf.experimental.dlpack.from_dlpack(self._array.__dlpack__())

    def put_tokens(self, kept: tf.Tensor, slots: Indices, positions: Indices) -> None:
        """Keep a step's output: row i holds one token, for `slots[i]` at `positions[i]`."""
        self._array[slots, :, :, positions] = np.asarray(kept)[:, :, :, 0]

    def put_windows(self, kept: tf.Tensor, placements: Sequence[Placement], slots: Sequence[int]) -> None:
        """`slots` is indexed by the placements' `window`."""
        source = np.asarray(kept)
        for window, row, columns in placements:
            self._array[slots[window], :, :, : columns.stop - columns.start] = source[row, :, :, columns]

    def clear(self, slot: int) -> None:
        self._array[slot] = 0


class DeviceCache:
    """For a GPU: the same, without leaving the device."""

    def __init__(self, slots: int, slot_shape: tuple[int, ...]) -> None:
        self._shape = slot_shape
        planes, groups, self._length, self._size = slot_shape
        self.tensor = tf.zeros((slots, *slot_shape))
        self._rows = tf.reshape(self.tensor, [-1, self._size])  # shares the tensor's buffer
        self._planes = np.arange(planes * groups, dtype=np.int32)[:, None]

    def put_tokens(self, kept: tf.Tensor, slots: Indices, positions: Indices) -> None:
        self._put(kept, slots[:, None], positions[:, None])

    def put_windows(self, kept: tf.Tensor, placements: Sequence[Placement], slots: Sequence[int]) -> None:
        targets = np.full((kept.shape[0], kept.shape[3]), SPARE, np.int32)
        positions = np.zeros_like(targets)
        for window, row, columns in placements:
            targets[row, columns] = slots[window]
            positions[row, columns] = np.arange(columns.stop - columns.start)
        self._put(kept, targets, positions)

    def clear(self, slot: int) -> None:
        self.put_windows(tf.zeros((1, *self._shape)), [Placement(0, 0, slice(0, self._length))], [slot])

    def _put(self, kept: tf.Tensor, slots: Indices, positions: Indices) -> None:  # each [B, T]
        rows = (slots[:, None] * len(self._planes) + self._planes) * self._length + positions[:, None]
        tf.raw_ops.InplaceUpdate(x=self._rows, i=rows.ravel(), v=tf.reshape(kept, [-1, self._size]))
