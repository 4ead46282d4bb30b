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


class Unauthorized(EdFormerError):
    status = 401


class Forbidden(EdFormerError):
    """The key only reads, and the request would change something."""

    status = 403


class NotFound(EdFormerError):
    status = 404


class Conflict(EdFormerError):
    """The request contradicts what is already recorded."""

    status = 409


class TooLarge(EdFormerError):
    status = 413


class Overloaded(EdFormerError):
    status = 429


class Unavailable(EdFormerError):
    """The store or the model cannot be used now. Sending the same request again is safe."""

    status = 503


class Damaged(Unavailable):
    """Stored bytes are not what was written. Unlike its parent, it does not pass with time."""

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
    kinds = {
        kind.status: kind for kind in (Unauthorized, Forbidden, NotFound, Conflict, TooLarge, Overloaded)
    }
    kind = Unavailable if status >= 500 else kinds.get(status, EdFormerError)
    return kind(message.removeprefix(f"{field}: "), field)
