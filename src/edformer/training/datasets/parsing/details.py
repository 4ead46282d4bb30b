"""Reads what a store keeps of an event besides the model's inputs, from the columns of its export."""

import math
import re
from collections.abc import Callable
from typing import Any

import orjson
import polars as pl
from numpy.typing import NDArray

from edformer.model.attributes import checked
from edformer.model.events import DETAIL, Events, blank_details
from edformer.training.datasets.formats.chunks import Chunk
from edformer.training.datasets.parsing.values import truth

KEY_PREFIX = "k"
"""It begins a `user_key`, so that no program takes the hexadecimal digits for a number."""

_COLUMN = "detail "  # begins the name of a parsed column


def parse_details(chunk: Chunk) -> dict[str, pl.Series]:
    """Typed columns for the details that an export has. An earlier release's has none."""
    parsers: dict[str, tuple[str, Callable[[str], Any], Any]] = {
        "prediction": ("served", _share, pl.Float64),
        "received": ("received", _time, pl.Int64),
        "elapsed_time": ("elapsed", _duration, pl.Float64),
        "score": ("score", _share, pl.Float64),
        "model_version": ("version", _version, pl.String),
        "prior_elapsed_derived": ("derives", lambda cell: truth(cell) == 1, pl.Boolean),
        "attributes": ("attributes", _attributes, pl.String),
        "user_key": ("user_key", _user_key, pl.String),
    }
    return {
        _COLUMN + name: chunk.parse(column, lambda cell, parser=parser: parser(cell) if cell else None, dtype)  # type: ignore[misc]
        for header, (name, parser, dtype) in parsers.items()
        if (column := chunk.heading.index(header)) is not None
    }


def details_of(rows: pl.DataFrame, events: Events) -> NDArray[Any]:
    """The details of a log's sorted rows. Of an ordinary log, only the times spent are kept."""
    details = blank_details(events)
    if "elapsed" in rows:
        details["elapsed"], details["derives"] = rows["elapsed"].to_numpy(), "prior_elapsed" not in rows
    for name in DETAIL.names or ():
        if _COLUMN + name in rows:
            column = rows[_COLUMN + name]
            details[name][column.is_not_null().to_numpy()] = column.drop_nulls().to_numpy()
    return details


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


def _attributes(cell: str) -> str:
    try:
        return orjson.dumps(checked(orjson.loads(cell))).decode()
    except orjson.JSONDecodeError:
        raise ValueError("is not JSON") from None


def _user_key(cell: str) -> str:
    if not re.fullmatch(KEY_PREFIX + "[0-9a-f]{16}", cell):
        raise ValueError("is not a key that EdFormer wrote")
    return cell.removeprefix(KEY_PREFIX)
