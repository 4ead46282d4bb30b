"""Every learner's standing in every skill, as a table."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from edformer.errors import Damaged, EdFormerError
from edformer.model.blocks import batched
from edformer.service.engine.model import Model
from edformer.service.engine.tutor import Tutor
from edformer.state.directory import learner_ids
from edformer.state.residents import Residents
from edformer.state.stores.store import Store
from edformer.training.datasets.writer import escape_for, write_table

_ROWS_AT_ONCE = 50_000
_SCHEMA = (
    dict.fromkeys(["user_id", "skill", "name", "status"], pl.String)
    | dict.fromkeys(["chance", "low", "high"], pl.Float64)
    | dict.fromkeys(["attempts", "correct", "last_time", "due"], pl.Int64)
    | {"stuck": pl.Boolean, "change": pl.Float64}
)


def write_scores(
    out: Path,
    model: Model,
    store: Store,
    at: int | None,
    mastery: float,
    on_damaged: Callable[[EdFormerError], None],
    before_replacing: Callable[[Path], None],
) -> tuple[int, int]:
    """Writes the table, a history at a time, and returns the numbers of learners and of their attempts."""
    escape, curriculum, written, attempts = escape_for(out), model.curriculum, 0, 0
    tutor = Tutor(Residents(store), model, mastery)
    skills: dict[str, list[Any]] = {
        "skill": list(map(escape, curriculum.skills)),
        "name": [name and escape(name) for name in curriculum.names],
    }

    def learners() -> Iterator[dict[str, list[Any]]]:
        nonlocal written, attempts
        for learner_id in learner_ids(store):
            try:
                standing = tutor.standing(learner_id, at)
            except Damaged as error:
                error.field = f"learner {learner_id!r}"
                on_damaged(error)
                continue
            if standing:
                written, attempts = written + 1, attempts + int(standing.skills["attempts"].sum())
                yield {
                    "user_id": [escape(learner_id)] * len(curriculum.skills),
                    **skills,
                    **standing.columns(),
                }
        before_replacing(out)

    frames = (
        pl.DataFrame({name: [cell for one in some for cell in one[name]] for name in _SCHEMA}, _SCHEMA)
        for some in chain([[]], batched(learners(), lambda _: len(curriculum.skills), _ROWS_AT_ONCE))
    )
    write_table(out, frames)
    return written, attempts
