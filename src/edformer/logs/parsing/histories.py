"""Turns the rows of whole learners into their histories."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edformer.errors import EdFormerError
from edformer.events import NO_TIME, Log, blank_events
from edformer.ids import FIRST_HASHED, NO_ID, code_of
from edformer.logs.blocks import container_of_events, prior_elapsed
from edformer.logs.formats.chunks import FILE, LINE, place_of
from edformer.logs.layouts.layout import Layout
from edformer.logs.parsing.times import REST, TIME, Clock

INDEX = "index"
"""The column that numbers a log's data rows from 0."""


def in_order(rows: pl.DataFrame, layout: Layout, clock: Clock) -> pl.DataFrame:
    """Learners by first appearance, and each one's rows by time. Equal times keep the order of the file."""
    keys = [pl.col(INDEX).min().over("learner")]
    if "time" in layout:
        rows = rows.with_columns(clock.milliseconds.alias(TIME)).drop(REST)
        if not layout.exact:  # a row without a time stays behind the row above it
            keys.append(
                pl.col(TIME).forward_fill().over("learner") if rows[TIME].has_nulls() else pl.col(TIME)
            )
    if "order" in layout:
        keys.append(pl.col("order"))
    return rows.sort(keys, maintain_order=True)


def merge_skills(rows: pl.DataFrame, layout: Layout, clock: Clock) -> pl.DataFrame:
    """Keeps one row of an attempt that is listed once for each of its skills."""
    if "tags" not in layout or layout.exact or not ("row" in layout or clock.real):
        return rows
    same = [name for name in rows.columns if name not in (FILE, LINE, INDEX, "tags", "part")]
    # A skill that comes again belongs to another attempt.
    attempt = pl.int_range(pl.len()).over([*same, "tags"])
    first = pl.struct(*same, "attempt").is_first_distinct()
    keep = first if "row" in layout else first | pl.col(TIME).is_null()
    return rows.with_columns(attempt=attempt).filter(keep).drop("attempt")


def count_unmerged(rows: pl.DataFrame) -> int:
    """Rows that look like the row above under another skill, with nothing to prove it."""
    if "tags" not in rows.columns:
        return 0
    same = [
        pl.col(n).eq_missing(pl.col(n).shift()) for n in ("learner", "content", "outcome", TIME) if n in rows
    ]
    return int(
        rows.select((pl.all_horizontal(same) & (pl.col("tags") != pl.col("tags").shift())).sum()).item()
    )


def to_log(rows: pl.DataFrame, layout: Layout) -> Log:
    if "row" in layout:
        _refuse_duplicates(rows, layout)
    runs = rows["learner"].rle().struct.unnest()
    offsets = np.concatenate([[0], np.cumsum(runs["len"].to_numpy(), dtype=np.int64)])
    events = blank_events(len(rows))
    names: dict[int, str] = {}
    events["row"] = rows[INDEX].to_numpy()
    for field in ("row", "content", "container"):
        if field in rows:
            events[field] = _codes(rows[field], names)
    for field in ("kind", "outcome", "option", "prior_explanation"):
        if field in rows:
            events[field] = rows[field].to_numpy()
    if TIME in rows:
        events["time"] = rows[TIME].fill_null(NO_TIME).to_numpy()
    if layout.times_each_answer:
        container = container_of_events(events, offsets)
        events["time"] = events["time"][np.searchsorted(container, container)]
    if "prior_elapsed" in rows:
        events["prior_elapsed"] = rows["prior_elapsed"].fill_null(np.nan).to_numpy()
    elif "elapsed" in rows:
        events["prior_elapsed"] = prior_elapsed(events, offsets, rows["elapsed"].to_numpy())
    return Log(runs["value"].to_list(), offsets, events, names)


def _codes(ids: pl.Series, names: dict[int, str]) -> NDArray[np.int64]:
    numbers = ids.cast(pl.Int64, strict=False)
    plain = (numbers.is_between(0, FIRST_HASHED - 1) & (numbers.cast(pl.String) == ids)).fill_null(False)
    texts = ids.filter(~plain).drop_nulls().unique(maintain_order=True)
    if len(texts):
        codes = [code_of(text) for text in texts.to_list()]
        names.update(zip(codes, texts.to_list(), strict=True))
        numbers = numbers.zip_with(
            plain, ids.replace_strict(texts, codes, default=None, return_dtype=pl.Int64)
        )
    return numbers.fill_null(NO_ID).to_numpy()


def _refuse_duplicates(rows: pl.DataFrame, layout: Layout) -> None:
    if rows["row"].n_unique() == len(rows):
        return
    repeated = rows.filter(pl.len().over("learner", "row") > 1).sort(INDEX)
    if len(repeated):
        learner, row = repeated["learner"][0], repeated["row"][0]
        twins = repeated.filter(learner=learner, row=row)
        raise EdFormerError(
            f"{place_of(twins, 1)}, column {layout.name('row')!r}: learner {learner!r} already has "
            f"the row {row!r} ({place_of(twins, 0)}): remove one, "
            "or use --column row= if the column does not identify attempts"
        )
