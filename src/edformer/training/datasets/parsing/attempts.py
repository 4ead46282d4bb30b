"""Makes one row of the rows of one attempt, since a copy would show the model the answer to predict.

Every function here takes whole learners' rows, in order.
"""

import shlex
from dataclasses import dataclass

import polars as pl

from edformer.errors import EdFormerError
from edformer.training.datasets.formats.chunks import FILE, LINE, place_of
from edformer.training.datasets.layouts.fields import Fields
from edformer.training.datasets.notes import Notes
from edformer.training.datasets.parsing.details import DETAIL_COLUMN
from edformer.training.datasets.parsing.order import INDEX
from edformer.training.datasets.parsing.times import TIME, Clock

UNUSED = "unused"
"""The column that holds a hash of a row's unused cells."""

LEAST_PAIRS, LEAST_AGREEMENT = 20, 0.95
"""With no ids or times, neighbouring rows are one attempt if this many pairs agree this often in outcome.

Real retries agree far less often.
"""

_MAY_DIFFER = (FILE, LINE, INDEX, UNUSED, "tags", "part")
_NUMBERING = ("row", "order")


@dataclass(frozen=True)
class Merger:
    fields: Fields
    clock: Clock
    notes: Notes
    keep_copies: bool  # merge only rows that share an id, or that share all else and differ in the skill
    by_neighbour: bool = False  # whether a row under another skill than the row above is the same attempt

    def merged(self, rows: pl.DataFrame) -> pl.DataFrame:
        if "row" in rows:
            rows = self._by_id(rows)
        if self.fields.exact:
            return rows
        if self.clock.real or self.clock.fine:
            rows = self._by_time(rows)
        if "tags" in rows:
            rows = self._by_neighbour(rows)
        return rows

    def _by_id(self, rows: pl.DataFrame) -> pl.DataFrame:
        if rows["row"].n_unique() == len(rows):
            return rows
        kept = rows if self.fields.exact else rows.filter(pl.struct(_compared(rows)).is_first_distinct())
        self.notes.count("rows with the id of an earlier row, merged into it", len(rows) - len(kept))
        if len(repeated := kept.filter(pl.len().over("learner", "row") > 1)):
            # Without the id, only times could tell the rows that it merged from attempts of their own.
            raise self._refusal(
                repeated.sort(INDEX), id_is_needed=len(kept) < len(rows) and not self.clock.fine
            )
        return kept

    def _refusal(self, repeated: pl.DataFrame, id_is_needed: bool) -> EdFormerError:
        learner, row = repeated["learner"][0], repeated["row"][0]
        twins = repeated.filter(learner=learner, row=row).head(2)
        differing = [name for name in _compared(twins) if twins[name].n_unique() > 1]
        header, advice = self.fields.name("row"), "remove one"
        if "content" in differing:
            advice += f", or use --column container={shlex.quote(header)} if the id is that of a whole quiz"
        elif not id_is_needed:
            advice += ", or use --column row= if the column does not identify attempts"
        return EdFormerError(
            f"{place_of(twins, 1)}, column {header!r}: learner {learner!r} already has the row {row!r} "
            f"({place_of(twins, 0)}){''.join(f', with another {name}' for name in differing[:1])}: {advice}"
        )

    def _by_time(self, rows: pl.DataFrame) -> pl.DataFrame:
        follows = _as_above("learner") & (pl.col(TIME).forward_fill().diff() == 0)
        tied = rows.filter(follows | follows.shift(-1), pl.col(TIME).is_not_null())
        if tied.is_empty():
            return rows
        certain, kept = self.clock.fine and not self.keep_copies, tied
        if certain and UNUSED in rows:
            kept = tied.filter(
                pl.struct(pl.exclude(FILE, LINE, INDEX, f"^{DETAIL_COLUMN}.*$")).is_first_distinct()
            )
            what = "exact copies of an earlier row, merged into it"
            self.notes.count(what, len(tied) - len(kept), "--keep-copies keeps them")
        if "tags" in rows:
            before, kept = len(kept), _one_skill_each(kept, _compared(kept, *_NUMBERING * certain))
            what = "rows that repeat an attempt at one time under another skill, merged into it"
            self.notes.count(what, before - len(kept), "--keep-copies keeps those with ids" * ("row" in rows))
        dropped = tied.join(kept.select(INDEX), INDEX, "anti")[INDEX]
        return rows.filter(~pl.col(INDEX).is_in(dropped.implode())) if len(dropped) else rows

    def _by_neighbour(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self.by_neighbour and not self.keep_copies:
            runs = rows.with_columns(run=pl.struct(_compared(rows, *_NUMBERING)).rle_id())
            kept = _one_skill_each(runs, ["run"]).drop("run")
            what = "rows that repeat the row before them under another skill, merged into it"
            self.notes.count(what, len(rows) - len(kept), "--keep-copies keeps them")
            return kept
        if not self.clock.fine:
            self.notes.count(
                "rows that repeat the row before them under another skill, kept as attempts of their own",
                skill_pairs(rows)[1],
                "If they are one attempt, they leak its answer: "
                + ("list its skills in one row" if "row" in rows else "name its id with --column row=HEADER"),
            )
        return rows


def skill_pairs(rows: pl.DataFrame) -> tuple[int, int]:
    """How many rows have the question of the row above under another skill, and how many its outcome too."""
    if "tags" not in rows:
        return 0, 0
    pair = _as_above(*(name for name in ("learner", "content", TIME) if name in rows))
    pair &= pl.col("tags") != pl.col("tags").shift()
    agrees = pair & _as_above("outcome") if "outcome" in rows else pair
    pairs, agreeing = rows.select(pairs=pair.sum(), agreeing=agrees.sum()).row(0)
    return pairs, agreeing


def first_of_runs(rows: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """Keeps the first of each run of rows on one question, for `--attempts first`."""
    kept = rows.filter(~_as_above("learner", "content", "kind"))
    notes.count("later attempts at the question of the row before, left out", len(rows) - len(kept))
    return kept


def _as_above(*names: str) -> pl.Expr:
    return pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in names)


def _compared(rows: pl.DataFrame, *but: str) -> list[str]:
    return [
        name
        for name in rows.columns
        if name not in (*_MAY_DIFFER, *but) and not name.startswith(DETAIL_COLUMN)
    ]


def _one_skill_each(rows: pl.DataFrame, same: list[str]) -> pl.DataFrame:
    """Keeps the first of the rows that agree in `same`. A skill that comes again starts another attempt."""
    attempt = pl.int_range(pl.len()).over([*same, "tags"])
    return (
        rows.with_columns(again=attempt).filter(pl.struct(*same, "again").is_first_distinct()).drop("again")
    )
