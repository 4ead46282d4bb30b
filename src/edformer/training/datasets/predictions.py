"""The CSV file of predictions that `evaluate` and `replay` write."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edformer.model.events import Log, answered
from edformer.model.ids import Id
from edformer.model.scoring import Scoring
from edformer.training.datasets.files import replacing
from edformer.training.datasets.spreadsheet import as_text
from edformer.training.datasets.writer import riiid_frame

COLUMNS = {"row_id": str, "user_id": str, "content_id": str, "answered_correctly": int, "prediction": float}


class PredictionsFile:
    """A context manager. The file appears, complete, only if the block raises no error."""

    def __init__(self, path: Path, scoring: Scoring | None = None) -> None:
        self._path, self._scoring = path, scoring
        self._columns = [*COLUMNS, *(["expected_score"] if scoring else [])]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._file = stack.enter_context(stack.enter_context(replacing(self._path)).open("wb"))
            self._file.write(f"{','.join(self._columns)}\n".encode())
            self._open = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._open.__exit__(*failure)

    def add(self, log: Log, predictions: NDArray[np.floating[Any]]) -> None:
        """Writes the questions with a known outcome. `predictions` has one entry for each of `log.events`."""
        frame = riiid_frame(log, as_text).with_columns(prediction=pl.Series(predictions.astype(np.float64)))
        if self._scoring:
            scores = self._scoring.expected(log.events["content"].tolist(), predictions.astype(np.float64))
            frame = frame.with_columns(expected_score=scores)
        self._write(frame.filter(answered(log.events)))

    def add_rows(self, rows: Iterable[tuple[Id, Id, Id, int | None, float]]) -> None:
        """Each row has the values of COLUMNS. An outcome that is not known is left blank."""
        cells = [(*(as_text(str(id_)) for id_ in row[:3]), *row[3:]) for row in rows]
        self._write(pl.DataFrame(cells, COLUMNS, orient="row"))

    def _write(self, frame: pl.DataFrame) -> None:
        self._file.write(frame.select(self._columns).write_csv(include_header=False).encode())
