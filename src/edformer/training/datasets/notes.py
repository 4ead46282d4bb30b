"""What a reader tells the user: its guesses, and what it merged or left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import SupportsInt

Warn = Callable[[str], None]

_KEPT = 100  # a folder can give a note for each of a million files


class Notes:
    def __init__(self, warn: Warn = lambda message: None) -> None:
        self.said: list[str] = []
        self._warn = warn
        self._counts = Counter[tuple[str, str]]()

    def say(self, message: str) -> None:
        if message not in self.said:
            self._warn(message)
            if len(self.said) < _KEPT:
                self.said.append(message)

    def count(self, what: str, number: SupportsInt, advice: str = "") -> None:
        """Adds to a total, which `say_counts` reports once the whole log is read."""
        if number:
            self._counts[what, advice] += int(number)

    def say_counts(self) -> None:
        for (what, advice), number in self._counts.items():
            self.say(f"{what}: {number:,}. {advice}".removesuffix(". "))


def aligned(rows: Sequence[Sequence[object]]) -> str:
    """A table for a terminal, which a file's text must not reach as control codes. None is a dash."""
    cells = [["-" if c is None else str(c) if str(c).isprintable() else repr(c) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
