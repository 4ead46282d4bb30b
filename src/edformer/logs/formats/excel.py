"""Reads the sheet of a workbook that holds a table."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from edformer.errors import EdFormerError
from edformer.logs.formats.chunks import HEADER_SEARCH, Chunk, Heading, header_rank
from edformer.logs.formats.text import too_large
from edformer.logs.layouts.columns import Vocabulary
from edformer.logs.options import ReadOptions

# A sheet is loaded whole, as a rectangle from its first cell to its last.
_MAX_BYTES = 1 << 30
_MAX_CELLS = 50_000_000
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def read_excel(path: Path, vocabulary: Vocabulary, options: ReadOptions) -> Iterator[Chunk]:
    try:
        if zipfile.is_zipfile(path):
            _check_size(path, options)
        workbook = fastexcel.read_excel(path.read_bytes())
        names = workbook.sheet_names
        tables = [
            _table(path, workbook, name, vocabulary)
            for name in ([options.sheet] if options.sheet in names else names)
        ]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise EdFormerError(
            f"{path} cannot be read as a workbook ({cause}): unpack it if it is an archive"
        ) from None
    if options.sheet not in (None, *names):
        raise EdFormerError(
            f"{path} has no sheet {options.sheet!r}: its sheets are {', '.join(map(repr, names))}"
        )
    filled = {name: chunk for name, chunk in tables if chunk}
    ranks = {name: vocabulary.count(chunk.heading.names) for name, chunk in filled.items()}
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and ranks[best[0]]:
        raise EdFormerError(
            f"{path}: the sheets {', '.join(map(repr, best))} look alike: choose one with --sheet"
        )
    if best:
        yield filled[best[0]]


def _table(
    path: Path, workbook: fastexcel.ExcelReader, name: str, vocabulary: Vocabulary
) -> tuple[str, Chunk | None]:
    sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if not sheet.height or not sheet.width:
        return name, None
    frame: pl.DataFrame = sheet.to_polars()
    rows = frame.head(HEADER_SEARCH).fill_null("").rows()
    top = max(range(len(rows)), key=lambda row: header_rank(rows[row], vocabulary))
    place = f"{path}, sheet {name!r}, row"
    heading = Heading(rows[top], f"{place} {top + 1}", f"sheet {name!r} of a workbook")
    return name, Chunk.of(heading, place, np.arange(top + 1, len(frame)) + 1, frame[top + 1 :].get_columns())


def _check_size(path: Path, options: ReadOptions) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > _MAX_BYTES:
            raise EdFormerError(
                f"{path} decompresses to more than the limit of 1 GiB for a workbook: save it as CSV"
            )
        if size > options.max_gib * (1 << 30):
            raise too_large(path, options)
        for member in archive.namelist():
            width = height = 0
            with archive.open(member) as xml:
                while piece := xml.read(1 << 24):
                    if cells := _FILLED_CELL.findall(piece):
                        width = max(width, *map(_column_number, {letters for letters, _ in cells}))
                        height = max(height, int(cells[-1][1]))
            if width * height > _MAX_CELLS:
                raise EdFormerError(
                    f"{path}: a sheet spans {height:,} rows and {width:,} columns, more than the limit of "
                    f"{_MAX_CELLS:,} cells: delete any stray cell, or save it as CSV"
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
