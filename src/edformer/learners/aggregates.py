"""A learner's cells as they stand after the sealed events, stamped with the featuriser that made them.

Those of parts and tags are always read. Of the questions' cells, which can be very many, a request reads a
copy of those that the tail needs, and the buckets of the questions that it brings.
"""

import numpy as np

from edformer.events import Events
from edformer.features.cells import CELL, Cells
from edformer.learners.buckets import Buckets, find_entry
from edformer.learners.record import Record

STAMP, _GENERAL, _RECENT = FIELDS = ("s", "a", "w")
QUESTIONS = Buckets("q", CELL.itemsize)


class Aggregates:
    __slots__ = ("_record",)

    def __init__(self, record: Record) -> None:
        self._record = record

    @property
    def stamp(self) -> bytes:
        return self._record.get(STAMP)

    def cells(self, questions: list[int] | None = None) -> Cells:
        """All that the tail needs, and also the cells of these questions."""
        parts = [self._record.get(_GENERAL), self._record.get(_RECENT)]
        if questions:
            self._record.need(QUESTIONS.fields(questions))
            parts += [QUESTIONS.get(self._record, question) or b"" for question in questions]
        return np.frombuffer(bytearray().join(parts), CELL)

    def follow(self, question: int) -> None:
        """Note that the tail now holds this question."""
        cell, recent = QUESTIONS.get(self._record, question), self._record.get(_RECENT)
        if cell and find_entry(recent, question, CELL.itemsize) < 0:
            self._record.put(_RECENT, recent + cell)

    def advance(self, stamp: bytes, cells: Cells, sealing: Events, tail: Events) -> None:
        """`cells` now count `sealing` too. Its questions' buckets must have been read."""
        self._record.put(STAMP, stamp)
        self._record.put(_GENERAL, cells[cells["key"] < 0].tobytes())
        self._record.put(_RECENT, cells[np.isin(cells["key"], tail["content"], kind="sort")].tobytes())
        QUESTIONS.put(self._record, cells[np.isin(cells["key"], sealing["content"], kind="sort")].tobytes())

    def clear(self) -> None:
        for field in FIELDS:
            self._record.put(field, b"")
        QUESTIONS.clear(self._record)
