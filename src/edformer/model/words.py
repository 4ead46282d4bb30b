"""Finds and sorts names as a person expects: whatever their case or accents, and numbers by their values."""

import re
import unicodedata
from collections.abc import Callable

_ACCENTS, _DIGITS = re.compile("[\u0300-\u036f]"), re.compile("[0-9]+")


def folded(text: str) -> str:
    return (
        text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    )


def matcher(search: str) -> Callable[[str], bool]:
    """Gives a test of whether a folded text has every word of the search."""
    words = set(folded(search).split())
    return lambda text: all(word in text for word in words)


def reading_order(name: str) -> tuple[str, str]:
    """A key that puts `pupil 9` before `Pupil 10`."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), folded(name)), name
