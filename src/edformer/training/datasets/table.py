"""Opens a log's files, works out their layout and columns, and gives a row of text for each answer."""

import shlex
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from edformer.errors import EdFormerError
from edformer.training.datasets.formats.chunks import NAME, Chunk, Heading
from edformer.training.datasets.formats.folders import read_folder, stem
from edformer.training.datasets.formats.tables import read_table
from edformer.training.datasets.layouts.catalogues import CATALOGUE_FIELDS
from edformer.training.datasets.layouts.columns import (
    ATTRIBUTE_HEADERS,
    FILE_NAME,
    LOG_HEADERS,
    Vocabulary,
    plain,
    words,
)
from edformer.training.datasets.layouts.fields import Fields
from edformer.training.datasets.layouts.guesses import Guesses, is_one_learners
from edformer.training.datasets.layouts.layout import Layout
from edformer.training.datasets.layouts.recognition import SEARCHED_HEADERS, recognise
from edformer.training.datasets.layouts.ungraded import reschedules
from edformer.training.datasets.layouts.unused import check_unused
from edformer.training.datasets.layouts.wide import Wide
from edformer.training.datasets.notes import Notes
from edformer.training.datasets.options import ReadOptions

SAMPLE_ROWS = 50_000
"""The layout and the meaning of the columns are decided from this many of a log's first rows."""

_ANSWER_WORDS = {"answered", "submitted", "completed", "finished", "done", "end", "review", "transaction"}


