"""Reads a prepared dataset of version 1 or 2, which has today's blocks and catalogue but fewer attributes."""

from collections.abc import Mapping
from typing import Any


def converted_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Neither version has attributes of events.

    Version 1 also kept none of the reader's notes, and never took events' times to be those of the answers.
    """
    first = {"holds_notes": False, "times_mark_answers": False} if attributes["version"] == 1 else {}
    return {**attributes, **first, "roles": "{}"}
