"""What the network remembers of cached tokens, in one tensor that the step reads in place.

It is not a variable: XLA would copy the whole of it to change one row.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edformer.features.window import WINDOW
from edformer.inference.cache import SPARE

Indices = NDArray[np.int32]


class Placement(NamedTuple):
    """Where a window lies in a batch, and the slot that is to keep it."""

    row: int
    offset: int
    length: int
    slot: int


class HostMemory:
    """For a CPU: NumPy writes the bytes that TensorFlow reads."""

    def __init__(self, slots: int, slot_shape: tuple[int, ...]) -> None:
        shape = (slots, *slot_shape)
        size = int(np.prod(shape))
        buffer = np.zeros(size + 16, np.float32)
        skip = -buffer.ctypes.data % 64 // 4  # TensorFlow shares only memory aligned to 64 bytes
        self._array = buffer[skip : skip + size].reshape(shape)
        self.tensor = tf.experimental.dlpack.from_dlpack(self._array.__dlpack__())

    def put_tokens(self, memory: tf.Tensor, slots: Indices, positions: Indices) -> None:
        """Keep a step's output: row i holds one token, for `slots[i]` at `positions[i]`."""
        self._array[slots, :, :, positions] = np.asarray(memory)[:, :, :, 0]

    def put_windows(self, memory: tf.Tensor, placements: Sequence[Placement]) -> None:
        source = np.asarray(memory)
        for row, offset, length, slot in placements:
            self._array[slot, :, :, :length] = source[row, :, :, offset : offset + length]

    def wipe(self, slot: int) -> None:
        self._array[slot] = 0


class DeviceMemory:
    """For a GPU: the same, without leaving the device."""

    def __init__(self, slots: int, slot_shape: tuple[int, ...]) -> None:
        self._shape = slot_shape
        self.tensor = tf.zeros((slots, *self._shape))
        self._rows = tf.reshape(self.tensor, [-1, self._shape[-1]])  # shares the tensor's buffer
        self._planes = np.arange(self._shape[0] * self._shape[1], dtype=np.int32)[:, None]

    def put_tokens(self, memory: tf.Tensor, slots: Indices, positions: Indices) -> None:
        self._put(memory, slots[:, None], positions[:, None])

    def put_windows(self, memory: tf.Tensor, placements: Sequence[Placement]) -> None:
        slots = np.full((memory.shape[0], memory.shape[3]), SPARE, np.int32)
        positions = np.zeros_like(slots)
        for row, offset, length, slot in placements:
            slots[row, offset : offset + length] = slot
            positions[row, offset : offset + length] = np.arange(length)
        self._put(memory, slots, positions)

    def wipe(self, slot: int) -> None:
        self.put_windows(tf.zeros((1, *self._shape)), [Placement(0, 0, WINDOW, slot)])

    def _put(self, memory: tf.Tensor, slots: Indices, positions: Indices) -> None:  # each [B, T]
        rows = (slots[:, None] * len(self._planes) + self._planes) * WINDOW + positions[:, None]
        tf.raw_ops.InplaceUpdate(x=self._rows, i=rows.ravel(), v=tf.reshape(memory, [-1, self._shape[-1]]))
