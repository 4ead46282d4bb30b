"""Reads a text file, gzipped or not and in any usual encoding, a few megabytes of whole lines at a time."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edformer.errors import EdFormerError
from edformer.logs.options import ReadOptions

MAX_LINE = 1 << 20  # characters
MAX_INFLATION = 200  # real logs shrink 3 to 30 times
_ANY_INFLATION = 4 << 20  # characters that a file may give however small it is
_PIECE = 8 << 20

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_UNDECODED = re.compile("[\udc80-\udcff]")
_OTHER_SCRIPT = re.compile("[\udc80-\udcff]{4}")  # accents never come four in a row
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
}


class Text:
    def __init__(
        self, path: Path, file: io.BufferedReader, stream: io.TextIOWrapper, options: ReadOptions
    ) -> None:
        self.path = path
        self.encoding = stream.encoding
        self.guessed_encoding = False
        self._stream = stream
        self._options = options
        self._file = file
        self._size = 0
        self._lines = 0

    def pieces(self) -> Iterator[str]:
        """Whole lines, with their endings as they are in the file."""
        while piece := self._read():
            if not piece.isascii():
                piece = self._decode_rest(piece if self._size else piece.removeprefix("\ufeff"))
            self._check_limits(piece)
            self._size += len(piece)
            self._lines += _count_lines(piece)
            yield piece

    def _read(self) -> str:
        try:
            return self._stream.read(_PIECE) + self._stream.readline(MAX_LINE + 1)
        except UnicodeError as error:
            raise self._refusal(
                "", f"from here on, the text is not all {self.encoding}: use --encoding"
            ) from error

    def _decode_rest(self, piece: str) -> str:
        undecoded = _UNDECODED.search(piece)
        if not undecoded:
            return piece
        if self._options.encoding:
            raise self._refusal(
                piece[: undecoded.start()], f"the text is not {self.encoding}: change --encoding"
            )
        if script := _OTHER_SCRIPT.search(piece):
            raise self._refusal(
                piece[: script.start()],
                "the text is neither UTF-8 nor Western: name it, as in --encoding cp1251, gbk or cp932",
            )
        self.guessed_encoding = True
        return piece.translate(_WINDOWS_1252)

    def _check_limits(self, piece: str) -> None:
        start = 0
        while len(piece) - start > MAX_LINE:
            end = max(piece.rfind(ending, start, start + MAX_LINE + 1) for ending in "\r\n")
            if end < 0:
                raise self._refusal(
                    piece[:start], f"the line is longer than the limit of {MAX_LINE:,} characters"
                )
            start = end + 1
        size = self._size + len(piece)
        if size > max(_ANY_INFLATION, MAX_INFLATION * self._file.tell()):
            raise EdFormerError(
                f"{self.path} decompresses to more than the limit of {MAX_INFLATION} times its size: "
                "if it is a real log, decompress it first"
            )
        if size > self._options.max_gib * (1 << 30):
            raise too_large(self.path, self._options)

    def _refusal(self, before: str, cause: str) -> EdFormerError:
        return EdFormerError(f"{self.path}, line {self._lines + _count_lines(before) + 1}: {cause}")


def too_large(path: Path, options: ReadOptions) -> EdFormerError:
    return EdFormerError(f"{path} holds more than the limit of {options.max_gib:g} GiB: raise --max-gib")


def _count_lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


@contextmanager
def open_text(path: Path, options: ReadOptions) -> Iterator[Text]:
    with path.open("rb") as file:
        gzipped = file.peek(2).startswith(b"\x1f\x8b")
        if not gzipped and path.stat().st_size > options.max_gib * (1 << 30):
            raise too_large(path, options)
        try:
            with gzip.GzipFile(fileobj=file) if gzipped else file as data:
                encoding = _encoding(data.peek(64)[:64], options.encoding)
                yield Text(
                    path, file, io.TextIOWrapper(data, encoding, "surrogateescape", newline=""), options
                )
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise EdFormerError(f"{path}: the gzip data is damaged or cut short ({error})") from error


def _encoding(start: bytes, named: str | None) -> str:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if named:
        try:
            "a".encode(named)
        except LookupError:
            raise EdFormerError(f"--encoding {named}: there is no such text encoding") from None
        return named
    # In UTF-16, Latin letters alternate with zero bytes.
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) > len(high_bytes) / 2 and start.count(0) < len(start) * 0.6:
            return encoding
    return "utf-8"
