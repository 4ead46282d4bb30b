"""Writes all that a store keeps of each event. `parsing.details` reads the further columns back."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from edformer.model.events import NO_TIME, Excerpt, Log, blank_details, blank_events
from edformer.training.datasets.layouts.columns import POSITION, REMOVED
from edformer.training.datasets.parsing.details import KEY_PREFIX
from edformer.training.datasets.writer import escape_for, riiid_frame, write_table

_NO_EVENTS = blank_events(0)
_NOTHING = Excerpt(
    [], Log([], np.zeros(1, np.int64), _NO_EVENTS, {}, blank_details(_NO_EVENTS)), np.arange(0)
)


def write_export(path: Path, excerpts: Iterable[Excerpt], with_removals: bool) -> None:
    escape = escape_for(path)
    frames = (_frame(excerpt, escape) for excerpt in chain([_NOTHING], excerpts))
    write_table(path, (frame if with_removals else frame.drop(REMOVED) for frame in frames))


def _frame(excerpt: Excerpt, escape: Callable[[str], str]) -> pl.DataFrame:
    removals, log, indices = excerpt
    details = log.details
    assert details is not None

    def numbers(name: str) -> pl.Series:
        return pl.Series(details[name].copy(), nan_to_null=True)

    versions = [escape(version.decode(errors="ignore")) or None for version in details["version"].tolist()]
    frame = riiid_frame(log, escape).with_columns(
        pl.Series(POSITION, indices, pl.Int64),
        elapsed_time=numbers("elapsed"),
        score=numbers("score"),
        attributes=pl.Series(details["attributes"].tolist(), dtype=pl.String),
        prediction=numbers("served"),
        model_version=pl.Series(versions, dtype=pl.String),
        received=numbers("received").replace(NO_TIME, None),
        prior_elapsed_derived=numbers("derives"),
        user_key=pl.Series([KEY_PREFIX + key for key in details["user_key"].tolist()], dtype=pl.String),
        **{REMOVED: pl.repeat(False, len(details), eager=True)},
    )
    rows = [(learner and escape(learner), KEY_PREFIX + key, time, True) for learner, key, time in removals]
    schema = {name: frame.schema[name] for name in ("user_id", "user_key", "received", REMOVED)}
    return pl.concat([frame.clear(), pl.DataFrame(rows, schema, orient="row"), frame], how="diagonal")
