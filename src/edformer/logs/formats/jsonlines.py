"""Reads JSON lines: one object a row."""

import io
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from edformer.errors import EdFormerError
from edformer.logs.formats.chunks import LIST_SEPARATOR, Chunk, Heading

_MAX_KEYS = 1000
_CELLS = 1_000_000  # in a chunk
# Numbers stay as they are written, so that a long id loses no digit.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def json_heading(path: Path, pieces: Iterable[str]) -> Heading:
    """Takes a whole pass, since a row may leave out a key."""
    keys: dict[str, Any] = {}
    for line, row in _objects(path, pieces):
        keys |= row
        if len(keys) > _MAX_KEYS:
            raise EdFormerError(f"{path}, line {line}: there are more keys than the limit of {_MAX_KEYS:,}")
    return Heading(tuple(keys) or ("",), str(path), "JSON lines")


def read_json_lines(path: Path, pieces: Iterable[str], heading: Heading) -> Iterator[Chunk]:
    objects = _objects(path, pieces)
    while batch := list(islice(objects, _CELLS // len(heading.names))):
        try:
            columns = [
                pl.Series([_text(row.get(key)) for _, row in batch], dtype=pl.String) for key in heading.names
            ]
        except UnicodeError:
            raise EdFormerError(
                f"{path}, from line {batch[0][0]}: a \\u escape is half a character"
            ) from None
        yield Chunk.of(heading, f"{path}, line", [line for line, _ in batch], columns)


def _objects(path: Path, pieces: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    lines = (line for piece in pieces for line in io.StringIO(piece, newline=""))
    for number, line in enumerate(lines, 1):
        if not (text := line.strip().removeprefix("\ufeff")):
            continue
        try:
            row = _DECODER.decode(text)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "nested too deeply"
            raise EdFormerError(
                f"{path}, line {number}: each line must be one JSON object ({cause})"
            ) from None
        if not isinstance(row, dict):
            raise EdFormerError(f"{path}, line {number}: each line must be one JSON object")
        yield number, row


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list):
        return "".join(f"{item}{LIST_SEPARATOR}" for item in value if item is not None)
    return str(value)
