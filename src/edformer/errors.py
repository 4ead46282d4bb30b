"""Errors that a user can act on. The command line prints them and the service turns them into replies."""


class EdFormerError(Exception):
    """Bad input. The message names the cause; `field` is the part of a request that holds it."""

    status = 422

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field

    def __str__(self) -> str:
        message = str(self.args[0])
        return f"{self.field}: {message}" if self.field else message


class Malformed(EdFormerError):
    """What was sent is not HTTP."""

    status = 400


class Unauthorized(EdFormerError):
    status = 401


class Forbidden(EdFormerError):
    """The request is outside its key's or token's scope or, with no key, is from another site."""

    status = 403


class NotFound(EdFormerError):
    status = 404


class TimedOut(EdFormerError):
    """The request did not arrive whole in time. Sending it again is safe."""

    status = 408


class Conflict(EdFormerError):
    """The request contradicts what is already recorded."""

    status = 409


class TooLarge(EdFormerError):
    status = 413


class Compressed(EdFormerError):
    status = 415


class Overloaded(EdFormerError):
    status = 429


class HeadersTooLarge(TooLarge):
    status = 431


class Unavailable(EdFormerError):
    """The store or the model cannot be used now. Sending the same request again is safe."""

    status = 503


class Damaged(Unavailable):
    """Stored bytes are not what was written. Unlike other `Unavailable` errors, waiting does not help."""

    status = 500


class InternalError(Unavailable):
    """A fault in EdFormer itself. Sending the request again would meet it again."""

    status = 500


class NewerFormat(EdFormerError):
    """Stored data comes from a later EdFormer."""

    status = 503

    def __init__(self, what: str, found: int, supported: int) -> None:
        super().__init__(
            f"{what} has format version {found}, and this EdFormer reads up to {supported}: upgrade EdFormer"
        )


def error_with_status(status: int, message: str, field: str | None) -> EdFormerError:
    """The error that a reply with this status stands for."""
    known = Unauthorized, Forbidden, NotFound, TimedOut, Conflict, TooLarge, Overloaded, HeadersTooLarge
    kinds = {kind.status: kind for kind in known}
    kind = Unavailable if status >= 500 else kinds.get(status, EdFormerError)
    return kind(message.removeprefix(f"{field}: "), field)
