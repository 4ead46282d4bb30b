"""Dates and lengths of time, as the milliseconds that events hold."""

import time
from datetime import UTC, datetime, timedelta
from typing import Literal

from edformer.errors import EdFormerError

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
TIME_FORMS = "Write milliseconds, or a date such as 2026-09-01 or 2026-09-01T08:00Z"
YEAR_2000, YEAR_2040 = 946_684_800_000, 2_208_988_800_000

EpochUnit = Literal["s", "ms", "us", "ns"]
_MILLISECONDS: dict[EpochUnit, float] = {"s": 1000, "ms": 1, "us": 1e-3, "ns": 1e-6}


def milliseconds(moment: datetime) -> int:
    """The milliseconds since 1970. A moment without a time zone is in UTC, as in a log."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def unit_since_1970(value: float) -> EpochUnit | None:
    """The unit in which a number is a date in the years 2000 to 2040, if there is one."""
    return next((unit for unit, size in _MILLISECONDS.items() if YEAR_2000 <= value * size < YEAR_2040), None)


def time_option(flag: str, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        if not text.removeprefix("-").isdecimal():
            return milliseconds(datetime.fromisoformat(text))
        if abs(int(text)) < 1 << 63:
            return int(text)
    except ValueError:
        pass
    raise EdFormerError(f"{flag} {text} is not a time. {TIME_FORMS}")
