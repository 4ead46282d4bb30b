"""The line of text of each event, in one buffer, so that reading a long log makes no object for each."""

from array import array
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np


class Lines:
    __slots__ = "_bounds", "_text"

    def __init__(self, lines: Iterable[bytes] = ()) -> None:
        self._text, self._bounds = bytearray(), array("q")  # each line's start and stop in the text
        for line in lines:
            self.append(line)

    @classmethod
    def chosen_from(cls, text: bytes, places: Any) -> "Lines":
        """Some of the lines of a text in which each ends with a line break."""
        own, stops = cls(), np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        bounds = np.empty((len(stops), 2), np.int64)
        bounds[:1, 0], bounds[1:, 0], bounds[:, 1] = 0, stops[:-1] + 1, stops
        own._text += text
        own._bounds.frombytes(bounds.take(places, 0).tobytes())
        return own

    def __len__(self) -> int:
        return len(self._bounds) // 2

    def __iter__(self) -> Iterator[bytes]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> bytes:
        return bytes(self._text[self._bounds[2 * number] : self._bounds[2 * number + 1]])

    def __setitem__(self, number: int, line: bytes) -> None:
        if line != self[number]:
            self._bounds[2 * number], self._bounds[2 * number + 1] = (
                len(self._text),
                len(self._text) + len(line),
            )
            self._text += line

    @property
    def text_bytes(self) -> int:
        return len(self._text)

    def append(self, line: bytes) -> None:
        self._bounds.extend((len(self._text), len(self._text) + len(line)))
        self._text += line

    def extend(self, later: "Lines") -> None:
        self._bounds.frombytes((np.frombuffer(later._bounds, np.int64) + len(self._text)).tobytes())
        self._text += later._text
