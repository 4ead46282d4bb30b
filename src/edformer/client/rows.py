"""Rows as a notebook has them, made into what JSON can hold. Neither pandas nor Polars is imported."""

import math
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from edformer.errors import EdFormerError
from edformer.model.ids import LARGEST_EXACT
from edformer.model.times import milliseconds


class Frame(Protocol):
    @property
    def columns(self) -> Any: ...


Rows = Iterable[Mapping[str, Any]] | Frame
Time = int | date | np.datetime64
_PLAIN = {int, str, bool, type(None)}


def plain_rows(rows: Any) -> list[dict[str, Any]]:
    if hasattr(rows, "to_dicts"):  # Polars
        rows = rows.to_dicts()
    elif hasattr(rows, "to_dict"):  # pandas
        rows = with_named_index(rows).to_dict("records")
    return [
        {name: value if type(value) in _PLAIN else plain(value) for name, value in row.items()}
        for row in rows
    ]


def with_named_index(frame: Any) -> Any:
    """A pandas frame, with the levels of its index that have a name among its columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def plain(value: Any) -> Any:
    """Dates and lengths of time become milliseconds, and each library's missing value becomes None."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, date):
        return milliseconds(value if isinstance(value, datetime) else datetime.combine(value, time()))
    return value / timedelta(milliseconds=1) if isinstance(value, timedelta) else value


def id_text(id_: object, field: str) -> str:
    """Checks an id that goes outside a body, where `None` would otherwise become the learner "None"."""
    if isinstance(id_, float) and id_.is_integer() and abs(id_) < LARGEST_EXACT:
        id_ = int(id_)
    if isinstance(id_, bool) or not isinstance(id_, str | Integral) or id_ == "":
        raise EdFormerError("must be an integer, or text that is not empty", field)
    try:
        return str(id_).encode().decode()
    except UnicodeError:
        raise EdFormerError("is not valid Unicode", field) from None
