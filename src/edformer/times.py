"""Dates and lengths of time, as the milliseconds that events hold."""

from datetime import UTC, datetime, timedelta

from edformer.errors import EdFormerError

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
TIME_FORMS = "Write milliseconds, or a date such as 2026-09-01 or 2026-09-01T08:00Z"


def milliseconds(moment: datetime) -> int:
    """One without a zone is in UTC, as in a log."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND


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
