"""Reads cells as the values of attributes. A row's attributes are one JSON object, as in a request."""

from collections.abc import Mapping

import orjson
import polars as pl

from edformer.errors import EdFormerError
from edformer.model.attributes import MOST_ATTRIBUTES, MOST_BYTES, Value, checked
from edformer.model.ids import tidy
from edformer.training.datasets.formats.chunks import Chunk, Heading, place_of
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.parsing.values import Numbers, is_blank

OBJECT = "attributes"
"""The header of a column of JSON objects. Nested in a JSON file, each of their keys is a column."""

_WHOLE, _FRACTION = r"^-?(?:0|[1-9][0-9]{0,14})", r"(?:\.[0-9]{1,17})?"
_LARGEST_NUMBER = 10**15  # a longer one is an id


def column_of(heading: Heading, name: str) -> int | None:
    """The column with this very header, or else with one that differs only in its spelling."""
    same = [index for index, header in enumerate(heading.names) if header.strip() == name]
    if len(same) > 1:
        raise EdFormerError(f"{heading.place}: {len(same)} columns are named {name!r}: rename one")
    return same[0] if same else heading.index(name) if any(map(str.isalnum, name)) else None


def values_of(chunk: Chunk, column: int, options: ReadOptions) -> pl.Series:
    """Each cell as JSON: a number, a boolean or text. A blank is null."""
    numbers, cells = Numbers.of(chunk, column, options), chunk.text(column)
    ready = cells.str.contains(_WHOLE + _FRACTION * (numbers.mark == "point") + "$").fill_null(False)

    def read(cell: str) -> str | None:
        return None if is_blank(cell) else orjson.dumps(_value(tidy(cell), numbers)).decode()

    return cells.zip_with(ready, chunk.parse(column, read, pl.String, cells.set(ready, None)))


def labels_of(chunk: Chunk, column: int) -> pl.Series:
    """Each cell as JSON text, whatever it looks like."""
    return chunk.parse(column, lambda cell: orjson.dumps(tidy(cell)).decode() if cell else None, pl.String)


def has_objects(chunk: Chunk) -> bool:
    """Whether the rows bring attributes in the form that requests have."""
    first = chunk.under(OBJECT).drop_nulls().head(1)
    return bool(_nested(chunk.heading)) or bool(first.str.contains(r'^\{\s*["}]').any())


def objects_of(chunk: Chunk, options: ReadOptions) -> pl.Series:
    """Each row's object of attributes, or null."""
    column = chunk.heading.index(OBJECT)
    whole = chunk.stripped(None) if column is None else chunk.parse(column, _object, pl.String)
    return joined(whole, {name: values_of(chunk, at, options) for name, at in _nested(chunk.heading).items()})


def question_attributes(chunk: Chunk, options: ReadOptions, objects: pl.Series | None = None) -> pl.Series:
    """Each row's object, with those attributes of questions that a flag or a model names, and that it has."""
    names = (name for name, role in {**options.expected, **options.roles}.items() if role == "question")
    columns = {name: column for name in names if (column := column_of(chunk.heading, name)) is not None}
    objects = chunk.stripped(None) if objects is None else objects
    if columns:
        objects = joined(objects, {name: values_of(chunk, at, options) for name, at in columns.items()})
        check_limits(chunk, objects)
    return objects


def joined(objects: pl.Series, values: Mapping[str, pl.Series]) -> pl.Series:
    """The objects with more values, by name. A row that has none is null."""
    members = [objects.str.slice(1).str.strip_suffix("}").replace("", None)]
    members += [f"{orjson.dumps(name).decode()}:" + cells for name, cells in values.items()]
    text = pl.select(pl.concat_str(members, separator=",", ignore_nulls=True)).to_series()
    return "{" + text.replace("", None) + "}"


def check_limits(chunk: Chunk, objects: pl.Series) -> None:
    suspects = (objects.str.len_bytes() > MOST_BYTES) | (objects.str.count_matches('":') > MOST_ATTRIBUTES)
    for row in suspects.fill_null(False).arg_true():
        try:
            _object(objects[row])
        except ValueError as error:
            raise EdFormerError(f"{place_of(chunk.frame, row)}: the set of attributes {error}") from None


def _nested(heading: Heading) -> dict[str, int]:
    return {
        name.removeprefix(f"{OBJECT}."): index
        for index, name in enumerate(heading.names)
        if name.startswith(f"{OBJECT}.")
    }


def _object(cell: str) -> str | None:
    try:
        return None if is_blank(cell) else orjson.dumps(checked(orjson.loads(cell))).decode()
    except orjson.JSONDecodeError:
        raise ValueError("is not JSON") from None


def _value(text: str, numbers: Numbers) -> Value:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    is_code = text.startswith("0") and text[1:2].isdigit()
    if is_code or (number := numbers.find(text)) is None or abs(number) >= _LARGEST_NUMBER:
        return text
    return int(number) if number == int(number) else float(number)
