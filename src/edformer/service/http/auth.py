"""Who may use the data routes: the API key opens all, and the read key those that change nothing."""

from hmac import compare_digest

from fastapi.security import HTTPBearer
from starlette.requests import Request

from edformer.errors import Forbidden, Unauthorized
from edformer.service.http.keyless import Keyless
from edformer.service.settings import Settings

READING_POSTS = "/rank", "/next", "/skills", "/forecast"
"""The POST routes that the read key opens. Any other is taken to write, so a new one is closed by default."""


def changes_nothing(method: str, route: str) -> bool:
    return method in ("GET", "HEAD") or (method == "POST" and route in READING_POSTS)


class Keys(HTTPBearer):
    """A dependency of every data route. With a read key alone, nobody may write."""

    def __init__(self, settings: Settings) -> None:
        meaning = "The API key, if the service has one. The read key opens the routes that change nothing."
        super().__init__(scheme_name="key", description=meaning, auto_error=False)
        # A header is decoded as Latin-1 and stripped, so the keys are compared in that form.
        self._api_key, self._read_key = (
            key.encode().decode("latin-1").strip().encode() for key in (settings.api_key, settings.read_key)
        )
        self._has_key, self._keyless = bool(settings.api_key or settings.read_key), Keyless(settings)

    async def __call__(self, request: Request) -> None:  # type: ignore[override]
        if not self._has_key:
            self._keyless.check(request.headers)
            return
        bearer = await super().__call__(request)
        sent = bearer.credentials.encode() if bearer else b""
        if sent and compare_digest(sent, self._api_key):
            return
        if not (sent and compare_digest(sent, self._read_key)):
            raise Unauthorized("send the API key as 'Bearer <key>'", "Authorization")
        if not changes_nothing(request.method, request.scope["route"].path):
            remedy = "send the API key" if self._api_key else "this service has no key that writes"
            raise Forbidden(f"this key only reads: {remedy}", "Authorization")
