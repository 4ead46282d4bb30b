"""Parquet files. A log is read as text, so that one set of rules understands the values of every format."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from edformer.errors import EdFormerError
from edformer.training.datasets.formats.chunks import CHUNK_ROWS, LIST_SEPARATOR, Chunk, Heading
from edformer.training.datasets.formats.text import too_large
from edformer.training.datasets.options import ReadOptions

PARQUET = "Parquet"


def scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)


def write_piece(path: Path, frame: pl.DataFrame) -> None:
    """Writes a temporary file with small row groups, so that any slice of it is quick to read."""
    data = io.BytesIO()  # so that a full disk is an ordinary OSError
    frame.write_parquet(data, compression="lz4", statistics=False, row_group_size=8192)
    path.write_bytes(data.getbuffer())


def write_parquet(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    # Polars cannot append to a Parquet file, but it can stream several into one.
    with TemporaryDirectory(prefix=".edformer-", dir=path.parent) as folder:
        pieces = []
        for index, frame in enumerate(frames):
            pieces.append(Path(folder, f"{index}.parquet"))
            write_piece(pieces[-1], frame)
        with path.open("wb") as file:
            try:
                pl.concat(map(scan, pieces)).sink_parquet(file)
            except pl.exceptions.ComputeError as error:
                raise OSError(str(error)) from error


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Chunk]:
    try:
        table = scan(path)
        schema = table.collect_schema()
        rows = table.select(pl.len()).collect().item()
        if 8 * rows * len(schema) > options.max_gib * (1 << 30):
            raise too_large(path, options)
        heading = Heading(tuple(schema) or ("",), str(path), PARQUET)
        for start in range(0, rows, CHUNK_ROWS):
            frame = table.slice(start, CHUNK_ROWS).collect()
            lines = start + 1 + np.arange(len(frame))
            yield Chunk.of(heading, f"{path}, row", lines, map(_text, frame.get_columns()))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise EdFormerError(
            f"{path}: the Parquet data cannot be read ({str(error).splitlines()[0]})"
        ) from None


def _text(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_float():
        # A column of ids with gaps is often stored as floats, and a large one would print with an exponent.
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with((whole == column).fill_null(False), column.cast(pl.String))
    if isinstance(dtype, pl.Struct):
        return column.struct.json_encode().set(column.is_null(), None)
    if isinstance(dtype, pl.Duration):
        return column.dt.total_milliseconds().cast(pl.String) + " ms"
    if isinstance(dtype, pl.List) and not dtype.inner.is_nested():
        return column.cast(pl.List(pl.String)).list.join(LIST_SEPARATOR) + LIST_SEPARATOR
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        return pl.repeat(f"a value of type {dtype}", len(column), eager=True)
