"""A client of the service. It imports nothing that runs a model."""

from typing import Any
from urllib.parse import quote, urlencode

import httpx
import orjson
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    retry_if_result,
    stop_before_delay,
    wait_random_exponential,
)

from edformer.client.methods import Methods, encode
from edformer.client.rows import id_text
from edformer.errors import EdFormerError, NotFound, Unavailable, error_with_status
from edformer.model.ids import Id
from edformer.service.schemas.replies import HistoryReply, ModelReply, UserReply

_RETRIED = {408, 429, 502, 503, 504}
_BACKOFF = wait_random_exponential(multiplier=0.05, max=2)  # seconds
_NO_PROXY = dict.fromkeys(["all://127.0.0.1", "all://localhost", "all://[::1]"])  # whatever HTTP_PROXY says


class Client(Methods):
    """Sends a request again, for up to `retry_seconds`, if the service is busy or the reply is lost."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        api_key: str | None = None,
        *,
        timeout: float = 30.0,
        retry_seconds: float = 60.0,
    ) -> None:
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise EdFormerError(f"{url} is not a URL: {error}") from None
        if base.scheme not in ("http", "https") or not base.host:
            raise EdFormerError(f"{url} is not a URL such as http://127.0.0.1:8000")
        headers = {b"content-type": b"application/json"}
        if api_key := (api_key or "").strip():
            if not api_key.isprintable():  # httpx would refuse it too, but would quote the key in its error
                raise EdFormerError("the API key holds a control character")
            headers[b"authorization"] = f"Bearer {api_key}".encode()
        self._http = httpx.Client(base_url=base, headers=headers, timeout=timeout, mounts=_NO_PROXY)
        self._retry_seconds, self._address = retry_seconds, base.netloc.decode()

    def user(self, user_id: Id) -> UserReply:
        return self._send("GET", f"/users/{_segment(user_id, 'user_id')}")  # type: ignore[no-any-return]

    def history(self, user_id: Id, offset: int = 0, limit: int = 100) -> HistoryReply:
        page = urlencode({"offset": offset, "limit": limit})
        return self._send("GET", f"/users/{_segment(user_id, 'user_id')}/events?{page}")  # type: ignore[no-any-return]

    def delete_user(self, user_id: Id) -> None:
        self._send("DELETE", f"/users/{_segment(user_id, 'user_id')}")

    def delete_event(self, user_id: Id, row_id: Id) -> None:
        self._send("DELETE", f"/users/{_segment(user_id, 'user_id')}/events/{_segment(row_id, 'row_id')}")

    def delete_class(self, class_id: Id) -> None:
        self._send("DELETE", f"/classes/{_segment(class_id, 'class_id')}")

    def model(self) -> ModelReply:
        return self._send("GET", "/model")  # type: ignore[no-any-return]

    def wait_until_ready(self) -> None:
        """Wait for a service that is loading its model. If nothing listens, give up within seconds."""
        self._send("GET", "/healthz", retry_seconds=min(self._retry_seconds, 3))
        self._send("GET", "/readyz", retry_seconds=5 * self._retry_seconds)

    def close(self) -> None:
        self._http.close()

    def _write(self, method: str, route: str, id_: str | None, body: dict[str, Any]) -> Any:
        return self._send(method, route.format(id_ and _segment(id_, "id")), encode(body))

    def _get(self, route: str, id_: str | None, query: dict[str, Any]) -> Any:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        return self._send("GET", f"{route.format(id_ and _segment(id_, 'id'))}?{given}")

    def _send(self, method: str, path: str, content: bytes | None = None, retry_seconds: float = 0) -> Any:
        retrying = Retrying(
            retry=retry_if_exception_type(httpx.TransportError)
            | retry_if_result(lambda response: response.status_code in _RETRIED),
            wait=lambda state: _asked_to_wait(state) + _BACKOFF(state),
            stop=stop_before_delay(retry_seconds or self._retry_seconds),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        maybe_done = False  # whether an attempt that failed may still have taken effect

        def attempt() -> httpx.Response:
            nonlocal maybe_done
            try:
                response = self._http.request(method, path, content=content)
            except httpx.TransportError as failure:
                maybe_done |= not isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout)
                raise
            maybe_done |= response.is_server_error
            return response

        try:
            response = retrying(attempt)
        except httpx.TransportError as failure:
            cause = str(failure) or type(failure).__name__
            raise Unavailable(f"no reply from {self._address}: {cause}") from None
        if response.is_success:
            return _json(response) if response.content else None
        if method == "DELETE" and response.status_code == NotFound.status and maybe_done:
            return None
        raise _error(response)


def _asked_to_wait(state: RetryCallState) -> float:
    """The seconds in the last reply's Retry-After, if there was a reply."""
    asked = (
        ""
        if not state.outcome or state.outcome.failed
        else state.outcome.result().headers.get("retry-after", "")
    )
    return float(asked) if asked.isdecimal() else 0


def _segment(id_: Id, field: str) -> str:
    """Dots are escaped too, or the ids . and .. would be taken for paths."""
    return quote(id_text(id_, field), safe="").replace(".", "%2E")


def _json(response: httpx.Response) -> Any:
    try:
        return orjson.loads(response.content)
    except orjson.JSONDecodeError:
        raise EdFormerError(f"{response.url.host} answered with something other than JSON") from None


def _error(response: httpx.Response) -> EdFormerError:
    try:
        body = orjson.loads(response.content)
        return error_with_status(response.status_code, body["error"], body["field"])
    except (orjson.JSONDecodeError, KeyError, TypeError):  # from a proxy, say
        return error_with_status(
            response.status_code, f"HTTP {response.status_code} {response.reason_phrase}", None
        )
