"""Turns the text of a log's rows into typed columns."""

from collections.abc import Callable
from typing import Any

import polars as pl

from edformer.events import LECTURE, QUESTION, UNKNOWN
from edformer.logs.formats.chunks import FILE, LINE, Chunk
from edformer.logs.formats.parquet import PARQUET
from edformer.logs.layouts.columns import plain
from edformer.logs.layouts.layout import Layout
from edformer.logs.options import ReadOptions
from edformer.logs.parsing import values
from edformer.logs.parsing.tags import parts_of, tags_of
from edformer.logs.parsing.times import TimeSurvey, durations
from edformer.spreadsheet import from_text

ID_FIELDS = ("learner", "content", "row", "container")


def parse_rows(chunk: Chunk, layout: Layout, times: TimeSurvey, options: ReadOptions) -> pl.DataFrame:
    """A column for each field that the layout has, and always `kind`."""
    rows = chunk.frame.select(FILE, LINE).with_columns(kind=pl.lit(QUESTION, pl.Int8))
    columns = {field: _ids(chunk, layout, field, options) for field in ID_FIELDS if field in layout}
    if "step" in layout:
        step = chunk.text(layout["step"]).str.strip_chars().replace("", None)
        columns["content"] = (columns["content"] + " / " + step).fill_null(columns["content"])

    def parse(field: str, parser: Callable[[str], Any], dtype: Any, text: pl.Series | None = None) -> None:
        def explained(cell: str) -> Any:
            try:
                return parser(cell)
            except ValueError as error:
                hint = "" if field == "outcome" else f"; --column {field}= leaves the column out"
                raise ValueError(f"{error}{hint}") from None

        columns[field] = chunk.parse(layout[field], explained, dtype, text)

    for field, parser in (("kind", values.kind), ("prior_explanation", values.truth)):
        if field in layout:
            parse(field, parser, pl.Int8)
    lecture = columns.get("kind", rows["kind"]) == LECTURE
    if "option" in layout:
        parse("option", values.option, pl.Int8, chunk.text(layout["option"]).set(lecture, None))
    if "outcome" in layout:
        numbers = values.Numbers.of(chunk, layout["outcome"], options)
        # Elsewhere than in Riiid's layout, -1 may as well be a wrong answer.
        riiid = "kind" in layout or plain(layout.name("outcome")) == "answeredcorrectly"
        text = chunk.text(layout["outcome"]).set(lecture, None)
        parse("outcome", lambda cell: numbers.outcome(cell, options.pass_mark, riiid), pl.Int8, text)
    if "part" in layout:
        columns["part"] = parts_of(chunk, layout["part"])
    if "tags" in layout:
        columns["tags"] = tags_of(chunk, layout.columns["tags"], options)
    if "order" in layout:
        columns["order"] = values.whole_numbers(chunk, layout["order"])
    for field, unit in layout.duration_units.items():
        spent = durations(chunk, layout[field], unit, options)
        columns[field] = (
            spent if layout.exact else spent.set(~spent.is_between(0, 1e30).fill_null(True), None)
        )
    if "time" in layout:
        columns |= times.read(chunk, layout["time"], *layout.columns.get("date", [])).to_dict()
    return rows.with_columns(**columns)


def grade(rows: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """Adds outcomes from chosen options, given each question's `content` and `key`."""
    right = pl.when(pl.col("option") != UNKNOWN).then(pl.col("option") == pl.col("key"))
    return rows.join(keys, "content", "left", maintain_order="left").with_columns(
        outcome=right.cast(pl.Int8).fill_null(UNKNOWN)
    )


def _ids(chunk: Chunk, layout: Layout, field: str, options: ReadOptions) -> pl.Series:
    verbatim = layout.exact or options.verbatim_ids
    ids = values.ids(chunk, layout[field], verbatim=verbatim, required=field != "container")
    if layout.exact and layout.heading.format != PARQUET:
        escaped = ids.filter(ids.str.starts_with("'")).unique().to_list()
        return ids.replace(escaped, list(map(from_text, escaped))) if escaped else ids
    return ids
