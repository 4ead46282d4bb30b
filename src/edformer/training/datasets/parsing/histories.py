"""Turns the rows of whole learners into their histories."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edformer.model.blocks import container_of_events, prior_elapsed
from edformer.model.events import NO_TIME, QUESTION, Events, Log, blank_events
from edformer.model.ids import FIRST_HASHED, NO_ID, code_of
from edformer.training.datasets.layouts.fields import Fields
from edformer.training.datasets.parsing.details import details_of, has_inputs
from edformer.training.datasets.parsing.order import INDEX
from edformer.training.datasets.parsing.times import TIME


def to_log(
    rows: pl.DataFrame, fields: Fields, moments: Callable[[int], None] | None, with_details: bool
) -> Log:
    """If `moments` is given, answers at one time become a container, and it is called with their count."""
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
    if moments:
        moments(_join_moments(events, offsets))
    if fields.times_each_answer:
        container = container_of_events(events, offsets)
        events["time"] = events["time"][np.searchsorted(container, container)]
    if "prior_elapsed" in rows:
        events["prior_elapsed"] = rows["prior_elapsed"].fill_null(np.nan).to_numpy()
    elif "elapsed" in rows:
        events["prior_elapsed"] = prior_elapsed(events, offsets, rows["elapsed"].to_numpy())
    details = details_of(rows, events) if with_details or has_inputs(rows) else None
    return Log(runs["value"].to_list(), offsets, events, names, details)


def _join_moments(events: Events, offsets: NDArray[np.int64]) -> int:
    """Makes one container of a learner's answers at one time, with that time as its id. Gives their count."""
    time = events["time"]
    starts = np.ones(len(time), np.bool_)
    starts[1:] = (time[1:] != time[:-1]) | (time[1:] == NO_TIME)
    starts[offsets[:-1]] = True
    if starts.all():
        return 0
    moment, asked = np.cumsum(starts) - 1, events["kind"] == QUESTION
    shared = (np.bincount(moment, asked) > 1)[moment]
    events["container"][shared] = time[shared] % FIRST_HASHED
    return int((shared & asked).sum())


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
