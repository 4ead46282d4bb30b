"""The prepared log: an HDF5 file that is read a block at a time.

`blocks/N` holds `events`, `offsets`, and `text`: the learners and the hashed ids, as JSON. If its events have
scores or attributes, it also holds `scores`, and `attributes`: each event's index in the JSON `objects`.
`catalogue` is JSON too, and so are the attributes' `roles` and the `notes` that reading the log gave.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
import orjson

from edformer.errors import EdFormerError, NewerFormat
from edformer.migrations.prepared_datasets import converted_attributes
from edformer.model.attributes import Roles
from edformer.model.catalogue import Catalogue
from edformer.model.events import LECTURE, Log, blank_details
from edformer.model.ids import id_of
from edformer.training.datasets.formats.tables import HDF5_MARK, first_bytes
from edformer.training.datasets.layouts.catalogues import completed
from edformer.training.datasets.notes import Notes
from edformer.training.datasets.skills import SkillRows, rows_of, with_skills

FORMAT = "edformer-log"
VERSION = 3


def is_prepared(path: Path) -> bool:
    return path.is_file() and first_bytes(path).startswith(HDF5_MARK)


class _Sink(io.FileIO):
    """Keeps a failed write for later. HDF5 writes while it frees objects, where an error would be lost."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return size

    def truncate(self, size: int | None = None) -> int:
        return 0 if self.failure else super().truncate(size)

    def check(self) -> None:
        if self.failure:
            raise self.failure


class PreparedWriter:
    def __init__(self, path: Path) -> None:
        self._sink = _Sink(path, "r+")
        self._file = h5py.File(self._sink, "w")
        self._blocks = self._file.create_group("blocks")
        self._events = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        with self._sink:
            self._file.close()
        self._sink.check()

    def add(self, log: Log) -> Log:
        block = self._blocks.create_group(str(len(self._blocks)))
        _store(block, "events", log.events)
        _store(block, "offsets", log.offsets)
        _store_json(block, "text", {"learners": log.learners, "names": list(log.names.items())})
        if log.details is not None:
            numbers: dict[str | None, int] = {}
            indices = [numbers.setdefault(text, len(numbers)) for text in log.details["attributes"].tolist()]
            _store(block, "scores", log.details["score"])
            _store(block, "attributes", np.array(indices, np.int32))
            _store_json(block, "objects", list(numbers))
        self._events += len(log.events)
        self._sink.check()
        return log

    def finish(
        self,
        catalogue: Catalogue,
        digest: str,
        has_row_ids: bool,
        times_mark_answers: bool,
        notes: list[str],
        pass_mark: float | None,
        roles: Roles,
    ) -> None:
        _store_json(self._file, "notes", [note.encode(errors="replace").decode() for note in notes])
        _store_json(self._file, "catalogue", catalogue.to_json())
        self._file.attrs.update(
            format=FORMAT,
            version=VERSION,
            digest=digest,
            has_row_ids=has_row_ids,
            times_mark_answers=times_mark_answers,
            event_count=self._events,
            roles=orjson.dumps(dict(roles)).decode(),
            **({} if pass_mark is None else {"pass_mark": pass_mark}),
        )


def _store(group: h5py.Group, name: str, data: np.ndarray) -> None:
    chunks = (min(len(data), 16_384),)
    group.create_dataset(name, data=data, chunks=chunks, shuffle=True, compression="lzf", fletcher32=True)


def _store_json(group: h5py.Group, name: str, value: Any) -> None:
    _store(group, name, np.frombuffer(orjson.dumps(value), np.uint8))


def _load_json(group: h5py.Group, name: str) -> Any:
    return orjson.loads(group[name][:].tobytes())


class PreparedDataset:
    """Opens the file for each block, so it needs no closing and any thread may read."""

    def __init__(
        self, path: Path, given: Catalogue, known: Catalogue, skills: SkillRows, notes: Notes, roles: Roles
    ) -> None:
        """`roles` and the `given` catalogue files win over what is stored, and that over `known`."""
        self._path = path
        self.notes = notes
        with self._open() as file:
            if file.attrs.get("format") != FORMAT:
                raise EdFormerError(f"{path} is an HDF5 file that `edformer prepare` did not write")
            if file.attrs["version"] > VERSION:
                raise NewerFormat(str(path), int(file.attrs["version"]), VERSION)
            own = Catalogue.from_json(_load_json(file, "catalogue"))
            self.digest = str(file.attrs["digest"])
            self.has_row_ids = bool(file.attrs["has_row_ids"])
            self.event_count = int(file.attrs["event_count"])
            self.block_count = len(file["blocks"])
            attributes = file.attrs if file.attrs["version"] == VERSION else converted_attributes(file.attrs)
            self.times_mark_answers = bool(attributes["times_mark_answers"])
            self.pass_mark = float(attributes["pass_mark"]) if "pass_mark" in attributes else None
            self.roles = {**orjson.loads(attributes["roles"]), **roles}
            self.holds_notes = bool(attributes.get("holds_notes", True))
            stored = _load_json(file, "notes") if self.holds_notes else []
        for note in stored:
            notes.say(note)
        whole = with_skills(completed(completed(given, own), known), own, [], self._asked, notes.say)
        tables = [rows_of(whole.skills, str(path)), skills]
        self.catalogue = with_skills(whole, known, tables, self._asked, notes.say)

    def block(self, index: int) -> Log:
        with self._open() as file:
            if file.attrs["digest"] != self.digest:
                raise EdFormerError(f"{self._path} was replaced while it was being read")
            block = file["blocks"][str(index)]
            text, events, details = _load_json(block, "text"), block["events"][:], None
            if "scores" in block:
                details, objects = blank_details(events), np.array(_load_json(block, "objects"), object)
                details["score"], details["attributes"] = block["scores"][:], objects[block["attributes"][:]]
            return Log(text["learners"], block["offsets"][:], events, dict(text["names"]), details)

    def _asked(self) -> Iterator[str]:
        for log in map(self.block, range(self.block_count)):
            codes = np.unique(log.events["content"][log.events["kind"] != LECTURE])
            yield from (str(id_of(code, log.names)) for code in codes.tolist())

    @contextmanager
    def _open(self) -> Iterator[h5py.File]:
        try:
            with h5py.File(self._path, "r", locking=False) as file:
                yield file
        except (OSError, KeyError, RuntimeError, ValueError) as error:
            raise EdFormerError(f"{self._path} is damaged or cut short: prepare it again ({error})") from None
