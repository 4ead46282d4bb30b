"""What a cell's text means. Each parser raises a `ValueError` that completes the sentence "'text' ..."."""

import re
import shlex
import string
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import polars as pl

from edformer.model.events import LECTURE, MAX_OPTIONS, QUESTION, UNKNOWN
from edformer.model.ids import BLANKS, LOST_DIGITS, PADDING, ROUNDED
from edformer.model.ids import tidy as tidy_id
from edformer.training.datasets.formats.chunks import Chunk
from edformer.training.datasets.options import DecimalMark, ReadOptions
from edformer.training.datasets.spreadsheet import from_text

MAX_ID = 256  # characters

_TRUE = "true t yes y correct right pass passed wahr vrai verdadero verdadeiro vero waar ja oui ✓ ✔"
_FALSE = "false f no n incorrect wrong fail failed falsch faux falso onwaar nein non ✗ ✘"
_TRUTH = dict.fromkeys(_TRUE.split(), 1) | dict.fromkeys(_FALSE.split(), 0)
_OUTCOMES = _TRUTH | {"hint": 0} | dict.fromkeys(["pending", "skipped", "unanswered", "study"], UNKNOWN)
_RETIRED = (
    _TRUTH
    | dict.fromkeys(["retired", "x", "sí", "sì", "si", "sim"], 1)
    | dict.fromkeys(["not retired", "active", "in use", "não", "nee"], 0)
)
_KINDS = _TRUTH | {"question": QUESTION, "lecture": LECTURE}

_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group}' ]\d{{2,3}})*[{group}' ]\d{{3}}|\d+)"
        rf"(?:[{point}]\d*)?|[{point}]\d+)(?:e[+-]?\d{{1,2}})?",
        re.I | re.A,
    )
    for mark, point, group in (("point", ".", ","), ("comma", ",", "."))
}


def is_blank(text: str) -> bool:
    return text.lower() in BLANKS


def _readings(text: str) -> dict[str, Decimal]:
    """The number that `text` is under each decimal mark."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    if len(text) > 64:
        return {}
    return {
        mark: Decimal(re.sub(f"[{group}' ]", "", text).replace(",", "."))
        for mark, group in (("point", ","), ("comma", "."))
        if _NUMBER[mark].fullmatch(text)
    }


@dataclass(frozen=True)
class Numbers:
    """Reads the numbers of one column."""

    mark: DecimalMark | None

    @classmethod
    def of(cls, chunk: Chunk, column: int, options: ReadOptions) -> "Numbers":
        """The decimal mark is the user's, or one that a cell proves, or a point if nothing has a comma."""
        if options.decimal:
            return cls(options.decimal)
        cells = chunk.text(column)
        marked = cells.filter(cells.str.contains_any([",", "."])).unique(maintain_order=True).head(1000)
        proven = {next(iter(found)) for cell in marked if len(found := _readings(cell.strip())) == 1}
        if len(proven) == 1:
            return cls("point" if "point" in proven else "comma")
        in_doubt = proven or chunk.heading.separator == ";" or marked.str.contains(",", literal=True).any()
        return cls(None if in_doubt else "point")

    def find(self, text: str) -> Decimal | None:
        readings = _readings(text)
        if self.mark and readings:
            return readings.get(self.mark) if len(readings) > 1 else next(iter(readings.values()))
        if len(set(readings.values())) > 1:
            raise ValueError(
                f"can be {readings['point']} or {readings['comma']}: use --decimal point or --decimal comma"
            )
        return next(iter(readings.values()), None)


@dataclass(frozen=True)
class Outcomes:
    """Reads the outcomes of one column."""

    numbers: Numbers
    pass_mark: float | None
    missing: frozenset[str | Decimal]  # the codes for no answer, as text and as numbers
    has_zeros: bool

    @classmethod
    def of(cls, chunk: Chunk, column: int, options: ReadOptions, missing: tuple[str, ...] = ()) -> "Outcomes":
        codes = [code.strip().lower() for code in (*options.missing, *missing)]
        numbers = [number for code in codes for number in _readings(code).values()]
        zeros = chunk.text(column).head(1000).is_in(["0", "0.0", "0,0"]).any()
        return cls(Numbers.of(chunk, column, options), options.pass_mark, frozenset(codes + numbers), zeros)

    def is_missing(self, text: str) -> bool:
        return is_blank(text) or text.lower() in self.missing or self.numbers.find(text) in self.missing

    def grade(self, text: str) -> float | None:
        """The number in the cell, if it has one. A percentage is a share."""
        with suppress(ValueError):
            if not self.is_missing(text) and (number := self.numbers.find(text.rstrip("% "))) is not None:
                return float(number / 100 if text.endswith("%") else number)
        return None

    def read(self, text: str) -> int:
        if self.is_missing(text):
            return UNKNOWN
        if text.lower() in _OUTCOMES:
            return _OUTCOMES[text.lower()]
        score = self.numbers.find(text.removesuffix("%").rstrip())
        no_answer = f"if it means no answer, use --missing {shlex.quote(text[:60])}"
        if score is None:
            raise ValueError(f"is not an outcome: write 1 or 0, or true or false; {no_answer}")
        if self.pass_mark is not None:
            share = text.endswith("%") and self.pass_mark <= 1
            return int(float(score / 100 if share else score) >= self.pass_mark)
        if score in (0, 100 if text.endswith("%") else 1):
            return int(score != 0)
        # A pass mark would make a wrong answer of a code such as -1, and a right one of 99.
        graded = "give the lowest correct score with --pass-mark"
        if score < 0 or score in (9, 99, 999):
            advice = no_answer if self.has_zeros else f"{no_answer}; if it is a score, {graded}"
            raise ValueError(f"is neither 0 nor 1: {advice}")
        raise ValueError(f"is neither 0 nor 1: for partial credit, {graded}")


