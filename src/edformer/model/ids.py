"""Ids are integers or text, and `7` is the same id as `"7"`. Arrays hold each as a 64-bit code.

Files and requests spell one id in many ways, and `tidy` is the rule by which both are read.

Codes are stored, so the mapping must never change.
"""

import re
import secrets
import unicodedata
from collections.abc import Mapping
from hashlib import blake2b

Id = int | str

NO_ID = -1
FIRST_HASHED = 1 << 62
"""Smaller codes are the id itself. From here up, a code is a hash and the id's text is kept beside it."""
LARGEST_EXACT = 1 << 53
"""A double, and so JavaScript, rounds larger integers."""
PADDING = " \t\r\n\0\u200b\u3000\ufeff"
BLANKS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", ".", "-", "–", "—"])  # noqa: RUF001
"""The texts, in lower case, that stand for a missing value."""
ROUNDED = r"^\d([.,]\d{1,5})?E\+[12]\d$"
"""How a spreadsheet shows a long number, and then saves it: 1.56510E+12."""
LOST_DIGITS = "lost its last digits in a spreadsheet: export the column again as text or with all its digits"

_LONGEST_TIDIED = 4096  # characters; tidying can take time quadratic in the length
_AS_FORMULA = re.compile(r'="(.*)"')
_AS_FLOAT = re.compile(r"(-?(?:0|[1-9][0-9]*))[.,]00?")
_MADE_UP = re.compile(r"auto-[0-9a-f]{24}|[0-9a-f]{12}-[0-9]+")


def code_of(id_: Id) -> int:
    value = id_ if isinstance(id_, int) else integer_or_text(str(id_))
    if isinstance(value, int) and 0 <= value < FIRST_HASHED:
        return value
    digest = blake2b(str(id_).encode(), digest_size=8).digest()
    return FIRST_HASHED | (int.from_bytes(digest, "little") >> 2)


def tidy(text: str) -> str:
    """Undoes what spreadsheets and data frames do to ids: ` 12.0` is `12`, and `007` stays `007`."""
    if len(text) > _LONGEST_TIDIED:
        return text
    text = composed(text).strip(PADDING)
    while formula := _AS_FORMULA.fullmatch(text):
        text = formula[1].strip(PADDING)
    return whole[1] if (whole := _AS_FLOAT.fullmatch(text)) else text


def composed(text: str) -> str:
    """Makes letters and spaces that look the same be the same."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")


def is_rounded(text: str) -> bool:
    return "E+" in text and re.match(ROUNDED, text) is not None


def as_id(text: str) -> Id:
    """The id as JSON should hold it: a number only if every reader gets that number back."""
    id_ = integer_or_text(text)
    return text if isinstance(id_, int) and abs(id_) > LARGEST_EXACT else id_


def integer_or_text(text: str) -> Id:
    """The 64-bit integer that prints as `text`, or else the text: `007` is not `7`."""
    digits = text.removeprefix("-")
    if len(digits) <= 19 and digits.isascii() and digits.isdigit():
        value = int(text)
        if str(value) == text and -(1 << 63) <= value < 1 << 63:
            return value
    return text


def natural_order(name: str) -> tuple[bool, int | str]:
    """Integers by their values, and then text."""
    id_ = integer_or_text(name)
    return isinstance(id_, str), id_


def id_of(code: int, names: Mapping[int, str]) -> Id:
    return code if code <= LARGEST_EXACT else as_id(names[code] if code >= FIRST_HASHED else str(code))


def new_row_id() -> str:
    """A row id for a row that came without one. Its 96 random bits make it unique."""
    return f"auto-{secrets.token_hex(12)}"


def imported_row_id(digest: str, index: int) -> str:
    """A row id for a log's row that has none. It is the same at each reading, and differs between logs."""
    return f"{digest[:12]}-{index}"


def is_made_up(code: int, names: Mapping[int, str]) -> bool:
    """Whether a row id came from `new_row_id` or `imported_row_id`, in any release, and not from a user."""
    return code >= FIRST_HASHED and is_made_up_text(names[code])


def is_made_up_text(text: str) -> bool:
    return _MADE_UP.fullmatch(text) is not None
