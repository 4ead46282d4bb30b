"""An event's attributes: a product's own numbers, text and booleans, by name."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import orjson

from edformer.model.ids import tidy

MOST_ATTRIBUTES, MOST_BYTES = 32, 2048
MOST_GROUPS = 4  # attributes of questions that a model reads
END_TIME = "end_time"
"""The attribute that says when a step ended, in ms on the clock of its event's time. It is no input."""
LABEL = "by: "
"""Begins the name under which a column is read for `evaluate --by`, and so never as an input."""

Value = int | float | str | bool
Attributes = dict[str, Value]
Role = Literal["before", "surely-before", "after", "question"]
"""An attribute is known before its event's answer, or after it, or belongs to a question.

The user vouches for one that is "surely-before", so it is not tested for a leak.
"""
Roles = Mapping[str, Role]

_TRUTHS = {"true": "1", "false": "0"}


def category_of(value: Value) -> str:
    """One text for the ways in which files and requests spell a value, such as 1, 1.0, "1" and true."""
    text = tidy(str(value)).casefold()
    return _TRUTHS.get(text, text)


def number_of(value: Value | None) -> float:
    """NaN for a value that is missing, or is no number."""
    if value is None:
        return math.nan
    try:
        number = float(category_of(value) if isinstance(value, str) else value)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def parsed(texts: Iterable[str | None]) -> list[Attributes]:
    """The attributes of events, from the JSON in their details."""
    return orjson.loads(f"[{','.join([text or '{}' for text in texts])}]")  # type: ignore[no-any-return]


def checked(given: Any) -> Attributes:
    """The attributes without those that are null. Raises a ValueError that says what is wrong with them."""
    if not isinstance(given, dict):
        raise ValueError("must be an object that maps names to numbers, text or booleans")
    attributes = {name: value for name, value in given.items() if value is not None}
    if len(attributes) > MOST_ATTRIBUTES:
        raise ValueError(f"has {len(attributes)} names, and an event may have {MOST_ATTRIBUTES}")
    for name, value in attributes.items():
        if not isinstance(value, str | bool) and not _is_number(value):
            raise ValueError(f"{name[:64]!r} must be a finite number of 64 bits, text or a boolean")
    if (size := len(orjson.dumps(attributes))) > MOST_BYTES:
        raise ValueError(f"takes {size} bytes as JSON, and an event's attributes may take {MOST_BYTES}")
    return attributes


def _is_number(value: Any) -> bool:
    return (
        math.isfinite(value) if isinstance(value, float) else isinstance(value, int) and abs(value) < 1 << 63
    )
