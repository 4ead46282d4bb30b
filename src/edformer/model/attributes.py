"""An event's attributes: a product's own numbers, text and booleans, by name."""

import math
from typing import Any

import orjson

MOST_ATTRIBUTES, MOST_BYTES = 32, 2048

Attributes = dict[str, int | float | str | bool]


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
