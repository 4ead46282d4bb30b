"""Opens a log: into memory, as a stream of blocks, or from a prepared file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from edformer.model.blocks import BLOCK_EVENTS, digest_of
from edformer.model.catalogue import Catalogue
from edformer.model.dataset import Dataset, LoadedDataset, blocks
from edformer.model.events import Log
from edformer.training.datasets.doubts import Doubts
from edformer.training.datasets.files import replacing
from edformer.training.datasets.formats.hdf5 import PreparedDataset, PreparedWriter, is_prepared
from edformer.training.datasets.layouts.catalogues import read_catalogue
from edformer.training.datasets.layouts.skill_names import read_skills
from edformer.training.datasets.notes import Notes, Warn
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.reader import LogReader
from edformer.training.datasets.spill import regrouped

Source = LogReader | PreparedDataset

_DEFAULTS = ReadOptions()
_OF_ATTRIBUTES = "before", "surely_before", "after", "question_attribute", "expected", "labels"


def open_log(
    path: Path,
    questions: Path | None = None,
    lectures: Path | None = None,
    options: ReadOptions = _DEFAULTS,
    *,
    skills: Path | None = None,
    known: Catalogue | None = None,
    warn: Warn = lambda message: None,
    with_details: bool = False,
) -> Dataset:
    """`known` is a model's catalogue. It supplies what the catalogue files leave out."""
    source = find_source(path, questions, lectures, options, skills=skills, known=known, warn=warn)
    if isinstance(source, PreparedDataset):
        return source
    source.with_details = with_details
    [log] = source.histories([pl.concat(source.rows(), rechunk=True)])
    return LoadedDataset(
        log,
        source.catalogue,
        digest_of([log]),
        source.has_row_ids,
        times_mark_answers=source.times_mark_answers,
        pass_mark=source.pass_mark,
        roles=source.roles,
    )


def find_source(
    path: Path,
    questions: Path | None = None,
    lectures: Path | None = None,
    options: ReadOptions = _DEFAULTS,
    *,
    skills: Path | None = None,
    known: Catalogue | None = None,
    warn: Warn = lambda message: None,
) -> Source:
    """Reads the catalogue files, and none of the log's rows yet."""
    notes = Notes(warn)
    given = read_catalogue(questions, lectures, options, notes.say)
    described = read_skills(skills, options, notes.say) if skills else {}
    if is_prepared(path):
        if replace(options, **{name: getattr(_DEFAULTS, name) for name in _OF_ATTRIBUTES}) != _DEFAULTS:
            warn(f"{path} is already prepared, so the reading options apply only to catalogue files")
        return PreparedDataset(path, given, known or Catalogue(), described, notes, options.roles)
    files = [file for file in (questions, lectures, skills) if file]
    return LogReader(path, given, known or Catalogue(), described, options, notes, files)


@contextmanager
def streamed(source: Source, scratch: Path | None, block_rows: int = BLOCK_EVENTS) -> Iterator[Iterator[Log]]:
    """The log as blocks of randomly mixed learners, by way of a temporary folder in `scratch`.

    The source's catalogue and notes are complete once the blocks have been taken.
    """
    if isinstance(source, PreparedDataset):
        doubts = Doubts()
        yield map(doubts.add, blocks(source))
        if not source.holds_notes:
            doubts.say(source.catalogue, source.notes)
        return
    with TemporaryDirectory(prefix=".edformer-", dir=scratch) as folder:
        yield source.histories(regrouped(source.rows(), Path(folder), block_rows))


def prepare(source: Source, out: Path, block_rows: int = BLOCK_EVENTS) -> None:
    # The scratch folder is beside the output, since the system's is often small, or in memory.
    with (
        replacing(out) as temporary,
        streamed(source, temporary.parent, block_rows) as logs,
        PreparedWriter(temporary) as writer,
    ):
        digest = digest_of(map(writer.add, logs))
        writer.finish(
            source.catalogue,
            digest,
            source.has_row_ids,
            source.times_mark_answers,
            source.notes.said,
            source.pass_mark,
            source.roles,
        )