class LogTable:
    """The attributes `layout`, `fields` and `guesses` are set once `chunks` has yielded a chunk."""

    layout: Layout
    fields: Fields  # of the first file
    guesses: Guesses | None = None

    def __init__(self, path: Path, options: ReadOptions, notes: Notes, catalogue_files: list[Path]) -> None:
        known = [*LOG_HEADERS, *ATTRIBUTE_HEADERS, *CATALOGUE_FIELDS]
        if unknown := [field for field in options.columns if field not in known]:
            raise EdFormerError(
                f"--column: there is no field {unknown[0]!r}; the fields are {', '.join(known)}"
            )
        self._path, self._options, self._notes = path, options, notes
        self._catalogue_files = catalogue_files
        self.headers: set[tuple[str, str]] = set()  # each field, with every header that it has had
        self._named = {field: header for field, header in options.columns.items() if field in LOG_HEADERS}
        self._one_learner = self._named.get("learner") == ""
        if self._one_learner:
            self._named["learner"] = FILE_NAME

    def chunks(self) -> Iterator[tuple[Chunk, Fields]]:
        chunks = self._read()
        if not (taken := self._first_chunks(chunks)):
            return
        self._understand(_sample(taken))
        first, checked = None, False
        while chunk := taken.popleft() if taken else next(chunks, None):
            for rows in self.layout.rows(chunk):
                rows = self._completed(rows)
                fields = Fields.of(rows.heading, self._vocabulary, self._options)
                self.fields = first = first or fields
                _check_alike(first, fields)
                self.headers.update(fields.headers)
                if (moved := reschedules(rows, fields, self._options)) is not None:
                    rows = self.layout.only(rows, ~moved, "reschedules of a card (rating 0)")
                if len(rows.frame):
                    if not checked:
                        check_unused(
                            rows.head(SAMPLE_ROWS), fields, self._options, open_ended=self.layout.open_ended
                        )
                        checked = True
                    yield rows, fields

    @property
    def times_answers(self) -> bool:
        """Whether the header of the times says that they mark the answer, and not the question's showing."""
        header = self.fields.name("time")
        return words(header) in map(words, self.layout.answer_times) or bool(
            _ANSWER_WORDS & set(words(header))
        )

    def _read(self) -> Iterator[Chunk]:
        vocabulary = Vocabulary(SEARCHED_HEADERS, self._named)
        if self._path.is_dir():
            return read_folder(self._path, vocabulary, self._options, self._notes.say, self._catalogue_files)
        return read_table(self._path, vocabulary, self._options, self._notes.say)

    def _first_chunks(self, chunks: Iterator[Chunk]) -> deque[Chunk]:
        taken, rows = deque[Chunk](), 0
        try:
            while rows < SAMPLE_ROWS and (chunk := next(chunks, None)):
                taken.append(chunk)
                rows += len(chunk.frame)
        except EdFormerError as error:
            if taken and not rows and not self._path.is_dir():  # a wrong header may be the cause
                try:
                    Fields.of(taken[0].heading, Vocabulary(LOG_HEADERS, self._named), self._options)
                except EdFormerError as cause:
                    raise EdFormerError(f"{cause}. If that is the header, see {error}") from None
            raise
        return taken

    def _understand(self, sample: Chunk) -> None:
        self.layout = layout = recognise(sample, self._named, self._options, self._notes)
        usual = dict.fromkeys(LOG_HEADERS, "") | dict(layout.headers)
        if isinstance(layout, Wide):
            self._named.pop("status", None)  # the layout reads that column itself
        self._vocabulary = Vocabulary(usual, layout.named | self._named)
        if not layout.open_ended:
            return
        found = self._vocabulary.candidates(sample.heading.names)
        if (
            "learner" not in {*found, *self._named}
            and NAME not in sample.frame
            and {"content", "outcome"} <= set(found)
        ):
            self._one_learner = is_one_learners(sample, {index for some in found.values() for index in some})
            if self._one_learner:
                self._notes.say(f"no column holds the learner, so all rows belong to {stem(self._path)!r}")
        sample = self._completed(sample)
        fields = Fields.of(sample.heading, self._vocabulary, self._options)
        if len(sample.frame) and not fields.exact:
            self._doubt_header(sample, fields)
            self.guesses = Guesses(sample, fields, self._options, self._notes)
            self._vocabulary = Vocabulary(usual, self.guesses.named | layout.named | self._named)

    def _doubt_header(self, sample: Chunk, fields: Fields) -> None:
        repeats = [
            (sample.stripped(fields[f]) == fields.name(f).strip()).any() for f in ("learner", "content")
        ]
        is_outcome = fields.name("outcome").strip().lower() in ("0", "1", "true", "false")
        if not sample.heading.numbered and (any(repeats) or is_outcome):
            self._notes.say(
                f"{sample.heading.place} was taken for the header, but looks like an answer: "
                "if it is one, add --no-header and name columns by their numbers"
            )

    def _completed(self, chunk: Chunk) -> Chunk:
        """Adds the learner that a file is named after, and blanks for a column guessed from another file."""
        heading = chunk.heading
        guessed = self.guesses.named.values() if self.guesses else ()
        chunk = chunk.adding(
            {name: chunk.stripped(None) for name in guessed if name and not heading.has(name)}
        )
        found = self._vocabulary.candidates(heading.names)
        if NAME in chunk.frame and "learner" not in self._named and self.layout.open_ended:
            _check_subject(heading, found)
        if "learner" in found or not (self._one_learner or NAME in chunk.frame):
            return chunk
        if not self._one_learner and not found.keys() & {"outcome", "option", "time"}:
            raise EdFormerError(
                f"{heading.place}: no column holds a learner, an answer or a time. If the file is a "
                "catalogue, give it with --questions, --lectures or --skills; otherwise move it out, "
                "or name its columns with --column"
            )
        return chunk.adding({FILE_NAME: pl.col(NAME) if NAME in chunk.frame else pl.lit(stem(self._path))})


def _sample(chunks: deque[Chunk]) -> Chunk:
    heading = next((chunk for chunk in chunks if len(chunk.frame)), chunks[0]).heading
    alike = [chunk.frame for chunk in chunks if chunk.heading.names == heading.names]
    return Chunk(heading, pl.concat(alike).head(SAMPLE_ROWS))


def _check_subject(heading: Heading, found: dict[str, list[int]]) -> None:
    if "learner" in found and plain(header := heading.names[found["learner"][0]]) == "subjectid":
        raise EdFormerError(
            f"{heading.place}: the column {header!r} can be the learner or a school subject: use "
            f"--column learner={shlex.quote(header)}, or --column learner= if each file is one learner's"
        )


def _check_alike(first: Fields, other: Fields) -> None:
    differences = (first.columns.keys() ^ other.columns.keys()) | (
        first.duration_units.keys() ^ other.duration_units.keys()
    )
    if differences or first.exact != other.exact:
        raise EdFormerError(
            f"{other.heading.place}: the files of a folder must have the same fields, and this one "
            f"differs from {first.heading.place} in {', '.join(sorted(differences or ['order']))}"
        )