def is_binary(text: str) -> bool:
    """Whether the text means correct or wrong without any flag, as `1` and `no` do."""
    return text.lower() in _TRUTH or _whole(text) in (0, 1)


def is_false(text: str) -> bool:
    return _TRUTH.get(text.lower(), _whole(text)) == 0


def _whole(text: str) -> int | None:
    numbers = set(_readings(text).values())
    return int(number) if len(numbers) == 1 and (number := numbers.pop()) == int(number) else None


def option(text: str) -> int:
    if is_blank(text):
        return UNKNOWN
    if len(text) == 1 and text in string.ascii_letters:
        return string.ascii_lowercase.index(text.lower())
    number = _whole(text)
    if number is None or not UNKNOWN <= number < MAX_OPTIONS:
        raise ValueError(f"is not an option, which is a letter or a number from 0 to {MAX_OPTIONS - 1}")
    return number


def truth(text: str) -> int:
    value = UNKNOWN if is_blank(text) else _TRUTH.get(text.lower(), _whole(text))
    if value not in (0, 1, UNKNOWN):
        raise ValueError("is neither true nor false")
    return int(value or 0)


def retired(text: str) -> bool | None:
    if is_blank(text):
        return None
    value = _RETIRED.get(text.lower(), _whole(text))
    if value not in (0, 1):
        raise ValueError("is neither yes nor no; --column questions.retired= leaves the column out")
    return bool(value)


def kind(text: str) -> int:
    value = QUESTION if is_blank(text) else _KINDS.get(text.lower(), _whole(text))
    if value not in (QUESTION, LECTURE):
        raise ValueError("is neither 0 (a question) nor 1 (a lecture)")
    return int(value or 0)


def normalised(cells: pl.Series) -> pl.Series:
    """Makes names that look the same be the same."""
    spaced = cells.str.normalize("NFC").str.replace_all("[\xa0\u202f]", " ")
    return spaced.str.strip_chars(PADDING)


def captions(chunk: Chunk, column: int) -> pl.Series:
    """Titles and names as they are written, without padding. Only an empty cell is null, and `NA` is not."""
    return chunk.text(column).str.replace_all(r"^[\s\x00]+|[\s\x00]+$", "").replace("", None)


def tidy(cells: pl.Series) -> pl.Series:
    """Applies the service's rule for ids, but only to the few cells that it could change."""
    odd = cells.filter(cells.str.contains(r"[^!-~]|^=|[.,]00?$")).unique().to_list()
    changed = {cell: text for cell in odd if (text := tidy_id(cell)) != cell}
    return cells.replace(changed) if changed else cells


def unescaped(cells: pl.Series) -> pl.Series:
    """Removes the apostrophe with which EdFormer keeps a cell from running as a formula."""
    escaped = cells.filter(cells.str.starts_with("'")).unique().to_list()
    return cells.replace(escaped, list(map(from_text, escaped))) if escaped else cells


def whole_numbers(chunk: Chunk, column: int) -> pl.Series:
    numbers = tidy(chunk.text(column)).cast(pl.Int64, strict=False)
    chunk.refuse(column, numbers.is_null(), "is not a whole number")
    return numbers


def ids(chunk: Chunk, column: int, *, verbatim: bool, required: bool) -> pl.Series:
    cells = chunk.text(column)
    if not verbatim:
        cells = tidy(cells)
        chunk.refuse(column, cells.str.contains(ROUNDED), LOST_DIGITS)
        chunk.refuse(
            column, cells.str.len_chars() > MAX_ID, f"is longer than the limit of {MAX_ID} characters"
        )
    blank = cells.fill_null("") == ""
    if required:
        chunk.refuse(column, blank, "is not an id: fill it in, or remove a row of totals or units")
        return cells
    return cells.set(blank if verbatim else blank | cells.str.to_lowercase().is_in(BLANKS), None)
