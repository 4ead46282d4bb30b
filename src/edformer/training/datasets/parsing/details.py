"""Reads what a store keeps of an event besides the model's inputs, from the columns of its export."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl
from numpy.typing import NDArray

from edformer.model.events import DETAIL, Events, blank_details
from edformer.training.datasets.formats.chunks import Chunk
from edformer.training.datasets.parsing.values import truth

KEY_PREFIX = "k"
"""It begins a `user_key`, so that no program takes the hexadecimal digits for a number."""

DETAIL_COLUMN = "detail "
"""It begins the name of each column of parsed rows that has no bearing on which rows are one attempt."""
SCORE, ATTRIBUTES = DETAIL_COLUMN + "score", DETAIL_COLUMN + "attributes"


def parse_details(chunk: Chunk, everything: bool) -> dict[str, pl.Series]:
    """Typed columns for an export's scores, or for all its details but the attributes, if it has them."""
    parsers: dict[str, tuple[str, Callable[[str], Any], Any]] = {
        "prediction": ("served", _share, pl.Float64),
        "received": ("received", _time, pl.Int64),
        "elapsed_time": ("elapsed", _duration, pl.Float64),
        "score": ("score", _share, pl.Float64),
        "model_version": ("version", _version, pl.String),
        "prior_elapsed_derived": ("derives", lambda cell: truth(cell) == 1, pl.Boolean),
        "user_key": ("user_key", _user_key, pl.String),
    }
    return {
        DETAIL_COLUMN + name: chunk.parse(column, partial(_unless_blank, parser), dtype)
        for header, (name, parser, dtype) in parsers.items()
        if (column := chunk.heading.index(header)) is not None and (everything or name == "score")
    }


def has_inputs(rows: pl.DataFrame) -> bool:
    """Whether any of the rows has a score or attributes."""
    return any(name in rows and rows[name].is_not_null().any() for name in (SCORE, ATTRIBUTES))


def details_of(rows: pl.DataFrame, events: Events) -> NDArray[Any]:
    """The details of a log's sorted rows. An ordinary log has only times spent, scores and attributes."""
    details = blank_details(events)
    if "elapsed" in rows:
        details["elapsed"], details["derives"] = rows["elapsed"].to_numpy(), "prior_elapsed" not in rows
    for name in DETAIL.names or ():
        if DETAIL_COLUMN + name in rows:
            column = rows[DETAIL_COLUMN + name]
            details[name][column.is_not_null().to_numpy()] = column.drop_nulls().to_numpy()
    return details


def _unless_blank(parser: Callable[[str], Any], cell: str) -> Any:
    return parser(cell) if cell else None


def _number(cell: str, most: float, what: str) -> float:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        number = math.nan
    if not 0 <= number <= most:
        raise ValueError(f"is not {what}")
    return number


def _share(cell: str) -> float:
    return _number(cell, 1, "a number from 0 to 1")


def _duration(cell: str) -> float:
    return _number(cell, 1e30, "a number of milliseconds")


def _time(cell: str) -> int:
    return int(_number(cell, 1 << 53, "a time in milliseconds"))


def _version(cell: str) -> str:
    if not cell.isascii() or len(cell) > DETAIL["version"].itemsize:
        raise ValueError("is not a model's version")
    return cell


def _user_key(cell: str) -> str:
    if not re.fullmatch(KEY_PREFIX + "[0-9a-f]{16}", cell):
        raise ValueError("is not a key that EdFormer wrote")
    return cell.removeprefix(KEY_PREFIX)
